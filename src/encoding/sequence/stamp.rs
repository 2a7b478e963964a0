//! The fast way to write an event: one small packet, all of whose texts and tracks are declared.
//!
//! A stamp changes nothing unless it succeeds. All of this is inlined, so that whatever a caller
//! knows of its event at compile time costs nothing.

use super::head::Head;
use super::state::Sequence;
use crate::encoding::arg_list::ArgList;
use crate::encoding::declarations::Declarations;
use crate::encoding::details::{write_annotation, write_flows, write_sample};
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::intern::{Namespace, Reference};
use crate::encoding::schema::track_event::Type;
use crate::encoding::templates::Template;
use crate::encoding::wire::{Out, SmallBuffer, SmallCursor};
#[cfg(feature = "record")]
use crate::vocabulary::annotation::Values;
use crate::vocabulary::annotation::{ArgValue, Plain};
#[cfg(feature = "record")]
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::text::Text;

/// A stamp returns this many of its packet's first bytes, and writes the others.
pub const STAMP_HEAD_BYTES: usize = 5;

/// What the events of a site with a whole template are.
#[cfg(feature = "record")]
#[derive(Clone, Copy)]
pub enum SiteKind {
    Begin,
    Instant,
}

impl Sequence {
    /// Writes the event's packet from its sixth byte on, and returns the first five as a
    /// little-endian word. For an interval, that is the packet of its begin.
    #[inline(always)]
    pub fn stamp(&mut self, event: &Event<'_>, out: &mut SmallBuffer) -> Option<u64> {
        let (known, content) = (&*self.declarations, event.content);
        let template = content.site.map_or(Some(Template::EMPTY), |id| self.templates.get(id))?;
        let is_in_template = |text: Text<'_>| content.site.is_some() && text.is_fixed();
        let has_name = is_in_template(content.name) && template.has_name();
        let uuid = match event.place {
            Place::Default => None,
            Place::Track(track) => Some(known.known_track(track)?),
            Place::Lane(track, lane) => {
                Some(known.known_lane(track.or(self.default_track.as_ref())?, lane)?)
            }
            Place::NamedCounter if has_name => None,
            Place::NamedCounter => Some(known.known_counter(content.name.as_str())?),
        };
        if self.head.clock.is_after(event.time) && self.head.clock.should_rewind() {
            return None;
        }
        write_packet(
            &mut self.head,
            (event.kind.as_type(), event.time, uuid),
            out,
            #[inline(always)]
            |out| {
                match event.kind {
                    Kind::End => {}
                    Kind::Sample(value) => {
                        template.write_label(out, has_name);
                        write_sample(out, value);
                    }
                    Kind::Begin | Kind::Instant | Kind::Interval { .. } => {
                        template.write_label(out, has_name);
                        if !is_in_template(content.category) {
                            write_known(out, known, Namespace::Category, content.category)?;
                        }
                        if !has_name {
                            write_known(out, known, Namespace::Name, content.name)?;
                        }
                    }
                }
                match content.has_details() || content.extras.is_some() {
                    true => out.lend(|out| write_details(out, known, template, content)),
                    false => Some(()),
                }
            },
        )
    }

    /// As [`stamp`](Self::stamp), on the default track, for a site whose category, name and keys are
    /// all fixed. It is compiled for each list of types, so it never asks what a value is.
    #[cfg(feature = "record")]
    #[inline(always)]
    pub fn stamp_site(
        &mut self,
        id: SiteId,
        kind: SiteKind,
        time: u64,
        values: &impl Values,
        out: &mut SmallBuffer,
    ) -> Option<u64> {
        let template = self.templates.get(id).filter(|_| !self.head.clock.is_after(time))?;
        let kind = match kind {
            SiteKind::Begin => Type::SliceBegin,
            SiteKind::Instant => Type::Instant,
        };
        write_packet(
            &mut self.head,
            (kind, time, None),
            out,
            #[inline(always)]
            |out| {
                template.write_label(out, true);
                values.try_each(
                    0,
                    #[inline(always)]
                    |index, value| write_value(out, value, || template.key(index)),
                )
            },
        )
    }
}

#[inline(always)]
fn write_packet(
    head: &mut Head,
    (kind, time, uuid): (Type, u64, Option<u64>),
    out: &mut SmallBuffer,
    write_fields: impl FnOnce(&mut SmallCursor<'_>) -> Option<()>,
) -> Option<u64> {
    let (mut out, mut clock) = (SmallCursor::new(out), head.clock);
    let first_bytes = Head::first_bytes(clock, time);
    let body = head.write_rest(&mut out, &mut clock, time, kind, uuid);
    write_fields(&mut out)?;
    out.close(body);
    // The packet's length counts all but its key and itself, and has to fit one byte.
    let len = Some(out.position() + STAMP_HEAD_BYTES - 2).filter(|&len| len < 0x80)?;
    head.clock = clock;
    Some(first_bytes | (len as u64) << 8)
}

#[inline(always)]
fn write_known(
    out: &mut SmallCursor<'_>,
    known: &Declarations,
    namespace: Namespace,
    text: Text<'_>,
) -> Option<()> {
    let (word, len) = known.strings.get(namespace, text.as_str().as_bytes())?.field(namespace);
    out.word(word, len);
    Some(())
}

#[inline(always)]
fn write_value(
    out: &mut SmallCursor<'_>,
    value: ArgValue<'_>,
    key: impl FnOnce() -> Option<Reference>,
) -> Option<()> {
    match value {
        ArgValue::Plain(Plain::Nothing) => {}
        ArgValue::Plain(value) => write_annotation(out, key()?, &value),
        ArgValue::Unformatted(_) => return None,
    }
    Some(())
}

/// Returns where they end.
#[inline(never)]
fn write_details(
    mut out: SmallCursor<'_>,
    known: &Declarations,
    template: &Template,
    content: &Content<'_>,
) -> Option<usize> {
    if content.extras.is_some() {
        return None;
    }
    if let Some(list) = content.list {
        write_list(&mut out, known, template, list)?;
    }
    for (index, arg) in content.args.iter().enumerate() {
        let index = arg.key.is_fixed().then_some(index);
        write_value(&mut out, arg.value, || find_key(known, template, index, arg.key.as_str()))?;
    }
    write_flows(&mut out, content.flows);
    Some(out.position())
}

#[inline(always)]
fn write_list(
    out: &mut SmallCursor<'_>,
    known: &Declarations,
    template: &Template,
    list: &ArgList,
) -> Option<()> {
    let start = out.position();
    out.bytes(list.small_bytes()?);
    for key in list.keys() {
        out.set(start + key.gap, find_key(known, template, key.index, key.text)?.two_bytes());
    }
    Some(())
}

/// `index` is a fixed key's place among those of its site.
#[inline(always)]
fn find_key(
    known: &Declarations,
    template: &Template,
    index: Option<usize>,
    key: &str,
) -> Option<Reference> {
    index.and_then(|index| template.key(index)).or_else(|| known.known_key(key))
}
