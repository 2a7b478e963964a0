//! Files with numbers in their names, of which only the newest stay.

use std::collections::VecDeque;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Tells a file that we wrote from one that has taken its name.
type Fingerprint = (u64, Option<SystemTime>);

fn fingerprint(metadata: Metadata) -> Fingerprint {
    (metadata.len(), metadata.modified().ok())
}

/// For `app.ext`, the files `app.000001.ext` and so on.
pub struct Numbered {
    base: PathBuf,
    last_number: u64,
    files_kept: usize,
    /// Oldest first.
    finished: VecDeque<(PathBuf, Fingerprint)>,
}

impl Numbered {
    /// Numbering goes on after the files that are there.
    pub fn new(base: &Path, files_kept: usize, counts_earlier_files: bool) -> io::Result<Self> {
        let mut files =
            Self { base: base.to_owned(), last_number: 0, files_kept, finished: VecDeque::new() };
        let mut numbers = Vec::new();
        for entry in fs::read_dir(base.parent().ok_or(io::ErrorKind::IsADirectory)?)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let mut candidates =
                name.split('.').filter_map(|part| part.parse::<u32>().ok().map(u64::from));
            numbers.extend(candidates.find(|&number| files.path(number) == path));
        }
        numbers.sort();
        files.last_number = numbers.last().copied().unwrap_or(0);
        numbers
            .into_iter()
            .filter(|_| counts_earlier_files)
            .for_each(|number| files.add(files.path(number)));
        Ok(files)
    }

    fn path(&self, number: u64) -> PathBuf {
        let mut name = self.base.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".{number:06}"));
        if let Some(extension) = self.base.extension() {
            name.extend([".".as_ref(), extension]);
        }
        self.base.with_file_name(name)
    }

    /// The first that no file has.
    pub fn next_path(&mut self) -> PathBuf {
        while self.path(self.last_number + 1).symlink_metadata().is_ok() {
            self.last_number += 1;
        }
        self.path(self.last_number + 1)
    }

    /// Takes a file that will not change any more.
    pub fn add(&mut self, path: PathBuf) {
        if let Some(found) = path.symlink_metadata().ok().filter(Metadata::is_file) {
            self.finished.push_back((path, fingerprint(found)));
        }
    }

    /// Deletes the oldest, until there is room for this many more.
    pub fn make_room(&mut self, files: usize) -> io::Result<()> {
        // A deleted file's number must not come again.
        self.next_path();
        while self.finished.len() + files > self.files_kept
            && let Some((oldest, ours)) = self.finished.pop_front()
        {
            if fs::symlink_metadata(&oldest).is_ok_and(|found| fingerprint(found) == ours) {
                fs::remove_file(oldest)?;
            }
        }
        Ok(())
    }
}
