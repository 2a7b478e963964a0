//! The signals that finish the recordings, and those that are triggers.

use super::hooks;
use super::running::Signals;
use crate::os::{self, PerProcess, handlers, handlers::Action};
use crate::outputs::triggers;
use crate::vocabulary::error::{Error, Result};
use libc::{c_int, c_void, siginfo_t};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

const ENDING: [c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
/// How long the interrupted thread is held up. It may hold a lock that the outputs need, such as the
/// allocator's, so it has to go on at last.
const HOLD: Duration = Duration::from_millis(300);

/// The signal that the process is about to die of, or zero.
static CAUGHT: AtomicI32 = AtomicI32::new(0);
/// The thread that finishes the recordings. A forked child does not have it.
static FINISHER: PerProcess<Option<Thread>> = PerProcess::new();
/// By signal: the trigger's name, and what the signal did before.
static TRIGGERS: [OnceLock<(String, Action)>; 65] = [const { OnceLock::new() }; 65];

/// The handlers stay for the life of the process.
pub fn install(signals: &Signals) -> Result<()> {
    signals.triggers.iter().try_for_each(|&signal| install_trigger(signal))?;
    if signals.finish && FINISHER.with(|it| it.is_none()) {
        let finisher = os::signals::without_signals(|| {
            thread::Builder::new().name("trackevent".to_owned()).spawn(finish_when_caught)
        });
        let finisher = finisher.map_err(Error::Io)?.thread().clone();
        os::signals::without_signals(|| FINISHER.with(|it| it.replace(finisher)));
        // A program that ends by itself meanwhile would have died first.
        os::exit::at_process_exit(die_if_caught);
    }
    let ours = ENDING.into_iter().filter(|&it| signals.finish && Action::of(it).is_default());
    ours.into_iter().try_for_each(|signal| handlers::install(signal, on_ending)).map_err(Error::Io)
}

fn install_trigger(signal: c_int) -> Result<()> {
    let bad = || Error::BadSetting(format!("signal {signal} cannot be a trigger"));
    let is_fault = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE].contains(&signal);
    let place = TRIGGERS.get(signal as usize).filter(|_| !is_fault).ok_or_else(bad)?;
    if place.set((format!("signal {signal}"), Action::of(signal))).is_ok()
        || Action::of(signal).is_default()
    {
        handlers::install(signal, on_trigger).map_err(|_| bad())?;
    }
    Ok(())
}

extern "C" fn on_trigger(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    if let Some((name, before)) = TRIGGERS[signal as usize].get() {
        triggers::add(name);
        before.pass_on(signal, info, context);
    }
}

extern "C" fn on_ending(signal: c_int, _: *mut siginfo_t, _: *mut c_void) {
    // A handler that the program has set since may call the one that it found.
    if !Action::of(signal).is(on_ending) {
        return;
    }
    let is_first = CAUGHT.swap(signal, SeqCst) == 0;
    match FINISHER.try_with(|it| it.as_ref().map(Thread::unpark)) {
        Some(Some(())) if is_first => thread::sleep(HOLD),
        _ => handlers::die_of(signal),
    }
}

fn finish_when_caught() {
    while CAUGHT.load(SeqCst) == 0 {
        thread::park();
    }
    die_if_caught();
}

extern "C" fn die_if_caught() {
    if let signal @ 1.. = CAUGHT.load(SeqCst) {
        hooks::finish_all();
        handlers::die_of(signal);
    }
}
