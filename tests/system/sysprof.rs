//! Captures, as sysprof's own reader finds them.

use crate::false_daemon::{memory_file, send_with};
use crate::support::{Scratch, counts, program, run, system_tools, turn};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use trackevent::*;

/// Each frame, and its time and duration.
fn read(path: &Path) -> (Vec<String>, Vec<String>) {
    let said = run(Command::new(system_tools().join("read-sysprof")).arg(path)).stdout;
    let said = String::from_utf8(said).unwrap();
    said.lines().map(|it| it.split_once('\t').unwrap()).map(|(a, b)| (a.into(), b.into())).unzip()
}

#[test]
#[ignore = "needs sysprof's reader: run .ci/system"]
fn a_file_has_marks_and_counters() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(Output::sysprof_file(&scratch.path)).unwrap();
    let start = Timestamp::monotonic(5_000);
    slice!(cat: "gpu", "a|b", start..Timestamp::monotonic(7_000), id = 1, list = [1.5]);
    begin!(cat: "gpu", "é".repeat(30));
    end!(done = true);
    counter!("level", 2);
    counter!("level", 2.5);
    let _unfinished = span!("unfinished");
    assert_eq!(counts(&recording.finish().unwrap()), [1, 1, 0]);
    let (frames, times) = read(&scratch.path);
    let long = format!("mark|gpu|{}|{} done=true", "é".repeat(19), "é".repeat(30));
    assert_eq!(
        frames,
        ["mark|gpu|a|b|id=1 list=[1.5]", &long, "counter|level", "value|2", "value|2.5"]
    );
    assert_eq!(times[0], "5000 2000");
}

#[test]
#[ignore = "needs sysprof's reader: run .ci/system"]
fn a_profiler_gets_them_by_either_descriptor() {
    const PAGE: usize = 4096;
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        (0..500).for_each(|id| instant!(cat: "app", "tick", id));
    });
    let expected: Vec<_> = (0..500).map(|id| format!("mark|app|tick|id={id}")).collect();
    let given = |variable, descriptor: std::os::fd::OwnedFd| {
        let mut command = program.with("");
        command.env("TRACKEVENT_OUTPUT", "sysprof").env(variable, "0").stdin(descriptor);
        command.stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    let scratch = Scratch::new();
    given("SYSPROF_TRACE_FD", File::create(&scratch.path).unwrap().into()).wait().unwrap();
    assert_eq!(read(&scratch.path).0, expected);

    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let (mut child, ring) = (given("SYSPROF_CONTROL_FD", theirs.into()), memory_file(2 * PAGE, 0));
    ring.write_all_at(&[0, 0, PAGE as u32, PAGE as u32].map(u32::to_ne_bytes).concat(), 0).unwrap();
    let mut request = [0; 10];
    ours.read_exact(&mut request).unwrap();
    assert_eq!(&request, b"CreatRing\0");
    send_with(&ours, &[0], &ring);
    let (mut capture, mut head, mut has_ended) = (scratch.bytes()[..256].to_vec(), 0, false);
    while !has_ended {
        has_ended = child.try_wait().unwrap().is_some();
        let (mut tail, mut body) = ([0; 4], [0; PAGE]);
        ring.read_exact_at(&mut tail, 4)
            .and_then(|()| ring.read_exact_at(&mut body, PAGE as u64))
            .unwrap();
        let len = (u32::from_ne_bytes(tail) as usize + PAGE - head) % PAGE;
        capture.extend(body.iter().cycle().skip(head).take(len));
        head = (head + len) % PAGE;
        ring.write_all_at(&tail, 0).unwrap();
    }
    std::fs::write(&scratch.path, capture).unwrap();
    assert_eq!(read(&scratch.path).0, expected);
}

#[test]
fn with_no_profiler_the_error_says_what_to_do() {
    let _turn = turn();
    assert!(Recording::start(Output::sysprof()).unwrap_err().to_string().contains("sysprof-cli"));
}
