//! What one sequence has left on its tracks: the open slices, and the last value of each counter.

use super::carried::{CarriedEvent, Declarations};
use super::counters::LastValues;
use crate::encoding::restart::sequence::{self, Restart};
use crate::encoding::scan::{self, Skimmed};
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::nesting;
use std::cell::LazyCell;
use std::collections::BTreeMap;

#[derive(Clone)]
struct Timed<P> {
    time: u64,
    packet: P,
}

#[derive(Clone)]
enum Begin {
    /// As it was written, so it depends on the sequence's current declarations.
    Original(Vec<u8>),
    Carried(CarriedEvent),
}

#[derive(Clone, Default)]
pub struct FollowedSequence {
    pub restart: Restart,
    /// By the uuid of the track, with `None` for the default one.
    open: BTreeMap<Option<u64>, Vec<Timed<Begin>>>,
    /// The last packet of each counter and state track, as it was written.
    values: KeyMap<Timed<Vec<u8>>>,
}

impl FollowedSequence {
    /// Takes the sequence's next packets. Values move to `counters` when their declarations are cleared.
    pub fn follow(&mut self, mut packets: &[u8], counters: &mut LastValues) {
        // Most slices are on the default track, and end among these same packets. Those are not copied.
        let mut begun_here: Vec<Timed<&[u8]>> = Vec::new();
        let mut clock = self.restart.clock;
        while let Some((packet, skimmed)) = scan::take_packet(&mut packets, &mut clock) {
            match skimmed {
                Skimmed::Event { kind: scan::BEGIN, time, track: None } => {
                    begun_here.push(Timed { time, packet })
                }
                Skimmed::Event { kind: scan::BEGIN, time, track } => self.open(track, time, packet),
                Skimmed::Event { kind: scan::END, time, track } => {
                    let began_here = track.is_none()
                        && nesting::close(&mut begun_here, time, |it| it.time).is_some();
                    if !began_here {
                        self.close(track, time);
                    }
                }
                Skimmed::Event { kind: scan::SAMPLE | scan::STATE, time, track: Some(track) } => {
                    self.set_value(track, time, packet)
                }
                Skimmed::Event { .. } => {}
                _ => {
                    if sequence::started_sequence(packet, &skimmed).is_some() {
                        self.keep_open(&mut begun_here);
                        self.resolve_declarations(counters);
                    }
                    self.restart.follow(packet, &skimmed);
                }
            }
        }
        self.restart.clock = clock;
        self.keep_open(&mut begun_here);
    }

    fn keep_open(&mut self, on_default_track: &mut Vec<Timed<&[u8]>>) {
        for begin in on_default_track.drain(..) {
            self.open(None, begin.time, begin.packet);
        }
    }

    fn open(&mut self, track: Option<u64>, time: u64, packet: &[u8]) {
        let begin = Timed { time, packet: Begin::Original(packet.to_vec()) };
        self.open.entry(track).or_default().push(begin);
    }

    fn close(&mut self, track: Option<u64>, time: u64) {
        if let Some(open) = self.open.get_mut(&track) {
            nesting::close(open, time, |it| it.time);
            if open.is_empty() {
                self.open.remove(&track);
            }
        }
    }

    #[inline]
    fn set_value(&mut self, track: u64, time: u64, packet: &[u8]) {
        let last = self.values.entry(track).or_insert(Timed { time, packet: Vec::new() });
        if time >= last.time {
            last.time = time;
            packet.clone_into(&mut last.packet);
        }
    }

    /// Rewrites the open begins so that they need no declarations, and moves the values to `counters`.
    pub fn resolve_declarations(&mut self, counters: &mut LastValues) {
        let declarations = LazyCell::new(|| Declarations::decode(self.restart.declarations()));
        for (track, begins) in &mut self.open {
            for begin in begins {
                if let Begin::Original(original) = &begin.packet {
                    begin.packet = Begin::Carried(declarations.carry(original, begin.time, *track));
                }
            }
        }
        for (track, Timed { time, packet }) in self.values.drain() {
            counters.set(track, time, || declarations.carry(&packet, time, Some(track)));
        }
    }

    /// The begins of the open slices, as of the last [`resolve_declarations`](Self::resolve_declarations).
    pub fn carried_begins(&self) -> impl Iterator<Item = &CarriedEvent> {
        self.open.values().flatten().filter_map(|begin| match &begin.packet {
            Begin::Carried(event) => Some(event),
            Begin::Original(_) => None,
        })
    }

    /// Only the values outlast a sequence. Slices that it left open are dropped, which bounds the memory.
    pub fn end(mut self, counters: &mut LastValues) {
        self.open.clear();
        self.resolve_declarations(counters);
    }
}
