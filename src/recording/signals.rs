//! The signals that finish the recordings, and those that are triggers.
//!
//! While a recording runs, we handle those of SIGTERM, SIGINT and SIGHUP that would otherwise kill the
//! process. The handler only wakes a thread, the *finisher*, which finishes the recordings as an exit does
//! and then has the process die of the signal. A signal that the program ignores, blocks or handles stays
//! the program's, and the end of the last recording gives the others back.

use super::hooks;
use super::running::{AtEndingSignals, Signals};
use super::thread::muted;
use crate::os::{self, PerProcess, handlers, handlers::Action};
use crate::outputs::{progress, triggers};
use crate::vocabulary::error::{Error, Result};
use libc::{SIGHUP, SIGINT, SIGTERM, c_int, c_void, siginfo_t};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

const ENDING: [c_int; 3] = [SIGTERM, SIGINT, SIGHUP];
/// The interrupted thread is held up until the outputs have stood still for this long. It may hold a lock
/// that they need, such as the allocator's, so then it has to go on.
const HOLD_NANOS: u64 = 300_000_000;
const HOLD_POLL: Duration = Duration::from_millis(5);
/// A second signal kills at once, unless it comes this soon. `timeout`, a closing terminal and some
/// supervisors send two for one request.
const REPEAT_NANOS: u64 = 500_000_000;

/// One of the next two, or else the signal that the process is about to die of.
static STATE: AtomicI32 = AtomicI32::new(NO_FINISHER);
const NO_FINISHER: c_int = -1;
const NONE_CAUGHT: c_int = 0;
/// When the first signal came, or zero.
static CAUGHT_AT: AtomicU64 = AtomicU64::new(0);
/// The process that `STATE` is about. A child has its parent's handlers, but not the finisher.
static OWNER: AtomicU32 = AtomicU32::new(0);
static FINISHER: PerProcess<Option<Finisher>> = PerProcess::new();
/// By signal: the trigger's name, and what the signal did before.
static TRIGGERS: [OnceLock<(String, Action)>; 65] = [const { OnceLock::new() }; 65];

struct Finisher {
    thread: Thread,
    is_dismissed: Arc<AtomicBool>,
    /// How many [`Handling`]s there are.
    users: usize,
}

/// We handle the ending signals while one of these lives.
pub struct Handling {
    /// A child may drop the one that it has inherited.
    fork_generation: u32,
}

/// A trigger's handler stays for the life of the process.
pub fn install(signals: &Signals) -> Result<Option<Handling>> {
    signals.triggers.iter().try_for_each(|&signal| install_trigger(signal))?;
    // These signals do not kill the first process of a container, and do not even interrupt its calls.
    if signals.ending == AtEndingSignals::DoNothing || os::process_id() == 1 {
        return Ok(None);
    }
    let defers_to_python =
        signals.ending == AtEndingSignals::FinishIfHarmless && handlers::has_python().is_some();
    with_finisher(|finisher| {
        match finisher {
            Some(finisher) => finisher.users += 1,
            None => *finisher = Some(Finisher::start(defers_to_python)?),
        }
        if !defers_to_python {
            take_those_that_kill(&ENDING);
        } else if handlers::has_python() == Some(true) {
            take_beside_python();
        }
        Ok(Some(Handling { fork_generation: os::fork_generation() }))
    })
}

/// The handler takes this lock too, so no signal may interrupt a thread that holds it.
fn with_finisher<T>(work: impl FnOnce(&mut Option<Finisher>) -> T) -> T {
    muted(|| os::signals::without_signals(|| FINISHER.with(work)))
}

fn take_those_that_kill(signals: &[c_int]) {
    for &signal in signals.iter().filter(|&&signal| Action::of(signal).is_default()) {
        let _ = handlers::install(signal, on_ending, &ENDING);
    }
}

fn those_we_handle() -> impl Iterator<Item = c_int> {
    ENDING.into_iter().filter(|&signal| Action::of(signal).is(on_ending))
}

/// Python looks at the handlers as it starts, so it has to go first. It raises `KeyboardInterrupt` only if it
/// finds none for SIGINT, and may look at that one as late as at `import signal`.
fn take_beside_python() {
    take_those_that_kill(&[SIGTERM, SIGHUP]);
}

