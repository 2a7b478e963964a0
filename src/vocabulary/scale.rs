//! What the numbers of a counter mean.

use super::hash;

/// A unit that the UI knows how to format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// A number of things.
    Count,
    /// A size.
    Bytes,
    /// A length of time.
    Nanoseconds,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scale {
    pub unit: Option<Unit>,
    pub unit_name: Option<String>,
    pub multiplier: Option<u32>,
    pub y_axis: Option<String>,
    /// Perfetto takes its values as the CPU time of the events that they ride on.
    pub is_thread_time: bool,
}

impl Scale {
    /// The key of a scale with nothing set.
    pub const PLAIN_KEY: u64 = 4;

    /// Perfetto rejects a counter whose multiplier or axis changes, so they are part of its identity.
    pub fn key(&self) -> u64 {
        let key = Self::PLAIN_KEY + (u64::from(self.multiplier.unwrap_or(0)) << 8);
        self.y_axis.as_ref().map_or(key, |axis| hash::text(key, axis.as_bytes()))
    }
}
