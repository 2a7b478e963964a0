//! Pairs begins with ends as Perfetto does: on each track, by time and then by place in the file.
//!
//! Sorting a whole trace would take memory without bound. So events wait in a window, and are
//! paired once that many newer ones have come. An event that is earlier than one already paired is
//! late. [`exactly`] then starts over, and holds back all the events of such tracks.
//!
//! Everything that reads slices pairs them here, as an [`Observer`] of a [`Pairer`].

use super::decode::sequences::{Kind, RawEvent};
use super::symbols::{Symbol, Symbols};
use super::warning::Skips;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::hash::{KeyMap, KeySet};
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use crate::vocabulary::nesting;
use std::io::{Read, Seek, SeekFrom};

const FILE_WINDOW: usize = 1 << 17;
/// Our own threads write in order, and their lanes only nest among recent intervals.
#[cfg(feature = "record")]
const LIVE_WINDOW: usize = 1 << 14;

/// A recording writes out every thread's events each 50 ms, so none comes later than this after another's.
const LAG_NANOS: u64 = 250_000_000;

/// The kind of an edge that is no event, but stands where its track lost events.
const LOSS: Kind = Kind::Skipped;

/// A begin, an end or an instant.
#[derive(Clone, Copy)]
pub struct Edge {
    pub time: u64,
    /// How many edges came before it in the file.
    pub index: usize,
    pub name: Symbol,
    pub category: Symbol,
    pub kind: Kind,
    /// What the observer counts it under. By default that is its name.
    pub group: Symbol,
    /// The observer's own flag.
    pub is_marked: bool,
}

pub struct Open<S> {
    pub begin: Edge,
    pub state: S,
    /// An end that named this slice, while others were still open inside.
    early_end: Option<Edge>,
}

/// How a slice ended.
#[derive(Clone, Copy)]
pub enum Ending {
    /// An instant is its own end.
    By(Edge),
    /// At the end of a slice around it.
    WithParent(u64),
    /// The trace has no end for it.
    Never,
    /// As `Never`, where the caller of [`Pairer::finish_at`] knows until when it was open.
    StillOpenAt(u64),
    /// Its track lost events after this time, so no later end can be trusted to be its own.
    LostAfter(u64),
}

impl Ending {
    #[inline(always)]
    pub fn time(&self) -> Option<u64> {
        match *self {
            Self::By(Edge { time, .. }) | Self::WithParent(time) => Some(time),
            Self::Never | Self::StillOpenAt(_) | Self::LostAfter(_) => None,
        }
    }
}

pub trait Observer {
    /// What it keeps for an open slice.
    type State;

    /// `is_tied` says that the slice before it on its track started at the same time.
    fn open(&mut self, begin: &Edge, is_tied: bool, outer: &[Open<Self::State>]) -> Self::State;
    fn close(
        &mut self,
        slice: Open<Self::State>,
        ending: Ending,
        track: u64,
        outer: &mut [Open<Self::State>],
    );
}

struct TrackState<S> {
    uuid: u64,
    /// The key of the sequence that wrote its latest edge.
    sequence: u64,
    waiting: Vec<Edge>,
    /// How many of the waiting edges had come by the last sweep.
    old: usize,
    open: Vec<Open<S>>,
    /// How many of the open slices have an `early_end`.
    early_ends: usize,
    last_start: Option<u64>,
    paired_until: u64,
    /// A begin that was late. The next end is its own, as it is for all our intervals.
    stray: Option<Open<S>>,
}

pub struct Pairer<O: Observer> {
    pub observer: O,
    pub names: Symbols,
    pub categories: Symbols,
    pub skips: Skips,
    tracks: KeyMap<TrackState<O::State>>,
    /// Of tracks with nothing open or waiting, only `paired_until`. `None` forgets even that.
    idle: Option<KeyMap<u64>>,
    window: usize,
    edges: usize,
    /// The tracks that have had a late event, in this pass or an earlier one.
    disordered: KeySet,
    /// The tracks whose edges all wait until the end, because an earlier pass found them disordered.
    held: KeySet,
    /// The tracks whose slices are to close after those that other tracks have at the same time.
    pub lagging: KeySet,
    /// The latest time that had been paired on any track by the last sweep.
    latest_paired: u64,
}

/// Runs `pass` over the trace again, until it has paired everything in order. Twice is enough.
pub fn exactly<R: Read + Seek, T>(
    trace: &mut R,
    mut pass: impl FnMut(&mut R, &mut KeySet) -> Result<T>,
) -> Result<T> {
    // A pipe cannot say where it is, and may need only one pass.
    let start = trace.stream_position().unwrap_or(0);
    let mut disordered = KeySet::default();
    let first = pass(trace, &mut disordered)?;
    if disordered.is_empty() {
        return Ok(first);
    }
    drop(first);
    trace.seek(SeekFrom::Start(start)).map_err(Error::Read)?;
    pass(trace, &mut disordered)
}

