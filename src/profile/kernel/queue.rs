//! What waits for the unwinder: samples, with the changes to the code in their order among them.

use super::ticks::Moment;
use crate::os::stack::StackCopy;
use crate::profile::code::unwinder::CodeChange;
use crate::profile::waits::report::Report;

/// Past this many bytes of stacks, a sample keeps only its innermost function. So when the unwinder
/// is behind, the shares of the functions themselves stay right.
const MAX_STACK_BYTES: usize = 32 << 20;
/// Past this many entries, samples are lost.
const MAX_ENTRIES: usize = 1 << 18;

pub enum Work {
    /// With the pid.
    Code(u32, CodeChange),
    Sample(Sample),
    Wait(Report),
}

/// Stands for one period of a thread's running time.
pub struct Sample {
    pub at: Moment,
    /// The name of a made-up frame, which goes inside those of the stack.
    pub innermost: Option<&'static str>,
    pub stack: Option<StackCopy>,
}

#[derive(Default)]
pub struct Queue {
    pub work: Vec<Work>,
    /// How many records were lost, here or in the kernel.
    pub lost: u64,
    stack_bytes: usize,
}

impl Queue {
    pub fn add_change(&mut self, pid: u32, change: CodeChange) {
        self.work.push(Work::Code(pid, change));
    }

    pub fn add_sample(&mut self, mut sample: Sample) {
        if self.work.len() >= MAX_ENTRIES {
            self.lost += 1;
            return;
        }
        self.admit(sample.stack.as_mut());
        self.work.push(Work::Sample(sample));
    }

    /// Puts it ahead of its process's end, if that is among the entries from `batch_start` on.
    pub fn add_wait(&mut self, mut report: Report, batch_start: usize) {
        self.admit(report.stack_mut());
        let is_end =
            |it: &Work| matches!(it, Work::Code(pid, CodeChange::Gone) if *pid == report.pid);
        let end = self.work[batch_start..].iter().position(is_end);
        self.work.insert(end.map_or(self.work.len(), |it| batch_start + it), Work::Wait(report));
    }

    fn admit(&mut self, stack: Option<&mut StackCopy>) {
        if let Some(stack) = stack {
            if self.stack_bytes > MAX_STACK_BYTES {
                stack.bytes = Vec::new();
            }
            self.stack_bytes += stack.bytes.len();
        }
    }

    /// Whether not even changes to the code should be added.
    pub fn is_overfull(&self) -> bool {
        self.work.len() >= 2 * MAX_ENTRIES
    }
}
