//! Slices that a value owns: spans, tasks, and the `tracing` layer's.

use super::slices::{SliceId, Wish};
use super::{events, local, prepare};
use crate::encoding::arg_list::ArgList;
use crate::encoding::event::{Details, Event, Kind, Place};
use crate::recording::call::Call;
use crate::recording::description::Description;
use crate::vocabulary::annotation::Annotate;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

/// Annotations and flows that wait for their event.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub args: ArgList,
    pub flows: Vec<FlowStep>,
}

impl Notes {
    pub fn arg(&mut self, key: &str, value: &impl Annotate) {
        self.args.push(key, value);
    }

    pub fn flow(&mut self, step: FlowStep) {
        self.flows.push(step);
    }
}

impl Description<'_> {
    #[inline]
    fn with_event<R>(self, kind: Kind, work: impl FnOnce(&mut Event<'_>) -> R) -> R {
        let Self { category, name, notes, args, flows } = self;
        let list = notes.map(|notes| &notes.args).filter(|list| !list.is_empty());
        let details = Details { list, args, flows, ..Default::default() };
        let details = (list.is_some() || !args.is_empty() || !flows.is_empty()).then_some(&details);
        prepare::order_for(flows);
        work(&mut Event { kind, time: 0, place: Place::Default, category, name, details })
    }

    #[inline]
    pub fn instant(self, track: Option<&Track>, time: Option<Timestamp>) {
        self.with_event(Kind::Instant, |instant| events::emit_instant(instant, track, time));
    }

    /// Opens a slice on the calling thread's track, where it must also end.
    #[inline]
    pub fn open_here(self) -> Option<OpenSlice> {
        self.with_event(Kind::Begin, |begin| {
            let opened = events::open_own(begin);
            (opened != 0).then_some(OpenSlice { id: SliceId { opened, lane: None }, track: 0 })
        })
    }

    /// Opens a slice on a lane of `track`, inside `parent` if nothing else is.
    pub fn open_on_lane(self, track: &Track, parent: Option<OpenSlice>) -> Option<OpenSlice> {
        let wish = parent.filter(|it| it.track == track.key()).map_or(Wish::OwnLane, |it| Wish::Under(it.id));
        self.with_event(Kind::Begin, |begin| OpenSlice::open(begin, Some(track), None, wish))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OpenSlice {
    id: SliceId,
    /// The key of a shared track, or zero for the thread's own.
    track: u64,
}

impl OpenSlice {
    fn open(begin: &mut Event<'_>, track: Option<&Track>, time: Option<Timestamp>, wish: Wish) -> Option<Self> {
        events::open(begin, track, time, wish).map(|(id, track)| Self { id, track })
    }

    /// Opens a slice on a lane of its own. Any thread may end it.
    pub fn span(call: &Call<'_>, track: &Track) -> Option<Self> {
        prepare::event(Kind::Begin, call, |begin| Self::open(begin, Some(track), call.time, Wish::OwnLane))
    }

    #[cfg(feature = "tracing")]
    pub fn opened(self) -> u64 {
        self.id.opened
    }

    pub fn is_in_current_recording(self) -> bool {
        local::with(0, |local| self.id.opened >= local.session.started).unwrap_or(false)
    }

    /// Ends a slice of the calling thread if that is simple. If not, call [`end`](Self::end).
    #[inline]
    pub fn end_quickly(self) -> bool {
        self.track == 0 && events::end_own_quickly(self.id.opened)
    }

    /// With its `description`, a slice that ends before those inside it leaves them whole.
    pub fn end(self, time: Option<Timestamp>, notes: &Notes, description: Option<Description<'_>>) {
        Description { flows: &notes.flows, ..Description::new("", "", notes) }.with_event(Kind::End, |end| {
            let close = |begin: Option<&Event<'_>>| {
                events::close(self.id.opened, self.track, |mut desk| {
                    let id = if self.track == 0 { desk.slices.find(self.id.opened) } else { self.id };
                    desk.close(id, end, time, begin);
                });
            };
            match description {
                Some(description) => description.with_event(Kind::Begin, |begin| close(Some(begin))),
                None => close(None),
            }
        });
    }
}
