//! Slices that any thread may end: spans, tasks, and those on named tracks.
//!
//! Perfetto breaks ties between timestamps by position in the file, so a slice's begin and end have
//! to go through one stream, under one lock. A shard is such a lock with its streams. Each thread
//! has its own for the lanes that it opens, so threads meet only when one ends another's slice. A
//! named track belongs to the shard that its key picks.
//!
//! A thread that holds a shard's lock is always muted, and never waits for an output.

use super::slices::{SliceId, SliceKey, Slices, TrackUse};
use super::stream_set::StreamSet;
use crate::clock;
use crate::encoding::marks;
use crate::os::{Link, Linked, PerProcess, StaticList};
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::track::{Role, Track};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

const MIN_TRACKS_KEPT: usize = 1024;

static OF_TRACKS: [Shard; 8] = [const { Shard::new() }; 8];
/// As many as there have been threads with lanes at one time.
static OF_THREADS: StaticList<Shard> = StaticList::new();
static COUNT: AtomicU32 = AtomicU32::new(0);
/// Stands for a shard of another copy of the library. It is never used, so the fast way never finds it free.
pub static OF_LEADER: Shard = Shard::new();

#[repr(align(64))]
pub struct Shard {
    pub state: PerProcess<ShardState>,
    /// From one up for the shards of threads, and otherwise zero.
    pub number: u32,
    has_thread: AtomicBool,
    next: Link<Shard>,
}

impl Linked for Shard {
    fn link(&self) -> &Link<Self> {
        &self.next
    }
}

impl fmt::Debug for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shard").finish_non_exhaustive()
    }
}

impl Shard {
    const fn new() -> Self {
        Self {
            state: PerProcess::new(),
            number: 0,
            has_thread: AtomicBool::new(false),
            next: Link::new(),
        }
    }

    #[inline(always)]
    pub fn of_track(key: u64) -> &'static Self {
        &OF_TRACKS[key as usize % OF_TRACKS.len()]
    }

    /// A shard that no other thread has, until it is [released](Self::release).
    #[cold]
    pub fn claim() -> &'static Self {
        OF_THREADS.find(|shard| !shard.has_thread.swap(true, Relaxed)).unwrap_or_else(|| {
            let number = COUNT.fetch_add(1, Relaxed) + 1;
            let shard =
                Box::leak(Box::new(Self { number, has_thread: true.into(), ..Self::new() }));
            OF_THREADS.push(shard);
            shard
        })
    }

    pub fn numbered(number: usize) -> Option<&'static Self> {
        OF_THREADS.find(|shard| shard.number as usize == number)
    }

    /// For the shard of a thread that ends. Its slices stay open, and the next thread that claims it goes
    /// on in the same streams.
    pub fn release(&self) {
        self.has_thread.store(false, Relaxed);
    }

    /// Frees the streams of the recordings that have ended. A busy shard will do that itself.
    pub fn forget_ended() {
        for shard in OF_TRACKS.iter().chain(OF_THREADS.iter()) {
            shard.state.try_with(|state| state.streams.forget_ended());
        }
    }

    /// A sequence needs a default track. Every event of a shard names its own, so only the instants
    /// that mark dropped events land here.
    pub fn default_track() -> Track {
        Track::new(marks::CATEGORY)
    }
}

/// Names an open slice of a shard in all recordings at once, though each may give it another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// In [`OF_LEADER`], the upper half is the number of the real shard.
    pub index: u64,
    /// Tells it from other tickets with the same index.
    pub issued: SliceKey,
}

#[derive(Default)]
pub struct Tickets {
    /// By index: when the ticket that has it was issued.
    issued: Vec<Option<SliceKey>>,
    free: Vec<u32>,
}

impl Tickets {
    #[inline(always)]
    pub fn issue(&mut self, now: SliceKey) -> Ticket {
        let index = self.free.pop().unwrap_or_else(|| {
            self.issued.push(None);
            self.issued.len() as u32 - 1
        });
        self.issued[index as usize] = Some(now);
        Ticket { index: index.into(), issued: now }
    }

