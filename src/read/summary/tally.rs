//! Adds slices up, in bounded memory.

use super::{Row, Summary};
use crate::encoding::marks;
use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, Kind};
use crate::read::pairing::{Edge, Ending, Observer, Open, Pairer};
use crate::read::symbols::{Symbol, Symbols};
use crate::vocabulary::hash::{KeyMap, KeySet};
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use sketches_ddsketch::{Config, DDSketch};
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

const MAX_ROWS: usize = 10_000;
const MAX_NAME_BYTES: usize = 16 << 20;

/// Half of the promised 1%. Rounding to whole nanoseconds may take the rest.
const SKETCH_ERROR: f64 = 0.005;
/// Enough for any `u64`. A sketch allocates only the range that it has seen.
const SKETCH_BINS: u32 = 4_608;

pub struct Summarizer(Pairer<Tally>);

fn symbols() -> Symbols {
    Symbols::limited(MAX_ROWS, MAX_NAME_BYTES)
}

impl Summarizer {
    pub fn new(disordered: &KeySet) -> Self {
        Self(Pairer::new(Tally::new(), symbols, disordered))
    }

    #[cfg(feature = "record")]
    pub fn live() -> Self {
        Self(Pairer::live(Tally::new(), symbols))
    }

    #[inline(always)]
    pub fn add(&mut self, decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<()> {
        if let Some(event) = decoder.decode(packet)? {
            let may_be_moved = event.kind == Kind::End && event.has_annotations;
            self.0.add(&event, may_be_moved && event.is_marked(marks::MOVED)?);
        }
        Ok(())
    }

    /// Also returns the tracks that were too disordered to pair exactly.
    pub fn finish(mut self) -> (Summary, KeySet) {
        let disordered = self.0.finish();
        let Pairer { observer: tally, names, categories, skips, .. } = self.0;
        let rows = |all: &[Figures], texts: &Symbols| {
            let used = (0..).zip(all).filter(|(_, figures)| figures.count > 0);
            sorted(
                used.map(|(at, figures)| figures.row(texts.text(Symbol(at)), Vec::new())).collect(),
            )
        };
        let summary = Summary {
            by_name: rows(&tally.names, &names),
            by_category: rows(&tally.categories, &categories),
            tree: tally.tree(&names),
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

#[derive(Clone)]
struct Figures {
    count: u64,
    total: u128,
    sum: u128,
    self_time: u128,
    max: u64,
    durations: DDSketch,
}

impl Default for Figures {
    fn default() -> Self {
        let durations = DDSketch::new(Config::new(SKETCH_ERROR, SKETCH_BINS, 0.5));
        Self { count: 0, total: 0, sum: 0, self_time: 0, max: 0, durations }
    }
}

impl Figures {
    /// `counted` is the part of `duration` that the total has already, from slices inside.
    #[inline(always)]
    fn add(&mut self, duration: u64, in_children: u64, counted: u64) {
        self.count += 1;
        self.sum += u128::from(duration);
        self.total += u128::from(duration.saturating_sub(counted));
        self.self_time += u128::from(duration.saturating_sub(in_children));
        self.max = self.max.max(duration);
        self.durations.add(duration as f64);
    }

    fn percentile(&self, percent: u64) -> u64 {
        // The sketch rounds a rank down, and this asks for the middle of the nearest one.
        let rank = (self.count * percent).div_ceil(100);
        if rank >= self.count {
            return self.max;
        }
        let fraction = (rank as f64 - 0.5) / (self.count - 1) as f64;
        let estimate = self.durations.quantile(fraction).ok().flatten().unwrap_or(0.0);
        (estimate.max(self.durations.min().unwrap_or(0.0)).round() as u64).min(self.max)
    }

    fn row(&self, name: &Arc<str>, children: Vec<Row>) -> Row {
        Row {
            name: name.clone(),
            count: self.count,
            total: duration(self.total),
            sum: duration(self.sum),
            self_time: duration(self.self_time),
            mean: duration(self.sum / u128::from(self.count.max(1))),
            p50: Duration::from_nanos(self.percentile(50)),
            p99: Duration::from_nanos(self.percentile(99)),
            max: Duration::from_nanos(self.max),
            children,
        }
    }
}

fn duration(nanos: u128) -> Duration {
    const BILLION: u128 = 1_000_000_000;
    Duration::new((nanos / BILLION).try_into().unwrap_or(u64::MAX), (nanos % BILLION) as u32)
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
}

/// Times within an open slice.
#[derive(Default)]
pub struct Inside {
    node: usize,
    children: u64,
    same_name: u64,
    same_category: u64,
}

impl Tally {
    fn new() -> Self {
        let node = |name| Node { parent: ROOT, name, figures: Figures::default() };
        let (names, categories, children) = Default::default();
        let nodes = vec![node(Symbol::NONE), node(Symbol::OTHER)];
        Self { names, categories, nodes, children, unfinished: 0 }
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

    fn tree(&self, names: &Symbols) -> Vec<Row> {
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (at, Node { parent, name, figures }) in self.nodes.iter().enumerate().skip(1).rev() {
            let own = sorted(std::mem::take(&mut children[at]));
            if figures.count > 0 || !own.is_empty() {
                children[*parent].push(figures.row(names.text(*name), own));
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
    fn close(&mut self, slice: Open<Inside>, ending: Ending, outer: &mut [Open<Inside>]) {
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
