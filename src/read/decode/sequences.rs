//! Follows the state of each sequence, and finds what every event needs: its kind, time and track.

use super::Decoded;
use super::clocks::OwnClocks;
use super::fields::{Payload::*, each_field, message, text};
pub use super::kind::Kind;
use super::legacy::{Legacy, LegacyEvent, LegacyTimes};
use super::machines::{Machines, scoped};
use super::packet::{Packet, Revisit};
use super::profile::{Finding, Profile};
pub use super::sequence_table::Sequence;
use super::sequence_table::SequenceTable;
use super::state::State;
use super::tracks::{Descriptor, Form, Role, made_up_uuid};
use crate::encoding::schema::BuiltinClock;
use crate::encoding::schema::field::{trace_packet, track_event::*};
use crate::read::symbols::{Label, SharedText};
use crate::read::warning::Skips;
use crate::vocabulary::hash::KeyMap;
use std::borrow::Cow;

/// An event whose annotations, flows and samples are still encoded.
pub struct RawEvent<'a> {
    pub kind: Kind,
    pub time: u64,
    /// It is [`scoped`] to its machine.
    pub track: u64,
    pub name: Label<'a>,
    pub category: Label<'a>,
    pub body: &'a [u8],
    pub has_annotations: bool,
    /// Its correlation id, if that is a number.
    pub correlation: Option<u64>,
    /// The CPU time of its thread, where the event itself gives that.
    pub thread_micros: Option<u64>,
    pub sequence: &'a Sequence,
    pub profile: Option<&'a Profile>,
}

/// What an event has in the style of older producers.
struct LegacyParts<'a> {
    event: Option<&'a [u8]>,
    has_times: bool,
}

