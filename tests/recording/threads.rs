//! Many threads, one trace.

use crate::support::{Imported, Scratch, TestSink, on_thread, recorded, turn, wait_until};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::thread;
use trackevent::*;

#[test]
#[cfg(target_os = "linux")]
fn a_thread_has_its_real_id_and_whole_name() {
    let (name, mut tid) = ("a name of more than 15 bytes", String::new());
    let trace = recorded(|_| {
        on_thread(name, || {
            let link = std::fs::read_link("/proc/thread-self").unwrap();
            tid = link.file_name().unwrap().display().to_string();
            instant!("here");
        });
    });
    let threads = "select pid, tid, thread.name from thread_track join thread using (utid)
        join process using (upid)";
    assert_eq!(trace.rows(threads), [format!("{}|{tid}|{name}", std::process::id())]);
}

#[test]
fn flush_collects_threads_that_run_wait_or_have_gone() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(&scratch.path).unwrap();
    let (emitted, released, stop) = (Barrier::new(3), Barrier::new(2), AtomicBool::new(false));
    on_thread("gone", || instant!("gone"));
    let flushed = thread::scope(|threads| {
        threads.spawn(|| (instant!("parked"), emitted.wait(), released.wait()));
        threads.spawn(|| {
            scope!("running");
            emitted.wait();
            while !stop.load(Relaxed) {
                std::hint::spin_loop();
            }
        });
        emitted.wait();
        recording.flush().unwrap();
        let flushed = scratch.bytes();
        stop.store(true, Relaxed);
        released.wait();
        flushed
    });
    let mut outline = Imported::bytes(&flushed).outline();
    outline.sort();
    assert_eq!(outline, ["gone", "parked", "running..."]);
}

#[test]
fn an_idle_threads_events_arrive_without_a_flush() {
    let (_turn, sink) = (turn(), TestSink::new());
    let _recording = Recording::start(Output::writer(sink.clone())).unwrap();
    instant!("lonely");
    wait_until(|| sink.bytes().windows(6).any(|bytes| bytes == b"lonely"));
    assert_eq!(Imported::bytes(&sink.bytes()).outline(), ["lonely"]);
}

#[test]
fn flows_between_threads_point_forward() {
    let trace = recorded(|_| {
        let (sender, receiver) = mpsc::sync_channel(0);
        thread::scope(|threads| {
            threads.spawn(|| {
                receiver.into_iter().for_each(|job: Flow| instant!(flow_end: job, "got"))
            });
            for job in (0..2_000).map(|_| Flow::new()) {
                instant!(flow: job, "sent");
                sender.send(job).unwrap();
            }
            drop(sender);
        });
    });
    assert_eq!(trace.flows(), ["sent|got"; 2_000]);
}

#[test]
fn nothing_is_lost_or_mispaired_under_stress() {
    const EACH: u64 = 10_000;
    let trace = recorded(|recording| {
        thread::scope(|threads| {
            let work = |thread| {
                for id in thread * EACH..(thread + 1) * EACH {
                    scope!("outer");
                    let mut span = span!("span", id);
                    begin!(format_args!("inner {}", id % 9_000), id);
                    end!(end_id = id);
                    span.arg("end_id", id);
                }
            };
            let workers: Vec<_> =
                (0..6).map(|thread| threads.spawn(move || work(thread))).collect();
            while !workers.iter().all(|worker| worker.is_finished()) {
                recording.flush().unwrap();
                recording.set_filter("-unused").unwrap();
            }
        });
    });
    let kinds = "select substr(name, 1, 5), max(depth), count(*) from slice where dur >= 0 group by substr(name, 1, 5)";
    assert_eq!(trace.rows(kinds)[..2], ["inner|1|60000", "outer|0|60000"]);
    assert_eq!(trace.count("name = 'span' and dur >= 0"), 60_000);
    assert_eq!(trace.mispaired(), 0);
}

#[test]
fn threads_race_with_start_and_finish() {
    let (_turn, stop) = (turn(), AtomicBool::new(false));
    let sinks: Vec<_> = (0..40).map(|_| TestSink::new()).collect();
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                for id in (0_u64..).take_while(|_| !stop.load(Relaxed)) {
                    scope!("scope");
                    begin!("begin", id);
                    end!(end_id = id);
                    span!("span", id).arg("end_id", id);
                    thread::yield_now();
                }
            });
        }
        for sink in &sinks {
            let recording = Recording::start(Output::writer(sink.clone())).unwrap();
            wait_until(|| recording.flush().is_ok() && sink.bytes().len() > 2_000);
            assert_eq!(recording.finish().unwrap().adjusted_slices(), 0);
        }
        stop.store(true, Relaxed);
    });
    // An unfinished slice would take in those of the next trace, so depths are not checked.
    let trace = Imported::bytes(&sinks.iter().flat_map(TestSink::bytes).collect::<Vec<_>>());
    assert!(trace.count("dur >= 0") > 40);
    assert_eq!((trace.mispaired(), trace.count("name is null")), (0, 0));
}
