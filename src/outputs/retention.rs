//! Which files of a series stay. None is deleted that is claimed, or has changed since it was counted.

use crate::os::file;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Files that follow each other faster than this belong to one storm.
const STORM_GAP: Duration = Duration::from_secs(600);
/// Evidence takes no more than this, if it has more than [`MIN_EVIDENCE_FILES`].
const MAX_EVIDENCE_BYTES: u64 = 4 << 30;
/// The first of a storm, and the newest.
const MIN_EVIDENCE_FILES: usize = 2;

/// Which files stay, and how many.
#[derive(Clone, Copy)]
pub enum Retention {
    Newest(usize),
    /// Half are the newest. Of the others, the first of a storm outlasts the rest: it shows the cause.
    Evidence(usize),
}

/// A file that will not change any more.
struct Finished {
    path: PathBuf,
    /// Its place among all that the series has had.
    number: u64,
    /// These two tell it from a file that has taken its name since.
    len: u64,
    modified: Option<SystemTime>,
}

pub struct Series {
    retention: Retention,
    /// Oldest first.
    finished: Vec<Finished>,
}

impl Series {
    pub fn new(retention: Retention) -> Self {
        Self { retention, finished: Vec::new() }
    }

    /// Takes a file that is newer than the others, and will not change any more.
    pub fn add(&mut self, number: u64, path: PathBuf) {
        if let Some(found) = path.symlink_metadata().ok().filter(Metadata::is_file) {
            let modified = found.modified().ok();
            self.finished.push(Finished { path, number, len: found.len(), modified });
        }
    }

    /// Deletes files, until there is room for this many more.
    pub fn make_room(&mut self, more: usize) -> io::Result<()> {
        while let Some(index) = self.next_to_go(more) {
            let Finished { path, len, modified, .. } = self.finished.remove(index);
            let is_unchanged = |now: Metadata| now.len() == len && now.modified().ok() == modified;
            if path.symlink_metadata().is_ok_and(is_unchanged) && !file::is_claimed(&path) {
                match fs::remove_file(path) {
                    // Another process that counts it may have been first.
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The index of the file to delete. `None` if there is room.
    fn next_to_go(&self, more: usize) -> Option<usize> {
        let count = self.finished.len();
        let files_kept = match self.retention {
            _ if count == 0 => return None,
            Retention::Newest(files_kept) => return (count + more > files_kept).then_some(0),
            Retention::Evidence(files_kept) => files_kept,
        };
        let bytes: u64 = self.finished.iter().map(|file| file.len).sum();
        let is_too_large = bytes > MAX_EVIDENCE_BYTES && count > MIN_EVIDENCE_FILES;
        if count + more <= files_kept && !is_too_large {
            return None;
        }
        let older = &self.finished[..count - count / 2];
        let gaps = older.windows(2).map(|pair| gap_between(&pair[0], &pair[1]));
        let closest_follower = gaps.zip(1..).filter(|(gap, _)| *gap < STORM_GAP).min();
        Some(closest_follower.map_or(0, |(_, index)| index))
    }
}

/// The time from one file to the next. If some have been deleted between these two, it is the average.
fn gap_between(earlier: &Finished, later: &Finished) -> Duration {
    let times = later.modified.zip(earlier.modified);
    let time = times.and_then(|(later, earlier)| later.duration_since(earlier).ok());
    let steps = later.number.saturating_sub(earlier.number).clamp(1, u32::MAX.into());
    time.unwrap_or_default() / steps as u32
}
