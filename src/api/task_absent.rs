//! Stands in for `task.rs` in a build without the `record` feature, where `.traced` does nothing.

use crate::vocabulary::annotation::Arg;
use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll};

#[derive(Debug)]
pub struct Task;

impl Task {
    #[inline]
    pub fn announced(_: impl Into<Cow<'static, str>>) -> Self {
        Self
    }

    #[inline]
    pub fn add(&mut self, _: Arg<'_>) {}

    #[inline]
    pub fn poll<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        context: &mut Context<'_>,
    ) -> Poll<F::Output> {
        future.poll(context)
    }
}

// As in other builds, so that the borrow checker gives the same answers.
impl Drop for Task {
    #[inline]
    fn drop(&mut self) {}
}
