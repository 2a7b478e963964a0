//! Follows the state of each sequence, and finds what every event needs: its kind, time and track.

use super::Decoded;
use super::clocks::{Clocks, OwnClocks};
use super::fields::{Payload::*, each_field, find_varint, message, text};
use super::packet::Packet;
use super::profile::{Finding, Profile};
use super::tracks::Descriptor;
use crate::encoding::schema::field::{event_name, interned_data, legacy_event, track_event::*};
use crate::encoding::schema::track_event::Type;
use crate::encoding::schema::{TracePacketDefaults, TrackEventDefaults};
use crate::read::symbols::{Label, SharedText};
use crate::read::warning::Skips;
use crate::vocabulary::hash::KeyMap;
use std::borrow::Cow;

/// What a clear forgets.
#[derive(Default)]
pub struct State {
    categories: KeyMap<SharedText>,
    names: KeyMap<SharedText>,
    pub keys: KeyMap<SharedText>,
    pub values: KeyMap<SharedText>,
    default_clock: u32,
    pub defaults: TrackEventDefaults,
}

#[derive(Default)]
pub struct Sequence {
    pub id: u32,
    pub state: State,
    /// Incremental counters start from zero whenever this changes.
    pub clears: u64,
    has_valid_state: bool,
    clocks: OwnClocks,
    /// Where an event goes if nothing names its track.
    last_thread: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Begin,
    End,
    Instant,
    Counter,
    /// Counted as skipped. It may still carry samples.
    Skipped,
}

impl Kind {
    /// Whether it starts or ends a slice.
    #[inline(always)]
    pub fn is_edge(self) -> bool {
        matches!(self, Self::Begin | Self::End | Self::Instant)
    }
}

/// An event whose annotations, flows and samples are still encoded.
pub struct RawEvent<'a> {
    pub kind: Kind,
    pub time: u64,
    pub track: u64,
    pub name: Label<'a>,
    pub category: Label<'a>,
    pub body: &'a [u8],
    pub has_annotations: bool,
    pub sequence: &'a Sequence,
    pub profile: Option<&'a Profile>,
}

#[derive(Default)]
pub struct Decoder {
    sequences: KeyMap<Sequence>,
    clocks: Clocks,
    pub skips: Skips,
    /// `None` if profiles are to be skipped.
    pub profile: Option<Profile>,
}

impl Decoder {
    pub fn with_profile(profile: Profile) -> Self {
        Self { profile: Some(profile), ..Self::default() }
    }

    /// What the packet that was just decoded said of a thread.
    pub fn take_finding(&mut self) -> Option<Finding> {
        self.profile.as_mut()?.finding.take()
    }

    #[inline(always)]
    pub fn decode<'a>(&'a mut self, packet: &Packet<'a>) -> Decoded<Option<RawEvent<'a>>> {
        let Self { sequences, clocks, skips, profile } = self;
        let new = || Sequence { id: packet.sequence, ..Sequence::default() };
        let sequence = sequences.entry(packet.sequence.into()).or_insert_with(new);
        if packet.clears_state
            || packet.follows_loss
            || packet.defaults.or(packet.interned).or(packet.descriptor).is_some()
        {
            sequence.update(packet)?;
            profile.as_mut().map(|it| it.follow(packet)).transpose()?;
        }
        if let Some(snapshot) = packet.snapshot {
            clocks.add_snapshot(&message(snapshot)?, &mut sequence.clocks);
            return Ok(None);
        }
        if packet.needs_state && !sequence.has_valid_state {
            skips.count("packets whose sequence had lost its state");
            return Ok(None);
        }
        // Any packet with a timestamp moves an incremental clock.
        let clock = packet.clock.unwrap_or(sequence.state.default_clock);
        let time = packet.timestamp.map(|time| clocks.read(clock, time, &mut sequence.clocks));
        let Some(body) = packet.event else {
            if let (Some(profile), Some(_)) = (profile, packet.profile) {
                profile.take(packet, time.flatten())?;
            } else if let (Some(what), None) = (packet.unread, packet.descriptor) {
                skips.count(what);
            }
            return Ok(None);
        };
        let (mut event, is_legacy) = sequence.event(body, skips)?;
        event.profile = profile.as_ref();
        match time {
            Some(Some(time)) if time <= i64::MAX as u64 => event.time = time,
            _ => {
                skips.count(match time {
                    _ if is_legacy => LEGACY,
                    None => "events with no time",
                    Some(None) => "events on a clock that no snapshot gives",
                    Some(Some(_)) => "events whose time is out of range",
                });
                return Ok(None);
            }
        }
        if is_legacy || event.kind == Kind::Skipped {
            skips.count(if is_legacy { LEGACY } else { "events of an unknown type" });
            event.kind = Kind::Skipped;
        }
        Ok(Some(event))
    }

