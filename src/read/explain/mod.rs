//! How the slow slices of one name differ from the typical ones.
//!
//! Each trace is read twice, through the [model](super::model). The [`survey`] finds the
//! distribution of the durations, and from it the limits of what is slow and what is typical. Then
//! [`gather`] adds up the [`sums`] of each slice: the slices inside it, its thread's states, its
//! samples, its waits and its annotations. Those of the typical slices go into one sum. Each slow slice is given
//! a [`cause`] by comparing it with that, and goes into the sum of the [`groups`] with that cause. In
//! the end, [`findings`] ranks how each group's mean differs from the typical mean.
//!
//! Only sums are kept, so memory does not grow with the number of slices.

mod cause;
mod cut_stacks;
mod findings;
mod gather;
mod groups;
mod sums;
mod survey;
mod values;

pub use cause::Kind;
pub use findings::{Difference, Group, Subject};
pub use groups::Example;
pub use survey::Bucket;
pub use values::{SharedValue, Trait};

use super::model::{Model, Question};
use super::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use gather::Gatherer;
use groups::Comparison;
use std::io::{Read, Seek};
use survey::{Durations, Examined, Survey};

/// Times are in nanoseconds.
pub struct Explanation {
    /// How many slices have the name, not counting those inside another that has it.
    pub count: u64,
    pub median: u64,
    pub longest: u64,
    /// A slice is slow if it took longer than this.
    pub over: u64,
    pub slow: u64,
    pub typical: u64,
    pub typical_mean: f64,
    pub distribution: Vec<Bucket>,
    /// The one with the most extra time comes first. Empty unless there are slow and typical slices.
    pub groups: Vec<Group>,
    /// Whether the traces have thread states and samples.
    pub has_profile: bool,
}

/// The first step, which takes all the traces.
pub struct Surveying {
    name: String,
    durations: Durations,
    traces: Vec<Surveyed>,
}

struct Surveyed {
    model: Model,
    examined: Examined,
    /// The time of its first slice.
    start: u64,
}

impl Surveying {
    /// `name` is one that a summary prints.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), durations: Durations::default(), traces: Vec::new() }
    }

    pub fn add(&mut self, mut trace: impl Read + Seek) -> Result<Vec<Warning>> {
        let name = Some(self.name.clone());
        let mut model = Model::new(Question { name, wants_stacks: true, ..Question::default() });
        let answer = model.run(&mut trace, || Survey::new(self.durations.clone()))?;
        let examined;
        (self.durations, examined) = answer.analysis.finish();
        self.traces.push(Surveyed { model, examined, start: answer.start });
        Ok(answer.warnings)
    }

    /// `None` if no slice has the name. Without `over`, the slices that stand out are the slow ones.
    pub fn finish(self, over: Option<u64>) -> Option<Comparing> {
        let limits = self.durations.limits(over)?;
        Some(Comparing {
            comparison: Comparison::new(limits, self.durations.empty_buckets(limits.slow_over)),
            durations: self.durations,
            traces: self.traces.into_iter().enumerate(),
            has_profile: false,
        })
    }
}

/// The second step, which takes the same traces in the same order.
pub struct Comparing {
    durations: Durations,
    traces: std::iter::Enumerate<std::vec::IntoIter<Surveyed>>,
    comparison: Comparison,
    has_profile: bool,
}

impl Comparing {
    pub fn add(&mut self, mut trace: impl Read + Seek) -> Result<()> {
        let Some((index, Surveyed { mut model, examined, start })) = self.traces.next() else {
            return Ok(());
        };
        let has_samples = !model.facts().samples.is_empty();
        let new_gatherer = || Gatherer::new(self.comparison.clone(), &examined, index, start);
        let answer = model.run(&mut trace, new_gatherer)?;
        model.facts().samples.check().map_err(Error::Read)?;
        model.facts().waits.check().map_err(Error::Read)?;
        self.has_profile |= answer.known.states && has_samples;
        self.comparison = answer.analysis.comparison;
        Ok(())
    }

    pub fn finish(mut self) -> Explanation {
        self.comparison.group_waiting();
        let Comparison { limits, typical, slow, .. } = &self.comparison;
        Explanation {
            count: self.durations.count(),
            median: self.durations.quantile(0.5),
            longest: self.durations.longest,
            over: limits.slow_over,
            slow: *slow,
            typical: typical.slices,
            typical_mean: typical.mean_duration(),
            groups: if typical.slices > 0 {
                findings::groups(&self.comparison)
            } else {
                Vec::new()
            },
            distribution: self.comparison.distribution,
            has_profile: self.has_profile,
        }
    }
}
