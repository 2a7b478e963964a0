//! Which slice each `end!` of a track belongs to.

use crate::vocabulary::limits::MAX_OPEN_SLICES;

/// A recorded `begin!` that awaits its `end!`.
struct Entry<S> {
    slice: S,
    /// Later `begin!`s that were not recorded. Their `end!`s come first.
    unrecorded: u64,
}

/// The `begin!`s of a track, outermost first. `S` names a slice.
pub struct Begun<S>(Vec<Entry<S>>);

impl<S> Default for Begun<S> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<S: Copy> Begun<S> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_OPEN_SLICES
    }

    /// The innermost that was recorded.
    pub fn innermost(&self) -> Option<S> {
        self.0.last().map(|entry| entry.slice)
    }

    /// Notes a `begin!`, with its slice if it was recorded.
    #[inline(always)]
    pub fn push(&mut self, slice: Option<S>) {
        match (slice, self.0.last_mut()) {
            (Some(slice), _) => self.0.push(Entry { slice, unrecorded: 0 }),
            (None, Some(outer)) => outer.unrecorded += 1,
            // With no recorded `begin!` around it, there is nothing that its `end!` could wrongly close.
            (None, None) => {}
        }
    }

    /// Notes a recorded `begin!`, if that needs no more memory and `open` succeeds.
    #[inline(always)]
    pub fn try_push(&mut self, slice: S, open: impl FnOnce() -> bool) -> bool {
        let is_open = self.0.len() < self.0.capacity() && !self.is_full() && open();
        if is_open {
            self.0.push(Entry { slice, unrecorded: 0 });
        }
        is_open
    }

    /// Notes an `end!`, if its `begin!` was recorded and `close` succeeds.
    #[inline(always)]
    pub fn try_pop(&mut self, close: impl FnOnce(S) -> bool) -> bool {
        let Some(&Entry { slice, unrecorded: 0 }) = self.0.last() else { return false };
        close(slice) && self.0.pop().is_some()
    }

    /// As [`peek`](Self::peek), for a `next!` that puts its own slice in that place.
    #[inline(always)]
    pub fn peek_mut(&mut self) -> Option<&mut S> {
        self.0.last_mut().filter(|entry| entry.unrecorded == 0).map(|entry| &mut entry.slice)
    }

    /// The slice that the next `end!` belongs to, if it was recorded.
    #[inline(always)]
    pub fn peek(&self) -> Option<S> {
        self.0.last().filter(|entry| entry.unrecorded == 0).map(|entry| entry.slice)
    }

    /// Notes an `end!`, and returns its slice if that was recorded.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<S> {
        let innermost = self.0.last_mut()?;
        if innermost.unrecorded > 0 {
            innermost.unrecorded -= 1;
            return None;
        }
        self.0.pop().map(|entry| entry.slice)
    }

    /// A slice that was ended early may never get its `end!`, and must not use up the limit. From
    /// now on it counts as not recorded.
    #[cold]
    pub fn keep_only(&mut self, is_open: impl Fn(S) -> bool) {
        for entry in std::mem::take(&mut self.0) {
            if is_open(entry.slice) {
                self.0.push(entry);
            } else if let Some(outer) = self.0.last_mut() {
                outer.unrecorded += 1 + entry.unrecorded;
            }
        }
    }
}
