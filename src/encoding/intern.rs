//! The table from a string to its interning id.
//!
//! It is consulted for every name, category and key. A text of up to 16 bytes is compared inside
//! its slot, and a new text costs no allocation of its own.

use super::schema::field::{debug_annotation, track_event};
use super::wire::{Cursor, Out, WireType::Varint, short_key, varint_word};
use crate::vocabulary::hash;
use std::num::NonZeroU16;

/// What a text stands for. Perfetto numbers each kind on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Namespace {
    Category,
    Name,
    Key,
    /// A file, and in its last four bytes a line.
    Location,
    /// A name that is also the body of a log message, with one id for both.
    LogLine,
}

const LOCATION_KEY: u64 = varint_word((track_event::SOURCE_LOCATION_IID as u64) << 3, 2);

/// An interned text's id, as a varint of one or two bytes in little-endian order.
#[derive(Clone, Copy)]
pub struct Reference(NonZeroU16);

impl Reference {
    fn new(iid: NonZeroU16) -> Self {
        match iid.get() {
            ..0x80 => Self(iid),
            long => Self(iid.saturating_add(long & !0x7F) | 0x80),
        }
    }

    pub fn iid(self) -> u64 {
        let [low, high] = self.0.get().to_le_bytes();
        u64::from(low & 0x7F) | u64::from(high) << 7
    }

    /// The whole field that refers to the text, as the arguments of `Out::word`.
    #[inline(always)]
    fn field(self, namespace: Namespace) -> (u64, usize) {
        let (varint, len) = (u64::from(self.0.get()), 1 + usize::from(self.0.get() > 0xFF));
        let key = match namespace {
            Namespace::Location => return (LOCATION_KEY | varint << 16, 2 + len),
            Namespace::Category => const { short_key(track_event::CATEGORY_IIDS, Varint) },
            Namespace::Name | Namespace::LogLine => {
                const { short_key(track_event::NAME_IID, Varint) }
            }
            Namespace::Key => const { short_key(debug_annotation::NAME_IID, Varint) },
        };
        (u64::from(key) | varint << 8, 1 + len)
    }

    #[inline(always)]
    pub fn write(self, out: &mut impl Out, namespace: Namespace) {
        let (word, len) = self.field(namespace);
        out.word(word, len);
    }

    /// The same field, as bytes in `memory`.
    pub fn field_in(self, namespace: Namespace, memory: &mut [u8]) -> &[u8] {
        let mut out = Cursor::new(memory);
        self.write(&mut out, namespace);
        out.written()
    }

    /// The id as a varint of two bytes, even if one would do.
    #[inline(always)]
    pub fn two_bytes(self) -> [u8; 2] {
        (self.0.get() | 0x80).to_le_bytes()
    }
}

/// Longer texts are written in place every time.
pub const MAX_TEXT_BYTES: usize = 1024;
/// Keeps every id within two bytes.
pub const MAX_ENTRIES: usize = 8192;

#[derive(Clone, Copy, Default)]
struct Slot {
    ends: [u64; 2],
    /// The text's length and namespace.
    shape: u16,
    /// `None` in an empty slot.
    reference: Option<Reference>,
    /// Where a text of more than 16 bytes stands in `long_texts`.
    offset: u32,
}

pub struct InternTable {
    /// A power of two long, at most half full, and probed linearly.
    slots: Vec<Slot>,
    long_texts: Vec<u8>,
    last_iids: [u16; 4],
    seed: u64,
}

impl InternTable {
    pub fn new(seed: u64) -> Self {
        Self { slots: vec![Slot::default(); 16], long_texts: Vec::new(), last_iids: [0; 4], seed }
    }

    pub fn len(&self) -> usize {
        self.last_iids.iter().copied().map(usize::from).sum()
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::default());
        self.long_texts.clear();
        self.last_iids = [0; 4];
    }

    #[inline(always)]
    pub fn get(&self, namespace: Namespace, text: &[u8]) -> Option<Reference> {
        if text.len() > 16 {
            return self.get_long(namespace, text);
        }
        let (ends, shape) = (hash::ends(text), shape(namespace, text));
        self.probe(self.hash(ends, shape, &[]), |slot| slot.ends == ends && slot.shape == shape)
    }

    fn get_long(&self, namespace: Namespace, text: &[u8]) -> Option<Reference> {
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        let (ends, shape) = (hash::ends(text), shape(namespace, text));
        self.probe(self.hash(ends, shape, text), |slot| {
            slot.shape == shape && self.long_text(slot) == text
        })
    }

    /// Adds a text that is not in the table, and is within the limits.
    pub fn insert(&mut self, namespace: Namespace, text: &[u8]) -> Reference {
        if 2 * (self.len() + 1) > self.slots.len() {
            let doubled = vec![Slot::default(); 2 * self.slots.len()];
            let old = std::mem::replace(&mut self.slots, doubled);
            old.into_iter()
                .filter(|slot| slot.reference.is_some())
                .for_each(|slot| self.place(slot));
        }
        let offset = self.long_texts.len() as u32;
        if text.len() > 16 {
            self.long_texts.extend_from_slice(text);
        }
        let numbering = if namespace == Namespace::LogLine { Namespace::Name } else { namespace };
        let iid = NonZeroU16::MIN.saturating_add(self.last_iids[numbering as usize]);
        self.last_iids[numbering as usize] = iid.get();
        let (ends, shape, reference) =
            (hash::ends(text), shape(namespace, text), Reference::new(iid));
        self.place(Slot { ends, shape, reference: Some(reference), offset });
        reference
    }

    #[inline(always)]
    fn probe(&self, mut index: usize, matches: impl Fn(&Slot) -> bool) -> Option<Reference> {
        loop {
            let slot = self.slots.get(index & self.slots.len().wrapping_sub(1))?;
            if slot.reference.is_none() || matches(slot) {
                return slot.reference;
            }
            index = index.wrapping_add(1);
        }
    }

    fn place(&mut self, slot: Slot) {
        let mask = self.slots.len() - 1;
        let mut index = self.hash(slot.ends, slot.shape, self.long_text(&slot)) & mask;
        while self.slots[index].reference.is_some() {
            index = (index + 1) & mask;
        }
        self.slots[index] = slot;
    }

    #[inline]
    fn long_text(&self, slot: &Slot) -> &[u8] {
        match usize::from(slot.shape >> 3) {
            ..=16 => &[],
            len => &self.long_texts[slot.offset as usize..][..len],
        }
    }

    #[inline(always)]
    fn hash(&self, [first, last]: [u64; 2], shape: u16, long_text: &[u8]) -> usize {
        let start = hash::mix(first ^ self.seed, last ^ u64::from(shape));
        let Some(rest) = long_text.get(8..) else { return start as usize };
        let blocks = rest.chunks(16).map(hash::ends);
        blocks.fold(start, |state, [first, last]| hash::mix(state ^ first, last)) as usize
    }
}

#[inline(always)]
fn shape(namespace: Namespace, text: &[u8]) -> u16 {
    (text.len() as u16) << 3 | namespace as u16
}
