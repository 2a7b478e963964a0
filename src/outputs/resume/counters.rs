//! The last value of each counter and state track, within a limit of memory.

use super::carried::CarriedEvent;
use crate::vocabulary::hash::KeyMap;
use std::cmp::Reverse;

#[derive(Clone)]
struct Value {
    time: u64,
    event: CarriedEvent,
}

#[derive(Clone)]
pub struct LastValues {
    /// By the uuid of the track.
    values: KeyMap<Value>,
    max_bytes: usize,
    /// What the values take, and what those took that were replaced since the last trim.
    bytes: usize,
}

impl LastValues {
    pub fn new(max_bytes: usize) -> Self {
        Self { values: KeyMap::default(), max_bytes, bytes: 0 }
    }

    /// Does nothing if another sequence has given the track a later value.
    pub fn set(&mut self, track: u64, time: u64, event: impl FnOnce() -> CarriedEvent) {
        if self.values.get(&track).is_some_and(|other| other.time > time) {
            return;
        }
        let event = event();
        self.bytes += event.len();
        self.values.insert(track, Value { time, event });
        if self.bytes > 2 * self.max_bytes {
            self.trim();
        }
    }

    /// Keeps the values that were set last, as far as they fit the limit.
    pub fn trim(&mut self) {
        let mut latest_first: Vec<(u64, Value)> = self.values.drain().collect();
        latest_first.sort_by_key(|(_, value)| Reverse(value.time));
        self.bytes = 0;
        for (track, value) in latest_first {
            if self.bytes + value.event.len() <= self.max_bytes {
                self.bytes += value.event.len();
                self.values.insert(track, value);
            }
        }
    }

    pub fn events(&self) -> impl Iterator<Item = &CarriedEvent> {
        self.values.values().map(|value| &value.event)
    }
}
