//! Thin fronts on the recording and the reader.

#[cfg(feature = "cli")]
mod command;
pub mod future;
mod grammar;
#[cfg(feature = "tracing")]
pub mod layer;
mod macros;
pub mod scope;
pub mod span;

/// What the macros expand to, and the command's entry. None of it is stable.
#[doc(hidden)]
pub mod private {
    #[cfg(feature = "cli")]
    pub use super::command::command;
    pub use super::scope::Scope;
    pub use super::span::{no_span, span};
    pub use crate::recording::call::{AsCounter, AsLabel, Call, Label, function_name, timestamp};
    pub use crate::recording::engine::{
        begin, begin_at_site, end, instant, instant_at_site, skip_begin, wants_end,
    };
    pub use crate::recording::site::{RECORDS, Site, allows, is_recording};
    pub use crate::vocabulary::annotation::Arg;
    pub use crate::vocabulary::flow::FlowStep;
    pub use crate::vocabulary::text::Text;

    use crate::recording::engine;

    #[inline(always)]
    pub fn counter(
        call: &Call<'_>,
        counter: &(impl AsCounter + ?Sized),
        value: impl crate::CounterValue,
    ) {
        engine::counter(call, counter.counter(), value.number());
    }

    #[inline]
    pub fn slice(call: &Call<'_>, times: std::ops::Range<impl crate::Time>) {
        engine::interval(call, times.start.timestamp(), times.end.timestamp());
    }
}
