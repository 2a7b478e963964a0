//! Reads the rings of all CPUs, and gives their records in the order of their times.

use super::watch::{Discovery, FoundProcess, FoundThread, Rings, Watch};
use crate::os::{self, perf::Record};
use std::io;
use std::time::{Duration, Instant};

/// All that has happened up to `now`, since the batch before.
#[derive(Default)]
pub struct Batch {
    pub now: u64,
    /// In the order of their times, which are on our clock.
    pub records: Vec<Record>,
    pub processes: Vec<FoundProcess>,
    pub threads: Vec<FoundThread>,
    /// Whether ticks inside the kernel give samples.
    pub samples_kernel: bool,
}

pub struct Feed {
    watch: Watch,
    rings: Option<Rings>,
    next: Batch,
    /// Why the watch has failed, until somebody takes it.
    refusal: Option<io::Error>,
    is_done: bool,
}

impl Feed {
    pub fn new(watch: Watch) -> Self {
        Self { watch, rings: None, next: Batch::default(), refusal: None, is_done: false }
    }

    /// Returns when all threads are watched, or else at the deadline.
    pub fn wait_for_threads(&mut self, deadline: Instant) {
        while !self.is_done
            && let Some(time_left) = deadline.checked_duration_since(Instant::now())
            && let Ok(discovery) = self.watch.discoveries.recv_timeout(time_left)
        {
            self.take(discovery);
        }
    }

    fn take(&mut self, discovery: Discovery) {
        match discovery {
            Discovery::Rings(rings) => self.rings = Some(rings),
            Discovery::Process(process) => self.next.processes.push(process),
            Discovery::Thread(thread) => self.next.threads.push(thread),
            Discovery::Done(outcome) => (self.refusal, self.is_done) = (outcome.err(), true),
        }
    }

    pub fn take_refusal(&mut self) -> Option<io::Error> {
        self.refusal.take()
    }

    /// Whether there will never be a record.
    pub fn is_refused(&self) -> bool {
        self.is_done && self.rings.is_none()
    }

    /// How long a busy CPU takes to fill its ring. `None` while there are no rings.
    pub fn time_to_fill(&self) -> Option<Duration> {
        self.rings.as_ref().map(|it| it.time_to_fill)
    }

    pub fn read(&mut self) -> Batch {
        while let Ok(discovery) = self.watch.discoveries.try_recv() {
            self.take(discovery);
        }
        let mut batch = std::mem::take(&mut self.next);
        // A thread's earlier records were all finished before a later one got its time. So none of
        // those up to this moment can be missing from a ring that we have read already.
        batch.now = os::boot_time();
        if let Some(Rings { rings, sampling, clock_offset, .. }) = &mut self.rings {
            let held_back = batch.records.len();
            rings.iter_mut().for_each(|ring| ring.read(&mut batch.records));
            for record in &mut batch.records[held_back..] {
                record.time = record.time.saturating_add_signed(*clock_offset);
            }
            batch.samples_kernel = sampling.is_some_and(|it| it.includes_kernel);
        }
        batch.records.sort_by_key(|record| record.time);
        let due = batch.records.partition_point(|record| record.time <= batch.now);
        self.next.records = batch.records.split_off(due);
        batch
    }
}
