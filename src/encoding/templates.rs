//! What a sequence remembers of each call site, so that the site's events look no text up.

use super::intern::Reference;
use super::wire::{Out, SmallCursor};
use crate::vocabulary::site_id::SiteId;
use std::num::NonZeroU32;

/// A template holds the ids of its site's first keys. Any others are looked up.
pub const MAX_KEYS: usize = 8;
const LABEL_BYTES: usize = 10;
/// Where a label keeps its length, without its name and with it.
const LEN_BEFORE_NAME: usize = LABEL_BYTES;
const LEN: usize = LABEL_BYTES + 1;

/// The fields that are the same in every event of a site, encoded. It never crosses a cache line.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Template {
    /// The location, and then the category and the name where they are fixed. For a counter, its track instead.
    /// Two lengths follow.
    label: [u8; LABEL_BYTES + 2],
    id: Option<NonZeroU32>,
    keys: [Option<Reference>; MAX_KEYS],
}

impl Template {
    pub const EMPTY: &'static Self =
        &Self { label: [0; LABEL_BYTES + 2], id: None, keys: [None; MAX_KEYS] };

    pub fn new(id: SiteId) -> Self {
        Self { id: id.number(), ..Self::default() }
    }

    /// Adds a field that every event of the site has. These come before the name.
    pub fn push(&mut self, field: &[u8]) {
        self.push_name(field);
        self.label[LEN_BEFORE_NAME] = self.label[LEN];
    }

    /// A `tracing` site can give some events another name, so the name can be left off.
    pub fn push_name(&mut self, field: &[u8]) {
        let start = usize::from(self.label[LEN]);
        self.label[..LABEL_BYTES][start..][..field.len()].copy_from_slice(field);
        self.label[LEN] += field.len() as u8;
    }

    pub fn set_key(&mut self, index: usize, key: Option<Reference>) {
        self.keys[index] = key;
    }

    #[inline(always)]
    pub fn has_name(&self) -> bool {
        self.label[LEN] > self.label[LEN_BEFORE_NAME]
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> Option<Reference> {
        *self.keys.get(index)?
    }

    #[inline(always)]
    pub fn write_label(&self, out: &mut SmallCursor<'_>, with_name: bool) {
        let len = self.label[if with_name { LEN } else { LEN_BEFORE_NAME }];
        // The remainder changes nothing, but shows the compiler that a label alone fits any stamp.
        out.start_of(&self.label, usize::from(len % 16));
    }
}

/// A hash table that grows with the sites that its sequence has seen, and is at most half full.
#[derive(Default)]
pub struct Templates {
    slots: Box<[Template]>,
    /// Probes start below this, which leaves the end of the table to those that go on.
    starts: usize,
    len: usize,
}

impl Templates {
    #[inline(always)]
    pub fn get(&self, id: SiteId) -> Option<&Template> {
        let id = id.number()?;
        let first = self.first_index(id);
        match self.slots.get(first)? {
            slot if slot.id == Some(id) => Some(slot),
            // Probing runs off the end and does not wrap. `insert` grows the table when that happens.
            _ => self.slots[first..]
                .iter()
                .take_while(|it| it.id.is_some())
                .find(|it| it.id == Some(id)),
        }
    }

    pub fn insert(&mut self, template: Template) {
        let Some(id) = template.id else { return };
        loop {
            let (first, is_crowded) = (self.first_index(id), 2 * self.len >= self.slots.len());
            match self.slots[first..].iter_mut().find(|it| it.id.is_none_or(|own| own == id)) {
                Some(slot) if slot.id.is_some() || !is_crowded => {
                    self.len += usize::from(slot.id.is_none());
                    return *slot = template;
                }
                _ => self.grow(),
            }
        }
    }

    pub fn clear(&mut self) {
        self.slots.fill(Template::default());
        self.len = 0;
    }

    fn grow(&mut self) {
        let count = (2 * self.slots.len()).max(8);
        let (slots, starts) = (vec![Template::default(); count].into(), count - count / 8);
        let old = std::mem::replace(self, Self { slots, starts, len: 0 });
        old.slots.into_iter().for_each(|template| self.insert(template));
    }

    #[inline(always)]
    fn first_index(&self, id: NonZeroU32) -> usize {
        ((u64::from(id.get()) * self.starts as u64) >> 32) as usize
    }
}
