//! Things that happened to threads at some time, such as samples, kept to be looked up by time.
//!
//! A long trace has too many for memory. So once there are enough, they go to a temporary file in
//! sorted blocks, and only the range of times of each block stays.

use crate::vocabulary::hash::KeyMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const MAX_IN_MEMORY: usize = if cfg!(test) { 100 } else { 1 << 19 };
const MAX_IN_BLOCK: usize = if cfg!(test) { 16 } else { 1 << 10 };
/// Tracks are paired in turn, so only few blocks are wanted at a time.
const MAX_LOADED_BLOCKS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: u64,
    /// How much of the thread's time it stands for.
    pub nanos: u64,
    /// What happened, as an index into a table of the owner's, such as that of stacks.
    pub subject: u64,
}

impl Moment {
    fn to_bytes(self) -> [[u8; 8]; 3] {
        [self.time, self.nanos, self.subject].map(u64::to_ne_bytes)
    }

    fn from_bytes(bytes: [[u8; 8]; 3]) -> Self {
        let [time, nanos, subject] = bytes.map(u64::from_ne_bytes);
        Self { time, nanos, subject }
    }
}

/// Moments of one thread in the file, sorted by time.
struct Block {
    offset: u64,
    len: usize,
    /// The earliest time in this block and all later ones of its thread.
    earliest_from_here: u64,
    /// The latest time in this block and all earlier ones of its thread.
    latest_so_far: u64,
}

#[derive(Default)]
struct Thread {
    blocks: Vec<Block>,
    /// Those that are not in the file.
    recent: Vec<Moment>,
    is_unsorted: bool,
    /// The end of the latest range that has been asked for.
    asked_until: u64,
}

#[derive(Default)]
pub struct Moments {
    threads: KeyMap<Thread>,
    in_memory: usize,
    file: Option<File>,
    /// Blocks that have been read back, by offset.
    loaded: KeyMap<Vec<Moment>>,
    /// Whether a moment came after its time had been asked for, so that an answer lacked it.
    pub is_inexact: bool,
    /// The first failure of the file. The answers since then lack moments.
    pub error: Option<io::Error>,
}

impl Moments {
    pub fn add(&mut self, thread: u64, moment: Moment) {
        let thread = self.threads.entry(thread).or_default();
        self.is_inexact |= moment.time < thread.asked_until;
        thread.is_unsorted |= thread.recent.last().is_some_and(|last| moment.time < last.time);
        thread.recent.push(moment);
        self.in_memory += 1;
        if self.in_memory == MAX_IN_MEMORY {
            self.in_memory = 0;
            let written = self.move_to_file();
            self.error = self.error.take().or(written.err());
        }
    }

    /// The threads that have moments.
    pub fn threads(&self) -> impl Iterator<Item = u64> {
        let has_any = |thread: &Thread| !thread.blocks.is_empty() || !thread.recent.is_empty();
        self.threads.iter().filter_map(move |(id, thread)| has_any(thread).then_some(*id))
    }

    /// Visits the moments of a thread in a range of time, in no particular order.
    pub fn each(&mut self, thread: u64, times: Range<u64>, mut visit: impl FnMut(Moment)) {
        let mut visit_sorted = |moments: &[Moment]| {
            let from = moments.partition_point(|it| it.time < times.start);
            moments[from..]
                .iter()
                .take_while(|it| it.time < times.end)
                .copied()
                .for_each(&mut visit);
        };
        let thread = self.threads.entry(thread).or_default();
        thread.asked_until = thread.asked_until.max(times.end);
        let first = thread.blocks.partition_point(|block| block.latest_so_far < times.start);
        for block in
            thread.blocks[first..].iter().take_while(|it| it.earliest_from_here < times.end)
        {
            if let (false, Some(file)) = (self.loaded.contains_key(&block.offset), &mut self.file) {
                if self.loaded.len() == MAX_LOADED_BLOCKS {
                    self.loaded.clear();
                }
                match read_block(file, block) {
                    Ok(moments) => _ = self.loaded.insert(block.offset, moments),
                    Err(error) => return self.error = Some(error),
                }
            }
            visit_sorted(&self.loaded[&block.offset]);
        }
        if std::mem::take(&mut thread.is_unsorted) {
            thread.recent.sort();
        }
        visit_sorted(&thread.recent);
    }

    fn move_to_file(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let (start, mut bytes) = (file.seek(SeekFrom::End(0))?, Vec::new());
        for thread in self.threads.values_mut() {
            let mut moments = std::mem::take(&mut thread.recent);
            moments.sort();
            for block in moments.chunks(MAX_IN_BLOCK) {
                let (earliest, latest) = (block[0].time, block[block.len() - 1].time);
                let overtaken = thread.blocks.iter_mut().rev();
                for before in overtaken.take_while(|it| it.earliest_from_here > earliest) {
                    before.earliest_from_here = earliest;
                }
                thread.blocks.push(Block {
                    offset: start + bytes.len() as u64,
                    len: block.len(),
                    earliest_from_here: earliest,
                    latest_so_far: thread
                        .blocks
                        .last()
                        .map_or(0, |it| it.latest_so_far)
                        .max(latest),
                });
                block.iter().for_each(|it| bytes.extend_from_slice(it.to_bytes().as_flattened()));
            }
        }
        file.write_all(&bytes)
    }
}

fn read_block(file: &mut File, block: &Block) -> io::Result<Vec<Moment>> {
    let mut records = vec![[[0; 8]; 3]; block.len];
    file.seek(SeekFrom::Start(block.offset))?;
    file.read_exact(records.as_flattened_mut().as_flattened_mut())?;
    Ok(records.into_iter().map(Moment::from_bytes).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_gives_its_moments_whatever_their_order_and_wherever_they_are_kept() {
        let mut random = fastrand::Rng::with_seed(1);
        for disorder in [1, 50, 5_000] {
            let (mut moments, mut all) = (Moments::default(), Vec::new());
            for subject in 0..2_050 {
                let moment = Moment { time: subject + random.u64(..disorder), nanos: 1, subject };
                moments.add(subject % 3, moment);
                all.push(moment);
            }
            assert!(moments.file.is_some() && !moments.is_inexact);
            all.sort();
            for _ in 0..200 {
                let start = random.u64(..2_100 + disorder);
                let (times, mut found) = (start..start + random.u64(..300), Vec::new());
                moments.each(1, times.clone(), |moment| found.push(moment));
                found.sort();
                let expected =
                    all.iter().filter(|it| it.subject % 3 == 1 && times.contains(&it.time));
                assert_eq!(found, Vec::from_iter(expected.copied()));
            }
            moments.add(1, Moment { time: 0, nanos: 1, subject: 0 });
            assert!(moments.is_inexact);
        }
    }
}
