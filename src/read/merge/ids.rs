//! Gives new ids to the sequences and tracks that an earlier input has used for something else.

use crate::read::decode::tracks::{Descriptor, Tracks};
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use crate::vocabulary::limits::MAX_READ_DEPTH;

#[derive(Default)]
pub struct Renaming {
    sequences: KeyMap<u64>,
    tracks: KeyMap<u64>,
}

impl Renaming {
    pub fn sequence(&self, id: u64) -> u64 {
        self.sequences.get(&id).copied().unwrap_or(id)
    }

    pub fn track(&self, uuid: u64) -> u64 {
        self.tracks.get(&uuid).copied().unwrap_or(uuid)
    }

    pub fn is_empty(&self) -> bool {
        self.sequences.is_empty() && self.tracks.is_empty()
    }
}

/// The ids of the inputs so far.
#[derive(Default)]
pub struct UsedIds {
    sequences: KeySet,
    tracks: KeyMap<Descriptor>,
}

impl UsedIds {
    pub fn admit(&mut self, input: usize, sequences: &KeySet, tracks: &Tracks) -> Renaming {
        let mut renaming = Renaming::default();
        let fresh = |id: u64| hash::combine(id, input as u64);
        for &id in sequences.iter().filter(|&&id| id != 0) {
            let candidates = (0..).map(|step| fresh(id).wrapping_add(step) % (1 << 28));
            let is_free = |new: &u64| *new == id || *new != 0 && !sequences.contains(new);
            let mut free = std::iter::once(id).chain(candidates).filter(is_free);
            let new = free.find(|&new| self.sequences.insert(new)).unwrap_or(id);
            renaming.sequences.extend((new != id).then_some((id, new)));
        }

        // A track whose ancestor is another track is another track too.
        let differs = |track: &Descriptor| {
            self.tracks.get(&track.uuid).is_some_and(|used| !is_same(used, track))
        };
        for track in tracks.all() {
            let chain = std::iter::successors(Some(track), |track| tracks.get(track.parent?));
            if chain.take(MAX_READ_DEPTH as usize).any(differs) {
                renaming.tracks.insert(track.uuid, fresh(track.uuid));
            }
        }
        for track in tracks.all() {
            self.tracks.entry(track.uuid).or_insert_with(|| track.clone());
        }
        renaming
    }
}

/// A thread or process may have been renamed.
fn is_same(a: &Descriptor, b: &Descriptor) -> bool {
    (a.parent, a.pid, a.tid, a.counter) == (b.parent, b.pid, b.tid, b.counter)
        && (a.pid.is_some() || a.name == b.name)
}
