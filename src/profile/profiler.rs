//! Gathers the parts of one profile, of our own process or of another.
//!
//! It works in two stages, each on a thread of its own. The *reader* empties the kernel's rings, which
//! cannot wait, and writes the threads' states and the counters. The *writer* does what can take long, since it may have
//! to load a library's symbols.
//!
//! Whoever picks the packets up runs the reader once more first. So in a trace, the states up to any
//! moment come before that moment's events, and a summary needs to remember few of them.

use super::allocations;
use super::code::unwinder::{CodeChange, Unwinder};
use super::heap::Heap;
use super::kernel::feed::Feed;
use super::kernel::follower::Follower;
use super::kernel::queue::{Queue, Work};
use super::kernel::watch::{self, Target, Wanted, Watch};
use super::process::ProcessCounters;
use super::samples::SampleWriter;
use super::waits::sleepers::{self, Sleepers};
use super::waits::writer::WaitWriter;
use crate::os::{self, procfs::Procfs};
use crate::outputs::tally::Tally;
use crate::recording::extension::{Given, Occasion, Source};
use crate::recording::outbox::{Destination, Outbox};
use crate::recording::thread::spawn_own;
use crate::vocabulary::profile::Profile;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// How often the rings are read in the time that a busy CPU takes to fill one.
const READINGS_PER_FILL: u32 = 4;
/// Our own threads that are not watched by then are left to the background. Another process can wait.
const LONGEST_OWN_START: Duration = Duration::from_millis(15);
const LONGEST_OTHER_START: Duration = Duration::from_secs(60);
/// With this much waiting for a slow output we stop reading, and the kernel counts what it loses.
const MAX_WAITING_BYTES: usize = 8 << 20;

/// Dropping it ends the profile.
pub struct Profiler(Arc<Stages>);

/// Lock `reader` last. Each is `None` after the end, and `reader` also if the kernel is not asked.
struct Stages {
    reader: Mutex<Option<Reader>>,
    writer: Mutex<Option<Writer>>,
    counters: Mutex<Option<ProcessCounters>>,
    target: Target,
    procfs: Procfs,
    tally: Arc<Tally>,
}

struct Reader {
    feed: Feed,
    follower: Follower,
    /// The parts that a refusal would cost, as a warning names them. `None` if it would cost none.
    parts: Option<String>,
}

struct Writer {
    unwinder: Unwinder,
    samples: Option<SampleWriter>,
    waits: Option<WaitWriter>,
    heap: Option<Heap>,
}

/// A stage in which a panic has happened is in no state to go on.
fn lock<T>(stage: &Mutex<Option<T>>) -> MutexGuard<'_, Option<T>> {
    stage.lock().unwrap_or_else(|poisoned| {
        let mut stage = PoisonError::into_inner(poisoned);
        *stage = None;
        stage
    })
}

/// The parts that cannot work without the kernel's records.
fn kernel_parts(profile: &Profile, target: Target) -> Option<String> {
    let parts = [
        (profile.has_states, "`states`"),
        (profile.samples_per_second.is_some(), "`stacks`"),
        (profile.has_waits, "`waits`"),
        (profile.has_process && target != Target::Own, "`process`"),
    ];
    let names: Vec<_> = parts.iter().filter(|(is_on, _)| *is_on).map(|(_, name)| *name).collect();
    (!names.is_empty()).then(|| names.join(" or "))
}

