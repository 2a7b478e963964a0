//! Memory that another process can write to at any moment, so nothing in it can be trusted.

use super::mapping::Mapping;
use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU32;

pub struct SharedMemory(Mapping);

impl SharedMemory {
    /// Maps the whole file.
    pub fn new(file: &File, max_bytes: usize) -> io::Result<Self> {
        let len = usize::try_from(file.metadata()?.len())
            .ok()
            .filter(|len| (1..=max_bytes).contains(len));
        let len =
            len.ok_or_else(|| io::Error::other("the shared memory has an impossible size"))?;
        Mapping::new(file, 0, len).map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[track_caller]
    pub fn word(&self, offset: usize) -> &AtomicU32 {
        assert!(offset.is_multiple_of(4) && offset + 4 <= self.len());
        // SAFETY: the place is aligned and mapped, and any bytes are a number.
        unsafe { self.0.start().add(offset).cast().as_ref() }
    }

    #[track_caller]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.len());
        // SAFETY: the range is mapped, and we never read these bytes back.
        unsafe {
            self.0
                .start()
                .add(offset)
                .as_ptr()
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }
}

/// Touching a mapping beyond the end of its file is a SIGBUS.
#[cfg(has_daemon)]
pub fn can_shrink(file: &File) -> bool {
    // SAFETY: the call only asks.
    let seals = unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(file), libc::F_GET_SEALS) };
    seals < 0 || seals & libc::F_SEAL_SHRINK == 0
}
