//! Reads every input once, and finds the begins that must not be written.
//!
//! A piece of a rotated trace starts by repeating the begins of the slices that were open. Where an
//! earlier piece has the begin, the repeat goes. Where a piece is missing, so is the end of each
//! slice that is not repeated, and its begin goes: it would take the end of the slice around it.

use super::ids::UsedIds;
use super::input::{EdgeSet, Failure, Input, Part, each_packet};
use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::marks;
use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, Kind, RawEvent};
use crate::read::decode::tracks::Tracks;
use crate::read::warning::Skips;
use crate::vocabulary::hash::{KeyMap, KeySet};
use crate::vocabulary::limits::MAX_OPEN_SLICES;

pub struct Survey {
    pub parts: Vec<Part>,
    pub left_out: EdgeSet,
}

pub fn survey(inputs: &[impl Input]) -> Result<Survey, Failure> {
    let (mut slices, mut used, mut parts) = (Surveyor::default(), UsedIds::default(), Vec::new());
    for (at, input) in inputs.iter().enumerate() {
        let (mut decoder, mut tracks) = (Decoder::default(), Tracks::default());
        let (mut sequences, mut packets) = (KeySet::default(), 0);
        let visit = |slices: &mut Surveyor, packet: &Packet<'_>| {
            packets += 1;
            sequences.insert(packet.sequence.into());
            packet.descriptor.map(|it| tracks.describe(it)).transpose()?;
            slices.follow(&mut decoder, packet)
        };
        let cut = each_packet((at, input), u64::MAX, &mut slices, visit, |_| Ok(()))?;
        slices.end_repeats();
        let warnings =
            cut.into_iter().chain(std::mem::take(&mut slices.skips).warnings()).collect();
        parts.push(Part { packets, renaming: used.admit(at, &sequences, &tracks), warnings });
    }
    Ok(Survey { parts, left_out: slices.left_out })
}

struct UnendedBegin {
    start: u64,
    edge: usize,
    sequence: u32,
}

#[derive(Default)]
struct Surveyor {
    tracks: KeyMap<Vec<UnendedBegin>>,
    /// While begins are being repeated: how many each track has had, and from which sequence.
    repeats: KeyMap<(usize, u32)>,
    edges: usize,
    left_out: EdgeSet,
    skips: Skips,
}

impl Surveyor {
    fn follow(&mut self, decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<()> {
        if packet.snapshot.is_some() {
            self.end_repeats();
        }
        let event = decoder.decode(packet)?;
        // No later pass looks inside annotations, so their damage would be copied unseen.
        event.as_ref().map(RawEvent::annotations).transpose()?;
        let Some(event) = event.filter(|event| event.kind.is_edge()) else { return Ok(()) };
        let slice = UnendedBegin { start: event.time, edge: self.edges, sequence: packet.sequence };
        self.edges += 1;
        if event.kind == Kind::Begin
            && packet.clock == Some(TRACE_CLOCK)
            && event.is_marked(marks::CARRIED)?
        {
            self.repeat(event.track, slice);
            return Ok(());
        }
        self.end_repeats();
        let open = self.tracks.entry(event.track).or_default();
        if event.kind == Kind::Begin {
            open.push(slice);
        } else if event.kind == Kind::End {
            let mut nearest = open.iter().rev().take(MAX_OPEN_SLICES);
            let from_top = nearest.position(|it| it.start <= event.time);
            from_top.map(|from_top| open.remove(open.len() - 1 - from_top));
        }
        if open.is_empty() {
            self.tracks.remove(&event.track);
        }
        Ok(())
    }

    fn repeat(&mut self, track: u64, slice: UnendedBegin) {
        let (count, sequence) = self.repeats.entry(track).or_insert((0, slice.sequence));
        let open = self.tracks.entry(track).or_default();
        // Slices that another recording left open on this thread are not ours to judge.
        *count += open.iter().skip(*count).take_while(|it| it.sequence != *sequence).count();
        let same = open.iter().skip(*count).position(|it| it.start == slice.start);
        for lost in open.drain(*count..same.map_or(open.len(), |same| *count + same)) {
            self.left_out.insert(lost.edge);
            self.skips.count(LOST_END);
        }
        *count += 1;
        match same {
            Some(_) => self.left_out.insert(slice.edge),
            None => open.push(slice),
        }
    }

    fn end_repeats(&mut self) {
        if self.repeats.is_empty() {
            return;
        }
        for (track, (count, _)) in std::mem::take(&mut self.repeats) {
            for lost in self.tracks.entry(track).or_default().drain(count..) {
                self.left_out.insert(lost.edge);
                self.skips.count(LOST_END);
            }
        }
    }
}

const LOST_END: &str = "slices that end in a missing piece before this one";
