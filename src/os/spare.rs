//! A value that each thread keeps between two uses, so that the second need not allocate.

use super::exit::FreedAtExit;
use std::cell::Cell;
use std::thread::LocalKey;

/// What the thread-local of a [`Spare`] type holds.
pub struct SpareSlot<T>(FreedAtExit<Cell<Option<T>>>);

impl<T> SpareSlot<T> {
    pub const fn new() -> Self {
        Self(FreedAtExit::new(Cell::new(None)))
    }
}

/// A type of which each thread keeps one value. That is freed when the thread ends.
pub trait Spare: Sized + 'static {
    const SLOT: &'static LocalKey<SpareSlot<Self>>;

    #[inline(always)]
    fn take_spare() -> Option<Self> {
        Self::SLOT.with(|slot| slot.0.take())
    }

    /// Replaces the thread's spare value. If the thread is too far into its exit, or this is a library that
    /// could then no longer be unloaded, the value is [refused](Self::refused).
    #[inline(always)]
    fn keep_as_spare(self) {
        let free = || Self::SLOT.with(|slot| slot.0.disarm().set(None));
        super::with_local(
            Self::SLOT,
            #[inline(always)]
            |slot| {
                if slot.0.is_armed() || !super::can_be_unloaded() && slot.0.arm(free) {
                    slot.0.set(Some(self));
                } else {
                    self.refused();
                }
            },
        );
    }

    fn refused(self) {}
}
