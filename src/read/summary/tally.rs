//! Adds slices up, in bounded memory.

use super::Summary;
use super::figures::Figures;
use super::row::{Known, Row};
use crate::encoding::marks;
use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::profile::{Finding, Profile, What};
use crate::read::decode::sequences::{Decoder, Kind, RawEvent};
use crate::read::pairing::{Edge, Ending, Observer, Open, Pairer};
use crate::read::symbols::{Symbol, Symbols};
use crate::read::usage::{self, Timelines, Usage};
use crate::vocabulary::hash::{KeyMap, KeySet};
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use std::cmp::Reverse;

const MAX_ROWS: usize = 10_000;
const MAX_NAME_BYTES: usize = 16 << 20;

pub struct Summarizer {
    pairer: Pairer<Tally>,
    pub timelines: Timelines,
    /// The time of the latest edge that came before any thread state.
    latest_before_states: u64,
    has_states: bool,
    has_allocations: bool,
}

fn symbols() -> Symbols {
    Symbols::limited(MAX_ROWS, MAX_NAME_BYTES)
}

impl Summarizer {
    pub fn new(disordered: &KeySet, timelines: Timelines) -> Self {
        Self::of(Pairer::new(Tally::new(), symbols, disordered), timelines)
    }

    #[cfg(feature = "record")]
    pub fn live() -> Self {
        Self::of(Pairer::live(Tally::new(), symbols), Timelines::default())
    }

    fn of(pairer: Pairer<Tally>, timelines: Timelines) -> Self {
        Self {
            pairer,
            has_states: !timelines.is_empty(),
            timelines,
            latest_before_states: 0,
            has_allocations: false,
        }
    }

    /// For [`add`](Self::add).
    pub fn decoder() -> Decoder {
        Decoder::with_profile(Profile::default())
    }

    #[inline(always)]
    pub fn add(&mut self, decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<()> {
        let Some(event) = decoder.decode(packet)? else {
            if let Some(Finding { time, tid, what: What::State(state) }) = decoder.take_finding() {
                self.timelines.is_inexact |= time < self.latest_before_states;
                self.timelines.add(time, tid, state);
                self.has_states = true;
            }
            return Ok(());
        };
        let (mut is_moved, mut allocated) = (false, None);
        if event.kind == Kind::End && event.has_annotations {
            let annotations = event.annotations()?;
            is_moved = annotations.iter().any(|(key, _)| **key == *marks::MOVED);
            allocated = usage::allocated(&annotations);
        }
        if !self.has_states {
            self.latest_before_states = self.latest_before_states.max(event.time);
        }
        if (self.has_states || allocated.is_some()) && matches!(event.kind, Kind::Begin | Kind::End)
        {
            self.measure(&event, allocated);
        }
        self.pairer.add(&event, is_moved);
        Ok(())
    }

    #[inline(never)]
    fn measure(&mut self, edge: &RawEvent<'_>, allocated: Option<u64>) {
        let tid = edge.profile.and_then(|it| it.thread_of(edge.track)).filter(|_| self.has_states);
        let total = tid.map(|tid| self.timelines.total(tid, edge.time)).unwrap_or_default();
        self.has_allocations |= allocated.is_some();
        let index = self.pairer.next_index() as u64;
        self.pairer
            .observer
            .measured
            .insert(index, Usage { allocated: allocated.unwrap_or(0), ..total });
    }

    /// Also returns the tracks that were too disordered to pair exactly.
    pub fn finish(mut self) -> (Summary, KeySet) {
        let disordered = self.pairer.finish();
        let Pairer { observer: tally, names, categories, skips, .. } = self.pairer;
        let known = Known { states: self.has_states, allocations: self.has_allocations };
        let rows = |all: &[Figures], texts: &Symbols| {
            let used = (0..).zip(all).filter(|(_, figures)| figures.count > 0);
            sorted(
                used.map(|(at, figures)| figures.row(texts.text(Symbol(at)), known, Vec::new()))
                    .collect(),
            )
        };
        let summary = Summary {
            by_name: rows(&tally.names, &names),
            by_category: rows(&tally.categories, &categories),
            tree: tally.tree(&names, known),
            unfinished: tally.unfinished,
            warnings: skips.warnings().collect(),
        };
        (summary, disordered)
    }
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_cached_key(|row| (Reverse(row.weight()), row.name.clone()));
    rows
}

struct Node {
    parent: usize,
    name: Symbol,
    figures: Figures,
}

const ROOT: usize = 0;
/// Takes every slice that finds no room in the tree, with all that is inside it.
const OVERFLOW: usize = 1;

struct Tally {
    /// By symbol, as are the categories.
    names: Vec<Figures>,
    categories: Vec<Figures>,
    /// A parent comes before its children.
    nodes: Vec<Node>,
    /// By parent and name.
    children: KeyMap<usize>,
    unfinished: u64,
    /// By the index of an edge: its thread's totals then, and what an end says was allocated.
    measured: KeyMap<Usage>,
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
    fn new() -> Self {
        let node = |name| Node { parent: ROOT, name, figures: Figures::default() };
        let (names, categories, children) = Default::default();
        let nodes = vec![node(Symbol::NONE), node(Symbol::OTHER)];
        Self { names, categories, nodes, children, unfinished: 0, measured: KeyMap::default() }
    }

