//! The parts that need no permission: allocations, CPU time and the process's counters.

use crate::support::{Imported, Scratch, on_thread, turn};
use crate::{MS, callsites_under, profiled, spin};
use std::hint::black_box;
use trackevent::read::Summary;
use trackevent::*;

#[inline(never)]
pub fn keep(blocks: usize) -> Vec<Vec<u8>> {
    black_box((0..blocks).map(|_| Vec::with_capacity(1 << 20)).collect())
}

#[inline(never)]
pub fn churn() {
    for _ in 0..200_000 {
        drop(black_box(Vec::<u8>::with_capacity(500)));
    }
}

/// Allocated, and still live, under a function.
pub fn heap_under(trace: &Imported, function: &str) -> [i64; 2] {
    let sums = trace.cells(&format!(
        "select coalesce(sum(max(size, 0)), 0), coalesce(sum(size), 0) from heap_profile_allocation
         where callsite_id in ({})",
        callsites_under(function)
    ));
    [0, 1].map(|column| sums[0][column].as_i64().unwrap())
}

#[test]
fn each_slice_has_its_bytes_and_calls() {
    let (trace, scratch) = profiled(Profile::new().allocations(), |_| {
        scope!("outer");
        for id in 0..5_000 {
            begin!("inner", id);
            drop(black_box((Box::new([0_u8; 100]), Box::new(1_u64))));
            end!(end_id = id);
        }
        scope!("none");
    });
    assert_eq!(
        trace.args("outer"),
        ["trackevent_allocated_bytes|uint|540000", "trackevent_allocations|uint|10000"]
    );
    assert_eq!((trace.args("none").len(), trace.mispaired()), (0, 0));
    let summary = Summary::open(&scratch.path).unwrap();
    assert_eq!(
        ["outer", "inner", "none"].map(|it| summary.get(it).unwrap().allocated()),
        [540_000, 540_000, 0].map(Some)
    );
    assert_eq!(
        (summary.by_category()[0].allocated(), summary.warnings()),
        (Some(540_000), &[][..])
    );
}

#[test]
fn the_heap_profile_tells_what_is_kept_from_what_is_freed() {
    let (trace, _) = profiled(Profile::new().allocations(), |recording| {
        let kept = on_thread("keeps", || keep(40));
        churn();
        recording.flush().unwrap();
        std::mem::forget(kept);
    });
    let ([allocated, live], [churned, left]) =
        (heap_under(&trace, "*::keep"), heap_under(&trace, "*::churn"));
    assert!(allocated == live && (20 << 20..80 << 20).contains(&live), "{allocated}, {live}");
    assert!(left == 0 && (50_000_000..200_000_000).contains(&churned), "{churned}, {left}");
    let live = "select max(value) >= 40 << 20 from counter join track on track.id = track_id where name = 'heap live bytes'";
    assert_eq!(trace.int(live), 1);
}

#[test]
fn a_late_file_has_the_whole_heap() {
    let (_turn, ring, rotated) = (turn(), Scratch::new(), Scratch::new());
    let outputs = [
        Output::ring(1 << 20).dump_on_finish(&ring.path),
        Output::rotating(&rotated.path, 1 << 20, 1),
    ];
    let recordings = outputs.map(|it| {
        Recording::builder().concurrent().profile(Profile::new().allocations()).start(it).unwrap()
    });
    let kept = on_thread("keeps", || keep(40));
    for _ in 0..3 {
        churn();
        recordings.iter().for_each(|it| it.flush().unwrap());
        (0..100_000).for_each(|id| instant!("filler", id));
    }
    churn();
    drop((recordings, kept));
    for path in [ring.files(), rotated.files()].concat() {
        assert!((20 << 20..80 << 20).contains(&heap_under(&Imported::file(&path), "*::keep")[1]));
    }
}

#[test]
fn cpu_time_tells_spinning_from_sleeping() {
    let (trace, _) = profiled(Profile::new().cpu_time(), |_| {
        begin!("spin");
        spin(100 * MS);
        end!();
        let earlier = now();
        scope!("sleep");
        std::thread::sleep(100 * MS);
        begin!(at: earlier + 1_000_000, "given a time");
        end!();
    });
    let cpu = |name| {
        trace.int(&format!("select coalesce(thread_dur, -1) from slice where name = '{name}'"))
    };
    assert!(cpu("spin") > 5_000_000 && (0..5_000_000).contains(&cpu("sleep")));
    assert_eq!(cpu("given a time"), -1);
}

#[test]
fn the_process_has_its_counters() {
    let (trace, _) = profiled(Profile::new().process(), |recording| {
        recording.flush().unwrap();
        let touched = black_box(vec![1_u8; 64 << 20]);
        recording.flush().unwrap();
        drop(touched);
    });
    // A counter is left out while it is zero, as that one mostly is.
    let names = trace
        .rows("select name from counter_track where name != 'page faults from disk' order by name");
    assert_eq!(names, ["CPU use", "I/O read", "I/O written", "mem.rss", "page faults", "threads"]);
    let empty = "select track_id from counter group by track_id having max(value) = 0";
    assert_eq!(trace.rows(empty), [""; 0]);
    assert!(trace.int("select cast(max(value) as int) from counter join track on track.id = track_id where name = 'mem.rss'") > 64 << 20);
}
