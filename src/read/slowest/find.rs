//! Finds the longest slices, and the longest children of each.

use crate::read::decode::sequences::Kind;
use crate::read::model::{Analysis, Facts, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::Symbol;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const CHILDREN_SHOWN: usize = 5;

/// Orders slices with the longest first, and then the earliest.
type Rank = (Reverse<u64>, u64, usize);

fn rank(slice: &Slice) -> Rank {
    (Reverse(slice.duration()), slice.begin.time, slice.begin.index)
}

pub struct Found {
    pub slice: Slice,
    pub children: Children,
}

#[derive(Default)]
pub struct Children {
    /// The longest first.
    pub longest: Vec<Slice>,
    pub count: u64,
    pub nanos: u64,
}

impl Children {
    fn add(&mut self, child: &Slice) {
        self.count += 1;
        self.nanos = self.nanos.saturating_add(child.duration());
        let place = self.longest.partition_point(|it| rank(it) < rank(child));
        if place < CHILDREN_SHOWN {
            self.longest.truncate(CHILDREN_SHOWN - 1);
            self.longest.insert(place, child.clone());
        }
    }
}

/// Keeps the longest of the slices that have the name. One that never ended counts for as long as
/// it is known to have been open: in the trace of a hang or a crash, that is the one to see.
pub struct Longest {
    count: usize,
    found: BTreeMap<Rank, Found>,
}

impl Longest {
    pub fn new(count: usize) -> Self {
        Self { count, found: BTreeMap::new() }
    }

    pub fn into_longest_first(self) -> Vec<Found> {
        self.found.into_values().collect()
    }
}

impl Analysis for Longest {
    type Open = Children;

    fn open(&mut self, _: &Edge, _: Option<Symbol>, _: &[Open<Children>]) -> Children {
        Children::default()
    }

    fn close(
        &mut self,
        slice: &Slice,
        children: Children,
        outer: &mut [Open<Children>],
        _: &mut Facts,
    ) {
        if slice.begin.kind != Kind::Begin || slice.outcome == Outcome::Moved {
            return;
        }
        if let Some(parent) = outer.last_mut().filter(|it| it.begin.is_marked) {
            parent.state.add(slice);
        }
        let beats_last =
            || self.found.last_key_value().is_some_and(|(last, _)| rank(slice) < *last);
        if slice.begin.is_marked && (self.found.len() < self.count || beats_last()) {
            self.found.insert(rank(slice), Found { slice: slice.clone(), children });
            if self.found.len() > self.count {
                self.found.pop_last();
            }
        }
    }
}