    #[cold]
    fn add_node(&mut self, key: u64, parent: usize, name: Symbol, depth: usize) -> usize {
        if parent == OVERFLOW || self.children.len() == MAX_ROWS || depth >= MAX_OPEN_SLICES {
            return OVERFLOW;
        }
        self.nodes.push(Node { parent, name, figures: Figures::default() });
        self.children.insert(key, self.nodes.len() - 1);
        self.nodes.len() - 1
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
            &mut figures_of(&mut self.names, begin.name).usage,
            used.combine(counted[0], u64::saturating_sub),
        );
        add(
            &mut figures_of(&mut self.categories, begin.category).usage,
            used.combine(counted[1], u64::saturating_sub),
        );
        add(&mut self.nodes[inside.node].figures.usage, used);
        for row in 0..2 {
            let is_same = |it: &&mut Open<Inside>| {
                [it.begin.name == begin.name, it.begin.category == begin.category][row]
            };
            if let Some(same) = outer.iter_mut().rev().take(MAX_OPEN_SLICES).find(is_same) {
                add(&mut same.state.usage.get_or_insert_default()[row], used);
            }
        }
    }

    fn tree(&self, names: &Symbols, known: Known) -> Vec<Row> {
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (at, Node { parent, name, figures }) in self.nodes.iter().enumerate().skip(1).rev() {
            let own = sorted(std::mem::take(&mut children[at]));
            if figures.count > 0 || !own.is_empty() {
                children[*parent].push(figures.row(names.text(*name), known, own));
            }
        }
        sorted(children.swap_remove(ROOT))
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
        let parent = outer.last().map_or(ROOT, |parent| parent.state.node);
        let key = (parent as u64) << 32 | u64::from(begin.name.0);
        let node = match self.children.get(&key) {
            Some(&node) => node,
            None if (parent, begin.name) == (ROOT, Symbol::OTHER) => OVERFLOW,
            None => self.add_node(key, parent, begin.name, outer.len()),
        };
        Inside { node, ..Inside::default() }
    }

    #[inline(always)]
    fn close(&mut self, slice: Open<Inside>, ending: Ending, _: u64, outer: &mut [Open<Inside>]) {
        let (Edge { time: start, name, category, .. }, inside) = (slice.begin, slice.state);
        let Some(end) = ending.time() else { return self.unfinished += 1 };
        // A slice that was moved to a lane is counted there.
        let is_moved = matches!(ending, Ending::By(Edge { is_marked: true, .. }));
        let duration = end.saturating_sub(start);
        if !is_moved {
            let in_children = inside.children;
            figures_of(&mut self.names, name).add(duration, in_children, inside.same_name);
            figures_of(&mut self.categories, category).add(
                duration,
                in_children,
                inside.same_category,
            );
            let counted = if inside.node == OVERFLOW { in_children } else { 0 };
            self.nodes[inside.node].figures.add(duration, in_children, counted);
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
        if let Some(same) = outer.iter_mut().rfind(|it| it.begin.name == name) {
            pass_up(&mut same.state.same_name, inside.same_name);
        }
        if let Some(same) = outer.iter_mut().rfind(|it| it.begin.category == category) {
            pass_up(&mut same.state.same_category, inside.same_category);
        }
    }
}
