//! One packet sequence of one recording: its taps, and the chunk that it writes to.
//!
//! An event passes the stream's taps, if it has any, and then its [`encoder`]. Writing never waits, so
//! it is safe under a lock. When the output is behind, a stream either drops events or says that its
//! next writer has to wait for a [`backlog`] first. An event that is too large is cut by [`truncate`].

mod backlog;
mod encoder;
#[cfg(test)]
mod tests;
mod truncate;

pub use backlog::Backlog;
pub use encoder::Begin;

use super::channel::Channel;
use super::tap::{Next, Pairing, Tap};
use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::intervals::Intervals;
use crate::encoding::marks;
use crate::outputs::settings::WhenBehind;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::track::Track;
use encoder::{ChunkEncoder, State};
use std::ops::Range;
use std::sync::Arc;

/// The fields that each event needs come first.
#[repr(C)]
pub struct Stream {
    /// The fast way writes to this directly, unless the stream [has taps](Self::has_taps).
    pub encoder: ChunkEncoder,
    taps: Box<[Box<dyn Tap>]>,
    pub intervals: Intervals,
}

impl Stream {
    pub fn new(channel: Arc<Channel>, default_track: Track) -> Self {
        let taps = channel.taps(&default_track);
        Self {
            encoder: ChunkEncoder::new(channel, default_track, !taps.is_empty()),
            taps,
            intervals: Intervals::default(),
        }
    }

    #[inline(always)]
    pub fn channel(&self) -> &Channel {
        &self.encoder.channel
    }

    #[inline(always)]
    pub fn has_taps(&self) -> bool {
        !self.taps.is_empty()
    }

    /// Runs `stamp` for a half of a scope on the default track, if every tap [lets it by](Tap::lets_by).
    #[inline(always)]
    pub fn stamp_past_taps(
        &mut self,
        pairing: Pairing,
        stamp: impl FnOnce(&mut ChunkEncoder) -> bool,
    ) -> bool {
        let is_stamped =
            self.taps.iter().all(|tap| tap.lets_by(pairing)) && stamp(&mut self.encoder);
        if is_stamped {
            self.taps.iter_mut().for_each(|tap| tap.went_by(pairing));
        }
        is_stamped
    }

    /// Returns whether the event was written. If it was dropped, that has been counted.
    ///
    /// An event that ends a slice is written even while others are dropped. The number of open slices
    /// bounds how far that goes over the limit.
    #[inline(always)]
    pub fn emit(&mut self, event: &Event<'_>, pairing: Pairing) -> bool {
        if self.encoder.state != State::Flowing
            && matches!(pairing, Pairing::Unpaired | Pairing::Begins(_))
            && self.drops(event.kind)
        {
            return false;
        }
        self.write(event, pairing)
    }

    #[inline(always)]
    fn write(&mut self, event: &Event<'_>, pairing: Pairing) -> bool {
        if self.has_taps() {
            // The copy is made only here, so the other branch need not put the content together.
            let event = &Event { content: &{ *event.content }, ..*event };
            Next { taps: &mut self.taps, encoder: &mut self.encoder }.pass(event, pairing)
        } else {
            self.encoder.write(event)
        }
    }

    /// Writes a finished interval, on a lane of `track` or else of the default track.
    #[inline(never)]
    pub fn interval(&mut self, track: Option<&Track>, times: Range<u64>, content: &Content<'_>) {
        let Range { start, end } = times;
        let place = self.place_interval(track, times);
        self.emit(&Event::new(Kind::Interval { end }, start, place, content), Pairing::Unpaired);
    }

    /// As [`interval`](Self::interval), for a stream without taps. It gives up unless the interval comes
    /// after all others on the lane that was used last, and its begin can be stamped. Then it returns
    /// that lane, and whether the end could be stamped too.
    #[inline(always)]
    pub fn try_interval(
        &mut self,
        track: Option<&Track>,
        times: Range<u64>,
        site: SiteId,
    ) -> Option<(u64, bool)> {
        let Range { start, end } = times;
        let track_key = track.or(self.encoder.default_track())?.key();
        let encoder = &mut self.encoder;
        let lane = self.intervals.try_append(
            track_key,
            start..end,
            #[inline(always)]
            |lane| encoder.stamp_begin(start, Place::Lane(track, lane), site),
        )?;
        Some((lane, encoder.stamp_end(end, Place::Lane(track, lane))))
    }

    /// Ends an interval whose begin [`try_interval`](Self::try_interval) has stamped.
    pub fn end_interval(&mut self, track: Option<&Track>, lane: u64, end: u64) {
        self.encoder.end_interval(end, Place::Lane(track, lane));
    }

    #[inline(always)]
    pub fn place_interval<'a>(&mut self, track: Option<&'a Track>, times: Range<u64>) -> Place<'a> {
        let track_key = track.or(self.encoder.default_track()).map_or(0, Track::key);
        Place::Lane(track, self.intervals.place(track_key, times.start, times.end))
    }

    /// Emits one of our own instants, whatever the backlog.
    pub fn mark(&mut self, name: &'static str, time: u64, args: &[Arg<'_>]) {
        let content = Content { args, ..Content::mark(name) };
        self.write(&Event::new(Kind::Instant, time, Place::Default, &content), Pairing::Unpaired);
    }

    pub fn count_dropped(&self, kind: Kind) {
        self.channel().tally.dropped.add(kind.events());
    }

    #[inline(always)]
    pub fn takes_given_times(&self) -> bool {
        self.channel().settings.takes_given_times
    }

    /// Whether it is sure to have no [`backlog`](Self::backlog).
    #[inline(always)]
    pub fn needs_no_wait(&self) -> bool {
        matches!(self.encoder.state, State::Flowing)
            || self.channel().settings.when_behind == WhenBehind::Drop
    }

    /// What a thread has to wait for before it writes an ordinary event here, if anything.
    pub fn backlog(&self) -> Option<Backlog> {
        (self.encoder.is_over_limit() && !self.channel().longest_wait().is_zero())
            .then(|| Backlog::new(self.encoder.channel.clone(), self.encoder.quota.clone()))
    }

    /// Starts or stops dropping events, as the backlog demands. If an event of this kind is to be
    /// dropped now, this counts it and returns true.
    #[cold]
    fn drops(&mut self, kind: Kind) -> bool {
        let is_over = self.encoder.is_over_limit();
        // A panic does not wait for long, so it has to drop events too.
        let may_drop = || self.channel().longest_wait().is_zero() || std::thread::panicking();
        match self.encoder.state {
            State::Behind if is_over && may_drop() => {
                self.encoder.state = State::Dropping { count: 0 };
                // A mark for each new thread would itself need memory without bound.
                if self.encoder.has_chunk() {
                    self.mark(marks::GAP_START, clock::now(), &[]);
                }
            }
            State::Behind if !is_over => self.encoder.state = State::Flowing,
            State::Dropping { count } if !is_over || !may_drop() => {
                self.encoder.state = State::Flowing;
                self.mark(marks::GAP_END, clock::now(), &[Arg::fixed("count", &count)]);
            }
            _ => {}
        }
        let State::Dropping { count } = &mut self.encoder.state else { return false };
        *count += kind.events();
        self.count_dropped(kind);
        true
    }
}
