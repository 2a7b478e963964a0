//! A daemon that breaks the protocol.

use crate::support::wait_until;
use crate::traced::{LONG, Sockets};
use prost::encoding::{bytes, uint64};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use trackevent::*;

const MEMORY_BYTES: usize = 64 << 10;

fn number(field: u32, value: u64) -> Vec<u8> {
    let mut out = Vec::new();
    uint64::encode(field, &value, &mut out);
    out
}

fn nested(field: u32, body: Vec<u8>) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(field, &body, &mut out);
    out
}

/// A reply to the producer's second call, which asks for commands.
fn command(field: u32, body: Vec<u8>) -> Vec<u8> {
    let frame = [number(2, 2), nested(6, nested(3, nested(field, body)))].concat();
    [(frame.len() as u32).to_le_bytes().to_vec(), frame].concat()
}

pub fn memory_file(len: usize, seals: i32) -> File {
    // SAFETY: the name ends in a zero, and nothing else owns the new descriptor.
    let file = unsafe {
        File::from_raw_fd(libc::memfd_create(
            c"test".as_ptr(),
            libc::MFD_ALLOW_SEALING | libc::MFD_CLOEXEC,
        ))
    };
    file.set_len(len as u64).unwrap();
    // SAFETY: the call takes any numbers.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, seals) };
    file
}

pub fn send_with(socket: &UnixStream, bytes: &[u8], file: &File) {
    let mut data = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let mut control =
        [20, (libc::SCM_RIGHTS as u64) << 32 | libc::SOL_SOCKET as u64, file.as_raw_fd() as u64];
    // SAFETY: any bytes are a header, and its pointers are to live buffers of the given lengths.
    unsafe {
        let mut header: libc::msghdr = std::mem::zeroed();
        (header.msg_iov, header.msg_iovlen) = (&mut data, 1);
        (header.msg_control, header.msg_controllen) = (control.as_mut_ptr().cast(), 24);
        assert!(libc::sendmsg(socket.as_raw_fd(), &header, 0) > 0);
    }
}

#[test]
fn nonsense_is_a_warning_and_the_program_connects_again() {
    let sockets = Sockets::new();
    let listener = UnixListener::bind(sockets.scratch.join("producer")).unwrap();
    let recording = Recording::start(Output::system()).unwrap();
    let sealed = memory_file(MEMORY_BYTES, libc::F_SEAL_SHRINK);
    let cases = [
        (vec![0xFF; 8], &sealed, "too long"),
        (vec![2, 0, 0, 0, 0xFF, 0xFF], &sealed, "decode"),
        (command(3, number(1, 5)), &sealed, "page size"),
        (command(3, number(1, 4)), &memory_file(MEMORY_BYTES, 0), "not sealed"),
    ];
    for (bytes, file, _) in &cases {
        let mut socket = listener.accept().unwrap().0;
        send_with(&socket, bytes, file);
        let _hung_up = socket.read_to_end(&mut Vec::new());
    }
    let _next = listener.accept().unwrap();
    let report = recording.finish().unwrap();
    assert_eq!(report.warnings().len(), cases.len());
    for (warning, (.., expected)) in report.warnings().iter().zip(cases) {
        assert!(warning.contains(expected), "{warning}");
    }
}

#[test]
fn scribbling_on_the_shared_memory_harms_nothing() {
    let sockets = Sockets::new();
    let listener = UnixListener::bind(sockets.scratch.join("producer")).unwrap();
    let recording = Recording::start(Output::system()).unwrap();
    let (mut socket, memory) =
        (listener.accept().unwrap().0, memory_file(MEMORY_BYTES, libc::F_SEAL_SHRINK));
    send_with(&socket, &command(3, number(1, 4)), &memory);
    // More sessions than the program takes, and a stop for one that never started.
    (1..40).for_each(|id| socket.write_all(&command(1, number(1, id))).unwrap());
    (2..50).for_each(|id| socket.write_all(&command(2, number(1, id))).unwrap());
    assert!(recording.wait_for_session(LONG));
    let (mut random, mut noise) = (fastrand::Rng::with_seed(1), vec![0; MEMORY_BYTES]);
    for round in 0..300 {
        noise.fill_with(|| if round % 2 == 0 { random.u8(..) } else { random.u8(..) & 0x31 });
        memory.write_all_at(&noise, 0).unwrap();
        (0..500).for_each(|id| instant!("event", id));
    }
    drop(socket);
    wait_until(|| !enabled!());
    recording.finish().unwrap();
}

#[test]
fn a_socket_that_cannot_work_is_refused_at_the_start() {
    let _sockets = Sockets::new();
    // SAFETY: as in `Sockets::new`.
    unsafe { std::env::set_var("PERFETTO_PRODUCER_SOCK_NAME", "vsock://2:10001") };
    let error = Recording::start(Output::system()).unwrap_err().to_string();
    assert!(error.contains("only Unix sockets"), "{error}");
}
