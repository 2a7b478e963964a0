//! Keeps the evidence that lies at a path, when a new trace or dump is to go there.
//!
//! The path always has the newest file. What was there gets a number, in a series that depends on its
//! [`Label`]. Each series has its own limit, so that clean runs never push out a crash.
//!
//! | For `app.ext` | Holds |
//! |---|---|
//! | `app.crash.000001.ext` | Traces that were never finished or hold a panic, and the dumps of panics |
//! | `app.earlier.000001.ext` | The last dumps of earlier rings, and traces from `record` that were partly finished |
//! | `app.child.000001.ext` | The last dumps of forked children, which leave the path to their parent |

use super::label::Label;
use super::numbered::{self, Numbered};
use super::retention::{Retention, Series};
use crate::os::draft::{self, Draft, Replacement};
use crate::os::file::{self, CheckedFile};
use crate::os::{self, links::folder_of};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// How many files of a series stay, unless the program says otherwise.
pub const FILES_KEPT: usize = 10;
/// The same for a series to which a whole pool of workers adds at once, or many runs do.
pub const MANY_FILES_KEPT: usize = 64;
/// Other processes may take the path each time that it has been cleared.
const TRIES_FOR_PATH: usize = 4;

/// Call this before a trace is created at `path`. Returns the permissions that the trace should get.
pub fn make_way(path: &Path) -> io::Result<u32> {
    let Some(name) = draft::final_name(path)?.filter(|name| name.exists()) else {
        return Ok(file::ORDINARY);
    };
    let mode = file::mode_of(&name).unwrap_or(file::ORDINARY);
    let _claim = match file::claim(&name) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(mode),
        claimed => claimed?,
    };
    // A file that is mounted on its own cannot be moved, and must not keep a service from restarting.
    if let Err(error) = move_if_evidence(&name, FILES_KEPT) {
        os::warn(format_args!("cannot keep the earlier trace in {name:?}: {error}"));
    }
    Ok(mode)
}

/// Returns whether it was moved. The caller has claimed it.
fn move_if_evidence(path: &Path, files_kept: usize) -> io::Result<bool> {
    let series = match Label::of(path)? {
        Label::Finished => return Ok(false),
        Label::Unfinished | Label::Panic => "crash",
        Label::LastDump | Label::TriggerDump | Label::PartlyFinished => "earlier",
    };
    add_to_series(path, series, files_kept, |name| draft::rename_unless_taken(path, name))?;
    Ok(true)
}

/// Moves `trace` among the crashes of `path`, and returns its new name.
#[allow(dead_code, reason = "only the command calls it")]
pub fn add_crash(path: &Path, trace: &Path) -> io::Result<PathBuf> {
    add_to_series(path, "crash", FILES_KEPT, |name| draft::rename_unless_taken(trace, name))
}

/// `rename` gives the file a name, unless that is taken. Returns that name.
fn add_to_series(
    path: &Path,
    series: &str,
    files_kept: usize,
    rename: impl FnMut(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let base = numbered::with_word(path, series);
    let mut files = Numbered::new(&base, Retention::Evidence(files_kept), |_| true)?;
    let ((), name) = files.take_name(rename)?;
    files.add(name.clone());
    // The file is safe, even if an old one belongs to another user and cannot be deleted.
    let _ = files.make_room(0);
    Ok(name)
}

/// Where a ring's dump goes at a panic, or at the end.
#[derive(Clone)]
pub struct DumpPath {
    pub path: PathBuf,
    pub files_kept: usize,
    /// Whether the path is that of the process which this one was forked from.
    pub is_parents: bool,
}

impl DumpPath {
    /// The dump takes the place of the files in `replaced`, which are deleted once it is whole. Returns its
    /// name, unless it went to a device or a pipe.
    pub fn write(
        &self,
        label: Label,
        replaced: &mut Series,
        fill: impl FnOnce(&mut CheckedFile) -> io::Result<()>,
    ) -> io::Result<Option<PathBuf>> {
        let Some(path) = draft::final_name(&self.path)? else {
            return fill(Replacement::begin(&self.path, file::ORDINARY)?.file()).map(|()| None);
        };
        file::restore_folder_of(&path)?;
        let mode = file::mode_of(&path).unwrap_or(file::ORDINARY);
        let mut draft = Draft::create(folder_of(&path), mode)?;
        fill(&mut draft.file)?;
        let _ = replaced.make_room(1);
        if !self.is_parents && self.take_path(&draft, &path) {
            return Ok(Some(path));
        }
        let (series, files_kept) = match label {
            Label::Panic => ("crash", self.files_kept),
            _ if self.is_parents => ("child", MANY_FILES_KEPT),
            _ => ("earlier", self.files_kept),
        };
        add_to_series(&path, series, files_kept, |name| draft.name_unless_taken(name)).map(Some)
    }

    /// Returns false if the path stays another file's, such as one that is still being written.
    fn take_path(&self, draft: &Draft, path: &Path) -> bool {
        let clear = || {
            let _claim = file::claim(path)?;
            if move_if_evidence(path, self.files_kept)? { Ok(()) } else { fs::remove_file(path) }
        };
        for _ in 0..TRIES_FOR_PATH {
            if draft.name_unless_taken(path).is_ok() {
                return true;
            }
            if clear().is_err_and(|error| error.kind() != ErrorKind::NotFound) {
                break;
            }
        }
        false
    }
}
