//! The flight recorder.

use super::dumps::Dumps;
use super::file_start::FileStart;
use super::resume::{MAX_COUNTER_BYTES, ResumeState};
use super::sink::Sink;
use super::snapshot::Snapshot;
use crate::clock;
use crate::vocabulary::error::Result;
use bytes::Bytes;
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

/// What a piece is charged beyond its bytes, so that tiny ones cannot add up.
const PIECE_OVERHEAD_BYTES: usize = 64;

pub struct Ring {
    contents: Contents,
    pub on_panic: Option<PathBuf>,
    pub on_finish: Option<PathBuf>,
    pub on_trigger: Option<Dumps>,
}

struct Piece {
    sequence: u64,
    /// None at all mark the sequence's end.
    packets: Bytes,
    /// An event can be given any time, but it cannot have happened after this.
    arrived: u64,
}

struct Contents {
    pieces: VecDeque<Piece>,
    bytes: usize,
    capacity: usize,
    /// Has followed all that was evicted.
    evicted: ResumeState,
    last_evicted: Option<u64>,
    start: FileStart,
    is_compressed: bool,
}

impl Ring {
    pub fn new(capacity: usize, start: FileStart, is_compressed: bool) -> Self {
        let (pieces, evicted) = (VecDeque::new(), ResumeState::new(MAX_COUNTER_BYTES));
        let contents = Contents {
            pieces,
            bytes: 0,
            capacity,
            evicted,
            last_evicted: None,
            start,
            is_compressed,
        };
        Self { contents, on_panic: None, on_finish: None, on_trigger: None }
    }

    fn dump(&self, path: &Option<PathBuf>) -> Result<()> {
        path.as_ref().map_or(Ok(()), |path| self.contents.snapshot().write(path, None))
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
        if let Some(dumps) = &mut self.on_trigger {
            dumps.caught_up(time, triggers, || self.contents.snapshot());
        }
    }

    fn snapshot(&mut self) -> Option<Snapshot> {
        Some(self.contents.snapshot())
    }

    fn panicked(&mut self) -> Result<()> {
        self.dump(&self.on_panic)
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(dumps) = &mut self.on_trigger {
            dumps.finish(|| self.contents.snapshot());
        }
        self.dump(&self.on_finish)
    }
}
