//! `TraceWriter`: one sequence into one `Write`.

mod buffered;
mod builder;
mod state;

pub use builder::{EventBuilder, SampleBuilder};

use crate::encoding::event::Kind;
use crate::encoding::{TraceIds, header};
use crate::vocabulary::counter::{Counter, CounterValue};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::state_track::StateTrack;
use crate::vocabulary::time::Time;
use crate::{origin, os};
use buffered::BufferedOutput;
use state::{Shape, State};
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

/// Writes a trace event by event, to a file or any [`Write`]. This needs the `writer` feature, which is on by default.
///
/// You own it, you may say when and where each event happens, and each call returns a `Result`.
/// That suits converters, simulators and tests. To trace a running program from many threads, use
/// the macros.
///
/// It buffers its output. Dropping it flushes, but only [`finish`](Self::finish) reports an error.
///
/// ```
/// use trackevent::{Counter, Flow, TraceWriter, Track, Unit};
///
/// let mut trace = TraceWriter::new(Vec::new());
///
/// // By default an event happens now, on the calling thread's track.
/// let job = Flow::new();
/// trace.begin("io", "load").arg("path", "a.txt").flow(job).emit()?;
/// trace.instant("io", "cache miss").emit()?;
/// trace.end().arg("bytes", 4096).emit()?;
///
/// // Or say when and where.
/// let now = trackevent::now();
/// let gpu = Track::new("GPU queue");
/// trace.slice("gpu", "draw", now..now + 700).on(&gpu).flow_end(job).emit()?;
/// trace.counter(&Counter::new("queue depth").unit(Unit::Count), 3).at(now).emit()?;
///
/// let bytes: Vec<u8> = trace.finish()?;
/// # Ok::<(), trackevent::Error>(())
/// ```
pub struct TraceWriter<W: Write = File> {
    state: State,
    output: BufferedOutput<W>,
}

impl TraceWriter<File> {
    /// Writes to a file, which it creates or empties. Name it `*.perfetto-trace`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, _) = os::file::create(path).map_err(Error::creating(path))?;
        Ok(Self::new(file))
    }
}

impl<W: Write> TraceWriter<W> {
    /// Writes to `sink`, which needs no buffer of its own.
    pub fn new(sink: W) -> Self {
        let (ids, header) = origin::new_trace(&Default::default());
        Self { state: State::new(ids), output: BufferedOutput::new(sink, header) }
    }

    /// As [`new`](Self::new), but the same calls give the same bytes, provided that you give every
    /// time, track and flow id yourself.
    ///
    /// Such a trace has no time of day, and a track with no parent stands at the top level, not in
    /// this process. Traces that you want to join need different seeds.
    ///
    /// ```
    /// use trackevent::{TraceWriter, Track};
    ///
    /// let write = || {
    ///     let mut trace = TraceWriter::with_seed(Vec::new(), 7);
    ///     trace.slice("sim", "step", 0..40).on(&Track::new("core 0")).emit()?;
    ///     trace.finish()
    /// };
    /// assert_eq!(write()?, write()?);
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    pub fn with_seed(sink: W, seed: u64) -> Self {
        let ids = TraceIds::new(seed, None);
        let header = header::file_header(&ids, None);
        Self { state: State::new(ids), output: BufferedOutput::new(sink, header) }
    }

    /// Compresses the trace from here on, on the calling thread. Perfetto opens it as it is.
    /// This needs the `compress` feature.
    ///
    /// ```
    /// let trace = trackevent::TraceWriter::new(Vec::new()).compressed();
    /// ```
    #[cfg(feature = "compress")]
    #[must_use]
    pub fn compressed(mut self) -> Self {
        self.output.compress();
        self
    }

    /// Opens a slice. A track's begins and ends must come in time order, at most 512 deep.
    #[inline]
    pub fn begin<'a>(&'a mut self, category: &'a str, name: &'a str) -> EventBuilder<'a, W> {
        EventBuilder::new(&mut self.state, &mut self.output, Shape::Begin, category, name)
    }

    /// Closes the innermost open slice of its track. Its annotations join those of the begin.
    #[inline]
    pub fn end(&mut self) -> EventBuilder<'_, W> {
        EventBuilder::new(&mut self.state, &mut self.output, Shape::End, "", "")
    }

    /// Marks a moment, which the UI shows as an arrowhead. Instants may come in any order.
    #[inline]
    pub fn instant<'a>(&'a mut self, category: &'a str, name: &'a str) -> EventBuilder<'a, W> {
        EventBuilder::new(&mut self.state, &mut self.output, Shape::Instant, category, name)
    }

    /// Writes a finished interval. Intervals may come in any order and overlap, and they never
    /// disturb the slices that [`begin`](Self::begin) opens.
    ///
    /// Intervals that nest, given in start order or in end order, nest in Perfetto too, within the
    /// last 1,024 on their track. A parent given after a child that starts with it shows on a row
    /// of its own, as does an interval that ends just as one given earlier starts.
    #[inline]
    pub fn slice<'a>(
        &'a mut self,
        category: &'a str,
        name: &'a str,
        times: Range<impl Time>,
    ) -> EventBuilder<'a, W> {
        let (start, end) = (times.start.timestamp(), times.end.timestamp());
        EventBuilder::new(
            &mut self.state,
            &mut self.output,
            Shape::Interval { start, end },
            category,
            name,
        )
        .at(start)
    }

    /// Gives a counter a value, which holds until its next one. Samples may come in any order.
    #[inline]
    pub fn counter<'a>(
        &'a mut self,
        counter: &'a Counter,
        value: impl CounterValue,
    ) -> SampleBuilder<'a, W> {
        SampleBuilder::new(&mut self.state, &mut self.output, counter, Kind::Sample(value.number()))
    }

    /// Puts a track in a state, which lasts until its next one. An empty text leaves it in none.
    /// States may come in any order, and take no flows.
    ///
    /// ```
    /// use trackevent::{StateTrack, TraceWriter};
    ///
    /// let (mut trace, door) = (TraceWriter::new(Vec::new()), StateTrack::new("door"));
    /// trace.state(&door, "open").at(1_000).arg("by", "wind").emit()?;
    /// trace.state(&door, "").at(2_000).emit()?;
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    #[inline]
    pub fn state<'a>(&'a mut self, track: &'a StateTrack, state: &'a str) -> EventBuilder<'a, W> {
        EventBuilder::new(&mut self.state, &mut self.output, Shape::State(track), "", state)
    }

    /// Hands everything so far to the sink, and flushes it.
    pub fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    /// Flushes, and returns the sink. Slices that are still open show as unfinished.
    pub fn finish(self) -> Result<W> {
        self.output.finish()
    }
}

impl<W: Write> fmt::Debug for TraceWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceWriter").finish_non_exhaustive()
    }
}
