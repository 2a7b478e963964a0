//! The way to write any event. It declares what the event needs, and makes its site's template.

use super::head::{DeltaClock, Head, start_bytes};
use super::state::Sequence;
use crate::encoding::declarations::Declarations;
use crate::encoding::details::{write_details, write_label, write_sample};
use crate::encoding::event::{Event, Kind, Place};
use crate::encoding::header;
use crate::encoding::intern::Namespace;
use crate::encoding::schema::track_event::Type;
use crate::encoding::templates::{MAX_KEYS, Template};
use crate::encoding::tracks::EncodedUuid;
use crate::encoding::wire::{Cursor, Nested, Out};
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::text::Text;

/// The event needs this many bytes. It was not written.
#[derive(Clone, Copy, Debug)]
pub struct NoRoom(pub usize);

impl Sequence {
    /// Writes whole packets to the start of `out`, and returns their length. The caller must keep
    /// them all, in order, since later events depend on them.
    ///
    /// After an error, nothing may be [stamped](Self::stamp) until a call has succeeded: what the
    /// event declared is not in the output yet.
    #[inline(never)]
    pub fn encode(&mut self, event: &Event<'_>, out: &mut [u8]) -> Result<usize, NoRoom> {
        if self.declarations.is_full {
            self.restart();
        }
        let bound = event.content.size_bound();
        if out.len() < bound {
            return Err(NoRoom(bound + self.declarations.pending.len()));
        }
        if self.head.clock.should_rewind() {
            self.rewind();
        }
        let mut clock = self.head.clock;
        let mut len = self.write(event, &mut clock, out);
        if let Some(id) = event.content.site {
            self.remember(id, event);
        }
        if !self.declarations.pending.is_empty() {
            len = self.prepend_declarations(out, len, bound)?;
        }
        self.head.clock = clock;
        Ok(len)
    }

    /// As [`encode`](Self::encode), for the start of the sequence and its declarations alone.
    #[cfg(feature = "record")]
    pub fn encode_start(&mut self, out: &mut [u8]) -> Result<usize, NoRoom> {
        self.restart();
        self.prepend_declarations(out, 0, 0)
    }

    /// As [`encode`](Self::encode), to the end of a vector.
    #[cfg(feature = "record")]
    pub fn append(&mut self, event: &Event<'_>, out: &mut Vec<u8>) {
        let start = out.len();
        loop {
            match self.encode(event, &mut out[start..]) {
                Ok(len) => return out.truncate(start + len),
                Err(NoRoom(needed)) => out.resize(start + needed, 0),
            }
        }
    }

    fn write(&mut self, event: &Event<'_>, clock: &mut DeltaClock, out: &mut [u8]) -> usize {
        let (out, known) = (&mut Cursor::new(out), &mut *self.declarations);
        let uuid = match (event.place, &self.default_track) {
            (Place::Default, _) | (Place::Lane(None, _), None) => None,
            (Place::Track(track), _) => Some(known.track(track)),
            (Place::Lane(Some(track), lane), _) | (Place::Lane(None, lane), Some(track)) => {
                Some(known.lane(track, lane))
            }
            (Place::NamedCounter, _) => Some(known.counter(event.content.name.as_str())),
        };
        let open = open_packet(&self.head, out, clock, event.time, event.kind.as_type(), uuid);
        match event.kind {
            // A named end would close the slice of that name, not the innermost one.
            Kind::End => {}
            Kind::Sample(value) => write_sample(out, value),
            Kind::State if event.content.name.as_str().is_empty() => {}
            Kind::Begin | Kind::Instant | Kind::Interval { .. } | Kind::State => {
                write_label(out, known, event.content)
            }
        }
        write_details(out, known, event.content);
        open.into_iter().for_each(|nested| out.close(nested));
        if let Kind::Interval { end } = event.kind {
            let open = open_packet(&self.head, out, clock, end, Type::SliceEnd, uuid);
            open.into_iter().for_each(|nested| out.close(nested));
        }
        out.position()
    }

