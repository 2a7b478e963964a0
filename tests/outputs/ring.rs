//! The flight recorder.

use crate::support::{Imported, Scratch, on_thread, program, turn};
use crate::{numbered, run_of};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trackevent::*;

#[test]
fn after_a_hundred_wraps_names_tracks_and_open_slices_remain() {
    const RING: usize = 32 << 10;
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(Output::ring(RING)).unwrap();
    let gpu = Track::new("queue").child_of(&Track::new("GPU"));
    let started = now();
    on_thread("long-lived", || {
        begin!(at: started, "session", id = 7);
        let _upload = span!(track: &gpu, at: started + 1, "upload");
        for id in 0..(100 * RING / 40) as u64 {
            numbered("work", id);
            counter!("depth", id);
        }
        end!(end_id = 7);
        recording.snapshot(&scratch.path).unwrap();
    });
    assert!((RING / 2..RING * 5 / 4).contains(&scratch.bytes().len()));

    let trace = scratch.import();
    let (count, last) = run_of(&trace, "work");
    assert!(count > 200 && last == (100 * RING / 40 - 1) as i64);
    assert_eq!((trace.times("session").start, trace.times("upload").start), (started, started + 1));
    assert_eq!(trace.threads_of("session"), ["long-lived"]);
    assert_eq!((trace.count("depth = 1"), trace.mispaired()), (count, 0));
    let tracks = "select t.name, p.name from slice s join track t on t.id = s.track_id
        join track p on p.id = t.parent_id where s.name = 'upload'";
    assert_eq!(trace.rows(tracks), ["queue|GPU"]);
    assert_eq!(trace.rows("select name from counter_track"), ["depth"]);
}

#[test]
fn snapshots_are_whole_while_other_threads_go_on() {
    let (_turn, scratch, stop) = (turn(), Scratch::new(), AtomicBool::new(false));
    let recording = Recording::start(Output::ring(64 << 10).compressed()).unwrap();
    std::thread::scope(|threads| {
        for seed in 0..3 {
            let (mut random, stop) = (fastrand::Rng::with_seed(seed), &stop);
            threads.spawn(move || {
                let (mut open, mut spans) = (Vec::new(), Vec::new());
                for id in (0_u64..).take_while(|_| !stop.load(Relaxed)) {
                    if random.usize(..30) > open.len() {
                        begin!(format_args!("slice {}", id % 1_000), id);
                        open.push(id);
                        spans.push(span!("span", id));
                        spans.last_mut().unwrap().arg("end_id", id);
                    } else if let Some(end_id) = open.pop() {
                        end!(end_id);
                        spans.swap_remove(random.usize(..spans.len())).end();
                    }
                }
            });
        }
        let handle = recording.handle();
        for index in 0..6 {
            std::thread::sleep(std::time::Duration::from_millis(60));
            on_thread("other", || handle.snapshot(scratch.join(&index.to_string()))).unwrap();
        }
        stop.store(true, Relaxed);
    });
    for trace in scratch.files().iter().map(|file| Imported::file(file)) {
        assert!(trace.count("dur > 0") > 100);
        assert_eq!(trace.mispaired(), 0);
        let misnamed =
            "name not in ('span', 'slice ' || (extract_arg(arg_set_id, 'debug.id') % 1000))";
        assert_eq!(trace.count(&format!("name is null or {misnamed}")), 0);
    }
}

#[test]
fn a_ring_touches_the_disk_only_at_a_panic() {
    let program = program(|path| {
        let recording = Recording::start(Output::ring(1 << 20).dump_on_panic(path)).unwrap();
        scope!("doomed");
        recording.flush().unwrap();
        assert!(!path.exists());
        panic!("crash");
    });
    let scratch = Scratch::new();
    assert!(!program.with(&scratch.path).output().unwrap().status.success());
    let trace = scratch.import();
    assert_eq!(trace.outline(), ["doomed...", " panic"]);
    assert_eq!(trace.args("panic")[1], "message|string|crash");
}
