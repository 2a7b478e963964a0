//! Descriptors that a forked child must not keep.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};

const NONE: RawFd = -1;

/// A descriptor, and the [`fingerprint`] that it had. The program may have closed it since.
struct Place(AtomicI32, AtomicU64);

/// A recording needs one or two. A stalled one keeps them after its end, hence the spare ones.
static PLACES: [Place; 32] = [const { Place(AtomicI32::new(NONE), AtomicU64::new(0)) }; 32];

/// Differs for each file or socket that a descriptor could mean.
fn fingerprint(descriptor: RawFd) -> Option<u64> {
    // SAFETY: any bytes are a `stat`, and the call takes any number.
    let status = unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some(status)?
    };
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    Some((status.st_dev as u64).rotate_left(40) ^ status.st_ino as u64)
}

/// Its owner must be a thread that a child will not have, and must [`forget`] it before closing it.
pub fn close_in_children(owner: &impl AsRawFd) {
    extern "C" fn close() {
        for Place(descriptor, known) in &PLACES {
            let descriptor = descriptor.swap(NONE, SeqCst);
            if descriptor != NONE && fingerprint(descriptor) == Some(known.load(SeqCst)) {
                // SAFETY: it is still ours, and its owner is a thread that the child does not have.
                unsafe { libc::close(descriptor) };
            }
        }
    }
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.swap(true, SeqCst) {
        super::system::in_forked_child(close);
    }
    let descriptor = owner.as_raw_fd();
    if let Some((Place(_, known), now)) = replace(NONE, descriptor).zip(fingerprint(descriptor)) {
        known.store(now, SeqCst);
    }
}

pub fn forget(owner: &impl AsRawFd) {
    replace(owner.as_raw_fd(), NONE);
}

fn replace(old: RawFd, new: RawFd) -> Option<&'static Place> {
    PLACES.iter().find(|place| place.0.compare_exchange(old, new, SeqCst, SeqCst).is_ok())
}

/// Has `handler` run in the parent after every later `fork`.
#[cfg(feature = "record")]
pub fn in_forking_parent(handler: extern "C" fn()) {
    // SAFETY: `handler` is a safe function that lives as long as this code.
    unsafe { libc::pthread_atfork(None, Some(handler), None) };
}
