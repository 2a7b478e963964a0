//! What happens to a recording at a panic, an exit or a fork.

use super::{local, session};
use crate::os;
use crate::recording::site;
use crate::vocabulary::annotation::Arg;
use std::panic::{self, PanicHookInfo};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The hooks stay for the life of the process, and do nothing while no recording runs.
pub fn install() {
    static HAS_SYSTEM_HOOKS: AtomicBool = AtomicBool::new(false);
    static HAS_PANIC_HOOK: AtomicBool = AtomicBool::new(false);

    if !HAS_SYSTEM_HOOKS.swap(true, Relaxed) {
        os::exit::at_process_exit(on_exit);
        os::in_forked_child(on_fork);
    }
    // Changing the hook during a panic would itself panic.
    if !std::thread::panicking() && !HAS_PANIC_HOOK.swap(true, Relaxed) {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // Ours goes first, since the other may end the process.
            on_panic(info);
            previous(info);
        }));
    }
}

extern "C" fn on_exit() {
    if let Some((_, session, _)) = session::current() {
        session.finish_in_passing();
    }
}

extern "C" fn on_fork() {
    site::end_epoch();
    local::abandon();
}

fn on_panic(info: &PanicHookInfo<'_>) {
    let Some((_, session, _)) = session::current() else { return };
    let payload = info.payload();
    let message =
        payload.downcast_ref::<&str>().copied().or(payload.downcast_ref().map(String::as_str));
    let location = info.location().map(ToString::to_string);
    let args = [Arg::fixed("message", &message), Arg::fixed("location", &location)];
    local::with(1, |local| local.producer.mark("panic", &args));
    session.flush_for_panic();
}
