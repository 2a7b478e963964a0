//! The options that only C has: a track as three members or as a name, and a counter's unit. The table
//! takes all of them as one full description of a track.

use std::ffi::c_char;
use trackevent::__c::types::{self, Field, Text, track_role, value_kind};

/// These go on from [`value_kind`], far above any that the table will have.
pub mod option_kind {
    /// Points to a [`Track`](super::Track), or is null for the thread's own.
    pub const TRACK: u32 = 1024;
    pub const TRACK_NAME: u32 = 1025;
    pub const UNIT: u32 = 1026;
}

#[repr(C)]
pub struct Track {
    name: *const c_char,
    id: u64,
    parent: *const Track,
}

/// Perfetto drops the events of a track that is 100 deep. Parents past this limit are left out.
const MAX_TRACK_CHAIN: usize = 64;

const NAMELESS: types::Track<'static> = types::Track {
    name: Text::NONE,
    id: 0,
    parent: None,
    role: track_role::CUSTOM,
    pid: 0,
    tid: 0,
    child_order: 0,
    has_rank: 0,
    rank: 0,
    unit: 0,
    multiplier: 0,
    description: Text::NONE,
    unit_name: Text::NONE,
    y_axis: Text::NONE,
};

/// Gives `work` the fields as the table takes them. `counter` is the event's name, if it is a sample.
#[inline(always)]
pub fn translated<R: Default>(
    fields: &mut [Field<'_>],
    counter: Option<Text<'_>>,
    work: impl Fn(&[Field<'_>]) -> R,
) -> R {
    let Some(last) = fields.iter().rposition(|it| it.value.kind >= option_kind::TRACK) else {
        return work(fields);
    };
    let mut result = R::default();
    let (track, unit) = track_and_unit(fields);
    with_parents(track, MAX_TRACK_CHAIN, &mut |track| {
        let counter = counter.zip(unit).map(|(name, unit)| counter_in(track, name, unit));
        // The table ignores the other options that only C has, as it does any kind that it does not know.
        if let Some(track) = counter.as_ref().or(track) {
            fields[last].value.kind = value_kind::TRACK;
            fields[last].value.bits = std::ptr::from_ref(track).expose_provenance() as u64;
        }
        result = work(fields);
    });
    result
}

/// A track without its parents, and the first of those.
type Link<'a> = (types::Track<'a>, *const Track);

fn track_and_unit<'a>(fields: &[Field<'a>]) -> (Option<Link<'a>>, Option<Text<'a>>) {
    let (mut track, mut unit) = (None, None);
    for &Field { value, .. } in fields {
        // SAFETY: this is only called for the kinds that have a text.
        let text = || unsafe { value.as_text() };
        match value.kind {
            option_kind::TRACK => {
                track = link(std::ptr::with_exposed_provenance(value.bits as usize))
            }
            option_kind::TRACK_NAME => {
                let named = types::Track { name: text(), ..NAMELESS };
                track = (value.bits != 0).then_some((named, std::ptr::null()));
            }
            option_kind::UNIT => unit = Some(text()),
            _ => {}
        }
    }
    (track, unit)
}

fn link<'a>(track: *const Track) -> Option<Link<'a>> {
    // SAFETY: the program passes null or a track, whose name and parent are each null or valid too.
    let (track, name) = unsafe { track.as_ref().map(|it| (it, Text::terminated(it.name))) }?;
    Some((types::Track { name, id: track.id, ..NAMELESS }, track.parent))
}

/// The limit of `room` tracks also ends a chain that is a circle.
fn with_parents(
    track: Option<Link<'_>>,
    room: usize,
    work: &mut dyn FnMut(Option<&types::Track<'_>>),
) {
    match track.filter(|_| room > 0) {
        None => work(None),
        Some((track, parent)) => with_parents(link(parent), room - 1, &mut |parent| {
            work(Some(&types::Track { parent, ..track }))
        }),
    }
}

fn counter_in<'a>(
    parent: Option<&'a types::Track<'a>>,
    name: Text<'a>,
    unit: Text<'a>,
) -> types::Track<'a> {
    let (unit, unit_name) = match unit.bytes() {
        Some(b"count") => (1, Text::NONE),
        Some(b"bytes") => (2, Text::NONE),
        Some(b"ns") => (3, Text::NONE),
        _ => (0, unit),
    };
    types::Track { name, parent, role: track_role::COUNTER, unit, unit_name, ..NAMELESS }
}
