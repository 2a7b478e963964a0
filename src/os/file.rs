//! Trace files: creating one without emptying another recording's, and noticing when one is lost.

use super::links;
use super::signals::without_write_signals;
use std::fs::{File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::mem::ManuallyDrop;
use std::path::Path;

/// Permissions for a new file, from which the umask takes its part.
pub const ORDINARY: u32 = 0o666;
#[cfg(any(unix, feature = "record", feature = "cli"))]
pub const PRIVATE: u32 = 0o600;

/// What others have done to a file that we were writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    #[error("the program has closed the file's descriptor")]
    Closed,
    #[error("the file has been deleted")]
    Deleted,
    #[error("the file has been truncated")]
    Truncated,
}

impl Loss {
    /// The cause of an error from a [`CheckedFile`], if it is one of these.
    #[cfg(feature = "record")]
    pub fn of(error: &io::Error) -> Option<Self> {
        error.get_ref()?.downcast_ref().copied()
    }
}

/// Tells a file from all others that exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Identity {
    device: u64,
    number: u64,
    /// A file has none once it is deleted.
    has_name: bool,
}

impl Identity {
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { device: metadata.dev(), number: metadata.ino(), has_name: metadata.nlink() > 0 }
    }

    /// Other systems' programs do not close handles that they know nothing of.
    #[cfg(not(unix))]
    fn of(_: &Metadata) -> Self {
        Self { device: 0, number: 0, has_name: true }
    }

    fn is_same_file(self, other: Self) -> bool {
        (self.device, self.number) == (other.device, other.number)
    }
}

/// A file that we opened, in a program that may close every descriptor as daemons do. The number may
/// then mean one of the program's own files, so this checks before each use, and before closing.
#[derive(Debug)]
pub struct CheckedFile {
    file: ManuallyDrop<File>,
    identity: Identity,
    /// Where the next write goes. The file has to be this long at least.
    len: u64,
}

impl CheckedFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            identity: Identity::of(&file.metadata()?),
            file: ManuallyDrop::new(file),
            len: 0,
        })
    }

    /// The file, unless it is no longer ours or has lost what was written.
    pub fn get(&self) -> io::Result<&File> {
        let loss = match self.metadata_if_ours() {
            None => Loss::Closed,
            Some(now) if self.identity.has_name && !Identity::of(&now).has_name => Loss::Deleted,
            Some(now) if now.is_file() && now.len() < self.len => Loss::Truncated,
            Some(_) => return Ok(&self.file),
        };
        Err(io::Error::other(loss))
    }

    /// The file and its present metadata, for reading it, unless it is no longer ours.
    #[cfg(has_profiler)]
    pub fn even_if_deleted(&self) -> Option<(&File, Metadata)> {
        Some((&self.file, self.metadata_if_ours()?))
    }

    fn metadata_if_ours(&self) -> Option<Metadata> {
        self.file.metadata().ok().filter(|now| Identity::of(now).is_same_file(self.identity))
    }
}

/// The number that it had, whatever that means by now.
#[cfg(unix)]
impl std::os::fd::AsRawFd for CheckedFile {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.file.as_raw_fd()
    }
}

impl Write for CheckedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = without_write_signals(|| self.get()?.write(bytes))?;
        self.len += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.get().map(drop)
    }
}

impl Seek for CheckedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.len = self.get()?.seek(to)?;
        Ok(self.len)
    }
}

impl Drop for CheckedFile {
    fn drop(&mut self) {
        if self.metadata_if_ours().is_some() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Marks a file as in use until it is dropped. It has a descriptor of its own.
#[derive(Debug)]
pub struct Claim(Option<CheckedFile>);

impl Claim {
    /// Keeps forked children from holding the claim, should they outlive this process.
    pub fn keep_from_children(&self) {
        #[cfg(unix)]
        if let Some(claim) = &self.0 {
            super::inherited::close_in_children(claim);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let Some(claim) = &self.0 else { return };
        #[cfg(unix)]
        super::inherited::forget(claim);
        if claim.metadata_if_ours().is_some() {
            // Closing is not enough while a child, on its way to `exec`, has a copy.
            let _ = claim.file.unlock();
        }
    }
}

/// Claims the regular file at `path`, or fails with [`io::ErrorKind::ResourceBusy`].
pub fn claim(path: &Path) -> io::Result<Claim> {
    if cfg!(not(unix)) {
        // Windows' locks would keep readers out too.
        return Ok(Claim(None));
    }
    let file = CheckedFile::new(File::options().write(true).open(path)?)?;
    let is_locked = matches!(file.file.try_lock(), Err(TryLockError::WouldBlock));
    // Whoever held it until just now may have moved it away.
    if is_locked || !Identity::of(&path.metadata()?).is_same_file(file.identity) {
        let reason = "another recording is writing to this file";
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, reason));
    }
    Ok(Claim(Some(file)))
}

/// Whether `path` is a file that some process is writing.
#[cfg(feature = "record")]
pub fn is_claimed(path: &Path) -> bool {
    let is_locked = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    cfg!(unix) && path.is_file() && File::open(path).is_ok_and(is_locked)
}

/// For writing, and for creating with these permissions.
pub fn options(#[cfg_attr(not(unix), expect(unused_variables))] mode: u32) -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    options.write(true);
    options
}

/// The permissions of the file at `path`, if there is one and the system has them.
#[cfg(any(feature = "record", feature = "cli"))]
pub fn mode_of(#[cfg_attr(not(unix), expect(unused_variables))] path: &Path) -> Option<u32> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::MetadataExt::mode(&path.metadata().ok()?) & 0o777);
    #[cfg(not(unix))]
    None
}

/// Creates or empties `path`, unless it is claimed: emptying a mapped file kills its writer.
pub fn create(path: &Path) -> io::Result<(File, Claim)> {
    create_with(path, options(ORDINARY))
}

/// As [`create`], with the caller's [`options`].
pub fn create_with(path: &Path, mut options: OpenOptions) -> io::Result<(File, Claim)> {
    let end = links::far_end(path)?;
    #[cfg(unix)]
    if let Some(end) = &end {
        use std::os::unix::fs::OpenOptionsExt;
        // A link that has appeared since has not been checked.
        options.custom_flags(libc::O_NOFOLLOW);
        if is_for_owner_alone(links::folder_of(end)) {
            options.mode(PRIVATE);
        }
    }
    let path = end.as_deref().unwrap_or(path);
    let file = options.create(true).truncate(false).open(path)?;
    if !file.metadata()?.is_file() {
        return Ok((file, Claim(None)));
    }
    let claim = claim(path)?;
    // Emptying an empty file would make ext4 write all that follows to disk when it is closed.
    if file.metadata()?.len() > 0 {
        file.set_len(0)?;
    }
    Ok((file, claim))
}

/// Others can put files in such a folder but cannot list it, as in that of `trackevent record`. What we put
/// there is private, provided that the folder's owner can then still read it.
#[cfg(unix)]
fn is_for_owner_alone(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let readers: [u32; 2] = [0, super::user::own_user()];
    folder.metadata().is_ok_and(|it| it.mode() & 0o006 == 0o002 && readers.contains(&it.uid()))
}

/// Makes the folder for `path` again, should it have been deleted, as old temporary folders are. Its
/// permissions are not known, so it is private.
#[cfg(feature = "record")]
pub fn restore_folder_of(path: &Path) -> io::Result<()> {
    let folder = links::folder_of(path);
    links::far_end(folder)?;
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
