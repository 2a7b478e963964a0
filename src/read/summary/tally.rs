//! Adds slices up, in bounded memory.

use super::figures::Figures;
use super::tree::{OVERFLOW, ROOT, Tree};
use crate::read::pairing::{Edge, Ending, Observer, Open};
use crate::read::symbols::Symbol;
use crate::read::usage::Usage;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::limits::MAX_OPEN_SLICES;

pub struct Tally {
    /// By symbol, as are the categories.
    pub groups: Vec<Figures>,
    pub categories: Vec<Figures>,
    pub tree: Tree,
    pub unfinished: u64,
    /// By the index of an edge: its thread's totals then, and what an end says was allocated.
    pub measured: KeyMap<Usage>,
    /// By the index of a begin: the name of a parent that it does not nest in.
    pub parents: KeyMap<Symbol>,
}

/// Times within an open slice.
#[derive(Default)]
pub struct Inside {
    node: usize,
    children: u64,
    same_name: u64,
    same_category: u64,
    /// What the slices inside have used that have its name, and those that have its category.
    usage: Option<Box<[Usage; 2]>>,
}

impl Tally {
    pub fn new() -> Self {
        let (groups, categories, unfinished, measured, parents) = Default::default();
        Self { groups, categories, tree: Tree::new(), unfinished, measured, parents }
    }

    /// As with the total, a slice inside another of its row adds nothing.
    #[inline(never)]
    fn add_usage(
        &mut self,
        begin: Edge,
        inside: &Inside,
        ending: Ending,
        outer: &mut [Open<Inside>],
    ) {
        let before = self.measured.remove(&(begin.index as u64)).unwrap_or_default();
        let Ending::By(end) = ending else { return };
        let Some(after) = self.measured.remove(&(end.index as u64)) else { return };
        let used = after.combine(before, u64::saturating_sub);
        let add = |sum: &mut Usage, more: Usage| *sum = sum.combine(more, u64::saturating_add);
        let counted = inside.usage.as_deref().copied().unwrap_or_default();
        add(
            &mut figures_of(&mut self.groups, begin.group).usage,
            used.combine(counted[0], u64::saturating_sub),
        );
        add(
            &mut figures_of(&mut self.categories, begin.category).usage,
            used.combine(counted[1], u64::saturating_sub),
        );
        add(&mut self.tree.figures(inside.node).usage, used);
        for row in 0..2 {
            let is_same = |it: &&mut Open<Inside>| {
                [it.begin.group == begin.group, it.begin.category == begin.category][row]
            };
            if let Some(same) = outer.iter_mut().rev().take(MAX_OPEN_SLICES).find(is_same) {
                add(&mut same.state.usage.get_or_insert_default()[row], used);
            }
        }
    }
}

#[inline(always)]
fn figures_of(all: &mut Vec<Figures>, Symbol(number): Symbol) -> &mut Figures {
    if all.len() <= number as usize {
        all.resize_with(number as usize + 1, Figures::default);
    }
    &mut all[number as usize]
}

impl Observer for Tally {
    type State = Inside;

    #[inline(always)]
    fn open(&mut self, begin: &Edge, _: bool, outer: &[Open<Inside>]) -> Inside {
        let distant =
            (!self.parents.is_empty()).then(|| self.parents.remove(&(begin.index as u64)));
        let parent = match distant.flatten() {
            Some(name) => self.tree.placeholder(name),
            None => outer.last().map_or(ROOT, |parent| parent.state.node),
        };
        Inside { node: self.tree.child(parent, begin.group, outer.len()), ..Inside::default() }
    }

    #[inline(always)]
    fn close(&mut self, slice: Open<Inside>, ending: Ending, _: u64, outer: &mut [Open<Inside>]) {
        let (Edge { time: start, group, category, .. }, inside) = (slice.begin, slice.state);
        let Some(end) = ending.time() else { return self.unfinished += 1 };
        // A slice that was moved to a lane is counted there.
        let is_moved = matches!(ending, Ending::By(Edge { is_marked: true, .. }));
        let duration = end.saturating_sub(start);
        if !is_moved {
            let in_children = inside.children;
            figures_of(&mut self.groups, group).add(duration, in_children, inside.same_name);
            figures_of(&mut self.categories, category).add(
                duration,
                in_children,
                inside.same_category,
            );
            let counted = if inside.node == OVERFLOW { in_children } else { 0 };
            self.tree.figures(inside.node).add(duration, in_children, counted);
        }

        if !self.measured.is_empty() {
            self.add_usage(slice.begin, &inside, ending, outer);
        }

        // After a late end, what seemed to be inside the slice belongs to those around it.
        let pass_up = |sum: &mut u64, own: u64| *sum = sum.saturating_add(duration.max(own));
        let reach = outer.len().saturating_sub(MAX_OPEN_SLICES);
        let outer = &mut outer[reach..];
        if let Some(parent) = outer.last_mut() {
            pass_up(&mut parent.state.children, inside.children);
        }
        if let Some(same) = outer.iter_mut().rfind(|it| it.begin.group == group) {
            pass_up(&mut same.state.same_name, inside.same_name);
        }
        if let Some(same) = outer.iter_mut().rfind(|it| it.begin.category == category) {
            pass_up(&mut same.state.same_category, inside.same_category);
        }
    }
}
