//! A folder in which a process of any user can create a file, but only if it was told the path.
//!
//! It is really two: the inner folder has a name that cannot be guessed, and other users can list neither.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

const PREFIX: &str = "trackevent-pieces-";

/// It is removed when it is dropped, unless it is kept.
pub struct DropBox {
    pub outer: PathBuf,
    pub inner: PathBuf,
    pub is_kept: bool,
}

impl DropBox {
    pub fn new(parent: &Path) -> io::Result<Self> {
        let outer = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?.keep();
        let inner = outer.join(format!("{:016x}", crate::os::random()));
        let new = Self { outer, inner, is_kept: false };
        set_mode(&new.outer, 0o711);
        fs::create_dir(&new.inner)?;
        set_mode(&new.inner, 0o1733);
        Ok(new)
    }

    /// The one at `outer`, if that is one and this user has made it. It starts out as kept.
    pub fn open(outer: PathBuf) -> Option<Self> {
        let has_name = outer.file_name()?.to_str()?.starts_with(PREFIX);
        if !has_name || !outer.symlink_metadata().is_ok_and(|it| it.is_dir() && is_own(&it)) {
            return None;
        }
        let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|it| it.is_dir());
        let inner = outer.read_dir().ok()?.flatten().find(is_folder)?.path();
        Some(Self { outer, inner, is_kept: true })
    }
}

impl Drop for DropBox {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = fs::remove_dir_all(&self.outer);
        }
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

#[cfg(unix)]
fn is_own(folder: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(folder) == crate::os::user::own_user()
}

#[cfg(not(unix))]
fn is_own(_: &fs::Metadata) -> bool {
    true
}
