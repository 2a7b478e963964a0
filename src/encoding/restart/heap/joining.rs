//! Undoes the restarts of heap sequences, when the files of one recording become one trace.

use crate::encoding::marks::HEAP_NAME;
use crate::encoding::schema::ProfilePacket;
use crate::vocabulary::hash::KeyMap;
use prost::Message;

/// Follows the packets that go into the joined trace. Another producer's heap profiles stay as they are.
#[derive(Default)]
pub struct Joiner {
    /// How many of our heap profiles each sequence has had.
    profiles: KeyMap<u64>,
}

impl Joiner {
    /// Takes the body of a heap profile. Returns its number in the joined trace, if it is one of ours.
    pub fn number(&mut self, sequence: u64, body: &[u8]) -> Option<u64> {
        let profile = ProfilePacket::decode(body).ok()?;
        if profile.process_dumps.first()?.heap_name() != HEAP_NAME {
            return None;
        }
        let count = self.profiles.entry(sequence).or_default();
        *count += 1;
        Some(*count - 1)
    }

    /// Whether a packet that clears this sequence must lose that flag, and its defaults. The
    /// declarations that follow it can stay: they repeat the earlier ones, with the same ids.
    pub fn must_not_clear(&self, sequence: u64) -> bool {
        self.profiles.contains_key(&sequence)
    }

    /// For a sequence that needs its next clear: it has lost packets, or the daemon has given its id to
    /// a sequence of another kind.
    #[inline]
    pub fn forget(&mut self, sequence: u64) {
        if !self.profiles.is_empty() {
            self.profiles.remove(&sequence);
        }
    }
}
