//! Shares the running time among the sampled stacks.
//!
//! Samples can miss time: a tick in the kernel gives none in an older trace, and a short thread may
//! get none. So where thread states give the running time, the samples explain only their part of it,
//! and the rest stands under [`NOT_SAMPLED`].

use super::Coverage;
use super::paths::Paths;
use crate::encoding::marks::NOT_SAMPLED;
use crate::read::model::samples::Samples;
use crate::read::model::stacks::{StackId, Stacks};
use crate::read::model::{Analysis, Facts, Model, Outcome, Question, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::Symbol;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::io::{Read, Seek};
use std::ops::Range;

/// The samples of some stretches of time, and how long their threads ran then.
#[derive(Clone, Default)]
pub struct Sampled {
    /// By the id of the stack.
    stacks: KeyMap<OfStack>,
    pub count: u64,
    /// Nanoseconds that the samples stand for.
    sampled: u64,
    /// Nanoseconds of running. For a stretch without thread states, its samples' time stands in.
    running: u64,
}

#[derive(Clone, Copy, Default)]
struct OfStack {
    count: u64,
    nanos: u64,
}

impl Sampled {
    pub fn add_slice(&mut self, slice: &Slice, samples: &mut Samples) {
        let running = slice.known.states.then_some(slice.usage.running);
        self.add_stretches(slice.stretches(), running, samples);
    }

    /// Takes threads, each with a range of time, and how long they ran then if that is known.
    pub fn add_stretches(
        &mut self,
        stretches: impl IntoIterator<Item = (u64, Range<u64>)>,
        running: Option<u64>,
        samples: &mut Samples,
    ) {
        let sampled =
            stretches.into_iter().map(|(thread, times)| self.add_samples(thread, times, samples));
        let sampled = sampled.fold(0, u64::saturating_add);
        self.running = self.running.saturating_add(running.unwrap_or(sampled));
    }

    /// Returns the time that the samples stand for.
    fn add_samples(&mut self, thread: u64, times: Range<u64>, samples: &mut Samples) -> u64 {
        let before = self.sampled;
        samples.each(thread, times, |StackId(id), nanos| {
            let stack = self.stacks.entry(id).or_default();
            stack.count += 1;
            stack.nanos = stack.nanos.saturating_add(nanos);
            self.count += 1;
            self.sampled = self.sampled.saturating_add(nanos);
        });
        self.sampled - before
    }

    /// Each stack, and how many samples it has.
    pub fn counts(&self) -> impl Iterator<Item = (StackId, u64)> {
        self.stacks.iter().map(|(&id, stack)| (StackId(id), stack.count))
    }

    /// Adds weights that come to the running time.
    pub fn add_to(&self, paths: &mut Paths, stacks: &Stacks) {
        // By chance, or with a coarse period, the samples can stand for more than the time there was.
        let scale = |nanos: u64| match self.sampled > self.running {
            true => {
                (u128::from(nanos) * u128::from(self.running) / u128::from(self.sampled)) as u64
            }
            false => nanos,
        };
        for (&id, stack) in &self.stacks {
            paths.add(stacks.calls(StackId(id)), scale(stack.nanos));
        }
        paths.add_path(vec![NOT_SAMPLED.into()], self.running.saturating_sub(self.sampled));
    }
}

/// Adds the time of a whole trace to `paths`, or else the time inside the slices of one name.
pub fn add(
    mut trace: impl Read + Seek,
    inside: Option<&str>,
    paths: &mut Paths,
    coverage: &mut Coverage,
) -> Result<()> {
    let name = inside.map(str::to_owned);
    let question = Question { name, means_polls: true, wants_stacks: true, ..Question::default() };
    let mut model = Model::new(question);
    let new_analysis = |crowded: &KeySet| InSlices {
        is_wanted: inside.is_some(),
        crowded: crowded.clone(),
        ..InSlices::default()
    };
    let mut answer = model.run(&mut trace, || new_analysis(&KeySet::default()))?;
    if !answer.analysis.crowded.is_empty() {
        answer = model.run(&mut trace, || new_analysis(&answer.analysis.crowded))?;
    }
    let facts = model.facts();
    let sampled = match inside {
        Some(_) => answer.analysis.finish(&mut facts.samples),
        None => of_all_threads(facts, answer.end),
    };
    facts.samples.check().map_err(Error::Read)?;
    if !facts.samples.is_empty() {
        sampled.add_to(paths, &facts.samples.stacks);
        coverage.has_data = true;
    }
    coverage.slices += answer.analysis.slices;
    coverage.samples += sampled.count;
    coverage.has_all_running_time |= answer.known.states || facts.samples.has_stated_period();
    coverage.warnings = answer.warnings;
    Ok(())
}

fn of_all_threads(Facts { timelines, samples, .. }: &mut Facts, end: u64) -> Sampled {
    let mut running = KeyMap::<u64>::default();
    for (thread, nanos) in timelines.running_times(end) {
        let sum = running.entry(thread).or_default();
        *sum = sum.saturating_add(nanos);
    }
    let mut all = Sampled::default();
    for thread in Vec::from_iter(samples.moments.threads()) {
        let sampled = all.add_samples(thread, 0..u64::MAX, samples);
        all.running = all.running.saturating_add(running.remove(&thread).unwrap_or(sampled));
    }
    // The threads that are left have no samples. In a trace of the first releases they were too short.
    // A later one has made-up samples for those, and may also have the states of other programs.
    let mut unsampled = running.into_values().fold(0, u64::saturating_add);
    if samples.has_stated_period() {
        unsampled = unsampled.min(all.sampled.saturating_sub(all.running));
    }
    all.running = all.running.saturating_add(unsampled);
    all
}

/// Gathers the samples of the outermost slices that have the name.
#[derive(Default)]
struct InSlices {
    is_wanted: bool,
    sampled: Sampled,
    slices: u64,
    /// By thread: a track of it that has such slices.
    tracks: KeyMap<u64>,
    /// The threads that have them on several tracks. There they can overlap, and must count once.
    crowded: KeySet,
    /// The slices of those threads. They are whole only if the threads were known from the start.
    on_crowded: Vec<Interval>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Interval {
    thread: u64,
    start: u64,
    end: u64,
    /// How long the thread had run by the start and by the end, if that is known.
    running: Option<(u64, u64)>,
}

impl InSlices {
    fn finish(&mut self, samples: &mut Samples) -> Sampled {
        self.on_crowded.sort_unstable();
        self.on_crowded.dedup_by(|next, union| {
            let overlaps = next.thread == union.thread && next.start < union.end;
            if overlaps && next.end > union.end {
                union.end = next.end;
                union.running = union.running.zip(next.running).map(|(own, next)| (own.0, next.1));
            }
            overlaps
        });
        let mut all = std::mem::take(&mut self.sampled);
        for &Interval { thread, start, end, running } in &self.on_crowded {
            let sampled = all.add_samples(thread, start..end, samples);
            let running = running.map_or(sampled, |(before, after)| after.saturating_sub(before));
            all.running = all.running.saturating_add(running);
        }
        all
    }
}

impl Analysis for InSlices {
    /// Whether a slice around it has the name.
    type Open = bool;

    fn open(&mut self, _: &Edge, _: Option<Symbol>, outer: &[Open<bool>]) -> bool {
        outer.last().is_some_and(|parent| parent.state || parent.begin.is_marked)
    }

    fn close(&mut self, slice: &Slice, is_nested: bool, _: &mut [Open<bool>], facts: &mut Facts) {
        if !self.is_wanted || !slice.begin.is_marked || is_nested || slice.outcome == Outcome::Moved
        {
            return;
        }
        self.slices += 1;
        let Some(thread) = slice.thread else { return };
        if *self.tracks.entry(thread).or_insert(slice.track) != slice.track {
            self.crowded.insert(thread);
        }
        if self.crowded.contains(&thread) {
            let (before, during) = (slice.running_before, slice.usage.running);
            let running = slice.known.states.then_some((before, before.saturating_add(during)));
            self.on_crowded.push(Interval {
                thread,
                start: slice.begin.time,
                end: slice.end,
                running,
            });
        } else {
            self.sampled.add_slice(slice, &mut facts.samples);
        }
    }
}
