//! The public face of a recording.

use super::environment::{Parsed, parse, unquoted};
use super::output::Output;
use super::report::{Report, SummarySlot};
#[cfg(feature = "record")]
use super::start::{handle, start};
use crate::os;
use crate::recording::filter::Filter;
use crate::recording::running::{Running, Settings, Signals};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::totals::Totals;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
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
    summary: SummarySlot,
}

impl Recording {
    /// Starts recording every category, to a path or an [`Output`].
    ///
    /// In a build without the `record` feature, which is on by default, this returns
    /// [`Error::MissingFeature`].
    pub fn start(output: impl Into<Output>) -> Result<Self> {
        Self::builder().start(output)
    }

    /// For a recording with a filter, or one beside others.
    pub fn builder() -> RecordingBuilder {
        RecordingBuilder {
            filter: String::new(),
            profile: Profile::new(),
            process: ProcessLabel::default(),
            omits_locations: false,
            signals: Signals::default(),
            is_concurrent: false,
        }
    }

    /// Starts the recording that the environment asks for. If it asks for none, this records
    /// nothing and costs nothing.
    ///
    /// | Variable | Meaning |
    /// |---|---|
    /// | `TRACKEVENT` | The trace's path, where `%p` is the pid, and `%{random}` a random word. A folder, or `1` for the current one, gives `PROGRAM.PID.perfetto-trace` there. `0` or `off` records nothing, and `summary` is [that output](Output::summary). |
    /// | `TRACKEVENT_FILTER` | A [filter](RecordingBuilder::filter). |
    /// | `TRACKEVENT_PROFILE` | `all`, or parts of a [`Profile`] with commas between: `states`, `stacks`, `cpu-time`, `allocations`, `process`. |
    /// | `TRACKEVENT_COMMAND_LINE` | `1` records the [command line](Output::with_command_line). |
    /// | `TRACKEVENT_OUTPUT` | Words from the next table, with commas between. |
    ///
    /// | Word | Meaning |
    /// |---|---|
    /// | `durable`, `ring=64M` or `rotating=64Mx8` | That [`Output`]. A ring goes to the path at a panic and at the end, and to numbered files at triggers. |
    /// | `compressed`, `never-block`, `summary`, `count-earlier-files` | The methods of [`Output`] with those names. |
    /// | `window=10s+2s`, `rotate-every=1h` | The same. Times take `ms`, `s`, `m` or `h`. |
    /// | `signals`, `trigger-signal=USR1` | See [`finish_on_signals`](RecordingBuilder::finish_on_signals) and the method after it. |
    /// | `no-locations` | See [`without_locations`](RecordingBuilder::without_locations). |
    /// | `system`, `atrace`, `gpuvis`, `sysprof` | Those outputs, which need no path, and run beside a file if there is one. |
    ///
    /// ```
    /// let _recording = trackevent::Recording::from_env()?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn from_env() -> Result<Self> {
        let text = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let setting = env::var_os("TRACKEVENT").unwrap_or_default();
        let Parsed { outputs, finishes_on_signals, trigger_signal, omits_locations } =
            parse(&setting, &text("TRACKEVENT_OUTPUT"))?;
        let mut builder = Self::builder().filter(unquoted(&text("TRACKEVENT_FILTER")));
        builder.omits_locations = omits_locations;
        builder.signals =
            Signals { finish: finishes_on_signals, triggers: Vec::from_iter(trigger_signal) };
        if !outputs.is_empty() {
            builder.profile = unquoted(&text("TRACKEVENT_PROFILE")).parse()?;
        }
        builder.start_all(outputs)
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

    /// See [`Handle::dumps`].
    pub fn dumps(&self) -> Vec<PathBuf> {
        self.handle.dumps()
    }

    /// See [`Handle::is_connected`].
    pub fn is_connected(&self) -> bool {
        self.handle.is_connected()
    }

    /// See [`Handle::wait_for_session`].
    pub fn wait_for_session(&self, timeout: Duration) -> bool {
        self.handle.wait_for_session(timeout)
    }

    /// Writes out every thread's events and closes the output, however long that takes. Slices
    /// that are still open show as unfinished.
    ///
    /// Dropping a recording does the same, but waits two seconds at most, and can only print an
    /// error or a loss to standard error.
    ///
    /// In a forked child this returns [`Error::Forked`], and leaves the parent's recording alone.
    pub fn finish(mut self) -> Result<Report> {
        let handle = Handle(self.handle.0.take());
        let results: Vec<_> = handle.parts()?.iter().map(|part| part.finish()).collect();
        let mut totals = Totals::default();
        for result in results {
            totals.add(result?);
        }
        Ok(Report::new(totals, self.summary.clone()))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.handle.parts().unwrap_or_default().iter().for_each(|part| part.finish_with_timeout());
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
    profile: Profile,
    process: ProcessLabel,
    omits_locations: bool,
    signals: Signals,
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

    /// Also records why slices were slow. See [`Profile`].
    pub fn profile(mut self, profile: Profile) -> Self {
        self.profile = profile;
        self
    }

    /// Names this process in the trace. The default is the name of its executable.
    ///
    /// ```
    /// # use trackevent::{Output, Recording};
    /// let recording = Recording::builder().process_name("shard 7").process_rank(7).start(Output::ring(1 << 20))?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn process_name(mut self, name: impl Into<String>) -> Self {
        self.process.name = Some(name.into());
        self
    }

