//! Track descriptors, and the tracks that they add up to.

use super::Decoded;
use super::fields::{Payload::*, each_field, find_varint, text};
use crate::encoding::schema::counter_descriptor::BuiltinCounterType;
use crate::encoding::schema::field::{
    counter_descriptor, process_descriptor, thread_descriptor, track_descriptor::*,
};
use crate::read::event::TrackInfo;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::limits::MAX_READ_DEPTH;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterScale {
    pub multiplier: f64,
    pub is_incremental: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Descriptor {
    pub uuid: u64,
    pub parent: Option<u64>,
    pub name: Option<Arc<str>>,
    pub pid: Option<u32>,
    pub tid: Option<u64>,
    pub counter: Option<CounterScale>,
}

impl Descriptor {
    pub fn parse(bytes: &[u8]) -> Decoded<Self> {
        let (mut track, mut better_name, mut default_name) = (Self::default(), None, None);
        each_field(bytes, |number, payload| {
            match (number, payload) {
                (UUID, Varint(uuid)) => track.uuid = uuid,
                (PARENT_UUID, Varint(uuid @ 1..)) => track.parent = Some(uuid),
                (NAME | STATIC_NAME | ATRACE_NAME, Bytes(name)) => {
                    track.name = Some(text(name).into())
                }
                (PROCESS, Bytes(process)) => {
                    track.pid = find_varint(process, process_descriptor::PID)?.map(|it| it as u32);
                    better_name = find_text(process, process_descriptor::PROCESS_NAME)?;
                }
                (THREAD, Bytes(thread)) => {
                    track.pid = find_varint(thread, thread_descriptor::PID)?.map(|it| it as u32);
                    track.tid = find_varint(thread, thread_descriptor::TID)?;
                    better_name = find_text(thread, thread_descriptor::THREAD_NAME)?;
                }
                (COUNTER, Bytes(counter)) => {
                    let number =
                        |field| find_varint(counter, field).map(|it| it.unwrap_or(0) as i64);
                    track.counter = Some(CounterScale {
                        multiplier: number(counter_descriptor::UNIT_MULTIPLIER)?.max(1) as f64,
                        is_incremental: number(counter_descriptor::IS_INCREMENTAL)? != 0,
                    });
                    default_name = builtin_name(number(counter_descriptor::TYPE)? as i32);
                }
                _ => {}
            }
            Ok(())
        })?;
        track.name = better_name.or(track.name).or(default_name.map(Arc::from));
        Ok(track)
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
    let mut found = None;
    each_field(message, |number, payload| {
        if let (true, Bytes(name @ [_, ..])) = (number == wanted, payload) {
            found = Some(text(name).into());
        }
        Ok(())
    })?;
    Ok(found)
}

/// The tracks that have been described so far.
#[derive(Default)]
pub struct Tracks {
    described: KeyMap<Descriptor>,
    /// Emptied whenever a description changes.
    resolved: KeyMap<Arc<TrackInfo>>,
}

impl Tracks {
    /// The first description stands, except that a thread or process can be renamed.
    pub fn describe(&mut self, bytes: &[u8]) -> Decoded<()> {
        let new = Descriptor::parse(bytes)?;
        match self.described.get_mut(&new.uuid) {
            None => {
                let was_needed = self.resolved.contains_key(&new.uuid);
                self.described.insert(new.uuid, new);
                if !was_needed {
                    return Ok(());
                }
            }
            Some(old) if new.name.is_none() || new.name == old.name => return Ok(()),
            Some(old) if old.name.is_none() || old.pid.is_some() => old.name = new.name,
            Some(_) => return Ok(()),
        }
        self.resolved = KeyMap::default();
        Ok(())
    }

    pub fn get(&self, uuid: u64) -> Option<&Descriptor> {
        self.described.get(&uuid)
    }

    pub fn all(&self) -> impl Iterator<Item = &Descriptor> {
        self.described.values()
    }

    pub fn resolve(&mut self, uuid: u64) -> Arc<TrackInfo> {
        self.resolve_within(uuid, MAX_READ_DEPTH)
    }

    /// A chain that is longer than the limit, or a loop, is cut off.
    fn resolve_within(&mut self, uuid: u64, depth_left: u32) -> Arc<TrackInfo> {
        if let Some(known) = self.resolved.get(&uuid) {
            return known.clone();
        }
        let Descriptor { parent, name, pid, tid, .. } = self.get(uuid).cloned().unwrap_or_default();
        let parent = parent.zip(depth_left.checked_sub(1));
        let parent = parent.map(|(parent, depth_left)| self.resolve_within(parent, depth_left));
        let parent = parent.filter(|parent| parent.depth < MAX_READ_DEPTH);
        let (pid, tid) = match &parent {
            Some(parent) if pid.is_none() => (parent.pid, parent.tid),
            _ => (pid, tid),
        };
        let depth = parent.as_ref().map_or(0, |parent| parent.depth + 1);
        let track = Arc::new(TrackInfo { uuid, name, parent, pid, tid, depth });
        self.resolved.insert(uuid, track.clone());
        track
    }
}
