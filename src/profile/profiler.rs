//! Gathers the parts of one recording's profile.
//!
//! Its own thread does the work. The drain only picks the packets up, except that it reads the thread
//! states itself first. So in a trace, the states up to any moment come before that moment's events,
//! and a summary needs to remember few of them.

use super::allocations;
use super::heap::Heap;
use super::process::Process;
use super::stack_table::StackTable;
use super::states::{Others, Sample, States};
use super::unwinder::Unwinder;
use super::watch::Watch;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::{PerfSample, profiling::CpuMode};
use crate::os::{self, perf};
use crate::outputs::tally::Tally;
use crate::recording::extension::{Context, Given, Occasion, Source};
use crate::recording::outbox::{Destination, Outbox};
use crate::recording::thread;
use crate::vocabulary::profile::Profile;
use prost::Message;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The smallest usual ring holds 32 samples.
const SAMPLES_BETWEEN_POLLS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// Threads that are not watched by then are left to the background.
const LONGEST_START: Duration = Duration::from_millis(15);
/// With this much waiting for a slow output we stop reading, and the kernel counts what it loses.
const MAX_WAITING_BYTES: usize = 8 << 20;

/// Lock `rest` first. Each is `None` after the end.
pub struct Profiler {
    states: Mutex<Option<States>>,
    rest: Mutex<Option<Rest>>,
    tally: Arc<Tally>,
    pause: Duration,
    /// The parts that need the kernel's records.
    kernel_parts: &'static str,
}

/// The parts that can take long, since they may have to load a library's symbols.
struct Rest {
    unwinder: Unwinder,
    samples: Outbox,
    table: Option<StackTable>,
    heap: Option<Heap>,
    process: Process,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the profiler's thread. `None` if the profile has nothing for it, or it cannot run.
pub fn start(profile: Profile, recording: &Context) -> Option<Box<dyn Source>> {
    let profiler = Profiler::start(profile, || recording.new_sequence(), recording.tally.clone())?;
    let source = ProfileSource(Arc::new(profiler));
    let own = source.0.clone();
    if let Err(error) = thread::spawn_own(move || own.run()) {
        recording.tally.warn(format!("the profile has no thread to run on: {error}"));
        return None;
    }
    Some(Box::new(source))
}

/// The drain's side of the profiler. Dropping it ends the profiler's thread.
struct ProfileSource(Arc<Profiler>);

impl Source for ProfileSource {
    fn name(&self) -> &'static str {
        "its profile"
    }

    fn goes_first(&self) -> bool {
        true
    }

    fn give(&mut self, occasion: Occasion, out: &mut Given) {
        out.pieces.extend(self.0.take(occasion != Occasion::Routine));
    }
}

impl Drop for ProfileSource {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Profiler {
    /// `None` if the profile has nothing for it. Otherwise some thread must [`run`](Self::run) it.
    pub fn start(
        mut profile: Profile,
        mut new_sequence: impl FnMut() -> Destination,
        tally: Arc<Tally>,
    ) -> Option<Self> {
        let deadline = Instant::now() + LONGEST_START;
        if profile.has_allocations && !allocations::is_installed() {
            profile.has_allocations = false;
            tally.warn("the profile has no `allocations`: make `trackevent::Allocator` the global allocator".to_owned());
        }
        let wanted = perf::Wanted {
            switches: profile.has_states,
            samples_per_second: profile.samples_per_second,
        };
        let kernel_parts = match (profile.has_states, profile.samples_per_second) {
            (true, Some(_)) => "`states` or `stacks`",
            (true, None) => "`states`",
            (false, Some(_)) => "`stacks`",
            (false, None) if profile.has_allocations || profile.has_process => "",
            (false, None) => return None,
        };
        let watch = (!kernel_parts.is_empty()).then(|| Watch::start(wanted)).and_then(|watch| {
            watch
                .inspect_err(|error| {
                    tally.warn(format!("the profile has no {kernel_parts}: {error}"))
                })
                .ok()
        });
        let mut states = watch.map(|watch| States::new(new_sequence(), watch, profile.has_states));
        let rest = Rest {
            unwinder: Unwinder::default(),
            samples: Outbox::new(new_sequence()),
            table: None,
            heap: profile.has_allocations.then(|| Heap::new(new_sequence())),
            process: Process::new(new_sequence(), profile),
        };
        states.iter_mut().for_each(|states| states.wait_for_threads(deadline));
        let pause = profile
            .samples_per_second
            .map_or(LONGEST_PAUSE, |rate| Duration::from_secs(SAMPLES_BETWEEN_POLLS.into()) / rate);
        Some(Self {
            states: Mutex::new(states),
            rest: Mutex::new(Some(rest)),
            tally,
            pause: pause.min(LONGEST_PAUSE),
            kernel_parts,
        })
    }

