//! tracy-client, with a stand-in for its viewer that takes the stream and discards it.

use crate::harness::{Case, Run, TEXT, case};
use std::hint::black_box;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};
use tracy_client::{Client, span};

/// That of the Tracy which tracy-client 0.19.1 holds.
const PROTOCOL_VERSION: u32 = 83;

pub fn cases() -> Vec<Case> {
    vec![
        case("scope: tracy-client", 0, |run| record(run, |_| drop(span!("work")))),
        case("arguments: tracy-client", 0, |run| {
            record(run, |index| {
                let zone = span!("work");
                zone.emit_value(index);
                zone.emit_value(index.is_multiple_of(2).into());
                zone.emit_text(black_box(TEXT));
            });
        }),
    ]
}

/// With no viewer Tracy's queue would grow, and its callers would pay for the new pages.
pub fn record(run: &mut Run, work: impl FnMut(u64)) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    // SAFETY: no other thread runs yet.
    unsafe { std::env::set_var("TRACY_PORT", port.to_string()) };
    let _client = Client::start();
    let mut viewer = until_some(|| TcpStream::connect(("localhost", port)).ok());
    viewer.write_all(&[&b"TracyPrf"[..], &PROTOCOL_VERSION.to_le_bytes()].concat()).unwrap();
    std::thread::spawn(move || io::copy(&mut viewer, &mut io::sink()));
    until_some(|| Client::is_connected().then_some(()));
    run.time(work);
}

fn until_some<T>(attempt: impl Fn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(20), "Tracy does not answer");
        std::thread::sleep(Duration::from_millis(5));
    }
}
