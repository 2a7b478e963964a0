//! The call tree, as it adds up.
//!
//! A child that runs on another thread than its parent has only that parent's name. Such children
//! collect under a placeholder, which is put under the busiest node of that name at the end.

use super::figures::Figures;
use super::row::Row;
use crate::read::symbols::Symbol;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use std::cmp::Reverse;
use std::collections::HashMap;

pub const MAX_ROWS: usize = 10_000;

pub const ROOT: usize = 0;
/// Takes every slice that finds no room in the tree, with all that is inside it.
pub const OVERFLOW: usize = 1;
/// Stands for the parent of a placeholder, among the keys of `Tree::children`.
const UNKNOWN_PARENT: usize = u32::MAX as usize;

struct Node {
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
}

impl Tree {
    pub fn new() -> Self {
        let node = |group| Node {
            parent: ROOT,
            group,
            is_placeholder: false,
            figures: Figures::default(),
        };
        Self { nodes: vec![node(Symbol::NONE), node(Symbol::OTHER)], children: KeyMap::default() }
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
    fn add(&mut self, key: u64, parent: usize, group: Symbol, depth: usize) -> usize {
        if parent == OVERFLOW || self.children.len() == MAX_ROWS || depth >= MAX_OPEN_SLICES {
            return OVERFLOW;
        }
        let is_placeholder = parent == UNKNOWN_PARENT;
        let parent = if is_placeholder { ROOT } else { parent };
        self.nodes.push(Node { parent, group, is_placeholder, figures: Figures::default() });
        self.children.insert(key, self.nodes.len() - 1);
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
        row: impl Fn(Symbol, &Figures) -> Row,
    ) -> Vec<Row> {
        self.attach_placeholders(name_of);
        let mut deepest_first: Vec<_> = (OVERFLOW..self.nodes.len()).collect();
        deepest_first.sort_by_cached_key(|&at| Reverse(self.path(at).count()));
        let mut children = vec![Vec::new(); self.nodes.len()];
        for at in deepest_first {
            let (Node { parent, group, is_placeholder, figures }, own) =
                (&self.nodes[at], std::mem::take(&mut children[at]));
            if *is_placeholder {
                children[*parent].extend(own);
            } else if figures.count > 0 || !own.is_empty() {
                children[*parent].push(Row { children: Row::combine(own), ..row(*group, figures) });
            }
        }
        Row::combine(children.swap_remove(ROOT))
    }
}
