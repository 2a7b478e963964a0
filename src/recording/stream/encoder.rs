//! Encodes a stream's events into its chunk, and hands each full chunk to the drain.
//!
//! An event is either *stamped* or encoded. A stamp is one small packet whose texts and tracks have
//! been declared. It changes nothing unless it succeeds, so a caller can try it first.

use super::truncate;
use crate::buffer::chunk::ChunkWriter;
use crate::buffer::exchange::{Closed, ProducerQuota};
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::sequence::{Annotations, NoRoom, START_KEYS, Sequence, SiteFields, SiteKind};
use crate::recording::channel::Channel;
use crate::recording::tap::Encoder;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::track::Track;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Chunks start small and grow, so that a thread with few events costs little.
const FIRST_CHUNK_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Only in this state does the chunk take stamps.
    Flowing,
    /// The output may be behind. The next writer finds out, and waits for it.
    Behind,
    /// Dropping events until the backlog shrinks.
    Dropping { count: u64 },
    /// The recording has ended. Keeping any later event could leave a hole in the sequence.
    Closed,
}

/// What a begin says: any content, or a site that says it all, whose stamp is quicker.
pub trait Begin: Copy {
    fn stamp(self, encoder: &mut ChunkEncoder, time: u64, place: Place<'_>) -> bool;
}

impl Begin for SiteId {
    #[inline(always)]
    fn stamp(self, encoder: &mut ChunkEncoder, time: u64, place: Place<'_>) -> bool {
        encoder.stamp_site(self, SiteKind::Begin, time, place, Annotations(&()))
    }
}

impl Begin for &Content<'_> {
    #[inline(always)]
    fn stamp(self, encoder: &mut ChunkEncoder, time: u64, place: Place<'_>) -> bool {
        encoder.stamp(&Event::new(Kind::Begin, time, place, self))
    }
}

/// The fields that each event needs come first.
#[repr(C)]
pub struct ChunkEncoder {
    chunk: ChunkWriter,
    sequence: Sequence,
    pub(super) state: State,
    has_taps: bool,
    pub(super) quota: ProducerQuota,
    pub(super) channel: Arc<Channel>,
}

impl ChunkEncoder {
    pub(super) fn new(channel: Arc<Channel>, default_track: Track, has_taps: bool) -> Self {
        channel.has_stream.store(true, Relaxed);
        let to = channel.new_sequence();
        let mut sequence = Sequence::new(to.ids, to.index, to.declaration_budget);
        sequence.set_default_track(default_track);
        if channel.settings.omits_locations {
            sequence.omit_locations();
        }
        Self {
            sequence,
            has_taps,
            chunk: ChunkWriter::default(),
            // Threads that came and went may have left too much behind.
            state: State::Behind,
            quota: ProducerQuota::new(to.index),
            channel,
        }
    }

    #[inline(always)]
    pub(super) fn default_track(&self) -> Option<&Track> {
        self.sequence.default_track()
    }

    pub(super) fn has_chunk(&self) -> bool {
        self.chunk.capacity() > 0
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.state != State::Flowing && self.channel.exchange.is_over_limit(&self.quota)
    }

    /// As [`stamp_usual`](Self::stamp_usual). See [`Sequence::stamp_usual_stage`].
    #[inline(always)]
    pub fn stamp_usual_stage(&mut self, id: SiteId, time: u64) -> bool {
        self.chunk.stamp_usual(
            true,
            #[inline(always)]
            |out| self.sequence.stamp_usual_stage(id, time, out),
        )
    }

    /// See [`Sequence::stamp_usual`]. If this succeeds, the stream has no taps, and no event that is later.
    #[inline(always)]
    pub fn stamp_usual(&mut self, begin: Option<SiteId>, time: u64) -> bool {
        self.chunk.stamp_usual(
            begin.is_some(),
            #[inline(always)]
            |out| self.sequence.stamp_usual(begin, time, out),
        )
    }

    #[inline(always)]
    pub fn stamp_begin(&mut self, time: u64, place: Place<'_>, begin: impl Begin) -> bool {
        begin.stamp(self, time, place)
    }

    /// Stamps an end that has no details, and is not earlier than the last event.
    #[inline(always)]
    pub fn stamp_end(&mut self, time: u64, place: Place<'_>) -> bool {
        self.chunk.stamp(
            START_KEYS,
            #[inline(always)]
            |out| self.sequence.stamp_end(time, place, out),
        )
    }

    /// Stamps an event that is not earlier than the last, which takes less code.
    #[inline(always)]
    pub fn stamp_in_order(&mut self, event: &Event<'_>) -> bool {
        self.sequence.is_in_order(event.time) && self.stamp(event)
    }

