//! Hands chunks from the threads that fill them to the one thread that drains them.
//!
//! A producer comes here once for each chunk, never for each event. The drain sees each producer's
//! bytes once and in order: its full chunks, then whatever is published of its current one.

use super::chunk::{Filler, Reader};
use super::sync::{AtomicUsize, Condvar, Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of a full-grown chunk. Only those are reused.
    pub chunk_bytes: usize,
    /// A producer with this much waiting for the drain gets no more.
    pub backlog_bytes: usize,
    /// Nor does a new producer, while those that have left have this much waiting.
    pub orphan_bytes: usize,
}

const SPARE_CHUNKS: usize = 16;

/// One producer's standing with the exchange.
pub struct Account {
    id: u64,
    backlog: Arc<AtomicUsize>,
    has_had_chunk: bool,
}

impl Account {
    pub fn new(id: u64) -> Self {
        Self { id, backlog: Arc::new(AtomicUsize::new(0)), has_had_chunk: false }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    Busy,
    Closed,
}

enum Entry {
    Full(Reader, Arc<AtomicUsize>),
    Partial(Reader),
    /// The producer has gone, leaving this much to drain.
    Left(usize),
}

/// What the drain is handed for one producer.
pub enum Delivery<'a> {
    Packets(&'a [u8]),
    /// Nothing more will come.
    Left,
}

/// What the drain found in one visit.
pub struct Batch<R> {
    entries: Vec<(u64, Entry)>,
    /// The batch holds all that was published before each of these was made.
    pub requests: Vec<R>,
    pub has_full_chunks: bool,
    pub is_last: bool,
}

struct State<R> {
    queue: Vec<(u64, Entry)>,
    filling: BTreeMap<u64, Reader>,
    spare: Vec<Filler>,
    requests: Vec<R>,
    orphan_bytes: usize,
    /// Whether the drain has a reason not to wait.
    is_urgent: bool,
    /// Whether it would miss a full chunk for long. Otherwise waking it costs more than it saves.
    is_dozing: bool,
    waiting_producers: usize,
    is_closed: bool,
}

/// `R` is a request that any thread can pass to the drain.
pub struct Exchange<R> {
    state: Mutex<State<R>>,
    has_work: Condvar,
    has_room: Condvar,
    pub limits: Limits,
}

impl<R> Exchange<R> {
    pub fn new(limits: Limits) -> Self {
        let state = State {
            queue: Vec::with_capacity(64),
            filling: BTreeMap::new(),
            spare: Vec::with_capacity(SPARE_CHUNKS),
            requests: Vec::new(),
            orphan_bytes: 0,
            is_urgent: false,
            is_dozing: false,
            waiting_producers: 0,
            is_closed: false,
        };
        Self {
            state: Mutex::new(state),
            has_work: Condvar::new(),
            has_room: Condvar::new(),
            limits,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<R>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn rouse(&self, state: &mut State<R>) {
        if !std::mem::replace(&mut state.is_urgent, true) {
            self.has_work.notify_one();
        }
    }

    /// Takes no lock, so it suits a producer that drops events until the answer is no.
    pub fn is_backlogged(&self, account: &Account) -> bool {
        account.backlog.load(Relaxed) >= self.limits.backlog_bytes
    }

    /// Says whether the producer may have another chunk, waiting for that if it is `patient`.
    pub fn admit(&self, account: &Account, patient: bool) -> Result<(), Refusal> {
        let mut state = self.lock();
        while !state.is_closed {
            let is_crowded =
                !account.has_had_chunk && state.orphan_bytes >= self.limits.orphan_bytes;
            if !is_crowded && !self.is_backlogged(account) {
                return Ok(());
            }
            self.rouse(&mut state);
            if !patient {
                return Err(Refusal::Busy);
            }
            state.waiting_producers += 1;
            state = self.has_room.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting_producers -= 1;
        }
        Err(Refusal::Closed)
    }

    pub fn heap_chunk(&self, capacity: usize) -> Filler {
        let spare = (capacity == self.limits.chunk_bytes).then(|| self.lock().spare.pop());
        spare.flatten().unwrap_or_else(|| Filler::on_heap(capacity))
    }

    /// Queues the producer's chunk, whose filler must be gone, and makes `next` its current one.
    pub fn hand_over(&self, account: &mut Account, next: &Filler) -> Result<(), Refusal> {
        let mut state = self.lock();
        if state.is_closed {
            return Err(Refusal::Closed);
        }
        account.has_had_chunk = true;
        if let Some(full) = state.filling.insert(account.id, next.reader()) {
            let backlog = account.backlog.fetch_add(full.capacity(), Relaxed) + full.capacity();
            state.queue.push((account.id, Entry::Full(full, account.backlog.clone())));
            if state.is_dozing && backlog >= self.limits.chunk_bytes {
                self.rouse(&mut state);
            }
        }
        Ok(())
    }

    /// Queues the producer's last chunk. It never waits.
    pub fn leave(&self, account: &Account) {
        let mut state = self.lock();
        if !state.is_closed
            && let Some(last) = state.filling.remove(&account.id)
        {
            let bytes = account.backlog.fetch_add(last.capacity(), Relaxed) + last.capacity();
            state.queue.push((account.id, Entry::Full(last, account.backlog.clone())));
            state.queue.push((account.id, Entry::Left(bytes)));
            state.orphan_bytes += bytes;
            if state.orphan_bytes >= self.limits.orphan_bytes / 8 {
                self.rouse(&mut state);
            }
        }
    }

    /// After the exchange is closed, the request is dropped.
    pub fn request(&self, request: R) {
        let mut state = self.lock();
        if !state.is_closed {
            state.requests.push(request);
            self.rouse(&mut state);
        }
    }

    /// Refuses all further chunks, and releases the producers that wait. The next batch is the last.
    pub fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        self.rouse(&mut state);
        self.has_room.notify_all();
    }

    /// The drain's pause between visits. If it will `doze`, a full chunk cuts the pause short.
    pub fn pause(&self, longest: Duration, doze: bool) {
        let mut state = self.lock();
        if !state.is_urgent && state.queue.is_empty() {
            state.is_dozing = doze;
            (state, _) =
                self.has_work.wait_timeout(state, longest).unwrap_or_else(PoisonError::into_inner);
            state.is_dozing = false;
        }
    }

    /// Takes the full chunks, and the partial ones if asked to or if anything depends on them.
    pub fn collect(&self, with_partial: bool) -> Batch<R> {
        let mut state = self.lock();
        state.is_urgent = false;
        // Draining keeps the queue's memory, so that producers do not allocate.
        let mut entries: Vec<_> = state.queue.drain(..).collect();
        let has_full_chunks = !entries.is_empty();
        if with_partial || state.is_closed || !state.requests.is_empty() {
            entries.extend(
                state.filling.iter().map(|(&id, chunk)| (id, Entry::Partial(chunk.clone()))),
            );
        }
        if state.is_closed {
            state.filling.clear();
            state.spare.clear();
        }
        Batch {
            entries,
            requests: std::mem::take(&mut state.requests),
            has_full_chunks,
            is_last: state.is_closed,
        }
    }

    /// Passes a batch's bytes to `write`, and gives each chunk's room back as soon as it is done.
    pub fn deliver(&self, batch: &mut Batch<R>, mut write: impl FnMut(u64, Delivery<'_>)) {
        for (id, entry) in batch.entries.drain(..) {
            match &entry {
                Entry::Left(_) => write(id, Delivery::Left),
                Entry::Full(chunk, _) | Entry::Partial(chunk) => match chunk.take() {
                    [] => {}
                    packets => write(id, Delivery::Packets(packets)),
                },
            }
            self.release(entry);
        }
    }

    fn release(&self, entry: Entry) {
        let (mut reusable, mut orphan_bytes) = (None, 0);
        match entry {
            Entry::Partial(_) => return,
            Entry::Left(bytes) => orphan_bytes = bytes,
            Entry::Full(chunk, backlog) => {
                backlog.fetch_sub(chunk.capacity(), Relaxed);
                reusable = chunk.recycle().filter(|it| it.capacity() == self.limits.chunk_bytes);
            }
        }
        // A producer that saw the old backlog holds the lock until it waits, so it is not missed.
        let mut state = self.lock();
        state.orphan_bytes -= orphan_bytes;
        if !state.is_closed && state.spare.len() < SPARE_CHUNKS {
            state.spare.extend(reusable);
        }
        if state.waiting_producers > 0 {
            self.has_room.notify_all();
        }
    }
}
