//! What a sequence remembers of each call site, so that the site's events look no text up.

use super::intern::Reference;
use super::wire::{Out, SmallCursor};
use crate::vocabulary::site_id::SiteId;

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
    /// The category and then the name, where they are fixed. For a counter, its track instead.
    /// Two lengths follow.
    label: [u8; LABEL_BYTES + 2],
    id: Option<SiteId>,
    keys: [Option<Reference>; MAX_KEYS],
}

impl Template {
    pub const EMPTY: &'static Self =
        &Self { label: [0; LABEL_BYTES + 2], id: None, keys: [None; MAX_KEYS] };

    pub fn new(id: SiteId) -> Self {
        Self { id: Some(id), ..Self::default() }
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
        out.start_of(&self.label, len.into());
    }
}

/// A hash table that grows with the sites that its sequence has seen, and is at most half full.
#[derive(Default)]
pub struct Templates {
    slots: Box<[Template]>,
    len: usize,
}

impl Templates {
    #[inline(always)]
    pub fn get(&self, id: SiteId) -> Option<&Template> {
        let mut index = self.first_index(id);
        loop {
            // Probing runs off the end and does not wrap. `insert` grows the table when that happens.
            let slot = self.slots.get(index)?;
            if slot.id? == id {
                return Some(slot);
            }
            index += 1;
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
        let slots = vec![Template::default(); (2 * self.slots.len()).max(8)].into();
        let old = std::mem::replace(self, Self { slots, len: 0 });
        old.slots.into_iter().for_each(|template| self.insert(template));
    }

    /// Leaves the last eighth of the table to the probes that start just before it.
    #[inline(always)]
    fn first_index(&self, SiteId(id): SiteId) -> usize {
        let usable = self.slots.len() - self.slots.len() / 8;
        ((u64::from(id.get()) * usable as u64) >> 32) as usize
    }
}
