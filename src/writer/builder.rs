//! The builders that `TraceWriter`'s calls return.

use super::buffered::BufferedOutput;
use super::state::{self, Draft, Request, Shape, State};
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::vocabulary::annotation::{Annotate, Arg};
use crate::vocabulary::counter::Counter;
use crate::vocabulary::error::Result;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::{Time, Timestamp};
use crate::vocabulary::track::Track;
use std::fmt;
use std::io::Write;

/// A begin, end, instant, interval or state that [`emit`](Self::emit) will write.
///
/// ```
/// use trackevent::{TraceWriter, Track};
///
/// let mut trace = TraceWriter::new(Vec::new());
/// let disk = Track::new("disk");
/// trace.instant("io", "retry").on(&disk).at(1_000).arg("attempt", 2).here().emit()?;
/// # Ok::<(), trackevent::Error>(())
/// ```
#[must_use = "the event is not written until you call `.emit()`"]
pub struct EventBuilder<'a, W: Write> {
    state: &'a mut State,
    output: &'a mut BufferedOutput<W>,
    request: Request<'a>,
}

impl<'a, W: Write> EventBuilder<'a, W> {
    #[inline]
    pub(super) fn new(
        state: &'a mut State,
        output: &'a mut BufferedOutput<W>,
        shape: Shape<'a>,
        category: &'a str,
        name: &'a str,
    ) -> Self {
        let request =
            Request { shape, category, name, track: None, time: None, has_details: false };
        Self { state, output, request }
    }

    /// Puts the event on `track`, not on the calling thread's. A state stays on its own track.
    #[inline]
    pub fn on(mut self, track: &'a Track) -> Self {
        self.request.track = Some(track);
        self
    }

    /// Gives the event a time other than now. An interval moves to start there.
    #[inline]
    pub fn at(mut self, time: impl Time) -> Self {
        self.request.time = Some(time.timestamp());
        self
    }

    /// Adds an annotation. Perfetto lists it under `debug`, with `_` for any `.`, `[` or `]` in `key`.
    #[inline]
    pub fn arg(mut self, key: &str, value: impl Annotate) -> Self {
        self.draft().args.push(Arg::new(Text::Chosen(key), &value));
        self
    }

    /// Starts or continues a flow here. An event may carry several.
    #[inline]
    pub fn flow(mut self, flow: impl Into<Option<Flow>>) -> Self {
        self.draft().flows.push(FlowStep::new(flow, false));
        self
    }

    /// Ends a flow here, which frees its id for another.
    #[inline]
    pub fn flow_end(mut self, flow: impl Into<Option<Flow>>) -> Self {
        self.draft().flows.push(FlowStep::new(flow, true));
        self
    }

    /// Says where in a source file the event comes from.
    pub fn location(mut self, file: &str, line: u32) -> Self {
        let draft = self.draft();
        file.clone_into(&mut draft.extras.file);
        draft.extras.line = Some(line);
        self
    }

    /// Gives the event the [`location`](Self::location) of this call.
    #[track_caller]
    pub fn here(self) -> Self {
        let caller = std::panic::Location::caller();
        self.location(caller.file(), caller.line())
    }

    /// Marks the event as part of one operation. The UI highlights all that share an id.
    pub fn correlation(mut self, id: u64) -> Self {
        self.draft().correlation = Some(id);
        self
    }

    /// Writes the event. After a [`BadEvent`](crate::BadEvent), nothing was written and the writer
    /// is still usable.
    #[inline(always)]
    pub fn emit(self) -> Result<()> {
        let Self { state, output, request } = self;
        let is_plain = request.track.is_none() && !request.has_details;
        let time = || state::given_or_now(request.time).ok();
        let is_written = is_plain
            && match request.shape {
                Shape::Begin => output
                    .stamp(|out| state.stamp_begin(request.category, request.name, time()?, out)),
                Shape::End => output.stamp(|out| state.stamp_end(time()?, out)),
                Shape::Instant | Shape::Interval { .. } | Shape::State(_) => false,
            };
        if is_written { Ok(()) } else { state.emit(&{ request }, output) }
    }

    #[inline]
    fn draft(&mut self) -> &mut Draft {
        let draft = &mut self.state.draft;
        if !std::mem::replace(&mut self.request.has_details, true) {
            draft.clear();
        }
        draft
    }
}

/// A counter's sample that [`emit`](Self::emit) will write.
///
/// ```
/// use trackevent::{Counter, TraceWriter};
///
/// let mut trace = TraceWriter::new(Vec::new());
/// trace.counter(&Counter::new("loss"), 0.25).at(1_000).emit()?;
/// # Ok::<(), trackevent::Error>(())
/// ```
#[must_use = "the sample is not written until you call `.emit()`"]
pub struct SampleBuilder<'a, W: Write> {
    state: &'a mut State,
    output: &'a mut BufferedOutput<W>,
    counter: &'a Counter,
    sample: Kind,
    time: Option<Timestamp>,
}

impl<'a, W: Write> SampleBuilder<'a, W> {
    #[inline]
    pub(super) fn new(
        state: &'a mut State,
        output: &'a mut BufferedOutput<W>,
        counter: &'a Counter,
        sample: Kind,
    ) -> Self {
        Self { state, output, counter, sample, time: None }
    }

    /// Gives the sample a time other than now.
    #[inline]
    pub fn at(mut self, time: impl Time) -> Self {
        self.time = Some(time.timestamp());
        self
    }

    /// Writes the sample.
    pub fn emit(self) -> Result<()> {
        let (state, output, track) = (self.state, self.output, &self.counter.0);
        let time = state::given_or_now(self.time)
            .map_err(|cause| state::refusal(output, cause, Some(track)))?;
        output.write(
            &mut state.sequence,
            &Event::new(self.sample, time, Place::Track(track), Content::EMPTY),
        )
    }
}

impl<W: Write> fmt::Debug for EventBuilder<'_, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventBuilder").field("request", &self.request).finish_non_exhaustive()
    }
}

impl<W: Write> fmt::Debug for SampleBuilder<'_, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SampleBuilder").field("counter", self.counter).finish_non_exhaustive()
    }
}
