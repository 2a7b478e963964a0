//! Ranks how each group of slow slices differs from the typical ones.
//!
//! All times are means for one slice, in nanoseconds. The differences of a group overlap: the same
//! extra time can be in a slice, in a state and under a call path.

use super::cause::{Cause, Kind};
use super::cut_stacks::Trimming;
use super::groups::{Comparison, Example, Members};
use super::sums::{ROOT, State, Sums, Tables, Times};
use super::values::SharedValue;
use crate::read::top::paths::{Path, Paths};
use std::sync::Arc;

/// A difference is listed if it has this share of its group's extra time.
const MIN_SHARE: f64 = 0.1;
/// A slice is not listed if one of its children has this share of its extra time.
const SHARE_THAT_HIDES_THE_PARENT: f64 = 0.8;
const MAX_SLICES: usize = 5;
const MAX_PATHS: usize = 3;
/// Fewer samples than this in a whole group say nothing.
const MIN_SAMPLES: u64 = 4;

/// Slow slices with one main cause.
pub struct Group {
    pub count: u64,
    pub mean: f64,
    /// By how much that passes the typical mean.
    pub extra: f64,
    /// The same, with the wait for a CPU left out on both sides.
    pub net_extra: f64,
    pub kind: Kind,
    /// The names of the slices that lead to where the cause is. Empty for the slow slice itself.
    pub place: Path,
    /// How many slices are there, in the slow ones and in the typical ones.
    pub counts_at_place: (f64, f64),
    /// The one with the most extra time comes first.
    pub differences: Vec<Difference>,
    pub values: Vec<SharedValue>,
    /// The longest.
    pub example: Example,
}

pub struct Difference {
    pub subject: Subject,
    pub slow: f64,
    pub typical: f64,
}

pub enum Subject {
    /// The slices that these names lead to, and how many there are on each side.
    Slices { names: Path, slow_count: f64, typical_count: f64 },
    /// The time of the slices there that is in none of their children.
    OwnTime(Path),
    /// The name of a state of the thread, or of the task.
    State(&'static str),
    /// The samples under these functions, the outermost first.
    Calls(Path),
    /// The waits in the last of these functions. If one thread ended most of their time, this has its name.
    Waits { call: Path, waker: Option<Arc<str>> },
}

impl Difference {
    pub fn extra(&self) -> f64 {
        self.slow - self.typical
    }
}

/// The one with the most extra time in all comes first.
pub fn groups(comparison: &Comparison) -> Vec<Group> {
    let group = |(cause, Members { sums, longest }): (&Cause, &Members)| {
        let pair =
            Pair { cause, slow: sums, typical: &comparison.typical, tables: &comparison.tables };
        pair.group(longest)
    };
    let mut groups = Vec::from_iter(comparison.groups.iter().map(group));
    let all_extra = |group: &Group| group.extra * group.count as f64;
    groups.sort_by(|a, b| all_extra(b).total_cmp(&all_extra(a)));
    groups
}

/// One group beside the typical slices.
struct Pair<'a> {
    cause: &'a Cause,
    slow: &'a Sums,
    typical: &'a Sums,
    tables: &'a Tables,
}

