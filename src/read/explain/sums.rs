//! What is known of one slice, or of many added up. Times are in nanoseconds.
//!
//! The figures are floats, because they end as means, and a sum of floats cannot overflow.

use super::values::Values;
use crate::read::model::Slice;
use crate::read::model::stacks::Numbered;
use crate::read::top::paths::Path;
use crate::vocabulary::hash::KeyMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Beyond this many places, a slice's time counts as its parent's own.
const MAX_PLACES: usize = 10_000;

/// The place of the slices that are being explained.
pub const ROOT: u64 = 0;

/// A way in which a slice can spend its time.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum State {
    Running,
    Sleeping,
    Preempted,
    /// Only a task has this and the next two. It had been woken, and was not yet polled.
    Ready,
    /// It waited for a wake-up that the trace has.
    Waiting,
    /// The rest of the time outside its polls, of which nothing is known.
    NotPolled,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Running,
        Self::Sleeping,
        Self::Preempted,
        Self::Ready,
        Self::Waiting,
        Self::NotPolled,
    ];

    /// How long a slice was in this state, as far as that is known.
    pub fn time_of(self, slice: &Slice) -> u64 {
        let polls = slice.polls.as_deref().filter(|polls| polls.count > 0);
        match self {
            Self::Running => slice.usage.running,
            Self::Sleeping => slice.usage.sleeping,
            Self::Preempted => slice.usage.preempted,
            Self::Ready => slice.usage.ready,
            Self::Waiting => polls.map_or(0, |polls| polls.time_waiting()),
            Self::NotPolled => polls.map_or(0, |polls| polls.time_unexplained(slice.duration())),
        }
    }
}

/// The slices of one place. Their times leave out the wait for a CPU: that strikes wherever the thread
/// happens to be, and on a busy machine would hide where the work was.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub count: f64,
    pub total: f64,
    /// The total, less the time in their children.
    pub own: f64,
}

impl Times {
    #[inline(always)]
    pub fn add(&mut self, more: Self) {
        self.count += more.count;
        self.total += more.total;
        self.own += more.own;
    }

    fn divided_by(self, divisor: f64) -> Self {
        Self { count: self.count / divisor, total: self.total / divisor, own: self.own / divisor }
    }
}

#[derive(Clone, Default)]
pub struct Sums {
    pub slices: u64,
    /// Of the slices themselves.
    pub root: Times,
    /// Of the slices inside them, by [place](Tables::place).
    pub places: KeyMap<Times>,
    /// In the order of [`State::ALL`].
    pub states: [f64; State::ALL.len()],
    /// The sampled time, by [path](Tables::path).
    pub paths: KeyMap<f64>,
    pub samples: u64,
    /// The time of the thread's waits, by [where they were and who ended them](Tables::wait).
    pub waits: KeyMap<f64>,
    pub values: Values,
}

impl Sums {
    /// Moves all of `more` into this.
    #[inline(always)]
    pub fn take(&mut self, more: &mut Self) {
        self.slices += std::mem::take(&mut more.slices);
        self.samples += std::mem::take(&mut more.samples);
        self.root.add(std::mem::take(&mut more.root));
        for (sum, more) in self.states.iter_mut().zip(std::mem::take(&mut more.states)) {
            *sum += more;
        }
        if !more.places.is_empty() {
            more.places
                .drain()
                .for_each(|(place, times)| self.places.entry(place).or_default().add(times));
        }
        if !more.paths.is_empty() {
            more.paths
                .drain()
                .for_each(|(path, nanos)| *self.paths.entry(path).or_default() += nanos);
        }
        if !more.waits.is_empty() {
            more.waits
                .drain()
                .for_each(|(wait, nanos)| *self.waits.entry(wait).or_default() += nanos);
        }
        if more.values.slices > 0 {
            self.values.add(std::mem::take(&mut more.values));
        }
    }

    /// The mean for one slice, of any sum.
    pub fn mean(&self, sum: f64) -> f64 {
        sum / self.slices.max(1) as f64
    }

    /// With the wait for a CPU.
    pub fn mean_duration(&self) -> f64 {
        self.mean(self.root.total) + self.mean_in(State::Preempted)
    }

    pub fn mean_at(&self, place: u64) -> Times {
        let times = if place == ROOT { Some(&self.root) } else { self.places.get(&place) };
        times.copied().unwrap_or_default().divided_by(self.slices.max(1) as f64)
    }

    pub fn mean_in(&self, state: State) -> f64 {
        self.mean(self.states[state as usize])
    }

    pub fn mean_sampled(&self) -> f64 {
        self.mean(self.paths.values().sum())
    }

    /// The mean time of the waits at each call, whoever ended them.
    pub fn mean_waits<'a>(&self, tables: &'a Tables) -> BTreeMap<&'a Path, f64> {
        let mut by_call = BTreeMap::<&Path, f64>::new();
        for (&wait, &nanos) in &self.waits {
            *by_call.entry(&tables.wait(wait).call).or_default() += self.mean(nanos);
        }
        by_call
    }
}

/// What some waits have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Waited {
    /// The call that blocked, after its nearest callers.
    pub call: Path,
    /// The name of the thread that ended them, if that is certain.
    pub waker: Option<Arc<str>>,
}

/// Where a slice is, below the one that is being explained.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub parent: u64,
    pub name: Arc<str>,
}

/// What the ids in sums stand for. They hold for all the traces.
#[derive(Clone, Default)]
pub struct Tables {
    /// Their ids count from one, after [`ROOT`].
    places: Numbered<Place>,
    functions: Numbered<Arc<str>>,
    /// The ids of functions, the outermost first.
    paths: Numbered<Arc<[u64]>>,
    waits: Numbered<Waited>,
}

impl Tables {
    /// `None` if there is no room for it.
    pub fn id_of_place(&mut self, place: Place) -> Option<u64> {
        self.places.number_below(MAX_PLACES, place).map(|number| number as u64 + 1)
    }

    pub fn id_of_path(&mut self, functions: impl Iterator<Item = Arc<str>>) -> u64 {
        let ids = functions.map(|function| self.functions.number(function) as u64).collect();
        self.paths.number(ids) as u64
    }

    pub fn id_of_wait(&mut self, wait: Waited) -> u64 {
        self.waits.number(wait) as u64
    }

    pub fn wait(&self, id: u64) -> &Waited {
        self.waits.get(id as usize)
    }

    /// Any place but the root.
    pub fn place(&self, id: u64) -> &Place {
        self.places.get(id as usize - 1)
    }

    pub fn function(&self, id: u64) -> &Arc<str> {
        self.functions.get(id as usize)
    }

    pub fn path(&self, id: u64) -> &[u64] {
        self.paths.get(id as usize)
    }

    /// The names of the slices that lead to a place, the outermost first.
    pub fn names_of(&self, place: u64) -> Path {
        let outwards =
            std::iter::successors(Some(place), |&at| (at != ROOT).then(|| self.place(at).parent));
        let mut names: Path =
            outwards.filter(|&at| at != ROOT).map(|at| self.place(at).name.clone()).collect();
        names.reverse();
        names
    }

    pub fn functions_of(&self, path: u64) -> Path {
        self.path(path).iter().map(|&id| self.function(id).clone()).collect()
    }
}
