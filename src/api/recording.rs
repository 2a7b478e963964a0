//! The public face of a recording.

use super::environment::{Parsed, Variables, parse};
use super::output::Output;
use super::report::{Report, SummarySlot};
#[cfg(feature = "record")]
use super::{conflicts, group, serve, serve::remote::Remote, shared};
#[cfg(feature = "record")]
use crate::abi::leader;
use crate::os;
use crate::recording::filter::Filter;
use crate::recording::running::{AtEndingSignals, Running, Settings, Signals};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::totals::Totals;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Collects what the macros emit on every thread, until it is finished or dropped.
///
/// A thread of its own writes the events out. A panic shows in the trace, and a panic, an exit or
/// [Ctrl-C](RecordingBuilder::without_signals) flushes it. They give up on an output that has stalled for
/// two seconds. To start one while another runs, make it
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
    /// `None` if it records nothing, or has a filter, which explains an empty trace itself.
    started: Option<Instant>,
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
    /// nothing and costs nothing. A setuid program ignores the variables.
    ///
    /// The recording goes on in a forked child, in a file of its own, from the child's first event.
    ///
    /// | Variable | Meaning |
    /// |---|---|
    /// | `TRACKEVENT` | The trace's path, where `~` is the home folder, `%p` the pid, and `%{random}` a random word. A folder, or `1` for the current one, gives `PROGRAM.PID.perfetto-trace` there. `0` or `off` records nothing, and `summary` is [that output](Output::summary). |
    /// | `TRACKEVENT_FILTER` | A [filter](RecordingBuilder::filter). |
    /// | `TRACKEVENT_PROFILE` | `all`, or parts of a [`Profile`] with commas between: `states`, `stacks`, `cpu-time`, `allocations`, `process`. |
    /// | `TRACKEVENT_COMMAND_LINE` | `1` records the [command line](Output::with_command_line). |
    /// | `TRACKEVENT_OUTPUT` | Words from the next table, with commas between. |
    ///
    /// | Word | Meaning |
    /// |---|---|
    /// | `durable`, `ring=64M` or `rotating=64Mx8` | That [`Output`]. A ring goes to the path at a panic and at the end, and to numbered files at triggers. |
    /// | `compressed`, `never-block`, `summary`, `count-earlier-files` | The methods of [`Output`] with those names. |
    /// | `window=10s+2s`, `rotate-every=1h` | The same. Times take `ms`, `s`, `m`, `h` or `d`. |
    /// | `no-signals`, `signals`, `trigger-signal=USR1` | See [`without_signals`](RecordingBuilder::without_signals) and the two methods after it. |
    /// | `no-locations` | See [`without_locations`](RecordingBuilder::without_locations). |
    /// | `system`, `atrace`, `gpuvis`, `sysprof` | Those outputs, which need no path, and run beside a file if there is one. |
    ///
    /// ```
    /// let _recording = trackevent::Recording::from_env()?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn from_env() -> Result<Self> {
        let variables = Variables::read();
        let Parsed { outputs, signals, omits_locations } = parse(&variables)?;
        if outputs.is_empty() {
            return Ok(Self {
                handle: Handle(None),
                summary: SummarySlot::default(),
                started: None,
            });
        }
        let builder = RecordingBuilder { signals, omits_locations, ..Self::builder() };
        let builder = builder.filter(&variables.filter).profile(variables.profile.parse()?);
        builder.start_as(Outputs::FromEnvironment(outputs, variables))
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
    /// Dropping a recording does the same, but gives up on an output that has stalled for two seconds, and
    /// can only print an error or a loss to standard error.
    ///
    /// In a forked child this leaves the parent's recording alone. It finishes the child's part of one
    /// [from the environment](Self::from_env), and returns [`Error::Forked`] for any other.
    pub fn finish(mut self) -> Result<Report> {
        let handle = Handle(self.handle.0.take());
        let totals = handle.running()?.map_or(Ok(Totals::default()), Running::finish)?;
        Ok(Report::new(totals, self.summary.clone()))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Ok(Some(running)) = self.handle.running() {
            #[cfg(feature = "record")]
            warn_if_never_kept(running, self.started);
            running.finish_with_timeout();
        }
    }
}

