//! Rotation that goes on for long, through restarts and shortages.

use crate::support::{Imported, Scratch, program, run, turn};
use crate::{numbered, run_of};
use std::time::Duration;
use trackevent::*;

fn total_bytes(scratch: &Scratch) -> u64 {
    scratch.files().iter().map(|it| it.metadata().unwrap().len()).sum()
}

#[test]
fn many_open_slices_at_most_double_what_is_written() {
    let (_turn, whole, rotated) = (turn(), Scratch::new(), Scratch::new());
    let recording = Recording::start(&whole.path).unwrap();
    let beside = Recording::builder()
        .concurrent()
        .start(Output::rotating(&rotated.path, 1 << 20, 1_000))
        .unwrap();
    let _open: Vec<_> = (0..10_000).map(|id| span!("open", id)).collect();
    (0..300_000).for_each(|id| numbered("work", id));
    recording.finish().and(beside.finish()).unwrap();
    assert!(total_bytes(&rotated) < 2 * total_bytes(&whole));
    assert_eq!(Imported::file(rotated.files().last().unwrap()).count("name = 'open'"), 10_000);
}

#[test]
fn the_limit_on_files_can_hold_across_restarts() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let others =
        ["test.1.perfetto-trace", "test.000001.perfetto-trace.bak", "tests.000001.perfetto-trace"];
    others.iter().for_each(|name| std::fs::write(scratch.join(name), "mine").unwrap());
    for _ in 0..4 {
        let recording =
            Recording::start(Output::rotating(&scratch.path, 8192, 3).count_earlier_files())
                .unwrap();
        (0..1_000).for_each(|id| numbered("work", id));
        recording.finish().unwrap();
    }
    assert_eq!(scratch.files().len(), 3 + others.len());
    assert!(others.iter().all(|name| scratch.join(name).exists()));
}

#[test]
fn it_rotates_by_time_and_leaves_no_empty_file() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(
        Output::rotating(&scratch.path, 1 << 20, 10).rotate_every(Duration::from_millis(20)),
    )
    .unwrap();
    for name in ["first", "second"] {
        instant!(name);
        recording.flush().unwrap();
        std::thread::sleep(Duration::from_millis(200));
        recording.flush().unwrap();
    }
    recording.finish().unwrap();
    let outlines: Vec<_> = scratch.files().iter().map(|it| Imported::file(it).outline()).collect();
    assert_eq!(outlines, [&["first"][..], &["record begins", "second"]]);
}

#[test]
fn it_carries_on_after_running_out_of_descriptors() {
    let program = program(|path| {
        let limit = |files| {
            // SAFETY: the pointer is to a live value.
            unsafe {
                libc::setrlimit(
                    libc::RLIMIT_NOFILE,
                    &libc::rlimit { rlim_cur: files, rlim_max: 100 },
                )
            };
        };
        let recording = Recording::start(Output::rotating(path, 64 << 10, 100)).unwrap();
        scope!("main");
        limit(0);
        (0..10_000).for_each(|id| numbered("early", id));
        recording.flush().unwrap();
        limit(100);
        std::thread::sleep(Duration::from_millis(200));
        (0..100).for_each(|id| numbered("late", id));
        let report = recording.finish().unwrap();
        assert!(report.warnings()[0].contains("Too many open files"));
        std::fs::write(path, report.dropped_events().to_string()).unwrap();
    });
    let scratch = Scratch::new();
    run(&mut program.with(&scratch.path));
    let dropped: i64 = String::from_utf8(scratch.bytes()).unwrap().parse().unwrap();
    let [first, last] = [0, 1].map(|at| Imported::file(&scratch.files()[at]));
    assert_eq!(
        first.count("name = 'early'") + first.count("name = 'early' and dur >= 0") + dropped,
        20_000
    );
    assert_eq!(last.args("dropped events"), [format!("count|uint|{dropped}")]);
    assert_eq!(
        (run_of(&last, "late"), last.count("name = 'main'"), last.mispaired()),
        ((100, 99), 1, 0)
    );
}

#[test]
#[ignore = "mounts a small disk: run .ci/system"]
fn it_carries_on_after_a_full_disk() {
    let (_turn, scratch) = (turn(), Scratch::new());
    run(std::process::Command::new("mount")
        .args(["-t", "tmpfs", "-o", "size=1M", "small"])
        .arg(scratch.dir.path()));
    let recording = Recording::start(Output::rotating(&scratch.path, 64 << 10, 100)).unwrap();
    numbered("history", 0);
    recording.flush().unwrap();
    std::fs::write(scratch.join("filler"), vec![0; 2 << 20]).unwrap_err();
    for _ in 0..5 {
        (0..1_000).for_each(|id| numbered("lost", id));
        std::thread::sleep(Duration::from_millis(110));
    }
    recording.flush().unwrap();
    std::fs::remove_file(scratch.join("filler")).unwrap();
    std::thread::sleep(Duration::from_millis(110));
    numbered("late", 0);
    assert!(recording.finish().unwrap().dropped_events() > 9_000);
    let traces: Vec<_> = scratch.files().iter().map(|it| Imported::file(it)).collect();
    run(std::process::Command::new("umount").arg(scratch.dir.path()));
    assert_eq!((traces.len(), traces[0].count("name = 'history'")), (2, 1));
    assert_eq!(traces[1].count("name in ('late', 'dropped events')"), 2);
}
