//! What the reader has found out about a wait, on its way to the writer.

use crate::os::blocked::Blocked;
use crate::os::stack::StackCopy;

/// Each thread's reports alternate, starting with a begin.
pub struct Report {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub step: Step,
}

pub enum Step {
    /// `None` if no look at the thread came in time.
    Began(Option<Look>),
    Ended(Option<Waker>),
    /// The wait may have gone on, but the profile knows no more of it.
    Unfinished,
}

/// What a look at a blocked thread found.
pub struct Look {
    pub blocked: Blocked,
    /// When the look was over.
    pub time: u64,
    /// Whether the thread waits for another to exit.
    pub is_join: bool,
}

/// A thread of the same process, which ended a wait at the report's time.
pub struct Waker {
    pub tid: u32,
    pub name: String,
    /// `None` if it ended the wait by exiting.
    pub stack: Option<StackCopy>,
    pub is_certain: bool,
    /// When the waiter got a CPU.
    pub resumed: u64,
}

impl Report {
    pub fn stack_mut(&mut self) -> Option<&mut StackCopy> {
        match &mut self.step {
            Step::Began(look) => look.as_mut().map(|look| &mut look.blocked.stack),
            Step::Ended(waker) => waker.as_mut()?.stack.as_mut(),
            Step::Unfinished => None,
        }
    }
}
