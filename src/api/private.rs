//! What the macros expand to. None of it is stable.

#[cfg(feature = "record")]
pub use super::attribute::{ClosureSlot, Returned, ShortName, with_task};
pub use super::function_name::function_name;
pub use super::scope::Scope;
pub use super::span::{no_span, span};
#[cfg(feature = "record")]
pub use super::task::Task;
pub use crate::recording::call::{AsCounter, AsLabel, AsStateTrack, Call, RECORDS, timestamp};
pub use crate::recording::emit::{
    Site, begin, begin_at_site, choose_category, end, instant, instant_at_site, next, next_at_site,
    skip_begin, wants_end,
};
#[cfg(feature = "record")]
pub use crate::tasks::TaskSite;
pub use crate::vocabulary::annotation::Arg;
pub use crate::vocabulary::flow::FlowStep;
pub use crate::vocabulary::text::Text;

use crate::recording::emit;
use crate::vocabulary::counter::CounterValue;
use crate::vocabulary::time::Time;

#[inline(always)]
pub fn is_recording() -> bool {
    !emit::running().is_empty()
}

#[inline(always)]
pub fn counter(call: &Call<'_>, counter: &(impl AsCounter + ?Sized), value: impl CounterValue) {
    emit::counter(call, counter.counter(), value.number());
}

#[inline(always)]
pub fn state(call: &Call<'_>, track: &(impl AsStateTrack + ?Sized)) {
    let track = call.track.into_iter().fold(track.state_track(), |it, parent| it.child_of(parent));
    emit::state(call, &track.0);
}

#[inline(always)]
pub fn slice(call: &Call<'_>, times: std::ops::Range<impl Time>) {
    emit::interval(call, [times.start.timestamp(), times.end.timestamp()]);
}
