//! Futures as tasks: a slice for the life, and one for each poll.

use crate::recording::call::{Category, RECORDS};
use crate::recording::default_tracks::TASKS;
use crate::recording::emit::{self, ArgList, Content, LaneRequest, LaneSlice, ScopedSlice, Site};
use crate::recording::recipients::{Epoch, Recipients};
use crate::vocabulary::annotation::{Annotate, Arg};
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use std::borrow::Cow;
use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

const LIFE_CATEGORY: &str = "task";
const POLL_CATEGORY: &str = "task::poll";
static LIFE: Site = Site::new(Some(LIFE_CATEGORY), None);
static POLL: Site = Site::new(Some(POLL_CATEGORY), None);

thread_local! {
    /// The life of the task that this thread is polling.
    static POLLED: Cell<Option<LaneSlice>> = const { Cell::new(None) };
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
            self.task.args.push(Arg::new(Text::Chosen(key), &value));
        }
        self
    }
}

impl<F: Future> Future for TracedFuture<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let polling = (!emit::running().is_empty()).then(|| this.task.start_poll());
        let result = this.future.poll(context);
        drop(polling);
        if result.is_ready() {
            this.task.end(Content::EMPTY);
        }
        result
    }
}

#[derive(Debug)]
struct Task {
    name: Cow<'static, str>,
    args: ArgList,
    /// Awaits the first poll.
    origin: Option<Flow>,
    life: Option<LaneSlice>,
    /// When `life` was last checked. A recording may start, or a filter change, at any time.
    epoch: Epoch,
    has_ended: bool,
}

impl Task {
    #[inline]
    fn new(name: Cow<'static, str>) -> Self {
        let origin = POLL.category().map(|poll| mark_creation(poll, &name));
        Self {
            name,
            args: ArgList::default(),
            origin,
            life: None,
            epoch: Epoch::default(),
            has_ended: false,
        }
    }

    #[inline]
    fn named(&self, category: &'static str) -> Content<'_> {
        let name = match &self.name {
            Cow::Borrowed(name) => Text::Static(name),
            Cow::Owned(name) => Text::Chosen(name),
        };
        Content::named(Text::Fixed(category), name)
    }

    fn life_begin(&self) -> Content<'_> {
        Content { list: Some(&self.args), ..self.named(LIFE_CATEGORY) }
    }

    #[inline]
    fn start_poll(&mut self) -> Polling<'_> {
        if self.epoch != emit::running().epoch() {
            self.start_life();
        }
        let slice = POLL.category().and_then(|poll| {
            let flows = self.origin.take().map(|flow| FlowStep::new(flow, true));
            let begin =
                Content { site: poll.site, flows: flows.as_slice(), ..self.named(POLL_CATEGORY) };
            ScopedSlice::here(poll.recipients, &begin)
        });
        Polling { task: self, slice, outer: POLLED.replace(self.life) }
    }

    #[cold]
    fn start_life(&mut self) {
        self.epoch = emit::running().epoch();
        if let Some(Category { recipients, site, .. }) = LIFE.category() {
            let request =
                LaneRequest { track: &TASKS, time: None, parent: POLLED.get(), earlier: self.life };
            self.life =
                LaneSlice::open(recipients, &Content { site, ..self.life_begin() }, &request);
        }
    }

    #[inline]
    fn end(&mut self, end: &Content<'_>) {
        self.has_ended = true;
        if RECORDS && let Some(life) = self.life.take() {
            life.end(None, end, Some(&self.life_begin()));
        }
    }

    #[cold]
    fn cancel(&mut self) {
        // A task that was never polled still shows, with next to no length.
        self.start_life();
        let (args, flows) =
            (&[Arg::fixed("cancelled", &true)], &[FlowStep::new(self.origin, true)]);
        self.end(&Content { args, flows, ..*Content::EMPTY });
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if RECORDS && !self.has_ended && (self.life.is_some() || !emit::running().is_empty()) {
            self.cancel();
        }
    }
}

fn mark_creation(poll: Category<'_>, name: &str) -> Flow {
    let flow = Flow::new();
    let (args, flows) = (&[Arg::fixed("task", &name)], &[FlowStep::new(flow, false)]);
    let named = Content { site: poll.site, ..Content::named(poll.text, Text::Fixed("new task")) };
    emit::write_instant(poll.recipients, &Content { args, flows, ..named }, None, None);
    flow
}

/// Ends a poll, even one that panics.
struct Polling<'a> {
    task: &'a Task,
    slice: Option<ScopedSlice>,
    outer: Option<LaneSlice>,
}

impl Drop for Polling<'_> {
    #[inline]
    fn drop(&mut self) {
        POLLED.set(self.outer);
        if let Some(slice) = self.slice.filter(|slice| !slice.end_at_once()) {
            slice.end_with(Recipients::ANY, Content::EMPTY, Some(&self.task.named(POLL_CATEGORY)));
        }
    }
}
