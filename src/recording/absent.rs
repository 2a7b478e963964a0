//! Stands in for the engine in a build without the `record` feature. No recording can start, so
//! the macros only need these to type-check.
#![allow(missing_docs, reason = "only the macros call these")]

use super::call::{Call, CounterRef, Label};
use super::filter::Filter;
use super::site::Site;
use crate::vocabulary::annotation::{Arg, Values};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::text::Text;
use crate::{Error, Output, Report, Result, Timestamp, Track};
use std::path::Path;
use std::sync::Arc;

pub enum Session {}

impl Session {
    pub fn start(_: Output, _: Filter) -> Result<Arc<Self>> {
        Err(Error::MissingFeature("record"))
    }
    pub fn belongs_to_this_process(&self) -> bool {
        match *self {}
    }
    pub fn set_filter(&self, _: Filter) {}
    pub fn flush(&self) -> Result<()> {
        match *self {}
    }
    pub fn snapshot(&self, _: &Path) -> Result<()> {
        match *self {}
    }
    pub fn finish(&self) -> Result<Report> {
        match *self {}
    }
    pub fn finish_in_passing(&self) {}
}

pub fn verdict(_: &str) -> Option<(usize, bool)> {
    None
}
pub fn allows(_: Label<'_>) -> bool {
    false
}
pub fn scope_at_site<const N: usize>(_: &Site, _: &[Text<'_>; N], _: impl Values) -> u64 {
    0
}
pub fn begin_at_site<const N: usize>(_: &Site, _: &[Text<'_>; N], _: impl Values) {}
pub fn instant_at_site<const N: usize>(_: &Site, _: &[Text<'_>; N], _: impl Values) {}
pub fn scope(_: &Call<'_>) -> (u64, u64) {
    (0, 0)
}
pub fn end_scope(_: u64, _: u64) {}
pub fn begin(_: &Call<'_>) {}
pub fn skip_begin(_: Option<&Track>) {}
pub fn wants_end(_: Option<&Track>) -> bool {
    false
}
pub fn end(_: &Call<'_>) {}
pub fn instant(_: &Call<'_>) {}
pub fn interval(_: &Call<'_>, _: Timestamp, _: Timestamp) {}
pub fn counter(_: &Call<'_>, _: CounterRef<'_>, _: Number) {}

pub fn write_instant(_: &Content<'_>, _: Option<&Track>, _: Option<Timestamp>) {}

#[derive(Debug, Default)]
pub struct ArgList {}

impl ArgList {
    pub fn push(&mut self, _: Arg<'_>) {}
}

#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub list: Option<&'a ArgList>,
    pub args: &'a [Arg<'a>],
    pub flows: &'a [FlowStep],
}

impl<'a> Content<'a> {
    pub const EMPTY: &'static Content<'static> = &Content { list: None, args: &[], flows: &[] };

    pub fn named(_: Text<'a>, _: Text<'a>) -> Self {
        *Self::EMPTY
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OpenSlice(());

impl OpenSlice {
    pub fn here(_: &Content<'_>) -> Option<Self> {
        None
    }
    pub fn on_lane(_: &Content<'_>, _: &Track, _: Option<Self>) -> Option<Self> {
        None
    }
    pub fn span(_: &Call<'_>, _: &Track) -> Option<Self> {
        None
    }
    pub fn is_in_current_recording(self) -> bool {
        false
    }
    pub fn end_quickly(self) -> bool {
        true
    }
    pub fn end(self, _: Option<Timestamp>, _: &Content<'_>, _: Option<&Content<'_>>) {}
}
