//! A Unix socket that never blocks, raises no SIGPIPE, and can receive a descriptor.

use super::file::CheckedFile;
use super::inherited;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

/// Forked children do not keep it open.
pub struct Socket(CheckedFile);

fn result(returned: isize) -> io::Result<usize> {
    returned.try_into().map_err(|_| io::Error::last_os_error())
}

impl Socket {
    pub fn new(descriptor: impl Into<OwnedFd>) -> io::Result<Self> {
        let socket = Self(CheckedFile::new(descriptor.into().into())?);
        inherited::close_in_children(&socket.0);
        Ok(socket)
    }

    fn descriptor(&self) -> io::Result<RawFd> {
        self.0.get().map(File::as_raw_fd)
    }

    /// Returns how many of the bytes were taken.
    pub fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
        // SAFETY: the bytes are valid for their length.
        result(unsafe { libc::send(self.descriptor()?, bytes.as_ptr().cast(), bytes.len(), flags) })
    }

    /// Waits up to `timeout`. Returns how many bytes came, and the first descriptor with them.
    pub fn receive(
        &self,
        buffer: &mut [u8],
        timeout: Duration,
    ) -> io::Result<(usize, Option<File>)> {
        let mut wait = libc::pollfd { fd: self.descriptor()?, events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one live entry.
        if unsafe { libc::poll(&mut wait, 1, timeout.as_millis() as i32) } < 1 {
            return Ok((0, None));
        }
        let mut data = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let mut control = [0_u64; 3];
        // SAFETY: any bytes are a header, and its pointers are to live buffers of the given lengths.
        // The descriptors that the kernel lists there are new, so nothing else owns them.
        let (len, files) = unsafe {
            let mut header: libc::msghdr = std::mem::zeroed();
            (header.msg_iov, header.msg_iovlen) = (&mut data, 1);
            header.msg_control = control.as_mut_ptr().cast();
            header.msg_controllen = size_of_val(&control) as _;
            let flags = libc::MSG_DONTWAIT | libc::MSG_CMSG_CLOEXEC;
            let len = result(libc::recvmsg(self.descriptor()?, &mut header, flags))?;
            let rights =
                libc::CMSG_FIRSTHDR(&header).as_ref().filter(|it| it.cmsg_type == libc::SCM_RIGHTS);
            let bytes = rights.map_or(0, |it| it.cmsg_len as u64 - u64::from(libc::CMSG_LEN(0)));
            let list = control.as_ptr().byte_add(libc::CMSG_LEN(0) as usize).cast::<RawFd>();
            let list = std::slice::from_raw_parts(list, bytes as usize / size_of::<RawFd>());
            (len, list.iter().map(|&it| File::from_raw_fd(it)).collect::<Vec<_>>())
        };
        match len {
            0 => Err(io::ErrorKind::ConnectionReset.into()),
            _ => Ok((len, files.into_iter().next())),
        }
    }

    /// The user of the process at the other end.
    #[cfg(has_daemon)]
    pub fn peer_user(&self) -> io::Result<u32> {
        Ok(self.peer()?.uid)
    }

    /// Whether that process has no pid in our namespace, as when we are in a container and it is not.
    #[cfg(has_daemon)]
    pub fn is_peer_outside(&self) -> bool {
        self.peer().is_ok_and(|peer| peer.pid == 0)
    }

    #[cfg(has_daemon)]
    fn peer(&self) -> io::Result<libc::ucred> {
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let (value, mut len) = ((&raw mut peer).cast(), size_of_val(&peer) as _);
        // SAFETY: `peer` is valid for the given length.
        result(unsafe {
            libc::getsockopt(
                self.descriptor()?,
                libc::SOL_SOCKET,
                libc::SO_PEERCRED,
                value,
                &mut len,
            )
        } as isize)?;
        Ok(peer)
    }

    /// Ends the connection, and wakes a thread that waits in [`receive`](Self::receive).
    #[cfg(has_daemon)]
    pub fn shut_down(&self) {
        // SAFETY: the call takes any number.
        let _ = self.descriptor().map(|it| unsafe { libc::shutdown(it, libc::SHUT_RDWR) });
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        inherited::forget(&self.0);
    }
}

/// A copy of a descriptor that the program has inherited by its number.
#[cfg(has_mirrors)]
pub fn duplicate(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: the call takes any number, and nothing else owns the copy.
    unsafe {
        let copy = result(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) as isize)?;
        Ok(File::from_raw_fd(copy as RawFd))
    }
}
