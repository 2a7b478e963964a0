//! Files that get their name only when they are whole.
//!
//! On Linux such a file has no name at all until then, so nothing is left however the process ends. Where
//! the system or the file system cannot do that, it has a hidden name, and is locked. A process that is killed
//! leaves it there unlocked, and the next one to write a draft in that folder removes it.

use super::file::{self, CheckedFile, Claim};
use super::links::{self, folder_of};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

/// A draft's name is this and a random number in hexadecimal.
const PREFIX: &str = ".trackevent-";
/// With fewer, a name could be a word of the user's.
const MIN_DIGITS: usize = 12;

/// A file that is being written. It is removed if it is dropped before it has a real name.
pub struct Draft {
    pub file: CheckedFile,
    /// `None` while it has no name at all.
    hidden: Option<PathBuf>,
}

fn hidden_name_in(folder: &Path) -> PathBuf {
    folder.join(format!("{PREFIX}{:016x}", super::random()))
}

impl Draft {
    /// `mode` has the permissions that it gets, less the umask.
    pub fn create(folder: &Path, mode: u32) -> io::Result<Self> {
        remove_abandoned(folder);
        match nameless::create(folder, mode) {
            Some(file) => Ok(Self { file: CheckedFile::new(file)?, hidden: None }),
            None => Self::create_hidden(folder, mode),
        }
    }

    fn create_hidden(folder: &Path, mode: u32) -> io::Result<Self> {
        loop {
            let hidden = hidden_name_in(folder);
            let file = file::options(mode).create_new(true).open(&hidden)?;
            let is_being_removed = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
            // Until it was locked, another process could take it for abandoned.
            if !is_being_removed && hidden.exists() {
                return Ok(Self { file: CheckedFile::new(file)?, hidden: Some(hidden) });
            }
        }
    }

    /// Gives it its name, or fails with [`io::ErrorKind::AlreadyExists`].
    pub fn name_unless_taken(&self, path: &Path) -> io::Result<()> {
        match &self.hidden {
            Some(hidden) => rename_unless_taken(hidden, path),
            None => nameless::link(self.file.get()?, path),
        }
    }

    /// Gives it its name, in place of any file that has it.
    fn take_name(&mut self, path: &Path) -> io::Result<()> {
        if let Some(hidden) = &self.hidden {
            return fs::rename(hidden, path);
        }
        // Only a rename replaces a file in one step, and that needs a name to start from.
        let hidden = hidden_name_in(folder_of(path));
        let _ = self.file.get()?.try_lock();
        self.name_unless_taken(&hidden)?;
        fs::rename(self.hidden.insert(hidden), path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(hidden) = &self.hidden {
            // Closing would not unlock it while a forked child has a copy of the descriptor.
            let _ = self.file.get().map(File::unlock);
            let _ = fs::remove_file(hidden);
        }
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::{ffi::OsStrExt, fs::OpenOptionsExt};
    use std::path::Path;

    /// An ordinary user can give the file a name only by way of this path.
    fn path_in_proc(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path, mode: u32) -> Option<File> {
        let file = super::file::options(mode).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
        Path::new(&path_in_proc(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        let (from, to) =
            (CString::new(path_in_proc(file))?, CString::new(path.as_os_str().as_bytes())?);
        let here = libc::AT_FDCWD;
        // SAFETY: both paths are live, and end in a zero.
        match unsafe {
            libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::{fs::File, io, path::Path};

    pub fn create(_: &Path, _: u32) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

fn remove_abandoned(folder: &Path) {
    let is_draft = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let digits = name.to_str().and_then(|name| name.strip_prefix(PREFIX)).unwrap_or_default();
        digits.len() >= MIN_DIGITS
            && u64::from_str_radix(digits, 16).is_ok()
            && entry.file_type().is_ok_and(|kind| kind.is_file())
    };
    for entry in folder.read_dir().into_iter().flatten().flatten().filter(is_draft) {
        if let Ok(draft) = File::open(entry.path())
            && draft.try_lock_shared().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Fails with [`io::ErrorKind::AlreadyExists`] if `to` exists, even if another process has only just made it.
pub fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Ok(()) => fs::remove_file(from).inspect_err(|_| _ = fs::remove_file(to)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(error),
        // FAT has no hard links, and Android forbids them. There the check is a step of its own.
        Err(_) if to.symlink_metadata().is_ok() => Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => fs::rename(from, to),
    }
}

/// The name that a draft for `path` would get: through a link, that of the file at the far end. `None` for
/// a device or a pipe, which can only be written in place.
pub fn final_name(path: &Path) -> io::Result<Option<PathBuf>> {
    let end = links::far_end(path)?;
    match path.metadata() {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => Ok(None),
        _ => Ok(end),
    }
}

/// For a file that is written much later, when it would be too late to learn that it has nowhere to go.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match final_name(path)? {
        Some(name) => Draft::create(folder_of(&name), file::PRIVATE).map(drop),
        None => Ok(()),
    }
}

/// What is to take the place of the file at a path, whole or not at all.
pub enum Replacement {
    /// The claim is on the old file, which no recording may be writing.
    Drafted {
        draft: Draft,
        name: PathBuf,
        _claim: Option<Claim>,
    },
    InPlace {
        file: CheckedFile,
        _claim: Claim,
    },
}

impl Replacement {
    /// The new file has the permissions of the old, but none beyond `most_permitted`.
    pub fn begin(path: &Path, most_permitted: u32) -> io::Result<Self> {
        let Some(name) = final_name(path)? else {
            let (file, _claim) = file::create(path)?;
            return Ok(Self::InPlace { file: CheckedFile::new(file)?, _claim });
        };
        let _claim = match file::claim(&name) {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => return Err(error),
            claimed => claimed.ok(),
        };
        let old_mode = file::mode_of(&name).map(|mode| mode & most_permitted);
        let draft = Draft::create(folder_of(&name), old_mode.unwrap_or(most_permitted))?;
        #[cfg(unix)]
        if let Some(mode) = old_mode {
            // The umask may have taken some away.
            draft
                .file
                .get()?
                .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        }
        Ok(Self::Drafted { draft, name, _claim })
    }

    pub fn file(&mut self) -> &mut CheckedFile {
        match self {
            Self::Drafted { draft: Draft { file, .. }, .. } | Self::InPlace { file, .. } => file,
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        match &mut self {
            Self::Drafted { draft, name, .. } => draft.take_name(name),
            Self::InPlace { .. } => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_draft_of_either_kind_replaces_a_file_only_when_asked_and_leaves_nothing_else() {
        for create in [Draft::create, Draft::create_hidden] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("trace");
            let draft = |text: &str| {
                let mut draft = create(folder.path(), file::ORDINARY).unwrap();
                draft.file.write_all(text.as_bytes()).unwrap();
                draft
            };
            let (first, mut second, dropped) = (draft("first"), draft("second"), draft("dropped"));
            remove_abandoned(folder.path());
            first.name_unless_taken(&path).unwrap();
            let refusal = second.name_unless_taken(&path).unwrap_err();
            assert_eq!(refusal.kind(), io::ErrorKind::AlreadyExists);
            assert_eq!(fs::read(&path).unwrap(), b"first");
            second.take_name(&path).unwrap();
            drop(dropped);
            assert_eq!(fs::read(&path).unwrap(), b"second");
            assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        }
    }
}
