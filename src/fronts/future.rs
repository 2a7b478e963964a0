//! Futures as tasks: a slice for the life, and one for each poll.

use crate::recording::description::Description;
use crate::recording::engine::{Notes, OpenSlice};
use crate::recording::site::{self, RECORDS, Site};
use crate::vocabulary::annotation::{Annotate, Arg};
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::track::Track;
use std::borrow::Cow;
use std::cell::Cell;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};

static LIFE: Site = Site::new("task");
static POLL: Site = Site::new("task::poll");
static TASKS: LazyLock<Track> = LazyLock::new(|| Track::new("Tasks"));

thread_local! {
    /// The life of the task that this thread is polling.
    static POLLED: Cell<Option<OpenSlice>> = const { Cell::new(None) };
}

/// Adds [`traced`](Self::traced) to every future.
pub trait Traced: Future + Sized {
    /// Shows this future as a task, on any executor.
    ///
    /// Its life, from the first poll on, is a slice in the track `Tasks` (category `task`). Each poll
    /// is a slice on the thread that ran it (`task::poll`), and a flow leads from here to the first.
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
        let name = if RECORDS { name.into() } else { Cow::Borrowed("") };
        TracedFuture { future: self, task: Task::new(name) }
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
    /// Annotates the task's life. If no recording runs now, `value` is not formatted or kept.
    #[inline]
    pub fn arg(mut self, key: &str, value: impl Annotate) -> Self {
        if LIFE.is_enabled() {
            self.task.notes.arg(key, &value);
        }
        self
    }
}

impl<F: Future> Future for TracedFuture<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let polling = site::is_recording().then(|| this.task.start_poll());
        let result = this.future.poll(context);
        drop(polling);
        if result.is_ready() {
            this.task.end(&Notes::default());
        }
        result
    }
}

#[derive(Debug)]
struct Task {
    name: Cow<'static, str>,
    notes: Notes,
    /// Awaits the first poll.
    origin: Option<Flow>,
    life: Option<OpenSlice>,
    /// When `life` was last checked. A recording may start, or a filter change, at any time.
    epoch: usize,
    has_ended: bool,
}

impl Task {
    #[inline]
    fn new(name: Cow<'static, str>) -> Self {
        let origin = POLL.is_enabled().then(|| mark_creation(&name));
        Self { name, notes: Notes::default(), origin, life: None, epoch: 0, has_ended: false }
    }

    fn life_description(&self) -> Description<'_> {
        Description::new(LIFE.category, &self.name, &self.notes)
    }

    fn start_poll(&mut self) -> Polling<'_> {
        if self.epoch != site::epoch() {
            self.start_life();
        }
        let slice = POLL.is_enabled().then(|| {
            let flows = self.origin.take().map(|flow| FlowStep::new(flow, true));
            Description { flows: flows.as_slice(), ..Description::bare(POLL.category, &self.name) }.open_here()
        });
        Polling { name: &self.name, slice: slice.flatten(), outer: POLLED.replace(self.life) }
    }

    #[cold]
    fn start_life(&mut self) {
        self.epoch = site::epoch();
        self.life = self.life.filter(|life| life.is_in_current_recording());
        if self.life.is_none() && LIFE.is_enabled() {
            self.life = self.life_description().open_on_lane(&TASKS, POLLED.get());
        }
    }

    #[inline]
    fn end(&mut self, notes: &Notes) {
        self.has_ended = true;
        if RECORDS && let Some(life) = self.life.take() {
            life.end(None, notes, Some(self.life_description()));
        }
    }

    #[cold]
    fn cancel(&mut self) {
        // A task that was never polled still shows, with next to no length.
        self.start_life();
        let mut notes = Notes::default();
        notes.arg("cancelled", &true);
        notes.flow(FlowStep::new(self.origin, true));
        self.end(&notes);
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if !self.has_ended && site::is_recording() {
            self.cancel();
        }
    }
}

fn mark_creation(name: &str) -> Flow {
    let flow = Flow::new();
    let (args, flows) = (&[Arg::new("task", &name)], &[FlowStep::new(flow, false)]);
    Description { args, flows, ..Description::bare(POLL.category, "new task") }.instant(None, None);
    flow
}

/// Ends a poll, even one that panics.
struct Polling<'a> {
    name: &'a str,
    slice: Option<OpenSlice>,
    outer: Option<OpenSlice>,
}

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        POLLED.set(self.outer);
        if let Some(slice) = self.slice.filter(|slice| !slice.end_quickly()) {
            slice.end(None, &Notes::default(), Some(Description::bare(POLL.category, self.name)));
        }
    }
}
