//! Collects what the macros emit, from every thread, into one output.

pub mod call;
#[cfg_attr(feature = "record", path = "engine/mod.rs")]
#[cfg_attr(not(feature = "record"), path = "absent.rs")]
pub mod engine;
mod filter;
mod report;
pub mod site;

pub use report::Report;

use crate::outputs::Output;
use crate::vocabulary::error::{Error, Result};
use engine::Session;
use filter::Filter;
use std::path::Path;
use std::sync::Arc;
use std::{env, fmt};

/// Collects what the macros emit on every thread, until it is finished or dropped.
///
/// One runs at a time in a process. A thread of its own writes the events out. A panic shows in the
/// trace, and a panic or an exit flushes it, waiting two seconds at most.
///
/// ```
/// use trackevent::{Recording, scope};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("app.perfetto-trace");
/// let recording = Recording::start(path)?;
/// {
///     scope!("work");
/// }
/// let report = recording.finish()?;
/// assert_eq!(report.dropped_events(), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a `Recording` finishes it: keep it in a variable, and not in `_`"]
#[derive(Debug)]
pub struct Recording {
    handle: Handle,
}

impl Recording {
    /// Starts recording every category, to a path or an [`Output`].
    pub fn start(output: impl Into<Output>) -> Result<Self> {
        Self::builder().start(output)
    }

    /// For a recording with a filter.
    pub fn builder() -> RecordingBuilder {
        RecordingBuilder { filter: String::new() }
    }

    /// Starts the recording that the environment asks for. Without `TRACKEVENT`, this records
    /// nothing and costs nothing.
    ///
    /// | Variable | Meaning |
    /// |---|---|
    /// | `TRACKEVENT` | The trace's path, where `%p` is the pid. Or `summary`, for [that output](Output::summary). |
    /// | `TRACKEVENT_FILTER` | A [filter](RecordingBuilder::filter). |
    /// | `TRACKEVENT_OUTPUT` | One of `durable`, `ring=64M` and `rotating=64Mx8`, and any of `compressed`, `never-block` and `summary`, with commas between. A ring goes to the path at a panic and at the end. |
    ///
    /// ```
    /// let _recording = trackevent::Recording::from_env()?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn from_env() -> Result<Self> {
        let Some(path) = env::var_os("TRACKEVENT").filter(|path| !path.is_empty()) else {
            return Ok(Self { handle: Handle(None) });
        };
        let text = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let output = Output::parse(&path, &text("TRACKEVENT_OUTPUT"))?;
        Self::builder().filter(text("TRACKEVENT_FILTER")).start(output)
    }

    /// Lets other threads flush, take snapshots and change the filter.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// See [`Handle::flush`].
    pub fn flush(&self) -> Result<()> {
        self.handle.flush()
    }

    /// See [`Handle::snapshot`].
    pub fn snapshot(&self, path: impl AsRef<Path>) -> Result<()> {
        self.handle.snapshot(path)
    }

    /// See [`Handle::set_filter`].
    pub fn set_filter(&self, filter: &str) -> Result<()> {
        self.handle.set_filter(filter)
    }

    /// Writes out every thread's events and closes the output, however long that takes. Slices
    /// that are still open show as unfinished.
    ///
    /// Dropping a recording does the same, but waits two seconds at most, and can only print an
    /// error or a loss to standard error.
    pub fn finish(mut self) -> Result<Report> {
        let report = self.handle.session().map_or(Ok(Report::default()), Session::finish);
        self.handle.0 = None;
        report
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(session) = self.handle.session() {
            session.finish_in_passing();
        }
    }
}

/// The settings of a [`Recording`].
///
/// ```
/// use trackevent::{Output, Recording};
///
/// let recording = Recording::builder().filter("myapp,-myapp::poll").start(Output::ring(1 << 20))?;
/// # Ok::<(), trackevent::Error>(())
/// ```
#[must_use = "nothing is recorded until you call `.start(..)`"]
#[derive(Debug)]
pub struct RecordingBuilder {
    filter: String,
}

impl RecordingBuilder {
    /// Records only some categories. An event's category is its module's path, unless it gives one.
    ///
    /// A filter is a list of prefixes with commas between, where `-` excludes and `*` matches all.
    /// The longest prefix that matches decides. If none does, the category is recorded only when
    /// the filter has nothing but exclusions.
    pub fn filter(mut self, filter: impl Into<String>) -> Self {
        self.filter = filter.into();
        self
    }

    /// Starts recording. It fails if another recording runs, or a setting cannot work.
    pub fn start(self, output: impl Into<Output>) -> Result<Recording> {
        let session = Session::start(output.into(), Filter::parse(&self.filter)?)?;
        Ok(Recording { handle: Handle(Some(session)) })
    }
}

/// Controls a [`Recording`] from any thread. It does not keep the recording running.
///
/// ```
/// use trackevent::{Output, Recording};
///
/// let recording = Recording::start(Output::writer(std::io::sink()))?;
/// let handle = recording.handle();
/// std::thread::spawn(move || handle.set_filter("-gpu")).join().unwrap()?;
/// # Ok::<(), trackevent::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle(Option<Arc<Session>>);

impl Handle {
    /// A forked child has none of its parent's recording.
    fn session(&self) -> Option<&Session> {
        self.0.as_deref().filter(|session| session.belongs_to_this_process())
    }

    /// Waits until the output has every event emitted so far, on any thread. Once the output has
    /// failed, this returns that error.
    pub fn flush(&self) -> Result<()> {
        self.session().map_or(Ok(()), Session::flush)
    }

    /// Writes what a [ring](Output::ring) holds to a file, while other threads go on recording.
    pub fn snapshot(&self, path: impl AsRef<Path>) -> Result<()> {
        self.session().ok_or_else(no_ring)?.snapshot(path.as_ref())
    }

    /// Replaces the [filter](RecordingBuilder::filter). A slice that has begun still gets its end.
    pub fn set_filter(&self, filter: &str) -> Result<()> {
        let filter = Filter::parse(filter)?;
        if let Some(session) = self.session() {
            session.set_filter(filter);
        }
        Ok(())
    }
}

fn no_ring() -> Error {
    Error::BadSetting("a snapshot needs a running recording whose output is a ring".to_owned())
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
