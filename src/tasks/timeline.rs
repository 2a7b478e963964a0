//! The slices of one task: one for its life, and one for each poll.

use super::polled::{self, Polled};
use super::site::{Name, TaskSite};
use super::wakes::{Readiness, WakeUp, Wakes};
use crate::clock;
use crate::encoding::marks;
use crate::recording::call::Category;
use crate::recording::default_tracks::{ForOneEvent, TASKS};
use crate::recording::emit::{self, ArgList, Content, LaneRequest, LaneSlice, ScopedSlice};
use crate::recording::recipients::{Epoch, Recipients};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use std::sync::Arc;

/// An id for a life and its polls. It is random, so that merged traces keep their tasks apart.
#[inline]
pub fn new_correlation_id() -> u64 {
    // Seven bytes of a varint.
    Flow::new().id() & ((1 << 49) - 1)
}

#[derive(Debug)]
pub struct Timeline {
    site: &'static TaskSite,
    name: Name,
    id: u64,
    /// The annotations of the life.
    pub args: ArgList,
    /// The arrow from where the task was made, until its first poll ends it.
    origin: Option<Flow>,
    /// The task that made this one.
    creator: Option<Name>,
    life: Option<LaneSlice>,
    /// When `life` was last checked. A recording may start, or a filter change, at any time.
    epoch: Epoch,
    /// Present while every wake-up since the last poll's begin is reported there.
    wakes: Option<Arc<Wakes>>,
    /// The end of the last poll during which the task was woken. It cannot be ready before that.
    busy_until: u64,
    /// During a poll, its slice and the poll that it runs inside.
    poll: Option<ScopedSlice>,
    outer: Option<Polled>,
}

impl Timeline {
    pub fn new(site: &'static TaskSite, name: Name) -> Self {
        Self {
            site,
            name,
            id: new_correlation_id(),
            args: ArgList::default(),
            origin: None,
            creator: None,
            life: None,
            epoch: Epoch::default(),
            wakes: None,
            busy_until: 0,
            poll: None,
            outer: None,
        }
    }

    /// Marks where the task is made. Its first poll may come later, and on another thread.
    pub fn announce(&mut self) {
        self.creator = polled::with(|it| it.life.map(|_| it.name.clone())).flatten();
        let Some(poll) = self.site.poll.category() else { return };
        let (flow, name) = (*self.origin.insert(Flow::new()), self.name.text().as_str());
        // Fixed texts would come from the site's template, which has the name and the keys of the polls.
        let named = Content::named(poll.text, Text::Static("new task"));
        let args = &[Arg::new(Text::Static("task"), &name)];
        let instant =
            Content { site: poll.site, args, flows: &[FlowStep::new(flow, false)], ..named };
        emit::write_instant(poll.recipients, &instant, None, None);
    }

    /// Where to report the task's wake-ups, if a recording wants them.
    #[inline]
    pub fn wakes(&self) -> Option<&Arc<Wakes>> {
        self.wakes.as_ref()
    }

    /// For a poll that is not recorded. The wake-up that follows it will go unseen.
    #[inline]
    pub fn skip_poll(&mut self) {
        self.wakes = None;
    }

    /// `hears_wakes` says that the caller will report the next wake-up to [`wakes`](Self::wakes).
    #[inline]
    pub fn begin_poll(&mut self, hears_wakes: bool) {
        if self.epoch != emit::running().epoch() {
            self.begin_life();
        }
        let (poll, readiness) = (self.site.poll.category(), self.readiness());
        if !(hears_wakes && poll.is_some() && self.site.wake.is_enabled()) {
            self.wakes = None;
        } else if self.wakes.is_none() {
            self.wakes = Some(emit::muted(|| Arc::new(Wakes::new(self.site))));
        }
        let origin = self.origin.take();
        self.poll = poll.and_then(|poll| self.open_slice(poll.recipients, readiness, origin));
        let began = self.poll.map_or(0, ScopedSlice::opened);
        polled::enter(&mut self.outer, || Polled {
            life: self.life,
            name: self.name.clone(),
            began,
            readiness,
        });
    }

