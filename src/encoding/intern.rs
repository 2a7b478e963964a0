//! The table from a string to its interning id.
//!
//! It is consulted for every name, category and key. A text of up to 16 bytes is compared inside
//! its slot, and a new text costs no allocation of its own.

use super::schema::field::{debug_annotation, track_event};
use super::wire::{WireType::Varint, short_key};
use crate::vocabulary::hash;
use crate::vocabulary::text::Text;
use std::num::NonZeroU32;

/// Perfetto numbers each of these on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Namespace {
    Category,
    Name,
    Key,
}

/// The whole field that stands for an interned text: its bytes, and in the top byte their number.
#[derive(Clone, Copy)]
pub struct Reference(NonZeroU32);

impl Reference {
    #[inline(always)]
    pub fn new(namespace: Namespace, iid: u16) -> Option<Self> {
        let key = match namespace {
            Namespace::Category => const { short_key(track_event::CATEGORY_IIDS, Varint) },
            Namespace::Name => const { short_key(track_event::NAME_IID, Varint) },
            Namespace::Key => const { short_key(debug_annotation::NAME_IID, Varint) },
        };
        let (key, iid) = (u32::from(key), u32::from(iid));
        let rest = if iid < 0x80 { iid | 2 << 16 } else { (iid + (iid & !0x7F)) | 0x80 | 3 << 16 };
        NonZeroU32::new(key | rest << 8).map(Self)
    }

    /// The id, if it takes one byte.
    #[inline(always)]
    pub fn short_iid(self) -> Option<u8> {
        Some((self.0.get() >> 8) as u8).filter(|byte| *byte < 0x80)
    }

    /// The arguments of `Out::word`.
    #[inline(always)]
    pub fn bytes(self) -> (u64, usize) {
        (self.0.get().into(), (self.0.get() >> 24) as usize)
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
    /// Zero in an empty slot.
    iid: u16,
    /// Where a text of more than 16 bytes stands in `long_texts`.
    offset: u32,
}

pub struct InternTable {
    /// A power of two long, at most half full, and probed linearly.
    slots: Vec<Slot>,
    long_texts: Vec<u8>,
    last_iids: [u16; 3],
    seed: u64,
}

impl InternTable {
    pub fn new(seed: u64) -> Self {
        Self { slots: vec![Slot::default(); 32], long_texts: Vec::new(), last_iids: [0; 3], seed }
    }

    pub fn len(&self) -> usize {
        self.last_iids.iter().copied().map(usize::from).sum()
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::default());
        self.long_texts.clear();
        self.last_iids = [0; 3];
    }

    #[inline(always)]
    pub fn get(&self, namespace: Namespace, text: &[u8]) -> Option<u16> {
        if text.len() > 16 {
            return self.get_long(namespace, text);
        }
        let (ends, shape) = (hash::ends(text), shape(namespace, text));
        self.probe(self.hash(ends, shape, &[]), |slot| slot.ends == ends && slot.shape == shape)
    }

    fn get_long(&self, namespace: Namespace, text: &[u8]) -> Option<u16> {
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        let (ends, shape) = (hash::ends(text), shape(namespace, text));
        self.probe(self.hash(ends, shape, text), |slot| {
            slot.shape == shape && self.long_text(slot) == text
        })
    }

    /// Adds a text that is not in the table, and is within the limits.
    pub fn insert(&mut self, namespace: Namespace, text: &[u8]) -> u16 {
        if 2 * (self.len() + 1) > self.slots.len() {
            let doubled = vec![Slot::default(); 2 * self.slots.len()];
            let old = std::mem::replace(&mut self.slots, doubled);
            old.into_iter().filter(|slot| slot.iid != 0).for_each(|slot| self.place(slot));
        }
        let offset = self.long_texts.len() as u32;
        if text.len() > 16 {
            self.long_texts.extend_from_slice(text);
        }
        self.last_iids[namespace as usize] += 1;
        let iid = self.last_iids[namespace as usize];
        self.place(Slot { ends: hash::ends(text), shape: shape(namespace, text), iid, offset });
        iid
    }

    #[inline(always)]
    fn probe(&self, mut index: usize, matches: impl Fn(&Slot) -> bool) -> Option<u16> {
        loop {
            let slot = self.slots.get(index & self.slots.len().wrapping_sub(1))?;
            if slot.iid == 0 {
                return None;
            } else if matches(slot) {
                return Some(slot.iid);
            }
            index = index.wrapping_add(1);
        }
    }

    fn place(&mut self, slot: Slot) {
        let mask = self.slots.len() - 1;
        let mut index = self.hash(slot.ends, slot.shape, self.long_text(&slot)) & mask;
        while self.slots[index].iid != 0 {
            index = (index + 1) & mask;
        }
        self.slots[index] = slot;
    }

    #[inline]
    fn long_text(&self, slot: &Slot) -> &[u8] {
        match usize::from(slot.shape >> 2) {
            ..=16 => &[],
            len => &self.long_texts[slot.offset as usize..][..len],
        }
    }

    #[inline(always)]
    fn hash(&self, [first, last]: [u64; 2], shape: u16, long_text: &[u8]) -> usize {
        let start = hash::mix(first ^ self.seed, last ^ u64::from(shape));
        let blocks = long_text.get(8..).unwrap_or_default().chunks(16).map(hash::ends);
        blocks.fold(start, |state, [first, last]| hash::mix(state ^ first, last)) as usize
    }
}

#[inline(always)]
fn shape(namespace: Namespace, text: &[u8]) -> u16 {
    (text.len() as u16) << 2 | namespace as u16
}

/// Remembers a value for each of some static strings, by address, without reading them.
pub struct AddressCache<T>([Remembered<T>; CACHED_ADDRESSES]);

const CACHED_ADDRESSES: usize = 256;

#[derive(Clone, Copy, Default)]
struct Remembered<T> {
    address: usize,
    len: u32,
    value: T,
}

impl<T: Copy + Default> Default for AddressCache<T> {
    fn default() -> Self {
        Self([Remembered::default(); CACHED_ADDRESSES])
    }
}

impl<T: Copy> AddressCache<T> {
    /// Only static strings are ever set, so another at the same address is the same text.
    #[inline(always)]
    pub fn get(&self, text: &str) -> Option<T> {
        let address = text.as_ptr().addr();
        let slot = &self.0[address % CACHED_ADDRESSES];
        (slot.address == address && slot.len as usize == text.len()).then_some(slot.value)
    }

    #[inline]
    pub fn set(&mut self, text: Text<'_>, value: T) {
        if text.is_static
            && let Ok(len) = text.string.len().try_into()
        {
            let address = text.string.as_ptr().addr();
            self.0[address % CACHED_ADDRESSES] = Remembered { address, len, value };
        }
    }
}