    /// If a packet that was just decoded moved an incremental clock, that clock's id.
    #[cfg(feature = "cli")]
    pub fn clock_moved_by(&self, packet: &Packet<'_>) -> Option<u32> {
        let sequence = self.sequences.get(&packet.sequence.into())?;
        let clock = packet.clock.unwrap_or(sequence.state.default_clock);
        let was_read =
            packet.snapshot.is_none() && (sequence.has_valid_state || !packet.needs_state);
        packet
            .timestamp
            .and(Some(clock))
            .filter(|&id| was_read && sequence.clocks.is_incremental(id))
    }
}

const LEGACY: &str = "legacy events";

impl Sequence {
    #[inline(never)]
    fn update(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        if packet.clears_state {
            (self.state, self.has_valid_state) = (State::default(), true);
            self.clears += 1;
        } else if packet.follows_loss {
            self.has_valid_state = false;
        }
        if let Some(defaults) = packet.defaults {
            let defaults: TracePacketDefaults = message(defaults)?;
            self.state.default_clock = defaults.timestamp_clock_id();
            self.state.defaults = defaults.track_event_defaults.unwrap_or_default();
        }
        if let Some(descriptor) = packet.descriptor.map(Descriptor::parse).transpose()?
            && descriptor.tid.is_some()
        {
            self.last_thread = descriptor.uuid;
        }
        each_field(packet.interned.unwrap_or_default(), |number, payload| {
            let table = match number {
                interned_data::EVENT_CATEGORIES => &mut self.state.categories,
                interned_data::EVENT_NAMES => &mut self.state.names,
                interned_data::DEBUG_ANNOTATION_NAMES => &mut self.state.keys,
                interned_data::DEBUG_ANNOTATION_STRING_VALUES => &mut self.state.values,
                _ => return Ok(()),
            };
            if let Bytes(entry) = payload { intern(table, entry) } else { Ok(()) }
        })
    }

    /// Also returns whether it is a legacy event.
    #[inline(always)]
    fn event<'a>(&'a self, body: &'a [u8], skips: &mut Skips) -> Decoded<(RawEvent<'a>, bool)> {
        let mut event = RawEvent {
            kind: Kind::Skipped,
            time: 0,
            track: self.state.defaults.track_uuid.unwrap_or(self.last_thread),
            name: Label::None,
            category: Label::None,
            body,
            has_annotations: false,
            sequence: self,
            profile: None,
        };
        let mut is_legacy = false;
        let mut find = |table: &'a KeyMap<SharedText>, iid| {
            table.get(&iid).map(Label::Interned).unwrap_or_else(|| {
                skips.count("names that the trace does not define");
                Label::None
            })
        };
        each_field(
            body,
            #[inline(always)]
            |number, payload| {
                match (number, payload) {
                    (TYPE, Varint(kind)) => event.kind = kind_of(kind),
                    (NAME_IID, Varint(iid)) => event.name = find(&self.state.names, iid),
                    (CATEGORY_IIDS, Varint(iid)) => {
                        join(&mut event.category, find(&self.state.categories, iid));
                    }
                    (TRACK_UUID, Varint(uuid)) => event.track = uuid,
                    (NAME, Bytes(name)) => event.name = Label::Inline(text(name)),
                    (CATEGORIES, Bytes(name)) => {
                        join(&mut event.category, Label::Inline(text(name)))
                    }
                    (DEBUG_ANNOTATIONS, _) => event.has_annotations = true,
                    (LEGACY_EVENT, Bytes(legacy)) => {
                        is_legacy |= find_varint(legacy, legacy_event::PHASE)?.is_some();
                    }
                    (TIMESTAMP_DELTA_US | TIMESTAMP_ABSOLUTE_US, _) => is_legacy = true,
                    _ => {}
                }
                Ok(())
            },
        )?;
        Ok((event, is_legacy))
    }
}

#[inline(always)]
fn kind_of(number: u64) -> Kind {
    match Type::try_from(number as i32) {
        Ok(Type::SliceBegin) => Kind::Begin,
        Ok(Type::SliceEnd) => Kind::End,
        Ok(Type::Instant) => Kind::Instant,
        Ok(Type::Counter) => Kind::Counter,
        Ok(Type::Unspecified | Type::State) | Err(_) => Kind::Skipped,
    }
}

/// Repeating an interned category could otherwise make a text far larger than its packet.
const MAX_JOINED_BYTES: usize = 64 << 10;

/// Several categories make one, with commas between.
#[inline(always)]
fn join<'a>(categories: &mut Label<'a>, next: Label<'a>) {
    match categories {
        Label::None => *categories = next,
        Label::Inline(Cow::Owned(all)) if all.len() > MAX_JOINED_BYTES => {}
        _ => *categories = Label::Inline([categories.text(), next.text()].join(",").into()),
    }
}

/// All four tables have entries of this shape. The first definition of an id stands.
fn intern(table: &mut KeyMap<SharedText>, entry: &[u8]) -> Decoded<()> {
    let (mut iid, mut name) = (0, &[][..]);
    each_field(entry, |number, payload| {
        match (number, payload) {
            (event_name::IID, Varint(id)) => iid = id,
            (event_name::NAME, Bytes(bytes)) => name = bytes,
            _ => {}
        }
        Ok(())
    })?;
    table.entry(iid).or_insert_with(|| SharedText::new(&text(name)));
    Ok(())
}
