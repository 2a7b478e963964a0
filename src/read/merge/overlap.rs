//! Finds the events that two snapshots of one ring share.
//!
//! Each piece has an unbroken run of each sequence. So where two runs overlap, one starts inside the
//! other, and finding that one place is enough: the rest follows by counting.

use super::input::Failure;
use super::recording::{Landmark, Piece, Run, Span};
use crate::encoding::marks;
use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::Decoder;
use crate::vocabulary::hash::{self, KeyMap};

/// The step by which one of our own packets moves its sequence's clock, unless it is none.
fn step(packet: &Packet<'_>) -> Option<u64> {
    packet.timestamp.filter(|&step| step > 0 && packet.clock.is_none())
}

fn key(packet: &Packet<'_>, time: u64, step: u64) -> u64 {
    let place = hash::combine(hash::combine(packet.sequence_key(), time), step);
    // A profile's bytes are left out, since each file numbers its heap profiles anew.
    hash::text(place, packet.event.unwrap_or_default())
}

/// Adds the next event to a run.
pub fn extend(run: &mut Run, packet: &Packet<'_>, time: u64) {
    if let Some(step) = step(packet) {
        let (index, clock_before) = (run.len, time.wrapping_sub(step));
        run.landmark.get_or_insert_with(|| Landmark {
            key: key(packet, time, step),
            index,
            clock_before,
        });
        run.span.add(time);
        run.clock_after = time;
    }
    run.len += 1;
}

/// Counts the events of each run that another piece has too.
pub fn find(pieces: &mut [Piece<'_>]) -> Result<(), Failure> {
    if !may_overlap(pieces) {
        return Ok(());
    }
    let mut landmarks = KeyMap::<Vec<(usize, usize)>>::default();
    for (at, piece) in pieces.iter().enumerate() {
        for landmark in piece.runs.values().filter_map(|run| run.landmark) {
            landmarks.entry(landmark.key).or_default().push((at, landmark.index));
        }
    }
    for outer in 0..pieces.len() {
        let (Piece { file, begins, .. }, mut decoder) = (&pieces[outer], Decoder::default());
        let (file, own_from) = (*file, begins.map_or(0, |(packet, _)| packet + 1));
        let mut seen = KeyMap::<usize>::default();
        file.each_packet(|number, packet| {
            let time = time_unless_carried(&mut decoder, packet)?;
            let Some(time) = time.filter(|_| number >= own_from) else { return Ok(()) };
            let sequence = packet.sequence_key();
            let index = *seen.entry(sequence).and_modify(|index| *index += 1).or_insert(0);
            let found = step(packet).and_then(|step| landmarks.get(&key(packet, time, step)));
            for &(inner, inner_index) in found.into_iter().flatten() {
                let outer_len = pieces[outer].runs.get(&sequence).map_or(0, |run| run.len);
                // Of two runs that start together, the first keeps its events.
                if (inner_index, outer) < (index, inner)
                    && let Some(run) = pieces[inner].runs.get_mut(&sequence)
                {
                    run.repeated = run.repeated.max(outer_len.saturating_sub(index - inner_index));
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn time_unless_carried(decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<Option<u64>> {
    Ok(match decoder.decode(packet)? {
        Some(event) if packet.clock.is_some() && event.is_marked(marks::CARRIED)? => None,
        Some(event) => Some(event.time),
        None => packet.profile.and(decoder.profile_time),
    })
}

/// The pieces of a rotated trace seldom do, which spares reading them again.
fn may_overlap(pieces: &[Piece<'_>]) -> bool {
    let runs = pieces.iter().flat_map(|piece| &piece.runs).filter(|(_, run)| !run.span.is_empty());
    let mut spans: Vec<(u64, Span)> = runs.map(|(&sequence, run)| (sequence, run.span)).collect();
    spans.sort();
    spans.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[1].1.first <= pair[0].1.last)
}
