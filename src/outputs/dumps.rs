//! When a ring's triggers become files.

use super::numbered::Numbered;
use super::snapshot::Snapshot;
use super::tally::Tally;
use crate::os;
use crate::vocabulary::error::Error;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

/// This many dumps can follow each other at once.
const BURST: u64 = 3;

pub struct Dumps {
    files: Arc<Mutex<Numbered>>,
    tally: Arc<Tally>,
    /// In nanoseconds, as is the pause.
    window: Option<[u64; 2]>,
    pause: u64,
    /// The times of the first and the last trigger that await a dump.
    pending: Option<[u64; 2]>,
    /// Each dump puts this off by the pause. One may start when it is less than a burst away.
    rested_at: u64,
    writer: Option<JoinHandle<()>>,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().min((u64::MAX / (2 * BURST)).into()) as u64
}

impl Dumps {
    pub fn new(
        files: Numbered,
        window: Option<[Duration; 2]>,
        pause: Duration,
        tally: Arc<Tally>,
    ) -> Self {
        let (files, window) = (Arc::new(Mutex::new(files)), window.map(|it| it.map(nanos)));
        Self {
            files,
            tally,
            window,
            pause: nanos(pause),
            pending: None,
            rested_at: 0,
            writer: None,
        }
    }

    /// The ring has every event up to `now`.
    pub fn caught_up(&mut self, now: u64, triggers: &[u64], snapshot: impl FnOnce() -> Snapshot) {
        for &time in triggers {
            self.pending = Some(
                self.pending.map_or([time; 2], |[first, last]| [first.min(time), last.max(time)]),
            );
        }
        let Some([first, _]) = self.pending else { return };
        let is_due = now >= first + self.window.map_or(0, |[_, after]| after);
        if is_due
            && self.rested_at <= now + (BURST - 1) * self.pause
            && !self.tally.is_dumping.load(SeqCst)
        {
            self.rested_at = self.rested_at.max(now) + self.pause;
            let (write, spawn) =
                (self.job(snapshot()), std::thread::Builder::new().name("trackevent".to_owned()));
            self.writer = os::signals::without_signals(|| spawn.spawn(write))
                .inspect_err(|error| {
                    self.tally.is_dumping.store(false, SeqCst);
                    self.tally.warn(format!("a trigger's dump is lost: {error}"));
                })
                .ok();
        }
    }

    /// Waits for the dump that is being written, and writes the one that is pending.
    pub fn finish(&mut self, snapshot: impl FnOnce() -> Snapshot) {
        let _ = self.writer.take().map(JoinHandle::join);
        if self.pending.is_some() {
            self.job(snapshot())();
        }
    }

    fn job(&mut self, snapshot: Snapshot) -> impl FnOnce() + Send + use<> {
        let around = |([first, last], [before, after]): ([u64; 2], [u64; 2])| {
            first.saturating_sub(before)..=last + after
        };
        let window: Option<RangeInclusive<u64>> = self.pending.take().zip(self.window).map(around);
        let (files, tally) = (self.files.clone(), self.tally.clone());
        tally.is_dumping.store(true, SeqCst);
        move || {
            let mut files = files.lock().unwrap_or_else(PoisonError::into_inner);
            let path = files.next_path();
            let written = snapshot.write(&path, window).and_then(|()| {
                files.add(path.clone());
                let pruned = files.make_room(0);
                tally.set_dumps(
                    tally.dumps().into_iter().chain([path]).filter(|it| it.exists()).collect(),
                );
                pruned.map_err(Error::Io)
            });
            if let Err(error) = written {
                tally.warn(format!("a trigger's dump has failed: {error}"));
            }
            tally.is_dumping.store(false, SeqCst);
        }
    }
}
