//! Files with numbers in their names, of which only some stay.
//!
//! Several processes may share one series. Each takes a number by creating the file, and none deletes a
//! file that is being written.

use super::retention::{Retention, Series};
use crate::os::{file, links};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// For `app.ext`, the files `app.000001.ext` and so on.
pub struct Numbered {
    base: PathBuf,
    last_number: u64,
    counted: Series,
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
    /// Numbering goes on after the files that are there. Those for which `counts` holds are among the files
    /// that the retention limits.
    pub fn new(
        base: &Path,
        retention: Retention,
        counts: impl Fn(&Path) -> bool,
    ) -> io::Result<Self> {
        base.file_name().ok_or(ErrorKind::IsADirectory)?;
        let mut files =
            Self { base: base.to_owned(), last_number: 0, counted: Series::new(retention) };
        let mut numbers: Vec<u64> = Vec::new();
        links::far_end(files.folder())?;
        for entry in fs::read_dir(files.folder())? {
            numbers.extend(files.number_of(&entry?.path()));
        }
        numbers.sort();
        files.last_number = numbers.last().copied().unwrap_or(0);
        for number in numbers {
            let path = files.path(number);
            if path.is_file() && counts(&path) {
                files.counted.add(number, path);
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
        if let Some(number) = self.number_of(&path) {
            self.counted.add(number, path);
        }
    }

    /// Deletes files, until there is room for this many more.
    pub fn make_room(&mut self, more: usize) -> io::Result<()> {
        self.counted.make_room(more)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, SystemTime};

    /// Which of the files stay that are made at these minutes.
    fn survivors(minutes: impl Iterator<Item = u64>) -> Vec<u64> {
        let folder = tempfile::tempdir().unwrap();
        let mut files =
            Numbered::new(&folder.path().join("a.b"), Retention::Evidence(6), |_| true).unwrap();
        for minute in minutes {
            let (file, path) = files.take_name(|path| fs::File::create_new(path)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(60 * minute)).unwrap();
            files.add(path);
            files.make_room(0).unwrap();
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 6);
        (1..=files.last_number).filter(|&number| files.path(number).exists()).collect()
    }

    #[test]
    fn the_first_of_each_storm_stays_and_lone_incidents_go_in_order() {
        let kept = survivors((0..100).chain(10_000..10_100));
        assert!([1, 101, 198, 199, 200].iter().all(|it| kept.contains(it)), "{kept:?}");
        assert_eq!(survivors((1..=20).map(|day| day * 24 * 60)), [15, 16, 17, 18, 19, 20]);
    }
}
