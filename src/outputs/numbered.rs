//! Files with numbers in their names, of which only some stay.
//!
//! Several processes may share one series. Each takes a number by creating the file, and none deletes a
//! file that is being written.

use crate::os::{file, links};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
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
    number: u64,
    /// These two tell it from a file that has taken its name since.
    len: u64,
    modified: Option<SystemTime>,
}

/// For `app.ext`, the files `app.000001.ext` and so on.
pub struct Numbered {
    base: PathBuf,
    last_number: u64,
    retention: Retention,
    /// Oldest first.
    finished: Vec<Finished>,
}

/// For `app.ext`, this is `app.WORD.ext`.
pub fn with_word(path: &Path, word: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{word}"));
    if let Some(extension) = path.extension() {
        name.extend([".".as_ref(), extension]);
    }
    path.with_file_name(name)
}

impl Numbered {
    /// Numbering goes on after the files that are there.
    pub fn new(base: &Path, retention: Retention, counts_earlier_files: bool) -> io::Result<Self> {
        base.file_name().ok_or(ErrorKind::IsADirectory)?;
        let mut files =
            Self { base: base.to_owned(), last_number: 0, retention, finished: Vec::new() };
        let mut numbers: Vec<u64> = Vec::new();
        links::far_end(files.folder())?;
        for entry in fs::read_dir(files.folder())? {
            numbers.extend(files.number_of(&entry?.path()));
        }
        numbers.sort();
        files.last_number = numbers.last().copied().unwrap_or(0);
        if counts_earlier_files {
            for path in numbers.iter().map(|&number| files.path(number)).collect::<Vec<_>>() {
                if !file::is_claimed(&path) {
                    files.add(path);
                }
            }
        }
        Ok(files)
    }

    pub fn folder(&self) -> &Path {
        links::folder_of(&self.base)
    }

    /// Makes the folder again, if it has been deleted.
    pub fn restore_folder(&self) -> io::Result<()> {
        file::restore_folder_of(&self.base)
    }

    fn path(&self, number: u64) -> PathBuf {
        with_word(&self.base, &format!("{number:06}"))
    }

    fn number_of(&self, path: &Path) -> Option<u64> {
        let name = path.file_name()?;
        let text = name.to_string_lossy();
        let mut candidates = text.split('.').filter_map(|part| part.parse::<u32>().ok());
        candidates.find(|&it| self.path(it.into()).file_name() == Some(name)).map(u64::from)
    }

    /// Offers `create` the next names, until it does not fail with [`ErrorKind::AlreadyExists`].
    pub fn take_name<T>(
        &mut self,
        mut create: impl FnMut(&Path) -> io::Result<T>,
    ) -> io::Result<(T, PathBuf)> {
        loop {
            let path = self.path(self.last_number + 1);
            match create(&path) {
                Ok(created) => {
                    self.last_number += 1;
                    return Ok((created, path));
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => self.last_number += 1,
                Err(error) => return Err(error),
            }
        }
    }

    /// Deletes the file that got the last name, and lets the next one have its number.
    pub fn discard_last(&mut self) {
        if fs::remove_file(self.path(self.last_number)).is_ok() {
            self.last_number -= 1;
        }
    }

    /// Takes a file that will not change any more.
    pub fn add(&mut self, path: PathBuf) {
        let found = path.symlink_metadata().ok().filter(Metadata::is_file);
        if let (Some(number), Some(found)) = (self.number_of(&path), found) {
            let modified = found.modified().ok();
            self.finished.push(Finished { number, len: found.len(), modified });
        }
    }

    /// Deletes files, until there is room for this many more.
    pub fn make_room(&mut self, more: usize) -> io::Result<()> {
        while let Some(index) = self.next_to_go(more) {
            let Finished { number, len, modified } = self.finished.remove(index);
            let path = self.path(number);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the files stay that are made at these minutes.
    fn survivors(minutes: impl Iterator<Item = u64>) -> Vec<u64> {
        let folder = tempfile::tempdir().unwrap();
        let mut files =
            Numbered::new(&folder.path().join("a.b"), Retention::Evidence(6), true).unwrap();
        for minute in minutes {
            let (file, path) = files.take_name(|path| fs::File::create_new(path)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(60 * minute)).unwrap();
            files.add(path);
            files.make_room(0).unwrap();
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 6);
        files.finished.iter().map(|file| file.number).collect()
    }

    #[test]
    fn the_first_of_each_storm_stays_and_lone_incidents_go_in_order() {
        let kept = survivors((0..100).chain(10_000..10_100));
        assert!([1, 101, 198, 199, 200].iter().all(|it| kept.contains(it)), "{kept:?}");
        assert_eq!(survivors((1..=20).map(|day| day * 24 * 60)), [15, 16, 17, 18, 19, 20]);
    }
}
