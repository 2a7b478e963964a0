//! Decides which of the wakes on a futex ended a wait.
//!
//! A wake names a futex and no thread. It may have woken another waiter, or have come after this one
//! had been woken and before it got a CPU. So the wakes are compared with the time at which the thread
//! became runnable, which the threads' states estimate.

use crate::os::stack::StackCopy;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How much too early a good estimate can be.
const ESTIMATE_ERROR_NANOS: u64 = 20_000;
/// A wake this close to the estimate agrees with it.
const NEAR_NANOS: u64 = 1_000_000;
/// The estimate cannot tell apart two wakes that are this close to each other.
const RIVAL_NANOS: u64 = 100_000;
/// A wake that is this much before the estimate did not end the wait.
const TOO_EARLY_NANOS: u64 = 50_000_000;

/// A thread has woken those who wait on a futex.
pub struct Wake {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    /// The futex is somewhere in these.
    pub addresses: Range<u64>,
    pub stack: StackCopy,
    wakes_one: bool,
    /// Whether it woke one thread, and we know which.
    is_used: AtomicBool,
}

impl Wake {
    pub fn new(
        time: u64,
        pid: u32,
        tid: u32,
        addresses: Range<u64>,
        wakes_one: bool,
        stack: StackCopy,
    ) -> Self {
        Self { time, pid, tid, addresses, stack, wakes_one, is_used: AtomicBool::new(false) }
    }
}

/// How a wait ended.
pub struct Ending {
    /// When the thread became runnable, or else when it got a CPU.
    pub woken: u64,
    /// Whether that is the former. The kernel's figure is gone if the thread has exited since.
    pub is_estimated: bool,
    pub has_timeout: bool,
}

/// The wake that ended a wait, and whether that is certain. `wakes` are those on its futex until the
/// thread got a CPU, in order. `has_heard_since` says whether none can be missing from a time on.
pub fn choose(
    wakes: &[Arc<Wake>],
    Ending { woken, is_estimated, has_timeout }: Ending,
    has_heard_since: impl Fn(u64) -> bool,
) -> Option<(&Wake, bool)> {
    let could_be =
        |wake: &&Wake| !wake.is_used.load(Relaxed) && wake.time + TOO_EARLY_NANOS > woken;
    let candidates: Vec<&Wake> = wakes.iter().map(Arc::as_ref).filter(could_be).collect();
    let last_in_time = candidates.iter().rfind(|it| it.time <= woken + ESTIMATE_ERROR_NANOS);
    let chosen = *last_in_time.or(candidates.first())?;
    let rivals_within = if is_estimated { RIVAL_NANOS } else { u64::MAX };

    let mut rivals = candidates.iter().filter(|it| it.tid != chosen.tid);
    let is_heard = has_heard_since(chosen.time.min(woken));
    let is_certain = if last_in_time.is_some() && chosen.time.abs_diff(woken) < NEAR_NANOS {
        is_heard && !rivals.any(|it| it.time.abs_diff(chosen.time) < rivals_within)
    } else if is_heard {
        !has_timeout && rivals.next().is_none()
    } else {
        return None;
    };
    chosen.is_used.store(chosen.wakes_one && is_certain, Relaxed);
    Some((chosen, is_certain))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes the time in microseconds and the thread of each wake.
    fn wakes(all: &[(u64, u32)]) -> Vec<Arc<Wake>> {
        let stack = || StackCopy {
            instruction: 0,
            stack_pointer: 0,
            frame_pointer: 0,
            link: 0,
            bytes: Vec::new(),
        };
        let wake =
            |&(micros, tid): &(u64, u32)| Wake::new(micros * 1000, 1, tid, 0..1, true, stack());
        all.iter().map(wake).map(Arc::new).collect()
    }

    fn waker(wakes: &[Arc<Wake>], micros: u64, has_timeout: bool) -> Option<(u32, bool)> {
        let ending = Ending { woken: micros * 1000, is_estimated: true, has_timeout };
        choose(wakes, ending, |_| true).map(|(wake, is_certain)| (wake.tid, is_certain))
    }

    #[test]
    fn a_waker_is_certain_only_if_nothing_else_can_have_ended_the_wait() {
        let later_ones_came_too_late = wakes(&[(1_000, 7), (1_500, 8), (3_000, 9)]);
        assert_eq!(waker(&later_ones_came_too_late, 1_010, false), Some((7, true)));
        assert_eq!(waker(&wakes(&[(1_000, 7), (1_030, 8)]), 1_040, false), Some((8, false)));
        assert_eq!(waker(&wakes(&[(1_000, 7)]), 9_000, false), Some((7, true)));
        assert_eq!(waker(&wakes(&[(1_000, 7)]), 9_000, true), Some((7, false)));
        assert_eq!(waker(&wakes(&[(1_000, 7)]), 900_000, true), None);

        let ending = || Ending { woken: 9_000_000, is_estimated: false, has_timeout: false };
        assert!(choose(&wakes(&[(1_000, 7)]), ending(), |_| false).is_none());
        let either_may_be = wakes(&[(1_000, 7), (8_900, 8)]);
        assert!(!choose(&either_may_be, ending(), |_| true).unwrap().1);
    }

    #[test]
    fn a_wake_of_one_thread_ends_one_wait() {
        let handed_on = wakes(&[(1_000, 7), (1_050, 8)]);
        assert_eq!(waker(&handed_on[..1], 1_010, false), Some((7, true)));
        assert_eq!(waker(&handed_on, 1_060, false), Some((8, true)));
        assert_eq!(waker(&handed_on, 1_070, true), None);
    }
}
