//! What a macro passes on.

use super::recipients::Recipients;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::counter::Counter;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::state_track::StateTrack;
use crate::vocabulary::text::Text;
use crate::vocabulary::time::{Time, Timestamp};
use crate::vocabulary::track::Track;
use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

/// Whether this build can record. Where it cannot, the macros' bodies are dead code.
pub const RECORDS: bool = cfg!(feature = "record");

/// An event's category, with the recordings that want it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Category<'a> {
    pub(crate) recipients: Recipients,
    pub(crate) site: Option<SiteId>,
    pub(crate) text: Text<'a>,
}

/// A name or a category, as a call gives it.
#[derive(Clone, Copy, Debug)]
pub enum Label<'a> {
    #[doc(hidden)]
    Text(Text<'a>),
    #[doc(hidden)]
    Formatted(&'a fmt::Arguments<'a>),
}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a name or a category",
    note = "give a string, or `format_args!(..)`"
)]
pub trait AsLabel {
    fn label(&self) -> Label<'_>;
}

impl AsLabel for str {
    #[inline]
    fn label(&self) -> Label<'_> {
        Label::Text(Text::Chosen(self))
    }
}

impl AsLabel for Text<'_> {
    #[inline(always)]
    fn label(&self) -> Label<'_> {
        Label::Text(*self)
    }
}

impl AsLabel for fmt::Arguments<'_> {
    #[inline]
    fn label(&self) -> Label<'_> {
        self.as_str().map_or(Label::Formatted(self), |text| Label::Text(Text::Static(text)))
    }
}

macro_rules! labels_by_deref {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<$($generics)*> AsLabel for $type {
            #[inline]
            fn label(&self) -> Label<'_> {
                (**self).label()
            }
        }
    )+};
}

labels_by_deref!(
    [T: AsLabel + ?Sized] &T, [T: AsLabel + ?Sized] &mut T,
    [] String, [] Cow<'_, str>, [] Box<str>, [] Rc<str>, [] Arc<str>
);

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum CounterRef<'a> {
    Named(Label<'a>),
    Given(&'a Counter),
}

#[doc(hidden)]
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a name nor a `&Counter`")]
pub trait AsCounter {
    fn counter(&self) -> CounterRef<'_>;
}

impl<T: AsLabel + ?Sized> AsCounter for T {
    #[inline]
    fn counter(&self) -> CounterRef<'_> {
        CounterRef::Named(self.label())
    }
}

macro_rules! given_tracks {
    ($([$($reference:tt)*]),+) => {$(
        impl AsStateTrack for $($reference)* StateTrack {
            #[inline]
            fn state_track(&self) -> StateTrack {
                StateTrack::clone(self)
            }
        }

        impl AsCounter for $($reference)* Counter {
            #[inline]
            fn counter(&self) -> CounterRef<'_> {
                CounterRef::Given(self)
            }
        }
    )+};
}

given_tracks!([], [&], [&&]);

#[doc(hidden)]
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a name nor a `&StateTrack`")]
pub trait AsStateTrack {
    fn state_track(&self) -> StateTrack;
}

impl<T: AsLabel + ?Sized> AsStateTrack for T {
    fn state_track(&self) -> StateTrack {
        match self.label() {
            Label::Text(name) => StateTrack::new(name.as_str()),
            Label::Formatted(name) => StateTrack::new(name.to_string()),
        }
    }
}

/// One use of a macro.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub category: Category<'a>,
    pub name: Label<'a>,
    pub track: Option<&'a Track>,
    pub time: Option<Timestamp>,
    pub flows: &'a [FlowStep],
    pub args: &'a [Arg<'a>],
}

impl Call<'_> {
    /// For an end, which follows its begin to any recording.
    pub const EMPTY: Self = Self {
        category: Category { recipients: Recipients::ANY, site: None, text: Text::Fixed("") },
        name: Label::Text(Text::Fixed("")),
        track: None,
        time: None,
        flows: &[],
        args: &[],
    };
}

#[doc(hidden)]
#[inline]
pub fn timestamp(time: impl Time) -> Timestamp {
    time.timestamp()
}
