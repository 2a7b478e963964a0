//! What follows an event's head: its category and name, annotations, flows and extras.

use super::declarations::Declarations;
use super::event::{Content, Extras, LogPriority};
use super::intern::{Namespace, Reference};
use super::schema::field::{debug_annotation, log_message, source_location, track_event};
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
) -> Option<Reference> {
    let in_place = match namespace {
        Namespace::Category => track_event::CATEGORIES,
        Namespace::Key => debug_annotation::NAME,
        _ => track_event::NAME,
    };
    let reference = known.intern(namespace, text);
    match reference {
        Some(reference) => reference.write(out, namespace),
        None => out.bytes_field(in_place, text.as_bytes()),
    }
    reference
}

/// Writes where the event comes from, its category and its name, in the order of a template.
pub fn write_label(out: &mut Cursor<'_>, known: &mut Declarations, content: &Content<'_>) {
    if let Some(location) = content.site.and_then(|site| known.location(site)) {
        location.write(out, Namespace::Location);
    }
    write_text(out, known, Namespace::Category, content.category.as_str());
    let name = content.name.as_str();
    let Some(priority) = content.log else {
        write_text(out, known, Namespace::Name, name);
        return;
    };
    let body = write_text(out, known, Namespace::LogLine, name);
    write_log(out, body.map_or_else(|| known.single_log_body(name), Reference::iid), priority);
}

#[inline(always)]
pub fn write_log(out: &mut impl Out, body_iid: u64, priority: LogPriority) {
    let message = out.open(track_event::LOG_MESSAGE);
    out.varint_field(log_message::BODY_IID, body_iid);
    out.varint_field(log_message::PRIO, priority as u64);
    out.close(message);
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
    if let Some(Extras { file, line: Some(line), .. }) = content.extras {
        let location = out.open(track_event::SOURCE_LOCATION);
        out.bytes_field(source_location::FILE_NAME, file.as_bytes());
        out.varint_field(source_location::LINE_NUMBER, (*line).into());
        out.close(location);
    }
    write_correlation(out, content.correlation);
    if let Some(Extras { sample: Some((counter, value)), .. }) = content.extras {
        out.varint_field(track_event::EXTRA_COUNTER_VALUES, *value);
        out.varint_field(track_event::EXTRA_COUNTER_TRACK_UUIDS, known.track(counter));
    }
}

#[inline(always)]
pub fn write_correlation(out: &mut impl Out, id: Option<u64>) {
    if let Some(id) = id {
        out.varint_field(track_event::CORRELATION_ID, id);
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
