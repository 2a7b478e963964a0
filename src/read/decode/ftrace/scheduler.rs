//! Follows the scheduler's events in order of time, and says when each thread changes its state.

use super::happening::Happening;
use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum::{self, *};
use crate::vocabulary::hash::KeyMap;

#[derive(Default)]
pub struct Scheduler {
    /// The thread that each CPU runs, where that is known.
    running: KeyMap<u32>,
    states: KeyMap<TaskStateEnum>,
}

impl Scheduler {
    /// Returns the threads whose states change, each with its new one.
    pub fn follow(&mut self, cpu: u32, happening: Happening<'_>) -> Vec<(u32, TaskStateEnum)> {
        let state_of = |thread: u32| self.states.get(&thread.into()).copied().unwrap_or_default();
        let mut changes = Vec::new();
        match happening {
            Happening::Switch { previous, state, next } => {
                let last = self.running.insert(cpu.into(), next);
                changes.extend(previous.or(last).map(|thread| (thread, left_in(state))));
                changes.push((next, TaskStateRunning));
            }
            // A thread can be woken before it has left its CPU.
            Happening::Waking(thread) if state_of(thread) != TaskStateRunning => {
                changes.push((thread, TaskStateRunnable));
            }
            Happening::Waking(_) => {}
            // This finds a thread that has been running since before the trace began.
            Happening::Marker { thread, .. } => {
                self.running.insert(cpu.into(), thread);
                changes.push((thread, TaskStateRunning));
            }
            Happening::Loss => {
                let last = self.running.remove(&cpu.into());
                changes.extend(last.map(|thread| (thread, TaskStateUnknown)));
            }
        }
        changes.retain(|&(thread, state)| self.states.insert(thread.into(), state) != Some(state));
        changes
    }
}

/// Takes the kernel's flags. Those above the low byte say that the thread was preempted.
fn left_in(flags: u64) -> TaskStateEnum {
    const UNINTERRUPTIBLE: u8 = 0x02;
    const DEAD_OR_ZOMBIE: u8 = 0x30;
    match flags as u8 {
        0 => TaskStateRunnable,
        flags if flags & DEAD_OR_ZOMBIE != 0 => TaskStateDead,
        flags if flags & UNINTERRUPTIBLE != 0 => TaskStateUninterruptibleSleep,
        _ => TaskStateInterruptibleSleep,
    }
}
