//! Puts the files of one recording in order, and finds what each repeats of the others.
//!
//! So that it opens alone, a file starts with what still held: the open slices, each counter's value
//! and each thread's state, and then a mark that says where its own events begin.

use super::input::{Failure, PacketSet};
use super::open_slices::{OpenSlices, Place};
use super::overlap;
use super::recording::{Piece, Recording};
use crate::encoding::marks;
use crate::encoding::schema::field::{generic_kernel_task_state_event, trace_packet};
use crate::read::decode::Decoded;
use crate::read::decode::fields::find_varint;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, Kind};
use crate::read::warning::Warning;
use crate::vocabulary::hash::{self, KeyMap};

const LOST_END: &str = "slices that end in a missing piece before this one";

pub fn leave_out_repeats(recording: &mut Recording<'_>) -> Result<(), Failure> {
    let pieces = &mut recording.pieces;
    if pieces.len() == 1 && !recording.has_carried_events {
        return Ok(());
    }
    overlap::find(pieces)?;
    // The first release wrote no marks. Its rotated files stay in the order of their names.
    if pieces.iter().any(|it| it.begins.is_some() || overlaps_another(it)) {
        let first_event = |it: &Piece<'_>| it.runs.values().map(|run| run.span.first).min();
        let repeated = |it: &Piece<'_>| it.runs.values().map(|run| run.repeated).sum::<usize>();
        pieces
            .sort_by_cached_key(|it| (it.begins.map(|it| it.1).or(first_event(it)), repeated(it)));
    }

    let mut joiner = Joiner::default();
    for index in 0..pieces.len() {
        pieces[index].left_out = joiner.read(&pieces[index], index)?;
        let unended = std::mem::take(&mut joiner.slices.unended);
        let count = unended.len() as u64;
        if count > 0 {
            pieces[index].warnings.push(Warning::Skipped { what: LOST_END, count });
        }
        unended.into_iter().for_each(|(piece, packet)| pieces[piece].left_out.insert(packet));
    }
    Ok(())
}

fn overlaps_another(piece: &Piece<'_>) -> bool {
    piece.runs.values().any(|run| run.repeated > 0)
}

/// What the pieces so far add up to.
#[derive(Default)]
struct Joiner {
    slices: OpenSlices,
    /// By sequence.
    clocks: KeyMap<u64>,
    latest: u64,
    /// For each counter, state and heap: the time of its last value, and the piece that has that.
    values: KeyMap<(u64, usize)>,
}

/// What is known of the piece that is being read.
struct Reading<'a> {
    piece: &'a Piece<'a>,
    /// A ring forgets its oldest events first, so nothing is missing before such a piece.
    overlaps: bool,
    follows_gap: bool,
    /// By sequence: how many of its own events have come.
    seen: KeyMap<usize>,
    decoder: Decoder,
}

impl Joiner {
    fn read(&mut self, piece: &Piece<'_>, index: usize) -> Result<PacketSet, Failure> {
        let overlaps = index > 0 && overlaps_another(piece);
        let follows_gap = index == 0 || !overlaps && !self.is_continued_by(piece);
        let mut left_out = PacketSet::default();
        let mut reading = Reading {
            piece,
            overlaps,
            follows_gap,
            seen: KeyMap::default(),
            decoder: Decoder::default(),
        };
        piece.file.each_packet(|number, packet| {
            if self.is_repeat(&mut reading, (index, number), packet)? {
                left_out.insert(number);
            }
            Ok(())
        })?;
        self.slices.end_repeats();
        for (&sequence, run) in
            piece.runs.iter().filter(|(_, it)| it.landmark.is_some() && it.repeated < it.len)
        {
            self.clocks.insert(sequence, run.clock_after);
            self.latest = self.latest.max(run.span.last);
        }
        Ok(left_out)
    }

    /// Whether no event is missing between the pieces so far and this one. A piece's mark stands one
    /// nanosecond after the latest event that it lacks.
    fn is_continued_by(&self, piece: &Piece<'_>) -> bool {
        let mut starts =
            piece.runs.iter().filter_map(|(id, run)| Some((id, run.landmark?.clock_before)));
        piece.begins.is_none_or(|(_, time)| time <= self.latest + 1)
            && starts.all(|(id, clock)| clock == 0 || self.clocks.get(id) == Some(&clock))
    }

    fn is_repeat(
        &mut self,
        reading: &mut Reading<'_>,
        place: Place,
        packet: &Packet<'_>,
    ) -> Decoded<bool> {
        let Reading { piece, overlaps, follows_gap, seen, decoder } = reading;
        if packet.snapshot.is_some() {
            self.slices.end_repeats();
        }
        let is_before_own = piece.begins.is_some_and(|(mark, _)| place.1 <= mark);
        let mut is_shared = || {
            let sequence = packet.sequence_key();
            let index = *seen.entry(sequence).and_modify(|index| *index += 1).or_insert(0);
            piece.runs.get(&sequence).is_some_and(|run| index < run.repeated)
        };
        let Some(event) = decoder.decode(packet)? else {
            let Some((profile, time)) = packet.profile.zip(decoder.profile_time) else {
                return Ok(false);
            };
            let is_in_another = if is_before_own { *overlaps } else { is_shared() };
            if is_in_another {
                return Ok(true);
            }
            let subject = subject_of(packet, profile)?;
            return Ok(subject.is_some_and(|it| self.is_known(it, time, place.0, is_before_own)));
        };
        let is_carried = packet.clock.is_some() && event.is_marked(marks::CARRIED)?;
        let is_in_another = if is_carried || is_before_own { *overlaps } else { is_shared() };
        if is_in_another {
            return Ok(true);
        }
        Ok(match event.kind {
            Kind::Begin if is_carried => self.slices.repeat(&event, place),
            Kind::Counter | Kind::State => {
                self.is_known(event.track, event.time, place.0, is_carried)
            }
            Kind::Instant if is_before_own => !*follows_gap,
            _ => {
                self.slices.follow(&event, place);
                false
            }
        })
    }

    /// Whether a value is only carried over from an earlier piece that has it.
    fn is_known(&mut self, subject: u64, time: u64, piece: usize, is_carried: bool) -> bool {
        let last = self.values.entry(subject).or_insert((time, piece));
        let is_known = is_carried && last.1 != piece && time <= last.0;
        if !is_known {
            *last = (time.max(last.0), piece);
        }
        is_known
    }
}

/// The thread whose state it gives, or the heap. A sampled stack has no lasting subject.
fn subject_of(packet: &Packet<'_>, (field, body): (u32, &[u8])) -> Decoded<Option<u64>> {
    let id = match field {
        trace_packet::PROFILE_PACKET => Some(packet.sequence_key()),
        trace_packet::PERF_SAMPLE => None,
        _ => find_varint(body, generic_kernel_task_state_event::TID)?,
    };
    Ok(id.map(|id| hash::combine(id, field.into())))
}