impl<O: Observer> Pairer<O> {
    /// Holds back the tracks that an earlier pass found `disordered`.
    pub fn new(observer: O, symbols: fn() -> Symbols, disordered: &KeySet) -> Self {
        Self {
            observer,
            names: symbols(),
            categories: symbols(),
            skips: Skips::default(),
            tracks: KeyMap::default(),
            idle: Some(KeyMap::default()),
            window: FILE_WINDOW,
            edges: 0,
            disordered: KeySet::default(),
            held: disordered.clone(),
            lagging: KeySet::default(),
            latest_paired: 0,
        }
    }

    /// For a recording, which cannot be read twice and may have any number of tracks.
    #[cfg(feature = "record")]
    pub fn live(observer: O, symbols: fn() -> Symbols) -> Self {
        Self { idle: None, window: LIVE_WINDOW, ..Self::new(observer, symbols, &KeySet::default()) }
    }

    /// Takes any event, and ignores those that are not edges.
    #[inline(always)]
    pub fn add(&mut self, event: &RawEvent<'_>, is_marked: bool) {
        if event.kind.is_edge() {
            let (name, category) =
                (self.names.of(&event.name), self.categories.of(&event.category));
            let (time, index, kind) = (event.time, self.edges, event.kind);
            self.add_edge(
                event,
                Edge { time, index, name, category, kind, group: name, is_marked },
            );
        }
    }

    /// Takes the edge that the caller has made of `event`, with the [next index](Self::next_index).
    #[inline(always)]
    pub fn add_edge(&mut self, event: &RawEvent<'_>, edge: Edge) {
        let track = self.tracks.entry(event.track).or_insert_with(|| {
            let idle = self.idle.as_mut().and_then(|idle| idle.remove(&event.track));
            TrackState::new(event.track, idle.unwrap_or(0))
        });
        track.sequence = u64::from(event.sequence.machine) << 32 | u64::from(event.sequence.id);
        if edge.time >= track.paired_until && track.stray.is_none() {
            track.waiting.push(edge);
        } else {
            self.disordered.extend(self.idle.as_ref().map(|_| event.track));
            track.pair_late(edge, &mut self.observer);
        }
        self.count_edge();
    }

    /// Says that a sequence has lost packets. Whatever is open on its tracks ends as lost.
    #[cold]
    pub fn note_loss(&mut self, sequence: u64) {
        for track in self.tracks.values_mut().filter(|track| track.sequence == sequence) {
            // An earlier loss stands for all the edges before it.
            let last_loss = track.waiting.iter().rposition(|edge| edge.kind == LOSS);
            let since_last_loss = track.waiting[last_loss.unwrap_or(0)..].iter();
            track.waiting.push(Edge {
                time: since_last_loss.map(|edge| edge.time).fold(track.paired_until, u64::max),
                index: self.edges,
                name: Symbol::NONE,
                category: Symbol::NONE,
                kind: LOSS,
                group: Symbol::NONE,
                is_marked: false,
            });
        }
    }

    /// The index that the next edge will have.
    #[inline(always)]
    pub fn next_index(&self) -> usize {
        self.edges
    }

    /// Counts an edge, and does nothing with it.
    pub fn pass_over(&mut self) {
        self.count_edge();
    }

    #[inline(always)]
    fn count_edge(&mut self) {
        self.edges += 1;
        if self.edges.is_multiple_of(self.window) {
            self.sweep();
        }
    }

    /// Pairs what is left, and says which tracks were disordered.
    pub fn finish(&mut self) -> KeySet {
        self.finish_at(|_| None)
    }

    /// As [`finish`](Self::finish), where `end_of` knows until when a sequence was recorded.
    pub fn finish_at(&mut self, end_of: impl Fn(u64) -> Option<u64>) -> KeySet {
        let mut tracks: Vec<_> = self.tracks.drain().collect();
        tracks.sort_by_key(|(uuid, _)| (self.lagging.contains(uuid), *uuid));
        for (_, mut track) in tracks {
            track.pair(track.waiting.len(), &mut self.observer, &mut self.skips);
            let ending = end_of(track.sequence).map_or(Ending::Never, Ending::StillOpenAt);
            track.close_all(ending, &mut self.observer);
        }
        std::mem::take(&mut self.disordered)
    }

    #[inline(never)]
    fn sweep(&mut self) {
        let horizon = self.latest_paired.saturating_sub(LAG_NANOS);
        self.sweep_tracks(None);
        if !self.lagging.is_empty() {
            self.sweep_tracks(Some(horizon));
        }
    }

    /// With a `horizon`, this pairs the lagging tracks up to that time. Without, it pairs the others.
    fn sweep_tracks(&mut self, horizon: Option<u64>) {
        self.tracks.retain(|uuid, track| {
            if self.held.contains(uuid) || self.lagging.contains(uuid) != horizon.is_some() {
                return true;
            }
            let due = horizon.map_or(track.old, |horizon| {
                track.waiting.iter().filter(|edge| edge.time < horizon).count().min(track.old)
            });
            track.pair(due, &mut self.observer, &mut self.skips);
            self.latest_paired = self.latest_paired.max(track.paired_until);
            track.old = track.waiting.len();
            track.waiting.shrink_to(4 * track.old);
            let is_idle = track.old == 0 && track.open.is_empty() && track.stray.is_none();
            if let (true, Some(idle)) = (is_idle, &mut self.idle) {
                idle.insert(*uuid, track.paired_until);
            }
            !is_idle
        });
    }
}

