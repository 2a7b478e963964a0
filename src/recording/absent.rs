//! Stands in for `emit` in a build without the `record` feature. No recording can
//! start, so the macros only need these to type-check.
#![allow(missing_docs, reason = "only the macros call these")]

use super::call::{Call, Category, CounterRef, Label};
use super::recipients::Recipients;
use crate::vocabulary::annotation::{Arg, Values};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::site_id::{Location, SiteId, SiteInfo};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

#[derive(Debug)]
pub struct Site;

impl Site {
    pub const fn new(_: Option<&'static str>, _: Option<Location>) -> Self {
        Self
    }
    pub const fn named(
        _: Option<&'static str>,
        _: Option<Location>,
        _: fn() -> &'static str,
    ) -> Self {
        Self
    }
    pub(crate) fn id(&self) -> SiteId {
        static NONE: SiteInfo = SiteInfo::new(None);
        &NONE
    }
    pub fn is_enabled(&self) -> bool {
        false
    }
    pub fn category(&self) -> Option<Category<'static>> {
        None
    }
}

#[derive(Debug)]
pub enum ChosenCategory {}

impl ChosenCategory {
    pub fn get(&self) -> Category<'_> {
        match *self {}
    }
}

pub fn running() -> Recipients {
    Recipients::NONE
}
pub fn choose_category(_: Category<'_>, _: Label<'_>) -> Option<ChosenCategory> {
    None
}
pub fn scope_at_site<const N: usize>(
    _: &Site,
    _: &[Text<'_>; N],
    _: impl Values,
) -> Option<ScopedSlice> {
    None
}
pub fn begin_at_site<const N: usize>(_: &Site, _: &[Text<'_>; N], _: impl Values) {}
pub fn next_at_site<const N: usize>(_: &Site, _: &[Text<'_>; N], _: impl Values) {}
pub fn instant_at_site<const N: usize>(_: &Site, _: &[Text<'_>; N], _: impl Values) {}
pub fn scope(_: &Call<'_>) -> Option<ScopedSlice> {
    None
}
pub fn span(_: &Call<'_>, _: &Track) -> Option<LaneSlice> {
    None
}
pub fn begin(_: &Call<'_>) {}
pub fn next(_: &Call<'_>) {}
pub fn skip_begin(_: Option<&Track>) {}
pub fn wants_end(_: Option<&Track>) -> bool {
    false
}
pub fn end(_: &Call<'_>) {}
pub fn instant(_: &Call<'_>) {}
pub fn write_instant(
    _: Recipients,
    _: &Content<'_>,
    _: Option<&Track>,
    _: Option<Timestamp>,
) -> Option<u64> {
    None
}
pub fn state(_: &Call<'_>, _: &Track) {}
pub fn describe_thread() {}
pub fn interval(_: &Call<'_>, _: [Timestamp; 2]) {}
pub fn counter(_: &Call<'_>, _: CounterRef<'_>, _: Number) {}

#[derive(Debug, Default)]
pub struct ArgList {}

impl ArgList {
    pub fn push(&mut self, _: Arg<'_>) {}
}

#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub site: Option<SiteId>,
    pub list: Option<&'a ArgList>,
    pub args: &'a [Arg<'a>],
    pub flows: &'a [FlowStep],
}

impl<'a> Content<'a> {
    pub const EMPTY: &'static Content<'static> =
        &Content { site: None, list: None, args: &[], flows: &[] };

    pub fn named(_: Text<'a>, _: Text<'a>) -> Self {
        *Self::EMPTY
    }
}

pub struct LaneRequest<'a> {
    pub track: &'a Track,
    pub time: Option<Timestamp>,
    pub parent: Option<LaneSlice>,
    pub parent_name: Option<&'a str>,
    pub earlier: Option<LaneSlice>,
}

#[derive(Clone, Copy, Debug)]
pub struct LaneSlice(());

impl LaneSlice {
    pub fn open(_: Recipients, _: &Content<'_>, _: &LaneRequest<'_>) -> Option<Self> {
        None
    }
    pub fn end(&self, _: Option<Timestamp>, _: &Content<'_>, _: Option<&Content<'_>>) {}
    pub fn end_at_once(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ScopedSlice(());

impl ScopedSlice {
    pub fn here(_: Recipients, _: &Content<'_>) -> Option<Self> {
        None
    }
    pub fn end(self) {}
    pub fn end_at_once(self) -> bool {
        true
    }
    pub fn end_with(self, _: Recipients, _: &Content<'_>, _: Option<&Content<'_>>) {}
}
