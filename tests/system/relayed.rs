//! A daemon that cannot share memory with us, as one outside our container or virtual machine.

use crate::support::{counts, wait_until};
use crate::traced::{Process, Sockets, joined};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::thread;
use trackevent::*;

/// As `traced_relay` does, passes the bytes of one producer on to a daemon that listens on TCP.
fn relay(listener: UnixListener, daemon: &str) {
    let (producer, daemon) = (listener.accept().unwrap().0, TcpStream::connect(daemon).unwrap());
    thread::scope(|threads| {
        threads.spawn(|| std::io::copy(&mut &daemon, &mut &producer));
        let _ = std::io::copy(&mut &producer, &mut &daemon);
        let _ = daemon.shutdown(Shutdown::Write);
    });
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn a_session_behind_a_relay_has_every_event() {
    let sockets = Sockets::new();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut traced = sockets.tool("sbin/traced");
    traced.env("PERFETTO_PRODUCER_SOCK_NAME", &address).stderr(Stdio::null());
    let _daemon = Process(traced.spawn().unwrap());
    wait_until(|| sockets.tool("bin/perfetto").arg("--query").output().unwrap().status.success());
    let listener = UnixListener::bind(sockets.scratch.join("producer")).unwrap();
    thread::spawn(move || relay(listener, &address));

    let session = sockets.session("buffer_exhausted_policy: BUFFER_EXHAUSTED_STALL_THEN_DROP", "");
    let recording = joined(Recording::builder());
    instant!("large", text = "x".repeat(3 << 20));
    for id in 0..50_000 {
        begin!("work", id);
        end!(end_id = id);
    }
    let trace = session.import();
    let report = recording.finish().unwrap();
    assert_eq!((counts(&report), report.warnings()), ([0; 3], &[][..]));
    assert_eq!(trace.count("name = 'work' and dur >= 0"), 50_000);
    assert_eq!(trace.count("name = 'work' and extract_arg(arg_set_id, 'debug.end_id') = 49999"), 1);
    assert_eq!(trace.int("select max(length(string_value)) from args"), 3 << 20);
}
