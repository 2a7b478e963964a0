//! The open slices of one uuid, which Perfetto ends from the innermost out.

use crate::buffer::keyed_stack::KeyedStack;
use crate::recording::tap::SliceKey;
use crate::vocabulary::limits::MAX_OPEN_SLICES;

/// An open slice.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub start: u64,
    /// No slice inside it began before this. It can end before then, or after the last has ended.
    pub childless_until: u64,
}

#[derive(Default)]
#[repr(C)]
pub struct Stack {
    /// The latest begin or end. A begin before it could split a finished slice.
    pub last: u64,
    /// Outermost first, which is also the order of their keys. It never has room for more than
    /// [`MAX_OPEN_SLICES`], so one test tells that a push is allowed and fits.
    frames: KeyedStack<Frame>,
}

impl Stack {
    /// The slice at this depth, counted from zero.
    pub fn at(&self, position: usize) -> (SliceKey, Frame) {
        let entry = self.frames.entries()[position];
        (SliceKey::new(entry.key).expect("only the floor has no key"), entry.value)
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    #[inline(always)]
    pub fn has_depth_left(&self) -> bool {
        !self.frames.is_full() || self.depth() < MAX_OPEN_SLICES
    }

    /// Whether a slice can begin at `time`, inside all that are open.
    #[inline(always)]
    pub fn takes_begin(&self, time: u64) -> bool {
        time >= self.last && self.has_depth_left()
    }

    #[inline(always)]
    pub fn is_innermost(&self, key: SliceKey) -> bool {
        self.frames.has_on_top(key)
    }

    pub fn position(&self, key: SliceKey) -> Option<usize> {
        self.frames.entries().binary_search_by_key(&key.get(), |entry| entry.key).ok()
    }

    /// Opens a slice if it can begin at `start`, the stack need not grow, and `write` succeeds.
    #[inline(always)]
    pub fn try_push(&mut self, key: SliceKey, start: u64, write: impl FnOnce() -> bool) -> bool {
        start >= self.last && self.try_push_latest(key, start, write)
    }

    /// As [`try_push`](Self::try_push), for a `write` that itself fails if any event was later.
    #[inline(always)]
    pub fn try_push_latest(
        &mut self,
        key: SliceKey,
        start: u64,
        write: impl FnOnce() -> bool,
    ) -> bool {
        self.frames.try_push(
            key,
            write,
            #[inline(always)]
            |parent| {
                self.last = start;
                parent.childless_until = parent.childless_until.min(start);
                Frame { start, childless_until: u64::MAX }
            },
        )
    }

    /// Ends a slice if it is the innermost, can end at `end`, and `write` succeeds.
    #[inline(always)]
    pub fn try_pop(&mut self, key: SliceKey, end: u64, write: impl FnOnce() -> bool) -> bool {
        end >= self.last && self.try_pop_latest(key, end, write)
    }

    /// As [`try_pop`](Self::try_pop), for a `write` that itself fails if any event was later.
    #[inline(always)]
    pub fn try_pop_latest(
        &mut self,
        key: SliceKey,
        end: u64,
        write: impl FnOnce() -> bool,
    ) -> bool {
        let is_done = self.frames.try_pop(key, write);
        if is_done {
            self.last = end;
        }
        is_done
    }

    /// Ends the innermost slice and opens another in its place, both `now`, for a `write` that itself fails
    /// if any event was later.
    #[inline(always)]
    pub fn try_replace_latest(
        &mut self,
        key: SliceKey,
        now: SliceKey,
        write: impl FnOnce() -> bool,
    ) -> bool {
        self.frames.try_replace(
            key,
            now,
            #[inline(always)]
            || {
                write().then_some(())?;
                self.last = now.get();
                Some(Frame { start: now.get(), childless_until: u64::MAX })
            },
        )
    }

    /// Makes room for a push, unless the stack is as deep as it may get.
    #[inline(always)]
    pub fn reserve(&mut self) {
        if self.frames.is_full() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.frames.set_capacity((4 * self.depth()).clamp(2, MAX_OPEN_SLICES));
    }

    /// Takes out one slice, and leaves those inside it open.
    pub fn remove(&mut self, position: usize) {
        self.frames.remove(position);
    }

    /// Takes out one slice, and those inside it.
    pub fn truncate(&mut self, position: usize) {
        self.frames.truncate(position);
    }
}
