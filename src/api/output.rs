//! The public description of where a recording goes. Nothing is opened until the recording starts.

use crate::vocabulary::viewer::Viewer;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where a [`Recording`](crate::Recording) goes. A path converts to [`Output::file`].
///
/// Starting a recording refuses a combination that cannot work, and says why.
///
/// ```
/// use trackevent::Output;
///
/// let week_long = Output::rotating("server.perfetto-trace", 64 << 20, 8).compressed().never_block();
/// let flight_recorder = Output::ring(16 << 20).dump_on_panic("crash.perfetto-trace");
/// ```
#[derive(Debug)]
#[must_use = "pass this to `Recording::start`"]
pub struct Output {
    pub(crate) target: Target,
    pub(crate) is_compressed: bool,
    pub(crate) never_blocks: bool,
    pub(crate) has_summary: bool,
    pub(crate) is_quiet: bool,
    pub(crate) panic_dump: Option<PathBuf>,
    pub(crate) finish_dump: Option<PathBuf>,
    pub(crate) trigger_dump: Option<PathBuf>,
    /// Before a trigger, and after it.
    pub(crate) window: Option<[Duration; 2]>,
    /// The pause between dumps, and how many stay.
    pub(crate) dump_limits: Option<(Duration, usize)>,
    pub(crate) counts_earlier_files: bool,
    pub(crate) longest_file: Option<Duration>,
    pub(crate) has_command_line: bool,
    /// Whether to take another name if its file is in use, as it is when a child inherits a setting.
    pub(crate) is_inherited: bool,
    /// Whether this is a forked child, and the path is also its parent's.
    pub(crate) has_parents_path: bool,
    /// The id of the run, if its path came from the environment and is the same for all its processes.
    pub(crate) shared_by: Option<u64>,
    /// Whether a file is to be durable where it can.
    pub(crate) prefers_durable: bool,
    /// Where an inherited file goes if it cannot be created at its path.
    pub(crate) fallback: Option<PathBuf>,
}

#[derive(Debug)]
pub(crate) enum Target {
    Nowhere,
    File(PathBuf),
    Writer(AnyWriter),
    Durable(PathBuf),
    Rotating { path: PathBuf, bytes_per_file: u64, files_kept: usize },
    Ring { bytes: usize },
    System,
    Mirror(Viewer),
}

pub(crate) struct AnyWriter(pub Box<dyn Write + Send>);

impl fmt::Debug for AnyWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Output {
    pub(crate) fn to(target: Target) -> Self {
        Self {
            target,
            is_compressed: false,
            never_blocks: false,
            has_summary: false,
            is_quiet: false,
            panic_dump: None,
            finish_dump: None,
            trigger_dump: None,
            window: None,
            dump_limits: None,
            counts_earlier_files: false,
            longest_file: None,
            has_command_line: false,
            is_inherited: false,
            has_parents_path: false,
            shared_by: None,
            prefers_durable: false,
            fallback: None,
        }
    }

