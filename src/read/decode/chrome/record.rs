//! What waits in a sorter: an event that has been encoded, and its track.
//!
//! As bytes it is the track, the type, the length of `first`, and then `first` and `last`.

use crate::encoding::schema::track_event::Type;
use crate::encoding::wire::{Out, take_varint};
use crate::read::decode::translation::{SortKey, Sorter};

/// The duration of a slice that never ends.
pub const ENDLESS: u64 = u64::MAX;

pub struct Record<'a> {
    pub track: u64,
    pub kind: Type,
    /// The event's encoded fields.
    pub first: &'a [u8],
    /// For a whole slice, those of its end.
    pub last: &'a [u8],
}

/// Of slices that start together, the longest is the outermost. Other events have no duration, and
/// follow the slices that start at their time.
pub fn key(time: u64, duration: u64, index: u64) -> SortKey {
    SortKey { time, rank: ENDLESS - duration, index }
}

pub fn duration(key: SortKey) -> u64 {
    ENDLESS - key.rank
}

impl<'a> Record<'a> {
    pub fn add_to(&self, sorter: &mut Sorter, key: SortKey) {
        sorter.add(key, |out| {
            for number in [self.track, self.kind as u64, self.first.len() as u64] {
                out.varint(number);
            }
            out.bytes(self.first);
            out.bytes(self.last);
        });
    }

    /// Takes what [`add_to`](Self::add_to) wrote.
    pub fn read(mut bytes: &'a [u8]) -> Self {
        let [track, kind, len] = [(); 3].map(|()| take_varint(&mut bytes).unwrap_or(0));
        let (first, last) = bytes.split_at(len as usize);
        Self { track, kind: Type::try_from(kind as i32).unwrap_or_default(), first, last }
    }
}
