//! One packet sequence: the encoder of every event.
//!
//! An event on the default track, under 16 µs after the one before, starts with these 14 bytes,
//! and an end has no more:
//!
//! ```text
//! 0A len   40 T T   50 S S S S   5A len   48 type   [58 uuid] [18 category 50 name] [details]
//! packet   delta    sequence id  event
//! ```
//!
//! Every event packet keeps that order of fields. An earlier time stands in full, followed by the
//! id of the trace's clock.

mod template;

pub use template::Template;

use super::declarations::Declarations;
use super::details::{write_details, write_text};
use super::event::{Event, Kind, Place};
use super::header::{self, TRACE_CLOCK};
use super::intern::Namespace;
use super::schema::field::{trace, trace_packet, track_event};
use super::schema::track_event::Type;
use super::tracks::{SEQUENCE_ID_BYTES, TraceIds, UUID_BYTES};
use super::wire::WireType::{Delimited, Varint};
use super::wire::{Cursor, Nested, Out, Rewrite, SmallCursor, short_key, varint_word};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::track::Track;

/// What a sequence may declare before it starts afresh. This bounds its tables.
pub const DECLARATION_BUDGET_BYTES: usize = 256 << 10;

pub(super) const HEAD_BYTES: usize = 14;
/// Where the bodies of the packet and of its event start, within the head.
const PACKET_BODY: usize = 2;
const EVENT_BODY: usize = 12;
const SHORT_DELTA_LIMIT: u64 = 1 << 14;
/// After this many events in a row that are earlier than the delta clock, it follows them back.
const EARLY_EVENTS_TO_REWIND: u8 = 16;

/// The event needs this many bytes. It was not written.
#[derive(Clone, Copy, Debug)]
pub struct NoRoom(pub usize);

#[derive(Clone, Copy, Default)]
struct DeltaClock {
    time: u64,
    early_events: u8,
}

pub struct Sequence {
    /// The head's bytes, with zero for the lengths, the delta and the type.
    head: [u64; 2],
    clock: DeltaClock,
    declarations: Declarations,
    default_track: Option<Track>,
    restarts: u32,
}

impl Sequence {
    /// `index` is from 1 up, and differs for each sequence of a trace.
    pub fn new(ids: TraceIds, index: u64, budget_bytes: usize) -> Self {
        let id = ids.sequence_id(index);
        let [a, b, c, d, ..] = varint_word(id.into(), SEQUENCE_ID_BYTES).to_le_bytes();
        let packet = short_key(trace::PACKET, Delimited);
        let time = short_key(trace_packet::TIMESTAMP, Varint);
        let sequence = short_key(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Varint);
        let event = short_key(trace_packet::TRACK_EVENT, Delimited);
        let kind = short_key(track_event::TYPE, Varint);
        let head = [[packet, 0, time, 0x80, 0, sequence, a, b], [c, d, event, 0, kind, 0, 0, 0]];
        Self {
            head: head.map(u64::from_le_bytes),
            clock: DeltaClock::default(),
            declarations: Declarations::new(ids, id, budget_bytes),
            default_track: None,
            restarts: 0,
        }
    }

    pub fn default_track(&self) -> Option<&Track> {
        self.default_track.as_ref()
    }

    /// Set once, before any event goes to [`Place::Default`].
    pub fn set_default_track(&mut self, track: Track) {
        self.default_track = Some(track);
        self.declarations.is_full = true;
    }

    /// Changes whenever the templates of named events stop being valid.
    #[inline]
    pub fn restarts(&self) -> u32 {
        self.restarts
    }

    /// Whether an event at `time` has the short head.
    #[inline(always)]
    pub fn is_close(&self, time: u64) -> bool {
        time.wrapping_sub(self.clock.time) < SHORT_DELTA_LIMIT
    }

    /// Writes whole packets to the start of `out`, and returns their length. The caller must keep
    /// them all, in order, since later events depend on them.
    #[inline(never)]
    pub fn encode(&mut self, event: &Event<'_>, out: &mut [u8]) -> Result<usize, NoRoom> {
        self.encode_small(event, out).map_or_else(|| self.encode_any(event, out), Ok)
    }

    /// As [`encode`](Self::encode), but only for a small event with nothing new to declare. It is
    /// inlined, so that what the caller knows of the event costs nothing.
    #[inline(always)]
    pub fn encode_small(&mut self, event: &Event<'_>, out: &mut [u8]) -> Option<usize> {
        let mut clock = self.clock;
        let out = self.write(event, &mut clock, SmallCursor::new(out)?);
        let Declarations { pending, is_full, .. } = &self.declarations;
        let is_ready =
            pending.is_empty() && !is_full && clock.early_events <= EARLY_EVENTS_TO_REWIND;
        out.finish().filter(|_| is_ready).inspect(|_| self.clock = clock)
    }

    #[inline(never)]
    fn encode_any(&mut self, event: &Event<'_>, out: &mut [u8]) -> Result<usize, NoRoom> {
        if self.declarations.is_full {
            self.restart();
        }
        let bound = event.content.size_bound();
        if out.len() < bound {
            return Err(NoRoom(bound + self.declarations.pending.len()));
        }
        if self.clock.early_events >= EARLY_EVENTS_TO_REWIND {
            self.rewind();
        }
        let mut clock = self.clock;
        let mut len = self.write(event, &mut clock, Cursor::new(out)).position();
        if !self.declarations.pending.is_empty() {
            len = self.prepend_declarations(out, len, bound)?;
        }
        self.clock = clock;
        Ok(len)
    }

