//! Keeps the longest slices out of the row `(other)`, in the summary of a running recording.
//!
//! A stored trace with too many names is read again, with rows for the heaviest. A recording cannot be.
//! So there the longest slices whose names found no room are held back, and get rows in the end.

use super::figures::Figures;
use super::row::Row;
use crate::read::model::Slice;
use crate::read::model::usage::{Known, Usage};
use crate::read::symbols::Symbol;
use crate::vocabulary::hash::KeyMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

const MAX_RESCUED: usize = 100;
const MAX_NAME_CHARS: usize = 200;
const WORDS_OF_BITS: usize = 1 << 15;

struct Rescued {
    name: Arc<str>,
    slice: Slice,
    in_children: u64,
}

impl Rescued {
    fn add_to(&self, figures: &mut Figures) {
        figures.add(self.slice.duration(), self.in_children, 0);
        figures.add_usage(&self.slice, Usage::default());
    }
}

#[derive(Default)]
pub struct Rescue {
    /// The names without room, by the index of their begin, until its slice closes.
    names: KeyMap<Arc<str>>,
    /// By duration and index, the longest first.
    longest: BTreeMap<(Reverse<u64>, usize), Rescued>,
    /// A bit for each name that has slices in `(other)`. Several names can share a bit.
    names_in_other: Vec<u64>,
}

impl Rescue {
    pub fn note_name(&mut self, begin_index: usize, name: &str) {
        self.names.insert(
            begin_index as u64,
            String::from_iter(name.chars().take(MAX_NAME_CHARS)).into(),
        );
    }

    /// Takes a finished slice whose name found no room. Whichever slice is too short goes to `other`.
    pub fn add(&mut self, slice: &Slice, in_children: u64, other: &mut Figures) {
        let name = self.names.remove(&(slice.begin.index as u64)).unwrap_or_default();
        let rescued = Rescued { name, slice: slice.clone(), in_children };
        self.longest.insert((Reverse(slice.duration()), slice.begin.index), rescued);
        if self.longest.len() > MAX_RESCUED
            && let Some((_, shortest)) = self.longest.pop_last()
        {
            shortest.add_to(other);
            let (word, bit) = bit_of(shortest.slice.begin.name);
            self.names_in_other.resize(WORDS_OF_BITS, 0);
            self.names_in_other[word] |= bit;
        }
    }

    /// Takes a slice that counts in no row.
    pub fn forget(&mut self, slice: &Slice) {
        self.names.remove(&(slice.begin.index as u64));
    }

    /// A row for each slice. It says so if its name may have more slices in `(other)`.
    pub fn rows(&self, known: Known) -> impl Iterator<Item = Row> {
        self.longest.values().map(move |rescued| {
            let (word, bit) = bit_of(rescued.slice.begin.name);
            let name = match self.names_in_other.get(word).is_some_and(|word| word & bit != 0) {
                true => format!("{} (longest only)", rescued.name).into(),
                false => rescued.name.clone(),
            };
            let mut figures = Figures::default();
            rescued.add_to(&mut figures);
            figures.row(name, known)
        })
    }
}

fn bit_of(Symbol(name): Symbol) -> (usize, u64) {
    (name as usize / 64 % WORDS_OF_BITS, 1 << (name % 64))
}
