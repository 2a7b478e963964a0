//! What a sequence remembers of each call site, so that the site's events look no text up.

use super::intern::Reference;
use super::wire::{Out, SmallCursor};
use crate::vocabulary::site_id::SiteId;

/// A template holds the ids of its site's first keys. Any others are looked up.
pub const MAX_KEYS: usize = 8;

// The parts of a template's first 16 bytes.
/// The encoded location, and then the category and the name where they are fixed. A counter has its
/// track there instead.
const LABEL_BYTES: usize = 10;
/// The label's length without its name, and with it.
const LEN_BEFORE_NAME: usize = LABEL_BYTES;
const LEN: usize = LABEL_BYTES + 1;
/// The site's number.
const NUMBER: usize = LABEL_BYTES + 2;

/// The number in an empty slot. No site has it, not even one that has yet to be counted.
const NO_SITE: u32 = u32::MAX;

/// The fields that are the same in every event of a site, encoded. It never crosses a cache line.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Template {
    /// One array, so that a stamp copies the label with a single load and store.
    bytes: [u8; 16],
    keys: [Option<Reference>; MAX_KEYS],
}

impl Template {
    pub const EMPTY: &'static Self = &Self::of(NO_SITE);

    pub fn new(id: SiteId) -> Self {
        Self::of(id.number())
    }

    const fn of(number: u32) -> Self {
        let mut bytes = [0; 16];
        bytes.split_at_mut(NUMBER).1.copy_from_slice(&number.to_ne_bytes());
        Self { bytes, keys: [None; MAX_KEYS] }
    }

    #[inline(always)]
    fn number(&self) -> u32 {
        let [.., a, b, c, d] = self.bytes;
        u32::from_ne_bytes([a, b, c, d])
    }

    /// Adds a field that every event of the site has. These come before the name.
    pub fn push(&mut self, field: &[u8]) {
        self.push_name(field);
        self.bytes[LEN_BEFORE_NAME] = self.bytes[LEN];
    }

    /// A `tracing` site can give some events another name, so the name can be left off.
    pub fn push_name(&mut self, field: &[u8]) {
        let start = usize::from(self.bytes[LEN]);
        self.bytes[..LABEL_BYTES][start..][..field.len()].copy_from_slice(field);
        self.bytes[LEN] += field.len() as u8;
    }

    pub fn set_key(&mut self, index: usize, key: Option<Reference>) {
        self.keys[index] = key;
    }

    #[inline(always)]
    pub fn has_name(&self) -> bool {
        self.bytes[LEN] > self.bytes[LEN_BEFORE_NAME]
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> Option<Reference> {
        *self.keys.get(index)?
    }

    /// Bytes that start with the whole label, and its length.
    #[inline(always)]
    pub fn label(&self) -> (&[u8; 16], u8) {
        (&self.bytes, self.bytes[LEN])
    }

    #[inline(always)]
    pub fn write_label(&self, out: &mut SmallCursor<'_>, with_name: bool) {
        let len = self.bytes[if with_name { LEN } else { LEN_BEFORE_NAME }];
        // The remainder changes nothing, but shows the compiler that a label alone fits any stamp.
        out.start_of(&self.bytes, usize::from(len % 16));
    }
}

/// A hash table that grows with the sites that its sequence has seen. It is probed linearly from the
/// low bits of a site's number, and is at most half full.
#[derive(Default)]
#[repr(C)]
pub struct Templates {
    /// A power of two long, or empty.
    slots: Box<[Template]>,
    /// One less than that length, or zero.
    mask: u32,
    len: u32,
}

impl Templates {
    /// As [`get`](Self::get), if the template is in the first slot that it may be in. Most are.
    #[inline(always)]
    pub fn get_at_once(&self, id: SiteId) -> Option<&Template> {
        let number = id.number();
        self.slots.get((number & self.mask) as usize).filter(|slot| slot.number() == number)
    }

    #[inline(always)]
    pub fn get(&self, id: SiteId) -> Option<&Template> {
        if let Some(first) = self.get_at_once(id) {
            return Some(first);
        }
        crate::os::cold_path();
        let number = id.number();
        let mut index = number;
        loop {
            index = index.wrapping_add(1);
            let slot = self.slots.get((index & self.mask) as usize)?;
            match slot.number() {
                NO_SITE => return None,
                own if own == number => return Some(slot),
                _ => {}
            }
        }
    }

    /// Adds or replaces the template of a site, unless the site has yet to be counted.
    pub fn insert(&mut self, template: Template) {
        let number = template.number();
        if number == 0 || number == NO_SITE {
            return;
        }
        loop {
            let mut probes =
                (0..=self.mask).map(|step| (number.wrapping_add(step) & self.mask) as usize);
            let is_place = |slot: &Template| [number, NO_SITE].contains(&slot.number());
            let place = probes.find(|&index| self.slots.get(index).is_some_and(is_place));
            let has_room = 2 * (self.len as usize) < self.slots.len();
            match place.map(|index| &mut self.slots[index]) {
                Some(slot) if slot.number() == number || has_room => {
                    self.len += u32::from(slot.number() == NO_SITE);
                    return *slot = template;
                }
                _ => self.grow(),
            }
        }
    }

    pub fn clear(&mut self) {
        self.slots.fill(*Template::EMPTY);
        self.len = 0;
    }

    fn grow(&mut self) {
        let count = (2 * self.slots.len()).max(8);
        let slots = vec![*Template::EMPTY; count].into();
        let old = std::mem::replace(self, Self { slots, mask: count as u32 - 1, len: 0 });
        old.slots.into_iter().for_each(|template| self.insert(template));
    }
}
