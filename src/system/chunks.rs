//! Takes one session's packets to the daemon, in the chunks that it expects.
//!
//! A chunk is filled in the shared memory and then *committed* with a call. Where there is no shared memory,
//! the call holds the chunk itself. When there is no room for one, this waits.

use super::connection::{Connection, Route};
use super::memory::Memory;
use super::packets::{Unsent, Writer};
use crate::encoding::schema::commit_data_request::ChunksToMove;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

const CHUNKS_IN_COMMIT: usize = 32;
/// The size of a chunk on the socket. The daemon takes less than 64 KiB, and a small buffer needs small ones.
const SOCKET_CHUNK_BYTES: usize = 16 << 10;
/// The daemon does not say when it has freed a chunk.
const POLL: Duration = Duration::from_micros(100);
const SLOW_POLL: Duration = Duration::from_millis(5);
/// How long the end of a session waits for a daemon that takes nothing.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// How the thread that gets the daemon's commands reaches a session's sink.
#[derive(Default)]
pub struct Control {
    /// Counts the requests that every sequence start again.
    pub restarts: AtomicU32,
    pub is_ending: AtomicBool,
}

pub struct Chunks {
    pub connection: Arc<Connection>,
    pub control: Arc<Control>,
    /// The session's buffer in the daemon.
    target_buffer: u32,
    uncommitted: Vec<ChunksToMove>,
    /// The chunk that is being put together.
    contents: Vec<u8>,
    /// The page of the shared memory in which the last chunk was found.
    page: usize,
    /// Nothing may follow a gap, or an end could close another slice.
    has_given_up: bool,
}

impl Chunks {
    pub fn new(connection: Arc<Connection>, control: Arc<Control>, target_buffer: u32) -> Self {
        Self {
            connection,
            control,
            target_buffer,
            uncommitted: Vec::new(),
            contents: Vec::new(),
            page: 0,
            has_given_up: false,
        }
    }

    /// `None` if not all the packets could be sent.
    pub fn send(&mut self, writer: &mut Writer, packets: &[u8]) -> Option<()> {
        let connection = self.connection.clone();
        match connection.route()? {
            Route::SharedMemory(memory) => self.send_in(memory, writer, Unsent::new(packets)),
            Route::Socket => self.send_on_socket(writer, Unsent::new(packets)),
        }
    }

    fn send_in(
        &mut self,
        memory: &Memory,
        writer: &mut Writer,
        mut unsent: Unsent<'_>,
    ) -> Option<()> {
        if memory.is_first_page_free() {
            self.page = 0;
        }
        while let Some(wanted) = unsent.chunk_bytes() {
            let chunk = self.wait_for(|it| memory.take(wanted, it.page))?;
            unsent.fill(writer, chunk.len, &mut self.contents);
            memory.complete(&chunk, &self.contents);
            self.page = chunk.page;
            self.uncommitted.push(ChunksToMove {
                page: Some(chunk.page as u32),
                chunk: Some(chunk.index as u32),
                target_buffer: Some(self.target_buffer),
                data: None,
            });
            if self.uncommitted.len() >= CHUNKS_IN_COMMIT {
                self.commit();
            }
        }
        Some(())
    }

    fn send_on_socket(&mut self, writer: &mut Writer, mut unsent: Unsent<'_>) -> Option<()> {
        while unsent.chunk_bytes().is_some() {
            self.await_empty_socket()?;
            unsent.fill(writer, SOCKET_CHUNK_BYTES, &mut self.contents);
            self.uncommitted.push(ChunksToMove {
                page: Some(0),
                chunk: Some(0),
                target_buffer: Some(self.target_buffer),
                data: Some(std::mem::take(&mut self.contents).into()),
            });
            self.commit();
        }
        Some(())
    }

    pub fn commit(&mut self) {
        if !self.uncommitted.is_empty() {
            self.connection.commit(std::mem::take(&mut self.uncommitted), None);
        }
    }

    /// Waits until the socket has taken every call so far.
    pub fn await_empty_socket(&mut self) -> Option<()> {
        self.wait_for(|it| it.connection.send(&[]).then_some(()))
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
            self.has_given_up = waited > LAST_WAIT && self.control.is_ending.load(Relaxed);
            std::thread::sleep((waited / 8).clamp(POLL, SLOW_POLL));
        }
        None
    }
}
