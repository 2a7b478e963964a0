//! Finds which names, categories and places in the tree matter most, where there are too many for rows.
//!
//! The pass for this keeps no texts, so each symbol in it is the key that stands for its text.

use super::tree::{ROOT_KEY, key_of_child, key_of_placeholder};
use crate::read::model::{Analysis, Facts, MAX_NAMES, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::Symbol;
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::cmp::Reverse;

/// Of the rows, this many go to the longest single slices, and the rest to the largest totals.
const KEPT_FOR_LONGEST: usize = MAX_NAMES / 10;
const MAX_CANDIDATES: usize = 4 * MAX_NAMES;

/// Times are in nanoseconds.
#[derive(Clone, Copy)]
struct Weight {
    /// Since it last became a candidate.
    total: u64,
    /// The most that it can have had before that.
    forgotten: u64,
    longest: u64,
    /// The index of its first slice. Ties go to the earliest, so that a place and its name fare alike.
    first: usize,
}

/// The keys with the most time, in bounded memory. A key that has a ten-thousandth of all the time is
/// never dropped, however its slices are spread.
#[derive(Default)]
pub struct Heaviest {
    candidates: KeyMap<Weight>,
    /// The most that a key which is no candidate can have had.
    floor: u64,
}

impl Heaviest {
    pub fn add(&mut self, key: u64, slice: &Slice) {
        let nanos = slice.duration();
        let new = Weight { total: 0, forgotten: self.floor, longest: 0, first: slice.begin.index };
        let weight = self.candidates.entry(key).or_insert(new);
        weight.total = weight.total.saturating_add(nanos);
        weight.longest = weight.longest.max(nanos);
        if self.candidates.len() == MAX_CANDIDATES {
            self.drop_lightest();
        }
    }

    fn drop_lightest(&mut self) {
        let at_most = |weight: &Weight| weight.total.saturating_add(weight.forgotten);
        let mut kept = self.kept();
        kept.extend(self.greatest(MAX_NAMES, at_most));
        self.candidates.retain(|key, weight| {
            if !kept.contains(key) {
                self.floor = self.floor.max(at_most(weight));
            }
            kept.contains(key)
        });
    }

    fn greatest(&self, count: usize, by: impl Fn(&Weight) -> u64) -> Vec<u64> {
        let mut all = Vec::from_iter(
            self.candidates.iter().map(|(&key, it)| (Reverse(by(it)), it.first, key)),
        );
        if all.len() > count {
            all.select_nth_unstable(count);
            all.truncate(count);
        }
        all.sort_unstable();
        all.into_iter().map(|(.., key)| key).collect()
    }

    /// The keys that are to have rows.
    pub fn kept(&self) -> KeySet {
        let mut kept = KeySet::from_iter(self.greatest(KEPT_FOR_LONGEST, |it| it.longest));
        for key in self.greatest(MAX_NAMES, |it| it.total) {
            if kept.len() < MAX_NAMES {
                kept.insert(key);
            }
        }
        kept
    }
}

#[derive(Default)]
pub struct Weigher {
    /// Slices that ended before this time are left out.
    pub since: u64,
    pub names: Heaviest,
    pub categories: Heaviest,
    pub places: Heaviest,
}

fn key(symbol: Symbol) -> u64 {
    let symbol = if symbol == Symbol::NONE { Symbol::unlisted("") } else { symbol };
    symbol.0.into()
}

impl Analysis for Weigher {
    /// The key of the slice's place in the tree.
    type Open = u64;

    fn open(&mut self, begin: &Edge, distant: Option<Symbol>, outer: &[Open<u64>]) -> u64 {
        let parent = match distant {
            Some(name) => key_of_placeholder(key(name)),
            None => outer.last().map_or(ROOT_KEY, |parent| parent.state),
        };
        key_of_child(parent, key(begin.name))
    }

    fn close(&mut self, slice: &Slice, place: u64, _: &mut [Open<u64>], _: &mut Facts) {
        if slice.outcome != Outcome::Moved && slice.end >= self.since {
            self.names.add(key(slice.begin.name), slice);
            self.categories.add(key(slice.begin.category), slice);
            self.places.add(place, slice);
        }
    }
}
