//! What happens to the recordings at a panic, an exit or a fork.

use super::channel::Request;
use super::deadline::Deadline;
use super::recipients::Recipients;
use super::{emit, forks, registry, site, thread};
use crate::abi::table::notice;
use crate::abi::{followers, panics};
use crate::encoding::marks;
use crate::os;
use crate::outputs::dump_thread;
use crate::vocabulary::annotation::Arg;
use std::panic;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Windows has two hooks for an exit, and may call both.
static HAS_EXITED: AtomicBool = AtomicBool::new(false);

/// The hooks stay for the life of the process, and do nothing while no recording runs.
pub fn install() {
    static HAS_SYSTEM_HOOKS: AtomicBool = AtomicBool::new(false);
    static HAS_PANIC_HOOK: AtomicBool = AtomicBool::new(false);

    if !HAS_SYSTEM_HOOKS.swap(true, Relaxed) {
        os::exit::at_process_exit(on_exit);
        os::in_forked_child(on_fork);
        #[cfg(unix)]
        os::inherited::in_forking_parent(on_fork_in_parent);
        #[cfg(windows)]
        os::exit_process::after_threads_are_killed(on_exit_alone);
    }
    // Changing the hook during a panic would itself panic.
    if !std::thread::panicking() && !HAS_PANIC_HOOK.swap(true, Relaxed) {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // Ours goes first, since the other may end the process.
            note_panic(panics::message(info), || info.location().map(ToString::to_string));
            previous(info);
        }));
    }
}

extern "C" fn on_exit() {
    forks::cancel();
    followers::note_exit();
    if !HAS_EXITED.swap(true, Relaxed) {
        finish_all();
    }
}

/// A signal handler may call `exit` while its thread holds any lock, even the allocator's. So this
/// waits for no lock without a deadline, and neither allocates nor frees.
pub fn finish_all() {
    let deadline = Deadline::start();
    let Some(registry) = registry::current_unless(|| deadline.has_passed()) else { return };
    let sessions = || registry.entries.iter().map(|entry| &entry.session);
    sessions().for_each(|session| session.channel.exchange.close_without_lock());
    sessions().for_each(|session| session.await_end_by(&deadline));
    std::mem::forget(registry);
}

/// Writes out what the recordings hold, and lets them go on. The calling thread must be muted.
#[cfg(unix)]
pub fn save_all() {
    let Some(registry) = registry::current() else { return };
    let deadline = Deadline::start();
    let waits: Vec<_> =
        registry.entries.iter().map(|it| it.session.save(Request::MayEnd)).collect();
    waits.into_iter().for_each(|wait| wait(&deadline));
}

#[cfg(windows)]
fn on_exit_alone() {
    if HAS_EXITED.swap(true, Relaxed) {
        return;
    }
    let deadline = Deadline::start();
    if let Some(registry) = registry::current_unless(|| deadline.has_passed()) {
        thread::muted(|| registry.entries.iter().for_each(|entry| entry.session.finish_alone()));
    }
}

extern "C" fn on_fork() {
    followers::forget_callers();
    let goes_on = forks::note_fork();
    if goes_on || !registry::running().is_empty() {
        registry::forget_parent();
        site::reset_all();
        followers::tell(notice::CHANGED_QUIETLY);
    }
    thread::abandon();
}

/// A program that turns itself into a daemon does so with its first fork. The parent then leaves by `_exit`,
/// which runs no hook.
#[cfg(unix)]
extern "C" fn on_fork_in_parent() {
    if !thread::is_muted()
        && forks::note_first_fork()
        && let Some(recording) = forks::continuation()
    {
        recording.flush_briefly();
    }
}

/// Marks a panic, and flushes the recordings.
pub fn note_panic(message: Option<&str>, location: impl FnOnce() -> Option<String>) {
    if dump_thread::is_writing_dump() {
        return;
    }
    forks::resume_if_pending();
    let Some(registry) = registry::current().filter(|it| !it.entries.is_empty()) else { return };
    let deadline = Deadline::for_new_panic();
    let location = thread::muted(location);
    let args = [Arg::fixed("message", &message), Arg::fixed("location", &location)];
    emit::mark(Recipients::ANY, marks::PANIC, &args);
    thread::muted(move || {
        let waits: Vec<_> =
            registry.entries.iter().map(|it| it.session.save(Request::Panic)).collect();
        waits.into_iter().for_each(|wait| wait(&deadline));
    });
}
