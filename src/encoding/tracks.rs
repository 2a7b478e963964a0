//! Gives tracks their uuids in one trace, and describes them.

use super::schema::track_descriptor::{
    ChildTracksOrdering, ProcessOrdering, SiblingMergeBehavior, ThreadOrdering,
};
use super::schema::{
    CounterDescriptor, ProcessDescriptor, StateDescriptor, ThreadDescriptor, TrackDescriptor,
    counter_descriptor, field,
};
use super::wire::{Out, WireType::Varint, short_key, varint_word};
use crate::vocabulary::hash;
use crate::vocabulary::scale::Unit;
use crate::vocabulary::track::{ChildOrder, Definition, Role, Track};

/// The process that writes a trace.
#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub track: Track,
    /// Keeps its tracks apart from those of another process with the same pid.
    pub identity: u64,
    /// Whether the program chose the track's name, which then holds against any other.
    pub is_named: bool,
    /// Is added to its pid and tids wherever the trace has them.
    pub id_offset: u32,
}

/// Where the ids of one trace come from.
#[derive(Clone, Debug)]
pub struct TraceIds {
    pub(super) salt: u64,
    /// The default parent. Without it, parentless tracks stand at the top level.
    process: Option<Process>,
}

/// Uuids always take this many bytes as varints, so that one is written with a single store.
const UUID_BYTES: usize = 8;
/// Sequence ids take this many. They are random so that joined traces do not share them.
pub const SEQUENCE_ID_BYTES: usize = 4;

/// A track's uuid, as the bytes of its varint.
#[derive(Clone, Copy)]
pub struct EncodedUuid(u64);

impl EncodedUuid {
    #[inline(always)]
    pub fn new(uuid: u64) -> Self {
        Self(varint_word(uuid, UUID_BYTES))
    }

    #[inline(always)]
    pub fn write(self, out: &mut impl Out) {
        out.start_of(&[short_key(field::track_event::TRACK_UUID, Varint)], 1);
        out.word(self.0, UUID_BYTES);
    }
}

impl TraceIds {
    pub fn new(seed: u64, process: Option<Process>) -> Self {
        Self { salt: hash::combine(seed, 0), process }
    }

    /// Sequence 0 holds the header and the descriptors.
    pub fn sequence_id(&self, index: u64) -> u32 {
        const LOWEST: u64 = 1 << (7 * (SEQUENCE_ID_BYTES - 1));
        const COUNT: u64 = (1 << (7 * SEQUENCE_ID_BYTES)) - LOWEST;
        (LOWEST + (self.salt % COUNT + index) % COUNT) as u32
    }

    #[inline]
    pub fn uuid(&self, track: &Track) -> u64 {
        match track.0.role {
            Role::Process { pid } | Role::Thread { pid, .. } => match self.own(pid) {
                Some(own) => fit(hash::mix(track.key(), own.identity)),
                None => fit(track.key()),
            },
            Role::Custom | Role::Counter(_) | Role::State => self.salted(track.key()),
        }
    }

    /// The number that the trace gives to a process, or to one of its threads.
    pub fn shown_id(&self, pid: u32, id: u32) -> u32 {
        id.wrapping_add(self.own(pid).map_or(0, |own| own.id_offset))
    }

    /// The process that writes the trace, if it has this pid.
    fn own(&self, pid: u32) -> Option<&Process> {
        self.process.as_ref().filter(|own| own.pid == pid)
    }

    #[inline]
    pub fn salted(&self, key: u64) -> u64 {
        fit(hash::mix(key, self.salt))
    }

    /// The track that has to be described before this one.
    pub fn parent<'a>(&'a self, track: &'a Track) -> Option<&'a Track> {
        let given = track.0.parent.as_ref();
        match (&track.0.role, &self.process) {
            (Role::Process { .. }, _) => None,
            (Role::Thread { pid, .. }, Some(own)) if *pid == own.pid => given.or(Some(&own.track)),
            (Role::Thread { .. }, _) => given,
            (_, own) => given.or(own.as_ref().map(|own| &own.track)),
        }
    }

