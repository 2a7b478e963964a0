//! The fast way to write an event: one small packet, all of whose texts and tracks are declared.
//!
//! A stamp changes nothing unless it succeeds. All of this is inlined, so that whatever a caller
//! knows of its event at compile time costs nothing.

use super::head::{Head, MORE_TIME_BYTES, PacketStart};
use super::state::Sequence;
use crate::encoding::arg_list::ArgList;
use crate::encoding::declarations::Declarations;
use crate::encoding::details::{write_correlation, write_flows, write_log, write_sample};
use crate::encoding::event::{Event, Kind, Place};
use crate::encoding::intern::{Namespace, Reference};
use crate::encoding::schema::track_event::Type;
use crate::encoding::templates::Template;
use crate::encoding::tracks::EncodedUuid;
use crate::encoding::values::stamp_annotation;
use crate::encoding::wire::{Out, SmallBuffer, SmallCursor};
use crate::vocabulary::annotation::{Arg, ArgValue, Plain};
use crate::vocabulary::text::Text;

/// Where a stamp writes its packet from the sixth byte on. It returns the [`PacketStart`].
pub type StampBuffer = [u8; MORE_TIME_BYTES + size_of::<SmallBuffer>()];

impl Sequence {
    /// Whether an event at `time` can give it as a step. A caller that asks this first spares its
    /// stamp the code for the other case.
    #[cfg(feature = "record")]
    #[inline(always)]
    pub fn is_in_order(&self, time: u64) -> bool {
        !self.head.clock.is_after(time)
    }

    /// Writes the event's packet. For an interval, that is the packet of its begin.
    #[inline(always)]
    pub fn stamp(&mut self, event: &Event<'_>, out: &mut StampBuffer) -> Option<PacketStart> {
        let (known, content) = (&mut *self.declarations, event.content);
        let template = match content.site {
            Some(id) => self.templates.get(id)?,
            None => Template::EMPTY,
        };
        let is_in_template = |text: Text<'_>| content.site.is_some() && text.is_fixed();
        let has_name = is_in_template(content.name) && template.has_name();
        let track = match event.place {
            Place::NamedCounter if has_name => None,
            Place::NamedCounter => Some(known.known_counter(content.name.as_str())?),
            place => known.known_place(place, self.default_track.as_ref())?,
        };
        let known = &*known;
        if self.head.clock.is_after(event.time) && self.head.clock.should_rewind() {
            return None;
        }
        write_packet(
            &mut self.head,
            Packet { kind: event.kind.as_type(), time: event.time, track },
            out,
            #[inline(always)]
            |out| {
                match event.kind {
                    Kind::End => {}
                    // These are rare.
                    Kind::State => return None,
                    Kind::Sample(value) => {
                        template.write_label(out, has_name);
                        write_sample(out, value);
                    }
                    Kind::Begin | Kind::Instant | Kind::Interval { .. } => {
                        template.write_label(out, has_name);
                        if !is_in_template(content.category) {
                            write_known(out, known, Namespace::Category, content.category)?;
                        }
                        if let Some(priority) = content.log {
                            let body = write_known(out, known, Namespace::LogLine, content.name)?;
                            write_log(out, body.iid(), priority);
                        } else if !has_name {
                            write_known(out, known, Namespace::Name, content.name)?;
                        }
                    }
                }
                if let Some(list) = content.list.filter(|list| !list.is_empty()) {
                    out.lend(|out| write_list(out, known, template, list))?;
                }
                match content.args {
                    [] => {}
                    // A caller often knows the type of a lone value, which then needs no test.
                    [arg] => write_arg(out, known, template, 0, arg)?,
                    args => out.lend(|out| write_args(out, known, template, args))?,
                }
                write_flows(out, content.flows);
                write_correlation(out, content.correlation);
                content.extras.is_none().then_some(())
            },
        )
    }
}

/// What every event's packet has.
#[derive(Clone, Copy)]
pub(super) struct Packet {
    pub kind: Type,
    pub time: u64,
    pub track: Option<EncodedUuid>,
}

