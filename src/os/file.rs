//! Trace files: creating one without emptying another recording's, and noticing when one is lost.

use super::signals::without_write_signals;
use std::fs::{File, Metadata, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::mem::ManuallyDrop;
use std::path::Path;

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
        let reason = match self.metadata_if_ours() {
            None => "the program has closed the file's descriptor",
            Some(now) if self.identity.has_name && !Identity::of(&now).has_name => {
                "the file has been deleted"
            }
            Some(now) if now.is_file() && now.len() < self.len => "the file has been truncated",
            Some(_) => return Ok(&self.file),
        };
        Err(io::Error::other(reason))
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

fn claim(path: &Path) -> io::Result<Claim> {
    // Windows' locks would keep readers out too.
    let open_again = || CheckedFile::new(File::options().write(true).open(path)?);
    let claim = Claim(cfg!(unix).then(open_again).transpose()?);
    if let Some(Err(TryLockError::WouldBlock)) = claim.0.as_ref().map(|it| it.file.try_lock()) {
        let reason = "another recording is writing to this file";
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, reason));
    }
    Ok(claim)
}

/// Creates or empties `path`, unless it is claimed: emptying a mapped file kills its writer.
pub fn create(path: &Path) -> io::Result<(File, Claim)> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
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

/// A file that gets its name only when it is whole. A device, a pipe or a link is written in place.
#[cfg(feature = "record")]
pub struct Draft<'a> {
    pub file: CheckedFile,
    path: &'a Path,
    /// Where it is meanwhile.
    temporary: Option<std::path::PathBuf>,
    _claim: Claim,
}

#[cfg(feature = "record")]
impl<'a> Draft<'a> {
    pub fn create(path: &'a Path) -> io::Result<Self> {
        let existing = path.symlink_metadata().ok();
        if existing.as_ref().is_some_and(|it| !it.is_file()) {
            let (file, _claim) = create(path)?;
            return Ok(Self { file: CheckedFile::new(file)?, path, temporary: None, _claim });
        }
        let _claim = existing.as_ref().map_or(Ok(Claim(None)), |_| claim(path))?;
        let temporary = path.with_file_name(format!(".trackevent-{:x}", super::random()));
        let draft = Self {
            file: CheckedFile::new(File::create_new(&temporary)?)?,
            path,
            temporary: Some(temporary),
            _claim,
        };
        existing.map(|it| draft.file.get()?.set_permissions(it.permissions())).transpose()?;
        Ok(draft)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.temporary.as_ref().map(|it| std::fs::rename(it, self.path)).transpose()?;
        self.temporary = None;
        Ok(())
    }
}

#[cfg(feature = "record")]
impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _ = self.temporary.as_ref().map(std::fs::remove_file);
    }
}
