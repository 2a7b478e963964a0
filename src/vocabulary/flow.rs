//! Flows: arrows between events.

use crate::os;
use std::cell::Cell;

/// A chain of arrows between events, which may be on any threads, tracks and processes.
///
/// The earliest event that carries a flow starts it, and each later one gets an arrow from the one
/// before. For a fan-out or fan-in, use one flow for each arrow.
///
/// ```
/// use trackevent::Flow;
///
/// let request = Flow::new();
/// let header = request.id(); // Send this along, and in the other process:
/// assert_eq!(Flow::from_id(header), request);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flow(u64);

impl Flow {
    /// A flow with a fresh, random id.
    #[inline]
    #[expect(clippy::new_without_default, reason = "no two calls give the same value")]
    pub fn new() -> Self {
        thread_local!(static LAST: Cell<(u32, u64)> = const { Cell::new((0, 0)) });
        let generation = os::fork_generation();
        let id = match LAST.get() {
            (owner, last) if owner == generation => last.wrapping_add(1),
            _ => os::random(),
        };
        LAST.set((generation, id));
        Self(id)
    }

    /// The flow with this id, which is written as given.
    pub const fn from_id(id: u64) -> Self {
        Self(id)
    }

    /// The id, for [`from_id`](Self::from_id) in another process.
    pub const fn id(self) -> u64 {
        self.0
    }
}

/// What one event does with one flow.
#[derive(Clone, Copy, Debug)]
pub struct FlowStep {
    pub(crate) flow: Option<Flow>,
    pub(crate) is_last: bool,
}

impl FlowStep {
    #[doc(hidden)]
    #[inline]
    pub fn new(flow: impl Into<Option<Flow>>, is_last: bool) -> Self {
        Self { flow: flow.into(), is_last }
    }
}
