//! A stack whose push and pop take a few instructions each, for a thread's open slices.
//!
//! Under the lowest entry lies a *floor*, whose key is zero. So there is always a top to look at, and
//! a pop needs no test but that of the key.
#![allow(unsafe_code)]

use std::num::NonZeroU64;
use std::ptr::NonNull;

#[derive(Clone, Copy, Default)]
pub struct Entry<T> {
    pub key: u64,
    pub value: T,
}

/// It grows only when it is [told to](Self::set_capacity).
#[repr(C)]
pub struct KeyedStack<T: Copy + Default> {
    /// `top` lies from `floor` to `last`, which are the ends of a boxed slice.
    top: NonNull<Entry<T>>,
    last: NonNull<Entry<T>>,
    floor: NonNull<Entry<T>>,
}

// SAFETY: it owns its entries, as a vector does.
unsafe impl<T: Copy + Default + Send> Send for KeyedStack<T> {}

impl<T: Copy + Default> Default for KeyedStack<T> {
    /// It has no room.
    fn default() -> Self {
        Self::with(&[], 0)
    }
}

impl<T: Copy + Default> KeyedStack<T> {
    fn with(entries: &[Entry<T>], capacity: usize) -> Self {
        let mut memory = vec![Entry::default(); 1 + capacity].into_boxed_slice();
        memory[1..][..entries.len()].copy_from_slice(entries);
        let floor: NonNull<Entry<T>> = NonNull::from(Box::leak(memory)).cast();
        // SAFETY: the copy has shown that both lie in the memory.
        unsafe { Self { top: floor.add(entries.len()), last: floor.add(capacity), floor } }
    }

    /// It must be at least the length.
    pub fn set_capacity(&mut self, capacity: usize) {
        *self = Self::with(self.entries(), capacity);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        // SAFETY: both lie in the memory, in this order.
        unsafe { self.top.offset_from_unsigned(self.floor) }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.top == self.last
    }

    /// Lowest first.
    #[inline(always)]
    pub fn entries(&self) -> &[Entry<T>] {
        // SAFETY: this many follow the floor, and all of the memory is initialized.
        unsafe { std::slice::from_raw_parts(self.floor.add(1).as_ptr(), self.len()) }
    }

    #[inline(always)]
    pub fn has_on_top(&self, key: NonZeroU64) -> bool {
        // SAFETY: `top` lies in the memory.
        unsafe { self.top.as_ref() }.key == key.get()
    }

    /// If there is room and `confirm` returns true, pushes what `make` gives. That gets the value on top,
    /// or the floor's.
    #[inline(always)]
    pub fn try_push(
        &mut self,
        key: NonZeroU64,
        confirm: impl FnOnce() -> bool,
        make: impl FnOnce(&mut T) -> T,
    ) -> bool {
        if self.is_full() || !confirm() {
            return false;
        }
        let mut top = self.top;
        // SAFETY: `top` lies in the memory, and is not its last entry.
        unsafe {
            let value = make(&mut top.as_mut().value);
            top.add(1).write(Entry { key: key.get(), value });
            self.top = top.add(1);
        }
        true
    }

    /// If the top has this key, calls `confirm`, and pops if that returns true.
    #[inline(always)]
    pub fn try_pop(&mut self, key: NonZeroU64, confirm: impl FnOnce() -> bool) -> bool {
        let top = self.top;
        let pops = self.has_on_top(key) && confirm();
        if pops {
            // SAFETY: the floor's key stays zero, so the top is above it.
            self.top = unsafe { top.sub(1) };
        }
        pops
    }

    /// If the top has the key `old`, calls `make`, and puts what that gives in its place.
    #[inline(always)]
    pub fn try_replace(
        &mut self,
        old: NonZeroU64,
        key: NonZeroU64,
        make: impl FnOnce() -> Option<T>,
    ) -> bool {
        let top = self.top;
        let Some(value) = (if self.has_on_top(old) { make() } else { None }) else { return false };
        // SAFETY: `top` lies in the memory. It has a key, so it is not the floor.
        unsafe { top.write(Entry { key: key.get(), value }) };
        true
    }

    /// Takes out one entry, and moves those above it down.
    pub fn remove(&mut self, position: usize) {
        let above = self.entries()[position..].len().checked_sub(1).expect("no such entry");
        // SAFETY: the entry exists, and this many lie above it.
        unsafe {
            let place = self.floor.add(1 + position);
            place.copy_from(place.add(1), above);
            self.top = self.top.sub(1);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        // SAFETY: this is not above the top.
        self.top = unsafe { self.floor.add(len.min(self.len())) };
    }
}

impl<T: Copy + Default> Drop for KeyedStack<T> {
    fn drop(&mut self) {
        // SAFETY: these are the ends of the box that `with` leaked.
        unsafe {
            let len = 1 + self.last.offset_from_unsigned(self.floor);
            drop(Box::from_raw(NonNull::slice_from_raw_parts(self.floor, len).as_ptr()));
        }
    }
}

#[test]
fn it_behaves_as_a_vector_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut stack, mut model, mut capacity) = (KeyedStack::<u64>::default(), Vec::new(), 0);
    for step in 1..if cfg!(miri) { 300 } else { 5_000 } {
        let key = |number| NonZeroU64::new(number).unwrap();
        match random.u8(..12) {
            0..6 => {
                assert_eq!(stack.try_push(key(step), || true, |_| !step), model.len() < capacity);
                model.extend((model.len() < capacity).then_some(step));
            }
            6..9 => {
                assert!(!stack.try_pop(key(step), || true));
                let top = model.pop();
                assert_eq!(stack.try_pop(key(top.unwrap_or(1)), || true), top.is_some());
            }
            9 if !model.is_empty() => {
                let position = random.usize(..model.len());
                stack.remove(position);
                model.remove(position);
            }
            10 => {
                let len = random.usize(..30);
                stack.truncate(len);
                model.truncate(len);
            }
            _ => {
                capacity = model.len() + random.usize(..6);
                stack.set_capacity(capacity);
            }
        }
        let found = stack.entries().iter().map(|it| (it.key, !it.value));
        assert!(found.eq(model.iter().map(|&it| (it, it))), "at step {step}");
    }
}
