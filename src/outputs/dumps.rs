//! When a ring becomes a file: after a trigger, at a panic, and at the end.
//!
//! Triggers and panics can come in storms, so each kind has a [`Pace`]. One that comes too soon is
//! *pending*: a later dump serves it, with all the others that have come meanwhile.

use super::dump_thread::DumpThread;
use super::label::Label;
use super::retention::{Retention, Series};
use super::set_aside::DumpPath;
use super::snapshot::Snapshot;
use super::tally::Tally;
use super::trigger_files::TriggerFiles;
use crate::os;
use crate::vocabulary::error::{Error, Result};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// This many dumps of a kind can follow each other at once.
const BURST: u64 = 3;

/// Longer times are cut, so that sums of them cannot overflow.
fn nanos(time: Duration) -> u64 {
    time.as_nanos().min((u64::MAX / (2 * BURST)).into()) as u64
}

/// Allows a burst of dumps, and after that one for each pause.
struct Pace {
    pause_nanos: u64,
    /// When a whole burst will be allowed again. Each dump puts this off by the pause.
    rested_at: u64,
}

impl Pace {
    fn new(pause: Duration) -> Self {
        Self { pause_nanos: nanos(pause), rested_at: 0 }
    }

    /// Returns whether a dump may start now, and counts it if so.
    fn take_turn(&mut self, now: u64) -> bool {
        let is_allowed = self.rested_at <= now + (BURST - 1) * self.pause_nanos;
        if is_allowed {
            self.rested_at = self.rested_at.max(now) + self.pause_nanos;
        }
        is_allowed
    }
}

pub struct TriggerDumps {
    files: Arc<Mutex<TriggerFiles>>,
    /// The nanoseconds that a dump has before its first trigger, and after its last.
    window: Option<[u64; 2]>,
    pace: Pace,
    /// From the time of the first pending trigger to that of the last.
    pending: Option<RangeInclusive<u64>>,
}

impl TriggerDumps {
    pub fn new(files: TriggerFiles, window: Option<[Duration; 2]>, pause: Duration) -> Self {
        Self {
            files: Arc::new(Mutex::new(files)),
            window: window.map(|times| times.map(nanos)),
            pace: Pace::new(pause),
            pending: None,
        }
    }

    fn add(&mut self, time: u64) {
        let (first, last) = self.pending.take().map_or((time, time), RangeInclusive::into_inner);
        self.pending = Some(first.min(time)..=last.max(time));
    }

    /// Whether the window of the first pending trigger has passed.
    fn is_due(&self, now: u64) -> bool {
        let after = self.window.map_or(0, |[_, after]| after);
        self.pending.as_ref().is_some_and(|times| now >= times.start() + after)
    }

    fn start(&mut self, snapshot: Snapshot, thread: &mut DumpThread) {
        let window = self.pending.take().zip(self.window).map(|(times, [before, after])| {
            times.start().saturating_sub(before)..=times.end() + after
        });
        let files = self.files.clone();
        thread.start("a trigger's dump", move || {
            let mut files = files.lock().unwrap_or_else(PoisonError::into_inner);
            files.write(snapshot, window).map_err(Error::Io)
        });
    }
}

pub struct PanicDumps {
    path: DumpPath,
    pace: Pace,
    is_pending: bool,
}

impl PanicDumps {
    pub fn new(path: DumpPath, pause: Duration) -> Self {
        Self { path, pace: Pace::new(pause), is_pending: false }
    }

    fn start(&mut self, snapshot: Snapshot, thread: &mut DumpThread) {
        self.is_pending = false;
        let path = self.path.clone();
        thread.start("a panic's dump", move || {
            write_labelled(snapshot, &path, Label::Panic, &mut one_file())
        });
    }
}

/// The dump at the end. It is also written ahead when the process may be about to die, and each replaces the
/// one before.
pub struct LastDumps {
    path: DumpPath,
    pace: Pace,
    written: Arc<Mutex<Series>>,
}

impl LastDumps {
    pub fn new(path: DumpPath, pause: Duration) -> Self {
        Self { path, pace: Pace::new(pause), written: Arc::new(Mutex::new(one_file())) }
    }

