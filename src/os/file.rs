//! Creates trace files without emptying one that a recording still writes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// Marks a file as in use until it is dropped.
#[derive(Debug)]
pub struct Claim(Option<File>);

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing is not enough while a child process still has a copy of the descriptor.
        if let Some(file) = &self.0 {
            let _ = file.unlock();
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
    file.set_len(0)?;
    Ok((file, claim))
}
