//! A slice as a value.

use crate::recording::call::{Call, RECORDS};
use crate::recording::default_tracks::{ForOneEvent, SPANS};
use crate::recording::emit::{self, ArgList, Content, LaneSlice};
use crate::vocabulary::annotation::{Annotate, Arg};
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::{Time, Timestamp};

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
    slice: Option<LaneSlice>,
    /// Most spans never get any.
    details: Option<Box<Details>>,
}

#[derive(Debug, Default)]
struct Details {
    args: ArgList,
    flows: Vec<FlowStep>,
}

#[doc(hidden)]
#[inline(always)]
pub fn span(call: &Call<'_>) -> Span {
    let mut place = ForOneEvent::default();
    let Some(track) = call.track.or_else(|| SPANS.get(&mut place)) else { return no_span() };
    Span { slice: emit::span(call, track), details: None }
}

#[doc(hidden)]
#[inline]
pub fn no_span() -> Span {
    Span { slice: None, details: None }
}

impl Span {
    /// Adds an annotation, and gives the span back.
    ///
    /// ```
    /// let _upload = trackevent::span!("upload").with_arg("bytes", 4096);
    /// ```
    #[inline]
    pub fn with_arg(mut self, key: &str, value: impl Annotate) -> Self {
        self.arg(key, value);
        self
    }

    /// Adds an annotation to a span that is in a variable. If the span is not being recorded, `value`
    /// is not formatted.
    ///
    /// Right after `span!(..)`, use [`with_arg`](Self::with_arg). This only borrows the span, which would
    /// end at the semicolon, so the compiler refuses it:
    ///
    /// ```compile_fail,E0716
    /// let _span = trackevent::span!("upload").arg("bytes", 4096);
    /// ```
    #[inline]
    pub fn arg(&mut self, key: &str, value: impl Annotate) -> SpanMut<'_> {
        SpanMut(self).arg(key, value)
    }

    /// Starts or continues a flow.
    #[inline]
    pub fn flow(&mut self, flow: impl Into<Option<Flow>>) -> SpanMut<'_> {
        SpanMut(self).flow(flow)
    }

    /// Ends a flow.
    #[inline]
    pub fn flow_end(&mut self, flow: impl Into<Option<Flow>>) -> SpanMut<'_> {
        SpanMut(self).flow_end(flow)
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
    fn close(&mut self, time: impl FnOnce() -> Option<Timestamp>) {
        let Some(slice) = self.slice.take().filter(|_| RECORDS) else { return };
        match (time(), self.details.as_deref()) {
            (None, None) if slice.end_at_once() => {}
            (time, None) => slice.end(time, Content::EMPTY, None),
            (time, Some(Details { args, flows })) => {
                slice.end(time, &Content { list: Some(args), flows, ..*Content::EMPTY }, None);
            }
        }
    }
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        self.close(|| None);
    }
}

/// A [`Span`] that is borrowed for a chain of calls. The span goes on when this is dropped.
///
/// ```
/// let mut upload = trackevent::span!("upload");
/// upload.arg("bytes", 4096).arg("retries", 0).flow(trackevent::Flow::new());
/// ```
#[derive(Debug)]
pub struct SpanMut<'a>(&'a mut Span);

impl SpanMut<'_> {
    /// See [`Span::arg`].
    #[inline]
    pub fn arg(self, key: &str, value: impl Annotate) -> Self {
        self.note(|details| details.args.push(Arg::new(Text::Chosen(key), &value)))
    }

    /// See [`Span::flow`].
    #[inline]
    pub fn flow(self, flow: impl Into<Option<Flow>>) -> Self {
        self.note(|details| details.flows.push(FlowStep::new(flow, false)))
    }

    /// See [`Span::flow_end`].
    #[inline]
    pub fn flow_end(self, flow: impl Into<Option<Flow>>) -> Self {
        self.note(|details| details.flows.push(FlowStep::new(flow, true)))
    }

    #[inline]
    fn note(self, add: impl FnOnce(&mut Details)) -> Self {
        if RECORDS && self.0.slice.is_some() {
            add(self.0.details.get_or_insert_default());
        }
        self
    }
}

/// A borrow with a destructor must not outlive its span, even if it is never used. That is what makes
/// `let _s = span!("a").arg("k", 1);` an error.
impl Drop for SpanMut<'_> {
    #[inline]
    fn drop(&mut self) {}
}
