//! One recording, from its start to its end, and which one is current.

use super::drain::{self, Request};
use super::producer::{Channel, Tally};
use super::shared::Shared;
use super::{hooks, local};
use crate::buffer::exchange::Exchange;
use crate::encoding::marks;
use crate::os::{self, PerProcess};
use crate::outputs::{Output, sinks};
use crate::recording::filter::Filter;
use crate::recording::{Report, no_ring, site};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::error::{Error, Result};
use crate::{clock, origin};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::time::Duration;

/// How long a panic, an exit or a drop waits for the output.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
enum Current {
    #[default]
    None,
    Starting,
    Running(Arc<Session>, Arc<Filter>),
}

/// Nothing may allocate or free under this lock, since an allocator may trace.
static CURRENT: PerProcess<Current> = PerProcess::new();

pub fn current() -> Option<(usize, Arc<Session>, Arc<Filter>)> {
    CURRENT.with(|current| match current {
        Current::Running(session, filter) => Some((site::epoch(), session.clone(), filter.clone())),
        _ => None,
    })
}

pub struct Session {
    pub channel: Arc<Channel>,
    pub shared: Mutex<Shared>,
    /// Slices that opened before this belong to an earlier recording.
    pub started: u64,
    /// The drain's thread while it runs, which must never wait for itself.
    pub drain_thread: AtomicU32,
    /// Set when a wait runs out, so that the next does not start over. The drain clears it.
    pub is_stalled: AtomicBool,
    outcome: Mutex<Option<Result<Report>>>,
    has_ended: Condvar,
    /// Snapshots to one path must not overlap.
    snapshots: Mutex<()>,
    unreached_before: u64,
    fork_generation: u32,
    #[cfg(feature = "read")]
    is_quiet: bool,
}

impl Session {
    pub fn start(output: Output, filter: Filter) -> Result<Arc<Self>> {
        let is_free = CURRENT.with(|current| {
            matches!(current, Current::None).then(|| *current = Current::Starting).is_some()
        });
        if !is_free {
            return Err(Error::AlreadyRecording);
        }
        let (started, filter) = (Self::open(output), Arc::new(filter));
        CURRENT.with(|current| match &started {
            Ok(session) => {
                *current = Current::Running(session.clone(), filter.clone());
                site::start_epoch(filter.allows_all());
            }
            Err(_) => *current = Current::None,
        });
        started
    }

    fn open(output: Output) -> Result<Arc<Self>> {
        let (ids, header) = origin::new_trace();
        let never_blocks = output.never_blocks;
        #[cfg(feature = "read")]
        let is_quiet = output.is_quiet;
        let sinks::Opened { sink, source, limits, declaration_budget } =
            sinks::open(output, header)?;
        let channel = Arc::new(Channel {
            ids,
            exchange: Exchange::new(limits),
            source,
            declaration_budget,
            never_blocks,
            producers: AtomicU64::new(0),
            tally: Tally::default(),
        });
        let session = Arc::new(Self {
            shared: Mutex::new(Shared::new(channel.clone())),
            channel,
            started: clock::now(),
            drain_thread: AtomicU32::new(0),
            is_stalled: AtomicBool::new(false),
            outcome: Mutex::new(None),
            has_ended: Condvar::new(),
            snapshots: Mutex::new(()),
            unreached_before: local::UNREACHED.load(Relaxed),
            fork_generation: os::fork_generation(),
            #[cfg(feature = "read")]
            is_quiet,
        });
        drain::spawn(session.clone(), sink).map_err(Error::Io)?;
        hooks::install();
        Ok(session)
    }

    pub fn belongs_to_this_process(&self) -> bool {
        self.fork_generation == os::fork_generation()
    }

    pub fn set_filter(&self, filter: Filter) {
        let mut filter = Arc::new(filter);
        CURRENT.with(|current| {
            if let Current::Running(session, old) = current
                && std::ptr::eq(&**session, self)
            {
                site::start_epoch(filter.allows_all());
                std::mem::swap(old, &mut filter);
            }
        });
    }

    pub fn flush(&self) -> Result<()> {
        self.ask(Request::Flush, Duration::MAX)?
            .unwrap_or_else(|| self.await_end(Duration::MAX).map(drop))
    }

