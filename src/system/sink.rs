//! One session of Perfetto's daemon.
//!
//! Threads write to chunks of their own, as for a file, and this copies their packets into the shared
//! memory. When that is full it waits, so the threads find the output behind, and drop whole slices.

use super::chunks::Chunks;
use super::packets::{self, Converter, Writer};
use crate::outputs::sink::Sink;
use crate::outputs::tally::Tally;
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::KeyMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// The daemon's ring may overwrite a sequence's start at any time, and Perfetto then skips its events
/// up to the next. So a sequence starts again after this many bytes of the session, or this long.
pub const RESTART_BYTES: usize = 32 << 10;
const RESTART_TIME: Duration = Duration::from_secs(1);
/// A sequence with many declarations starts again only after this many times their size.
const RESTART_FACTOR: usize = 8;
/// No stream has this index.
const OWN_SEQUENCE: u64 = 0;

/// How far the session had got when a sequence last started.
struct Start {
    session_bytes: u64,
    time: Instant,
    restarts: u32,
}

#[derive(Default)]
struct Sequence {
    converter: Converter,
    /// When writers run out, another sequence may take this one's. It then starts again with a new one.
    writer: Option<(Writer, Start)>,
}

pub struct Daemon {
    chunks: Chunks,
    tally: Arc<Tally>,
    sequences: KeyMap<Sequence>,
    spare_writers: Vec<Writer>,
    /// The packets that are on their way into chunks.
    converted: Vec<u8>,
    /// All that the session has sent, but for what restarts have repeated.
    session_bytes: u64,
    /// How many dropped events the daemon has been told of.
    marked_losses: u64,
}

impl Daemon {
    pub fn new(chunks: Chunks, tally: Arc<Tally>) -> Self {
        Self {
            chunks,
            tally,
            sequences: KeyMap::default(),
            spare_writers: Vec::new(),
            converted: Vec::new(),
            session_bytes: 0,
            marked_losses: 0,
        }
    }

    /// A spare writer, or else a new one, or else that of the sequence which started longest ago.
    fn find_writer(&mut self) -> Option<Writer> {
        let has_one = || self.sequences.values().any(|it| it.writer.is_some());
        let new = || self.chunks.connection.take_writer_id(has_one()).map(Writer::new);
        self.spare_writers.pop().or_else(new).or_else(|| {
            let age = |it: &Sequence| it.writer.as_ref().map_or(u64::MAX, |it| it.1.session_bytes);
            let movable = self.sequences.values_mut().filter(|it| it.converter.can_restart());
            Some(movable.min_by_key(|it| age(it))?.writer.take()?.0)
        })
    }

    /// Sends what `convert` appends, and counts the events that it returns if that fails.
    fn send(&mut self, index: u64, convert: impl FnOnce(&mut Converter, &mut Vec<u8>) -> u64) {
        let mut sequence = self.sequences.remove(&index).unwrap_or_default();
        let restarts = self.chunks.control.restarts.load(Relaxed);
        let now = Start { session_bytes: self.session_bytes, time: Instant::now(), restarts };
        let limit = RESTART_BYTES.max(RESTART_FACTOR * sequence.converter.declared_bytes()) as u64;
        self.converted.clear();
        sequence.writer = match sequence.writer.take() {
            Some((writer, last))
                if now.session_bytes - last.session_bytes < limit
                    && now.time - last.time < RESTART_TIME
                    && restarts == last.restarts =>
            {
                Some((writer, last))
            }
            old => {
                sequence.converter.start_again(&mut self.converted);
                old.map(|it| it.0).or_else(|| self.find_writer()).zip(Some(now))
            }
        };
        let repeated = self.converted.len();
        let events = convert(&mut sequence.converter, &mut self.converted);
        self.session_bytes += (self.converted.len() - repeated) as u64;
        let writer = sequence.writer.as_mut();
        if writer.and_then(|(writer, _)| self.chunks.send(writer, &self.converted)).is_none() {
            self.tally.dropped.add(events);
        }
        self.sequences.insert(index, sequence);
        self.converted.clear();
        self.converted.shrink_to(4 * RESTART_BYTES);
    }
}

impl Sink for Daemon {
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.send(sequence, |converter, out| converter.convert(packets, out));
        Ok(())
    }

    fn sequence_ended(&mut self, sequence: u64) {
        self.spare_writers
            .extend(self.sequences.remove(&sequence).and_then(|it| Some(it.writer?.0)));
    }

    fn flush(&mut self) -> io::Result<()> {
        let lost = self.tally.dropped.get();
        if self.marked_losses < lost {
            self.marked_losses = lost;
            self.send(OWN_SEQUENCE, |_, out| {
                out.extend(packets::loss_mark());
                0
            });
        }
        self.chunks.commit();
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.chunks.control.is_ending.store(true, Relaxed);
        self.chunks.await_empty_socket();
        let in_use = self.sequences.drain().filter_map(|(_, it)| Some(it.writer?.0));
        for writer in in_use.chain(self.spare_writers.drain(..)) {
            self.chunks.connection.return_writer_id(writer.id);
        }
        Ok(())
    }
}
