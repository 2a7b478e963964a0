//! Reads the arguments of the system call with which threads wait for each other.

use crate::os::blocked::SystemCall;

/// What Rust's and glibc's mutexes hold while a thread waits for them.
const CONTENDED_MUTEX: u32 = 2;
/// Rust's `RwLock` holds at least this while a reader waits. A parked thread waits on `u32::MAX`.
const READERS_WAITING: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub struct FutexWait {
    pub address: u64,
    pub has_timeout: bool,
    /// What the futex held when the wait began.
    value: u32,
    is_private: bool,
}

fn command(operation: u64) -> i32 {
    operation as i32 & libc::FUTEX_CMD_MASK
}

impl FutexWait {
    pub fn of(call: &SystemCall) -> Option<Self> {
        let [address, operation, value, timeout, ..] = call.arguments;
        let is_wait = matches!(command(operation), libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET);
        (call.number == libc::SYS_futex && is_wait).then_some(Self {
            address,
            has_timeout: timeout != 0,
            value: value as u32,
            is_private: operation as i32 & libc::FUTEX_PRIVATE_FLAG != 0,
        })
    }

    /// glibc joins a thread by waiting on a word with its id, which the kernel clears at its exit.
    /// So this is a join if a thread of the same process has the id that is returned.
    pub fn joined_tid(&self) -> Option<u32> {
        (!self.is_private).then_some(self.value)
    }

    /// A guess, which decides only whose waker is worth more of the allowance.
    pub fn seems_a_lock(&self) -> bool {
        self.value == CONTENDED_MUTEX || (READERS_WAITING..u32::MAX).contains(&self.value)
    }
}

/// Whether a system call wakes the threads that wait on the futex in its first argument.
pub fn is_wake(number: u64, operation: u64) -> bool {
    number == libc::SYS_futex as u64
        && matches!(command(operation), libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET)
}
