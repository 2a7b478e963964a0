//! The frames of a sysprof capture. All are in this machine's byte order, and on its monotonic clock.

use super::format::{self, Format, Slice, Written};
use crate::clock::offsets;
use crate::encoding::event::Content;
use crate::encoding::schema::DebugAnnotation;
use crate::encoding::schema::debug_annotation::Value;
use crate::encoding::values::write_plain;
use crate::os;
use crate::vocabulary::annotation::Plain;
use crate::vocabulary::counter::sealed::Number;
use prost::Message;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

const DEFINE_COUNTERS: u8 = 8;
const SET_COUNTERS: u8 = 9;
const MARK: u8 = 10;
const GROUP_BYTES: usize = 24;
const NAME_BYTES: usize = 40;
const MAX_MESSAGE_BYTES: usize = 4000;
const COUNTER_NAME_BYTES: usize = 32;
const COUNTER_DESCRIPTION_BYTES: usize = 52;
/// A counter's id has 24 bits. The upper ones come from the pid, as a capture can hold several processes.
const MAX_COUNTERS: usize = 1 << 10;
/// A frame sets counters in groups of this many.
const COUNTERS_IN_GROUP: usize = 8;

pub struct Frames {
    pid: u32,
    /// The id of each counter, by name.
    counters: Mutex<HashMap<String, u32>>,
}

pub fn monotonic(time: u64) -> i64 {
    (i128::from(time) - offsets::from_monotonic(0)) as i64
}

/// The bytes that a frame starts with give its length.
pub fn split_frame(frames: &[u8]) -> Option<(&[u8], &[u8])> {
    frames.split_at_checked(u16::from_ne_bytes(*frames.first_chunk()?).into())
}

impl Frames {
    pub fn new() -> Self {
        Self { pid: os::process_id(), counters: Mutex::default() }
    }

    fn frame(&self, kind: u8, time: u64, out: &mut Written, body: impl FnOnce(&mut Written)) {
        const ANY_CPU: i16 = -1;
        let start = out.bytes.len();
        out.bytes
            .extend([0, 0].into_iter().chain(ANY_CPU.to_ne_bytes()).chain(self.pid.to_ne_bytes()));
        out.bytes
            .extend(monotonic(time).to_ne_bytes().into_iter().chain([kind, 0, 0, 0, 0, 0, 0, 0]));
        body(out);
        let len = (out.bytes.len() - start).next_multiple_of(8);
        out.bytes.resize(start + len, 0);
        out.bytes[start..][..2].copy_from_slice(&(len as u16).to_ne_bytes());
    }
}

/// Writes a field of `bytes` that ends in a zero.
fn text_field(text: &str, bytes: usize, out: &mut Written) {
    let end = out.bytes.len() + bytes;
    out.is_cut |= text.contains('\0');
    let text = format::shortened(text, bytes - 1, out);
    out.bytes.extend(text.bytes().map(|byte| if byte == 0 { b' ' } else { byte }));
    out.bytes.resize(end, 0);
}

impl Format for Frames {
    fn describe(&self, content: &Content<'_>, message: &mut String, out: &mut Written) {
        out.is_cut |= content.flows.iter().any(|step| step.flow.is_some());
        let listed = content
            .list
            .into_iter()
            .flat_map(|list| list.iter())
            .map(|(key, value)| (key.text, value));
        let plain =
            content.args.iter().filter_map(|arg| Some((arg.key.as_str(), arg.value.plain()?)));
        for (key, value) in
            listed.chain(plain).filter(|(_, value)| !matches!(value, Plain::Nothing))
        {
            let mut encoded = Vec::new();
            write_plain(&mut encoded, &value);
            let value = show(&DebugAnnotation::decode(&*encoded).unwrap_or_default());
            message.extend([if message.is_empty() { "" } else { " " }, key, "=", &value]);
        }
    }

    fn begin(&self, _: &Slice, _: &mut Written) -> bool {
        false
    }

    fn end(&self, slice: &Slice, time: u64, out: &mut Written) {
        let Slice { category, name, message, start, .. } = slice;
        let whole_name = (name.len() >= NAME_BYTES).then(|| format!("{name} {message}"));
        let message = whole_name.as_deref().map_or(&**message, str::trim_end);
        self.frame(MARK, *start, out, |out| {
            out.bytes.extend((time - start).to_ne_bytes());
            // Most modules' paths are longer than a group, which is no loss worth counting.
            let group = format::shortened(category, GROUP_BYTES - 1, &mut Written::default());
            text_field(group, GROUP_BYTES, out);
            text_field(name, NAME_BYTES, out);
            text_field(message, message.len().min(MAX_MESSAGE_BYTES) + 1, out);
        });
    }

    fn instant(&self, instant: &Slice, out: &mut Written) {
        self.end(instant, instant.start, out);
    }

    /// One counter may get integers and fractions, so all hold floats, as in Perfetto.
    fn sample(&self, counter: &str, time: u64, value: Number, out: &mut Written) {
        const IS_FLOAT: u32 = 1 << 24;
        let value = match value {
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
        };
        let one_entry = [&1_u16.to_ne_bytes()[..], &[0; 6]].concat();
        let mut counters = self.counters.lock().unwrap_or_else(PoisonError::into_inner);
        let id = match counters.get(counter) {
            Some(&id) => id,
            None if counters.len() + 1 >= MAX_COUNTERS => return out.is_dropped = true,
            None => {
                let id = (self.pid as usize * MAX_COUNTERS + counters.len() + 1) as u32 % IS_FLOAT;
                counters.insert(counter.to_owned(), id);
                self.frame(DEFINE_COUNTERS, time, out, |out| {
                    out.bytes.extend(&one_entry);
                    text_field("trackevent", COUNTER_NAME_BYTES, out);
                    text_field(counter, COUNTER_NAME_BYTES, out);
                    text_field(counter, COUNTER_DESCRIPTION_BYTES, out);
                    out.bytes.extend(
                        (id | IS_FLOAT).to_ne_bytes().into_iter().chain(value.to_ne_bytes()),
                    );
                });
                id
            }
        };
        self.frame(SET_COUNTERS, time, out, |out| {
            let (mut ids, mut values) = ([0; COUNTERS_IN_GROUP], [0.0; COUNTERS_IN_GROUP]);
            (ids[0], values[0]) = (id, value);
            out.bytes.extend(&one_entry);
            out.bytes.extend(ids.into_iter().flat_map(u32::to_ne_bytes));
            out.bytes.extend(values.into_iter().flat_map(f64::to_ne_bytes));
        });
    }
}

fn show(annotation: &DebugAnnotation) -> String {
    let list = |items: &[DebugAnnotation], item: fn(&DebugAnnotation) -> String| {
        items.iter().map(item).collect::<Vec<_>>().join(", ")
    };
    match &annotation.value {
        Some(Value::BoolValue(value)) => value.to_string(),
        Some(Value::UintValue(value)) => value.to_string(),
        Some(Value::IntValue(value)) => value.to_string(),
        Some(Value::DoubleValue(value)) => format!("{value:?}"),
        Some(Value::PointerValue(value)) => format!("{value:#x}"),
        Some(Value::StringValue(text) | Value::LegacyJsonValue(text)) => text.clone(),
        _ if annotation.dict_entries.is_empty() => {
            format!("[{}]", list(&annotation.array_values, show))
        }
        _ => format!(
            "{{{}}}",
            list(&annotation.dict_entries, |it| format!("{}: {}", it.name(), show(it)))
        ),
    }
}