    #[inline(always)]
    fn stamp(&mut self, event: &Event<'_>) -> bool {
        self.chunk.stamp(
            START_KEYS,
            #[inline(always)]
            |out| self.sequence.stamp(event, out),
        )
    }

    /// See [`Sequence::stamp_site`].
    #[inline(always)]
    pub fn stamp_site(
        &mut self,
        id: SiteId,
        kind: SiteKind,
        time: u64,
        place: Place<'_>,
        fields: impl SiteFields,
    ) -> bool {
        self.chunk.stamp(
            START_KEYS,
            #[inline(always)]
            |out| self.sequence.stamp_site(id, kind, time, place, fields, out),
        )
    }

    /// See [`Sequence::stamp_sample`].
    #[inline(always)]
    pub fn stamp_sample(&mut self, time: u64, counter: &Track, value: Number) -> bool {
        self.chunk.stamp(
            START_KEYS,
            #[inline(always)]
            |out| self.sequence.stamp_sample(time, Place::Track(counter), value, out),
        )
    }

    /// Ends an interval whose begin was stamped.
    #[inline(always)]
    pub(super) fn end_interval(&mut self, end: u64, place: Place<'_>) {
        if !self.stamp_end(end, place) {
            self.write_event(&Event::new(Kind::End, end, place, Content::EMPTY));
        }
    }

    /// Describes the default track anew. If the output is behind, that waits for the next event.
    pub fn restart_on(&mut self, default_track: Track) {
        self.sequence.set_default_track(default_track);
        self.chunk.allow_stamps(false);
        if self.channel.settings.takes_packets && !self.is_over_limit() {
            self.write_with(Sequence::encode_start);
        }
    }

    /// Writes any event. Where the compiler knows it for a half of an empty scope, that has its own stamp.
    #[inline(always)]
    pub(super) fn write(&mut self, event: &Event<'_>) -> bool {
        let Event { kind, time, place, content } = *event;
        let is_stamped = match (kind, place, content.bare_site()) {
            (Kind::Begin, Place::Default, Some(id)) => self.stamp_begin(time, Place::Default, id),
            (Kind::End, Place::Default, _) if content.is_bare() => {
                self.stamp_end(time, Place::Default)
            }
            _ => false,
        };
        is_stamped || self.stamp_or_encode(&Event { content: &{ *content }, ..*event })
    }

    #[inline(never)]
    fn stamp_or_encode(&mut self, event: &Event<'_>) -> bool {
        if !self.stamp(event) {
            return self.encode(event);
        }
        if let Kind::Interval { end } = event.kind {
            self.end_interval(end, event.place);
        }
        true
    }

    /// Writes any event, and cuts one that is too large.
    #[inline(never)]
    fn encode(&mut self, event: &Event<'_>) -> bool {
        let is_dropping = matches!(self.state, State::Dropping { .. });
        let way: Option<truncate::Way> =
            if is_dropping && event.content.size_bound() > FIRST_CHUNK_BYTES / 2 {
                Some(truncate::without_details)
            } else {
                event.content.is_too_large().then_some(truncate::to_limit)
            };
        if way.is_some() || event.content.is_truncated() {
            self.channel.tally.truncated.add(1);
        }
        let mut write = |content: &Content<'_>| {
            self.write_with(|sequence, out| sequence.encode(&Event { content, ..*event }, out))
        };
        let is_written = match way {
            Some(truncate) => truncate(event.content, &mut write),
            None => write(event.content),
        };
        self.chunk.allow_stamps(self.state == State::Flowing);
        if !self.has_taps && self.sequence.is_at_latest() {
            self.chunk.allow_usual_stamps();
        }
        is_written
    }

    /// `write` returns how much of the memory it has filled, or how much it needs.
    fn write_with(
        &mut self,
        write: impl Fn(&mut Sequence, &mut [u8]) -> Result<usize, NoRoom>,
    ) -> bool {
        while self.state != State::Closed {
            match write(&mut self.sequence, self.chunk.spare()) {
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
        let exchange = &self.channel.exchange;
        let grown = if self.state == State::Flowing { 4 * self.chunk.capacity() } else { 0 };
        let wanted = grown.max(FIRST_CHUNK_BYTES).min(exchange.limits.chunk_bytes).max(needed);
        let next = match &self.channel.settings.source {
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

impl Encoder for ChunkEncoder {
    fn write_event(&mut self, event: &Event<'_>) -> bool {
        self.stamp_or_encode(event)
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.write_with(|_, out| {
                out.get_mut(..bytes.len()).ok_or(NoRoom(bytes.len()))?.copy_from_slice(bytes);
                Ok(bytes.len())
            });
        }
    }
}

impl Drop for ChunkEncoder {
    fn drop(&mut self) {
        self.channel.exchange.leave(&self.quota, &mut self.chunk);
    }
}
