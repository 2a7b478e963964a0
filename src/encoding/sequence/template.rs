//! Packets that are encoded once for a call site, so that its events look nothing up.

use super::{DeltaClock, EVENT_BODY, PACKET_BODY, SHORT_DELTA_LIMIT, Sequence, with_delta};
use crate::encoding::event::{Content, Kind};
use crate::encoding::intern::{Namespace, Reference};
use crate::encoding::schema::field::track_event;
use crate::encoding::schema::track_event::Type;
use crate::encoding::values::write_plain;
use crate::encoding::wire::{Cursor, Nested, Out, SmallCursor};
use crate::vocabulary::annotation::{Arg, Plain, Values};

const MAX_KEYS: usize = 8;

/// A whole packet for the default track, lacking only its time and its annotations' values.
#[derive(Clone, Copy, Default)]
pub struct Template {
    words: [u64; 3],
    /// `None` for a key that is not interned, because it has never had a value.
    keys: [Option<Reference>; MAX_KEYS],
}

impl Template {
    /// Whether it has the key of each annotation that writes something.
    pub fn covers(&self, args: &[Arg<'_>]) -> bool {
        let is_absent = |arg: &Arg<'_>| matches!(arg.value, Ok(Plain::Nothing));
        self.keys.iter().zip(args).all(|(key, arg)| key.is_some() || is_absent(arg))
    }

    #[inline(always)]
    fn len(&self) -> usize {
        PACKET_BODY + usize::from((self.words[0] >> 8) as u8)
    }
}

impl Sequence {
    /// For a begin or instant like one that was just written, if there can be one.
    pub fn template(&self, kind: Kind, content: &Content<'_>) -> Option<Template> {
        if content.args.len() > MAX_KEYS {
            return None;
        }
        let iid = |namespace, text: &str| self.declarations.strings.get(namespace, text.as_bytes());
        let names = [
            (track_event::CATEGORY_IIDS, iid(Namespace::Category, content.category.string)?),
            (track_event::NAME_IID, iid(Namespace::Name, content.name.string)?),
        ];
        let kind = if let Kind::Begin = kind { Type::SliceBegin } else { Type::Instant };
        let keys = std::array::from_fn(|index| {
            Reference::new(
                Namespace::Key,
                iid(Namespace::Key, content.args.get(index)?.key.string)?,
            )
        });
        Some(Template { keys, ..self.make_template(kind, &names) })
    }

    /// For an end. It stays valid.
    pub fn end_template(&self) -> Template {
        self.make_template(Type::SliceEnd, &[])
    }

    fn make_template(&self, kind: Type, iids: &[(u32, u16)]) -> Template {
        let mut bytes = [0; 32];
        let out = &mut Cursor::new(&mut bytes);
        let [packet, body] = self.open_packet(out, &mut DeltaClock::default(), 0, kind, None);
        iids.iter().for_each(|&(field, iid)| out.varint_field(field, iid.into()));
        out.close(body);
        out.close(packet);
        let (words, _) = bytes.as_chunks();
        let words = std::array::from_fn(|index| u64::from_le_bytes(words[index]));
        Template { words, ..Template::default() }
    }

    /// The fastest path. Gives `keep` a packet's little-endian words and its length, and returns
    /// whether it kept them. `time` must come from the clock: after a restart, only its distance
    /// from zero keeps this from overtaking the pending declarations.
    #[inline(always)]
    pub fn stamp(
        &mut self,
        template: &Template,
        time: u64,
        keep: impl FnOnce([u64; 3], usize) -> bool,
    ) -> bool {
        let (delta, [first, second, third]) = (time.wrapping_sub(self.clock.time), template.words);
        let is_kept = delta < SHORT_DELTA_LIMIT
            && keep([with_delta(first, delta), second, third], template.len());
        if is_kept {
            self.clock.time = time;
        }
        is_kept
    }

    /// As [`stamp`](Self::stamp), with the annotations' values, if they are plain and small. It
    /// writes to the start of `out`, and returns the length.
    #[inline(always)]
    pub fn stamp_with(
        &mut self,
        template: &Template,
        time: u64,
        values: &impl Values,
        out: &mut [u8],
    ) -> Option<usize> {
        let (delta, [first, second, third]) = (time.wrapping_sub(self.clock.time), template.words);
        let mut out = SmallCursor::new(out).filter(|_| delta < SHORT_DELTA_LIMIT)?;
        out.word(with_delta(first, delta), 8);
        out.word(second, 8);
        out.word(third, template.len() - 16);
        values.try_each(
            0,
            #[inline(always)]
            |index, value| {
                let value = value.ok()?;
                if !matches!(value, Plain::Nothing) {
                    let (key, len) = (*template.keys.get(index)?)?.bytes();
                    let annotation = out.open_with(track_event::DEBUG_ANNOTATIONS, key, len);
                    write_plain(&mut out, &value);
                    out.close(annotation);
                }
                Some(())
            },
        )?;
        out.close(Nested(EVENT_BODY));
        out.close(Nested(PACKET_BODY));
        out.finish().inspect(|_| self.clock.time = time)
    }
}