    pub fn snapshot(&self, path: &Path) -> Result<()> {
        let _one_at_a_time = self.snapshots.lock();
        self.ask(Request::Snapshot, Duration::MAX)?.flatten().ok_or_else(no_ring)?.write(path)
    }

    pub fn finish(&self) -> Result<Report> {
        self.finish_within(Duration::MAX)
    }

    /// For where nobody can take a result, and the program must not hang.
    pub fn finish_in_passing(&self) {
        match self.finish_within(self.patience()) {
            Ok(report) if report.dropped_events == 0 => {}
            Ok(report) => warn(format_args!("{} events were dropped", report.dropped_events)),
            Err(error) => warn(error),
        }
    }

    pub fn flush_for_panic(&self) {
        match self.ask(Request::Panic, self.patience()) {
            Ok(Some(Err(error))) => warn(error),
            Ok(None) => _ = self.await_end(self.patience()),
            _ => {}
        }
    }

    fn patience(&self) -> Duration {
        if self.is_stalled.load(Relaxed) { Duration::ZERO } else { PATIENCE }
    }

    fn finish_within(&self, patience: Duration) -> Result<Report> {
        let count = self.counts().dropped_events;
        if count > 0 {
            local::with(0, |local| {
                if std::ptr::eq(&*local.session, self) {
                    local.producer.mark(marks::GAP_TOTAL, &[Arg::fixed("count", &count)]);
                }
            });
        }
        // The macros stay on until the output is closed, so that its own events are counted.
        self.channel.exchange.close();
        let report = self.await_end(patience);
        let ended = CURRENT.with(|current| {
            let is_current =
                matches!(current, Current::Running(session, _) if std::ptr::eq(&**session, self));
            is_current.then(|| (site::end_epoch(), std::mem::take(current)))
        });
        if ended.is_some() {
            // This frees the calling thread's part. Other threads free theirs when they next look.
            local::with(0, |_| ());
            // The drain cannot print this, since our caller may hold the lock of standard error.
            #[cfg(feature = "read")]
            if let (Ok(Report { summary: Some(summary), .. }), false) = (&report, self.is_quiet) {
                let _ = io::stderr().write_all(summary.to_string().as_bytes());
            }
        }
        report
    }

    /// `None` if the drain is ending instead.
    fn ask<T>(
        &self,
        request: fn(mpsc::Sender<T>) -> Request,
        patience: Duration,
    ) -> Result<Option<T>> {
        self.refuse_the_drain()?;
        let (reply, answer) = mpsc::channel();
        self.channel.exchange.request(request(reply));
        match answer.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Timeout) => Err(self.stalled()),
            answer => Ok(answer.ok()),
        }
    }

    fn await_end(&self, patience: Duration) -> Result<Report> {
        self.refuse_the_drain()?;
        let outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            self.has_ended.wait_timeout_while(outcome, patience, |outcome| outcome.is_none());
        match &*waited.unwrap_or_else(PoisonError::into_inner).0 {
            Some(Ok(report)) => Ok(report.clone()),
            Some(Err(error)) => Err(error.copy()),
            None => Err(self.stalled()),
        }
    }

    /// The drain's last act.
    pub fn end(&self, outcome: Result<Report>) {
        self.drain_thread.store(0, Relaxed);
        *self.outcome.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        self.has_ended.notify_all();
    }

    pub fn counts(&self) -> Report {
        let Tally { dropped, cut, adjusted } = &self.channel.tally;
        Report {
            dropped_events: dropped.load(Relaxed) + local::UNREACHED.load(Relaxed)
                - self.unreached_before,
            cut_events: cut.load(Relaxed),
            adjusted_slices: adjusted.load(Relaxed),
            #[cfg(feature = "read")]
            summary: None,
        }
    }

    fn refuse_the_drain(&self) -> Result<()> {
        if self.drain_thread.load(Relaxed) == os::thread_id() {
            let reason = "the output's own writer cannot wait for the output";
            return Err(Error::Io(io::Error::new(io::ErrorKind::Deadlock, reason)));
        }
        Ok(())
    }

    fn stalled(&self) -> Error {
        self.is_stalled.store(true, Relaxed);
        let reason = "the output has stalled, so the last events may be missing";
        Error::Io(io::Error::new(io::ErrorKind::TimedOut, reason))
    }
}

/// Unlike `eprintln!`, this cannot panic.
fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "trackevent: {message}");
}
