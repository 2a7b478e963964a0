//! One recording, as the threads that control it see it. It knows of no other recording.
//!
//! A [`Session`] has the channel that streams write to, and the [`drain`] that empties it on the
//! recording's own thread. Other threads send the drain requests, such as a flush, and wait for the
//! answer. When the drain has finished the output, it leaves an outcome for whoever asks.

mod drain;
mod own_marks;
#[cfg(test)]
mod tests;

use super::channel::{Channel, Request};
use super::deadline::Deadline;
use super::extension::{Context, Extension, Source};
use super::running::Settings;
use crate::outputs::file_start::FileStart;
use crate::outputs::settings::StreamSettings;
use crate::outputs::sink::OpenOutput;
use crate::outputs::tally::Tally;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::totals::Totals;
use crate::{origin, os};
use drain::Drain;
use own_marks::OwnMarks;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// How often a wait with a deadline looks for the outcome.
const POLL: Duration = Duration::from_micros(200);
/// How often a wait for an answer checks whether the output has moved.
const LOOK_FOR_PROGRESS: Duration = Duration::from_millis(20);
const BRIEF_FLUSH: Duration = Duration::from_millis(500);
const STALLED: &str = "the output has stalled, so the last events may be missing";

pub struct Session {
    pub channel: Arc<Channel>,
    drain: Drain,
    /// The id of the thread that drains it, which must never wait for itself.
    drain_thread: OnceLock<u32>,
    outcome: OnceLock<Outcome>,
    has_printed: AtomicBool,
    /// Snapshots to one path must not overlap.
    snapshots: Mutex<()>,
    #[cfg(windows)]
    runs_users_code: bool,
}

/// The drain writes the texts, since an exit from a signal handler must not allocate. It cannot print
/// them, since the thread that waits for it may hold the lock of standard error.
struct Outcome {
    result: Result<Totals>,
    /// What is printed however the recording ends.
    notes: String,
    /// What is printed only if nobody takes the result.
    warning: Option<String>,
}

impl Session {
    /// `open` gets the start of a new trace. Some thread must then [`drain`](Self::drain) into it.
    pub fn open(
        settings: &Settings,
        extensions: Vec<Arc<dyn Extension>>,
        open: impl FnOnce(FileStart, &Arc<Tally>) -> Result<OpenOutput>,
    ) -> Result<Self> {
        let (ids, header) = origin::new_trace(&settings.process);
        let tally = Arc::default();
        let opened = open(FileStart { ids: ids.clone(), header }, &tally)?;
        let for_streams =
            StreamSettings { omits_locations: settings.omits_locations, ..opened.settings };
        let channel = Arc::new(Channel::new(Context::new(ids, for_streams, tally), extensions));
        let mut sources: Vec<Box<dyn Source>> =
            channel.extensions.iter().filter_map(|it| it.source(&channel)).collect();
        sources.push(Box::new(OwnMarks::new(channel.clone())));
        Ok(Self {
            drain: Drain::new(opened.sink, sources, channel.tally.clone()),
            channel,
            drain_thread: OnceLock::new(),
            outcome: OnceLock::new(),
            has_printed: AtomicBool::new(false),
            snapshots: Mutex::new(()),
            #[cfg(windows)]
            runs_users_code: opened.runs_users_code,
        })
    }

    /// Returns when the recording has ended. `last_warning` is asked then.
    pub fn drain(&self, last_warning: impl FnOnce() -> Option<String>) {
        self.drain_thread.get_or_init(os::thread_id);
        if let Some(result) = self.drain.run(&self.channel) {
            self.end(result, last_warning());
        }
    }

    /// Finishes the recording on the only thread that `ExitProcess` has left.
    #[cfg(windows)]
    pub fn finish_alone(&self) {
        // The user's writer might wait for a lock that a killed thread held.
        if let Some(result) =
            (!self.runs_users_code).then(|| self.drain.finish_alone(&self.channel)).flatten()
        {
            self.end(result, None);
        }
        match self.outcome.get() {
            Some(outcome) => self.print(outcome, outcome.warning.as_deref()),
            None => os::warn("the process was ended before the last events could be written"),
        }
    }

    fn end(&self, mut result: Result<Totals>, last_warning: Option<String>) {
        let mut notes = String::new();
        if let Ok(report) = &mut result {
            notes.extend(self.channel.tally.closing_text.get().cloned());
            notes.extend(last_warning.iter().map(|warning| format!("trackevent: {warning}\n")));
            report.warnings.extend(last_warning);
        }
        let warning = match &result {
            Ok(Totals { dropped_events: 0, .. }) => None,
            Ok(report) => Some(format!("{} events were dropped", report.dropped_events)),
            Err(error) => Some(error.to_string()),
        };
        self.outcome.get_or_init(|| Outcome { result, notes, warning });
    }

