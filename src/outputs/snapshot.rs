//! A ring at one moment, and the file that is made of it.

use super::file_start::FileStart;
use super::resume::ResumeState;
use super::tally::Tally;
use crate::encoding::codec::Codec;
use crate::encoding::{marks, scan};
use crate::os::{draft::Replacement, file};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::hash::{KeyMap, KeySet};
use bytes::Bytes;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// This much is compressed and written at a time.
const BATCH_BYTES: usize = 48 << 10;

/// It shares the ring's memory, so taking one is quick. The rest of the work falls to its writer.
pub struct Snapshot {
    pub start: FileStart,
    /// The open slices, counters and declarations as of the first piece that is kept.
    pub earlier: ResumeState,
    /// Events up to this time may be missing.
    pub lacks_until: Option<u64>,
    /// Each with its sequence. An empty one marks that sequence's end.
    pub pieces: Vec<(u64, Bytes)>,
    pub is_compressed: bool,
    /// Hears of the progress, since a large ring takes many seconds to write.
    pub tally: Arc<Tally>,
}

impl Snapshot {
    /// Replaces the file at `path`.
    pub fn write(self, path: &Path) -> Result<()> {
        let mut replacement =
            Replacement::begin(path, file::ORDINARY).map_err(Error::creating(path))?;
        self.write_to(replacement.file(), None).map_err(Error::Io)?;
        replacement.finish().map_err(Error::Io)
    }

    /// Only the events in `window` are written, if there is one.
    pub fn write_to(
        mut self,
        out: &mut impl Write,
        window: Option<RangeInclusive<u64>>,
    ) -> io::Result<()> {
        let mut own_marks = Vec::new();
        if let Some((from, to)) = window.map(RangeInclusive::into_inner) {
            if let Some(time) = self.lacks_until.filter(|&time| time > from) {
                let missing = Duration::from_nanos(time - from);
                let args = [Arg::fixed("missing", &missing)];
                self.start.mark(marks::WINDOW_CUT, time, &args, &mut own_marks);
            }
            self.leave_out_before(from);
            self.leave_out_after(to);
        }
        if let Some(time) = self.lacks_until {
            self.start.mark(marks::RECORD_BEGINS, time + 1, &[], &mut own_marks);
        }
        let mut codec = Codec::new(self.is_compressed).map_err(io::Error::other)?;
        self.write_pieces(out, &mut codec, &own_marks)
    }

    fn write_pieces(
        mut self,
        out: &mut impl Write,
        codec: &mut Codec,
        marks: &[u8],
    ) -> io::Result<()> {
        out.write_all(&self.start.header)?;
        let mut batch = Vec::new();
        let mut resumed = self.earlier.write_carried(&mut batch);
        batch.extend(marks);
        for (sequence, piece) in self.pieces.into_iter().filter(|(_, piece)| !piece.is_empty()) {
            if batch.len() >= BATCH_BYTES {
                out.write_all(&codec.encode(&batch)?)?;
                batch.clear();
                self.tally.progress.note_in_dump();
            }
            self.earlier.resume(sequence, &mut resumed, &mut batch);
            batch.extend_from_slice(&resumed.adapt(sequence, &piece));
        }
        out.write_all(&codec.encode(&batch)?).and_then(|()| out.flush())
    }

    /// Each sequence then starts at its first event that is not earlier.
    fn leave_out_before(&mut self, time: u64) {
        let mut started = KeySet::default();
        for (sequence, piece) in &mut self.pieces {
            self.tally.progress.note_in_dump();
            if started.contains(sequence) {
                continue;
            } else if piece.is_empty() {
                self.earlier.forget(*sequence);
                continue;
            }
            let (mut rest, mut clock, mut kept) =
                (&piece[..], self.earlier.clock(*sequence), piece.len());
            while let Some((_, skimmed)) = scan::take_packet(&mut rest, &mut clock)
                && skimmed.time().is_none_or(|it| it < time)
            {
                kept = rest.len();
                self.lacks_until = self.lacks_until.max(skimmed.time().map(|_| time - 1));
            }
            self.earlier.follow(*sequence, &piece.split_to(piece.len() - kept));
            if kept > 0 {
                started.insert(*sequence);
            }
        }
    }

    /// Each sequence then ends with its last event that is not later.
    fn leave_out_after(&mut self, time: u64) {
        // For each sequence: its clock, and the piece and the offset at which it is to end.
        let mut ends = KeyMap::<(u64, Option<(usize, usize)>)>::default();
        for (index, (sequence, piece)) in self.pieces.iter().enumerate() {
            self.tally.progress.note_in_dump();
            let (clock, end) =
                ends.entry(*sequence).or_insert((self.earlier.clock(*sequence), None));
            let mut rest = &piece[..];
            while let Some((_, skimmed)) = scan::take_packet(&mut rest, clock) {
                if skimmed.time().is_some_and(|it| it <= time) {
                    *end = Some((index, piece.len() - rest.len()));
                }
            }
        }
        for (index, (sequence, piece)) in self.pieces.iter_mut().enumerate() {
            match ends[sequence].1 {
                Some((last, _)) if index < last => {}
                Some((last, len)) if index == last => piece.truncate(len),
                _ => piece.clear(),
            }
        }
    }
}
