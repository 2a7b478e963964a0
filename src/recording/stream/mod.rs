//! One packet sequence of one recording, and the chunk that it writes to.
//!
//! Writing never waits, so it is safe under a lock. When the output is behind, a stream either drops
//! events or says that its next writer has to [wait](Stream::backlog) first.

mod backlog;
#[cfg(test)]
mod tests;
mod truncate;

pub use backlog::Backlog;

use super::channel::Channel;
use crate::buffer::chunk::ChunkWriter;
use crate::buffer::exchange::{Closed, ProducerQuota};
use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::intervals::Intervals;
use crate::encoding::marks;
use crate::encoding::sequence::{NoRoom, PACKET_KEY, Sequence, SiteKind};
#[cfg(has_mirrors)]
use crate::outputs::mirrors::{Mirror, Pairing};
use crate::outputs::{privacy::Privacy, settings::WhenBehind};
use crate::vocabulary::annotation::{Arg, Values};
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::track::Track;
#[cfg(has_meter)]
use crate::{profile::meter::Meter, vocabulary::track::Role};
use std::ops::Range;
use std::sync::Arc;

/// Chunks start small and grow, so that a thread with few events costs little.
const FIRST_CHUNK_BYTES: usize = 1 << 10;

/// What to do with an event while the stream is dropping them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// Drop it.
    Ordinary,
    /// It ends a slice whose begin was written. Write it, without any large details. The number of
    /// open slices bounds how far this goes over the limit.
    MustEnd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Only in this state does the chunk take stamps.
    Flowing,
    /// The output may be behind. The next writer finds out, and waits for it.
    Behind,
    /// Dropping events until the backlog shrinks.
    Dropping { count: u64 },
    /// The recording has ended. Keeping any later event could leave a hole in the sequence.
    Closed,
}

/// The fields that each event needs come first.
#[repr(C)]
pub struct Stream {
    sequence: Sequence,
    chunk: ChunkWriter,
    state: State,
    quota: ProducerQuota,
    pub intervals: Intervals,
    pub channel: Arc<Channel>,
    #[cfg(has_meter)]
    meter: Option<Box<Meter>>,
    #[cfg(has_mirrors)]
    pairing: Option<Box<Pairing>>,
}

impl Stream {
    pub fn new(channel: Arc<Channel>, default_track: Track) -> Self {
        let index = channel.next_sequence();
        let mut sequence =
            Sequence::new(channel.ids.clone(), index, channel.settings.declaration_budget);
        #[cfg(has_meter)]
        let meter = Some(&channel.settings.profile)
            .filter(|profile| {
                Meter::is_needed(profile) && matches!(default_track.0.role, Role::Thread { .. })
            })
            .map(|profile| Box::new(Meter::new(profile, &default_track)));
        sequence.set_default_track(default_track);
        if channel.settings.omits_locations {
            sequence.omit_locations();
        }
        Self {
            #[cfg(has_meter)]
            meter,
            sequence,
            chunk: ChunkWriter::default(),
            // Threads that came and went may have left too much behind.
            state: State::Behind,
            quota: ProducerQuota::new(index),
            intervals: Intervals::default(),
            channel,
            #[cfg(has_mirrors)]
            pairing: None,
        }
    }

    /// Returns whether the event was written. If it was dropped, that has been counted.
    #[inline(never)]
    pub fn emit(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        if !self.stamp(event) {
            return self.encode(event, priority);
        }
        if let Kind::Interval { end } = event.kind {
            self.end_interval(end, event.place);
        }
        true
    }

    /// As [`stamp_in_order`](Self::stamp_in_order), with a shortcut for a begin that its site alone
    /// describes.
    #[inline(always)]
    pub fn stamp_begin(&mut self, time: u64, place: Place<'_>, content: &Content<'_>) -> bool {
        #[inline(never)]
        fn with_details(
            stream: &mut Stream,
            time: u64,
            place: &Place<'_>,
            content: &Content<'_>,
        ) -> bool {
            stream.stamp(&Event::new(Kind::Begin, time, *place, content))
        }
        match content.bare_site() {
            Some(id) => self.stamp_site(id, (SiteKind::Begin, time, place), &()),
            None => with_details(self, time, &{ place }, content),
        }
    }

    #[inline(always)]
    pub fn stamp_end(&mut self, time: u64, place: Place<'_>) -> bool {
        self.stamp_in_order(&Event::new(Kind::End, time, place, Content::EMPTY))
    }

    #[inline(always)]
    fn end_interval(&mut self, end: u64, place: Place<'_>) {
        if !self.stamp_end(end, place) {
            self.emit(&Event::new(Kind::End, end, place, Content::EMPTY), Priority::MustEnd);
        }
    }

