//! The signals that finish the recordings, and those that are triggers.
//!
//! While a recording runs, we handle those of SIGTERM, SIGINT and SIGHUP that would otherwise kill the
//! process. The handler only wakes a thread, the *finisher*, which finishes the recordings as an exit does
//! and then has the process die of the signal. A signal that the program ignores, blocks or handles stays
//! the program's, and the end of the last recording gives the others back.
//!
//! A program that handles SIGTERM or SIGINT may clean up and then die of it, with no exit. So before its
//! handler runs, the finisher *saves* the recordings, which go on. For that we put a handler in front of one
//! that is there at the start. One that comes later has to call ours, as Tokio's and signal-hook's do.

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
/// A program that handles SIGHUP takes it as an order to reload, and not to stop.
const STOPPING: [c_int; 2] = [SIGTERM, SIGINT];
/// The longest that a save holds up the program's own handler.
const SAVE_NANOS: u64 = 1_000_000_000;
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
/// How many saves the handlers have asked for, and how many of those the finisher has served.
static SAVES_ASKED: AtomicU64 = AtomicU64::new(0);
static SAVES_DONE: AtomicU64 = AtomicU64::new(0);
/// For each of [`STOPPING`], the program's handler that ours goes in front of. It is never a second one, which
/// could have found ours, and would call it in a circle.
static PROGRAMS: [OnceLock<Action>; 2] = [const { OnceLock::new() }; 2];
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
            go_in_front_of_programs();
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

fn go_in_front_of_programs() {
    for (signal, place) in STOPPING.into_iter().zip(&PROGRAMS) {
        let found = Action::of(signal);
        let is_ours = found.is(on_ending) || found.is(before_programs) || found.is(on_trigger);
        if found.has_handler() && !is_ours && place.get_or_init(|| found).has_same_handler(&found) {
            let _ = found.with_handler(before_programs).set(signal);
        }
    }
}

fn give_signals_back() {
    those_we_handle().for_each(handlers::restore_default);
    for (signal, place) in STOPPING.into_iter().zip(&PROGRAMS) {
        if let Some(programs) = place.get().filter(|_| Action::of(signal).is(before_programs)) {
            let _ = programs.set(signal);
        }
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
        SAVES_DONE.store(SAVES_ASKED.load(SeqCst), SeqCst);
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
        let asked = SAVES_ASKED.load(SeqCst);
        if asked > SAVES_DONE.load(SeqCst) {
            hooks::save_all();
            SAVES_DONE.fetch_max(asked, SeqCst);
        } else if awaits_python && handlers::has_python() == Some(true) {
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
                give_signals_back();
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
    let installed = Action::of(signal);
    if !installed.is(on_ending) {
        if STOPPING.contains(&signal) && !installed.is(before_programs) {
            save();
        }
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
        wake_finisher();
        thread::sleep(HOLD_POLL);
        // This may be the only thread that could take a second signal.
        if os::boot_time() > first_at + REPEAT_NANOS {
            those_we_handle().for_each(handlers::let_next_one_kill);
        }
    }
}

/// Another thread may hold the lock for a moment, so a handler has to try this again while it waits.
fn wake_finisher() {
    FINISHER.try_with(|finisher| finisher.as_ref().map(|it| it.thread.unpark()));
}

extern "C" fn before_programs(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    save();
    let place = STOPPING.into_iter().zip(&PROGRAMS).find(|(it, _)| *it == signal);
    // If the program has set its handler again, that is what has called this one.
    if let Some(programs) = place.and_then(|(_, place)| place.get())
        && !Action::of(signal).has_same_handler(programs)
    {
        programs.pass_on(signal, info, context);
    }
}

/// Holds up a handler until the finisher has saved the recordings, or the outputs stand still.
fn save() {
    if OWNER.load(SeqCst) != os::process_id() {
        return;
    }
    let (started, asked) = (os::boot_time(), SAVES_ASKED.fetch_add(1, SeqCst) + 1);
    let limit =
        || (progress::last_of_any_output().max(started) + HOLD_NANOS).min(started + SAVE_NANOS);
    handlers::keeping_errno(|| {
        while STATE.load(SeqCst) == NONE_CAUGHT
            && SAVES_DONE.load(SeqCst) < asked
            && os::boot_time() < limit()
        {
            wake_finisher();
            thread::sleep(HOLD_POLL);
        }
    });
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
