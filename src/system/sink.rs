//! One session of Perfetto's daemon.
//!
//! Threads write to chunks of their own, as for a file, and this copies their packets into the shared
//! memory. When that is full it waits, so the threads find the output behind, and drop whole slices.

use super::connection::Connection;
use super::memory::Taken;
use super::packets::{self, Converter, Unsent, Writer};
use crate::encoding::schema::commit_data_request::ChunksToMove;
use crate::outputs::sink::Sink;
use crate::outputs::tally::Tally;
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::KeyMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The daemon's ring may overwrite a sequence's start at any time, and Perfetto then skips its events
/// up to the next. So a sequence starts again after this many bytes of the session, or this long.
pub const RESTART_BYTES: usize = 32 << 10;
const RESTART_TIME: Duration = Duration::from_secs(1);
/// One with many declarations waits for this many times their size.
const RESTART_FACTOR: usize = 8;
const CHUNKS_IN_COMMIT: usize = 32;
/// The daemon does not say when it has freed a chunk.
const POLL: Duration = Duration::from_micros(100);
const SLOW_POLL: Duration = Duration::from_millis(5);
/// How long the end of a session waits for a daemon that takes nothing.
const PATIENCE: Duration = Duration::from_secs(1);
/// No stream has this index.
const OWN_SEQUENCE: u64 = 0;

/// How the thread that gets the daemon's commands reaches the sink.
#[derive(Default)]
pub struct Control {
    /// Counts the requests that every sequence start again.
    pub restarts: AtomicU32,
    pub is_ending: AtomicBool,
}

/// How far the session had got when a sequence last started.
struct Start {
    session_bytes: u64,
    time: Instant,
    restarts: u32,
}

#[derive(Default)]
struct Sequence {
    converter: Converter,
    /// It may lose this to another sequence, and then starts again.
    writer: Option<(Writer, Start)>,
}

pub struct Daemon {
    chunks: Chunks,
    tally: Arc<Tally>,
    sequences: KeyMap<Sequence>,
    spare_writers: Vec<Writer>,
    converted: Vec<u8>,
    session_bytes: u64,
    marked_losses: u64,
}

impl Daemon {
    pub fn new(
        connection: Arc<Connection>,
        target_buffer: u32,
        control: Arc<Control>,
        tally: Arc<Tally>,
    ) -> Self {
        let (uncommitted, contents, sequences, spare_writers, converted) = Default::default();
        let chunks = Chunks {
            connection,
            control,
            target_buffer,
            uncommitted,
            contents,
            page: 0,
            has_given_up: false,
        };
        Self {
            chunks,
            tally,
            sequences,
            spare_writers,
            converted,
            session_bytes: 0,
            marked_losses: 0,
        }
    }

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
        if std::mem::replace(&mut self.marked_losses, lost) < lost {
            self.send(OWN_SEQUENCE, |_, out| (out.extend(packets::loss_mark()), 0).1);
        }
        self.chunks.commit();
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.chunks.control.is_ending.store(true, Relaxed);
        self.chunks.wait_for(|it| it.connection.send(&[]).then_some(()));
        let in_use = self.sequences.drain().filter_map(|(_, it)| Some(it.writer?.0));
        for writer in in_use.chain(self.spare_writers.drain(..)) {
            self.chunks.connection.return_writer_id(writer.id);
        }
        Ok(())
    }
}

/// Fills the shared memory's chunks, and commits them.
struct Chunks {
    connection: Arc<Connection>,
    control: Arc<Control>,
    target_buffer: u32,
    uncommitted: Vec<ChunksToMove>,
    contents: Vec<u8>,
    /// Where the last chunk was found.
    page: usize,
    /// Nothing may follow a gap, or an end could close another slice.
    has_given_up: bool,
}

impl Chunks {
    fn send(&mut self, writer: &mut Writer, packets: &[u8]) -> Option<()> {
        let connection = self.connection.clone();
        let (memory, mut unsent) = (connection.memory()?, Unsent::new(packets));
        if memory.is_first_page_free() {
            self.page = 0;
        }
        while let Some(wanted) = unsent.chunk_bytes() {
            let chunk = self.wait_for(|it| memory.take(wanted, it.page))?;
            unsent.fill(writer, chunk.len, &mut self.contents);
            memory.complete(&chunk, &self.contents);
            let Taken { page, index, .. } = chunk;
            self.page = page;
            let [page, chunk, target_buffer] =
                [page as u32, index as u32, self.target_buffer].map(Some);
            self.uncommitted.push(ChunksToMove { page, chunk, target_buffer });
            if self.uncommitted.len() >= CHUNKS_IN_COMMIT {
                self.commit();
            }
        }
        Some(())
    }

    fn commit(&mut self) {
        if !self.uncommitted.is_empty() {
            self.connection.commit(std::mem::take(&mut self.uncommitted), None);
        }
    }

    /// `None` if the daemon has gone, or has hung and the session is to end.
    fn wait_for<T>(&mut self, attempt: impl Fn(&Self) -> Option<T>) -> Option<T> {
        let mut since = None;
        while !self.has_given_up && !self.connection.is_closed() {
            if let Some(result) = attempt(self) {
                return Some(result);
            }
            self.commit();
            self.connection.send(&[]);
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            self.has_given_up = waited > PATIENCE && self.control.is_ending.load(Relaxed);
            std::thread::sleep((waited / 8).clamp(POLL, SLOW_POLL));
        }
        None
    }
}
