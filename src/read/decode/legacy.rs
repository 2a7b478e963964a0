//! Events in the style of Chrome's JSON format, which have a phase in place of a type.

use super::Decoded;
use super::fields::{Payload::*, each_field, find_varint};
use super::kind::Kind;
use crate::encoding::schema::field::legacy_event::*;
use crate::encoding::schema::field::{thread_descriptor, track_event};
use crate::encoding::schema::track_event::legacy_event::{FlowDirection, InstantEventScope};
use crate::vocabulary::hash;
use std::cell::Cell;

/// Which legacy events a pass takes. The others are counted as skipped.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Legacy {
    #[default]
    None,
    All,
}

/// One step of a flow that is an event of its own.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// `s` for its start, `t` for a step, and `f` for its end.
    pub phase: &'static str,
    pub id: u64,
    /// Whether an end belongs to the slice around it, and not to the next one.
    pub is_enclosed: bool,
}

/// Older producers give an event's time, and its thread's CPU time, as microseconds inside the event.
/// Each is absolute, or a step from the last that was a step. This has those two of one sequence.
#[derive(Default)]
pub struct LegacyTimes {
    time: Cell<u64>,
    thread_time: Cell<u64>,
}

impl LegacyTimes {
    /// Takes a thread's descriptor, which says what the first steps count from.
    pub fn of_thread(thread: &[u8]) -> Decoded<Self> {
        let start = |field| find_varint(thread, field).map(|it| Cell::new(it.unwrap_or(0)));
        Ok(Self {
            time: start(thread_descriptor::REFERENCE_TIMESTAMP_US)?,
            thread_time: start(thread_descriptor::REFERENCE_THREAD_TIME_US)?,
        })
    }

    /// An event's time and its thread's. Its steps are taken only when it `is_new`.
    pub fn read(&self, event: &[u8], is_new: bool) -> Decoded<(Option<u64>, Option<u64>)> {
        use track_event::*;
        let read = |last: &Cell<u64>, step_field, absolute_field| {
            let Some(step) = find_varint(event, step_field)? else {
                return find_varint(event, absolute_field);
            };
            if is_new {
                last.set(last.get().wrapping_add(step));
            }
            Ok(Some(last.get()))
        };
        // Perfetto takes an absolute time of zero for none.
        let has_none = find_varint(event, TIMESTAMP_ABSOLUTE_US)? == Some(0);
        let time = read(&self.time, TIMESTAMP_DELTA_US, TIMESTAMP_ABSOLUTE_US)?;
        let thread_time = read(&self.thread_time, THREAD_TIME_DELTA_US, THREAD_TIME_ABSOLUTE_US)?;
        Ok((time.filter(|_| !has_none), thread_time))
    }
}

#[derive(Default)]
pub struct LegacyEvent<'a> {
    pub phase: Option<u8>,
    pub name_iid: Option<u64>,
    pub duration_micros: i64,
    pub thread_duration_micros: Option<u64>,
    pub pid: Option<u32>,
    pub tid: Option<u64>,
    pub flow: Option<u64>,
    pub direction: FlowDirection,
    id: Option<u64>,
    is_id_local: bool,
    id_scope: &'a [u8],
    is_enclosed: bool,
    scope: InstantEventScope,
}

impl<'a> LegacyEvent<'a> {
    pub fn parse(bytes: &'a [u8]) -> Decoded<Self> {
        let mut event = Self::default();
        each_field(bytes, |number, payload| {
            match (number, payload) {
                (PHASE, Varint(it)) => event.phase = Some(it as u8),
                (NAME_IID, Varint(it)) => event.name_iid = Some(it),
                (DURATION_US, Varint(it)) => event.duration_micros = it as i64,
                (THREAD_DURATION_US, Varint(it)) => event.thread_duration_micros = Some(it),
                (PID_OVERRIDE, Varint(it)) => event.pid = Some(it as u32),
                (TID_OVERRIDE, Varint(it)) => event.tid = Some(it),
                (BIND_ID, Varint(it)) => event.flow = Some(it),
                (FLOW_DIRECTION, Varint(it)) => {
                    event.direction = (it as i32).try_into().unwrap_or_default();
                }
                (UNSCOPED_ID | GLOBAL_ID | LOCAL_ID, Varint(it)) => {
                    (event.id, event.is_id_local) = (Some(it), number == LOCAL_ID);
                }
                (ID_SCOPE, Bytes(it)) => event.id_scope = it,
                (BIND_TO_ENCLOSING, Varint(it)) => event.is_enclosed = it != 0,
                (INSTANT_EVENT_SCOPE, Varint(it)) => {
                    event.scope = (it as i32).try_into().unwrap_or_default();
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(event)
    }

    /// `typed` is what the event's type says. A complete event counts as its begin.
    pub fn kind(&self, typed: Kind) -> Kind {
        let Some(phase) = self.phase else { return typed };
        match phase {
            _ if self.id.is_none() && (self.is_async() || b"stf".contains(&phase)) => Kind::Skipped,
            b'X' if self.duration_micros < 0 => Kind::Skipped,
            b'B' | b'X' | b'b' | b'S' => Kind::Begin,
            b'E' | b'e' | b'F' => Kind::End,
            b'I' | b'i' | b'R' | b'n' | b'T' | b'p' => Kind::Instant,
            b's' | b't' | b'f' => Kind::Link,
            _ => Kind::Skipped,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.phase == Some(b'X')
    }

    fn is_async(&self) -> bool {
        self.phase.is_some_and(|phase| b"benSTpF".contains(&phase))
    }

    /// A made-up uuid, if the event does not belong on its thread's track.
    pub fn own_track(&self, name: &str, category: &str, pid: u32) -> Option<u64> {
        let of_process = |is_local: bool| if is_local { u64::from(pid) + 1 } else { 0 };
        if self.is_async() {
            // The nestable kind pairs within a category, and the older kind within a name.
            let is_nestable = matches!(self.phase, Some(b'b' | b'e' | b'n'));
            let group = if is_nestable || !self.id_scope.is_empty() { category } else { name };
            let id = hash::combine(self.id?, of_process(self.is_id_local));
            return Some(hash::text(hash::text(id, group.as_bytes()), self.id_scope));
        }
        let is_local = match (self.phase?, self.scope) {
            (b'I' | b'i', InstantEventScope::ScopeProcess) => true,
            (b'I' | b'i', InstantEventScope::ScopeGlobal) => false,
            _ => return None,
        };
        Some(hash::text(of_process(is_local), b"instants"))
    }

    pub fn link(&self) -> Option<Link> {
        let phase = ["s", "t", "f"].into_iter().find(|it| Some(it.as_bytes()[0]) == self.phase)?;
        Some(Link { phase, id: self.id?, is_enclosed: self.is_enclosed })
    }
}
