//! Keeps this code mapped, if it is part of a library that the host may unload.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static STAYS: AtomicBool = AtomicBool::new(false);

/// Whether this is known to be a library that a `dlclose` would unmap. Such a copy keeps nothing for
/// later that it can do without: the memory would be lost, or the copy would have to [`stay_loaded`].
pub fn can_be_unloaded() -> bool {
    static IS_LIBRARY: AtomicBool = AtomicBool::new(false);
    if !STAYS.load(Relaxed) && !IS_LIBRARY.load(Relaxed) {
        match super::copies::file_number((&raw const STAYS).addr()) {
            Some(0) => STAYS.store(true, Relaxed),
            Some(_) => IS_LIBRARY.store(true, Relaxed),
            None => return false,
        }
    }
    !STAYS.load(Relaxed)
}

/// Call this before giving the system an address in this code that outlives the call: a signal handler,
/// a thread, or a thread's destructor. A later `dlclose` then succeeds, but unmaps nothing.
#[cfg(all(unix, not(miri)))]
pub fn stay_loaded() {
    let file_of = |address: *const libc::c_void| {
        // SAFETY: zeros are a `Dl_info`, and the call only looks the address up.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut info) != 0).then_some(info)
        }
    };
    if STAYS.load(Relaxed) {
        return;
    }
    // The program itself is never unloaded, and its name would be looked up as that of a library.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    // SAFETY: the call only reads what the kernel has told the process.
    let program = file_of(unsafe { libc::getauxval(libc::AT_PHDR) } as *const libc::c_void);
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    let program: Option<libc::Dl_info> = None;
    if let Some(own) = file_of(stay_loaded as *const libc::c_void)
        && program.is_none_or(|program| program.dli_fbase != own.dli_fbase)
    {
        // SAFETY: the name is the loader's own. No file is loaded, so no constructor runs. The handle
        // is never closed.
        unsafe { libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    }
    STAYS.store(true, Relaxed);
}

/// Windows has no signal handlers, and runs no destructor of a library that it has unloaded.
#[cfg(not(all(unix, not(miri))))]
pub fn stay_loaded() {}
