//! The annotations of slices, and what the slow ones have in common that the typical ones lack.

use crate::read::event::{Data, Entries};
use crate::read::model::remarks::OWN_PREFIX;
use std::collections::BTreeMap;

const MAX_KEYS: usize = 100;
/// A key with more values than this, such as an id, is compared only as a number.
const MAX_VALUES: usize = 1_000;
const MAX_VALUE_CHARS: usize = 200;

/// A value is worth a line if this share of the slow slices have it,
const MIN_SHARE: f64 = 0.3;
/// and if slices like the typical ones would have it so often only with about this chance.
const MAX_CHANCE: f64 = 0.01;

/// The annotations of some slices.
#[derive(Clone, Default)]
pub struct Values {
    /// How many slices were examined, with or without annotations.
    pub slices: u64,
    keys: BTreeMap<String, OfKey>,
}

#[derive(Clone, Default)]
struct OfKey {
    /// How many slices have each value, as it is shown.
    counts: BTreeMap<String, u64>,
    has_too_many: bool,
    numbers: Option<Numbers>,
}

#[derive(Clone, Copy)]
struct Numbers {
    count: f64,
    sum: f64,
    least: f64,
    greatest: f64,
}

impl Numbers {
    fn mean(self) -> f64 {
        self.sum / self.count
    }

    fn with(self, more: Self) -> Self {
        Self {
            count: self.count + more.count,
            sum: self.sum + more.sum,
            least: self.least.min(more.least),
            greatest: self.greatest.max(more.greatest),
        }
    }
}

/// What sets the slow slices apart in one annotation.
pub struct SharedValue {
    pub key: String,
    pub what: Trait,
}

pub enum Trait {
    /// The shares of the slow and of the typical slices that have this value, from 0 to 1.
    Value { value: String, slow: f64, typical: f64 },
    /// The means of a number.
    Size { slow: f64, typical: f64 },
}

impl Values {
    /// Of one slice. A key inside a dictionary becomes `outer.inner`.
    pub fn of(annotations: &Entries) -> Self {
        let mut values = Self { slices: 1, keys: BTreeMap::new() };
        for (key, data) in annotations.iter().filter(|(key, _)| !key.starts_with(OWN_PREFIX)) {
            values.set(key, data);
        }
        values
    }

    fn set(&mut self, key: &str, data: &Data) {
        let (shown, number) = match *data {
            Data::Bool(it) => (it.to_string(), None),
            Data::Int(it) => (it.to_string(), Some(it as f64)),
            Data::Uint(it) => (it.to_string(), Some(it as f64)),
            Data::Float(it) => (it.to_string(), Some(it).filter(|it| it.is_finite())),
            Data::Pointer(it) => (format!("{it:#x}"), None),
            Data::Text(ref text) | Data::Json(ref text) => {
                (text.chars().take(MAX_VALUE_CHARS).collect(), None)
            }
            Data::Dict(ref entries) => {
                return entries
                    .iter()
                    .for_each(|(inner, it)| self.set(&format!("{key}.{inner}"), it));
            }
            Data::Array(_) => return,
        };
        if self.keys.len() < MAX_KEYS {
            let numbers = number.map(|it| Numbers { count: 1.0, sum: it, least: it, greatest: it });
            let counts = BTreeMap::from([(shown, 1)]);
            self.keys.insert(key.to_owned(), OfKey { counts, has_too_many: false, numbers });
        }
    }

    /// Takes the annotations of the same slice's end.
    pub fn extend(&mut self, of_end: Self) {
        self.keys.extend(of_end.keys);
    }

    pub fn add(&mut self, more: Self) {
        self.slices += more.slices;
        for (key, more) in more.keys {
            if self.keys.len() >= MAX_KEYS && !self.keys.contains_key(&key) {
                continue;
            }
            let own = self.keys.entry(key).or_default();
            own.numbers = own.numbers.into_iter().chain(more.numbers).reduce(Numbers::with);
            for (value, count) in more.counts {
                if own.counts.len() < MAX_VALUES || own.counts.contains_key(&value) {
                    *own.counts.entry(value).or_default() += count;
                } else {
                    own.has_too_many = true;
                }
            }
        }
    }

    /// What these slices share that the `typical` ones do not.
    pub fn compared_with(&self, typical: &Self) -> Vec<SharedValue> {
        let (mut found, absent) = (Vec::new(), OfKey::default());
        for (key, slow) in self.keys.iter().filter(|_| typical.slices > 0) {
            let usual = typical.keys.get(key).unwrap_or(&absent);
            let mut traits = self.shared_values(slow, usual, typical.slices);
            if traits.is_empty() {
                traits.extend(
                    slow.numbers.zip(usual.numbers).and_then(|(slow, usual)| size(slow, usual)),
                );
            }
            found.extend(traits.into_iter().map(|what| SharedValue { key: key.clone(), what }));
        }
        found
    }

    fn shared_values(&self, slow: &OfKey, usual: &OfKey, typical_slices: u64) -> Vec<Trait> {
        // Where the typical slices seldom repeat a value, that one slow slice has a new one says nothing.
        let is_like_an_id = usual.has_too_many || 2 * usual.counts.len() as u64 > typical_slices;
        let shared = slow.counts.iter().filter_map(|(value, &count)| {
            let typical_count = usual.counts.get(value).copied();
            let slow = count as f64 / self.slices as f64;
            let typical = typical_count.unwrap_or(0) as f64 / typical_slices as f64;
            // A value that no typical slice has may still be there in one of twice as many.
            let likelihood = typical.max(0.5 / typical_slices as f64);
            let is_telling = slow >= MIN_SHARE
                && slow >= 1.5 * typical
                && chance(self.slices, slow, likelihood) <= MAX_CHANCE
                && !(is_like_an_id && count == 1);
            is_telling.then(|| Trait::Value { value: value.clone(), slow, typical })
        });
        shared.collect()
    }
}

/// Chernoff's bound on the chance that `share` or more of so many `slices` have something, if each has
/// it with the given `likelihood`.
fn chance(slices: u64, share: f64, likelihood: f64) -> f64 {
    let term =
        |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    let divergence = term(share, likelihood) + term(1.0 - share, 1.0 - likelihood);
    if share > likelihood { (-(slices as f64) * divergence).exp() } else { 1.0 }
}

/// A number is worth a line if it is far larger or smaller in all the slow slices. A counter, such as
/// the index of a frame, is not: there a slow slice lies among the typical ones, or just beside them.
fn size(slow: Numbers, typical: Numbers) -> Option<Trait> {
    let margin = (typical.greatest - typical.least).max(typical.mean().abs()) / 2.0;
    let is_larger = slow.least > typical.mean() && slow.mean() > typical.greatest + margin;
    let is_smaller = slow.greatest < typical.mean() && slow.mean() < typical.least - margin;
    (is_larger || is_smaller).then(|| Trait::Size { slow: slow.mean(), typical: typical.mean() })
}