impl Pair<'_> {
    fn group(&self, example: &Example) -> Group {
        let cause = self.cause;
        let mut differences = self.slices();
        differences.extend(self.states());
        differences.extend(self.paths());
        differences.extend(self.waits());
        differences.retain(|it| it.extra() >= self.least_listed());
        differences.sort_by(|a, b| b.extra().total_cmp(&a.extra()));
        let (slow, typical) = self.at(cause.place);
        Group {
            count: self.slow.slices,
            mean: self.slow.mean_duration(),
            extra: self.extra(),
            net_extra: self.extra_at(ROOT),
            kind: cause.kind.clone(),
            place: self.tables.names_of(cause.place),
            counts_at_place: (slow.count, typical.count),
            differences,
            values: self.slow.values.compared_with(&self.typical.values),
            example: example.clone(),
        }
    }

    fn at(&self, place: u64) -> (Times, Times) {
        (self.slow.mean_at(place), self.typical.mean_at(place))
    }

    fn extra_at(&self, place: u64) -> f64 {
        let (slow, typical) = self.at(place);
        slow.total - typical.total
    }

    fn extra(&self) -> f64 {
        self.slow.mean_duration() - self.typical.mean_duration()
    }

    /// The wait for a CPU must not push the work off the list, unless it is the cause.
    fn least_listed(&self) -> f64 {
        let is_preempted = self.cause.kind == Kind::Preempted;
        (MIN_SHARE * if is_preempted { self.extra() } else { self.extra_at(ROOT) }).max(1.0)
    }

    fn slices(&self) -> Vec<Difference> {
        let cause = self.cause;
        let mut places = Vec::from_iter(self.slow.places.keys().copied());
        let has_children = places.iter().any(|&it| self.tables.place(it).parent == cause.place);
        places.retain(|&place| self.extra_at(place) >= self.least_listed());
        let is_hidden = |place: u64| {
            let mut children = places.iter().filter(|&&it| self.tables.place(it).parent == place);
            children
                .any(|&it| self.extra_at(it) >= self.extra_at(place) * SHARE_THAT_HIDES_THE_PARENT)
        };
        let mut listed = places.clone();
        listed.retain(|&place| place == cause.place || !is_hidden(place));
        listed.sort_by(|&a, &b| self.extra_at(b).total_cmp(&self.extra_at(a)).then(a.cmp(&b)));

        let of_place = |place: u64| {
            let ((slow, typical), names) = (self.at(place), self.tables.names_of(place));
            let subject =
                Subject::Slices { names, slow_count: slow.count, typical_count: typical.count };
            Difference { subject, slow: slow.total, typical: typical.total }
        };
        let mut differences = Vec::from_iter(listed.into_iter().take(MAX_SLICES).map(of_place));
        if has_children {
            let (slow, typical) = self.at(cause.place);
            let subject = Subject::OwnTime(self.tables.names_of(cause.place));
            differences.push(Difference { subject, slow: slow.own, typical: typical.own });
        }
        differences
    }

    fn states(&self) -> impl Iterator<Item = Difference> {
        State::ALL.into_iter().map(|state| Difference {
            subject: Subject::State(match state {
                State::Running => "running",
                State::Sleeping => "sleeping",
                State::Preempted => "preempted",
                State::Ready => "ready",
                State::Waiting => "waiting",
                State::NotPolled => "not polled",
            }),
            slow: self.slow.mean_in(state),
            typical: self.typical.mean_in(state),
        })
    }

    fn waits(&self) -> Vec<Difference> {
        let typical = self.typical.mean_waits(self.tables);
        let of_call = |(call, slow): (&Path, f64)| {
            let most =
                self.slow.waits.iter().filter(|(_, nanos)| self.slow.mean(**nanos) > slow / 2.0);
            let waited = most.map(|(&id, _)| self.tables.wait(id)).find(|it| it.call == *call);
            let waker = waited.and_then(|it| it.waker.clone());
            let typical = typical.get(call).copied().unwrap_or(0.0);
            Difference { subject: Subject::Waits { call: call.clone(), waker }, slow, typical }
        };
        self.slow.mean_waits(self.tables).into_iter().map(of_call).collect()
    }

    /// What to multiply the sampled times of the slow slices by, and those of the typical ones.
    ///
    /// A sample stands for a whole period, and taking it delays its thread. So slices that are shorter
    /// than a period can be slow just because they got one, and seem to have more sampled time than
    /// they ran. The samples then only say how each side's running time is shared out.
    fn sample_weights(&self) -> (f64, f64) {
        let weight = |sums: &Sums| {
            let running = sums.mean_in(State::Running);
            let time = if running > 0.0 { running } else { sums.mean_at(ROOT).total };
            if sums.mean_sampled() > 0.0 { time / sums.mean_sampled() } else { 1.0 }
        };
        match weight(self.slow) {
            slow @ ..1.0 => (slow, weight(self.typical)),
            _ => (1.0, 1.0),
        }
    }

    /// The hottest paths of the extra sampled time. No time is in two of them.
    fn paths(&self) -> Vec<Difference> {
        if self.slow.samples < MIN_SAMPLES {
            return Vec::new();
        }
        let mean_of =
            |sums: &Sums, path: &u64| sums.mean(sums.paths.get(path).copied().unwrap_or(0.0));
        let (slow_weight, typical_weight) = self.sample_weights();
        let cause = match &self.cause.kind {
            Kind::Function(function) => Some(function),
            _ => None,
        };
        let stacks = self.slow.paths.keys().map(|&id| self.tables.functions_of(id));
        let trimming = Trimming::new(stacks, cause);
        let mut extra = Paths::default();
        for path in self.slow.paths.keys() {
            let nanos = mean_of(self.slow, path) * slow_weight
                - mean_of(self.typical, path) * typical_weight;
            let mut functions = trimming.apply(self.tables.functions_of(*path));
            // What the cause calls in turn would only split its time, and push it out of sight.
            if let Some(cause) = cause
                && let Some(at) = functions.iter().position(|function| function == cause)
            {
                functions.truncate(at + 1);
            }
            extra.add_path(functions, nanos as u64);
        }
        let hottest = Vec::from_iter(extra.hottest(MAX_PATHS).into_iter().map(|(path, _)| path));
        // A stack counts for the longest of those paths that it goes through.
        let times_of = |sums: &Sums, weight: f64| {
            let mut times = vec![0.0; hottest.len()];
            for (&id, &nanos) in &sums.paths {
                let stack = trimming.apply(self.tables.functions_of(id));
                let through = (0..hottest.len()).filter(|&at| stack.starts_with(&hottest[at]));
                if let Some(at) = through.max_by_key(|&at| hottest[at].len()) {
                    times[at] += sums.mean(nanos) * weight;
                }
            }
            times
        };
        let times = times_of(self.slow, slow_weight)
            .into_iter()
            .zip(times_of(self.typical, typical_weight));
        let difference =
            |(path, (slow, typical))| Difference { subject: Subject::Calls(path), slow, typical };
        hottest.into_iter().zip(times).map(difference).collect()
    }
}
