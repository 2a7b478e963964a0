//! The tracks that any thread may use.
//!
//! Perfetto breaks ties between timestamps by position in the file. One sequence under one lock
//! makes that the order of the calls.

use super::producer::{Channel, Producer};
use super::slices::Slices;
use crate::clock;
use crate::encoding::marks;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::track::{Role, Track};
use std::sync::Arc;

const MIN_TRACKS_KEPT: usize = 1024;

pub struct Shared {
    producer: Producer,
    tracks: KeyMap<Slices>,
    /// At this many tracks, those with nothing open are forgotten.
    tracks_kept: usize,
    /// The last begin or end on any forgotten track.
    forgotten_until: u64,
    last_now: u64,
}

/// A track, and what is needed to write to it now.
pub struct Desk<'a> {
    pub slices: &'a mut Slices,
    pub out: &'a mut Producer,
    /// Later than any other that was given for this track.
    pub now: u64,
}

impl Shared {
    pub fn new(channel: Arc<Channel>) -> Self {
        Self {
            // Only the marks of gaps go to this one.
            producer: Producer::new(channel, Track::new(marks::CATEGORY)),
            tracks: KeyMap::default(),
            tracks_kept: MIN_TRACKS_KEPT,
            forgotten_until: 0,
            last_now: 0,
        }
    }

    pub fn track(&mut self, track: &Track) -> Option<Desk<'_>> {
        if !self.tracks.contains_key(&track.key()) {
            self.add(track);
        }
        self.known_track(track.key())
    }

    /// A track with an open slice is always known.
    pub fn known_track(&mut self, key: u64) -> Option<Desk<'_>> {
        self.last_now = clock::now().max(self.last_now + 1);
        Some(Desk {
            slices: self.tracks.get_mut(&key)?,
            out: &mut self.producer,
            now: self.last_now,
        })
    }

    #[cold]
    fn add(&mut self, track: &Track) {
        if self.tracks.len() >= self.tracks_kept {
            self.tracks.retain(|_, slices| {
                let idle_since = slices.idle_since();
                let last = idle_since.filter(|&last| last != u64::MAX);
                self.forgotten_until = self.forgotten_until.max(last.unwrap_or(0));
                idle_since.is_none()
            });
            self.tracks_kept = MIN_TRACKS_KEPT.max(2 * self.tracks.len());
        }
        // One of our own threads pairs its slices by itself, so others keep to its lanes.
        let is_our_thread =
            matches!(track.0.role, Role::Thread { pid, .. } if pid == std::process::id());
        let not_before = if is_our_thread { u64::MAX } else { self.forgotten_until };
        self.tracks.insert(track.key(), Slices::of(track.clone(), not_before));
    }
}
