//! A list that allocates only for more values than most events have.

use std::mem::MaybeUninit;

const FEW: usize = 12;

pub struct FewValues<T: Copy> {
    first: [MaybeUninit<T>; FEW],
    len: usize,
    /// Has all of them, once there are more than [`FEW`].
    all: Vec<T>,
}

impl<T: Copy> FewValues<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { first: [MaybeUninit::uninit(); FEW], len: 0, all: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) {
        match self.first.get_mut(self.len) {
            Some(place) => {
                place.write(value);
                self.len += 1;
            }
            None => self.push_on_heap(value),
        }
    }

    #[cold]
    fn push_on_heap(&mut self, value: T) {
        if self.all.is_empty() {
            self.all = self.as_slice().to_vec();
        }
        self.all.push(value);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        if !self.all.is_empty() {
            return &self.all;
        }
        // SAFETY: `push` has written the first `len`.
        unsafe { std::slice::from_raw_parts(self.first.as_ptr().cast(), self.len) }
    }
}
