//! Creates trace files without emptying one that a recording still writes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// Marks a file as in use until it is dropped. It has a descriptor of its own.
#[derive(Debug)]
pub struct Claim(Option<File>);

impl Claim {
    /// Keeps forked children from holding the claim, should they outlive this process. Only one
    /// claim at a time can ask for this.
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
    static DESCRIPTOR: AtomicI32 = AtomicI32::new(NONE);

    pub fn close_in_children(file: &File) {
        extern "C" fn close() {
            let descriptor = DESCRIPTOR.swap(NONE, SeqCst);
            if descriptor != NONE {
                // SAFETY: the claim that owns it belongs to a thread that the child does not have.
                unsafe { libc::close(descriptor) };
            }
        }
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHING.swap(true, SeqCst) {
            crate::os::in_forked_child(close);
        }
        DESCRIPTOR.store(file.as_raw_fd(), SeqCst);
    }

    pub fn forget(file: &File) {
        let _ = DESCRIPTOR.compare_exchange(file.as_raw_fd(), NONE, SeqCst, SeqCst);
    }
}
