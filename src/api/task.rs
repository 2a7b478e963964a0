//! A task: a slice for its life, and one for each poll.

use crate::recording::call::{Category, RECORDS};
use crate::recording::default_tracks::TASKS;
use crate::recording::emit::{self, ArgList, Content, LaneRequest, LaneSlice, ScopedSlice, Site};
use crate::recording::recipients::{Epoch, Recipients};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::site_id::Location;
use crate::vocabulary::text::Text;
use std::borrow::Cow;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

thread_local! {
    /// The task that this thread is polling. It is `None` between polls, and so needs no destructor.
    static POLLED: Cell<ManuallyDrop<Option<Polled>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

#[derive(Clone)]
struct Polled {
    life: LaneSlice,
    name: Name,
}

impl Polled {
    #[inline]
    fn replace(new: Option<Self>) -> Option<Self> {
        ManuallyDrop::into_inner(POLLED.replace(ManuallyDrop::new(new)))
    }

    #[inline]
    fn current() -> Option<Self> {
        let polled = Self::replace(None);
        Self::replace(polled.clone());
        polled
    }
}

/// Cheap to clone, since a task's children keep it.
#[derive(Clone, Debug)]
enum Name {
    Static(&'static str),
    Shared(Arc<str>),
}

impl Name {
    #[inline]
    fn text(&self) -> Text<'_> {
        match self {
            Self::Static(name) => Text::Static(name),
            Self::Shared(name) => Text::Chosen(name),
        }
    }
}

/// Where tasks come from: `.traced`, or one async function.
#[doc(hidden)]
#[derive(Debug)]
pub struct TaskSite {
    life: Site,
    poll: Site,
    categories: [&'static str; 2],
}

#[doc(hidden)]
impl TaskSite {
    /// Of the life and of the polls, unless an attribute gives others.
    pub const CATEGORIES: [&'static str; 2] = ["task", "task::poll"];

    pub const fn new(categories: [&'static str; 2], location: Option<Location>) -> Self {
        let [life, poll] = categories;
        Self {
            life: Site::new(Some(life), location),
            poll: Site::new(Some(poll), location),
            categories,
        }
    }
}

#[doc(hidden)]
#[derive(Debug)]
pub struct Task {
    site: &'static TaskSite,
    name: Name,
    args: ArgList,
    /// Awaits the first poll.
    origin: Option<Flow>,
    /// The task that made this one.
    creator: Option<Name>,
    life: Option<LaneSlice>,
    /// When `life` was last checked. A recording may start, or a filter change, at any time.
    epoch: Epoch,
    has_ended: bool,
}

#[doc(hidden)]
impl Task {
    /// For a task that is polled at once.
    #[inline]
    pub fn new(site: &'static TaskSite, name: &'static str) -> Self {
        let (args, origin, creator, life, epoch, has_ended) = Default::default();
        Self { site, name: Name::Static(name), args, origin, creator, life, epoch, has_ended }
    }

    /// For a build that cannot record, which then keeps nothing of the function.
    #[inline]
    pub fn none() -> Self {
        static NONE: TaskSite = TaskSite::new([""; 2], None);
        Self::new(&NONE, "")
    }

    #[inline]
    pub fn takes_args(&self) -> bool {
        self.site.life.is_enabled()
    }

    #[inline]
    pub fn add(&mut self, arg: Arg<'_>) {
        self.args.push(arg);
    }
}

impl Task {
    /// For a task whose first poll may come later, and on another thread.
    #[inline]
    pub(super) fn announced(site: &'static TaskSite, name: Cow<'static, str>) -> Self {
        let mut task = Self::new(site, "");
        task.origin = site.poll.category().map(|poll| mark_creation(poll, &name));
        task.creator = site.life.is_enabled().then(Polled::current).flatten().map(|it| it.name);
        task.name = match name {
            Cow::Borrowed(name) => Name::Static(name),
            Cow::Owned(name) => Name::Shared(name.into()),
        };
        task
    }

    #[inline]
    fn life_begin(&self) -> Content<'_> {
        let named = Content::named(Text::Fixed(self.site.categories[0]), self.name.text());
        Content { site: Some(self.site.life.id()), list: Some(&self.args), ..named }
    }

    #[inline]
    fn poll_begin(&self) -> Content<'_> {
        let named = Content::named(Text::Fixed(self.site.categories[1]), self.name.text());
        Content { site: Some(self.site.poll.id()), ..named }
    }

    #[inline]
    pub(super) fn start_poll(&mut self) -> Polling<'_> {
        if self.epoch != emit::running().epoch() {
            self.start_life();
        }
        let slice = self.site.poll.category().and_then(|poll| {
            let flows = self.origin.take().map(|flow| FlowStep::new(flow, true));
            ScopedSlice::here(
                poll.recipients,
                &Content { flows: flows.as_slice(), ..self.poll_begin() },
            )
        });
        let polled = self.life.map(|life| Polled { life, name: self.name.clone() });
        Polling { task: self, slice, outer: Polled::replace(polled) }
    }

    #[cold]
    fn start_life(&mut self) {
        self.epoch = emit::running().epoch();
        if let Some(Category { recipients, .. }) = self.site.life.category() {
            let outer = Polled::current();
            let parent_name = outer.as_ref().map(|it| &it.name).or(self.creator.as_ref());
            let request = LaneRequest {
                track: &TASKS,
                time: None,
                parent: outer.as_ref().map(|it| it.life),
                parent_name: parent_name.map(|it| it.text().as_str()),
                earlier: self.life,
            };
            self.life = LaneSlice::open(recipients, &self.life_begin(), &request);
        }
    }

    #[inline]
    pub(super) fn end(&mut self, end: &Content<'_>) {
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
pub(super) struct Polling<'a> {
    task: &'a Task,
    slice: Option<ScopedSlice>,
    outer: Option<Polled>,
}

impl Drop for Polling<'_> {
    #[inline]
    fn drop(&mut self) {
        Polled::replace(self.outer.take());
        if let Some(slice) = self.slice.filter(|slice| !slice.end_at_once()) {
            slice.end_with(Recipients::ANY, Content::EMPTY, Some(&self.task.poll_begin()));
        }
    }
}
