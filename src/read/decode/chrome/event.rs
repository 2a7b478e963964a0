//! One event of a JSON trace, and the fields of a track event that say the same.

use super::syntax::Value;
use crate::encoding::schema::field::{debug_annotation, legacy_event, track_event};
use crate::encoding::schema::track_event::legacy_event::FlowDirection;
use crate::encoding::wire::Out;
use crate::vocabulary::hash;
use crate::vocabulary::limits::MAX_ANNOTATION_DEPTH;
use std::borrow::Cow;

/// A key that the event lacks is `None`, empty or false.
#[derive(Default)]
pub struct Event<'a> {
    pub phase: u8,
    pub name: Cow<'a, str>,
    pub category: Cow<'a, str>,
    /// Nanoseconds, as are the next three.
    pub time: Option<i64>,
    pub duration: Option<i64>,
    pub thread_time: Option<i64>,
    pub thread_duration: Option<i64>,
    pub pid: Value<'a>,
    pub tid: Value<'a>,
    pub id: Option<Value<'a>>,
    /// Whether the id means something only within its process.
    pub is_id_local: bool,
    /// Of an instant: `g` for global, `p` for its process, and `t` for its thread.
    pub scope: &'a str,
    pub args: Value<'a>,
    binds_to_enclosing: bool,
    bind_id: Option<Value<'a>>,
    flows_in: bool,
    flows_out: bool,
}

impl<'a> Event<'a> {
    pub fn parse(object: Value<'a>) -> Self {
        let mut event = Self::default();
        for (key, value) in object.members() {
            match &*key {
                "ph" => event.phase = value.unquoted().bytes().next().unwrap_or(0),
                "name" => event.name = value.string().unwrap_or_default(),
                "cat" => event.category = value.string().unwrap_or_default(),
                "ts" => event.time = value.nanos(),
                "dur" => event.duration = value.nanos(),
                "tts" => event.thread_time = value.nanos(),
                "tdur" => event.thread_duration = value.nanos(),
                "pid" => event.pid = value,
                "tid" => event.tid = value,
                "id" => (event.id, event.is_id_local) = (Some(value), false),
                "id2" if event.id.is_none() => {
                    let global = value.member("global");
                    event.id = global.or(value.member("local"));
                    event.is_id_local = global.is_none();
                }
                "s" => event.scope = value.unquoted(),
                "args" => event.args = value,
                "bp" => event.binds_to_enclosing = value.unquoted() == "e",
                "bind_id" => event.bind_id = Some(value),
                "flow_in" => event.flows_in = value.0 == "true",
                "flow_out" => event.flows_out = value.0 == "true",
                _ => {}
            }
        }
        event
    }

    /// Appends its name and category, where it has them.
    pub fn write_labels(&self, out: &mut Vec<u8>) {
        let labels = [(track_event::NAME, &self.name), (track_event::CATEGORIES, &self.category)];
        for (field, text) in labels.into_iter().filter(|(_, text)| !text.is_empty()) {
            out.bytes_field(field, text.as_bytes());
        }
    }

    /// Appends its arguments, its thread's time, and the flow that it is bound to.
    pub fn write_details(&self, out: &mut Vec<u8>) {
        for (key, value) in self.args.members() {
            annotation(out, track_event::DEBUG_ANNOTATIONS, Some(&key), value, 0);
        }
        write_thread_time(out, self.thread_time);
        let direction = match (self.flows_in, self.flows_out) {
            (true, true) => FlowDirection::FlowInout,
            (true, false) => FlowDirection::FlowIn,
            (false, true) => FlowDirection::FlowOut,
            (false, false) => return,
        };
        if let Some(id) = self.bind_id {
            let legacy = out.open(track_event::LEGACY_EVENT);
            out.varint_field(legacy_event::BIND_ID, flow_id(id));
            out.varint_field(legacy_event::FLOW_DIRECTION, direction as u64);
            out.close(legacy);
        }
    }

    /// Appends what makes it a step of the flow `id`.
    pub fn write_flow_step(&self, out: &mut Vec<u8>, id: Value<'_>) {
        let legacy = out.open(track_event::LEGACY_EVENT);
        out.varint_field(legacy_event::PHASE, self.phase.into());
        out.varint_field(legacy_event::UNSCOPED_ID, flow_id(id));
        out.varint_field(legacy_event::BIND_TO_ENCLOSING, self.binds_to_enclosing.into());
        out.close(legacy);
    }
}

pub fn write_thread_time(out: &mut Vec<u8>, nanos: Option<i64>) {
    if let Some(nanos @ 0..) = nanos {
        out.varint_field(track_event::THREAD_TIME_ABSOLUTE_US, nanos as u64 / 1000);
    }
}

/// A string is hexadecimal.
fn flow_id(id: Value<'_>) -> u64 {
    let digits = id.unquoted().trim_start_matches("0x");
    let number = u64::from_str_radix(digits, if id.string().is_some() { 16 } else { 10 });
    number.unwrap_or_else(|_| hash::text(0, id.0.as_bytes()))
}

fn annotation(out: &mut Vec<u8>, field: u32, key: Option<&str>, value: Value<'_>, depth: usize) {
    use debug_annotation::*;
    let nested = out.open(field);
    if let Some(key) = key {
        out.bytes_field(NAME, key.as_bytes());
    }
    let can_nest = depth < MAX_ANNOTATION_DEPTH as usize;
    if let Some(text) = value.string() {
        out.bytes_field(STRING_VALUE, text.as_bytes());
    } else if value.is_object() && can_nest {
        for (key, inner) in value.members() {
            annotation(out, DICT_ENTRIES, Some(&key), inner, depth + 1);
        }
    } else if value.is_array() && can_nest {
        value.parts().for_each(|inner| annotation(out, ARRAY_VALUES, None, inner, depth + 1));
    } else if let Ok(truth) = value.0.parse::<bool>() {
        out.varint_field(BOOL_VALUE, truth.into());
    } else if let Ok(number) = value.0.parse::<i64>() {
        out.varint_field(INT_VALUE, number as u64);
    } else if let Ok(number) = value.0.parse::<u64>() {
        out.varint_field(UINT_VALUE, number);
    } else if let Ok(number) = value.0.parse::<f64>() {
        out.fixed64_field(DOUBLE_VALUE, number.to_bits());
    } else {
        out.bytes_field(LEGACY_JSON_VALUE, value.0.as_bytes());
    }
    out.close(nested);
}
