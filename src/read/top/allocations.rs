//! Shares the allocated bytes among call stacks, or among the slices inside those of one name.
//!
//! A heap profile has totals for each stack, and no times. So it cannot say which stacks allocated
//! during a slice. But each slice's end gives its bytes exactly, and there the paths are of slices.

use super::Coverage;
use super::paths::{Path, Paths, is_plumbing};
use crate::read::model::stacks::{Call, Numbered};
use crate::read::model::{Analysis, Facts, Model, Question, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::Symbol;
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::KeyMap;
use std::io::{Read, Seek};

/// Adds all that was allocated, whether or not it was freed again.
pub fn add(
    mut trace: impl Read + Seek,
    inside: Option<&str>,
    paths: &mut Paths,
    coverage: &mut Coverage,
) -> Result<()> {
    let (name, wants_stacks) = (inside.map(str::to_owned), inside.is_none());
    let mut model =
        Model::new(Question { name, means_polls: true, wants_stacks, ..Question::default() });
    let answer =
        model.run(&mut trace, || InSlices { is_wanted: inside.is_some(), ..Default::default() })?;

    let samples = &model.facts().samples;
    for (stack, bytes) in samples.heaps.allocated() {
        paths.add(up_to_the_asker(samples.stacks.calls(stack)), bytes);
        coverage.has_data = true;
    }
    let InSlices { places, bytes, slices, .. } = answer.analysis;
    for (place, bytes) in bytes {
        let outwards = std::iter::successors(Some(place as usize), |&at| places.get(at).parent);
        let mut path: Path =
            outwards.map(|at| answer.names.text(places.get(at).name).clone()).collect();
        path.reverse();
        paths.add_path(path, bytes);
    }
    coverage.has_data |= inside.is_some() && answer.known.allocations;
    coverage.slices += slices;
    coverage.warnings = answer.warnings;
    Ok(())
}

/// Leaves out the allocator, and the standard library's calls that lead to it. Otherwise every stack would
/// end in the same function.
fn up_to_the_asker(mut calls: Vec<Call>) -> Vec<Call> {
    let is_entry = |call: &Call| {
        ["__rust_alloc", "__rust_realloc"].iter().any(|it| call.function.contains(it))
    };
    let outside_allocator = calls.iter().position(is_entry).unwrap_or(calls.len());
    if let Some(asker) =
        calls[..outside_allocator].iter().rposition(|it| !is_plumbing(&it.function))
    {
        calls.truncate(asker + 1);
    }
    calls
}

/// A path of slices, from one that has the name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    parent: Option<usize>,
    name: Symbol,
}

#[derive(Default)]
struct InSlices {
    is_wanted: bool,
    places: Numbered<Place>,
    /// By place: what its slices allocated outside their children.
    bytes: KeyMap<u64>,
    slices: u64,
}

/// An open slice that has the name, or is inside one that has.
struct Inside {
    place: usize,
    bytes_of_children: u64,
}

impl Analysis for InSlices {
    type Open = Option<Inside>;

    fn open(&mut self, begin: &Edge, _: Option<Symbol>, outer: &[Open<Self::Open>]) -> Self::Open {
        let parent = outer.last().and_then(|it| it.state.as_ref()).map(|it| it.place);
        if parent.is_none() && !(self.is_wanted && begin.is_marked) {
            return None;
        }
        self.slices += u64::from(parent.is_none());
        let place = self.places.number(Place { parent, name: begin.name.or_other() });
        Some(Inside { place, bytes_of_children: 0 })
    }

    fn close(
        &mut self,
        slice: &Slice,
        own: Self::Open,
        outer: &mut [Open<Self::Open>],
        _: &mut Facts,
    ) {
        let Some(Inside { place, bytes_of_children }) = own else { return };
        let bytes = slice.usage.allocated.max(bytes_of_children);
        let sum = self.bytes.entry(place as u64).or_default();
        *sum = sum.saturating_add(bytes - bytes_of_children);
        if let Some(parent) = outer.last_mut().and_then(|it| it.state.as_mut()) {
            parent.bytes_of_children = parent.bytes_of_children.saturating_add(bytes);
        }
    }
}