    /// Returns after the [end](Self::end).
    pub fn run(&self) {
        loop {
            match &mut *lock(&self.rest) {
                Some(rest) if rest.waiting_bytes() < MAX_WAITING_BYTES => self.poll(rest, false),
                Some(_) => {}
                None => return,
            }
            std::thread::sleep(self.pause);
        }
    }

    fn poll(&self, rest: &mut Rest, must_write: bool) {
        let others = self.with_states(|states| std::mem::take(&mut states.others));
        let Others { samples, has_mapped_code, mut lost, refusal } = others.unwrap_or_default();
        if let Some(reason) = refusal {
            self.tally.warn(format!("the profile has no {}: {reason}", self.kernel_parts));
        }
        if has_mapped_code {
            rest.unwinder.code_was_mapped();
        }
        samples.iter().for_each(|sample| rest.write_sample(sample));
        lost += rest.heap.as_mut().map_or(0, |heap| heap.poll(&mut rest.unwinder, must_write));
        if !rest.process.poll(must_write) {
            self.tally.warn(
                "the profile lacks counters of the `process`: it cannot read /proc/self/stat"
                    .to_owned(),
            );
        }
        if lost > 0 {
            self.tally.dropped.add(lost);
            rest.process.mark_loss(lost);
        }
    }

    /// Brings the states up to the present first.
    fn with_states<R>(&self, work: impl FnOnce(&mut States) -> R) -> Option<R> {
        lock(&self.states).as_mut().map(|states| {
            if states.out.waiting_bytes() < MAX_WAITING_BYTES {
                states.poll();
            }
            work(states)
        })
    }

    /// The packets so far, each with the index of its sequence. Unless they must be complete, this
    /// does not wait for the profiler's thread.
    pub fn take(&self, must_be_complete: bool) -> Vec<(u64, Vec<u8>)> {
        let mut pieces = Vec::new();
        self.with_states(|states| states.out.take(&mut pieces));
        let mut rest =
            if must_be_complete { Some(lock(&self.rest)) } else { self.rest.try_lock().ok() };
        if let Some(Some(rest)) = rest.as_deref_mut() {
            if must_be_complete {
                self.poll(rest, true);
            }
            rest.outboxes().for_each(|outbox| outbox.take(&mut pieces));
        }
        pieces
    }

    pub fn end(&self) {
        drop((lock(&self.rest).take(), lock(&self.states).take()));
    }
}

impl Rest {
    fn outboxes(&mut self) -> impl Iterator<Item = &mut Outbox> {
        [&mut self.samples, &mut self.process.out]
            .into_iter()
            .chain(self.heap.as_mut().map(|heap| &mut heap.out))
    }

    fn waiting_bytes(&self) -> usize {
        self.samples.waiting_bytes()
            + self.process.out.waiting_bytes()
            + self.heap.as_ref().map_or(0, |it| it.out.waiting_bytes())
    }

    fn write_sample(&mut self, sample: &Sample) {
        let out = &mut self.samples;
        self.table.take_if(|_| out.declared_bytes() > out.to.declaration_budget);
        let table = self.table.get_or_insert_with(|| (out.start(), StackTable::default()).1);
        let packet = PerfSample {
            cpu: Some(sample.cpu),
            pid: Some(os::process_id()),
            tid: Some(sample.tid),
            callstack_iid: Some(table.id(&self.unwinder.unwind(&sample.stack), out)),
            cpu_mode: Some(CpuMode::ModeUser.into()),
            kernel_records_lost: None,
        };
        out.write(sample.time, trace_packet::PERF_SAMPLE, &packet.encode_to_vec());
    }
}
