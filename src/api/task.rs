//! The part of a traced future that decides, at each poll, whether there is anything to record.
//!
//! It is small, since every call of a traced async function has one. All else is made when a recording
//! first wants the task.

use crate::recording::emit;
use crate::tasks::relay::OwnRelay;
use crate::tasks::{Name, TaskSite, Timeline};
use crate::vocabulary::annotation::Arg;
use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

#[doc(hidden)]
#[derive(Debug)]
pub struct Task {
    /// `None` once the task has ended.
    site: Option<&'static TaskSite>,
    /// `None` if the site gives the name.
    name: Option<Name>,
    recorded: Option<Box<Recorded>>,
}

#[derive(Debug)]
struct Recorded {
    timeline: Timeline,
    relay: Option<OwnRelay>,
}

#[doc(hidden)]
impl Task {
    /// For the attribute.
    #[inline]
    pub fn new(site: &'static TaskSite) -> Self {
        Self { site: Some(site), name: None, recorded: None }
    }

    pub fn with_args(site: &'static TaskSite, args: &[Arg<'_>]) -> Self {
        let mut task = Self::new(site);
        args.iter().for_each(|arg| task.add(*arg));
        task
    }

    /// Polls an async function's body as this task.
    #[inline]
    pub fn run<'a, F>(&'a mut self, future: Pin<&'a mut F>) -> Running<'a, F> {
        Running { task: self, future }
    }
}

impl Task {
    /// For `.traced`, whose task may first be polled later, and on another thread.
    #[inline]
    pub(super) fn announced(name: impl Into<Cow<'static, str>>) -> Self {
        static SITE: TaskSite = TaskSite::unnamed();
        let name = match name.into() {
            Cow::Borrowed(name) => Name::Static(name),
            Cow::Owned(name) => Name::Shared(name.into()),
        };
        let mut task = Self { site: Some(&SITE), name: Some(name), recorded: None };
        if !emit::running().is_empty()
            && let Some(recorded) = task.recorded()
        {
            recorded.timeline.announce();
        }
        task
    }

    #[inline]
    pub(super) fn add(&mut self, arg: Arg<'_>) {
        if self.site.is_some_and(TaskSite::takes_args)
            && let Some(recorded) = self.recorded()
        {
            recorded.timeline.args.push(arg);
        }
    }

    #[inline]
    pub(super) fn poll<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        context: &mut Context<'_>,
    ) -> Poll<F::Output> {
        let is_idle = emit::running().is_empty() && self.recorded.is_none();
        let polling = if is_idle { None } else { self.begin_poll(context.waker()) };
        let result = match polling.as_ref().and_then(|polling| polling.relay.as_ref()) {
            Some(relay) => future.poll(&mut Context::from_waker(relay)),
            None => future.poll(context),
        };
        drop(polling);
        if result.is_ready() {
            self.end();
        }
        result
    }

    #[inline(never)]
    fn begin_poll(&mut self, executor: &Waker) -> Option<Polling<'_>> {
        let Recorded { timeline, relay } = self.recorded()?;
        if emit::running().is_empty() {
            timeline.skip_poll();
            return None;
        }
        timeline.begin_poll(true);
        let relay = timeline.wakes().map(|wakes| OwnRelay::waker_for(relay, executor, wakes));
        Some(Polling { timeline, relay })
    }

    /// Ends the task as one that has finished. Without a poll, that leaves nothing in the trace.
    #[inline]
    pub(super) fn end(&mut self) {
        self.site = None;
        if let Some(mut recorded) = self.recorded.take() {
            recorded.timeline.end();
        }
    }

    /// `None` if the task has ended, or no recording has wanted it so far.
    #[inline]
    fn recorded(&mut self) -> Option<&mut Recorded> {
        if self.recorded.is_none() {
            self.start_recording(self.site.filter(|site| site.is_wanted())?);
        }
        self.recorded.as_deref_mut()
    }

    #[inline(never)]
    fn start_recording(&mut self, site: &'static TaskSite) {
        let name = self.name.take().unwrap_or_else(|| Name::OfSite((site.name)()));
        let recorded = Recorded { timeline: Timeline::new(site, name), relay: None };
        // The memory is ours, and a muted thread's allocations do not count as the program's.
        self.recorded = Some(emit::muted(|| Box::new(recorded)));
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if self.site.is_some()
            && let Some(recorded) = self.recorded()
        {
            recorded.timeline.cancel();
        }
    }
}

/// Ends a poll, even one that panics.
struct Polling<'a> {
    timeline: &'a mut Timeline,
    relay: Option<Waker>,
}

impl Drop for Polling<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        self.timeline.end_poll();
    }
}

#[doc(hidden)]
#[derive(Debug)]
pub struct Running<'a, F> {
    task: &'a mut Task,
    future: Pin<&'a mut F>,
}

impl<F: Future> Future for Running<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let Self { task, future } = self.get_mut();
        task.poll(future.as_mut(), context)
    }
}