    pub fn flush(&self, timeout: Duration) -> Result<()> {
        match self.ask(Request::Flush)?.recv_timeout(timeout) {
            Ok(result) => result.inspect(|()| {
                while self.channel.tally.progress.is_dumping() {
                    std::thread::sleep(POLL);
                }
            }),
            Err(RecvTimeoutError::Timeout) => {
                Err(Error::Io(io::Error::new(io::ErrorKind::TimedOut, STALLED)))
            }
            // A drain that is ending takes no requests, but writes everything anyway.
            Err(RecvTimeoutError::Disconnected) => self.result().map(drop),
        }
    }

    /// `None` if the output is no ring.
    pub fn snapshot(&self, path: &Path) -> Option<Result<()>> {
        let _one_at_a_time = self.snapshots.lock();
        match self.ask(Request::Snapshot) {
            Ok(answer) => Some(answer.recv().ok()??.write(path)),
            Err(error) => Some(Err(error)),
        }
    }

    /// Asks for the flush and the dump that a panic or a signal needs, and returns the wait for them. That way the
    /// outputs of several recordings can work at once.
    pub fn save(&self, request: fn(Sender<Result<bool>>) -> Request) -> impl FnOnce(&Deadline) {
        let answer = self.ask(request).ok();
        move |deadline| match answer.map(|answer| self.answer_by(&answer, deadline)) {
            Some(Ok(Ok(true))) => self.await_dumps_by(deadline),
            Some(Ok(Err(error))) => os::warn(error),
            Some(Err(RecvTimeoutError::Disconnected)) => _ = self.outcome_by(deadline),
            _ => {}
        }
    }

    /// Gives the output a moment to take the events so far, unless it has them already.
    pub fn flush_briefly(&self) {
        if self.channel.settings.source.is_none()
            && let Ok(answer) = self.ask(Request::Flush)
        {
            let _ = answer.recv_timeout(BRIEF_FLUSH);
        }
    }

    fn answer_by<T>(
        &self,
        answer: &Receiver<T>,
        deadline: &Deadline,
    ) -> Result<T, RecvTimeoutError> {
        loop {
            // The output may move meanwhile, which puts the deadline off.
            let left = deadline.left_for(&self.channel);
            match answer.recv_timeout(left.min(LOOK_FOR_PROGRESS)) {
                Err(RecvTimeoutError::Timeout) if !left.is_zero() => {}
                answered => return answered,
            }
        }
    }

    fn await_dumps_by(&self, deadline: &Deadline) {
        while self.channel.tally.progress.is_dumping()
            && !deadline.left_for(&self.channel).is_zero()
        {
            std::thread::sleep(POLL);
        }
    }

    /// Waits for the end of a recording whose exchange is closed.
    pub fn await_end(&self) -> Result<Totals> {
        let result = self.result();
        self.outcome.get().inspect(|outcome| self.print(outcome, None));
        result
    }

    /// As [`await_end`](Self::await_end), for where nobody can take a result and the program must
    /// not hang. It takes no lock and allocates nothing.
    pub fn await_end_by(&self, deadline: &Deadline) {
        match self.outcome_by(deadline) {
            Some(outcome) => self.print(outcome, outcome.warning.as_deref()),
            None => os::warn(STALLED),
        }
    }

    /// An exit and a drop may both see the outcome.
    fn print(&self, outcome: &Outcome, warning: Option<&str>) {
        if !self.has_printed.swap(true, Relaxed) {
            os::print_error(&outcome.notes);
            warning.inspect(|warning| os::warn(warning));
        }
    }

    fn result(&self) -> Result<Totals> {
        self.ensure_not_drain_thread()?;
        self.outcome.wait().result.as_ref().cloned().map_err(Error::copy)
    }

    /// This polls, since an exit may have interrupted a thread that holds any lock.
    fn outcome_by(&self, deadline: &Deadline) -> Option<&Outcome> {
        while self.outcome.get().is_none()
            && !self.is_drain_thread()
            && !deadline.left_for(&self.channel).is_zero()
        {
            std::thread::sleep(POLL);
        }
        self.outcome.get()
    }

    fn ask<T>(&self, request: fn(Sender<T>) -> Request) -> Result<Receiver<T>> {
        self.ensure_not_drain_thread()?;
        let (reply, answer) = mpsc::channel();
        self.channel.exchange.request(request(reply));
        Ok(answer)
    }

    /// Once the drain has ended, another thread can get its id.
    fn is_drain_thread(&self) -> bool {
        self.drain_thread.get() == Some(&os::thread_id()) && self.outcome.get().is_none()
    }

    fn ensure_not_drain_thread(&self) -> Result<()> {
        if self.is_drain_thread() {
            let reason = "the output's own writer cannot wait for the output";
            return Err(Error::Io(io::Error::new(io::ErrorKind::Deadlock, reason)));
        }
        Ok(())
    }
}
