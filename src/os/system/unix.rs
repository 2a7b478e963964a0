//! The system calls of Linux, macOS and their relatives.

use std::ffi::CStr;

/// Nanoseconds on the clock that Perfetto's SDK uses, which all processes share. On Linux it counts
/// through a suspend. On macOS it is `mach_absolute_time`, which does not.
#[inline]
pub fn boot_time() -> u64 {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
    #[cfg(target_vendor = "apple")]
    const CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
    #[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    read(CLOCK)
}

pub fn monotonic_time() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// It moves in steps of a few milliseconds, and is several times quicker to read.
#[cfg(has_profiler)]
pub fn coarse_time() -> u64 {
    read(libc::CLOCK_MONOTONIC_COARSE)
}

#[cfg(has_meter)]
pub fn thread_cpu_time() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

#[cfg(target_vendor = "apple")]
pub fn thread_id() -> u32 {
    let mut id = 0;
    // SAFETY: thread 0 is the calling thread, and `id` is valid for the write.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    id as u32
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
pub fn thread_id() -> u32 {
    use std::sync::atomic::{AtomicU32, Ordering};
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// When this process was created, in microseconds.
#[cfg(target_os = "macos")]
pub fn process_start() -> Option<u64> {
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    // SAFETY: zeros are a `proc_bsdinfo`, and the call writes at most the size that it is given.
    unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let written = libc::proc_pidinfo(
            libc::getpid(),
            libc::PROC_PIDTBSDINFO,
            0,
            (&raw mut info).cast(),
            size,
        );
        (written == size).then_some(info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec)
    }
}

/// The system's name for the calling thread, and whether Rust may know a better one.
pub fn thread_name() -> (String, bool) {
    let mut name = [0_u8; 64];
    #[cfg(any(target_os = "linux", target_os = "android"))]
    // SAFETY: the call writes at most 16 bytes.
    unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr())
    };
    #[cfg(target_vendor = "apple")]
    // SAFETY: the call writes at most the length that it is given.
    unsafe {
        libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len())
    };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
    (name.to_string_lossy().into_owned(), may_rust_know_better(name))
}

/// Linux keeps only 15 bytes of a name, and calls the main thread after the program.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn may_rust_know_better(name: &CStr) -> bool {
    // Asking Rust for a thread that it is still starting aborts the process. Rust sets a pthread key
    // to 1 once that is over. Were that to change, names would only be cut short.
    // SAFETY: these C libraries give null for a key that is not in use.
    let is_set = |key| unsafe { libc::pthread_getspecific(key) }.addr() == 1;
    let first_key = if cfg!(target_os = "android") { 1 << 31 } else { 0 };
    let has_started = || (first_key..first_key + 128).any(is_set);
    thread_id() == std::process::id() || name.count_bytes() >= 15 && has_started()
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn may_rust_know_better(name: &CStr) -> bool {
    name.is_empty()
}

/// Has `handler` run in the child of every later `fork`.
pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: `handler` is a safe function that lives as long as this code.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}
