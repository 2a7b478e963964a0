//! Stamps for the commonest events, each compiled for what its call has.
//!
//! [`Sequence::stamp`] asks at run time what an event holds. Here the caller says so with a type, and
//! the code for all else is left out. These take only an event that is not earlier than the last.

use super::head::{Head, NO_STEP, PacketStart, SHORT_HEAD_BYTES};
use super::stamp::{Packet, StampBuffer, write_after_time, write_known, write_value};
use super::state::Sequence;
use crate::encoding::declarations::Declarations;
use crate::encoding::details::{write_flows, write_sample};
use crate::encoding::event::Place;
use crate::encoding::intern::Namespace;
use crate::encoding::schema::track_event::Type;
use crate::encoding::templates::Template;
use crate::encoding::wire::SmallCursor;
use crate::vocabulary::annotation::Values;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::text::Text;

/// What an event that starts with its site's template is.
#[derive(Clone, Copy)]
pub enum SiteKind {
    Begin,
    Instant,
}

/// All that a call adds to the template of its site, whose category is fixed.
pub trait SiteFields: Copy {
    /// Writes the template's label, and the rest.
    fn write(
        self,
        template: &Template,
        known: &Declarations,
        out: &mut SmallCursor<'_>,
    ) -> Option<()>;
}

/// The values of a call whose name and keys are fixed.
pub struct Annotations<'a, V>(pub &'a V);

impl<V> Clone for Annotations<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Annotations<'_, V> {}

impl<V: Values> SiteFields for Annotations<'_, V> {
    #[inline(always)]
    fn write(self, template: &Template, _: &Declarations, out: &mut SmallCursor<'_>) -> Option<()> {
        template.write_label(out, true);
        self.0.try_each(
            0,
            #[inline(always)]
            |index, value| write_value(out, value, || template.key(index)),
        )
    }
}

/// For a call whose name is fixed, and that has one flow.
impl SiteFields for FlowStep {
    #[inline(always)]
    fn write(self, template: &Template, _: &Declarations, out: &mut SmallCursor<'_>) -> Option<()> {
        template.write_label(out, true);
        write_flows(out, &[self]);
        template.has_name().then_some(())
    }
}

/// For a call that has nothing but a name that is not fixed.
#[derive(Clone, Copy)]
pub struct ChosenName<'a>(pub &'a str);

impl SiteFields for ChosenName<'_> {
    #[inline(always)]
    fn write(
        self,
        template: &Template,
        known: &Declarations,
        out: &mut SmallCursor<'_>,
    ) -> Option<()> {
        template.write_label(out, false);
        write_known(out, known, Namespace::Name, Text::Chosen(self.0)).map(drop)
    }
}

impl Sequence {
    /// Either half of an empty scope on the default track, within a quarter of a second of the last event:
    /// the begin if there is a site, or else the end.
    /// This writes the whole packet, and returns how many bytes it took.
    #[inline(always)]
    pub fn stamp_usual(
        &mut self,
        begin: Option<SiteId>,
        time: u64,
        out: &mut StampBuffer,
    ) -> Option<usize> {
        let template = match begin {
            Some(id) => Some(self.templates.get_at_once(id)?),
            None => None,
        };
        self.head.write_at(
            time,
            out,
            #[inline(always)]
            |head, step, out| match template {
                Some(template) => write_begin(head, step, template, out),
                None => {
                    head.write_short_end(step, out);
                    SHORT_HEAD_BYTES
                }
            },
        )
    }

    /// As [`stamp_usual`](Self::stamp_usual), for an end and then a begin at the same time.
    #[inline(always)]
    pub fn stamp_usual_stage(
        &mut self,
        id: SiteId,
        time: u64,
        out: &mut StampBuffer,
    ) -> Option<usize> {
        let template = self.templates.get_at_once(id)?;
        self.head.write_at(
            time,
            out,
            #[inline(always)]
            |head, step, out| {
                head.write_short_end(step, out);
                SHORT_HEAD_BYTES
                    + write_begin(head, NO_STEP, template, &mut out[SHORT_HEAD_BYTES..])
            },
        )
    }

    #[inline(always)]
    pub fn stamp_site(
        &mut self,
        id: SiteId,
        kind: SiteKind,
        time: u64,
        place: Place<'_>,
        fields: impl SiteFields,
        out: &mut StampBuffer,
    ) -> Option<PacketStart> {
        let track = self.declarations.known_place(place, self.default_track.as_ref())?;
        let (template, known) = (self.templates.get(id)?, &*self.declarations);
        let kind = match kind {
            SiteKind::Begin => Type::SliceBegin,
            SiteKind::Instant => Type::Instant,
        };
        write_in_order(
            &mut self.head,
            Packet { kind, time, track },
            out,
            #[inline(always)]
            |out| fields.write(template, known, out),
        )
    }

    /// For an end that has no details.
    #[inline(always)]
    pub fn stamp_end(
        &mut self,
        time: u64,
        place: Place<'_>,
        out: &mut StampBuffer,
    ) -> Option<PacketStart> {
        let track = self.declarations.known_place(place, self.default_track.as_ref())?;
        let packet = Packet { kind: Type::SliceEnd, time, track };
        write_in_order(&mut self.head, packet, out, |_| Some(()))
    }

    /// For a sample of the counter whose track is `place`.
    #[inline(always)]
    pub fn stamp_sample(
        &mut self,
        time: u64,
        place: Place<'_>,
        value: Number,
        out: &mut StampBuffer,
    ) -> Option<PacketStart> {
        let track = self.declarations.known_place(place, self.default_track.as_ref())?;
        write_in_order(
            &mut self.head,
            Packet { kind: Type::Counter, time, track },
            out,
            #[inline(always)]
            |out| {
                write_sample(out, value);
                Some(())
            },
        )
    }
}

#[inline(always)]
fn write_begin(head: &Head, step: u16, template: &Template, out: &mut [u8]) -> usize {
    let (label, len) = template.label();
    head.write_short_begin(step, len, out);
    out[SHORT_HEAD_BYTES..][..label.len()].copy_from_slice(label);
    SHORT_HEAD_BYTES + usize::from(len)
}

#[inline(always)]
fn write_in_order(
    head: &mut Head,
    packet: Packet,
    out: &mut StampBuffer,
    write_fields: impl FnOnce(&mut SmallCursor<'_>) -> Option<()>,
) -> Option<PacketStart> {
    let (step, more_time) = head.clock.step(packet.time, out.first_chunk_mut()?)?;
    let len = write_after_time(head, packet, more_time, out, write_fields)?;
    head.clock.step_to(packet.time);
    Some((len, step))
}
