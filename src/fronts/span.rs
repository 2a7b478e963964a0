//! A slice as a value.

use crate::recording::call::{Call, RECORDS};
use crate::recording::emit::{self, ArgList, Content, OpenSlice};
use crate::vocabulary::annotation::{Annotate, Arg};
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::{Time, Timestamp};
use crate::vocabulary::track::Track;
use std::sync::LazyLock;

/// A slice that lasts until this value is ended or dropped, on any thread. [`span!`](crate::span)
/// makes one.
///
/// What you add to it is written with its end.
///
/// ```
/// let mut upload = trackevent::span!("upload", file = "a.txt");
/// std::thread::spawn(move || {
///     upload.arg("bytes", 4096);
///     upload.end();
/// });
/// ```
#[must_use = "dropping a span ends it"]
#[derive(Debug)]
pub struct Span {
    slice: Option<OpenSlice>,
    args: ArgList,
    flows: Vec<FlowStep>,
}

/// Where spans go unless they name a track.
pub static SPANS: LazyLock<Track> = LazyLock::new(|| Track::new("Spans"));

#[doc(hidden)]
#[inline(always)]
pub fn span(call: &Call<'_>) -> Span {
    Span {
        slice: emit::span(call, call.track.unwrap_or_else(|| &SPANS)),
        args: ArgList::default(),
        flows: Vec::new(),
    }
}

#[doc(hidden)]
#[inline]
pub fn no_span() -> Span {
    Span { slice: None, args: ArgList::default(), flows: Vec::new() }
}

impl Span {
    /// Adds an annotation. If the span is not being recorded, `value` is not formatted.
    #[inline]
    pub fn arg(&mut self, key: &str, value: impl Annotate) -> &mut Self {
        self.note(|span| span.args.push(Arg::new(Text::Chosen(key), &value)))
    }

    /// Starts or continues a flow.
    #[inline]
    pub fn flow(&mut self, flow: impl Into<Option<Flow>>) -> &mut Self {
        self.note(|span| span.flows.push(FlowStep::new(flow, false)))
    }

    /// Ends a flow.
    #[inline]
    pub fn flow_end(&mut self, flow: impl Into<Option<Flow>>) -> &mut Self {
        self.note(|span| span.flows.push(FlowStep::new(flow, true)))
    }

    /// Ends the span now, as dropping it does.
    #[inline]
    pub fn end(self) {}

    /// Ends the span at a saved time.
    #[inline]
    pub fn end_at(mut self, time: impl Time) {
        self.close(|| Some(time.timestamp()));
    }

    #[inline]
    fn note(&mut self, add: impl FnOnce(&mut Self)) -> &mut Self {
        if RECORDS && self.slice.is_some() {
            add(self);
        }
        self
    }

    #[inline]
    fn close(&mut self, time: impl FnOnce() -> Option<Timestamp>) {
        if RECORDS && let Some(slice) = self.slice.take() {
            slice.end(
                time(),
                &Content { list: Some(&self.args), flows: &self.flows, ..*Content::EMPTY },
                None,
            );
        }
    }
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        self.close(|| None);
    }
}
