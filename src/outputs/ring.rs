//! The flight recorder: keeps the newest packets in memory, as the pieces in which they came.

use super::dumps::Dumps;
use super::file_start::FileStart;
use super::resume::{MAX_COUNTER_BYTES, ResumeState};
use super::sink::Sink;
use super::snapshot::Snapshot;
use super::tally::Tally;
use crate::clock;
use crate::vocabulary::error::Result;
use bytes::Bytes;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

/// What a piece is charged beyond its bytes, so that tiny ones cannot add up.
const PIECE_OVERHEAD_BYTES: usize = 64;

pub struct Ring {
    contents: Contents,
    pub dumps: Dumps,
}

struct Piece {
    sequence: u64,
    /// Empty if the piece only marks the end of its sequence.
    packets: Bytes,
    /// When the ring got it. An event can be given any time, but it cannot have happened later.
    arrived: u64,
}

struct Contents {
    pieces: VecDeque<Piece>,
    bytes: usize,
    capacity: usize,
    /// The open slices, counters and declarations as of the oldest piece that is kept.
    evicted: ResumeState,
    /// The time of the latest event that has been evicted.
    last_evicted: Option<u64>,
    start: FileStart,
    is_compressed: bool,
    tally: Arc<Tally>,
}

impl Ring {
    pub fn new(capacity: usize, start: FileStart, is_compressed: bool, tally: Arc<Tally>) -> Self {
        let contents = Contents {
            pieces: VecDeque::new(),
            bytes: 0,
            capacity,
            evicted: ResumeState::new(MAX_COUNTER_BYTES),
            last_evicted: None,
            start,
            is_compressed,
            tally: tally.clone(),
        };
        Self { contents, dumps: Dumps::none(tally) }
    }
}

impl Contents {
    fn push(&mut self, sequence: u64, packets: Bytes) {
        self.bytes += packets.len() + PIECE_OVERHEAD_BYTES;
        while self.bytes > self.capacity
            && let Some(oldest) = self.pieces.pop_front()
        {
            self.bytes -= oldest.packets.len() + PIECE_OVERHEAD_BYTES;
            if oldest.packets.is_empty() {
                self.evicted.forget(oldest.sequence);
            } else {
                let latest = self.evicted.follow(oldest.sequence, &oldest.packets);
                self.last_evicted = self.last_evicted.max(Some(latest.min(oldest.arrived)));
            }
        }
        self.pieces.push_back(Piece { sequence, packets, arrived: clock::now() });
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            start: self.start.clone(),
            earlier: self.evicted.clone(),
            lacks_until: self.last_evicted,
            pieces: self
                .pieces
                .iter()
                .map(|piece| (piece.sequence, piece.packets.clone()))
                .collect(),
            is_compressed: self.is_compressed,
            tally: self.tally.clone(),
        }
    }
}

impl Sink for Ring {
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.contents.push(sequence, Bytes::copy_from_slice(packets));
        Ok(())
    }

    fn sequence_ended(&mut self, sequence: u64) {
        self.contents.push(sequence, Bytes::new());
    }

    fn caught_up(&mut self, time: u64, triggers: &[u64]) {
        self.dumps.caught_up(time, triggers, || self.contents.snapshot());
    }

    fn snapshot(&mut self) -> Option<Snapshot> {
        Some(self.contents.snapshot())
    }

    fn panicked(&mut self) -> bool {
        self.dumps.panicked(|| self.contents.snapshot())
    }

    fn may_end(&mut self) -> bool {
        self.dumps.may_end(|| self.contents.snapshot())
    }

    fn finish(&mut self) -> Result<()> {
        self.dumps.finish(|| self.contents.snapshot())
    }
}
