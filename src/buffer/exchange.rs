//! Hands chunks from the threads that fill them to the one thread that drains them.
//!
//! A producer comes here once for each chunk, never for each event. The drain sees each producer's
//! bytes once and in order: its full chunks, then whatever is published of its current one.
//!
//! Handing over a chunk never waits. A producer asks separately whether it is over its limit, and
//! waits where it holds no lock.

use super::chunk::{Chunk, ChunkReader, ChunkWriter, Packets};
use super::sync::{AtomicBool, AtomicUsize, Condvar, Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of a full-grown chunk. Only those are reused.
    pub chunk_bytes: usize,
    /// Each producer may have this much waiting for the drain.
    pub backlog_bytes: usize,
    /// It may have more while all together have less than this. That covers the moments in which
    /// the drain is not given a core.
    pub shared_bytes: usize,
    /// A new producer is over its limit while those that have left have this much waiting.
    pub orphan_bytes: usize,
}

/// The chunks that are kept for reuse at most, and while the drain is idle.
const SPARE_CHUNKS: usize = 40;
const IDLE_SPARE_CHUNKS: usize = 4;

/// One producer, and the bytes that it has waiting.
#[derive(Clone)]
pub struct ProducerQuota {
    id: u64,
    backlog: Arc<AtomicUsize>,
    has_had_chunk: bool,
}

impl ProducerQuota {
    pub fn new(id: u64) -> Self {
        Self { id, backlog: Arc::new(AtomicUsize::new(0)), has_had_chunk: false }
    }
}

/// The exchange takes no more chunks.
#[derive(Debug, PartialEq, Eq)]
pub struct Closed;

enum Entry {
    /// The rest of a chunk, which counts in this backlog.
    Full(Packets, Arc<AtomicUsize>),
    Partial(Packets),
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
    filling: BTreeMap<u64, ChunkReader>,
    spare: Vec<Chunk>,
    requests: Vec<R>,
    /// Whether the drain has a reason not to wait.
    is_urgent: bool,
    /// Whether it would miss a full chunk for long. Otherwise waking it costs more than it saves.
    is_in_long_pause: bool,
    waiting_producers: usize,
}

/// `R` is a request that any thread can pass to the drain.
pub struct Exchange<R> {
    state: Mutex<State<R>>,
    has_work: Condvar,
    has_room: Condvar,
    /// The bytes that wait: of all producers, and of those that have left.
    backlog: AtomicUsize,
    orphan_bytes: AtomicUsize,
    is_closed: AtomicBool,
    pub limits: Limits,
}