#[derive(Default)]
pub struct Decoder {
    sequences: SequenceTable,
    pub machines: Machines,
    /// The uuids of threads, by their made-up ones, for legacy events that name a pid and a tid.
    threads: KeyMap<u64>,
    pub skips: Skips,
    /// The time of the last packet that had no track event, such as part of a profile.
    pub profile_time: Option<u64>,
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
        let Self { sequences, machines, threads, skips, profile_time, profile } = self;
        let sequence = sequences.of(packet);
        if packet.revisit.is_none() && (packet.has_state() || packet.descriptor.is_some()) {
            sequence.update(packet, threads)?;
            profile.as_mut().map(|it| it.follow(packet)).transpose()?;
        }
        if let Some(snapshot) = packet.snapshot {
            machines.clocks(packet.machine).add_snapshot(&message(snapshot)?, &mut sequence.clocks);
            return Ok(None);
        }
        if packet.needs_state && !sequence.has_valid_state {
            skips.count("packets whose sequence had lost its state");
            return Ok(None);
        }
        // Any packet with a timestamp moves an incremental clock.
        let clock = packet.clock.unwrap_or(sequence.state.default_clock);
        let mut time = match (packet.revisit, packet.timestamp) {
            (Some(Revisit::End(time)), _) => Ok(time),
            (_, None) => Err(NO_TIME),
            (_, Some(time)) => {
                machines.read(packet.machine, clock, time, &mut sequence.clocks).ok_or(NO_CLOCK)
            }
        };
        let Some(body) = packet.event else {
            *profile_time = time.ok();
            if let Some(sync) = packet.note_in(trace_packet::REMOTE_CLOCK_SYNC) {
                machines.add_sync(packet.machine, &message(sync)?);
            } else if let (Some(profile), Some(_)) = (profile, packet.profile) {
                profile.take(packet, time.ok())?;
                packet.was_read.set(true);
            } else if let (Some(what), None) = (packet.unread, packet.descriptor) {
                skips.count(what);
            }
            return Ok(None);
        };
        let (mut event, legacy) = sequence.event(body, skips)?;
        if legacy.has_times {
            time = event.apply_legacy_times(time, packet, machines)?;
        }
        if packet.can_retry && time == Err(NO_CLOCK) {
            packet.wanted_revisit.set(Some(Revisit::Retry));
            return Ok(None);
        }
        event.profile = profile.as_ref();
        match time {
            Ok(time) if time <= i64::MAX as u64 => event.time = time,
            _ => {
                skips.count(time.err().unwrap_or("events whose time is out of range"));
                return Ok(None);
            }
        }
        if let Some(legacy) = legacy.event {
            event.apply_legacy(legacy, packet, threads, skips)?;
        } else if event.kind == Kind::Skipped {
            skips.count(UNKNOWN_TYPE);
        }
        packet.was_read.set(event.kind != Kind::Skipped);
        Ok(Some(event))
    }

    /// The clock of a packet that was just decoded.
    pub fn clock_of(&self, packet: &Packet<'_>) -> u32 {
        let default = || Some(self.sequences.in_use(packet)?.state.default_clock);
        packet.clock.or_else(default).unwrap_or(0)
    }

    /// If a packet that was just decoded moved an incremental clock, that clock's id.
    pub fn clock_moved_by(&self, packet: &Packet<'_>) -> Option<u32> {
        let sequence = self.sequences.in_use(packet)?;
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
const UNKNOWN_TYPE: &str = "events of an unknown type";
const NO_TIME: &str = "events with no time";
const NO_CLOCK: &str = "events on a clock that no snapshot gives";

impl Sequence {
    #[inline(never)]
    fn update(&mut self, packet: &Packet<'_>, threads: &mut KeyMap<u64>) -> Decoded<()> {
        if packet.clears_state {
            (self.state, self.has_valid_state) = (State::default(), true);
            self.clears += 1;
        } else if packet.follows_loss {
            self.has_valid_state = false;
        }
        self.state.update(packet)?;
        if let Some(described) = packet.descriptor
            && let Descriptor { uuid, role: Role::Thread { pid, tid }, .. } =
                Descriptor::parse(described)?
        {
            self.last_thread = (uuid, pid);
            if packet.legacy != Legacy::None {
                threads.insert(made_up_uuid(self.machine, pid, Some(tid)), uuid);
            }
            if described.form == Form::Thread {
                self.legacy_times = LegacyTimes::of_thread(described.bytes)?;
            }
        }
        let default = self.state.defaults.track_uuid.map(|uuid| scoped(self.machine, uuid));
        self.default_track = default.unwrap_or(self.last_thread.0);
        Ok(())
    }

    #[inline(always)]
    fn event<'a>(
        &'a self,
        body: &'a [u8],
        skips: &mut Skips,
    ) -> Decoded<(RawEvent<'a>, LegacyParts<'a>)> {
        let mut event = RawEvent {
            kind: Kind::Skipped,
            time: 0,
            track: self.default_track,
            name: Label::None,
            category: Label::None,
            body,
            has_annotations: false,
            correlation: None,
            thread_micros: None,
            sequence: self,
            profile: None,
        };
        let mut legacy = LegacyParts { event: None, has_times: false };
        each_field(
            body,
            #[inline(always)]
            |number, payload| {
                match (number, payload) {
                    (TYPE, Varint(kind)) => event.kind = Kind::of_type(kind),
                    (NAME_IID, Varint(iid)) => event.name = find(&self.state.names, iid, skips),
                    (CATEGORY_IIDS, Varint(iid)) => {
                        join(&mut event.category, find(&self.state.categories, iid, skips));
                    }
                    (TRACK_UUID, Varint(uuid)) => event.track = scoped(self.machine, uuid),
                    (NAME, Bytes(name)) => event.name = Label::Inline(text(name)),
                    (CATEGORIES, Bytes(name)) => {
                        join(&mut event.category, Label::Inline(text(name)))
                    }
                    (DEBUG_ANNOTATIONS, _) => event.has_annotations = true,
                    (CORRELATION_ID, Varint(id)) => event.correlation = Some(id),
                    (LEGACY_EVENT, Bytes(bytes)) => legacy.event = Some(bytes),
                    (TIMESTAMP_DELTA_US | TIMESTAMP_ABSOLUTE_US, _)
                    | (THREAD_TIME_DELTA_US | THREAD_TIME_ABSOLUTE_US, _) => {
                        legacy.has_times = true
                    }
                    _ => {}
                }
                Ok(())
            },
        )?;
        Ok((event, legacy))
    }
}