#[inline(always)]
fn write_packet(
    head: &mut Head,
    packet: Packet,
    out: &mut StampBuffer,
    write_fields: impl FnOnce(&mut SmallCursor<'_>) -> Option<()>,
) -> Option<PacketStart> {
    let (time, more_time) = head.clock.encode(packet.time, out.first_chunk_mut()?);
    let len = write_after_time(head, packet, more_time, out, write_fields)?;
    head.clock.advance(packet.time);
    Some((len, time))
}

/// Writes the rest of a packet whose time took `more_time` bytes of `out`, and returns the packet's
/// length, unless that does not fit one byte.
#[inline(always)]
pub(super) fn write_after_time(
    head: &Head,
    packet: Packet,
    more_time: usize,
    out: &mut StampBuffer,
    write_fields: impl FnOnce(&mut SmallCursor<'_>) -> Option<()>,
) -> Option<usize> {
    // A cursor that starts after the time knows most of its positions at compile time.
    let mut out = SmallCursor::new(out[more_time..].first_chunk_mut()?);
    let body = head.write_after_time(&mut out, packet.kind, packet.track);
    write_fields(&mut out)?;
    out.close(body);
    // The length counts all but the packet's key and itself.
    let len = 3 + more_time + out.position();
    (len < 0x80).then_some(len)
}

#[inline(always)]
pub(super) fn write_known(
    out: &mut SmallCursor<'_>,
    known: &Declarations,
    namespace: Namespace,
    text: Text<'_>,
) -> Option<Reference> {
    known.strings.get(namespace, text.as_str().as_bytes()).inspect(|it| it.write(out, namespace))
}

#[inline(always)]
pub(super) fn write_value(
    out: &mut SmallCursor<'_>,
    value: ArgValue<'_>,
    key: impl FnOnce() -> Option<Reference>,
) -> Option<()> {
    match value {
        ArgValue::Plain(Plain::Nothing) => {}
        ArgValue::Plain(value) => stamp_annotation(out, key()?.two_bytes(), &value)?,
        ArgValue::Unformatted(_) => return None,
    }
    Some(())
}

/// Returns where the annotations end.
#[inline(never)]
fn write_args(
    mut out: SmallCursor<'_>,
    known: &Declarations,
    template: &Template,
    args: &[Arg<'_>],
) -> Option<usize> {
    for (index, arg) in args.iter().enumerate() {
        write_arg(&mut out, known, template, index, arg)?;
    }
    Some(out.position())
}

#[inline(always)]
fn write_arg(
    out: &mut SmallCursor<'_>,
    known: &Declarations,
    template: &Template,
    index: usize,
    arg: &Arg<'_>,
) -> Option<()> {
    let index = arg.key.is_fixed().then_some(index);
    write_value(
        out,
        arg.value,
        #[inline(always)]
        || find_key(known, template, index, arg.key.as_str()),
    )
}

/// Returns where the annotations end.
#[inline(never)]
fn write_list(
    mut out: SmallCursor<'_>,
    known: &Declarations,
    template: &Template,
    list: &ArgList,
) -> Option<usize> {
    let start = out.position();
    out.bytes(list.small_bytes()?);
    for (index, gap) in list.gaps() {
        match index.and_then(|index| template.key(index)) {
            Some(key) => out.set(start + gap, key.two_bytes()),
            None => return look_up_keys(out, known, template, (list, start)),
        }
    }
    Some(out.position())
}

/// For a list, copied to `start`, that has a key which is not in the template.
#[inline(never)]
fn look_up_keys(
    mut out: SmallCursor<'_>,
    known: &Declarations,
    template: &Template,
    (list, start): (&ArgList, usize),
) -> Option<usize> {
    for key in list.keys() {
        out.set(start + key.gap, find_key(known, template, key.index, key.text)?.two_bytes());
    }
    Some(out.position())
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