    /// A ticket is no longer valid once its slice has ended, or in a forked child.
    #[inline(always)]
    pub fn is_valid(&self, ticket: Ticket) -> bool {
        self.issued.get(ticket.index as usize) == Some(&Some(ticket.issued))
    }

    /// Returns whether it was valid.
    #[inline(always)]
    pub fn redeem(&mut self, ticket: Ticket) -> bool {
        let is_valid = self.is_valid(ticket);
        if is_valid {
            self.issued[ticket.index as usize] = None;
            self.free.push(ticket.index as u32);
        }
        is_valid
    }
}

#[derive(Default)]
pub struct ShardState {
    pub streams: StreamSet<SharedTracks>,
    pub tickets: Tickets,
    pub clock: ShardClock,
}

#[derive(Default)]
pub struct ShardClock {
    last_now: u64,
}

impl ShardClock {
    /// Later than any other time that was read for this shard, on any thread.
    #[inline(always)]
    pub fn now(&mut self) -> SliceKey {
        self.after_last(clock::now_unordered())
    }

    /// As [`now`](Self::now), for a caller that has read the clock.
    #[inline(always)]
    pub fn after_last(&mut self, read: SliceKey) -> SliceKey {
        let now = SliceKey::new(self.last_now + 1).map_or(read, |next| read.max(next));
        self.last_now = now.get();
        now
    }
}

/// The open slices of a shard, in one recording.
#[derive(Default)]
pub struct SharedTracks {
    /// A track with an open slice is always here.
    tracks: Vec<Slices>,
    /// The place of each in `tracks`, by key.
    places: KeyMap<usize>,
    /// The key and the place of the one that was used last.
    last_used: (u64, usize),
    /// By the index of their tickets.
    slices: Vec<Option<SliceId>>,
    /// How many tracks had something open when the others were last forgotten.
    busy_tracks: usize,
    /// The last begin or end on any forgotten track.
    forgotten_until: u64,
}

impl SharedTracks {
    #[inline(always)]
    pub fn known(&mut self, track_key: u64) -> Option<&mut Slices> {
        let (key, place) = self.last_used;
        let place = if key == track_key { place } else { self.find(track_key)? };
        self.tracks.get_mut(place)
    }

    #[inline(always)]
    pub fn of(&mut self, track: &Track) -> &mut Slices {
        let place = self.find_or_add(track);
        &mut self.tracks[place]
    }

    #[inline(always)]
    pub fn slice(&self, ticket: Ticket) -> Option<SliceId> {
        *self.slices.get(ticket.index as usize)?
    }

    #[inline(always)]
    pub fn slice_mut(&mut self, ticket: Ticket) -> &mut Option<SliceId> {
        let index = ticket.index as usize;
        if index >= self.slices.len() {
            self.slices.resize(index + 1, None);
        }
        &mut self.slices[index]
    }

    #[cold]
    #[inline(never)]
    fn find(&mut self, track_key: u64) -> Option<usize> {
        let place = *self.places.get(&track_key)?;
        self.last_used = (track_key, place);
        Some(place)
    }

    #[inline(never)]
    fn find_or_add(&mut self, track: &Track) -> usize {
        if let Some(place) = self.find(track.key()) {
            return place;
        }
        if self.tracks.len() >= MIN_TRACKS_KEPT.max(2 * self.busy_tracks) {
            self.forget_idle_tracks();
        }
        let usage = match track.0.role {
            // One of our own threads pairs its slices by itself.
            Role::Thread { pid, .. } if pid == std::process::id() => TrackUse::LanesOnly,
            _ => TrackUse::From(self.forgotten_until),
        };
        let place = self.tracks.len();
        self.tracks.push(Slices::of(track.clone(), usage));
        self.places.insert(track.key(), place);
        self.last_used = (track.key(), place);
        place
    }

    #[cold]
    fn forget_idle_tracks(&mut self) {
        self.tracks.retain(|slices| {
            let idle_since = slices.idle_since();
            self.forgotten_until = self.forgotten_until.max(idle_since.unwrap_or(0));
            idle_since.is_none()
        });
        self.places = self.tracks.iter().filter_map(Slices::track_key).zip(0..).collect();
        self.busy_tracks = self.tracks.len();
    }
}