impl<S> TrackState<S> {
    fn new(uuid: u64, paired_until: u64) -> Self {
        Self {
            uuid,
            sequence: 0,
            waiting: Vec::new(),
            old: 0,
            open: Vec::new(),
            early_ends: 0,
            // An idle track forgets when its last slice started. To assume a tie is harmless.
            last_start: Some(paired_until).filter(|&time| time > 0),
            paired_until,
            stray: None,
        }
    }

    /// Closes all open slices. Those that have an end of their own keep it.
    #[cold]
    fn close_all(&mut self, ending: Ending, observer: &mut impl Observer<State = S>) {
        while let Some(slice) = self.stray.take().or_else(|| self.open.pop()) {
            let ending = slice.early_end.map_or(ending, Ending::By);
            observer.close(slice, ending, self.uuid, &mut self.open);
        }
        self.early_ends = 0;
    }

    /// Pairs the earliest `count` of the waiting edges.
    fn pair(&mut self, count: usize, observer: &mut impl Observer<State = S>, skips: &mut Skips) {
        let mut waiting = std::mem::take(&mut self.waiting);
        if !waiting.is_sorted_by_key(|edge| edge.time) {
            waiting.sort_by_key(|edge| edge.time);
        }
        for edge in waiting.drain(..count) {
            if edge.kind == LOSS {
                self.close_all(Ending::LostAfter(edge.time), observer);
                continue;
            }
            if self.early_ends > 0 {
                self.apply_early_ends(edge.time, observer);
            }
            self.paired_until = edge.time;
            if edge.kind == Kind::End {
                self.end(edge, observer, skips);
                continue;
            }
            let is_tied = self.last_start.replace(edge.time) == Some(edge.time);
            let state = observer.open(&edge, is_tied, &self.open);
            let slice = Open { begin: edge, state, early_end: None };
            match edge.kind {
                Kind::Begin => self.open.push(slice),
                _ => observer.close(slice, Ending::By(edge), self.uuid, &mut self.open),
            }
        }
        self.waiting = waiting;
    }

    /// An end closes the innermost slice that has its name and category, where it gives those.
    #[inline(always)]
    fn end(&mut self, end: Edge, observer: &mut impl Observer<State = S>, skips: &mut Skips) {
        let fits = |slice: &Open<S>| {
            let (name, category) = (slice.begin.name, slice.begin.category);
            slice.early_end.is_none()
                && (end.name == name || end.name == Symbol::NONE || name == Symbol::NONE)
                && (end.category == category || end.category == Symbol::NONE)
        };
        if let Some(slice) = self.open.pop_if(|slice| fits(slice)) {
            observer.close(slice, Ending::By(end), self.uuid, &mut self.open);
        } else if let Some(outer) =
            self.open.iter_mut().rev().take(MAX_OPEN_SLICES).find(|it| fits(it))
        {
            outer.early_end = Some(end);
            self.early_ends += 1;
        } else {
            skips.count("ends that have no begin");
        }
    }

    /// Once time moves on, a slice that has ended also ends those that are still open inside it.
    #[cold]
    fn apply_early_ends(&mut self, now: u64, observer: &mut impl Observer<State = S>) {
        let has_ended = |slice: &mut Open<S>| slice.early_end.is_some();
        while self.early_ends > 0
            && let Some(slice) = self.open.pop_if(|it| now > self.paired_until || has_ended(it))
        {
            self.early_ends -= usize::from(slice.early_end.is_some());
            let ending = slice.early_end.map_or(Ending::WithParent(self.paired_until), Ending::By);
            observer.close(slice, ending, self.uuid, &mut self.open);
        }
    }

    /// Keeps the durations of our own slices right, though not where they nest.
    #[cold]
    fn pair_late(&mut self, edge: Edge, observer: &mut impl Observer<State = S>) {
        if edge.kind != Kind::End {
            let slice =
                Open { begin: edge, state: observer.open(&edge, true, &[]), early_end: None };
            match edge.kind {
                Kind::Begin => self.stray = Some(slice),
                _ => observer.close(slice, Ending::By(edge), self.uuid, &mut []),
            }
        } else if let Some(slice) = self.stray.take() {
            observer.close(slice, Ending::By(edge), self.uuid, &mut []);
        } else if let Some(at) = nesting::closed_by(&self.open, edge.time, |it| it.begin.time) {
            let slice = self.open.remove(at);
            self.early_ends -= usize::from(slice.early_end.is_some());
            observer.close(slice, Ending::By(edge), self.uuid, &mut self.open[..at]);
        }
    }
}