impl Finisher {
    fn start(awaits_python: bool) -> Result<Self> {
        static HAS_EXIT_HOOK: AtomicBool = AtomicBool::new(false);
        OWNER.store(os::process_id(), SeqCst);
        CAUGHT_AT.store(0, SeqCst);
        let is_dismissed = Arc::new(AtomicBool::new(false));
        let dismissal = is_dismissed.clone();
        let work = move || muted(|| await_signal(&dismissal, awaits_python));
        STATE.store(NONE_CAUGHT, SeqCst);
        let spawned = thread::Builder::new().name("trackevent".to_owned()).spawn(work);
        let spawned = spawned.inspect_err(|_| STATE.store(NO_FINISHER, SeqCst));
        if !HAS_EXIT_HOOK.swap(true, SeqCst) {
            // A program that ends by itself after the signal would have died first.
            os::exit::at_process_exit(die_if_caught);
        }
        Ok(Self { thread: spawned.map_err(Error::Io)?.thread().clone(), is_dismissed, users: 1 })
    }
}

fn await_signal(is_dismissed: &AtomicBool, mut awaits_python: bool) {
    let started = Instant::now();
    while !is_dismissed.load(SeqCst) {
        die_if_caught();
        if awaits_python && handlers::has_python() == Some(true) {
            awaits_python = false;
            with_finisher(|_| {
                if !is_dismissed.load(SeqCst) {
                    take_beside_python();
                }
            });
        } else if awaits_python {
            // Python tells nobody that it has started. Most programs start it early, or never.
            let (shortest, longest) = (Duration::from_millis(1), Duration::from_secs(1));
            thread::park_timeout((started.elapsed() / 50).clamp(shortest, longest));
        } else {
            thread::park();
        }
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        if self.fork_generation != os::fork_generation() {
            return;
        }
        with_finisher(|place| {
            let Some(finisher) = place else { return };
            finisher.users -= 1;
            if finisher.users == 0
                && STATE.compare_exchange(NONE_CAUGHT, NO_FINISHER, SeqCst, SeqCst).is_ok()
            {
                those_we_handle().for_each(handlers::restore_default);
                finisher.is_dismissed.store(true, SeqCst);
                finisher.thread.unpark();
                *place = None;
            }
        });
        // A signal that came while the recording was finishing must not be outrun.
        die_if_caught();
    }
}

extern "C" fn on_ending(signal: c_int, _: *mut siginfo_t, _: *mut c_void) {
    // A handler that the program has set since may call the one that it found.
    if !Action::of(signal).is(on_ending) {
        return;
    }
    if OWNER.load(SeqCst) != os::process_id() {
        return handlers::die_of(signal);
    }
    let now = os::boot_time();
    let first_at = CAUGHT_AT.compare_exchange(0, now, SeqCst, SeqCst).err().unwrap_or(now);
    let before = STATE.compare_exchange(NONE_CAUGHT, signal, SeqCst, SeqCst);
    if before == Err(NO_FINISHER) || now > first_at + REPEAT_NANOS {
        return handlers::die_of(signal);
    }
    while os::boot_time() < progress::last_of_any_output().max(now) + HOLD_NANOS {
        // Another thread may hold the lock for a moment, so this is tried in each round.
        FINISHER.try_with(|finisher| finisher.as_ref().map(|it| it.thread.unpark()));
        thread::sleep(HOLD_POLL);
        // This may be the only thread that could take a second signal.
        if os::boot_time() > first_at + REPEAT_NANOS {
            those_we_handle().for_each(handlers::let_next_one_kill);
        }
    }
}

extern "C" fn die_if_caught() {
    if let signal @ 1.. = STATE.load(SeqCst)
        && OWNER.load(SeqCst) == os::process_id()
    {
        hooks::finish_all();
        handlers::die_of(signal);
    }
}

fn install_trigger(signal: c_int) -> Result<()> {
    let bad = || Error::BadSetting(format!("signal {signal} cannot be a trigger"));
    let is_fault = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE].contains(&signal);
    let place = TRIGGERS.get(signal as usize).filter(|_| !is_fault).ok_or_else(bad)?;
    if place.set((format!("signal {signal}"), Action::of(signal))).is_ok()
        || Action::of(signal).is_default()
    {
        handlers::install(signal, on_trigger, &[]).map_err(|_| bad())?;
    }
    Ok(())
}

extern "C" fn on_trigger(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    if let Some((name, before)) = TRIGGERS[signal as usize].get() {
        triggers::add(name);
        before.pass_on(signal, info, context);
    }
}
