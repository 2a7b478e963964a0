//! Moves the recordings that a manifest ties to the times of others.
//!
//! This comes after [`machines`](super::machines) has placed everything by its own clocks. We can
//! shift a recording's times ourselves only on the host, and only if we know all of them. Any other
//! recording is moved by the lead of its machine, so one that moves alone gets a machine of its own.

use super::recording::{Recording, machine_id};
use crate::read::decode::machines::HOST;
use crate::vocabulary::hash;
use std::collections::{HashMap, HashSet};

pub fn apply(recordings: &mut [Recording<'_>]) {
    let mut places = HashMap::new();
    for (at, recording) in recordings.iter().enumerate() {
        places.extend(recording.pieces.iter().map(|piece| (piece.file.index, at)));
    }
    let reference = |recording: &Recording<'_>| {
        let index = recording.pieces[0].file.index;
        places.get(&index.checked_add_signed(recording.placement().anchor?.distance)?).copied()
    };
    let references: Vec<_> = recordings.iter().map(reference).collect();
    let mut visited = HashSet::new();
    for first in 0..recordings.len() {
        // What a recording is tied to must have moved before it. A circle ends where it closes.
        let chain = std::iter::successors(Some(first), |&at| references[at]);
        let chain: Vec<_> = chain.take_while(|&at| visited.insert(at)).collect();
        for at in chain.into_iter().rev() {
            if let Some(reference) = references[at] {
                tie(recordings, at, reference);
            }
        }
    }
}

fn tie(recordings: &mut [Recording<'_>], at: usize, reference: usize) {
    let placement = recordings[at].placement();
    let Some(anchor) = placement.anchor else { return };
    let lead = recordings[reference].renaming.lead.saturating_add(anchor.lead);
    let machine = placement.machine.filter(|_| anchor.moves_machine);
    let moves = |other: usize, recording: &Recording<'_>| {
        other == at || machine.is_some() && recording.placement().machine == machine
    };
    let (moved, others): (Vec<_>, Vec<_>) =
        (0..recordings.len()).partition(|&other| moves(other, &recordings[other]));
    let own = &recordings[at].renaming;
    let can_stay = match own.machine {
        _ if own.lead == lead => true,
        HOST => moved.iter().all(|&at| !recordings[at].has_other_times),
        id => others.iter().all(|&other| recordings[other].renaming.machine != id),
    };
    let id = if can_stay { own.machine } else { machine_id(hash::combine(at as u64, 1)) };
    for at in moved {
        let renaming = &mut recordings[at].renaming;
        (renaming.machine, renaming.lead) = (id, lead);
    }
}