    /// Sets this process's place among those of a merged trace, lowest first. Others count as 0.
    /// Perfetto sorts by rank from v57 on.
    pub fn process_rank(mut self, rank: i32) -> Self {
        self.process.rank = Some(rank);
        self
    }

    /// Leaves out the file and line that each event comes from, which saves three bytes an event.
    pub fn without_locations(mut self) -> Self {
        self.omits_locations = true;
        self
    }

    /// At SIGTERM, SIGINT or SIGHUP, finishes every recording, and then lets the program die of that
    /// signal as it would have. That takes two seconds at most, and a second signal cuts it short.
    ///
    /// A handler of the program's own, set before or after, stays in charge. Unix only.
    pub fn finish_on_signals(mut self) -> Self {
        self.signals.finish = true;
        self
    }

    /// Makes this signal a [`trigger`](crate::trigger), for the rest of the program's life. An operator
    /// can then ask for a dump with `kill`. A handler that the signal has already is still called. Unix only.
    ///
    /// ```no_run
    /// use trackevent::{Output, Recording};
    ///
    /// # #[cfg(unix)] {
    /// let ring = Output::ring(64 << 20).dump_on_trigger("asked.perfetto-trace");
    /// let recording = Recording::builder().finish_on_signals().trigger_on_signal(libc::SIGUSR1).start(ring)?;
    /// # }
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn trigger_on_signal(mut self, signal: i32) -> Self {
        self.signals.triggers.push(signal);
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
        self.start_all(vec![output.into()])
    }

    fn start_all(self, outputs: Vec<Output>) -> Result<Recording> {
        let mut parts = Vec::new();
        let summary = SummarySlot::default();
        let started = outputs.into_iter().try_for_each(|output| {
            let settings = Settings {
                filter: Filter::parse(&self.filter)?,
                process: self.process.clone(),
                omits_locations: self.omits_locations,
                is_concurrent: self.is_concurrent,
            };
            parts.push(start(output, settings, self.profile, &summary)?);
            Ok(())
        });
        // After an error, dropping this finishes those that did start.
        let parts = (!parts.is_empty()).then(|| (os::fork_generation(), parts.into()));
        let recording = Recording { handle: Handle(parts), summary };
        started?;
        if recording.handle.0.is_some() {
            handle(&self.signals)?;
        }
        Ok(recording)
    }
}

#[cfg(not(feature = "record"))]
fn start(_: Output, _: Settings, _: Profile, _: &SummarySlot) -> Result<Box<dyn Running>> {
    Err(Error::MissingFeature("record"))
}

#[cfg(not(feature = "record"))]
fn handle(_: &Signals) -> Result<()> {
    Ok(())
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
pub struct Handle(Option<Parts>);

/// One for each output, with the fork generation of the process that started them.
type Parts = (u32, Arc<[Box<dyn Running>]>);

impl Handle {
    /// A forked child has none of its parent's recording.
    fn parts(&self) -> Result<&[Box<dyn Running>]> {
        match &self.0 {
            Some((generation, _)) if *generation != os::fork_generation() => Err(Error::Forked),
            Some((_, parts)) => Ok(parts),
            None => Ok(&[]),
        }
    }

    /// The files that [triggers](Output::dump_on_trigger) have caused so far and that are kept, oldest
    /// first. A [flush](Self::flush) waits for one that is due.
    pub fn dumps(&self) -> Vec<PathBuf> {
        self.parts().unwrap_or_default().iter().flat_map(|part| part.dumps()).collect()
    }

    /// Whether an [`Output::system`] has a daemon to serve, which may start a session at any time.
    pub fn is_connected(&self) -> bool {
        self.parts().unwrap_or_default().iter().any(|part| part.is_connected())
    }

    /// Waits until an [`Output::system`] is in a session, and returns whether it is. With any other
    /// output this returns false at once.
    pub fn wait_for_session(&self, timeout: Duration) -> bool {
        self.parts().unwrap_or_default().iter().any(|part| part.wait_for_session(timeout))
    }

    /// Waits until the output has every event emitted so far, on any thread. Once the output has
    /// failed, this returns that error.
    pub fn flush(&self) -> Result<()> {
        self.parts()?.iter().try_for_each(|part| part.flush())
    }

    /// Writes what a [ring](Output::ring) holds to a file, while other threads go on recording.
    pub fn snapshot(&self, path: impl AsRef<Path>) -> Result<()> {
        self.parts()?.iter().find_map(|it| it.snapshot(path.as_ref())).ok_or_else(no_ring)?
    }

    /// Replaces the [filter](RecordingBuilder::filter). A slice that has begun still gets its end.
    pub fn set_filter(&self, filter: &str) -> Result<()> {
        let filter = Filter::parse(filter)?;
        self.parts()?.iter().for_each(|part| part.set_filter(&filter));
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