    fn job(&self, snapshot: Snapshot) -> impl FnOnce() -> Result<()> + use<> {
        let (path, written) = (self.path.clone(), self.written.clone());
        move || {
            let mut written = written.lock().unwrap_or_else(PoisonError::into_inner);
            write_labelled(snapshot, &path, Label::LastDump, &mut written)
        }
    }
}

fn one_file() -> Series {
    Series::new(Retention::Newest(1))
}

/// The dump takes the place of the one in `written`, if there is any.
fn write_labelled(
    mut snapshot: Snapshot,
    path: &DumpPath,
    label: Label,
    written: &mut Series,
) -> Result<()> {
    snapshot.start.header.extend(label.packet());
    let name = path.write(label, written, |file| snapshot.write_to(file, None));
    if let Some(name) = name.map_err(Error::creating(&path.path))? {
        written.add(0, name);
    }
    Ok(())
}

/// All the dumps of one ring. The methods take a way to get its snapshot, should they need one.
pub struct Dumps {
    pub on_trigger: Option<TriggerDumps>,
    pub on_panic: Option<PanicDumps>,
    pub on_finish: Option<LastDumps>,
    thread: DumpThread,
    tally: Arc<Tally>,
}

impl Dumps {
    pub fn none(tally: Arc<Tally>) -> Self {
        let thread = DumpThread::new(tally.clone());
        Self { on_trigger: None, on_panic: None, on_finish: None, thread, tally }
    }

    /// The ring has every event up to `now`, and `triggers` are the times of the new ones.
    pub fn caught_up(&mut self, now: u64, triggers: &[u64], snapshot: impl Fn() -> Snapshot) {
        let is_idle = || !self.tally.progress.is_dumping();
        if let Some(dumps) = &mut self.on_panic
            && dumps.is_pending
            && is_idle()
            && dumps.pace.take_turn(now)
        {
            dumps.start(snapshot(), &mut self.thread);
        }
        if let Some(dumps) = &mut self.on_trigger {
            triggers.iter().for_each(|&time| dumps.add(time));
            if dumps.is_due(now) && is_idle() && dumps.pace.take_turn(now) {
                dumps.start(snapshot(), &mut self.thread);
            }
        }
    }

    /// Returns whether a dump has been started.
    pub fn panicked(&mut self, snapshot: impl Fn() -> Snapshot) -> bool {
        let Some(dumps) = &mut self.on_panic else { return false };
        // A panic that aborts is the last, and no later dump could serve it.
        let is_allowed = cfg!(panic = "abort") || dumps.pace.take_turn(os::boot_time());
        if is_allowed {
            dumps.start(snapshot(), &mut self.thread);
        } else {
            dumps.is_pending = true;
        }
        is_allowed
    }

    /// Returns whether a dump has been started.
    pub fn may_end(&mut self, snapshot: impl Fn() -> Snapshot) -> bool {
        let Some(last) = &mut self.on_finish else { return false };
        // What has gone into a pipe cannot be replaced.
        let is_pipe = last.path.path.metadata().is_ok_and(|found| !found.is_file());
        if is_pipe || !last.pace.take_turn(os::boot_time()) {
            return false;
        }
        self.thread.start("the dump at a signal", last.job(snapshot()));
        true
    }

    /// Writes the dumps that are pending, and then the last.
    pub fn finish(&mut self, snapshot: impl Fn() -> Snapshot) -> Result<()> {
        if let Some(dumps) = self.on_panic.as_mut().filter(|dumps| dumps.is_pending) {
            dumps.start(snapshot(), &mut self.thread);
        }
        if let Some(dumps) = self.on_trigger.as_mut().filter(|dumps| dumps.pending.is_some()) {
            dumps.start(snapshot(), &mut self.thread);
        }
        self.thread.wait();
        let Some(last) = &self.on_finish else { return Ok(()) };
        self.tally.progress.begin_dump();
        let written = last.job(snapshot())();
        self.tally.progress.end_dump();
        written
    }
}
