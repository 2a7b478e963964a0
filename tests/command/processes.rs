//! `merge` on processes that share a pid.

use crate::folder_of;
use crate::merging::{merge, on_threads, unshared};
use crate::support::{Scratch, on_thread, program, run, turn};
use trackevent::*;

#[cfg(target_os = "linux")]
#[test]
fn containers_that_are_both_pid_1_stay_apart() {
    let program = program(|path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        let output = Output::file(path).with_command_line();
        let recording = Recording::builder().process_name(name).start(output).unwrap();
        let start = if name == "web" { 1_000 } else { 1_300 };
        let work = || _ = (begin!(at: start, name), end!(at: start + 600));
        work();
        on_thread(&format!("{name} worker"), work);
        recording.finish().unwrap();
    });
    let scratch = Scratch::new();
    ["web", "db"]
        .iter()
        .for_each(|it| _ = run(&mut unshared("--pid", program.with(scratch.join(it)))));
    for order in ["web db", "db web"] {
        let trace = merge(&scratch, order).0;
        let rows = on_threads(&trace, "slice.name, dur, process.name, pid, substr(cmdline, 1, 3)");
        assert_eq!(
            rows,
            ["web|600|web|1|web", "web|600|web|1|web", "db|600|db|1|db ", "db|600|db|1|db "]
        );
        assert!(trace.threads_of("web").contains(&"web worker".to_owned()));
        assert!(trace.threads_of("db").contains(&"db worker".to_owned()));
    }
}

#[test]
fn two_traces_of_one_process_stay_one() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let start =
        |name| Recording::builder().concurrent().filter(name).start(scratch.join(name)).unwrap();
    let recordings = ["db", "net"].map(start);
    {
        scope!(cat: "db", "outer");
        scope!(cat: "net", "inner");
    }
    drop(recordings);
    assert_eq!(merge(&scratch, "db net").0.outline(), ["outer", " inner"]);
}

/// As the first release wrote it, with uuids that come from the pid alone.
fn released(name: &str, tid: u32, start: u64) -> Vec<u8> {
    use prost::encoding::{bytes, uint64};
    let [mut snapshot, mut packet, mut header] = [const { Vec::<u8>::new() }; 3];
    for (id, time) in [(6, start), (1, start + (1 << 60)), (65, start)] {
        let mut clock = Vec::new();
        uint64::encode(1, &id, &mut clock);
        uint64::encode(2, &time, &mut clock);
        bytes::encode(1, &clock, &mut snapshot);
    }
    bytes::encode(6, &snapshot, &mut packet);
    uint64::encode(10, &start, &mut packet);
    bytes::encode(1, &packet, &mut header);

    let mut trace = TraceWriter::with_seed(header, start);
    let thread = Track::thread(1, tid, name).child_of(&Track::process(1, name));
    trace.begin("app", name).on(&thread).at(start).emit().unwrap();
    trace.end().on(&thread).at(start + 600).emit().unwrap();
    trace.finish().unwrap()
}

#[test]
fn released_traces_are_of_one_process_only_if_they_can_be() {
    for (name, tid, start, processes) in
        [("web", 1, 1_300, 2), ("web", 2, 1_300, 2), ("db", 1, 2_000, 2), ("web", 1, 2_000, 1)]
    {
        let scratch =
            folder_of(&[("a", &released("web", 1, 1_000)), ("b", &released(name, tid, start))]);
        let trace = merge(&scratch, "b a").0;
        let rows = on_threads(&trace, "slice.name, dur, process.name, thread.name");
        assert_eq!(rows, ["web|600|web|web".to_owned(), format!("{name}|600|{name}|{name}")]);
        let mut upids = on_threads(&trace, "upid");
        upids.dedup();
        assert_eq!(upids.len(), processes, "{name} at {start}");
    }
}
