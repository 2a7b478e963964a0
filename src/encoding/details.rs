//! What follows an event's head: its category and name, annotations, flows and extras.
//!
//! The cursor goes from function to function by value, which keeps it in registers.

use super::arg_list::ArgList;
use super::declarations::Declarations;
use super::event::Content;
use super::intern::Namespace;
use super::schema::field::{debug_annotation, source_location, track_event};
use super::values::write_plain;
use super::wire::{Out, Rewrite};
use crate::vocabulary::annotation::{Arg, Plain};
use crate::vocabulary::text::Text;

#[inline(always)]
pub fn write_text(out: &mut impl Out, known: &mut Declarations, namespace: Namespace, text: &Text) {
    let in_place = match namespace {
        Namespace::Category => track_event::CATEGORIES,
        Namespace::Name => track_event::NAME,
        Namespace::Key => debug_annotation::NAME,
    };
    match known.intern(namespace, text) {
        Some(reference) => {
            let (word, len) = reference.bytes();
            out.word(word, len);
        }
        None => out.bytes_field(in_place, text.string.as_bytes()),
    }
}

#[inline(always)]
pub fn write_details<O: Rewrite>(mut out: O, known: &mut Declarations, content: &Content<'_>) -> O {
    if let Some(list) = content.list {
        out = write_list(out, known, list);
    }
    if !content.args.is_empty() {
        out = write_args(out, known, content.args);
    }
    if !content.flows.is_empty() || content.extras.is_some() {
        out = write_rest(out, content);
    }
    out
}

#[inline(never)]
fn write_list<O: Rewrite>(mut out: O, known: &mut Declarations, list: &ArgList) -> O {
    let start = out.position();
    if let Some(bytes) = list.small_bytes() {
        out.bytes(bytes);
        let fill = |(key, gap): (Option<&str>, _)| {
            let iid = known.cached(Namespace::Key, key?)?.short_iid()?;
            out.set(start + gap, iid);
            Some(())
        };
        if list.gaps().try_for_each(fill).is_some() {
            return out;
        }
        out.rewind(start);
    }
    write_list_anew(out, known, list)
}

/// For a large list, or one with a key that is not cached or whose id does not fit its gap.
#[inline(never)]
fn write_list_anew<O: Out>(mut out: O, known: &mut Declarations, list: &ArgList) -> O {
    list.for_each(|key, value| write_arg(&mut out, known, &key, value));
    out
}

#[inline(never)]
fn write_args<O: Out>(mut out: O, known: &mut Declarations, args: &[Arg<'_>]) -> O {
    for Arg { key, value } in args {
        match value {
            Ok(Plain::Nothing) | Err(_) => {}
            Ok(value) => write_arg(&mut out, known, key, value),
        }
    }
    out
}

#[inline(always)]
fn write_arg(out: &mut impl Out, known: &mut Declarations, key: &Text<'_>, value: &Plain<'_>) {
    let annotation = match known.intern(Namespace::Key, key) {
        Some(reference) => {
            let (word, len) = reference.bytes();
            out.open_with(track_event::DEBUG_ANNOTATIONS, word, len)
        }
        None => {
            let annotation = out.open(track_event::DEBUG_ANNOTATIONS);
            out.bytes_field(debug_annotation::NAME, key.string.as_bytes());
            annotation
        }
    };
    write_plain(out, value);
    out.close(annotation);
}

#[inline(never)]
fn write_rest<O: Out>(mut out: O, content: &Content<'_>) -> O {
    for step in content.flows {
        match step.flow {
            Some(flow) if step.is_last => {
                out.fixed64_field(track_event::TERMINATING_FLOW_IDS, flow.id());
            }
            Some(flow) => out.fixed64_field(track_event::FLOW_IDS, flow.id()),
            None => {}
        }
    }
    let Some(extras) = content.extras else { return out };
    if let Some(line) = extras.line {
        let location = out.open(track_event::SOURCE_LOCATION);
        out.bytes_field(source_location::FILE_NAME, extras.file.as_bytes());
        out.varint_field(source_location::LINE_NUMBER, line.into());
        out.close(location);
    }
    if let Some(id) = extras.correlation {
        out.varint_field(track_event::CORRELATION_ID, id);
    }
    out
}
