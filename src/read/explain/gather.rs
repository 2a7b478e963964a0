//! The second pass: gathers the sums of each slice that has the name, and hands them to the comparison.
//!
//! The life of a task lies on a lane, while the scopes in its code lie inside its polls, on threads. So
//! each poll gathers sums of its own, and the life takes those when it closes.

use super::groups::{Class, Comparison, Example};
use super::sums::{Place, ROOT, State, Sums, Times, Waited};
use super::survey::{Examined, is_comparable};
use super::values::Values;
use crate::read::decode::Decoded;
use crate::read::decode::sequences::{Kind, RawEvent};
use crate::read::decode::tracks::{Described, Tracks};
use crate::read::model::samples::Samples;
use crate::read::model::stacks::StackId;
use crate::read::model::waits::Cause;
use crate::read::model::{Analysis, Facts, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::{Symbol, Symbols};
use crate::read::top::waits::place_of;
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::collections::HashMap;
use std::sync::Arc;

/// Sums with larger tables are not used again, since emptying a table takes time for all its room.
const MAX_SPARE_CAPACITY: usize = 256;
/// Polls wait for their lives, but a filter may have left those out. Only this many wait.
const MAX_WAITING_POLLS: usize = 1 << 18;

pub struct Gatherer<'a> {
    pub comparison: Comparison,
    examined: &'a Examined,
    /// The index of the trace among all, and the time of its first slice.
    trace: usize,
    start: u64,
    tracks: Tracks,
    /// By symbol.
    names: Vec<Arc<str>>,
    /// The comparison's ids: of places by parent and symbol, of paths by stack, and of waits.
    places: KeyMap<Option<u64>>,
    paths: KeyMap<u64>,
    waits: HashMap<Arc<Cause>, u64>,
    /// By the index of an edge that is examined, until its slice closes.
    values: KeyMap<Values>,
    /// The symbols of the names that lives have, and of the name in question if it is one of them.
    names_of_lives: KeySet,
    name_of_task: Option<Symbol>,
    /// By the index of a poll's begin: the slices inside it, by place.
    inside_polls: KeyMap<Vec<(u64, Times)>>,
    /// Empty sums, to spare each slice an allocation.
    #[allow(clippy::vec_box, reason = "an open slice holds its sums in a box")]
    spare: Vec<Box<Sums>>,
}

/// What an open slice is to the comparison.
#[derive(Default)]
pub struct Role {
    /// Only the outermost slice that has the name has sums, or the outermost poll of a task that has it.
    sums: Option<Box<Sums>>,
    /// The depth on the track of the slice with the sums, if this is that slice or is inside it.
    depth_of_sums: Option<usize>,
    /// `None` if there was no room for it.
    place: Option<u64>,
    /// Whether it is a poll whose time is counted with its task's life.
    is_poll: bool,
    in_children: u64,
}

impl<'a> Gatherer<'a> {
    pub fn new(comparison: Comparison, examined: &'a Examined, trace: usize, start: u64) -> Self {
        Self {
            comparison,
            examined,
            trace,
            start,
            tracks: Tracks::default(),
            names: Vec::new(),
            places: KeyMap::default(),
            paths: KeyMap::default(),
            waits: HashMap::new(),
            values: KeyMap::default(),
            names_of_lives: KeySet::default(),
            name_of_task: None,
            inside_polls: KeyMap::default(),
            spare: Vec::new(),
        }
    }

    #[inline(always)]
    fn place(&mut self, parent: u64, name: Symbol) -> Option<u64> {
        let Symbol(name) = name.or_other();
        *self.places.entry(parent << 32 | u64::from(name)).or_insert_with(|| {
            self.comparison
                .tables
                .id_of_place(Place { parent, name: self.names[name as usize].clone() })
        })
    }

    fn keep_for_life(&mut self, poll: &Slice, sums: &mut Sums, in_children: u64) {
        let mut inside = Vec::from_iter(sums.places.drain());
        inside.push((ROOT, less_own_time(in_children)));
        inside.retain(|(_, times)| times.count > 0.0 || times.own != 0.0);
        if self.inside_polls.len() == MAX_WAITING_POLLS {
            self.inside_polls.clear();
        }
        if !inside.is_empty() {
            self.inside_polls.insert(poll.begin.index as u64, inside);
        }
    }

    fn compare(&mut self, slice: &Slice, sums: &mut Sums, in_children: u64, facts: &mut Facts) {
        let class = self.comparison.count(slice);
        sums.slices = 1;
        sums.root = times_of(slice, in_children);
        for poll in slice.polls.iter().flat_map(|polls| &polls.listed) {
            for (place, times) in self.inside_polls.remove(&(poll.index as u64)).unwrap_or_default()
            {
                if place == ROOT { &mut sums.root } else { sums.places.entry(place).or_default() }
                    .add(times);
            }
        }
        self.add_samples(slice, sums, &mut facts.samples);
        if !facts.waits.is_empty() {
            self.add_waits(slice, sums, facts);
        }

        // Of the typical slices, the longest would not be a fair sample.
        let examined =
            if class == Class::Slow { &self.examined.edges } else { &self.examined.picked };
        if examined.contains(&(slice.begin.index as u64)) {
            sums.values.slices = 1;
            for index in [slice.begin.index].into_iter().chain(slice.end_index) {
                sums.values.extend(self.values.remove(&(index as u64)).unwrap_or_default());
            }
        }
        sums.states = State::ALL.map(|state| state.time_of(slice) as f64);
        match class {
            Class::Typical => self.comparison.typical.take(sums),
            Class::Between => *sums = Sums::default(),
            Class::Slow => {
                let example = Example {
                    trace: self.trace,
                    start: slice.begin.time,
                    offset: slice.begin.time.saturating_sub(self.start),
                    duration: slice.duration(),
                    is_finished: slice.outcome == Outcome::Finished,
                    track: self.tracks.resolve(slice.track),
                };
                self.comparison.add_slow(std::mem::take(sums), example);
            }
        }
    }

