//! Finds the slices that are too short to keep.

use super::input::{EdgeSet, Failure, Input, Part, each_packet};
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, Kind};
use crate::read::pairing::{Edge, Ending, Observer, Open, Pairer};
use crate::read::symbols::Symbols;
use crate::vocabulary::hash::KeySet;

pub fn leave_out(
    inputs: &[impl Input],
    parts: &[Part],
    min_nanos: u64,
    left_out: &mut EdgeSet,
) -> Result<(), Failure> {
    let pass = |disordered: &KeySet| {
        let sieve = Sieve { min_nanos, left_out: left_out.clone() };
        let (mut pairer, mut edges) = (Pairer::new(sieve, Symbols::unlimited, disordered), 0);
        for (input, part) in inputs.iter().enumerate().zip(parts) {
            let visit = |decoder: &mut Decoder, packet: &Packet<'_>| {
                let event = decoder.decode(packet)?;
                let Some(mut event) = event.filter(|it| it.kind.is_edge()) else { return Ok(()) };
                event.track = part.renaming.track(event.track);
                match left_out.contains(edges) || event.kind == Kind::Instant {
                    true => pairer.pass_over(),
                    false => pairer.add(&event, false),
                }
                edges += 1;
                Ok(())
            };
            each_packet(input, part.packets, &mut Decoder::default(), visit, |_| Ok(()))?;
        }
        Ok((pairer.finish(), pairer.observer.left_out))
    };
    let (disordered, first) = pass(&KeySet::default())?;
    *left_out = if disordered.is_empty() { first } else { pass(&disordered)?.1 };
    Ok(())
}

struct Sieve {
    min_nanos: u64,
    left_out: EdgeSet,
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
