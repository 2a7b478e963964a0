//! Outputs that are slow, or stop for good.

use crate::support::{Imported, TestSink, program, run_to_end, turn, wait_until};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;
use tracing_subscriber::prelude::*;
use trackevent::*;

/// Returns once `count` has stood still for a while.
fn wait_for_standstill(count: &AtomicU64) {
    wait_until(|| {
        let before = count.load(Relaxed);
        thread::sleep(Duration::from_millis(200));
        before > 0 && count.load(Relaxed) == before
    });
}

#[test]
fn a_panic_ends_the_program_whatever_guards_it_drops() {
    let program = program(|_| {
        tracing_subscriber::registry().with(layer().with_lifetimes()).init();
        let sink = TestSink::new();
        sink.stall(true);
        let _recording = Recording::start(Output::writer(sink)).unwrap();
        scope!("scope");
        let _spans: Vec<_> = (0..20_000).map(|_| span!("mine")).collect();
        let _entered = tracing::info_span!("entered").entered();
        let mut task = Box::pin(std::future::pending::<()>().traced("task"));
        let _ = task.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
        static SPANS: AtomicU64 = AtomicU64::new(0);
        thread::spawn(|| {
            loop {
                span!("busy").end();
                SPANS.fetch_add(1, Relaxed);
            }
        });
        wait_for_standstill(&SPANS);
        panic!("as asked");
    });
    assert_eq!(run_to_end(program.with("").env("RUST_BACKTRACE", "0")).code(), Some(101));
}

#[test]
fn each_wait_is_a_slice_and_the_report_has_their_total() {
    let (_turn, sink, count) = (turn(), TestSink::new(), AtomicU64::new(0));
    let recording = Recording::start(Output::writer(sink.clone())).unwrap();
    sink.stall(true);
    thread::scope(|threads| {
        threads.spawn(|| {
            for _ in 0..200_000 {
                scope!("empty");
                count.fetch_add(1, Relaxed);
            }
        });
        wait_for_standstill(&count);
        sink.stall(false);
    });
    let waited = recording.finish().unwrap().time_waited();
    let trace = Imported::bytes(&sink.bytes());
    assert!(waited >= Duration::from_millis(200));
    let shown = trace.int("select sum(dur) from slice where name = 'waiting for the output'");
    assert_eq!(shown as u128, waited.as_nanos());
    assert_eq!(trace.count("name = 'empty' and dur >= 0"), 200_000);
}
