//! Ends of a program that a test harness cannot have.

use crate::project::Project;
use crate::support::{Imported, Scratch};
use std::process::{Command, ExitStatus};

const PROGRAM: &str = include_str!("programs/exits.rs");

fn check_each_output(program: &mut Command, check: impl Fn(ExitStatus, &Imported)) {
    for output in ["file", "durable", "rotating=1Mx2", "ring=1M"] {
        let scratch = Scratch::new();
        program.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output);
        let status = program.output().unwrap().status;
        let trace = Imported::file(&scratch.files()[0]);
        assert_eq!(trace.count("name = 'work' and dur >= 0"), 3_000, "{output}");
        assert_eq!(trace.count("name = 'still running' and dur < 0"), 1, "{output}");
        check(status, &trace);
    }
}

#[test]
fn returning_from_main_keeps_the_events_of_running_threads() {
    let project = Project::on_checkout("returns", true, PROGRAM);
    for recording in ["dropped", "leaked"] {
        check_each_output(project.build(&[]).0.arg(recording), |status, trace| {
            assert!(status.success());
            assert_eq!(trace.count("name = 'main' and dur > 0"), 1);
        });
    }
}

#[test]
fn a_panic_that_aborts_keeps_everything() {
    let project = Project::on_checkout("aborts", true, PROGRAM);
    let (mut program, _) = project.build(&["--", "-C", "panic=abort"]);
    check_each_output(program.arg("panics"), |status, trace| {
        assert_eq!(status.code(), None, "it should end by a signal");
        assert_eq!(trace.count("name = 'main' and dur < 0"), 1);
        assert_eq!(trace.args("panic")[1], "message|string|as asked");
    });
}
