//! The traces in a ZIP or TAR archive.
//!
//! They are copied into one temporary file that has no name, so no path in an archive is ever used.

use super::decode::compression::{self, Codec};
use super::decode::file_kind::{self, Archive};
use super::decode::framing::{Frames, NESTED_ARCHIVE};
use super::merge::Input;
use super::summary::table::printable;
use super::warning::{Skips, Warning};
use crate::vocabulary::error::{Error, Result};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::rc::Rc;

const MAX_FILES: usize = 100_000;
const MAX_UNPACKED_BYTES: u64 = 16 << 30;

/// One trace of an archive.
pub struct Member {
    name: String,
    store: Rc<File>,
    place: Range<u64>,
}

impl Input for Member {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        let mut store = &*self.store;
        store.seek(SeekFrom::Start(self.place.start))?;
        Ok(Box::new(store.take(self.place.end - self.place.start)))
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl Member {
    /// Adds its name to an error.
    pub fn blame(&self, error: Error) -> Error {
        match error {
            Error::Io(cause) => Error::Read(cause),
            error => refusal(format!("{} in the archive: {error}", self.name)),
        }
    }
}

/// Also returns a warning for the files that are no traces.
pub fn unpack(kind: Archive, archive: impl Read) -> Result<(Vec<Member>, Vec<Warning>)> {
    let store = Rc::new(tempfile::tempfile().map_err(Error::Read)?);
    let (members, files, bytes, skips) = Default::default();
    let mut unpacker = Unpacker { store, members, files, bytes, skips };
    let (unpacked, empty) = match kind {
        Archive::Zip => (unpacker.zip(archive), "a ZIP archive with no trace in it"),
        Archive::Tar => (unpacker.tar(archive), "a TAR archive with no trace in it"),
    };
    unpacked?;
    match unpacker.members.is_empty() {
        true => Err(Error::NotATrace(empty)),
        false => Ok((unpacker.members, unpacker.skips.warnings().collect())),
    }
}

struct Unpacker {
    store: Rc<File>,
    members: Vec<Member>,
    files: usize,
    bytes: u64,
    skips: Skips,
}

impl Unpacker {
    fn zip(&mut self, mut archive: impl Read) -> Result<()> {
        // The list of files is at the end, and the source may be a pipe.
        let mut copy = tempfile::tempfile().map_err(Error::Read)?;
        io::copy(&mut archive, &mut copy).map_err(Error::Read)?;
        let mut zip = zip::ZipArchive::new(io::BufReader::new(copy)).map_err(unreadable)?;
        for index in 0..zip.len() {
            self.count(zip.by_index_raw(index).map_err(unreadable)?.size())?;
        }
        (0..zip.len()).try_for_each(|index| {
            let file = zip.by_index(index).map_err(unreadable)?;
            let (name, len) = (String::from_utf8_lossy(file.name_raw()).into_owned(), file.size());
            self.add(&name, len, file)
        })
    }

    fn tar(&mut self, archive: impl Read) -> Result<()> {
        // Raw entries, because the crate would read a long name of any size into memory.
        let (mut tar, mut long_name) = (tar::Archive::new(archive), None);
        for file in tar.entries().map_err(unreadable)?.raw(true) {
            let file = file.map_err(unreadable)?;
            let (kind, len) = (file.header().entry_type(), file.size());
            let name = String::from_utf8_lossy(&file.header().path_bytes()).into_owned();
            self.count(len)?;
            if kind.is_gnu_longname() {
                let name = compression::peek(file, 4096).map_err(unreadable)?;
                long_name =
                    Some(String::from_utf8_lossy(compression::head(&name)).replace('\0', ""));
            } else if let (name, true) = (long_name.take().unwrap_or(name), kind.is_file()) {
                self.add(&name, len, file)?;
            } else if kind.is_gnu_sparse() {
                self.skips.count("sparse files in the archive");
            }
        }
        Ok(())
    }

    fn count(&mut self, len: u64) -> Result<()> {
        (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(len));
        if self.files > MAX_FILES {
            return Err(refusal(format!(
                "the archive has more files than the limit of {MAX_FILES}"
            )));
        } else if self.bytes > MAX_UNPACKED_BYTES {
            let limit = MAX_UNPACKED_BYTES >> 30;
            return Err(refusal(format!(
                "the archive unpacks to more than the limit of {limit} GiB"
            )));
        }
        Ok(())
    }

    fn add(&mut self, name: &str, len: u64, file: impl Read) -> Result<()> {
        let file = compression::peek(file, file_kind::HEAD_BYTES).map_err(unreadable)?;
        let head = compression::head(&file);
        let needs_a_look = Codec::of_file(head).is_some() || Archive::of_file(head).is_some();
        if head.is_empty() {
            return Ok(());
        } else if head.trim_ascii_start().starts_with(br#"{"perfetto_manifest""#) {
            self.skips.count("manifests, whose names and offsets only Perfetto applies");
            return Ok(());
        } else if !needs_a_look && file_kind::other_than_trace(head).is_some() {
            self.skips.count(OTHER_FILES);
            return Ok(());
        }

        let mut store = &*self.store;
        let start = store.seek(SeekFrom::End(0)).map_err(Error::Read)?;
        // Reading on to the end is what checks a ZIP file's checksum.
        let copied = io::copy(&mut file.take(len + 1), &mut store).map_err(unreadable)?;
        if copied > len {
            return Err(unreadable("a file is larger than its stated size"));
        }
        let (name, store) = (printable(name).to_string(), self.store.clone());
        let member = Member { name, store, place: start..start + copied };
        match member.open().map_err(Error::Read).and_then(Frames::new).map(drop) {
            Ok(()) => self.members.push(member),
            Err(Error::NotATrace(what)) if what != NESTED_ARCHIVE => self.skips.count(OTHER_FILES),
            Err(error) => return Err(member.blame(error)),
        }
        Ok(())
    }
}

const OTHER_FILES: &str = "files in the archive that are not protobuf traces";

fn unreadable(cause: impl std::fmt::Display) -> Error {
    refusal(format!("the archive cannot be unpacked: {}", printable(&cause.to_string())))
}

fn refusal(reason: String) -> Error {
    Error::Read(io::Error::new(ErrorKind::InvalidData, reason))
}
