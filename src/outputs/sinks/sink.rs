//! What the recording's thread asks of an output.

use super::snapshot::Snapshot;
use crate::vocabulary::error::Result;
use std::io;

/// Takes the packets of all sequences, on the drain's thread. After an error it is only dropped.
pub trait Sink: Send {
    /// Whole packets, which continue those that `sequence` gave before.
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()>;

    /// As [`write`](Self::write), for packets that do not lie in a chunk from the output itself.
    fn append(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.write(sequence, packets)
    }

    fn sequence_ended(&mut self, _sequence: u64) {}

    /// Comes when the sink has been given all that any thread had written by some moment.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Whether that should be as soon as can be.
    fn awaits_flush(&self) -> bool {
        false
    }

    /// Comes after each flush, with that moment, and with the times of the triggers since the last.
    fn caught_up(&mut self, _time: u64, _triggers: &[u64]) {}

    fn snapshot(&mut self) -> Option<Snapshot> {
        None
    }

    /// Comes after the flush that a panic causes. An error here does not end the recording.
    fn panicked(&mut self) -> Result<()> {
        Ok(())
    }

    /// Comes after the last flush.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    /// Comes after `finish`.
    #[cfg(feature = "read")]
    fn summarize(&mut self) -> Option<crate::read::Summary> {
        None
    }
}