impl Profiler {
    /// `None` if the profile has nothing for it to do, or if it cannot run. It then has said why.
    pub fn start(
        mut profile: Profile,
        target: Target,
        mut new_sequence: impl FnMut() -> Destination,
        tally: Arc<Tally>,
    ) -> Option<Self> {
        let is_own = target == Target::Own;
        let deadline =
            Instant::now() + if is_own { LONGEST_OWN_START } else { LONGEST_OTHER_START };
        if profile.has_allocations && !allocations::is_installed() {
            profile.has_allocations = false;
            tally.warn("the profile has no `allocations`: make `trackevent::Allocator` the global allocator".to_owned());
        }
        let parts = kernel_parts(&profile, target);
        profile.has_states |= profile.has_waits;
        // Allocations are named by the code that was mapped at their time, which the records tell.
        let needs_records = parts.is_some() || profile.has_allocations;
        if !needs_records && !profile.has_process {
            return None;
        }

        let procfs = Procfs::new();
        let period_nanos = profile.samples_per_second.map(|rate| 1_000_000_000 / u64::from(rate));
        let wanted =
            Wanted { switches: profile.has_states || period_nanos.is_some(), period_nanos };
        let watch = needs_records.then(|| Watch::start(target, wanted, procfs)).transpose();
        let no_thread = |error| tally.warn(format!("the profile has no thread to run on: {error}"));
        let mut reader = watch.map_err(no_thread).ok()?.map(|watch| Reader {
            feed: Feed::new(watch),
            follower: Follower::new(
                new_sequence(),
                target,
                procfs,
                profile.has_states,
                period_nanos,
            ),
            parts,
        });
        if let (true, Some(reader)) = (profile.has_waits, &mut reader) {
            reader.follower.sleepers = Some(Sleepers::new(procfs, tally.clone()));
        }
        let writer = Writer {
            unwinder: Unwinder::new(procfs),
            samples: period_nanos.map(|period| SampleWriter::new(new_sequence(), period)),
            waits: profile.has_waits.then(|| WaitWriter::new(new_sequence(), procfs)),
            heap: profile.has_allocations.then(|| Heap::new(new_sequence(), tally.clone())),
        };
        let counters = Mutex::new(Some(ProcessCounters::new(new_sequence(), profile, procfs)));
        if profile.has_states
            && procfs.process(os::process_id()).and_then(|it| it.run_delay()).is_none()
        {
            let reason = "the wait for a CPU after a wake-up counts as sleep, since there is no /proc/self/schedstat";
            tally.warn(reason.to_owned());
        }
        if let Some(reader) = &mut reader {
            reader.feed.wait_for_threads(deadline);
            if !is_own && reader.report_refusal(target, &tally) {
                return None;
            }
        }

        let (reader, writer) = (Mutex::new(reader), Mutex::new(Some(writer)));
        let profiler = Self(Arc::new(Stages {
            reader,
            writer,
            counters,
            target,
            procfs,
            tally: tally.clone(),
        }));
        let spawned = profiler
            .repeat(Stages::read_routinely)
            .and_then(|()| profiler.repeat(Stages::write_routinely));
        spawned.map_err(no_thread).ok().map(|()| profiler)
    }

    /// Whether any of the watched processes is still alive.
    #[cfg(feature = "cli")]
    pub fn has_processes(&self) -> bool {
        self.0.with_reader(|reader| {
            self.0.read(reader, Occasion::Routine);
            !reader.follower.threads.by_tid.is_empty()
        }) == Some(true)
    }

    #[cfg(test)]
    pub(super) fn panic_in_writer(&self) {
        let step = |stages: &Stages| {
            let _writer = lock(&stages.writer);
            panic!("as the test has asked")
        };
        self.repeat(step).unwrap();
    }

    /// As while it loads symbols.
    #[cfg(test)]
    pub(super) fn with_busy_writer(&self, work: impl FnOnce()) {
        let _writer = lock(&self.0.writer);
        work();
    }

    #[cfg(test)]
    pub(super) fn twin(&self) -> Self {
        Self(self.0.clone())
    }

    /// Runs `step` on a new thread, with the pause that it asks for, until it asks for none.
    fn repeat(&self, step: fn(&Stages) -> Option<Duration>) -> std::io::Result<()> {
        let stages = self.0.clone();
        spawn_own(move || {
            let run = || {
                while let Some(pause) = step(&stages) {
                    std::thread::sleep(pause);
                }
            };
            if catch_unwind(AssertUnwindSafe(run)).is_err() {
                stages
                    .tally
                    .warn("the recording goes on without its profile: it panicked".to_owned());
                stages.end();
            }
        })
    }
}

