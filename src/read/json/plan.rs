//! The first pass of an export: each slice's form, and each arrow's ends.
//!
//! At one timestamp, Perfetto puts a JSON file's `E` records first, then its `X` records, longest
//! first, and then the rest in file order. So a slice is an `X` only if it is the first to start at
//! its time, and a slice of no length is never a `B` and an `E`.

use crate::read::decode::Decoded;
use crate::read::decode::machines::scoped;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, Kind};
use crate::read::decode::tracks::Tracks;
use crate::read::pairing::{Edge, Ending, Observer, Open, Pairer};
use crate::read::source::Packets;
use crate::read::symbols::{Symbol, Symbols};
use crate::read::warning::Skips;
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::collections::BTreeSet;
use std::io::Read;

/// What to write for one edge.
#[derive(Clone, Copy)]
pub enum Step {
    Nothing,
    Instant,
    Begin,
    /// A slice that ended with its parent has no end of its own in the trace.
    Complete {
        duration: u64,
        lacks_end: bool,
    },
    /// A begin of no length, which is written at its end, with the annotations of both.
    Held,
    End {
        begin: usize,
        name: Symbol,
        category: Symbol,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArrowEnd {
    /// The index of the slice's begin.
    slice: usize,
    pub is_head: bool,
    pub arrow: usize,
}

struct FlowUse {
    time: u64,
    edge: usize,
    id: u64,
    role: FlowRole,
}

#[derive(Clone, Copy)]
enum FlowRole {
    Step,
    /// The next arrow leaves from where this one did.
    Branch,
    Last,
}

pub struct Plan {
    /// By the index of the edge.
    pub steps: Vec<Step>,
    arrow_ends: Vec<ArrowEnd>,
    pub names: Symbols,
    pub categories: Symbols,
    pub tracks: Tracks,
    pub tracks_with_flows: BTreeSet<u64>,
    pub first_time: u64,
    pub skips: Skips,
}

impl Plan {
    pub fn make(mut packets: Packets<impl Read>, disordered: &mut KeySet) -> Result<Self> {
        let mut decoder = Decoder::default();
        let mut pairer = Pairer::new(Planner::default(), Symbols::unlimited, disordered);
        let (mut tracks, mut tracks_with_flows) = (Tracks::default(), BTreeSet::new());
        let (mut uses, mut first_time) = (Vec::new(), u64::MAX);
        let mut take = |packet: &Packet<'_>| -> Decoded<()> {
            packet.descriptor.map(|it| tracks.describe(it)).transpose()?;
            let Some(event) = decoder.decode(packet)? else { return Ok(()) };
            first_time = first_time.min(event.time);
            // Whatever is damaged must be found before anything is written.
            let (details, annotations) = (event.details()?, event.annotations()?);
            if event.kind == Kind::Link {
                tracks_with_flows.insert(event.track);
            }
            if !event.kind.is_edge() {
                return Ok(());
            }
            let (time, edge) = (event.time, pairer.observer.steps.len());
            pairer.observer.steps.push(Step::Nothing);
            let steps = details.flows.iter().map(|flow| (flow, FlowRole::Step));
            let branches = details.arriving_flow.iter().map(|flow| (flow, FlowRole::Branch));
            let lasts = details.ending_flows.iter().map(|flow| (flow, FlowRole::Last));
            for (flow, role) in branches.chain(steps).chain(lasts) {
                uses.push(FlowUse { time, edge, id: scoped(packet.machine, flow.id()), role });
                pairer.observer.slices.insert(edge as u64, None);
                tracks_with_flows.insert(event.track);
            }
            let has_context = event.kind == Kind::End
                && (event.thread_micros.is_some()
                    || !event.context(&mut Skips::default())?.is_empty());
            pairer.add(&event, has_context || !annotations.is_empty());
            Ok(())
        };
        while packets.next(&mut take)?.is_some() {}
        *disordered = pairer.finish();
        let Pairer { observer: Planner { steps, slices }, names, categories, skips, .. } = pairer;
        let arrow_ends = arrow_ends(uses, &slices);
        Ok(Self {
            steps,
            arrow_ends,
            names,
            categories,
            tracks,
            tracks_with_flows,
            first_time,
            skips,
        })
    }

    /// Whether an end on a thread's row is a record of its own.
    pub fn needs_end(&self, end: Step) -> bool {
        matches!(end, Step::End { begin, .. } if matches!(self.steps[begin], Step::Begin))
    }

    pub fn arrow_ends(&self, slice: usize) -> impl Iterator<Item = &ArrowEnd> {
        let first = self.arrow_ends.partition_point(|end| end.slice < slice);
        self.arrow_ends[first..].iter().take_while(move |end| end.slice == slice)
    }
}

/// A slice's start, and the index of its begin.
type Slice = (u64, usize);

/// Each use of an id links to the one before, and the arrow leaves the slice that started first.
fn arrow_ends(mut uses: Vec<FlowUse>, slices: &KeyMap<Option<Slice>>) -> Vec<ArrowEnd> {
    uses.sort_by_key(|it| it.time);
    let (mut latest, mut ends) = (KeyMap::<Slice>::default(), Vec::new());
    for FlowUse { edge, id, role, .. } in uses {
        let Some(slice) = slices[&(edge as u64)] else { continue };
        let previous = match role {
            FlowRole::Step => latest.insert(id, slice),
            FlowRole::Branch => latest.get(&id).copied(),
            FlowRole::Last => latest.remove(&id),
        };
        if let Some(previous) = previous {
            let arrow = ends.len() / 2 + 1;
            ends.push(ArrowEnd { slice: previous.min(slice).1, is_head: false, arrow });
            ends.push(ArrowEnd { slice: previous.max(slice).1, is_head: true, arrow });
        }
    }
    ends.sort();
    ends
}

#[derive(Default)]
struct Planner {
    steps: Vec<Step>,
    /// The slice of each edge that has a flow.
    slices: KeyMap<Option<Slice>>,
}

impl Observer for Planner {
    type State = bool;

    fn open(&mut self, _: &Edge, is_tied: bool, _: &[Open<bool>]) -> bool {
        is_tied
    }

    fn close(&mut self, slice: Open<bool>, ending: Ending, _: u64, _: &mut [Open<bool>]) {
        let (Edge { time: start, index: begin, name, category, kind, .. }, is_tied) =
            (slice.begin, slice.state);
        let duration = ending.time().unwrap_or(start).saturating_sub(start);
        self.steps[begin] = match ending {
            _ if kind == Kind::Instant => Step::Instant,
            Ending::Never | Ending::StillOpenAt(_) | Ending::LostAfter(_) => Step::Begin,
            Ending::WithParent(_) => Step::Complete { duration, lacks_end: true },
            Ending::By(end) if end.is_marked && duration == 0 => Step::Held,
            Ending::By(end) if end.is_marked || is_tied && duration > 0 => Step::Begin,
            Ending::By(_) => Step::Complete { duration, lacks_end: false },
        };
        let mut claim = |edge: usize| {
            self.slices.entry(edge as u64).and_modify(|it| *it = Some((start, begin)));
        };
        claim(begin);
        if let (Kind::Begin, Ending::By(end)) = (kind, ending) {
            claim(end.index);
            self.steps[end.index] = Step::End { begin, name, category };
        }
    }
}
