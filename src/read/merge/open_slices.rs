//! Follows the open slices through the pieces of a recording, and finds the begins that must go.
//!
//! A piece starts by repeating the begins of the slices that were open. Where an earlier piece has
//! the begin, the repeat goes. Where a piece is missing, so is the end of each slice that is not
//! repeated, and its begin goes: it would take the end of the slice around it.

use crate::read::decode::sequences::{Kind, RawEvent};
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::nesting;

/// A piece's index, and the number of a packet in it.
pub type Place = (usize, usize);

struct Begin {
    start: u64,
    place: Place,
    sequence: u32,
}

#[derive(Default)]
pub struct OpenSlices {
    tracks: KeyMap<Vec<Begin>>,
    /// While begins are being repeated: how many each track has had.
    repeats: KeyMap<usize>,
    /// The begins whose ends are in a missing piece.
    pub unended: Vec<Place>,
}

impl OpenSlices {
    /// Takes an event that is the piece's own.
    pub fn follow(&mut self, event: &RawEvent<'_>, place: Place) {
        self.end_repeats();
        if event.kind == Kind::Begin {
            let begin = Begin { start: event.time, place, sequence: event.sequence.id };
            self.tracks.entry(event.track).or_default().push(begin);
        } else if let (Kind::End, Some(open)) = (event.kind, self.tracks.get_mut(&event.track)) {
            nesting::close(open, event.time, |it| it.start);
            if open.is_empty() {
                self.tracks.remove(&event.track);
            }
        }
    }

    /// Takes a begin that is carried over. Returns whether an earlier piece has it.
    pub fn repeat(&mut self, event: &RawEvent<'_>, place: Place) -> bool {
        let (start, sequence) = (event.time, event.sequence.id);
        let count = self.repeats.entry(event.track).or_default();
        let open = self.tracks.entry(event.track).or_default();
        // Slices that another sequence left open on this track are not ours to judge.
        *count += open.iter().skip(*count).take_while(|it| it.sequence != sequence).count();
        let same = open.iter().skip(*count).position(|it| it.start == start);
        let lost = open.drain(*count..same.map_or(open.len(), |same| *count + same));
        self.unended.extend(lost.map(|it| it.place));
        *count += 1;
        if same.is_none() {
            open.push(Begin { start, place, sequence });
        }
        same.is_some()
    }

    /// Call this after a piece's last repeated begin. An open slice that was not repeated has ended.
    pub fn end_repeats(&mut self) {
        if self.repeats.is_empty() {
            return;
        }
        for (track, count) in std::mem::take(&mut self.repeats) {
            let lost = self.tracks.entry(track).or_default().drain(count..);
            self.unended.extend(lost.map(|it| it.place));
        }
    }
}
