//! Tells the leader of a follower's panics. Each Rust library has a panic hook of its own.

use super::leader;
use crate::os::{self, copies};
use std::panic::{self, PanicHookInfo};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

/// The hook that ours has replaced. With that here ours takes no memory, which an unloading would lose.
/// Only one thread ever sets it, so none waits.
static PREVIOUS: OnceLock<Hook> = OnceLock::new();

/// An address that is the same for all the copies that share one panic hook.
pub extern "C" fn runtime() -> usize {
    (panic::take_hook as *const ()).addr()
}

/// The panic's message, if it is a text.
pub fn message<'a>(info: &'a PanicHookInfo<'_>) -> Option<&'a str> {
    let payload = info.payload();
    payload.downcast_ref::<&str>().copied().or(payload.downcast_ref().map(String::as_str))
}

/// Call this in a follower when a recording starts.
pub fn pass_on() {
    static HAS_HOOK: AtomicBool = AtomicBool::new(false);
    // Changing the hook during a panic would itself panic.
    if leader::followed().is_none_or(|leader| (leader.runtime)() == runtime())
        || std::thread::panicking()
        || HAS_HOOK.swap(true, Relaxed)
        || can_runtime_outlive_this_copy()
    {
        return;
    }
    let _ = PREVIOUS.set(panic::take_hook());
    panic::set_hook(Box::new(|info| {
        if let Some(leader) = leader::followed() {
            let location = info.location().map(ToString::to_string);
            (leader.panicked)(message(info).into(), location.as_deref().into());
        }
        if let Some(previous) = PREVIOUS.get() {
            previous(info);
        }
    }));
}

/// Rust's runtime may be a library of its own, which would go on calling a hook that is no longer mapped.
fn can_runtime_outlive_this_copy() -> bool {
    let own = (&raw const PREVIOUS).addr();
    os::can_be_unloaded() && copies::file_number(runtime()) != copies::file_number(own)
}
