//! Wraps a future, so that it shows as a [task](super::task).

use super::task::Task;
use crate::vocabulary::annotation::{Annotate, Arg};
use crate::vocabulary::text::Text;
use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Adds [`traced`](Self::traced) to every future.
pub trait Traced: Future + Sized {
    /// Shows this future as a task, on any executor.
    ///
    /// Its life, from the first poll on, is a slice in the track `Tasks` (category `task`). Each poll
    /// is a slice on the thread that ran it (`task::poll`), and a flow leads from here to the first.
    /// Each wake-up is an instant (`task::wake`) with an arrow to the next poll.
    /// A task that another awaits nests under it. One that is dropped early is marked `cancelled`.
    ///
    /// ```
    /// use trackevent::Traced;
    ///
    /// # async fn fetch(url: &str) {}
    /// async fn crawl(url: &str) {
    ///     fetch(url).traced("fetch").arg("url", url).await;
    /// }
    /// ```
    #[inline]
    fn traced(self, name: impl Into<Cow<'static, str>>) -> TracedFuture<Self> {
        TracedFuture::new(self, Task::announced(name))
    }
}

impl<F: Future> Traced for F {}

pin_project_lite::pin_project! {
    /// The future that [`Traced::traced`] returns. It is `Send` if the inner one is.
    #[must_use = "futures do nothing unless they are awaited"]
    #[derive(Debug)]
    pub struct TracedFuture<F> {
        // Dropped first, so that the tasks inside it end before this one does.
        #[pin]
        future: F,
        task: Task,
    }
}

impl<F> TracedFuture<F> {
    #[inline]
    pub(super) fn new(future: F, task: Task) -> Self {
        Self { future, task }
    }

    /// Annotates the task's life. If no recording runs now, `value` is not formatted or kept.
    #[inline]
    pub fn arg(mut self, key: &str, value: impl Annotate) -> Self {
        self.task.add(Arg::new(Text::Chosen(key), &value));
        self
    }
}

impl<F: Future> Future for TracedFuture<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.task.poll(this.future, context)
    }
}
