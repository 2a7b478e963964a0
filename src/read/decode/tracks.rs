//! Track descriptors, and the tracks that they add up to.

use super::Decoded;
use super::fields::{Payload::*, each_field, find_bytes, find_varint, text};
use super::machines::scoped;
use crate::encoding::schema::counter_descriptor::BuiltinCounterType;
use crate::encoding::schema::field::{
    counter_descriptor, process_descriptor, thread_descriptor, track_descriptor::*,
};
use crate::read::event::TrackInfo;
use crate::vocabulary::hash::{self, KeyMap};
use crate::vocabulary::limits::MAX_READ_DEPTH;
use std::num::NonZeroU64;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterScale {
    pub multiplier: f64,
    pub is_incremental: bool,
}

/// Older producers describe a thread or process in a packet of its own, with no uuid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Track,
    Thread,
    Process,
}

/// A descriptor that is still encoded.
#[derive(Clone, Copy)]
pub struct Described<'a> {
    pub form: Form,
    pub bytes: &'a [u8],
    pub machine: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Other,
    Process {
        pid: u32,
    },
    Thread {
        pid: u32,
        tid: u64,
    },
    Counter {
        multiplier: f64,
        is_incremental: bool,
    },
}

/// A trace can have millions of these, so it is kept small. Its uuids are [`scoped`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Descriptor {
    pub uuid: u64,
    parent: Option<NonZeroU64>,
    pub name: Option<Arc<str>>,
    pub role: Role,
    pub machine: u32,
}

/// For a thread or process that the trace gives none.
pub fn made_up_uuid(machine: u32, pid: u32, tid: Option<u64>) -> u64 {
    scoped(machine, hash::combine(pid.into(), tid.map_or(0, |tid| tid.wrapping_add(1))))
}

impl Descriptor {
    pub fn parse(Described { form, bytes, machine }: Described<'_>) -> Decoded<Self> {
        let (mut track, mut own_name) = (Self { machine, ..Self::default() }, None);
        let mut take = |number, payload| {
            match (number, payload) {
                (UUID, Varint(uuid)) => track.uuid = scoped(machine, uuid),
                (PARENT_UUID, Varint(uuid @ 1..)) => {
                    track.parent = NonZeroU64::new(scoped(machine, uuid));
                }
                (NAME | STATIC_NAME | ATRACE_NAME, Bytes(name)) => {
                    own_name = Some(text(name).into())
                }
                (PROCESS, Bytes(process)) => {
                    let pid = find_varint(process, process_descriptor::PID)?;
                    track.role = pid.map_or(Role::Other, |pid| Role::Process { pid: pid as u32 });
                    track.name = find_text(process, process_descriptor::PROCESS_NAME)?;
                }
                (THREAD, Bytes(thread)) => {
                    let pid = find_varint(thread, thread_descriptor::PID)?.unwrap_or(0) as u32;
                    let tid = find_varint(thread, thread_descriptor::TID)?;
                    track.role = tid.map_or(Role::Other, |tid| Role::Thread { pid, tid });
                    track.name = find_text(thread, thread_descriptor::THREAD_NAME)?;
                }
                (COUNTER, Bytes(counter)) => {
                    let number =
                        |field| find_varint(counter, field).map(|it| it.unwrap_or(0) as i64);
                    track.role = Role::Counter {
                        multiplier: number(counter_descriptor::UNIT_MULTIPLIER)?.max(1) as f64,
                        is_incremental: number(counter_descriptor::IS_INCREMENTAL)? != 0,
                    };
                    track.name =
                        builtin_name(number(counter_descriptor::TYPE)? as i32).map(Arc::from);
                }
                _ => {}
            }
            Ok(())
        };
        match form {
            Form::Track => each_field(bytes, take)?,
            Form::Thread => take(THREAD, Bytes(bytes))?,
            Form::Process => take(PROCESS, Bytes(bytes))?,
        }
        if form != Form::Track {
            track.uuid = made_up_uuid(machine, track.pid().unwrap_or(0), track.tid());
        }
        // A thread's or process's name beats its track's, which beats a counter's built-in one.
        track.name =
            if track.pid().is_some() { track.name.or(own_name) } else { own_name.or(track.name) };
        Ok(track)
    }