    #[inline(always)]
    fn write<O: Rewrite>(&mut self, event: &Event<'_>, clock: &mut DeltaClock, mut out: O) -> O {
        let uuid = match (event.place, &self.default_track) {
            (Place::Default, _) | (Place::Lane(None, _), None) => None,
            (Place::Track(track), _) => Some(self.declarations.track(track)),
            (Place::Lane(Some(track), lane), _) | (Place::Lane(None, lane), Some(track)) => {
                Some(self.declarations.lane(track, lane))
            }
            (Place::CounterNamed(name), _) => Some(self.declarations.counter_named(name)),
        };
        let kind = match event.kind {
            Kind::Begin | Kind::Interval { .. } => Type::SliceBegin,
            Kind::End => Type::SliceEnd,
            Kind::Instant => Type::Instant,
            Kind::Sample(_) => Type::Counter,
        };
        let [packet, body] = self.open_packet(&mut out, clock, event.time, kind, uuid);
        match event.kind {
            // A named end would close the slice of that name, not the innermost one.
            Kind::End => {}
            Kind::Sample(Number::Int(value)) => {
                out.varint_field(track_event::COUNTER_VALUE, value as u64);
            }
            Kind::Sample(Number::Float(value)) => {
                out.fixed64_field(track_event::DOUBLE_COUNTER_VALUE, value.to_bits());
            }
            Kind::Begin | Kind::Instant | Kind::Interval { .. } => {
                write_text(
                    &mut out,
                    &mut self.declarations,
                    Namespace::Category,
                    &event.content.category,
                );
                write_text(&mut out, &mut self.declarations, Namespace::Name, &event.content.name);
            }
        }
        out = write_details(out, &mut self.declarations, event.content);
        out.close(body);
        out.close(packet);
        if let Kind::Interval { end } = event.kind {
            let [packet, body] = self.open_packet(&mut out, clock, end, Type::SliceEnd, uuid);
            out.close(body);
            out.close(packet);
        }
        out
    }

    #[inline(always)]
    fn open_packet(
        &self,
        out: &mut impl Out,
        clock: &mut DeltaClock,
        time: u64,
        kind: Type,
        uuid: Option<u64>,
    ) -> [Nested; 2] {
        let start = out.position();
        let delta = time.wrapping_sub(clock.time);
        let nested = if delta < SHORT_DELTA_LIMIT {
            *clock = DeltaClock { time, early_events: 0 };
            out.word(with_delta(self.head[0], delta), 8);
            out.word(with_type(self.head[1], kind), HEAD_BYTES - 8);
            [Nested(start + PACKET_BODY), Nested(start + EVENT_BODY)]
        } else {
            let packet = out.open(trace::PACKET);
            if time >= clock.time {
                *clock = DeltaClock { time, early_events: 0 };
                out.varint_field(trace_packet::TIMESTAMP, delta);
            } else {
                clock.early_events += 1;
                out.varint_field(trace_packet::TIMESTAMP, time);
                out.varint_field(trace_packet::TIMESTAMP_CLOCK_ID, TRACE_CLOCK.into());
            }
            // The head again, from the sequence id's key on.
            out.word(self.head[0] >> 40, 3);
            out.word(with_type(self.head[1], kind), HEAD_BYTES - 8);
            [packet, Nested(out.position() - (HEAD_BYTES - EVENT_BODY))]
        };
        if let Some(uuid) = uuid {
            out.word(short_key(track_event::TRACK_UUID, Varint).into(), 1);
            out.word(varint_word(uuid, UUID_BYTES), UUID_BYTES);
        }
        nested
    }

    #[cold]
    fn prepend_declarations(
        &mut self,
        out: &mut [u8],
        len: usize,
        bound: usize,
    ) -> Result<usize, NoRoom> {
        let pending = &mut self.declarations.pending;
        let added = pending.len();
        if out.len() < added + len {
            return Err(NoRoom(added + bound));
        }
        out.copy_within(..len, added);
        out[..added].copy_from_slice(pending);
        pending.clear();
        Ok(added + len)
    }

    #[cold]
    fn restart(&mut self) {
        self.restarts = self.restarts.wrapping_add(1);
        self.clock = DeltaClock::default();
        let declarations = &mut self.declarations;
        declarations.clear();
        let uuid = self.default_track.as_ref().map(|track| declarations.ids.uuid(track));
        header::sequence_start(declarations.sequence_id, uuid).append_to(&mut declarations.pending);
        if let Some(track) = &self.default_track {
            declarations.track(track);
        }
    }

    #[cold]
    fn rewind(&mut self) {
        self.clock = DeltaClock::default();
        let declarations = &mut self.declarations;
        header::zero_delta_clock(declarations.sequence_id).append_to(&mut declarations.pending);
    }
}

#[inline(always)]
fn with_delta(first_word: u64, delta: u64) -> u64 {
    first_word | (delta + (delta & !0x7F)) << 24
}

#[inline(always)]
fn with_type(second_word: u64, kind: Type) -> u64 {
    second_word | (kind as u64) << 40
}