/// A recording that is dropped at once, with no event, was most likely never kept in a variable.
#[cfg(feature = "record")]
fn warn_if_never_kept(running: &dyn Running, started: Option<Instant>) {
    const AT_ONCE: Duration = Duration::from_millis(50);
    let is_at_once = started.is_some_and(|started| started.elapsed() < AT_ONCE);
    if is_at_once && running.is_empty() && !std::thread::panicking() {
        os::warn(
            "the recording was dropped before its first event. To keep it running, write \
            `let _recording = ..`, and not `let _ = ..`",
        );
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

    /// Installs no handler for SIGTERM, SIGINT and SIGHUP, which then lose what SIGKILL does.
    ///
    /// By default, on Unix, they finish every recording, and the program then dies of the signal as it
    /// would have. A second signal, half a second or more after the first, kills at once. A signal that the
    /// program ignores, blocks or handles stays its own, whether it says so before the start or after. Before its
    /// handler for SIGTERM or SIGINT runs, the events so far are written out, which takes up to a second.
    ///
    /// ```
    /// # use trackevent::{Output, Recording};
    /// let recording = Recording::builder().without_signals().start(Output::ring(1 << 20))?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn without_signals(mut self) -> Self {
        self.signals.ending = AtEndingSignals::DoNothing;
        self
    }

    /// Handles [those signals](Self::without_signals) even in a process that has Python in it. By default,
    /// SIGINT is left to Python there, and the other two wait until it has started. Unix only.
    pub fn finish_on_signals(mut self) -> Self {
        self.signals.ending = AtEndingSignals::Finish;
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
    /// let recording = Recording::builder().trigger_on_signal(libc::SIGUSR1).start(ring)?;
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
        self.start_as(Outputs::Own(output.into()))
    }

    #[cfg(feature = "record")]
    fn start_as(self, outputs: Outputs) -> Result<Recording> {
        let summary = SummarySlot::default();
        let request = group::Request {
            settings: self.settings()?,
            profile: self.profile,
            signals: self.signals,
            summary: summary.clone(),
        };
        let fork_generation = matches!(outputs, Outputs::Own(_)).then(os::fork_generation);
        // A copy that cannot start must not become the leader, in the way of one that can.
        if leader::followed().is_none() {
            outputs.as_slice().iter().try_for_each(conflicts::check)?;
        }
        let running: Arc<dyn Running> = match (outputs, serve::other_leader()) {
            (Outputs::Own(output), None) => Arc::new(group::start_own(&request, output)?),
            (Outputs::Own(output), Some(leader)) => {
                Arc::new(Remote::start(leader, &request, output)?)
            }
            (Outputs::FromEnvironment(outputs, variables), None) => {
                shared::start(shared::Asker::Leader, request, outputs, variables)?
            }
            (Outputs::FromEnvironment(outputs, _), Some(leader)) => {
                Arc::new(Remote::start_from_environment(leader, &request, &outputs)?)
            }
        };
        let controlled = Controlled { running, fork_generation };
        let started = self.filter.is_empty().then(Instant::now);
        Ok(Recording { handle: Handle(Some(controlled)), summary, started })
    }

    #[cfg(not(feature = "record"))]
    fn start_as(self, _: Outputs) -> Result<Recording> {
        self.settings()?;
        Err(Error::MissingFeature("record"))
    }

    fn settings(&self) -> Result<Settings> {
        Ok(Settings {
            filter: Filter::parse(&self.filter)?,
            process: self.process.clone(),
            omits_locations: self.omits_locations,
            is_concurrent: self.is_concurrent,
        })
    }
}

enum Outputs {
    Own(Output),
    FromEnvironment(Vec<Output>, Variables),
}

#[cfg(feature = "record")]
impl Outputs {
    fn as_slice(&self) -> &[Output] {
        match self {
            Self::Own(output) => std::slice::from_ref(output),
            Self::FromEnvironment(outputs, _) => outputs,
        }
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
pub struct Handle(Option<Controlled>);

#[derive(Clone)]
struct Controlled {
    running: Arc<dyn Running>,
    /// That of the process which it belongs to. `None` if it goes on in forked children.
    fork_generation: Option<u32>,
}

impl Handle {
    #[cfg(feature = "record")]
    pub(super) fn is_idle(&self) -> bool {
        self.0.is_none()
    }

    /// `None` if the environment asked for no recording.
    fn running(&self) -> Result<Option<&dyn Running>> {
        let Some(Controlled { running, fork_generation }) = &self.0 else { return Ok(None) };
        if fork_generation.is_some_and(|own| own != os::fork_generation()) {
            return Err(Error::Forked);
        }
        Ok(Some(&**running))
    }

    /// The files that [triggers](Output::dump_on_trigger) have caused so far and that are kept, oldest
    /// first. A [flush](Self::flush) waits for one that is due.
    pub fn dumps(&self) -> Vec<PathBuf> {
        self.running().unwrap_or_default().map(Running::dumps).unwrap_or_default()
    }

    /// Whether an [`Output::system`] has a daemon to serve, which may start a session at any time.
    pub fn is_connected(&self) -> bool {
        self.running().unwrap_or_default().is_some_and(Running::is_connected)
    }

    /// Waits until an [`Output::system`] is in a session, and returns whether it is. With any other
    /// output this returns false at once.
    pub fn wait_for_session(&self, timeout: Duration) -> bool {
        self.running().unwrap_or_default().is_some_and(|it| it.wait_for_session(timeout))
    }

    /// Waits until the output has every event emitted so far, on any thread. Once the output has
    /// failed, this returns that error.
    pub fn flush(&self) -> Result<()> {
        self.running()?.map_or(Ok(()), Running::flush)
    }

    /// Writes what a [ring](Output::ring) holds to a file, while other threads go on recording.
    pub fn snapshot(&self, path: impl AsRef<Path>) -> Result<()> {
        self.running()?.and_then(|it| it.snapshot(path.as_ref())).ok_or_else(no_ring)?
    }

    /// Replaces the [filter](RecordingBuilder::filter). A slice that has begun still gets its end.
    pub fn set_filter(&self, filter: &str) -> Result<()> {
        let filter = Filter::parse(filter)?;
        if let Some(running) = self.running()? {
            running.set_filter(&filter);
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
