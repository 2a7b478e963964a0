//! Sorts any number of records in bounded memory.
//!
//! Records gather in memory. Whenever that is full they are sorted, and go to a temporary file as one
//! run. In the end the runs are merged. In the file, a record is its key, its length and its bytes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const MEMORY_BYTES: usize = 16 << 20;

/// Records are sorted by these fields in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey {
    pub time: u64,
    pub rank: u64,
    /// Its place in the trace.
    pub index: u64,
}

pub struct Sorter {
    memory_bytes: usize,
    bytes: Vec<u8>,
    /// Each with its place in `bytes`.
    records: Vec<(SortKey, Range<usize>)>,
    file: Option<File>,
    runs: Vec<Range<u64>>,
    /// It is reported at the end, since records are added where only a trace's faults can be.
    failure: Option<io::Error>,
}

impl Default for Sorter {
    fn default() -> Self {
        Self {
            memory_bytes: MEMORY_BYTES,
            bytes: Vec::new(),
            records: Vec::new(),
            file: None,
            runs: Vec::new(),
            failure: None,
        }
    }
}

impl Sorter {
    /// `write` appends the record's bytes.
    pub fn add(&mut self, key: SortKey, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.records.push((key, start..self.bytes.len()));
        if self.bytes.len() + size_of_val(&*self.records) > self.memory_bytes
            && let Err(error) = self.write_run()
        {
            self.failure.get_or_insert(error);
        }
    }

    pub fn each_in_order(
        mut self,
        mut visit: impl FnMut(SortKey, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(error) = self.failure {
            return Err(error);
        } else if self.file.is_some() {
            self.write_run()?;
        }
        let Some(file) = &self.file else {
            self.records.sort_unstable_by_key(|(key, _)| *key);
            return self.records.into_iter().try_for_each(|(key, at)| visit(key, &self.bytes[at]));
        };
        let mut runs: Vec<_> =
            self.runs.into_iter().map(|rest| BufReader::new(Run { file, rest })).collect();
        let mut next = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            next.extend(read_key(run)?.map(|key| Reverse((key, number))));
        }
        let mut bytes = Vec::new();
        while let Some(Reverse((key, number))) = next.pop() {
            let run = &mut runs[number];
            bytes.resize(read_word(run)? as usize, 0);
            run.read_exact(&mut bytes)?;
            visit(key, &bytes)?;
            next.extend(read_key(run)?.map(|key| Reverse((key, number))));
        }
        Ok(())
    }

    /// Empties the memory, even if it fails.
    fn write_run(&mut self) -> io::Result<()> {
        let (bytes, mut records) =
            (std::mem::take(&mut self.bytes), std::mem::take(&mut self.records));
        records.sort_unstable_by_key(|(key, _)| *key);
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let mut out = BufWriter::with_capacity(64 << 10, file);
        let start = out.stream_position()?;
        for (SortKey { time, rank, index }, place) in records {
            for word in [time, rank, index, place.len() as u64] {
                out.write_all(&word.to_le_bytes())?;
            }
            out.write_all(&bytes[place])?;
        }
        self.runs.push(start..out.stream_position()?);
        Ok(())
    }
}

/// What is left of one run. All runs share one descriptor.
struct Run<'a> {
    file: &'a File,
    rest: Range<u64>,
}

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.rest.start))?;
        let len = self.file.take(self.rest.end - self.rest.start).read(buffer)?;
        self.rest.start += len as u64;
        Ok(len)
    }
}

/// `None` at the end of the run.
fn read_key(run: &mut impl BufRead) -> io::Result<Option<SortKey>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    Ok(Some(SortKey { time: read_word(run)?, rank: read_word(run)?, index: read_word(run)? }))
}

fn read_word(run: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    run.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_order_whether_or_not_they_fit_in_memory() {
        for memory_bytes in [MEMORY_BYTES, 20_000, 0] {
            let mut random = fastrand::Rng::with_seed(1);
            let (mut sorter, mut expected) = (Sorter { memory_bytes, ..Sorter::default() }, vec![]);
            for index in 0..1_000 {
                let key = SortKey { time: random.u64(..50), rank: random.u64(..3), index };
                let bytes = vec![random.u8(..); random.usize(..200)];
                sorter.add(key, |out| out.extend(&bytes));
                expected.push((key, bytes));
            }
            assert_eq!(sorter.runs.len() > 1, memory_bytes < MEMORY_BYTES);
            let mut found = Vec::new();
            let keep = |key, bytes: &[u8]| {
                found.push((key, bytes.to_vec()));
                Ok(())
            };
            sorter.each_in_order(keep).unwrap();
            expected.sort();
            assert_eq!(found, expected);
        }
    }
}
