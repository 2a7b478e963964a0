//! Says what a thread waited in, by its system call and the innermost functions of its stack.

use crate::encoding::waits::kind::*;
use crate::os::blocked::SystemCall;
use crate::profile::code::frame::Frame;

/// What the program called, and which kind of wait that is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Blocker {
    pub name: &'static str,
    pub kind: &'static str,
}

const fn blocker(name: &'static str, kind: &'static str) -> Blocker {
    Blocker { name, kind }
}

/// Functions that wait on a futex, each by some parts of its name in lower case. The first that fits counts.
const FUNCTIONS: &[(&[&str], Blocker)] = &[
    (&["pthread_mutex_", "lock"], blocker("pthread_mutex_lock", LOCK)),
    (&["pthread_rwlock_", "rdlock"], blocker("pthread_rwlock_rdlock", LOCK)),
    (&["pthread_rwlock_", "wrlock"], blocker("pthread_rwlock_wrlock", LOCK)),
    (&["__lll_lock_wait_private"], blocker("a lock of libc's", LOCK)),
    (&["pthread_cond_", "wait"], blocker("pthread_cond_wait", CONDITION)),
    (&["pthread_barrier_wait"], blocker("pthread_barrier_wait", CONDITION)),
    (&["pthread_", "join"], JOINING),
    (&["sem_", "wait"], blocker("sem_wait", FUTEX)),
    (&["condvar", "wait"], blocker("Condvar::wait", CONDITION)),
    (&["barrier", "wait"], blocker("Barrier::wait", CONDITION)),
    (&["rwlock", "::read"], blocker("RwLock::read", LOCK)),
    (&["rwlock", "::lock_shared"], blocker("RwLock::read", LOCK)),
    (&["rwlock", "::write"], blocker("RwLock::write", LOCK)),
    (&["rwlock", "::lock_exclusive"], blocker("RwLock::write", LOCK)),
    (&["rwlock", "::wait_for_readers"], blocker("RwLock::write", LOCK)),
    (&["mutex", "::lock"], blocker("Mutex::lock", LOCK)),
    (&["sync::once", "::call"], blocker("Once::call_once", LOCK)),
    (&["sync::mp", "::recv"], blocker("Receiver::recv", CHANNEL)),
    (&["sync::mp", "::send"], blocker("Sender::send", CHANNEL)),
    (&["crossbeam_channel", "::recv"], blocker("Receiver::recv", CHANNEL)),
    (&["crossbeam_channel", "::send"], blocker("Sender::send", CHANNEL)),
    (&["std::", "thread", "::join"], blocker("JoinHandle::join", JOIN)),
    (&["std::thread::scoped::scope"], blocker("thread::scope", JOIN)),
    (&["std::thread", "::park"], blocker("thread::park", PARK)),
];

/// Other waits are made of these, so a caller may say more.
const BUILDING_BLOCKS: [&str; 4] = ["futex", "thread::park", "Condvar::wait", "pthread_join"];

/// How the names start of Rust's standard library, and of the crates that implement locks.
const STANDARD: [&str; 3] = ["std::", "core::", "alloc::"];
const LOCK_CRATES: [&str; 3] = ["parking_lot", "lock_api::", "crossbeam_channel::"];

#[rustfmt::skip]
const SYSTEM_CALLS: &[(&[libc::c_long], Blocker)] = {
    use libc::*;
    &[
        (&[SYS_nanosleep, SYS_clock_nanosleep], blocker("sleep", SLEEP)),
        (&[SYS_read, SYS_readv, SYS_pread64, SYS_preadv], blocker("read", READ)),
        (&[SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg], blocker("recv", READ)),
        (&[SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev], blocker("write", WRITE)),
        (&[SYS_sendto, SYS_sendmsg, SYS_sendmmsg], blocker("send", WRITE)),
        (&[SYS_fsync, SYS_fdatasync, SYS_msync, SYS_syncfs], blocker("fsync", WRITE)),
        (&[SYS_ppoll], blocker("poll", POLL)),
        (&[SYS_pselect6], blocker("select", POLL)),
        (&[SYS_epoll_pwait, SYS_epoll_pwait2], blocker("epoll_wait", POLL)),
        #[cfg(target_arch = "x86_64")]
        (&[SYS_poll], blocker("poll", POLL)),
        #[cfg(target_arch = "x86_64")]
        (&[SYS_select], blocker("select", POLL)),
        #[cfg(target_arch = "x86_64")]
        (&[SYS_epoll_wait], blocker("epoll_wait", POLL)),
        (&[SYS_io_uring_enter], blocker("io_uring_enter", POLL)),
        (&[SYS_accept, SYS_accept4], blocker("accept", POLL)),
        (&[SYS_wait4, SYS_waitid], blocker("waitpid", CHILD)),
        (&[SYS_rt_sigtimedwait, SYS_rt_sigsuspend], blocker("sigwait", SIGNAL)),
        #[cfg(target_arch = "x86_64")]
        (&[SYS_pause], blocker("pause", SIGNAL)),
        (&[SYS_flock], blocker("flock", LOCK)),
        (&[SYS_futex], blocker("futex", FUTEX)),
        (&[SYS_connect], blocker("connect", OTHER)),
        (&[SYS_openat], blocker("open", OTHER)),
        (&[SYS_ioctl], blocker("ioctl", OTHER)),
        (&[SYS_fcntl], blocker("fcntl", OTHER)),
    ]
};