    /// Makes the site's template, or adds to it what this event is the first to have.
    fn remember(&mut self, id: SiteId, event: &Event<'_>) -> Option<()> {
        let (known, content) = (&mut *self.declarations, event.content);
        let mut field = [0; 24];
        let old = self.templates.get(id);
        let mut template = old.copied().unwrap_or(Template::new(id));
        let reference = |known: &mut Declarations, namespace, text| {
            let Text::Fixed(text) = text else { return Some(None) };
            known.intern(namespace, text).map(Some)
        };
        if let Kind::Sample(_) = event.kind {
            if let (Place::NamedCounter, Text::Fixed(name), None) = (event.place, content.name, old)
            {
                let mut out = Cursor::new(&mut field);
                EncodedUuid::new(known.counter(name)).write(&mut out);
                template.push_name(out.written());
            }
        } else {
            if let Some(location) = old.is_none().then(|| known.location(id)).flatten() {
                template.push(location.field_in(Namespace::Location, &mut field));
            }
            if let (Some(category), None) =
                (reference(known, Namespace::Category, content.category)?, old)
            {
                template.push(category.field_in(Namespace::Category, &mut field));
            }
            if !template.has_name()
                && let Some(name) = reference(known, Namespace::Name, content.name)?
            {
                template.push_name(name.field_in(Namespace::Name, &mut field));
            }
            // Also the keys of values that are absent this time, such as `None`.
            for (index, key) in content.fixed_keys().filter(|(index, _)| *index < MAX_KEYS) {
                if template.key(index).is_none() {
                    template.set_key(index, known.intern(Namespace::Key, key));
                }
            }
        }
        self.templates.insert(template);
        Some(())
    }

    #[cold]
    fn prepend_declarations(
        &mut self,
        out: &mut [u8],
        len: usize,
        bound: usize,
    ) -> Result<usize, NoRoom> {
        let pending = &mut self.declarations.pending;
        let added = pending.len();
        if out.len() < added + len {
            return Err(NoRoom(added + bound));
        }
        out.copy_within(..len, added);
        out[..added].copy_from_slice(pending);
        pending.clear();
        Ok(added + len)
    }

    #[cold]
    fn restart(&mut self) {
        self.zero_clock();
        self.templates.clear();
        let declarations = &mut self.declarations;
        declarations.clear();
        let uuid = self.default_track.as_ref().map(|track| declarations.ids.uuid(track));
        header::sequence_start(declarations.sequence_id, uuid).append_to(&mut declarations.pending);
        if let Some(track) = &self.default_track {
            declarations.track(track);
        }
    }

    fn zero_clock(&mut self) {
        self.set_back_from = self.set_back_from.max(self.head.clock.time());
        self.head.clock = DeltaClock::default();
    }

    #[cold]
    fn rewind(&mut self) {
        self.zero_clock();
        let declarations = &mut self.declarations;
        header::zero_delta_clock(declarations.sequence_id).append_to(&mut declarations.pending);
    }
}

/// Returns the event and the packet, which is the order to close them in.
fn open_packet(
    head: &Head,
    out: &mut Cursor<'_>,
    clock: &mut DeltaClock,
    time: u64,
    kind: Type,
    uuid: Option<u64>,
) -> [Nested; 2] {
    let packet = Nested(out.position() + 2);
    let mut more = [0; _];
    let (first, len) = clock.encode(time, &mut more);
    // An earlier time takes no spare byte. A seeded trace must keep its bytes in every release.
    match clock.is_after(time) && time < 0x80 {
        true => out.bytes(&start_bytes((0, time as u16))[..4]),
        false => out.bytes(&start_bytes((0, first))),
    }
    clock.advance(time);
    out.bytes(&more[..len]);
    [head.write_after_time(out, kind, uuid.map(EncodedUuid::new)), packet]
}
