//! The traces in a ZIP or TAR archive.
//!
//! They are copied into one temporary file that has no name, so no path in an archive is ever used.
//! A trace in JSON is translated on the way. A [manifest](super::manifest) gives each its placement.

use super::decode::compression::{self, Codec};
use super::decode::file_kind::{self, Archive};
#[cfg(feature = "cli")]
use super::decode::framing::Json;
use super::decode::framing::{Frames, NESTED_ARCHIVE, Opened};
use super::manifest::{self, Manifest};
use super::merge::{Input, Placement};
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
    placement: Placement,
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

    fn placement(&self) -> Placement {
        self.placement.clone()
    }
}

impl Member {
    /// The translation of a JSON file that is in no archive, and what that left out.
    #[cfg(feature = "cli")]
    pub fn of_json(json: Json<impl Read>) -> Result<(Self, Vec<Warning>)> {
        let (packets, warnings) = json.translate()?;
        let store = Rc::new(tempfile::tempfile().map_err(Error::Read)?);
        Ok((Self::store(&store, "", packets).map_err(Error::Read)?, warnings))
    }

    fn store(store: &Rc<File>, name: &str, mut trace: impl Read) -> io::Result<Self> {
        let start = (&**store).seek(SeekFrom::End(0))?;
        let place = start..start + io::copy(&mut trace, &mut &**store)?;
        Ok(Self {
            name: printable(name),
            store: store.clone(),
            place,
            placement: Placement::default(),
        })
    }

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
    let mut unpacker = Unpacker {
        store,
        members: Vec::new(),
        manifest: None,
        files: 0,
        bytes: 0,
        skips: Skips::default(),
        warnings: Vec::new(),
    };
    let (unpacked, empty) = match kind {
        Archive::Zip => (unpacker.zip(archive), "a ZIP archive with no trace in it"),
        Archive::Tar => (unpacker.tar(archive), "a TAR archive with no trace in it"),
    };
    unpacked?;
    let Unpacker { mut members, manifest, mut skips, mut warnings, .. } = unpacker;
    if members.is_empty() {
        return Err(Error::NotATrace(empty));
    }
    if let Some(manifest) = manifest {
        let placements = manifest.place(&members, &mut skips).map_err(bad_manifest)?;
        members.iter_mut().zip(placements).for_each(|(member, it)| member.placement = it);
    }
    warnings.extend(skips.warnings());
    Ok((members, warnings))
}

struct Unpacker {
    store: Rc<File>,
    members: Vec<Member>,
    manifest: Option<Manifest>,
    files: usize,
    bytes: u64,
    skips: Skips,
    /// Of the traces that were translated.
    warnings: Vec<Warning>,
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
        let needs_a_look = Codec::of_file(head).is_some()
            || Archive::of_file(head).is_some()
            || file_kind::is_json(head);
        if head.is_empty() {
            return Ok(());
        } else if manifest::is_manifest(head) {
            let earlier = self.manifest.replace(Manifest::read(file).map_err(bad_manifest)?);
            return earlier.map_or(Ok(()), |_| Err(bad_manifest("there are two".to_owned())));
        } else if !needs_a_look && file_kind::other_than_trace(head).is_some() {
            self.skips.count(OTHER_FILES);
            return Ok(());
        }

        // Reading on to the end is what checks a ZIP file's checksum.
        let member = Member::store(&self.store, name, file.take(len + 1)).map_err(unreadable)?;
        if member.place.end - member.place.start > len {
            return Err(unreadable("a file is larger than its stated size"));
        }
        match self.translated(&member, name) {
            Ok(translated) => self.members.push(translated.unwrap_or(member)),
            Err(Error::NotATrace(what)) if what != NESTED_ARCHIVE => self.skips.count(OTHER_FILES),
            Err(error) => return Err(member.blame(error)),
        }
        Ok(())
    }

    /// `None` if it is a protobuf trace already.
    fn translated(&mut self, member: &Member, name: &str) -> Result<Option<Member>> {
        match Frames::open(member.open().map_err(Error::Read)?)? {
            Opened::Trace(_) => Ok(None),
            Opened::Archive(..) => Err(Error::NotATrace(NESTED_ARCHIVE)),
            Opened::Json(json) => {
                let (packets, warnings) = json.translate()?;
                self.warnings.extend(warnings);
                Member::store(&self.store, name, packets).map(Some).map_err(Error::Read)
            }
        }
    }
}

const OTHER_FILES: &str = "files in the archive that are not traces";

fn bad_manifest(reason: String) -> Error {
    refusal(format!("the archive's manifest cannot be applied: {}", printable(&reason)))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    refusal(format!("the archive cannot be unpacked: {}", printable(&cause.to_string())))
}

fn refusal(reason: String) -> Error {
    Error::Read(io::Error::new(ErrorKind::InvalidData, reason))
}
