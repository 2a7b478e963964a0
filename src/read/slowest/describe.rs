//! Gathers the names, annotations, tracks and samples of the slices that were found.

use super::find::Found;
use super::task::TaskTimes;
use super::waits::Blocked;
use crate::encoding::marks;
use crate::read::decode::Decoded;
use crate::read::decode::sequences::RawEvent;
use crate::read::decode::tracks::{Described, Tracks};
use crate::read::event::{Entries, TrackInfo};
use crate::read::model::usage::Usage;
use crate::read::model::{Analysis, Answer, Facts, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::{Symbol, Symbols};
use crate::read::top::paths::Paths;
use crate::read::top::time::Sampled;
use crate::vocabulary::hash::KeyMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// One of the longest slices. Times are in nanoseconds.
pub struct Slow {
    /// As a summary prints it.
    pub name: Arc<str>,
    pub category: Arc<str>,
    pub start: u64,
    /// From the trace's first slice.
    pub offset: u64,
    /// Unless it finished, it took at least this long.
    pub duration: u64,
    pub outcome: Outcome,
    pub track: Arc<TrackInfo>,
    pub annotations: Entries,
    pub child_count: u64,
    pub in_children: u64,
    /// The longest.
    pub children: Vec<Child>,
    pub split: Option<Usage>,
    pub allocated: Option<u64>,
    /// For the life of a task or a span, if the trace has its polls.
    pub task: Option<TaskTimes>,
    /// The places where it was blocked longest.
    pub waits: Vec<Blocked>,
    pub samples: u64,
    /// Where its running time went. Empty if the trace has no samples.
    pub paths: Paths,
    /// The innermost functions of its samples, each with its count, the greatest first.
    pub functions: Vec<(Arc<str>, u64)>,
}

pub struct Child {
    pub name: Arc<str>,
    pub start: u64,
    pub duration: u64,
    pub is_finished: bool,
}

#[derive(Default)]
struct EdgeText {
    name: Arc<str>,
    category: Arc<str>,
    annotations: Entries,
    /// Its group in this pass, for the name of its row.
    group: Option<Symbol>,
}

/// Reads the edges that have certain indices.
pub struct Describer {
    edges: KeyMap<EdgeText>,
    tracks: Tracks,
}

impl Describer {
    pub fn new(found: &[Found]) -> Self {
        let mut edges = KeyMap::default();
        for Found { slice, children } in found {
            let children = children.longest.iter().map(|child| child.begin.index);
            let indices = [slice.begin.index].into_iter().chain(slice.end_index).chain(children);
            edges.extend(indices.map(|index| (index as u64, EdgeText::default())));
        }
        Self { edges, tracks: Tracks::default() }
    }

    fn text(&self, index: usize) -> &EdgeText {
        &self.edges[&(index as u64)]
    }
}

impl Analysis for Describer {
    type Open = ();

    fn see_edge(&mut self, edge: &Edge, event: &RawEvent<'_>, _: &Symbols) -> Decoded<()> {
        if let Some(text) = self.edges.get_mut(&(edge.index as u64)) {
            *text = EdgeText {
                name: event.name.to_shared(),
                category: event.category.to_shared(),
                annotations: event.annotations()?,
                group: Some(edge.group).filter(|group| !group.is_unlisted()),
            };
        }
        Ok(())
    }

    fn see_track(&mut self, described: Described<'_>) -> Decoded<()> {
        self.tracks.describe(described)
    }

    fn open(&mut self, _: &Edge, _: Option<Symbol>, _: &[Open<()>]) {}

    fn close(&mut self, _: &Slice, (): (), _: &mut [Open<()>], _: &mut Facts) {}
}

/// All that is known of one slice, once the describer has seen the trace.
pub fn slow(found: &Found, answer: &mut Answer<Describer>, facts: &mut Facts) -> Slow {
    let Found { slice, children } = found;
    let track = answer.analysis.tracks.resolve(slice.track);
    let Answer { analysis: describer, groups, names, categories, .. } = &*answer;
    let row_name = |slice: &Slice| {
        let EdgeText { name, group, .. } = describer.text(slice.begin.index);
        group.map_or_else(|| name.clone(), |group| groups.label(group, names, categories).0)
    };
    let child = |child: &Slice| Child {
        name: row_name(child),
        start: child.begin.time,
        duration: child.duration(),
        is_finished: child.outcome == Outcome::Finished,
    };
    let edges = [slice.begin.index].into_iter().chain(slice.end_index);
    let mut annotations: Entries =
        edges.flat_map(|index| describer.text(index).annotations.clone()).collect();
    annotations.retain(|(key, _)| ![marks::ALLOCATED_BYTES, marks::ALLOCATIONS].contains(&&**key));

    let (mut sampled, mut paths) = (Sampled::default(), Paths::default());
    if !facts.samples.is_empty() {
        sampled.add_slice(slice, &mut facts.samples);
        sampled.add_to(&mut paths, &facts.samples.stacks);
    }
    Slow {
        name: row_name(slice),
        category: describer.text(slice.begin.index).category.clone(),
        start: slice.begin.time,
        offset: slice.begin.time.saturating_sub(answer.start),
        duration: slice.duration(),
        outcome: slice.outcome,
        track,
        annotations,
        child_count: children.count,
        in_children: children.nanos,
        children: children.longest.iter().map(child).collect(),
        split: slice.known.states.then_some(slice.usage),
        allocated: slice.known.allocations.then_some(slice.usage.allocated),
        task: None,
        waits: Vec::new(),
        samples: sampled.count,
        paths,
        functions: innermost_functions(&sampled, facts),
    }
}

fn innermost_functions(sampled: &Sampled, facts: &Facts) -> Vec<(Arc<str>, u64)> {
    let mut counts = BTreeMap::<Arc<str>, u64>::new();
    for (stack, count) in sampled.counts() {
        if let Some(call) = facts.samples.stacks.calls(stack).pop() {
            *counts.entry(call.function).or_default() += count;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts
}
