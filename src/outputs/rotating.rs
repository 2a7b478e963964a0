//! Numbered files of a capped size, each of which opens alone.
//!
//! Each new file first repeats what still holds from those before it, such as the open slices. If the disk
//! is full, packets are dropped and counted until a file can be made again. If someone deletes the file that
//! is being written, the next one is started.

use super::file_start::FileStart;
use super::numbered::Numbered;
use super::resume::{MAX_COUNTER_BYTES, ResumeState, Resumed};
use super::sink::Sink;
use super::tally::Tally;
use super::waiting::{Room, Waiting};
use crate::clock;
use crate::encoding::codec::Codec;
use crate::encoding::{marks, scan};
use crate::os::file::{self, CheckedFile, Claim, Loss};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::error::{Error, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long after a failure the next file is tried.
const RETRY: Duration = Duration::from_millis(100);
/// Compressing can make a few packets this much longer.
const CODEC_BYTES: u64 = 64;

pub struct Rotating {
    files: Numbered,
    /// `None` between two files, and after a failure.
    current: Option<Current>,
    bytes_per_file: u64,
    pub longest_file: Option<Duration>,
    start: FileStart,
    codec: Codec,
    /// The open slices, counters and declarations after all that has been written or dropped.
    done: ResumeState,
    /// The time of the latest event that has been written or dropped.
    done_until: Option<u64>,
    waiting: Waiting,
    outage: Option<Outage>,
    tally: Arc<Tally>,
}

struct Current {
    file: CheckedFile,
    /// Keeps other processes that count this file from deleting it.
    claim: Claim,
    path: PathBuf,
    len: u64,
    cap: u64,
    resumed: Resumed,
    /// How much of the file repeats what its sequences had declared earlier.
    resuming_bytes: u64,
    /// `None` until it has an event of its own.
    first_event: Option<Instant>,
}

/// A failure that may pass.
struct Outage {
    since: Instant,
    /// What the next file has to mark.
    dropped: u64,
}

impl Rotating {
    pub fn create(
        files: Numbered,
        bytes_per_file: u64,
        start: FileStart,
        codec: Codec,
        tally: Arc<Tally>,
    ) -> io::Result<Self> {
        let counter_bytes = (bytes_per_file / 4).min(MAX_COUNTER_BYTES as u64) as usize;
        let mut rotating = Self {
            files,
            current: None,
            bytes_per_file,
            longest_file: None,
            start,
            codec,
            done: ResumeState::new(counter_bytes),
            done_until: None,
            waiting: Waiting::default(),
            outage: None,
            tally,
        };
        rotating.open_next()?;
        Ok(rotating)
    }

    fn open_next(&mut self) -> io::Result<()> {
        self.files.restore_folder()?;
        self.files.make_room(1)?;
        let ((file, claim), path) = self.files.take_name(create_claimed)?;
        let mut carried = Vec::new();
        let resumed = self.done.write_carried(&mut carried);
        if let Some(time) = self.done_until {
            self.start.mark(marks::RECORD_BEGINS, time + 1, &[], &mut carried);
            if let Some(Outage { dropped: count @ 1.., .. }) = &self.outage {
                self.start.mark(marks::GAP_END, time, &[Arg::fixed("count", count)], &mut carried);
            }
        }
        let bytes = [&*self.start.header, &*self.codec.encode(&carried)?].concat();
        // However much is carried, most of a file is events of its own.
        let (len, cap) = (bytes.len() as u64, self.bytes_per_file.max(bytes.len() as u64 * 5 / 2));
        let current =
            Current { file, claim, path, len, cap, resumed, resuming_bytes: 0, first_event: None };
        self.current.insert(current).file.write_all(&bytes)
    }

    /// A file with no events must not push out one that has some.
    fn close_current(&mut self) {
        let Some(Current { file, claim, path, first_event, .. }) = self.current.take() else {
            return;
        };
        drop(file);
        drop(claim);
        match first_event {
            Some(_) => self.files.add(path),
            None => self.files.discard_last(),
        }
    }

    /// Lets go of the current file if someone has deleted or emptied it. The next packets start a new one.
    fn check_current(&mut self) -> io::Result<()> {
        match self.current.as_mut().map(|current| current.file.flush()) {
            Some(Err(error)) if is_taken_away(&error) => {
                self.tally.warn(format!("the recording goes on in a new file, since {error}"));
                if let Some(lost) = self.current.take() {
                    self.files.add(lost.path);
                }
                Ok(())
            }
            checked => checked.unwrap_or(Ok(())),
        }
    }

    /// Appends what these packets need and then them to `out`, for the current file.
    fn add(&mut self, sequence: u64, packets: &[u8], out: &mut Vec<u8>) {
        if let Some(current) = &mut self.current {
            let before = out.len();
            self.done.resume(sequence, &mut current.resumed, out);
            current.resuming_bytes += (out.len() - before) as u64;
            out.extend_from_slice(&current.resumed.adapt(sequence, packets));
        }
        let latest = self.done.follow(sequence, packets);
        self.done_until = self.done_until.max(Some(latest.min(clock::now())));
    }

    fn append(&mut self, packets: &[u8]) -> io::Result<()> {
        let Some(current) = &mut self.current else { return Ok(()) };
        let bytes = self.codec.encode(packets)?;
        if let Err(error) = current.file.write_all(&bytes) {
            let _ = current.file.get().and_then(|file| file.set_len(current.len));
            return self.fail(error, count_events(packets));
        }
        current.len += bytes.len() as u64;
        current.first_event.get_or_insert_with(Instant::now);
        self.outage = None;
        Ok(())
    }

    fn fail(&mut self, cause: io::Error, dropped: u64) -> io::Result<()> {
        if !may_pass(&cause) {
            return Err(cause);
        }
        self.close_current();
        self.tally
            .warn(format!("events are dropped until a rotated file can be written again: {cause}"));
        self.tally.dropped.add(dropped);
        let dropped = dropped + self.outage.as_ref().map_or(0, |it| it.dropped);
        self.outage = Some(Outage { since: Instant::now(), dropped });
        Ok(())
    }

    fn room(&self) -> Room {
        let Some(Current { len, cap, resuming_bytes, first_event, .. }) = self.current else {
            return Room { bytes: usize::MAX, for_resuming: usize::MAX, takes_any: true };
        };
        let fit = |bytes: u64| bytes.try_into().unwrap_or(usize::MAX);
        let bytes = fit(cap.saturating_sub(len + CODEC_BYTES));
        Room {
            bytes,
            for_resuming: fit((cap / 3).saturating_sub(resuming_bytes)),
            takes_any: first_event.is_none(),
        }
    }

    fn write_waiting(&mut self) -> io::Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        while !waiting.is_empty() {
            if self.current.is_none()
                && self.outage.as_ref().is_none_or(|it| it.since.elapsed() >= RETRY)
            {
                self.open_next().or_else(|error| self.fail(error, 0))?;
            }
            let none = Resumed::default();
            let oldest = waiting.oldest(
                self.room(),
                &self.done,
                self.current.as_ref().map_or(&none, |it| &it.resumed),
            );
            let (mut packets, mut dropped) = (Vec::new(), 0);
            for &(sequence, len) in &oldest {
                let has_ended = waiting.take(sequence, len, |taken| {
                    dropped += if self.current.is_none() { count_events(taken) } else { 0 };
                    self.add(sequence, taken, &mut packets);
                });
                if has_ended {
                    self.done.forget(sequence);
                }
            }
            self.tally.dropped.add(dropped);
            if let Some(outage) = &mut self.outage {
                outage.dropped += dropped;
            }
            if oldest.is_empty() { self.close_current() } else { self.append(&packets)? }
        }
        Ok(())
    }
}

