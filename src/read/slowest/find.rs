//! Finds the longest slices, and the longest children of each.

use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::profile::Profile;
use crate::read::decode::sequences::{Decoder, Kind};
use crate::read::pairing::{self, Edge, Ending, Observer, Open, Pairer};
use crate::read::source::Packets;
use crate::read::symbols::Symbols;
use crate::read::warning::Warning;
use crate::vocabulary::error::Result;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{Read, Seek};

const CHILDREN_SHOWN: usize = 5;

/// The longer of two is the greater, and then the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slice {
    pub duration: u64,
    pub start: Reverse<u64>,
    /// The indices of its edges.
    pub begin: usize,
    pub end: Option<usize>,
    pub track: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    pub slice: Slice,
    pub children: Children,
    pub tid: Option<u64>,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Children {
    /// The longest first.
    pub longest: Vec<Slice>,
    pub count: u64,
    pub nanos: u64,
}

pub fn find(
    trace: &mut (impl Read + Seek),
    name: Option<&str>,
    count: usize,
) -> Result<(Vec<Found>, Vec<Warning>)> {
    pairing::exactly(trace, |trace, disordered| {
        // Names only have to pair ends with begins here.
        let symbols = || Symbols::limited(100_000, 16 << 20);
        let mut pairer = Pairer::new(
            Longest { count, found: BinaryHeap::new(), unfinished: 0 },
            symbols,
            disordered,
        );
        let (mut packets, mut decoder) =
            (Packets::new(trace)?, Decoder::with_profile(Profile::default()));
        let mut take = |packet: &Packet<'_>| -> Decoded<()> {
            if let Some(event) = decoder.decode(packet)? {
                pairer.add(
                    &event,
                    event.kind == Kind::Begin && name.is_none_or(|it| it == event.name.text()),
                );
            }
            Ok(())
        };
        while packets.next(&mut take)?.is_some() {}
        *disordered = pairer.finish();
        let Longest { found, unfinished, .. } = pairer.observer;
        let with_thread = |Reverse(it): Reverse<Found>| Found {
            tid: decoder.profile.as_ref().and_then(|all| all.thread_of(it.slice.track)),
            ..it
        };
        let unfinished = (unfinished > 0)
            .then_some(Warning::Skipped { what: "slices that never ended", count: unfinished });
        let warnings =
            packets.warnings().into_iter().chain(decoder.skips.warnings()).chain(unfinished);
        Ok((found.into_sorted_vec().into_iter().map(with_thread).collect(), warnings.collect()))
    })
}

/// An edge is marked if it begins a slice that has the wanted name.
struct Longest {
    count: usize,
    found: BinaryHeap<Reverse<Found>>,
    unfinished: u64,
}

impl Observer for Longest {
    type State = Children;

    fn open(&mut self, _: &Edge, _: bool, _: &[Open<Children>]) -> Children {
        Children::default()
    }

    fn close(
        &mut self,
        Open { begin, state: children, .. }: Open<Children>,
        ending: Ending,
        track: u64,
        outer: &mut [Open<Children>],
    ) {
        let Some(time) = ending.time() else {
            return self.unfinished += u64::from(begin.is_marked);
        };
        let end = if let Ending::By(end) = ending { Some(end.index) } else { None };
        let slice = Slice {
            duration: time.saturating_sub(begin.time),
            start: Reverse(begin.time),
            begin: begin.index,
            end,
            track,
        };
        if let Some(Open { state: siblings, .. }) =
            outer.last_mut().filter(|it| it.begin.is_marked && begin.kind == Kind::Begin)
        {
            (siblings.count, siblings.nanos) =
                (siblings.count + 1, siblings.nanos.saturating_add(slice.duration));
            siblings.longest.insert(siblings.longest.partition_point(|it| *it > slice), slice);
            siblings.longest.truncate(CHILDREN_SHOWN);
        }
        if begin.is_marked
            && (self.found.len() < self.count
                || self.found.peek().is_some_and(|it| it.0.slice < slice))
        {
            self.found.push(Reverse(Found { slice, children, tid: None }));
            if self.found.len() > self.count {
                self.found.pop();
            }
        }
    }
}