    fn add_samples(&mut self, slice: &Slice, sums: &mut Sums, samples: &mut Samples) {
        let mut found = Vec::new();
        for (thread, times) in slice.stretches() {
            samples.each(thread, times, |stack, nanos| found.push((stack, nanos)));
        }
        for (stack @ StackId(id), nanos) in found {
            let tables = &mut self.comparison.tables;
            let path = *self.paths.entry(id).or_insert_with(|| {
                tables.id_of_path(samples.stacks.calls(stack).into_iter().map(|call| call.function))
            });
            *sums.paths.entry(path).or_default() += nanos as f64;
            sums.samples += 1;
        }
    }

    fn add_waits(&mut self, slice: &Slice, sums: &mut Sums, facts: &mut Facts) {
        for wait in facts.waits.inside(slice.stretches()) {
            let id = *self.waits.entry(wait.cause.clone()).or_insert_with_key(|cause| {
                let call = place_of(&cause.stack.path(&facts.samples.stacks));
                let waker = cause.waker.as_ref().filter(|it| it.is_certain);
                let waker = waker.map(|it| it.name.clone());
                self.comparison.tables.id_of_wait(Waited { call, waker })
            });
            *sums.waits.entry(id).or_default() += wait.nanos() as f64;
        }
    }
}

/// Its duration, less its wait for a CPU.
#[inline(always)]
fn net_duration(slice: &Slice) -> u64 {
    slice.duration().saturating_sub(slice.usage.preempted)
}

#[inline(always)]
fn times_of(slice: &Slice, in_children: u64) -> Times {
    let duration = net_duration(slice);
    Times { count: 1.0, total: duration as f64, own: duration.saturating_sub(in_children) as f64 }
}

/// For the place of a life: this much of its time was in the slices inside its polls.
fn less_own_time(nanos: u64) -> Times {
    Times { own: -(nanos as f64), ..Times::default() }
}

impl Analysis for Gatherer<'_> {
    type Open = Role;

    #[inline(always)]
    fn see_edge(&mut self, edge: &Edge, event: &RawEvent<'_>, names: &Symbols) -> Decoded<()> {
        while self.names.len() < names.count() {
            self.names.push(names.text(Symbol(self.names.len() as u32)).clone());
        }
        // Rows are by name here, so only a life has a group apart from its name.
        if edge.group != edge.name {
            self.names_of_lives.insert(edge.name.0.into());
            self.name_of_task = self.name_of_task.or(edge.is_marked.then_some(edge.name));
        }
        if event.has_annotations && self.examined.edges.contains(&(edge.index as u64)) {
            self.values.insert(edge.index as u64, Values::of(&event.annotations()?));
        }
        Ok(())
    }

    fn see_track(&mut self, described: Described<'_>) -> Decoded<()> {
        self.tracks.describe(described)
    }

    #[inline(always)]
    fn open(&mut self, begin: &Edge, _: Option<Symbol>, outer: &[Open<Role>]) -> Role {
        let is_poll =
            begin.group == begin.name && self.names_of_lives.contains(&begin.name.0.into());
        let parent = outer.last().map(|parent| &parent.state);
        match parent.and_then(|parent| parent.depth_of_sums.map(|depth| (parent.place, depth))) {
            _ if begin.kind != Kind::Begin => Role::default(),
            Some((parent, depth)) => Role {
                depth_of_sums: Some(depth),
                place: parent.and_then(|parent| self.place(parent, begin.name)),
                is_poll: is_poll && outer.get(depth).is_some_and(|it| it.state.is_poll),
                ..Role::default()
            },
            None if begin.is_marked || is_poll && self.name_of_task == Some(begin.name) => Role {
                sums: Some(self.spare.pop().unwrap_or_default()),
                depth_of_sums: Some(outer.len()),
                place: Some(ROOT),
                is_poll: !begin.is_marked,
                in_children: 0,
            },
            None => Role::default(),
        }
    }

    #[inline(always)]
    fn close(&mut self, slice: &Slice, role: Role, outer: &mut [Open<Role>], facts: &mut Facts) {
        if let Some(mut sums) = role.sums {
            if role.is_poll {
                self.keep_for_life(slice, &mut sums, role.in_children);
            } else if is_comparable(slice) {
                self.compare(slice, &mut sums, role.in_children, facts);
            } else {
                return;
            }
            if sums.places.capacity().max(sums.paths.capacity()) <= MAX_SPARE_CAPACITY {
                self.spare.push(sums);
            }
        } else if let Some((depth, place)) = role.depth_of_sums.zip(role.place) {
            // The poll of a task inside only leads to the slices in it: that task has a life of its own.
            let (times, in_parent) = match role.is_poll {
                true => (less_own_time(role.in_children), 0),
                false => (times_of(slice, role.in_children), net_duration(slice)),
            };
            if let Some(sums) = outer.get_mut(depth).and_then(|it| it.state.sums.as_mut()) {
                sums.places.entry(place).or_default().add(times);
            }
            if let Some(parent) = outer.last_mut() {
                parent.state.in_children = parent.state.in_children.saturating_add(in_parent);
            }
        }
    }
}