    #[inline(always)]
    fn open_slice(
        &self,
        recipients: Recipients,
        readiness: Readiness,
        origin: Option<Flow>,
    ) -> Option<ScopedSlice> {
        let flow = match readiness {
            Readiness::Woken(wake_up) => Some(wake_up.flow),
            _ => origin,
        };
        if flow.is_some() {
            // The arrow must point forward, even if it comes from another thread.
            clock::wait_for_earlier_loads();
        }
        let now = clock::now_unordered();
        let ready = match readiness {
            Readiness::Unknown => None,
            Readiness::NotWoken => Some(0),
            Readiness::Woken(wake_up) => Some(now.get().saturating_sub(wake_up.time)),
        };
        let (args, flows) = (&[Arg::fixed(marks::READY, &ready)], &[FlowStep::new(flow, true)]);
        ScopedSlice::since(now, recipients, &Content { args, flows, ..self.poll_begin() })
    }

    #[inline]
    fn readiness(&self) -> Readiness {
        match self.wakes.as_deref().map(Wakes::take) {
            None => Readiness::Unknown,
            Some(None) => Readiness::NotWoken,
            Some(Some(WakeUp { time, flow })) => {
                Readiness::Woken(WakeUp { time: time.max(self.busy_until), flow })
            }
        }
    }

    #[inline]
    pub fn end_poll(&mut self) {
        polled::leave(&mut self.outer);
        if let Some(slice) = self.poll.take().filter(|slice| !slice.end_at_once()) {
            slice.end_with(Recipients::ANY, Content::EMPTY, Some(&self.poll_begin()));
        }
        if self.wakes.as_deref().is_some_and(Wakes::is_woken) {
            self.busy_until = clock::now_unordered().get();
        }
    }

    /// Ends the life of a task that has finished.
    pub fn end(&mut self) {
        if let Some(life) = self.life.take().filter(|life| !life.end_at_once()) {
            life.end(None, Content::EMPTY, Some(&self.life_begin()));
        }
    }

    /// Ends the life of a task that is dropped early. One that was never polled has next to no length.
    #[cold]
    pub fn cancel(&mut self) {
        self.begin_life();
        if let Some(life) = self.life.take() {
            let args = &[Arg::fixed("cancelled", &true)];
            let end =
                Content { args, flows: &[FlowStep::new(self.origin, true)], ..*Content::EMPTY };
            life.end(None, &end, Some(&self.life_begin()));
        }
    }

    /// Opens the life in each recording that lacks it.
    #[inline(never)]
    fn begin_life(&mut self) {
        self.epoch = emit::running().epoch();
        let Some(Category { recipients, .. }) = self.site.life.category() else { return };
        let mut place = ForOneEvent::default();
        let Some(track) = TASKS.get(&mut place) else { return };
        let outer = polled::with(|it| it.life.map(|life| (life, it.name.clone()))).flatten();
        let (parent, parent_name) = outer.unzip();
        let request = LaneRequest {
            parent,
            parent_name: parent_name
                .as_ref()
                .or(self.creator.as_ref())
                .map(|it| it.text().as_str()),
            earlier: self.life,
            ..LaneRequest::on(track)
        };
        let begin = &self.life_begin();
        self.life = match request {
            LaneRequest { parent: None, parent_name: None, earlier: None, .. } => {
                LaneSlice::open_now(recipients, begin, track)
            }
            _ => LaneSlice::open(recipients, begin, &request),
        };
    }

    #[inline]
    fn life_begin(&self) -> Content<'_> {
        let named = Content::named(Text::Fixed(self.site.life_category), self.name.text());
        let (site, correlation) = (Some(self.site.life.id()), Some(self.id));
        Content { site, correlation, list: Some(&self.args), ..named }
    }

    #[inline]
    fn poll_begin(&self) -> Content<'_> {
        let named = Content::named(Text::Fixed(self.site.poll_category), self.name.text());
        Content { site: Some(self.site.poll.id()), correlation: Some(self.id), ..named }
    }
}
