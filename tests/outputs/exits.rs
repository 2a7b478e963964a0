//! Exits and panics. `tests/package` has those that need a program of their own.

use crate::support::{Imported, Scratch, TestSink, program, run};
use crate::{numbered, run_of};
use std::sync::mpsc;
use trackevent::*;

#[test]
fn exit_keeps_everything_with_every_output() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        let (done, finished) = mpsc::channel();
        std::thread::spawn(move || {
            scope!("parked");
            (0..3_000).for_each(|id| numbered("worker", id));
            done.send(()).unwrap();
            loop {
                std::thread::park();
            }
        });
        finished.recv().unwrap();
        scope!("exiting");
        std::process::exit(3);
    });
    for output in
        ["", "compressed", "durable", "rotating=1Mx2", "ring=1M,compressed", "never-block"]
    {
        let scratch = Scratch::new();
        let mut command = program.with("");
        let ended =
            command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output).output();
        assert_eq!(ended.unwrap().status.code(), Some(3), "{output}");
        let trace = Imported::file(&scratch.files()[0]);
        assert_eq!(run_of(&trace, "worker"), (3_000, 2_999), "{output}");
        assert_eq!(
            trace.rows("select name from slice where dur < 0 order by ts"),
            ["parked", "exiting"]
        );
    }
}

#[test]
fn a_panic_is_written_before_an_existing_hook_runs() {
    let program = program(|path| {
        std::panic::set_hook(Box::new(|_| {
            eprintln!("the first hook ran");
            std::process::abort();
        }));
        let _recording = Recording::start(path).unwrap();
        scope!("doomed");
        panic!("bad index {}", std::hint::black_box(7));
    });
    let scratch = Scratch::new();
    let stderr = program.with(&scratch.path).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&stderr).contains("the first hook ran"));
    let trace = scratch.import();
    assert_eq!(trace.outline(), ["doomed...", " panic"]);
    let [location, message] = &*trace.args("panic") else { panic!("expected two annotations") };
    assert!(location.starts_with("location|string|tests/outputs/exits.rs:"), "{location}");
    assert_eq!(message, "message|string|bad index 7");
}

#[test]
fn a_stalled_sink_cannot_hang_a_panic_or_an_exit() {
    let program = program(|_| {
        let sink = TestSink::new();
        sink.stall(true);
        let _recording = Recording::start(Output::writer(sink)).unwrap();
        // This thread soon waits for room, and holds the lock of the shared tracks meanwhile.
        std::thread::spawn(|| (0..u64::MAX).for_each(|_| span!("work").end()));
        std::thread::sleep(std::time::Duration::from_millis(300));
        std::panic::catch_unwind(|| panic!("caught")).unwrap_err();
        std::process::exit(0);
    });
    let stderr = run(&mut program.with("")).stderr;
    assert!(String::from_utf8_lossy(&stderr).contains("the output has stalled"));
}