    /// One file, which is created or emptied. Events reach it within about 100 ms, and all of them
    /// do at an exit, a panic or Ctrl-C.
    ///
    /// A trace at that path that was never finished, or holds a panic, is evidence. It is first renamed,
    /// from `app.perfetto-trace` to `app.crash.000001.perfetto-trace` and so on, and ten of those stay.
    ///
    /// On Unix, a file that another recording is writing is refused.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::to(Target::File(path.into()))
    }

    /// Any [`Write`], which needs no buffer of its own. The recording's thread calls it, and drops
    /// it at the end. Events that it emits itself are dropped and counted.
    pub fn writer(writer: impl Write + Send + 'static) -> Self {
        Self::to(Target::Writer(AnyWriter(Box::new(writer))))
    }

    /// A file that holds every event whose call has returned, even after SIGKILL, an abort or a
    /// segfault. Unix only.
    ///
    /// Threads write straight into the mapped file. That does not promise to survive a power cut,
    /// and no other program may shorten the file meanwhile.
    pub fn durable(path: impl Into<PathBuf>) -> Self {
        Self::to(Target::Durable(path.into()))
    }

    /// Numbered files of at most `bytes_per_file` (4 KiB or more), of which the newest `files_kept`
    /// stay. For `app.perfetto-trace` they are `app.000001.perfetto-trace` and so on.
    ///
    /// Each opens alone, with the slices that were open when it began. A file passes the cap only
    /// if those slices or a single event leave it no room. Numbering continues after any files
    /// that are there already, and those are not touched unless [asked](Self::count_earlier_files).
    ///
    /// When the disk is full or no descriptor is free, it drops events and keeps trying. If its file is
    /// deleted, it carries on in a new one.
    pub fn rotating(path: impl Into<PathBuf>, bytes_per_file: u64, files_kept: usize) -> Self {
        Self::to(Target::Rotating { path: path.into(), bytes_per_file, files_kept })
    }

    /// A flight recorder: keeps the newest `bytes` (4 KiB or more) in memory, and touches no disk
    /// until [`snapshot`](crate::Recording::snapshot).
    ///
    /// A slice that began before the window keeps its name and its true start.
    pub fn ring(bytes: usize) -> Self {
        Self::to(Target::Ring { bytes })
    }

    /// Joins the system-wide traces of Perfetto's daemon, `traced`. This needs the `system` feature,
    /// and Linux or Android.
    ///
    /// Sessions are started and stopped from outside, and each chooses its categories. Starting this
    /// neither waits for a daemon nor needs one: it connects whenever one is there. It runs beside any
    /// other recording.
    ///
    /// ```no_run
    /// use std::time::Duration;
    /// use trackevent::{Output, Recording};
    ///
    /// let recording = Recording::start(Output::system())?;
    /// recording.wait_for_session(Duration::from_millis(500)); // only to trace the start-up
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn system() -> Self {
        Self::to(Target::System)
    }

    /// Writes slices, instants and counters as kernel markers, which `perfetto`, `trace-cmd` and
    /// Android's tools record. Each is a system call of about 3 µs.
    ///
    /// This and the other mirrors need the `mirrors` feature, and Linux or Android. They run beside
    /// any other recording, and the [`Report`](crate::Report) counts what their formats cannot hold.
    ///
    /// ```no_run
    /// use trackevent::{Output, Recording};
    ///
    /// let markers = Recording::builder().filter("gpu").start(Output::atrace())?;
    /// let marks = Recording::start(Output::sysprof_file("app.syscap"))?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn atrace() -> Self {
        Self::to(Target::Mirror(Viewer::Atrace))
    }

    /// As [`atrace`](Self::atrace), in the markers that gpuvis reads.
    pub fn gpuvis() -> Self {
        Self::to(Target::Mirror(Viewer::Gpuvis))
    }

    /// A [mirror](Self::atrace) that sends marks and counters to the sysprof which started this program.
    pub fn sysprof() -> Self {
        Self::to(Target::Mirror(Viewer::Sysprof(None)))
    }

    /// A [mirror](Self::atrace) that writes marks and counters to a capture file, for sysprof to open.
    pub fn sysprof_file(path: impl Into<PathBuf>) -> Self {
        Self::to(Target::Mirror(Viewer::Sysprof(Some(path.into()))))
    }

    /// Whether it goes to another tool, and so never minds other recordings.
    pub(crate) fn is_for_another_tool(&self) -> bool {
        matches!(self.target, Target::System | Target::Mirror(_))
    }

    /// Writes no file, and prints where the time went to standard error, when the recording
    /// finishes or the program exits. This needs the `read` feature.
    ///
    /// `Report::summary` gives the same figures as data. Memory does not grow with the events.
    ///
    /// ```
    /// # #[cfg(feature = "read")] {
    /// use trackevent::{Output, Recording, scope};
    ///
    /// let recording = Recording::start(Output::summary())?;
    /// for _ in 0..3 {
    ///     scope!("step");
    /// }
    /// let report = recording.finish()?;
    /// assert_eq!(report.summary().unwrap().get("step").unwrap().count(), 3);
    /// # }
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn summary() -> Self {
        Self::to(Target::Nowhere).with_summary()
    }

    /// Also gives a [summary](Self::summary), of the whole recording.
    pub fn with_summary(mut self) -> Self {
        self.has_summary = true;
        self
    }

    /// Keeps a [summary](Self::summary) for the report, and does not print it.
    pub fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    /// Compresses the trace, or a ring's snapshots, off the recording threads. Perfetto opens it as
    /// it is. This needs the `compress` feature.
    pub fn compressed(mut self) -> Self {
        self.is_compressed = true;
        self
    }

    /// Drops events when the output cannot keep up, where threads would otherwise wait.
    ///
    /// A slice is dropped whole or kept whole. The trace marks each gap, and
    /// [`Report::dropped_events`](crate::Report::dropped_events) has the count.
    pub fn never_block(mut self) -> Self {
        self.never_blocks = true;
        self
    }

    /// Has a ring write a snapshot to `path` when a thread panics, which waits until that is done.
    ///
    /// No dump replaces another. For `app.perfetto-trace`, the one before becomes
    /// `app.crash.000001.perfetto-trace` and so on. A storm of panics is [limited](Self::dump_limits).
    pub fn dump_on_panic(mut self, path: impl Into<PathBuf>) -> Self {
        self.panic_dump = Some(path.into());
        self
    }

    /// Has a ring write a snapshot to `path` when the recording finishes or the program exits.
    ///
    /// For `app.perfetto-trace`, that of an earlier run becomes `app.earlier.000001.perfetto-trace` and so on.
    pub fn dump_on_finish(mut self, path: impl Into<PathBuf>) -> Self {
        self.finish_dump = Some(path.into());
        self
    }

    /// Has a ring write a numbered file after each [`trigger`](crate::trigger). For `slow.perfetto-trace`
    /// they are `slow.000001.perfetto-trace` and so on, and [`Handle::dumps`](crate::Handle::dumps) lists them.
    ///
    /// Another thread writes the file, which appears only when it is whole. Triggers that come while
    /// a dump is pending join it. The end of the recording writes a pending dump at once.
    ///
    /// ```
    /// use std::time::Duration;
    /// use trackevent::Output;
    ///
    /// let output = Output::ring(64 << 20)
    ///     .window(Duration::from_secs(10), Duration::from_secs(2))
    ///     .dump_on_trigger("slow.perfetto-trace")
    ///     .dump_limits(Duration::from_secs(60), 5)
    ///     .count_earlier_files();
    /// ```
    pub fn dump_on_trigger(mut self, path: impl Into<PathBuf>) -> Self {
        self.trigger_dump = Some(path.into());
        self
    }

    /// Gives a [trigger's dump](Self::dump_on_trigger) this much time before and after the trigger,
    /// instead of all that the ring holds. If the ring was too small for that, the dump says so.
    pub fn window(mut self, before: Duration, after: Duration) -> Self {
        self.window = Some([before, after]);
        self
    }

    /// After three dumps in a row for [triggers](Self::dump_on_trigger), or three for
    /// [panics](Self::dump_on_panic), each waits until `pause` has passed since the last. Of each kind,
    /// `files_kept` numbered files stay. By default that is ten seconds, and ten files.
    ///
    /// The first dump of a storm stays, beside the newest. If you call this, a trigger's are simply the newest.
    /// Of the triggers' dumps that earlier runs have left, 64 more stay, or `files_kept` if that is more.
    pub fn dump_limits(mut self, pause: Duration, files_kept: usize) -> Self {
        self.dump_limits = Some((pause, files_kept));
        self
    }

    /// Counts the numbered files of earlier runs among those that are kept, and so deletes the oldest.
    /// This is for a [rotating](Self::rotating) output or a ring's dumps, and touches no other names.
    pub fn count_earlier_files(mut self) -> Self {
        self.counts_earlier_files = true;
        self
    }

    /// Has a [rotating](Self::rotating) output also start a new file after this long. A time in which
    /// nothing happens leaves no file.
    ///
    /// ```
    /// # use {std::time::Duration, trackevent::Output};
    /// let hourly = Output::rotating("server.perfetto-trace", 1 << 30, 24).rotate_every(Duration::from_secs(3600));
    /// ```
    pub fn rotate_every(mut self, time: Duration) -> Self {
        self.longest_file = Some(time);
        self
    }

    /// Records the process's parent and its command line, which are otherwise left out because
    /// arguments can hold secrets. The first word is the process's name.
    ///
    /// ```
    /// let output = trackevent::Output::file("app.perfetto-trace").with_command_line();
    /// ```
    pub fn with_command_line(mut self) -> Self {
        self.has_command_line = true;
        self
    }
}

impl<P: AsRef<Path>> From<P> for Output {
    fn from(path: P) -> Self {
        Self::file(path.as_ref())
    }
}
