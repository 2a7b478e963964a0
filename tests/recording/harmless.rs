//! Awkward places to call a macro from, and outputs that misbehave.

use crate::support::{Imported, TestSink, counts, on_thread, recorded, turn, wait_until};
use std::io::{self, Write};
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{fmt, thread};
use trackevent::*;

struct Shown<F>(F);

impl<F: Fn()> fmt::Display for Shown<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sho")?;
        self.0();
        f.write_str("wn")
    }
}

struct Traces(&'static str);

impl Drop for Traces {
    fn drop(&mut self) {
        scope!(format_args!("{}", self.0), text = %1);
    }
}

#[test]
fn formatting_may_itself_trace_and_flush() {
    let trace = recorded(|recording| {
        let handle = recording.handle();
        let noisy = Shown(|| {
            scope!("formatting", inner = %Shown(|| instant!("deeper")));
            handle.flush().unwrap();
        });
        instant!(format_args!("{noisy}"), before = 1, %noisy, after = %2);
    });
    assert_eq!(trace.outline(), ["deeper", "formatting", "deeper", "formatting", "shown"]);
    assert_eq!(trace.args("shown"), ["after|string|2", "before|int|1", "noisy|string|shown"]);
}

#[test]
fn a_panic_in_formatting_leaves_the_trace_valid() {
    let trace = recorded(|_| {
        let bad = Shown(|| panic!("bad value"));
        scope!("outer");
        catch_unwind(|| instant!("lost", fresh = 1, %bad)).unwrap_err();
        catch_unwind(|| {
            scope!("unwound");
            let _traces = Traces("unwinding");
            scope!(format_args!("{bad}"));
        })
        .unwrap_err();
        instant!("after", fresh = %2);
    });
    let expected = ["outer", " panic", " unwound", "  panic", "  unwinding", " after"];
    assert_eq!(trace.outline(), expected);
    assert_eq!(trace.args("after"), ["fresh|string|2"]);
}

#[test]
fn destructors_of_thread_locals_are_recorded() {
    thread_local! {
        static EARLY: Traces = const { Traces("early") };
        static LATE: Traces = const { Traces("late") };
        static ONLY: Traces = const { Traces("only") };
    }
    let trace = recorded(|_| {
        on_thread("busy", || (EARLY.with(|_| ()), instant!("work", text = %1), LATE.with(|_| ())));
        on_thread("quiet", || ONLY.with(|_| ()));
    });
    let threads = ["early", "late", "only"].map(|name| trace.threads_of(name));
    assert_eq!(threads, [["busy"], ["busy"], ["quiet"]]);
}

#[test]
fn the_outputs_own_events_are_dropped_and_counted() {
    struct Noisy(TestSink, Arc<AtomicU64>, Arc<OnceLock<Handle>>);
    impl Write for Noisy {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if let Some(handle) = self.2.get() {
                scope!("write");
                instant!("bytes", count = %bytes.len());
                assert!(handle.flush().is_err());
                self.1.fetch_add(3, Relaxed);
            }
            self.0.write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (_turn, sink, emitted, handle) = (turn(), TestSink::new(), Arc::default(), Arc::default());
    let noisy = Noisy(sink.clone(), Arc::clone(&emitted), Arc::clone(&handle));
    let recording = Recording::start(Output::writer(noisy)).unwrap();
    handle.set(recording.handle()).unwrap();
    instant!("kept");
    let dropped = recording.finish().unwrap().dropped_events();
    assert!(dropped > 0);
    assert_eq!(dropped, emitted.load(Relaxed));
    assert_eq!(Imported::bytes(&sink.bytes()).count("category != 'trackevent'"), 1);
}

#[test]
fn threads_wait_for_a_stalled_sink_and_lose_nothing() {
    let (_turn, sink, done) = (turn(), TestSink::new(), AtomicU64::new(0));
    sink.stall(true);
    let recording = Recording::start(Output::writer(sink.clone())).unwrap();
    thread::scope(|threads| {
        let worker = threads.spawn(|| {
            for _ in 0..100_000 {
                scope!("work");
                done.fetch_add(1, Relaxed);
            }
        });
        wait_until(|| done.load(Relaxed) > 10_000);
        thread::sleep(std::time::Duration::from_millis(300));
        let has_waited = !worker.is_finished();
        sink.stall(false);
        assert!(has_waited);
    });
    assert_eq!(counts(&recording.finish().unwrap()), [0; 3]);
    assert_eq!(Imported::bytes(&sink.bytes()).count("dur >= 0 and name = 'work'"), 100_000);
}

#[test]
fn a_sink_may_take_a_few_bytes_at_a_time() {
    let (_turn, sink) = (turn(), TestSink::trickling(3));
    let recording = Recording::start(Output::writer(sink.clone())).unwrap();
    (0..20_000).for_each(|index| instant!("work", index));
    recording.finish().unwrap();
    assert_eq!(Imported::bytes(&sink.bytes()).count("true"), 20_000);
}

#[test]
fn after_a_write_error_the_program_carries_on() {
    let (_turn, sink) = (turn(), TestSink::failing_after(1_000_000));
    let recording = Recording::start(Output::writer(sink.clone())).unwrap();
    (0..300_000).for_each(|index| instant!("work", index));
    for error in [recording.flush().unwrap_err(), recording.finish().unwrap_err()] {
        assert!(
            matches!(&error, Error::Io(it) if it.kind() == io::ErrorKind::StorageFull),
            "{error}"
        );
    }
    assert!(Imported::bytes(&sink.bytes()).count("true") > 30_000);
}

#[test]
fn a_writer_that_panics_is_an_error() {
    struct Panics;
    impl Write for Panics {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            panic!("bad writer")
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let _turn = turn();
    let recording = Recording::start(Output::writer(Panics)).unwrap();
    (0..100_000).for_each(|_| instant!("work"));
    assert!(recording.finish().unwrap_err().to_string().contains("panicked"));
}
