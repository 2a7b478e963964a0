//! Creates trace files without emptying one that a recording still writes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// Marks a file as in use until it is dropped. It has a descriptor of its own.
#[derive(Debug)]
pub struct Claim(Option<File>);

impl Claim {
    /// Keeps forked children from holding the claim, should they outlive this process.
    pub fn keep_from_children(&self) {
        #[cfg(unix)]
        if let Some(file) = &self.0 {
            inherited::close_in_children(file);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(file) = &self.0 {
            // Closing is not enough while a child, on its way to `exec`, has a copy.
            let _ = file.unlock();
            #[cfg(unix)]
            inherited::forget(file);
        }
    }
}

/// Creates or empties `path`, unless it is claimed: emptying a mapped file kills its writer.
pub fn create(path: &Path) -> io::Result<(File, Claim)> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    if !file.metadata()?.is_file() {
        return Ok((file, Claim(None)));
    }
    // Windows' locks would keep readers out too.
    let claim = Claim(cfg!(unix).then(|| File::options().write(true).open(path)).transpose()?);
    if let Some(Err(TryLockError::WouldBlock)) = claim.0.as_ref().map(File::try_lock) {
        let reason = "another recording is writing to this file";
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, reason));
    }
    // Emptying an empty file would make ext4 write all that follows to disk when it is closed.
    if file.metadata()?.len() > 0 {
        file.set_len(0)?;
    }
    Ok((file, claim))
}

#[cfg(unix)]
mod inherited {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

    const NONE: i32 = -1;
    /// One for each recording. A stalled one may keep its place after its end, hence the spare ones.
    static DESCRIPTORS: [AtomicI32; 32] = [const { AtomicI32::new(NONE) }; 32];

    pub fn close_in_children(file: &File) {
        extern "C" fn close() {
            let descriptors = DESCRIPTORS.iter().map(|place| place.swap(NONE, SeqCst));
            for descriptor in descriptors.filter(|&descriptor| descriptor != NONE) {
                // SAFETY: the claim that owns it belongs to a thread that the child does not have.
                unsafe { libc::close(descriptor) };
            }
        }
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHING.swap(true, SeqCst) {
            crate::os::in_forked_child(close);
        }
        replace(NONE, file.as_raw_fd());
    }

    pub fn forget(file: &File) {
        replace(file.as_raw_fd(), NONE);
    }

    fn replace(old: i32, new: i32) {
        DESCRIPTORS.iter().any(|place| place.compare_exchange(old, new, SeqCst, SeqCst).is_ok());
    }
}
