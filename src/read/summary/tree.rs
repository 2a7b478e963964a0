//! The call tree, as it adds up.
//!
//! A child that runs on another thread than its parent has only that parent's name. Such children
//! collect under a placeholder, which is put under the busiest node of that name at the end.

use super::figures::Figures;
use super::row::Row;
use crate::read::model::MAX_NAMES;
use crate::read::symbols::{Symbol, Symbols};
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use std::cmp::Reverse;
use std::collections::HashMap;

pub const ROOT: usize = 0;
/// Takes every slice that finds no room in the tree, with all that is inside it.
pub const OVERFLOW: usize = 1;
/// Stands for the parent of a placeholder, among the keys of `Tree::children`.
const UNKNOWN_PARENT: usize = u32::MAX as usize;

/// A place has a key that holds from one pass to the next, made from the keys of the names on its path.
pub const ROOT_KEY: u64 = 0;

pub fn key_of_child(parent: u64, name: u64) -> u64 {
    hash::combine(parent, name)
}

pub fn key_of_placeholder(name: u64) -> u64 {
    hash::combine(UNKNOWN_PARENT as u64, name)
}

struct Node {
    key: u64,
    parent: usize,
    /// For a placeholder, the name of the parent that it stands for.
    group: Symbol,
    is_placeholder: bool,
    figures: Figures,
}

pub struct Tree {
    nodes: Vec<Node>,
    /// By parent and group.
    children: KeyMap<usize>,
    /// The key of each symbol's text.
    name_keys: Vec<u64>,
    /// The keys of the only places that may have nodes. Otherwise the first to come have them.
    kept: Option<KeySet>,
    pub has_overflowed: bool,
}

impl Tree {
    pub fn new(kept: Option<KeySet>) -> Self {
        let node = |group| Node {
            key: ROOT_KEY,
            parent: ROOT,
            group,
            is_placeholder: false,
            figures: Figures::default(),
        };
        Self {
            nodes: vec![node(Symbol::NONE), node(Symbol::OTHER)],
            children: KeyMap::default(),
            name_keys: Vec::new(),
            kept,
            has_overflowed: false,
        }
    }

    /// Catches up with the names that the pass has added.
    #[inline(always)]
    pub fn learn_keys(&mut self, names: &Symbols) {
        while self.name_keys.len() < names.count() {
            self.name_keys.push(names.key(Symbol(self.name_keys.len() as u32)));
        }
    }

    #[inline(always)]
    pub fn figures(&mut self, node: usize) -> &mut Figures {
        &mut self.nodes[node].figures
    }

    #[inline(always)]
    pub fn child(&mut self, parent: usize, group: Symbol, depth: usize) -> usize {
        let key = (parent as u64) << 32 | u64::from(group.0);
        match self.children.get(&key) {
            Some(&node) => node,
            None if (parent, group) == (ROOT, Symbol::OTHER) => OVERFLOW,
            None => self.add(key, parent, group, depth),
        }
    }

    pub fn placeholder(&mut self, name: Symbol) -> usize {
        self.child(UNKNOWN_PARENT, name, 0)
    }

    #[cold]
    fn add(&mut self, parent_and_group: u64, parent: usize, group: Symbol, depth: usize) -> usize {
        if parent == OVERFLOW || depth >= MAX_OPEN_SLICES {
            return OVERFLOW;
        }
        let (is_placeholder, name) = (parent == UNKNOWN_PARENT, self.name_keys[group.0 as usize]);
        let key = match is_placeholder {
            true => key_of_placeholder(name),
            false => key_of_child(self.nodes[parent].key, name),
        };
        let has_room = match &self.kept {
            None => self.children.len() < MAX_NAMES,
            // Placeholders, and groups that share a name, come on top of the places that were kept.
            Some(kept) => {
                (is_placeholder || kept.contains(&key)) && self.children.len() < 3 * MAX_NAMES
            }
        };
        if !has_room {
            self.has_overflowed = true;
            return OVERFLOW;
        }
        let parent = if is_placeholder { ROOT } else { parent };
        self.nodes.push(Node { key, parent, group, is_placeholder, figures: Figures::default() });
        self.children.insert(parent_and_group, self.nodes.len() - 1);
        self.nodes.len() - 1
    }

    /// From the node up to the root, which is left out.
    fn path(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&at| Some(self.nodes[at].parent))
            .take_while(|&at| at != ROOT)
    }

    /// `name_of` gives a group's name, and whether its slices are lives. Those come first as parents.
    fn attach_placeholders(&mut self, name_of: impl Fn(Symbol) -> (Symbol, bool)) {
        let (placeholders, mut others): (Vec<_>, Vec<_>) =
            (OVERFLOW + 1..self.nodes.len()).partition(|&at| self.nodes[at].is_placeholder);
        others.sort_by_key(|&at| {
            Reverse((name_of(self.nodes[at].group).1, self.nodes[at].figures.count))
        });
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        others
            .into_iter()
            .for_each(|at| by_name.entry(name_of(self.nodes[at].group).0).or_default().push(at));
        for &at in &placeholders {
            let mut candidates = by_name.get(&self.nodes[at].group).into_iter().flatten().copied();
            let parent = candidates.find(|&parent| self.path(parent).all(|above| above != at));
            self.nodes[at].parent = parent.unwrap_or(ROOT);
        }
        // Rows are walked by recursion, so the tree's depth needs a bound.
        for at in placeholders {
            if self.path(at).nth(MAX_OPEN_SLICES).is_some() {
                self.nodes[at].parent = ROOT;
            }
        }
    }

    pub fn into_rows(
        mut self,
        name_of: impl Fn(Symbol) -> (Symbol, bool),
        has_row: impl Fn(&Figures) -> bool,
        row: impl Fn(Symbol, &Figures) -> Row,
    ) -> Vec<Row> {
        self.attach_placeholders(name_of);
        let mut deepest_first: Vec<_> = (OVERFLOW..self.nodes.len()).collect();
        deepest_first.sort_by_cached_key(|&at| Reverse(self.path(at).count()));
        let mut children = vec![Vec::new(); self.nodes.len()];
        for at in deepest_first {
            let Node { parent, group, is_placeholder, figures, .. } = &self.nodes[at];
            let own = std::mem::take(&mut children[at]);
            if *is_placeholder {
                children[*parent].extend(own);
            } else if has_row(figures) || !own.is_empty() {
                children[*parent].push(Row { children: Row::combine(own), ..row(*group, figures) });
            }
        }
        Row::combine(children.swap_remove(ROOT))
    }
}
