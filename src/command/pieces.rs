//! The files that the processes under `trackevent record` write, one each, until they are merged.
//!
//! They lie beside the output, since that disk has to hold the trace anyway. A process that cannot write
//! there, as after it has changed its user, falls back on a second folder among the temporary files.

use crate::encoding::marks;
use crate::read::{Data, Reader};
use crate::writer::TraceWriter;
use anyhow::Result;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// The library fills in the pid and a random word.
const PIECE_NAME: &str = "%p.%{random}.perfetto-trace";
/// Why a piece can be empty.
const NEVER_STARTED: &str = "a process could not write its trace, or was killed as it began to";

/// The folders, which are removed when this is dropped.
pub struct Pieces {
    main: DropBox,
    fallback: Option<DropBox>,
}

/// What the processes have left.
#[derive(Default)]
pub struct Found {
    /// The files to merge. They mark each place where events are missing.
    pub traces: Vec<PathBuf>,
    /// How many processes were still recording.
    pub still_running: usize,
    /// Why events are missing, with each reason once.
    pub losses: Vec<String>,
}

impl Pieces {
    pub fn for_output(output: &Path) -> io::Result<Self> {
        let temporary = DropBox::new(&std::env::temp_dir());
        if output.metadata().is_ok_and(|it| !it.is_file()) {
            // A pipe or a device has no disk beside it.
            return Ok(Self { main: temporary?, fallback: None });
        }
        let output = fs::canonicalize(output).or_else(|_| std::path::absolute(output))?;
        let main = DropBox::new(output.parent().unwrap_or(&output))?;
        Ok(Self { main, fallback: temporary.ok() })
    }

    /// The variables that send a program's traces here.
    pub fn variables(&self) -> [(&'static str, PathBuf); 2] {
        let fallback = self.fallback.as_ref().unwrap_or(&self.main);
        [
            ("TRACKEVENT", self.main.inner.join(PIECE_NAME)),
            ("TRACKEVENT_FALLBACK", fallback.inner.join(PIECE_NAME)),
        ]
    }

    /// Where the profile goes that is taken from outside. It is then found as one more piece.
    pub fn profile_path(&self) -> PathBuf {
        self.main.inner.join("profile.perfetto-trace")
    }

    pub fn find(&self) -> Result<Found> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for folder in std::iter::once(&self.main).chain(&self.fallback) {
            for entry in folder.inner.read_dir()? {
                paths.push(entry?.path());
            }
        }
        let mut found = Found::default();
        // What is missing, where no piece says so itself.
        let mut unmarked: Vec<&str> = Vec::new();
        for mut path in paths {
            let file = File::open(&path)?;
            let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
            if is_running {
                found.still_running += 1;
                unmarked.push("a process was still running when the trace was made");
            }
            if file.metadata()?.len() == 0 {
                if !is_running {
                    unmarked.push(NEVER_STARTED);
                    found.losses.push(NEVER_STARTED.to_owned());
                }
                continue;
            }
            if is_running {
                // A durable file also grows in its middle, so each pass of the merge would see another.
                let copy = path.with_extension("copy");
                fs::copy(&path, &copy)?;
                path = copy;
            }
            found.losses.extend(why_it_stopped(&path));
            found.traces.push(path);
        }
        if !unmarked.is_empty() {
            found.traces.push(self.write_marks(&unmarked)?);
        }
        found.losses.sort();
        found.losses.dedup();
        Ok(found)
    }

    fn write_marks(&self, reasons: &[&str]) -> Result<PathBuf> {
        let path = self.main.inner.join("marks.perfetto-trace");
        let mut trace = TraceWriter::create(&path)?;
        for reason in reasons {
            trace.instant(marks::CATEGORY, marks::STOPPED).arg("reason", reason).emit()?;
        }
        trace.finish()?;
        Ok(path)
    }

    /// Leaves the folders that have pieces where they are, and returns them.
    pub fn keep(self) -> Vec<PathBuf> {
        let mut kept: Vec<PathBuf> = Vec::new();
        for DropBox { outer, inner } in std::iter::once(self.main).chain(self.fallback) {
            if inner.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
                let _ = outer.keep();
                kept.push(inner);
            }
        }
        kept
    }
}

/// A durable file that could not grow says so in its first event, for which it has kept room.
fn why_it_stopped(piece: &Path) -> Option<String> {
    let first = Reader::open(piece).ok()?.next()?.ok()?;
    let is_mark = first.category() == marks::CATEGORY && first.name() == marks::STOPPED;
    match first.annotation("reason") {
        Some(Data::Text(reason)) if is_mark => Some(reason.to_string()),
        _ => None,
    }
}

/// A folder in which a process of any user can create a file, but only if it was told the path: the
/// inner folder has a name that cannot be guessed, and other users can list neither folder.
struct DropBox {
    outer: TempDir,
    inner: PathBuf,
}

impl DropBox {
    fn new(parent: &Path) -> io::Result<Self> {
        let outer = tempfile::Builder::new().prefix("trackevent-pieces-").tempdir_in(parent)?;
        let inner = outer.path().join(format!("{:016x}", crate::os::random()));
        set_mode(outer.path(), 0o711);
        fs::create_dir(&inner)?;
        set_mode(&inner, 0o1733);
        Ok(Self { outer, inner })
    }
}

/// A file system without modes, such as FAT, refuses this and has nothing to protect.
#[cfg(unix)]
fn set_mode(folder: &Path, mode: u32) {
    use std::os::unix::fs::PermissionsExt;
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(mode));
}

#[cfg(not(unix))]
fn set_mode(_: &Path, _: u32) {}