impl<R> Exchange<R> {
    pub fn new(limits: Limits) -> Self {
        let state = State {
            queue: Vec::with_capacity(64),
            filling: BTreeMap::new(),
            spare: Vec::with_capacity(SPARE_CHUNKS),
            requests: Vec::new(),
            is_urgent: false,
            is_in_long_pause: false,
            waiting_producers: 0,
        };
        Self {
            state: Mutex::new(state),
            has_work: Condvar::new(),
            has_room: Condvar::new(),
            backlog: AtomicUsize::new(0),
            orphan_bytes: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
            limits,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<R>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake_drain(&self, state: &mut State<R>) {
        if !std::mem::replace(&mut state.is_urgent, true) {
            self.has_work.notify_one();
        }
    }

    #[cfg(windows)]
    pub fn is_locked(&self) -> bool {
        self.state.try_lock().is_err()
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// Whether the producer should wait, or drop its events. This takes no lock.
    pub fn is_over_limit(&self, quota: &ProducerQuota) -> bool {
        let Limits { backlog_bytes, shared_bytes, orphan_bytes, .. } = self.limits;
        let is_over = match quota.has_had_chunk {
            true => {
                quota.backlog.load(Relaxed) >= backlog_bytes
                    && self.backlog.load(Relaxed) >= shared_bytes
            }
            false => self.orphan_bytes.load(Relaxed) >= orphan_bytes,
        };
        is_over && !self.is_closed()
    }

    /// Waits until the producer is within its limit, and returns false if the time ran out first.
    pub fn wait_for_room(&self, quota: &ProducerQuota, timeout: Duration) -> bool {
        let (mut state, started) = (self.lock(), std::time::Instant::now());
        while self.is_over_limit(quota) {
            let left = timeout.saturating_sub(started.elapsed());
            if left.is_zero() {
                return false;
            }
            self.wake_drain(&mut state);
            state.waiting_producers += 1;
            (state, _) =
                self.has_room.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner);
            state.waiting_producers -= 1;
        }
        true
    }

    pub fn heap_chunk(&self, capacity: usize) -> Chunk {
        let spare = (capacity == self.limits.chunk_bytes).then(|| self.lock().spare.pop());
        spare.flatten().unwrap_or_else(|| Chunk::on_heap(capacity))
    }

    /// Queues the writer's chunk, and has it go on in `next`.
    pub fn hand_over(
        &self,
        quota: &mut ProducerQuota,
        writer: &mut ChunkWriter,
        next: Chunk,
    ) -> Result<(), Closed> {
        let mut state = self.lock();
        if self.is_closed() {
            return Err(Closed);
        }
        let rest = state.filling.get_mut(&quota.id).map(ChunkReader::take);
        state.filling.insert(quota.id, writer.switch_to(next));
        quota.has_had_chunk = true;
        if let Some(rest) = rest
            && self.enqueue(&mut state, quota, rest) >= self.limits.chunk_bytes
            && state.is_in_long_pause
        {
            self.wake_drain(&mut state);
        }
        Ok(())
    }

    /// Queues the producer's last chunk.
    pub fn leave(&self, quota: &ProducerQuota, writer: &mut ChunkWriter) {
        writer.release();
        let mut state = self.lock();
        if !self.is_closed()
            && let Some(mut last) = state.filling.remove(&quota.id)
        {
            let bytes = self.enqueue(&mut state, quota, last.take());
            state.queue.push((quota.id, Entry::Left(bytes)));
            if self.orphan_bytes.fetch_add(bytes, Relaxed) + bytes >= self.limits.orphan_bytes / 8 {
                self.wake_drain(&mut state);
            }
        }
    }

    /// Returns the producer's backlog.
    fn enqueue(&self, state: &mut State<R>, quota: &ProducerQuota, rest: Packets) -> usize {
        let bytes = rest.chunk_capacity();
        state.queue.push((quota.id, Entry::Full(rest, quota.backlog.clone())));
        self.backlog.fetch_add(bytes, Relaxed);
        quota.backlog.fetch_add(bytes, Relaxed) + bytes
    }

    /// After the exchange is closed, the request is dropped.
    pub fn request(&self, request: R) {
        let mut state = self.lock();
        if !self.is_closed() {
            state.requests.push(request);
            self.wake_drain(&mut state);
        }
    }

    /// Refuses all further chunks, and releases the producers that wait. The next batch is the last.
    pub fn close(&self) {
        let _state = self.lock();
        self.close_without_lock();
    }

    /// As [`close`](Self::close), for a thread that may have been interrupted while it held the lock.
    /// A thread that is just about to wait can miss this, and then waits its whole time.
    pub fn close_without_lock(&self) {
        self.is_closed.store(true, Relaxed);
        self.has_work.notify_one();
        self.has_room.notify_all();
    }

    /// The drain's pause between visits. A full chunk ends it early only if it `is_long`.
    pub fn pause(&self, longest: Duration, is_long: bool) {
        let mut state = self.lock();
        if !state.is_urgent && state.queue.is_empty() && !self.is_closed() {
            state.is_in_long_pause = is_long;
            (state, _) =
                self.has_work.wait_timeout(state, longest).unwrap_or_else(PoisonError::into_inner);
            state.is_in_long_pause = false;
        }
    }

    /// Frees most of the chunks that a burst of events has left behind.
    pub fn trim(&self) {
        self.lock().spare.truncate(IDLE_SPARE_CHUNKS);
    }

    /// Takes the full chunks, and the partial ones if asked to or if anything depends on them.
    pub fn collect(&self, with_partial: bool) -> Batch<R> {
        let mut state = self.lock();
        let is_last = self.is_closed();
        state.is_urgent = false;
        // Draining keeps the queue's memory, so that producers do not allocate.
        let mut entries: Vec<_> = state.queue.drain(..).collect();
        let has_full_chunks = !entries.is_empty();
        if with_partial || is_last || !state.requests.is_empty() {
            let fresh = state.filling.iter_mut().map(|(&id, chunk)| (id, chunk.take()));
            let fresh = fresh.filter(|(_, packets)| !packets.is_empty());
            entries.extend(fresh.map(|(id, packets)| (id, Entry::Partial(packets))));
        }
        if is_last {
            state.filling.clear();
            state.spare.clear();
        }
        Batch { entries, requests: std::mem::take(&mut state.requests), has_full_chunks, is_last }
    }

    /// Passes a batch's bytes to `write`, and gives each chunk's room back as soon as it is done.
    pub fn deliver(&self, batch: &mut Batch<R>, mut write: impl FnMut(u64, Delivery<'_>)) {
        for (id, entry) in batch.entries.drain(..) {
            match &entry {
                Entry::Left(_) => write(id, Delivery::Left),
                Entry::Full(packets, _) if packets.is_empty() => {}
                Entry::Full(packets, _) | Entry::Partial(packets) => {
                    write(id, Delivery::Packets(packets));
                }
            }
            self.release(entry);
        }
    }

    fn release(&self, entry: Entry) {
        let mut reusable = None;
        match entry {
            Entry::Partial(_) => return,
            Entry::Left(bytes) => _ = self.orphan_bytes.fetch_sub(bytes, Relaxed),
            Entry::Full(packets, backlog) => {
                let bytes = packets.chunk_capacity();
                reusable = (bytes == self.limits.chunk_bytes).then(|| packets.recycle()).flatten();
                backlog.fetch_sub(bytes, Relaxed);
                self.backlog.fetch_sub(bytes, Relaxed);
            }
        }
        // A producer that saw the old backlog holds the lock until it waits, so it is not missed.
        let mut state = self.lock();
        if !self.is_closed() && state.spare.len() < SPARE_CHUNKS {
            state.spare.extend(reusable);
        }
        if state.waiting_producers > 0 {
            self.has_room.notify_all();
        }
    }
}
