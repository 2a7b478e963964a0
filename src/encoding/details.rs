//! What follows an event's head: its category and name, annotations, flows and extras.

use super::declarations::Declarations;
use super::event::Content;
use super::intern::Namespace;
use super::schema::field::{debug_annotation, source_location, track_event};
use super::values::write_plain;
use super::wire::{Cursor, Out};
use crate::vocabulary::annotation::{ArgValue, Plain};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::FlowStep;

/// Writes a reference to the text, declaring it if need be, or else the text itself.
pub fn write_text(
    out: &mut Cursor<'_>,
    known: &mut Declarations,
    namespace: Namespace,
    text: &str,
) {
    let in_place = match namespace {
        Namespace::Category => track_event::CATEGORIES,
        Namespace::Name => track_event::NAME,
        Namespace::Key => debug_annotation::NAME,
    };
    match known.intern(namespace, text) {
        Some(reference) => {
            let (word, len) = reference.field(namespace);
            out.word(word, len);
        }
        None => out.bytes_field(in_place, text.as_bytes()),
    }
}

pub fn write_details(out: &mut Cursor<'_>, known: &mut Declarations, content: &Content<'_>) {
    let mut annotate = |key: &str, value: &Plain<'_>| {
        let annotation = out.open(track_event::DEBUG_ANNOTATIONS);
        write_text(out, known, Namespace::Key, key);
        write_plain(out, value);
        out.close(annotation);
    };
    if let Some(list) = content.list {
        list.iter().for_each(|(key, value)| annotate(key.text, &value));
    }
    for arg in content.args {
        match &arg.value {
            ArgValue::Plain(Plain::Nothing) | ArgValue::Unformatted(_) => {}
            ArgValue::Plain(value) => annotate(arg.key.as_str(), value),
        }
    }
    write_flows(out, content.flows);
    let Some(extras) = content.extras else { return };
    if let Some(line) = extras.line {
        let location = out.open(track_event::SOURCE_LOCATION);
        out.bytes_field(source_location::FILE_NAME, extras.file.as_bytes());
        out.varint_field(source_location::LINE_NUMBER, line.into());
        out.close(location);
    }
    if let Some(id) = extras.correlation {
        out.varint_field(track_event::CORRELATION_ID, id);
    }
    if let Some((counter, value)) = &extras.sample {
        out.varint_field(track_event::EXTRA_COUNTER_VALUES, *value);
        out.varint_field(track_event::EXTRA_COUNTER_TRACK_UUIDS, known.track(counter));
    }
}

#[inline(always)]
pub fn write_flows(out: &mut impl Out, flows: &[FlowStep]) {
    for step in flows {
        match step.flow {
            Some(flow) if step.is_last => {
                out.fixed64_field(track_event::TERMINATING_FLOW_IDS, flow.id());
            }
            Some(flow) => out.fixed64_field(track_event::FLOW_IDS, flow.id()),
            None => {}
        }
    }
}

#[inline(always)]
pub fn write_sample(out: &mut impl Out, value: Number) {
    match value {
        Number::Int(value) => out.varint_field(track_event::COUNTER_VALUE, value as u64),
        Number::Float(value) => {
            out.fixed64_field(track_event::DOUBLE_COUNTER_VALUE, value.to_bits())
        }
    }
}
