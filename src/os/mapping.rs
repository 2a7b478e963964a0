//! Part of a file as shared memory, which outlives the process that writes it.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};

const READ_WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

#[derive(Debug)]
pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: this only owns the addresses. Whoever uses `start` orders the accesses.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// `offset` must be a multiple of the page size, and the file must already have the space:
    /// a store to a page that the disk cannot hold is a SIGBUS.
    pub fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        let offset = offset.try_into().map_err(|_| io::ErrorKind::FileTooLarge)?;
        // SAFETY: the system chooses the address, so no existing memory is affected.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, READ_WRITE, libc::MAP_SHARED, file.as_raw_fd(), offset)
        };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        Ok(Self { start: start.ok_or_else(io::Error::last_os_error)?, len })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Takes the page faults now, in one call, where the system can. An error means that a store
    /// would have been a SIGBUS, as on a full copy-on-write disk.
    pub fn prefault(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is ours, and this advice changes no contents.
        if unsafe { libc::madvise(self.start.as_ptr().cast(), self.len, libc::MADV_POPULATE_WRITE) }
            != 0
            && matches!(
                io::Error::last_os_error().raw_os_error(),
                Some(libc::EFAULT | libc::EHWPOISON)
            )
        {
            let reason = "the disk cannot hold the pages of the mapped file";
            return Err(io::Error::new(io::ErrorKind::StorageFull, reason));
        }
        Ok(())
    }

    /// Swaps the file for blank memory, so that a thread that still writes here does no harm.
    pub fn detach(&self) {
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: the range is ours, and stays readable and writable throughout.
        unsafe { libc::mmap(self.start.as_ptr().cast(), self.len, READ_WRITE, flags, -1, 0) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its users keep `self` alive.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}
