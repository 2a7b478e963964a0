//! The open slices of one uuid, which Perfetto ends from the innermost out.

use crate::recording::tap::SliceKey;
use crate::vocabulary::limits::MAX_OPEN_SLICES;

#[derive(Clone, Copy)]
pub struct Frame {
    pub opened: SliceKey,
    pub start: u64,
    /// No slice inside it began before this. It can end before then, or after the last has ended.
    pub childless_until: u64,
}

#[derive(Default)]
#[repr(C)]
pub struct Stack {
    /// The first `depth` are open: outermost first, which is also the order of `opened`. There are
    /// never more than [`MAX_OPEN_SLICES`], so one test tells that a push is allowed and has room.
    frames: Box<[Frame]>,
    depth: usize,
    /// The latest begin or end. A begin before it could split a finished slice.
    pub last: u64,
}

impl Stack {
    #[inline(always)]
    pub fn open(&self) -> &[Frame] {
        &self.frames[..self.depth]
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    #[inline(always)]
    pub fn has_depth_left(&self) -> bool {
        self.depth < MAX_OPEN_SLICES
    }

    /// Whether a slice can begin at `time`, inside all that are open.
    #[inline(always)]
    pub fn takes_begin(&self, time: u64) -> bool {
        time >= self.last && self.has_depth_left()
    }

    #[inline(always)]
    pub fn is_innermost(&self, opened: SliceKey) -> bool {
        self.frames.get(self.depth.wrapping_sub(1)).is_some_and(|frame| frame.opened == opened)
    }

    pub fn position(&self, opened: SliceKey) -> Option<usize> {
        self.open().binary_search_by_key(&opened, |frame| frame.opened).ok()
    }

    /// Opens a slice if it can begin at `start`, the stack need not grow, and `write` succeeds.
    #[inline(always)]
    pub fn try_push(&mut self, opened: SliceKey, start: u64, write: impl FnOnce() -> bool) -> bool {
        let depth = self.depth;
        let Some((frame, outer)) = self.frames.get_mut(..=depth).and_then(<[_]>::split_last_mut)
        else {
            return false;
        };
        if start < self.last || !write() {
            return false;
        }
        *frame = Frame { opened, start, childless_until: u64::MAX };
        if let Some(parent) = outer.last_mut() {
            parent.childless_until = parent.childless_until.min(start);
        }
        (self.depth, self.last) = (depth + 1, start);
        true
    }

    /// Ends a slice if it is the innermost, can end at `end`, and `write` succeeds.
    #[inline(always)]
    pub fn try_pop(&mut self, opened: SliceKey, end: u64, write: impl FnOnce() -> bool) -> bool {
        let depth = self.depth;
        let is_done = self.is_innermost(opened) && end >= self.last && write();
        if is_done {
            (self.depth, self.last) = (depth - 1, end);
        }
        is_done
    }

    /// Makes room for a push, unless the stack is as deep as it may get.
    #[inline(always)]
    pub fn reserve(&mut self) {
        if self.depth == self.frames.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let unused = Frame { opened: SliceKey::MAX, start: 0, childless_until: 0 };
        let mut frames = std::mem::take(&mut self.frames).into_vec();
        frames.resize((4 * frames.len()).clamp(2, MAX_OPEN_SLICES), unused);
        self.frames = frames.into();
    }

    /// Takes out one slice, and leaves those inside it open.
    pub fn remove(&mut self, position: usize) {
        self.frames.copy_within(position + 1..self.depth, position);
        self.depth -= 1;
    }

    /// Takes out one slice, and those inside it.
    pub fn truncate(&mut self, position: usize) {
        self.depth = position;
    }
}
