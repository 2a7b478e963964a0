//! Packets that wait for the end of a rotated file, so that each gets into the file of its time.

use super::resume::{ResumeState, Resumed};
use crate::encoding::scan;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

#[derive(Default)]
struct Queue {
    packets: Vec<u8>,
    /// How many of those bytes have gone to a file.
    taken: usize,
    has_ended: bool,
}

/// A queue for each sequence.
#[derive(Default)]
pub struct Waiting(BTreeMap<u64, Queue>);

/// What a file has room for.
pub struct Room {
    pub bytes: usize,
    /// How much of that may go to resuming sequences. Past it, those that are not in the file wait.
    pub for_resuming: usize,
    /// Whether one event must be taken even if it does not fit.
    pub takes_any: bool,
}

/// How far one sequence's packets have been chosen.
struct Cursor<'a> {
    sequence: u64,
    rest: &'a [u8],
    clock: u64,
    chosen: usize,
}

impl Cursor<'_> {
    /// The time of the next event, its length with any declarations before it, and the clock after it.
    fn peek(&self) -> Option<(u64, usize, u64)> {
        let (mut rest, mut clock, mut time) = (self.rest, self.clock, None);
        while time.is_none()
            && let Some((_, skimmed)) = scan::take_packet(&mut rest, &mut clock)
        {
            time = skimmed.time();
        }
        (rest.len() < self.rest.len())
            .then(|| (time.unwrap_or(0), self.rest.len() - rest.len(), clock))
    }
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, sequence: u64, packets: &[u8]) {
        self.0.entry(sequence).or_default().packets.extend_from_slice(packets);
    }

    /// Notes that the sequence has ended. Returns false if none of its packets wait.
    pub fn end(&mut self, sequence: u64) -> bool {
        let Some(queue) = self.0.get_mut(&sequence) else { return false };
        queue.has_ended = true;
        true
    }

    /// The oldest events that fit, as so many bytes of each sequence. `written` is the state of the
    /// sequences before these events, and `resumed` has those that the file holds already.
    pub fn oldest(
        &self,
        mut room: Room,
        written: &ResumeState,
        resumed: &Resumed,
    ) -> Vec<(u64, usize)> {
        let cursor =
            |(&sequence, queue): (&u64, &'_ Queue)| (sequence, queue.packets.len() - queue.taken);
        let resuming = |sequence| {
            if resumed.contains(sequence) { 0 } else { written.resumption_bytes(sequence) }
        };
        let all: Vec<_> = self.0.iter().map(cursor).collect();
        if all.iter().map(|&(sequence, len)| len + resuming(sequence)).sum::<usize>() <= room.bytes
        {
            return all;
        }

        let mut cursors: Vec<_> = (self.0.iter())
            .map(|(&sequence, it)| Cursor {
                sequence,
                rest: &it.packets[it.taken..],
                clock: written.clock(sequence),
                chosen: 0,
            })
            .collect();
        let mut next: BinaryHeap<_> = cursors
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some(Reverse((it.peek()?.0, at))))
            .collect();
        'full: while let Some(Reverse((_, at))) = next.pop() {
            let cursor = &mut cursors[at];
            let mut extra = if cursor.chosen == 0 { resuming(cursor.sequence) } else { 0 };
            if extra > room.for_resuming && !room.takes_any {
                continue;
            }
            room.for_resuming = room.for_resuming.saturating_sub(extra);
            let others = next.peek().map_or(u64::MAX, |Reverse((time, _))| *time);
            while let Some((time, len, clock)) = cursor.peek() {
                if time > others {
                    next.push(Reverse((time, at)));
                    break;
                } else if len + extra > room.bytes && !room.takes_any {
                    break 'full;
                }
                room.bytes = room.bytes.saturating_sub(len + extra);
                room.takes_any = false;
                extra = 0;
                cursor.rest = &cursor.rest[len..];
                cursor.clock = clock;
                cursor.chosen += len;
            }
        }
        cursors.iter().filter(|it| it.chosen > 0).map(|it| (it.sequence, it.chosen)).collect()
    }

    /// Hands over the sequence's first `len` bytes, and returns whether they were its very last.
    pub fn take(&mut self, sequence: u64, len: usize, with: impl FnOnce(&[u8])) -> bool {
        let Some(queue) = self.0.get_mut(&sequence) else { return false };
        with(&queue.packets[queue.taken..][..len]);
        queue.taken += len;
        queue.taken == queue.packets.len()
            && self.0.remove(&sequence).is_some_and(|it| it.has_ended)
    }
}
