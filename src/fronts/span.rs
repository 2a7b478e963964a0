//! A slice as a value.

use crate::recording::call::Call;
use crate::recording::engine::{Notes, OpenSlice};
use crate::recording::site::RECORDS;
use crate::vocabulary::annotation::Annotate;
use crate::vocabulary::flow::{Flow, FlowStep};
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
    notes: Notes,
}

#[doc(hidden)]
pub fn span(call: &Call<'_>) -> Span {
    static SPANS: LazyLock<Track> = LazyLock::new(|| Track::new("Spans"));
    Span { slice: OpenSlice::span(call, call.track.unwrap_or(&SPANS)), notes: Notes::default() }
}

#[doc(hidden)]
#[inline]
pub fn no_span() -> Span {
    Span { slice: None, notes: Notes::default() }
}

impl Span {
    /// Adds an annotation. If the span is not being recorded, `value` is not formatted.
    #[inline]
    pub fn arg(&mut self, key: &str, value: impl Annotate) -> &mut Self {
        self.note(|notes| notes.arg(key, &value))
    }

    /// Starts or continues a flow.
    #[inline]
    pub fn flow(&mut self, flow: impl Into<Option<Flow>>) -> &mut Self {
        self.note(|notes| notes.flow(FlowStep::new(flow, false)))
    }

    /// Ends a flow.
    #[inline]
    pub fn flow_end(&mut self, flow: impl Into<Option<Flow>>) -> &mut Self {
        self.note(|notes| notes.flow(FlowStep::new(flow, true)))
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
    fn note(&mut self, add: impl FnOnce(&mut Notes)) -> &mut Self {
        if RECORDS && self.slice.is_some() {
            add(&mut self.notes);
        }
        self
    }

    #[inline]
    fn close(&mut self, time: impl FnOnce() -> Option<Timestamp>) {
        if RECORDS && let Some(slice) = self.slice.take() {
            slice.end(time(), &self.notes, None);
        }
    }
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        self.close(|| None);
    }
}
