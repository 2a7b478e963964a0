//! The public face of a recording.

#[cfg(not(feature = "record"))]
use super::absent::Started;
use super::filter::Filter;
#[cfg(feature = "record")]
use super::lifecycle::Started;
use super::report::Report;
use crate::outputs::{Output, parse::unquoted};
use crate::vocabulary::error::{Error, Result};
use std::path::Path;
use std::sync::Arc;
use std::{env, fmt};

/// Collects what the macros emit on every thread, until it is finished or dropped.
///
/// A thread of its own writes the events out. A panic shows in the trace, and a panic or an exit
/// flushes it, waiting two seconds at most. To start one while another runs, make it
/// [concurrent](RecordingBuilder::concurrent).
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

    /// For a recording with a filter, or one beside others.
    pub fn builder() -> RecordingBuilder {
        RecordingBuilder { filter: String::new(), is_concurrent: false }
    }

    /// Starts the recording that the environment asks for. Without `TRACKEVENT`, this records
    /// nothing and costs nothing.
    ///
    /// | Variable | Meaning |
    /// |---|---|
    /// | `TRACKEVENT` | The trace's path, where `%p` is the pid. A folder, or `1` for the current one, gives `PROGRAM.PID.perfetto-trace` there. `0` or `off` records nothing, and `summary` is [that output](Output::summary). |
    /// | `TRACKEVENT_FILTER` | A [filter](RecordingBuilder::filter). |
    /// | `TRACKEVENT_OUTPUT` | One of `durable`, `ring=64M` and `rotating=64Mx8`, and any of `compressed`, `never-block` and `summary`, with commas between. A ring goes to the path at a panic and at the end. |
    ///
    /// ```
    /// let _recording = trackevent::Recording::from_env()?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn from_env() -> Result<Self> {
        let text = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let setting = env::var_os("TRACKEVENT").unwrap_or_default();
        match Output::parse(&setting, &text("TRACKEVENT_OUTPUT"))? {
            Some(output) => {
                Self::builder().filter(unquoted(&text("TRACKEVENT_FILTER"))).start(output)
            }
            None => Ok(Self { handle: Handle(None) }),
        }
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
    ///
    /// In a forked child this returns [`Error::Forked`], and leaves the parent's recording alone.
    pub fn finish(mut self) -> Result<Report> {
        let report =
            self.handle.started().and_then(|it| it.map_or(Ok(Report::default()), Started::finish));
        self.handle.0 = None;
        report
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Ok(Some(started)) = self.handle.started() {
            started.finish_with_timeout();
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
    is_concurrent: bool,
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

    /// Lets this recording run beside others, up to eight in all.
    ///
    /// Each has its own output, filter, report and failures. An event that several want is evaluated
    /// and formatted once, and has the same time in all of them.
    ///
    /// ```
    /// use trackevent::{Output, Recording};
    ///
    /// let everything = Recording::start(Output::ring(16 << 20))?;
    /// let queries = Recording::builder().concurrent().filter("db").start(Output::ring(1 << 20))?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn concurrent(mut self) -> Self {
        self.is_concurrent = true;
        self
    }

    /// Starts recording. It fails if a setting cannot work, or if neither this recording nor one that
    /// runs is [concurrent](Self::concurrent).
    pub fn start(self, output: impl Into<Output>) -> Result<Recording> {
        let started =
            Started::new(output.into(), Filter::parse(&self.filter)?, self.is_concurrent)?;
        Ok(Recording { handle: Handle(Some(Arc::new(started))) })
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
pub struct Handle(Option<Arc<Started>>);

impl Handle {
    /// A forked child has none of its parent's recording.
    fn started(&self) -> Result<Option<&Started>> {
        match self.0.as_deref() {
            Some(started) if !started.belongs_to_this_process() => Err(Error::Forked),
            started => Ok(started),
        }
    }

    /// Waits until the output has every event emitted so far, on any thread. Once the output has
    /// failed, this returns that error.
    pub fn flush(&self) -> Result<()> {
        self.started()?.map_or(Ok(()), Started::flush)
    }

    /// Writes what a [ring](Output::ring) holds to a file, while other threads go on recording.
    pub fn snapshot(&self, path: impl AsRef<Path>) -> Result<()> {
        self.started()?.and_then(|it| it.snapshot(path.as_ref())).ok_or_else(no_ring)?
    }

    /// Replaces the [filter](RecordingBuilder::filter). A slice that has begun still gets its end.
    pub fn set_filter(&self, filter: &str) -> Result<()> {
        let filter = Filter::parse(filter)?;
        if let Some(started) = self.started()? {
            started.set_filter(filter);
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