    pub fn describe(&self, track: &Track) -> TrackDescriptor {
        let Definition { role, name, child_order, rank, description, .. } = &*track.0;
        let mut descriptor = TrackDescriptor {
            uuid: Some(self.uuid(track)),
            sibling_order_rank: *rank,
            description: description.clone(),
            child_ordering: child_order.map(|order| match order {
                ChildOrder::ByName => ChildTracksOrdering::Lexicographic.into(),
                ChildOrder::ByFirstEvent => ChildTracksOrdering::Chronological.into(),
                ChildOrder::ByRank => ChildTracksOrdering::Explicit.into(),
            }),
            ..Default::default()
        };
        let known_name = Some(name.clone()).filter(|name| !name.is_empty());
        match role {
            Role::Process { pid } => {
                let chosen = self.own(*pid).filter(|own| own.is_named);
                let process_name = chosen.map(|own| own.track.0.name.clone()).or(known_name);
                descriptor.process = Some(ProcessDescriptor {
                    pid: Some(self.shown_id(*pid, *pid) as i32),
                    process_name,
                    ..Default::default()
                });
                return descriptor;
            }
            Role::Thread { pid, tid } => {
                // Perfetto would otherwise give the thread to whichever process had its pid first.
                descriptor.parent_uuid = self.own(*pid).map(|own| self.uuid(&own.track));
                let tid = Some(self.shown_id(*pid, *tid).into());
                let pid = Some(self.shown_id(*pid, *pid) as i32);
                descriptor.thread = Some(ThreadDescriptor {
                    pid,
                    tid,
                    thread_name: known_name,
                    ..Default::default()
                });
                return descriptor;
            }
            // By default Perfetto merges by name, which would undo `Track::id`.
            Role::Custom => merge_by_key(&mut descriptor, self.uuid(track)),
            Role::State => descriptor.state = Some(StateDescriptor {}),
            Role::Counter(scale) => {
                descriptor.counter = Some(CounterDescriptor {
                    unit: scale.unit.map(|unit| match unit {
                        Unit::Count => counter_descriptor::Unit::Count.into(),
                        Unit::Bytes => counter_descriptor::Unit::SizeBytes.into(),
                        Unit::Nanoseconds => counter_descriptor::Unit::TimeNs.into(),
                    }),
                    r#type: scale.is_thread_time.then_some(
                        counter_descriptor::BuiltinCounterType::CounterThreadTimeNs.into(),
                    ),
                    unit_multiplier: scale.multiplier.map(i64::from),
                    unit_name: scale.unit_name.clone(),
                    y_axis_share_key: scale.y_axis.clone(),
                    ..Default::default()
                });
            }
        }
        descriptor.name = Some(name.clone());
        descriptor.parent_uuid = self.parent(track).map(|parent| self.uuid(parent));
        descriptor
    }

    /// A lane pairs its own begins and ends, but shows as part of a custom track. Nothing merges
    /// with a thread or process, so their lanes show together as one child.
    pub fn describe_lane(&self, track: &Track, uuid: u64) -> TrackDescriptor {
        if let Role::Custom = track.0.role {
            return TrackDescriptor { uuid: Some(uuid), ..self.describe(track) };
        }
        let name = if track.0.name.is_empty() { "Intervals" } else { &track.0.name };
        let mut descriptor = TrackDescriptor {
            uuid: Some(uuid),
            parent_uuid: Some(self.uuid(track)),
            name: Some(name.to_owned()),
            ..Default::default()
        };
        merge_by_key(&mut descriptor, self.uuid(track));
        descriptor
    }
}

/// What must be described as well, for Perfetto to heed the rank of a thread or process.
pub fn ranking_for(track: &TrackDescriptor) -> Option<TrackDescriptor> {
    let is_ranked =
        track.sibling_order_rank.is_some() && (track.process.is_some() || track.thread.is_some());
    is_ranked.then(|| TrackDescriptor {
        uuid: Some(0),
        process_ordering: Some(ProcessOrdering::Explicit.into()),
        thread_ordering: Some(ThreadOrdering::Explicit.into()),
        ..Default::default()
    })
}

fn merge_by_key(descriptor: &mut TrackDescriptor, key: u64) {
    descriptor.set_sibling_merge_behavior(SiblingMergeBehavior::BySiblingMergeKey);
    descriptor.sibling_merge_key_int = Some(key);
}

#[inline]
fn fit(hash: u64) -> u64 {
    const BITS: usize = 7 * UUID_BYTES;
    hash >> (64 - BITS) | 1 << (BITS - 1)
}
