//! The analysis behind a summary: adds slices up by name, by category and by caller, in bounded memory.

use super::figures::Figures;
use super::rescue::Rescue;
use super::tree::{OVERFLOW, ROOT, Tree};
use crate::read::decode::Decoded;
use crate::read::decode::sequences::{Kind, RawEvent};
use crate::read::model::usage::Usage;
use crate::read::model::{Analysis, Facts, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::{Symbol, Symbols};
use crate::vocabulary::hash::KeySet;
use crate::vocabulary::limits::MAX_OPEN_SLICES;

pub struct Tally {
    /// By symbol, as are the categories.
    pub groups: Vec<Figures>,
    pub categories: Vec<Figures>,
    pub tree: Tree,
    pub unfinished: u64,
    /// Whether a name or a category has found no room.
    has_unlisted: bool,
    /// Slices that ended before this time are left out.
    since: u64,
    /// Only in a running recording.
    pub rescue: Option<Rescue>,
}

/// What has closed inside an open slice. Times are in nanoseconds.
#[derive(Default)]
pub struct Inside {
    node: usize,
    /// The time in its children.
    children: u64,
    /// The time in the outermost slices inside it that are in its row, and that have its category.
    same_group: u64,
    same_category: u64,
    usage: Option<Box<UsedInside>>,
}

/// What those same slices have used.
#[derive(Clone, Copy, Default)]
struct UsedInside {
    same_group: Usage,
    same_category: Usage,
}

impl Tally {
    /// `kept_places` are the keys of the only places that the tree is to have.
    pub fn new(since: u64, kept_places: Option<KeySet>) -> Self {
        Self {
            groups: Vec::new(),
            categories: Vec::new(),
            tree: Tree::new(kept_places),
            unfinished: 0,
            has_unlisted: false,
            since,
            rescue: None,
        }
    }

    /// Whether some slices are in a row named `(other)`.
    pub fn has_overflowed(&self) -> bool {
        self.has_unlisted || self.tree.has_overflowed
    }

    /// Whether a slice goes to the rescue, and not straight to the row of its name.
    #[inline(always)]
    fn is_for_rescue(&self, begin: &Edge) -> bool {
        begin.name.is_unlisted() && begin.kind == Kind::Begin && self.rescue.is_some()
    }

    #[cold]
    fn add_to_rescue(&mut self, slice: &Slice, in_children: u64) {
        let Some(rescue) = &mut self.rescue else { return };
        match slice.outcome {
            Outcome::Finished => {
                rescue.add(slice, in_children, figures_of(&mut self.groups, Symbol::OTHER))
            }
            Outcome::Moved | Outcome::Unfinished | Outcome::Lost => rescue.forget(slice),
        }
    }

    /// The rows that a slice counts in.
    fn rows_of(&mut self, begin: &Edge, node: usize) -> [&mut Figures; 3] {
        [
            figures_of(&mut self.groups, begin.group),
            figures_of(&mut self.categories, begin.category),
            self.tree.figures(node),
        ]
    }

    /// As with the total, a slice inside another of its row adds nothing.
    #[inline(never)]
    fn add_usage(&mut self, slice: &Slice, inside: &Inside, outer: &mut [Open<Inside>]) {
        let Slice { begin, usage, .. } = *slice;
        let counted = inside.usage.as_deref().copied().unwrap_or_default();
        let is_rescued = self.is_for_rescue(&begin);
        let [group, category, node] = self.rows_of(&begin, inside.node);
        if !is_rescued {
            group.add_usage(slice, counted.same_group);
        }
        category.add_usage(slice, counted.same_category);
        node.add_usage(slice, Usage::default());
        if let Some(same) = outer.iter_mut().rfind(|it| has_same_group(it, &begin)) {
            same.state.usage.get_or_insert_default().same_group.add(usage);
        }
        if let Some(same) = outer.iter_mut().rfind(|it| has_same_category(it, &begin)) {
            same.state.usage.get_or_insert_default().same_category.add(usage);
        }
    }

    #[cold]
    fn add_unfinished(&mut self, slice: &Slice, node: usize) {
        self.unfinished += 1;
        for row in self.rows_of(&slice.begin, node) {
            row.add_unfinished(slice.duration());
        }
    }
}

#[inline(always)]
fn has_same_group(outer: &Open<Inside>, begin: &Edge) -> bool {
    outer.begin.group.or_other() == begin.group.or_other()
}

#[inline(always)]
fn has_same_category(outer: &Open<Inside>, begin: &Edge) -> bool {
    outer.begin.category.or_other() == begin.category.or_other()
}

#[inline(always)]
fn figures_of(all: &mut Vec<Figures>, symbol: Symbol) -> &mut Figures {
    let number = symbol.or_other().0 as usize;
    if all.len() <= number {
        all.resize_with(number + 1, Figures::default);
    }
    &mut all[number]
}

impl Analysis for Tally {
    type Open = Inside;

    #[inline(always)]
    fn see_edge(&mut self, edge: &Edge, event: &RawEvent<'_>, names: &Symbols) -> Decoded<()> {
        if let (true, Some(rescue)) = (self.is_for_rescue(edge), &mut self.rescue) {
            rescue.note_name(edge.index, event.name.text());
        }
        self.tree.learn_keys(names);
        Ok(())
    }

    #[inline(always)]
    fn open(&mut self, begin: &Edge, distant: Option<Symbol>, outer: &[Open<Inside>]) -> Inside {
        self.has_unlisted |= begin.group.is_unlisted() | begin.category.is_unlisted();
        let parent = match distant {
            Some(name) => self.tree.placeholder(name.or_other()),
            None => outer.last().map_or(ROOT, |parent| parent.state.node),
        };
        let node = self.tree.child(parent, begin.group.or_other(), outer.len());
        Inside { node, ..Inside::default() }
    }

    #[inline(always)]
    fn close(&mut self, slice: &Slice, inside: Inside, outer: &mut [Open<Inside>], _: &mut Facts) {
        let (begin, duration) = (&slice.begin, slice.duration());
        let is_for_rescue = self.is_for_rescue(begin);
        if is_for_rescue {
            self.add_to_rescue(slice, inside.children);
        }
        match slice.outcome {
            Outcome::Finished | Outcome::Moved if slice.end < self.since => {
                // It counts in no row, but it is no part of its parent's own time either.
                if let Some(parent) = outer.last_mut() {
                    parent.state.children = parent.state.children.saturating_add(duration);
                }
                return;
            }
            Outcome::Finished => {
                let Inside { node, children, same_group, same_category, .. } = inside;
                if !is_for_rescue {
                    figures_of(&mut self.groups, begin.group).add(duration, children, same_group);
                }
                figures_of(&mut self.categories, begin.category).add(
                    duration,
                    children,
                    same_category,
                );
                let same_node = if node == OVERFLOW { children } else { 0 };
                self.tree.figures(node).add(duration, children, same_node);
            }
            Outcome::Moved => {}
            Outcome::Unfinished => return self.add_unfinished(slice, inside.node),
            Outcome::Lost => return,
        }

        let reach = outer.len().saturating_sub(MAX_OPEN_SLICES);
        let outer = &mut outer[reach..];
        if slice.known.states || slice.known.allocations || slice.polls.is_some() {
            self.add_usage(slice, &inside, outer);
        }

        // After a late end, what seemed to be inside the slice belongs to those around it.
        let pass_up = |sum: &mut u64, own: u64| *sum = sum.saturating_add(duration.max(own));
        if let Some(parent) = outer.last_mut() {
            pass_up(&mut parent.state.children, inside.children);
        }
        if let Some(same) = outer.iter_mut().rfind(|it| has_same_group(it, begin)) {
            pass_up(&mut same.state.same_group, inside.same_group);
        }
        if let Some(same) = outer.iter_mut().rfind(|it| has_same_category(it, begin)) {
            pass_up(&mut same.state.same_category, inside.same_category);
        }
    }
}