impl Sink for Rotating {
    /// The last quarter of a file is filled in the order of time, once every thread's events are here.
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.check_current()?;
        let needed = (packets.len() + self.done.resumption_bytes(sequence)) as u64;
        if self.waiting.is_empty()
            && self.current.as_ref().is_some_and(|it| it.len + needed <= it.cap / 4 * 3)
        {
            let mut adapted = Vec::new();
            self.add(sequence, packets, &mut adapted);
            return self.append(&adapted);
        }
        self.waiting.push(sequence, packets);
        Ok(())
    }

    fn awaits_flush(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.check_current()?;
        self.write_waiting()?;
        let Some(current) = &self.current else { return Ok(()) };
        if current
            .first_event
            .zip(self.longest_file)
            .is_some_and(|(first, longest)| first.elapsed() >= longest)
        {
            self.close_current();
        }
        Ok(())
    }

    fn sequence_ended(&mut self, sequence: u64) {
        if !self.waiting.end(sequence) {
            self.done.forget(sequence);
        }
    }

    /// One last try, so that a failure which has passed is only a gap.
    fn finish(&mut self) -> Result<()> {
        if self.outage.is_some() && self.current.is_none() {
            self.open_next().inspect_err(|_| self.close_current()).map_err(Error::Io)?;
        }
        Ok(())
    }
}

fn create_claimed(path: &Path) -> io::Result<(CheckedFile, Claim)> {
    let file = CheckedFile::new(File::create_new(path)?)?;
    let claim = file::claim(path).map_err(|error| {
        let _ = fs::remove_file(path);
        match error.kind() {
            // Another process was looking at it just then. The next name will do.
            io::ErrorKind::ResourceBusy | io::ErrorKind::NotFound => {
                io::ErrorKind::AlreadyExists.into()
            }
            _ => error,
        }
    })?;
    claim.keep_from_children();
    Ok((file, claim))
}

fn is_taken_away(error: &io::Error) -> bool {
    matches!(Loss::of(error), Some(Loss::Deleted | Loss::Truncated))
}

/// Whether a later file could succeed where this one failed.
fn may_pass(error: &io::Error) -> bool {
    use io::ErrorKind::{NotFound, OutOfMemory, QuotaExceeded, StorageFull};
    #[cfg(unix)]
    if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) {
        return true;
    }
    matches!(error.kind(), StorageFull | QuotaExceeded | OutOfMemory | NotFound)
        || is_taken_away(error)
}

fn count_events(mut packets: &[u8]) -> u64 {
    let mut count = 0;
    while let Some((_, skimmed)) = scan::take_packet(&mut packets, &mut 0) {
        count += u64::from(skimmed.time().is_some());
    }
    count
}