    /// Writes a finished interval, on a lane of `track` or else of the default track.
    #[inline(never)]
    pub fn interval(
        &mut self,
        track: Option<&Track>,
        Range { start, end }: Range<u64>,
        content: &Content<'_>,
    ) {
        let place = self.place_interval(track, start..end);
        if self.stamp_begin(start, place, content) {
            self.end_interval(end, place);
        } else {
            self.emit(
                &Event::new(Kind::Interval { end }, start, place, content),
                Priority::Ordinary,
            );
        }
    }

    #[inline(always)]
    pub fn place_interval<'a>(&mut self, track: Option<&'a Track>, times: Range<u64>) -> Place<'a> {
        let track_key = track.or(self.sequence.default_track()).map_or(0, Track::key);
        Place::Lane(track, self.intervals.place(track_key, times.start, times.end))
    }

    /// Writes one packet if that is simple, and otherwise changes nothing. See [`Sequence::stamp`].
    #[inline(always)]
    pub fn stamp_in_order(&mut self, event: &Event<'_>) -> bool {
        self.sequence.is_in_order(event.time) && self.stamp(event)
    }

    #[inline(always)]
    fn stamp(&mut self, event: &Event<'_>) -> bool {
        self.chunk.stamp(
            PACKET_KEY,
            #[inline(always)]
            |out| self.sequence.stamp(event, out),
        )
    }

    /// See [`Sequence::stamp_site`].
    #[inline(always)]
    pub fn stamp_site(
        &mut self,
        id: SiteId,
        head: (SiteKind, u64, Place<'_>),
        values: &impl Values,
    ) -> bool {
        self.chunk.stamp(
            PACKET_KEY,
            #[inline(always)]
            |out| self.sequence.stamp_site(id, head, values, out),
        )
    }

    /// Emits one of our own instants, whatever the backlog.
    pub fn mark(&mut self, name: &'static str, time: u64, args: &[Arg<'_>]) {
        let content = Content { args, ..Content::mark(name) };
        self.write(&Event::new(Kind::Instant, time, Place::Default, &content));
    }

    pub fn count_dropped(&self, kind: Kind) {
        self.channel.tally.dropped.add(kind.events());
    }

    /// Whether it is sure to have no [`backlog`](Self::backlog).
    #[inline(always)]
    pub fn needs_no_wait(&self) -> bool {
        matches!(self.state, State::Flowing)
            || self.channel.settings.when_behind == WhenBehind::Drop
    }

    /// What a thread has to wait for before it writes an ordinary event here, if anything.
    pub fn backlog(&self) -> Option<Backlog> {
        (self.is_over_limit() && !self.channel.longest_wait().is_zero())
            .then(|| Backlog::new(self.channel.clone(), self.quota.clone()))
    }

    fn is_over_limit(&self) -> bool {
        self.state != State::Flowing && self.channel.exchange.is_over_limit(&self.quota)
    }

    /// A panic does not wait for long, so it has to drop events too.
    fn may_drop(&self) -> bool {
        self.channel.longest_wait().is_zero() || std::thread::panicking()
    }

    #[inline(never)]
    fn encode(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        if self.state != State::Flowing && priority == Priority::Ordinary {
            self.review_backlog();
        }
        if let (State::Dropping { count }, Priority::Ordinary) = (&mut self.state, priority) {
            *count += event.kind.events();
            self.count_dropped(event.kind);
            return false;
        }
        let is_dropping = matches!(self.state, State::Dropping { .. });
        if is_dropping && event.content.size_bound() > FIRST_CHUNK_BYTES / 2 {
            self.write_truncated(event, truncate::without_details)
        } else if event.content.is_too_large() {
            self.write_truncated(event, truncate::to_limit)
        } else {
            if event.content.is_truncated() {
                self.channel.tally.truncated.add(1);
            }
            self.write(event)
        }
    }

    #[cold]
    fn write_truncated(&mut self, event: &Event<'_>, how: truncate::Way) -> bool {
        self.channel.tally.truncated.add(1);
        how(event.content, &mut |content| self.write(&Event { content, ..*event }))
    }

    /// Starts or stops dropping events, as the backlog demands.
    #[cold]
    fn review_backlog(&mut self) {
        let is_over = self.is_over_limit();
        match self.state {
            State::Behind if is_over && self.may_drop() => {
                self.state = State::Dropping { count: 0 };
                // A mark for each new thread would itself need memory without bound.
                if self.chunk.capacity() > 0 {
                    self.mark(marks::GAP_START, clock::now(), &[]);
                }
            }
            State::Behind if !is_over => self.state = State::Flowing,
            State::Dropping { count } if !is_over || !self.may_drop() => {
                self.state = State::Flowing;
                self.mark(marks::GAP_END, clock::now(), &[Arg::fixed("count", &count)]);
            }
            _ => {}
        }
    }

    /// An output that changes events takes no stamps, so that all of its events come here.
    fn write(&mut self, event: &Event<'_>) -> bool {
        #[cfg(has_mirrors)]
        if self.channel.settings.mirror.is_some() {
            return self
                .channel
                .settings
                .mirror
                .clone()
                .is_some_and(|it| self.write_to(&it, event));
        }
        #[cfg(has_meter)]
        if let Some(mut meter) = self.meter.take() {
            let is_written =
                meter.measure(event, |content| self.write_changed(&Event { content, ..*event }));
            self.meter = Some(meter);
            return is_written;
        }
        if self.channel.settings.privacy != Privacy::default() {
            return self.write_changed(event);
        }
        let is_written = self.write_packets(event);
        self.chunk.allow_stamps(self.state == State::Flowing);
        is_written
    }

    /// Only here may such an output's events be stamped.
    fn write_changed(&mut self, event: &Event<'_>) -> bool {
        let event = &Event { content: &self.channel.settings.privacy.apply(event), ..*event };
        let is_single = !matches!(event.kind, Kind::Interval { .. });
        self.chunk.allow_stamps(self.state == State::Flowing && is_single);
        let is_stamped = !event.content.is_truncated() && self.stamp(event);
        self.chunk.allow_stamps(false);
        is_stamped || self.write_packets(event)
    }

    #[cfg(has_mirrors)]
    fn write_to(&mut self, mirror: &Mirror, event: &Event<'_>) -> bool {
        let written = self.pairing.get_or_insert_default().write(mirror, event);
        if written.is_cut || written.is_dropped {
            let tally = &self.channel.tally;
            if written.is_dropped { &tally.dropped } else { &tally.truncated }.add(1);
        }
        let len = written.bytes.len();
        if self.chunk.spare().len() < len && self.state != State::Closed {
            self.replace_chunk(len);
        }
        if let Some(room) = self.chunk.spare().get_mut(..len).filter(|_| len > 0) {
            room.copy_from_slice(&written.bytes);
            self.chunk.commit(len);
        }
        true
    }

    /// A kernel marker has the time at which it is written.
    #[inline(always)]
    pub fn takes_given_times(&self) -> bool {
        #[cfg(has_mirrors)]
        if let Some(mirror) = &self.channel.settings.mirror {
            return mirror.takes_given_times();
        }
        true
    }

    /// Describes the default track anew. If the output is behind, that waits for the next event.
    pub fn restart_on(&mut self, default_track: Track) {
        #[cfg(has_mirrors)]
        if self.channel.settings.mirror.is_some() {
            return;
        }
        self.sequence.set_default_track(default_track);
        self.chunk.allow_stamps(false);
        if !self.is_over_limit() {
            self.write_with(Sequence::encode_start);
        }
    }

    fn write_packets(&mut self, event: &Event<'_>) -> bool {
        self.write_with(|sequence, out| sequence.encode(event, out))
    }

    fn write_with(
        &mut self,
        encode: impl Fn(&mut Sequence, &mut [u8]) -> Result<usize, NoRoom>,
    ) -> bool {
        while self.state != State::Closed {
            match encode(&mut self.sequence, self.chunk.spare()) {
                Ok(len) => {
                    self.chunk.commit(len);
                    // A large chunk should not stay with a thread that may now go idle.
                    let usual = self.channel.exchange.limits.chunk_bytes.max(FIRST_CHUNK_BYTES);
                    if self.chunk.capacity() > 2 * usual {
                        self.replace_chunk(0);
                    }
                    return true;
                }
                Err(NoRoom(needed)) => self.replace_chunk(needed),
            }
        }
        false
    }

    #[cold]
    fn replace_chunk(&mut self, needed: usize) {
        let Channel { exchange, settings, .. } = &*self.channel;
        let grown = if self.state == State::Flowing { 4 * self.chunk.capacity() } else { 0 };
        let wanted = grown.max(FIRST_CHUNK_BYTES).min(exchange.limits.chunk_bytes).max(needed);
        let next = match &settings.source {
            Some(source) => source.chunk(needed, wanted),
            None => Some(exchange.heap_chunk(wanted)),
        };
        let handed = next
            .ok_or(Closed)
            .and_then(|next| exchange.hand_over(&mut self.quota, &mut self.chunk, next));
        if handed.is_err() {
            self.state = State::Closed;
            self.chunk.release();
        } else if self.state == State::Flowing && exchange.is_over_limit(&self.quota) {
            self.state = State::Behind;
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.channel.exchange.leave(&self.quota, &mut self.chunk);
    }
}
