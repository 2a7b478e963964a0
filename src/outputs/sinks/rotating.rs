//! Numbered files of a capped size, each of which opens alone.

use super::codec::Codec;
use super::resume::ResumeState;
use super::sink::Sink;
use crate::os::file::CheckedFile;
use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub struct Rotating {
    names: Names,
    current: Current,
    /// Oldest first.
    finished: VecDeque<(PathBuf, Fingerprint)>,
    bytes_per_file: u64,
    files_kept: usize,
    header: Vec<u8>,
    codec: Codec,
    written: ResumeState,
}

struct Current {
    file: CheckedFile,
    path: PathBuf,
    len: u64,
    /// The sequences that have packets in this file.
    sequences: BTreeSet<u64>,
}

impl Current {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        self.file.write_all(bytes)
    }
}

/// Tells a file that we wrote from one that has taken its name.
type Fingerprint = (u64, Option<SystemTime>);

fn fingerprint(metadata: Metadata) -> Fingerprint {
    (metadata.len(), metadata.modified().ok())
}

impl Rotating {
    pub fn create(
        path: &Path,
        bytes_per_file: u64,
        files_kept: usize,
        header: Vec<u8>,
        codec: Codec,
    ) -> io::Result<Self> {
        let mut names = Names::after_existing(path)?;
        let mut current = names.create_next()?;
        current.append(&header)?;
        let (finished, written) = Default::default();
        Ok(Self { names, current, finished, bytes_per_file, files_kept, header, codec, written })
    }

    fn rotate(&mut self) -> io::Result<()> {
        self.finished.push_back((
            self.current.path.clone(),
            fingerprint(self.current.file.get()?.metadata()?),
        ));
        if self.finished.len() >= self.files_kept
            && let Some((oldest, ours)) = self.finished.pop_front()
            && fs::symlink_metadata(&oldest).is_ok_and(|found| fingerprint(found) == ours)
        {
            fs::remove_file(oldest)?;
        }
        let mut open_slices = Vec::new();
        self.written.write_open_slices(&mut open_slices);
        let start = [&*self.header, &*self.codec.encode(&open_slices)?].concat();
        self.current = self.names.create_next()?;
        self.current.append(&start)
    }

    /// Appends the packets if they fit, or if no other file could do better.
    fn try_append(&mut self, sequence: u64, packets: &[u8]) -> io::Result<bool> {
        let mut resumed = Vec::new();
        let bytes = if self.current.sequences.contains(&sequence) {
            self.codec.encode(packets)?
        } else {
            self.written.write_resumption(sequence, &mut resumed);
            resumed.extend(packets);
            self.codec.encode(&resumed)?
        };
        if self.current.len + bytes.len() as u64 > self.bytes_per_file
            && !self.current.sequences.is_empty()
        {
            return Ok(false);
        }
        self.current.sequences.insert(sequence);
        self.current.append(&bytes).map(|()| true)
    }
}

impl Sink for Rotating {
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        while !self.try_append(sequence, packets)? {
            self.rotate()?;
        }
        self.written.follow(sequence, packets);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.current.file.flush()
    }

    fn sequence_ended(&mut self, sequence: u64) {
        self.written.forget(sequence);
    }
}

/// For `app.ext`, the names `app.000001.ext` and so on.
struct Names {
    base: PathBuf,
    last_number: u64,
}

impl Names {
    fn after_existing(base: &Path) -> io::Result<Self> {
        let mut names = Self { base: base.to_owned(), last_number: 0 };
        for entry in fs::read_dir(base.parent().ok_or(io::ErrorKind::IsADirectory)?)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let numbers =
                name.split('.').filter_map(|part| part.parse::<u32>().ok().map(u64::from));
            let number = numbers.into_iter().find(|&number| names.path(number) == path);
            names.last_number = names.last_number.max(number.unwrap_or(0));
        }
        Ok(names)
    }

    fn path(&self, number: u64) -> PathBuf {
        let mut name = self.base.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".{number:06}"));
        if let Some(extension) = self.base.extension() {
            name.extend([".".as_ref(), extension]);
        }
        self.base.with_file_name(name)
    }

    fn create_next(&mut self) -> io::Result<Current> {
        loop {
            self.last_number += 1;
            let path = self.path(self.last_number);
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => {
                    return Ok(Current {
                        file: CheckedFile::new(file?)?,
                        path,
                        len: 0,
                        sequences: BTreeSet::new(),
                    });
                }
            }
        }
    }
}
