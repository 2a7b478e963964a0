//! Lets a file start in the middle of a recording, as a ring's dump and a rotated file do.
//!
//! A [`ResumeState`] follows the packets that will not be in the file, and then writes what the file
//! lacks. It runs on the drain's thread, so it costs the program's threads nothing.
//!
//! Two things are lacking. One is each sequence's own state, which
//! [`encoding::restart`](crate::encoding::restart) repeats just before the sequence's first packet in
//! the file. The other is what still holds on the [`tracks`]: the open slices, and the last values of
//! the [`counters`]. Those go at the start of the file, as [`carried`] events that need no sequence.

mod carried;
mod counters;
mod tracks;

use crate::encoding::restart::heap::{self, LastProfile};
use crate::vocabulary::hash::KeyMap;
use counters::LastValues;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use tracks::FollowedSequence;

/// The last values of counters take this much at most. Those that were set longest ago go first.
pub const MAX_COUNTER_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct ResumeState {
    /// By the index of the sequence.
    sequences: BTreeMap<u64, FollowedSequence>,
    counters: LastValues,
}

/// The sequences that one file has restarted, each with the number of heap profiles that the file lacks.
#[derive(Default)]
pub struct Resumed(KeyMap<u64>);

impl Resumed {
    pub fn contains(&self, sequence: u64) -> bool {
        self.0.contains_key(&sequence)
    }

    /// The next packets of a restarted sequence, as they go in the file.
    pub fn adapt<'a>(&self, sequence: u64, packets: &'a [u8]) -> Cow<'a, [u8]> {
        heap::renumbered(packets, self.0.get(&sequence).copied().unwrap_or(0))
    }
}

impl ResumeState {
    pub fn new(max_counter_bytes: usize) -> Self {
        Self { sequences: BTreeMap::new(), counters: LastValues::new(max_counter_bytes) }
    }

    /// Takes a sequence's next packets, and returns the time at which they leave its clock.
    pub fn follow(&mut self, sequence: u64, packets: &[u8]) -> u64 {
        let followed = self.sequences.entry(sequence).or_default();
        followed.follow(packets, &mut self.counters);
        followed.restart.clock
    }

    /// For a sequence that has ended. The slices that it left open are not carried.
    pub fn forget(&mut self, sequence: u64) {
        if let Some(followed) = self.sequences.remove(&sequence) {
            followed.end(&mut self.counters);
        }
    }

    /// The clock with which to scan the sequence's next packets.
    pub fn clock(&self, sequence: u64) -> u64 {
        self.sequences.get(&sequence).map_or(0, |it| it.restart.clock)
    }

    /// At most what [`resume`](Self::resume) would write.
    pub fn resumption_bytes(&self, sequence: u64) -> usize {
        self.sequences.get(&sequence).map_or(0, |it| it.restart.bytes())
    }

    /// Appends all that still holds, which goes at the start of a file.
    pub fn write_carried(&mut self, out: &mut Vec<u8>) -> Resumed {
        for followed in self.sequences.values_mut() {
            followed.resolve_declarations(&mut self.counters);
        }
        self.counters.trim();
        let mut written_descriptors = HashSet::new();
        let begins = self.sequences.values().flat_map(FollowedSequence::carried_begins);
        for event in begins.chain(self.counters.events()) {
            event.write(&mut written_descriptors, out);
        }

        let mut resumed = Resumed::default();
        for (&sequence, FollowedSequence { restart, .. }) in &self.sequences {
            if restart.has_lasting_values() {
                restart.write(out);
                restart.write_lasting_values(out);
                resumed.0.insert(sequence, restart.heap().map_or(0, LastProfile::index));
            }
        }
        resumed
    }

    /// Appends what must come before the sequence's next packets, unless the file has that.
    pub fn resume(&self, sequence: u64, resumed: &mut Resumed, out: &mut Vec<u8>) {
        if resumed.contains(sequence) {
            return;
        }
        resumed.0.insert(sequence, 0);
        if let Some(followed) = self.sequences.get(&sequence) {
            followed.restart.write(out);
        }
    }
}
