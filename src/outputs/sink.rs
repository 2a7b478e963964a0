//! What a recording's own thread, the drain, asks of an output.

use super::settings::StreamSettings;
use super::snapshot::Snapshot;
use crate::vocabulary::error::Result;
use std::io;

/// Takes the packets of all sequences, on the drain's thread. After an error or a panic it is only
/// dropped.
pub trait Sink: Send {
    /// Whole packets, which continue those that `sequence` gave before. If the output has a
    /// [`ChunkSource`](super::settings::ChunkSource), they lie in one of its chunks already.
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()>;

    /// The sequence will give no more packets.
    fn sequence_ended(&mut self, _sequence: u64) {}

    /// Comes when the sink has been given all that any thread had written by some moment.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Whether the sink holds packets back, and wants a flush before the next tick.
    fn awaits_flush(&self) -> bool {
        false
    }

    /// Comes after each flush. The sink has every event up to `time`, and `triggers` are the times of
    /// those that came since the last call.
    fn caught_up(&mut self, _time: u64, _triggers: &[u64]) {}

    /// What the sink holds, if it is a ring.
    fn snapshot(&mut self) -> Option<Snapshot> {
        None
    }

    /// Comes after the flush that a panic causes. Returns whether the sink has started a dump, which the
    /// panicking thread should wait for.
    fn panicked(&mut self) -> bool {
        false
    }

    /// Comes after the flush for a signal that the program handles itself, and may then die of with no exit.
    /// Returns whether the sink has started a dump, which the signal's handler should wait for.
    fn may_end(&mut self) -> bool {
        false
    }

    /// Comes after the last flush.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A sink that keeps nothing.
pub struct Nowhere;

impl Sink for Nowhere {
    fn write(&mut self, _: u64, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

/// An output that is ready for a recording.
pub struct OpenOutput {
    pub sink: Box<dyn Sink>,
    pub settings: StreamSettings,
    /// Whether the sink calls a writer that the program has given, which may take any lock.
    #[cfg_attr(not(windows), allow(dead_code))]
    pub runs_users_code: bool,
}
