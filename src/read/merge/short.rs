//! Finds the slices that are too short to keep.

use super::input::{Failure, PacketSet};
use super::recording::Recording;
use crate::read::decode::sequences::{Decoder, Kind};
use crate::read::pairing::{Edge, Ending, Observer, Open, Pairer};
use crate::read::symbols::Symbols;
use crate::vocabulary::hash::KeySet;

/// Their begins and ends, numbered through the packets of all the recordings.
pub fn find(recordings: &[Recording<'_>], min_nanos: u64) -> Result<PacketSet, Failure> {
    if min_nanos == 0 {
        return Ok(PacketSet::default());
    }
    let pass = |disordered: &KeySet| {
        let sieve = Sieve { min_nanos, left_out: PacketSet::default() };
        let mut pairer = Pairer::new(sieve, Symbols::unlimited, disordered);
        for Recording { pieces, renaming, .. } in recordings {
            for piece in pieces {
                let mut decoder = Decoder::default();
                piece.file.each_packet(|number, packet| {
                    let event =
                        decoder.decode(packet)?.filter(|_| !piece.left_out.contains(number));
                    match event.filter(|it| matches!(it.kind, Kind::Begin | Kind::End)) {
                        Some(mut event) => {
                            event.track = renaming.merged_track(event.track);
                            pairer.add(&event, false);
                        }
                        None => pairer.pass_over(),
                    }
                    Ok(())
                })?;
            }
        }
        Ok((pairer.finish(), pairer.observer.left_out))
    };
    let (disordered, first) = pass(&KeySet::default())?;
    Ok(if disordered.is_empty() { first } else { pass(&disordered)?.1 })
}

struct Sieve {
    min_nanos: u64,
    left_out: PacketSet,
}

impl Observer for Sieve {
    type State = ();

    fn open(&mut self, _: &Edge, _: bool, _: &[Open<()>]) {}

    fn close(&mut self, Open { begin, .. }: Open<()>, ending: Ending, _: u64, _: &mut [Open<()>]) {
        if ending.time().is_some_and(|end| end.saturating_sub(begin.time) < self.min_nanos) {
            self.left_out.insert(begin.index);
            if let Ending::By(end) = ending {
                self.left_out.insert(end.index);
            }
        }
    }
}