impl<'a> RawEvent<'a> {
    /// As in Perfetto, a time in the event overrides `of_packet`. An error says why it is skipped.
    #[cold]
    fn apply_legacy_times(
        &mut self,
        of_packet: Result<u64, &'static str>,
        packet: &Packet<'_>,
        machines: &mut Machines,
    ) -> Decoded<Result<u64, &'static str>> {
        let (micros, thread_micros) =
            self.sequence.legacy_times.read(self.body, packet.revisit.is_none())?;
        self.thread_micros = thread_micros;
        Ok(match micros.map(|micros| micros.saturating_mul(1000)) {
            None => of_packet,
            Some(_) if packet.revisit.is_some() => of_packet,
            Some(_) if packet.timestamp.is_none() && packet.legacy == Legacy::None => Err(LEGACY),
            Some(nanos) => {
                let (clock, own) = (BuiltinClock::Monotonic as u32, &mut OwnClocks::default());
                Ok(machines.read(packet.machine, clock, nanos, own).unwrap_or(nanos))
            }
        })
    }

    /// A legacy part overrides the event's type, and can move it to another track.
    #[cold]
    fn apply_legacy(
        &mut self,
        legacy: &[u8],
        packet: &Packet<'_>,
        threads: &KeyMap<u64>,
        skips: &mut Skips,
    ) -> Decoded<()> {
        let (legacy, sequence) = (LegacyEvent::parse(legacy)?, self.sequence);
        self.kind = match packet.legacy {
            Legacy::None if legacy.phase.is_some() => Kind::Skipped,
            _ => legacy.kind(self.kind),
        };
        if self.kind == Kind::Skipped {
            skips.count(if legacy.phase.is_some() { LEGACY } else { UNKNOWN_TYPE });
            return Ok(());
        }
        if let (Label::None, Some(iid)) = (&self.name, legacy.name_iid) {
            self.name = find(&sequence.state.names, iid, skips);
        }

        // A uuid of 0 says that the event is not on its sequence's default track.
        let pid = legacy.pid.unwrap_or(sequence.last_thread.1);
        let names_no_track = self.track == scoped(sequence.machine, 0)
            || self.track == sequence.last_thread.0 && sequence.state.defaults.track_uuid.is_none();
        if let Some(track) = legacy.own_track(self.name.text(), self.category.text(), pid) {
            self.track = scoped(sequence.machine, track);
        } else if names_no_track && (legacy.pid.is_some() || legacy.tid.is_some()) {
            let made_up = made_up_uuid(sequence.machine, pid, legacy.tid);
            self.track = threads.get(&made_up).copied().unwrap_or(made_up);
        } else if names_no_track && legacy.phase.is_some() {
            self.track = sequence.last_thread.0;
        }

        if let Some(Revisit::End(_)) = packet.revisit {
            (self.kind, self.body, self.has_annotations) = (Kind::End, &[], false);
            let thread_times = self.thread_micros.zip(legacy.thread_duration_micros);
            self.thread_micros = thread_times.map(|(start, spent)| start.wrapping_add(spent));
        } else if legacy.is_complete() {
            let nanos = legacy.duration_micros.saturating_mul(1000);
            let end = (self.time as i64).saturating_add(nanos);
            packet.wanted_revisit.set(Some(Revisit::End(end as u64)));
        }
        Ok(())
    }
}

#[inline(always)]
fn find<'a>(table: &'a KeyMap<SharedText>, iid: u64, skips: &mut Skips) -> Label<'a> {
    table.get(&iid).map(Label::Interned).unwrap_or_else(|| {
        skips.count("names that the trace does not define");
        Label::None
    })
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