/// glibc has no symbol for the function in which it joins, so only the futex tells.
pub const JOINING: Blocker = blocker("pthread_join", JOIN);

/// By the system call alone.
pub fn of_call(call: Option<&SystemCall>) -> Blocker {
    let Some(call) = call else { return blocker("page fault or stop", PAGE_FAULT) };
    let known = SYSTEM_CALLS.iter().find(|(numbers, _)| numbers.contains(&call.number));
    known.map_or(blocker("system call", OTHER), |(_, blocker)| *blocker)
}

pub fn function_name(frame: &Frame) -> Option<String> {
    match frame {
        Frame::Code { module, address } => module.function_name(*address),
        Frame::MadeUp(name) => Some((*name).to_owned()),
    }
}

pub fn is_in_libc(frame: &Frame) -> bool {
    let Frame::Code { module, .. } = frame else { return false };
    let file = module.path.rsplit('/').next().unwrap_or_default();
    ["libc.so", "libc-", "libpthread", "ld-musl"].iter().any(|start| file.starts_with(start))
}

fn starts_with_any(function: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| function.trim_start_matches('<').starts_with(start))
}

pub fn is_standard(function: &str) -> bool {
    starts_with_any(function, &STANDARD)
}

/// Finds what the program called, and puts that in place of the innermost frames, which carry it out.
/// Those of the standard library stay, since the program's own code may be inlined there.
pub fn name_the_call(mut blocker: Blocker, frames: &mut Vec<Frame>) -> Blocker {
    let names: Vec<String> =
        frames.iter().map(|it| function_name(it).unwrap_or_default()).collect();
    let is_of_library = |depth: usize| {
        let name = &names[depth];
        is_in_libc(&frames[depth])
            || is_standard(name)
            || starts_with_any(name, &LOCK_CRATES)
            || name == "syscall"
            || name.trim_start_matches('_').starts_with("pthread_")
    };
    // Where the system call has a name, libc's functions say no more, except for those further out.
    let mut replaced = usize::from(is_of_library(0) && matches!(frames[0], Frame::Code { .. }));
    for depth in (0..frames.len()).take_while(|&depth| is_of_library(depth)) {
        if !BUILDING_BLOCKS.contains(&blocker.name) {
            break;
        }
        if let Some(found) = by_function(&names[depth]).filter(|it| is_made_of(*it, blocker)) {
            blocker = found;
            replaced = depth + 1;
        }
    }
    while frames.get(replaced).is_some() && starts_with_any(&names[replaced], &LOCK_CRATES) {
        replaced += 1;
    }
    if blocker.name == "system call" && !names[0].is_empty() && names[0] != "syscall" {
        replaced = 0;
    }

    let mut names = names.iter().enumerate();
    frames.retain(|_| names.next().is_some_and(|(at, name)| at >= replaced || is_standard(name)));
    frames.insert(0, Frame::MadeUp(blocker.name));
    blocker
}

fn by_function(name: &str) -> Option<Blocker> {
    // The type arguments may name any other function.
    let name = name.split("::<").next().unwrap_or_default().to_lowercase();
    let fits = |parts: &[&str]| parts.iter().all(|part| name.contains(part));
    FUNCTIONS.iter().find(|(parts, _)| fits(parts)).map(|(_, blocker)| *blocker)
}

/// A scope waits by parking. Any other wait under it is its closure's, which was inlined.
fn is_made_of(outer: Blocker, inner: Blocker) -> bool {
    outer.name != "thread::scope" || matches!(inner.kind, PARK | FUTEX)
}