    pub fn parent(&self) -> Option<u64> {
        self.parent.map(NonZeroU64::get)
    }

    pub fn pid(&self) -> Option<u32> {
        match self.role {
            Role::Process { pid } | Role::Thread { pid, .. } => Some(pid),
            Role::Other | Role::Counter { .. } => None,
        }
    }

    pub fn tid(&self) -> Option<u64> {
        if let Role::Thread { tid, .. } = self.role { Some(tid) } else { None }
    }

    pub fn counter(&self) -> Option<CounterScale> {
        let Role::Counter { multiplier, is_incremental } = self.role else { return None };
        Some(CounterScale { multiplier, is_incremental })
    }
}

fn builtin_name(kind: i32) -> Option<&'static str> {
    match BuiltinCounterType::try_from(kind).ok()? {
        BuiltinCounterType::CounterUnspecified => None,
        BuiltinCounterType::CounterThreadTimeNs => Some("thread_time"),
        BuiltinCounterType::CounterThreadInstructionCount => Some("thread_instruction_count"),
    }
}

fn find_text(message: &[u8], wanted: u32) -> Decoded<Option<Arc<str>>> {
    Ok(find_bytes(message, wanted)?.filter(|name| !name.is_empty()).map(|name| text(name).into()))
}

/// This many tracks are kept ready for the next event on them.
const MAX_RESOLVED: usize = 1 << 14;

/// The tracks that have been described so far.
#[derive(Default)]
pub struct Tracks {
    /// In the order of the file. A table of them would be half empty, and twice there as it grows.
    described: Vec<Descriptor>,
    places: KeyMap<usize>,
    /// Emptied whenever a description changes.
    resolved: KeyMap<Arc<TrackInfo>>,
}

impl Tracks {
    /// The first description stands, except that a thread or process can be renamed.
    pub fn describe(&mut self, described: Described<'_>) -> Decoded<()> {
        let new = Descriptor::parse(described)?;
        match self.places.get(&new.uuid).map(|&at| &mut self.described[at]) {
            None => {
                let was_needed = self.resolved.contains_key(&new.uuid);
                self.places.insert(new.uuid, self.described.len());
                self.described.push(new);
                if !was_needed {
                    return Ok(());
                }
            }
            Some(old) if new.name.is_none() || new.name == old.name => return Ok(()),
            Some(old) if old.name.is_none() || old.pid().is_some() => old.name = new.name,
            Some(_) => return Ok(()),
        }
        self.resolved = KeyMap::default();
        Ok(())
    }

    pub fn get(&self, uuid: u64) -> Option<&Descriptor> {
        self.places.get(&uuid).map(|&at| &self.described[at])
    }

    /// In the order of their first descriptions.
    pub fn all(&self) -> &[Descriptor] {
        &self.described
    }

    pub fn resolve(&mut self, uuid: u64) -> Arc<TrackInfo> {
        if self.resolved.len() > MAX_RESOLVED {
            self.resolved.clear();
        }
        self.resolve_within(uuid, MAX_READ_DEPTH)
    }

    /// A chain that is longer than the limit, or a loop, is cut off.
    fn resolve_within(&mut self, uuid: u64, depth_left: u32) -> Arc<TrackInfo> {
        if let Some(known) = self.resolved.get(&uuid) {
            return known.clone();
        }
        let track = self.get(uuid).cloned().unwrap_or_default();
        let (pid, tid) = (track.pid(), track.tid());
        let parent = track.parent().zip(depth_left.checked_sub(1));
        let parent = parent.map(|(parent, depth_left)| self.resolve_within(parent, depth_left));
        let parent = parent.filter(|parent| parent.depth < MAX_READ_DEPTH);
        let (pid, tid) = match &parent {
            Some(parent) if pid.is_none() => (parent.pid, parent.tid),
            _ => (pid, tid),
        };
        let depth = parent.as_ref().map_or(0, |parent| parent.depth + 1);
        let Descriptor { name, machine, .. } = track;
        let track = Arc::new(TrackInfo { uuid, name, parent, pid, tid, machine, depth });
        self.resolved.insert(uuid, track.clone());
        track
    }
}