impl Source for Profiler {
    fn name(&self) -> &'static str {
        "its profile"
    }

    fn goes_first(&self) -> bool {
        true
    }

    fn give(&mut self, occasion: Occasion, out: &mut Given) {
        match occasion {
            Occasion::Routine => self.0.give(occasion, out),
            // This may have to load the symbols of a large program. An exit that gave up on it would
            // also lose the last events of the threads.
            _ => self.0.tally.progress.trust(|| self.0.give(occasion, out)),
        }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Stages {
    fn give(&self, occasion: Occasion, out: &mut Given) {
        let mut writer = match occasion {
            Occasion::Routine => self.writer.try_lock().ok(),
            Occasion::Awaited | Occasion::Last => Some(lock(&self.writer)),
        };
        let mut writer = writer.as_deref_mut().and_then(Option::as_mut);
        // There may be no room to read until what waits has been taken.
        self.with_reader(|reader| reader.follower.outbox().take(&mut out.pieces));
        match &mut writer {
            Some(writer) if occasion != Occasion::Routine => self.write(writer, occasion),
            _ => _ = self.with_reader(|reader| self.read(reader, occasion)),
        }
        self.with_reader(|reader| reader.follower.outbox().take(&mut out.pieces));
        writer.into_iter().flat_map(Writer::outboxes).for_each(|it| it.take(&mut out.pieces));
        if let Some(counters) = &mut *lock(&self.counters) {
            if occasion != Occasion::Routine {
                self.count(counters, true);
            }
            counters.out.take(&mut out.pieces);
        }
    }

    fn end(&self) {
        *lock(&self.writer) = None;
        *lock(&self.counters) = None;
        *lock(&self.reader) = None;
    }

    fn with_reader<R>(&self, work: impl FnOnce(&mut Reader) -> R) -> Option<R> {
        lock(&self.reader).as_mut().map(work)
    }

    fn read_routinely(&self) -> Option<Duration> {
        let pause = self.with_reader(|reader| {
            self.read(reader, Occasion::Routine);
            // Until there are rings, we cannot know how small they will be.
            let time_to_fill = reader.feed.time_to_fill().unwrap_or(LONGEST_PAUSE);
            let for_waits =
                reader.follower.sleepers.as_ref().map_or(Duration::MAX, |_| sleepers::PAUSE);
            (!reader.feed.is_refused()).then_some(for_waits.min(time_to_fill / READINGS_PER_FILL))
        });
        self.count(lock(&self.counters).as_mut()?, false);
        Some(pause.flatten().map_or(LONGEST_PAUSE, |pause| pause.min(LONGEST_PAUSE)))
    }

    fn count(&self, counters: &mut ProcessCounters, must_write: bool) {
        let has_room = counters.out.waiting_bytes() < MAX_WAITING_BYTES;
        if has_room && !counters.poll(must_write, || self.pids()) {
            let reason =
                "the profile lacks counters of the `process`: it cannot read /proc/self/stat";
            self.tally.warn(reason.to_owned());
        }
    }

    fn read(&self, reader: &mut Reader, occasion: Occasion) {
        let Reader { feed, follower, .. } = reader;
        let is_behind =
            follower.outbox().waiting_bytes() >= MAX_WAITING_BYTES || follower.queue.is_overfull();
        if !is_behind {
            follower.follow(feed.read(), occasion == Occasion::Last);
        }
        reader.report_refusal(self.target, &self.tally);
    }

    fn write_routinely(&self) -> Option<Duration> {
        let started = Instant::now();
        let mut writer = lock(&self.writer);
        let writer = writer.as_mut()?;
        if writer.outboxes().map(|it| it.waiting_bytes()).sum::<usize>() < MAX_WAITING_BYTES {
            self.write(writer, Occasion::Routine);
        }
        // However much there is to do, the lock must be free now and then for the packets to be taken.
        Some(LONGEST_PAUSE.saturating_sub(started.elapsed()).max(LONGEST_PAUSE / 10))
    }

    fn write(&self, writer: &mut Writer, occasion: Occasion) {
        let must_write = occasion != Occasion::Routine;
        // The mappings must be known up to the last of these allocations.
        let has_allocations = writer.heap.as_mut().is_some_and(Heap::collect);
        let queue = self.with_reader(|reader| {
            if must_write || has_allocations {
                self.read(reader, occasion);
            }
            (std::mem::take(&mut reader.follower.queue), reader.feed.time_to_fill().is_some())
        });
        let (Queue { work, mut lost, .. }, has_rings) = queue.unwrap_or_default();
        for work in work {
            match (work, &mut writer.samples) {
                (Work::Code(pid, change), _) => writer.unwinder.follow(pid, change),
                (Work::Sample(sample), Some(samples)) => {
                    samples.write(sample, &mut writer.unwinder)
                }
                (Work::Sample(_), None) => {}
                (Work::Wait(report), _) => {
                    if let Some(waits) = &mut writer.waits {
                        waits.write(report, &mut writer.unwinder);
                    }
                }
            }
        }
        writer.unwinder.end_round();

        let own_pid = os::process_id();
        if has_allocations && !(has_rings && writer.unwinder.knows(own_pid)) {
            let regions = self.procfs.process(own_pid).map(|it| it.regions()).unwrap_or_default();
            writer.unwinder.follow(own_pid, CodeChange::Listed { time: os::boot_time(), regions });
        }
        lost += writer.heap.as_mut().map_or(0, |heap| heap.poll(&mut writer.unwinder, must_write));
        if lost > 0 {
            self.tally.dropped.add(lost);
            lock(&self.counters).iter_mut().for_each(|counters| counters.mark_loss(lost));
        }
    }

    fn pids(&self) -> Vec<u32> {
        let alive = |reader: &mut Reader| {
            reader.follower.threads.processes.keys().map(|pid| *pid as u32).collect()
        };
        match self.target {
            Target::Own => vec![os::process_id()],
            Target::Running(_) | Target::Launched => self.with_reader(alive).unwrap_or_default(),
        }
    }
}

impl Reader {
    /// Returns whether there was one that had not been reported.
    fn report_refusal(&mut self, target: Target, tally: &Tally) -> bool {
        let Some((error, parts)) = self.feed.take_refusal().zip(self.parts.as_ref()) else {
            return false;
        };
        tally.warn(format!("the profile has no {parts}: {}", watch::explain(&error, target)));
        true
    }
}

impl Writer {
    fn outboxes(&mut self) -> impl Iterator<Item = &mut Outbox> {
        let samples = self.samples.as_mut().map(|it| &mut it.out);
        let heap = self.heap.as_mut().map(|it| &mut it.out);
        samples.into_iter().chain(heap).chain(self.waits.as_mut().map(WaitWriter::outbox))
    }
}
