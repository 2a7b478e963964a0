//! The open slices of one uuid, which Perfetto ends from the innermost out.

use crate::vocabulary::limits::MAX_OPEN_SLICES;
use std::num::NonZeroU64;

/// The clock's reading when a slice was opened. No other slice of its track has the same, so this
/// names the slice. Unless the caller gave a time, it is also the slice's start.
pub type Opened = NonZeroU64;

#[derive(Clone, Copy)]
pub struct Frame {
    pub opened: Opened,
    pub start: u64,
    /// When the first slice inside it began. It can end before that, or after the last has ended.
    pub first_child: Option<u64>,
}

#[derive(Default)]
#[repr(C)]
pub struct Stack {
    /// Outermost first, which is also the order of `opened`.
    pub frames: Vec<Frame>,
    /// The latest begin or end. A begin before it could split a finished slice.
    pub last: u64,
}

impl Stack {
    #[inline(always)]
    pub fn has_depth_left(&self) -> bool {
        self.frames.len() < MAX_OPEN_SLICES
    }

    /// Whether a slice can begin at `time`, inside all that are open.
    #[inline(always)]
    pub fn takes_begin(&self, time: u64) -> bool {
        time >= self.last && self.has_depth_left()
    }

    /// Whether the slice can end at `time` and disturb no other.
    #[inline(always)]
    pub fn takes_end(&self, opened: Opened, time: u64) -> bool {
        self.is_innermost(opened) && time >= self.last
    }

    #[inline(always)]
    pub fn is_innermost(&self, opened: Opened) -> bool {
        self.frames.last().is_some_and(|frame| frame.opened == opened)
    }

    pub fn position(&self, opened: Opened) -> Option<usize> {
        self.frames.binary_search_by_key(&opened, |frame| frame.opened).ok()
    }

    #[inline(always)]
    pub fn push(&mut self, opened: Opened, start: u64) {
        if let Some(parent) = self.frames.last_mut() {
            parent.first_child.get_or_insert(start);
        }
        self.frames.push(Frame { opened, start, first_child: None });
        self.last = start;
    }

    #[inline(always)]
    pub fn pop(&mut self, end: u64) {
        self.frames.pop();
        self.last = end;
    }
}
