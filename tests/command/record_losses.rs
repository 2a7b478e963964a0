//! `trackevent record` keeps the events of every process, or says that it has not.
#![allow(unsafe_code)]

use crate::command;
use crate::merging::through;
use crate::support::{Scratch, program, run};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use trackevent::*;

fn recording(scratch: &Scratch, program: Command) -> Command {
    through(command(scratch, "record -o test.perfetto-trace --"), program)
}

#[test]
fn a_loss_is_marked_in_the_trace_and_fails_the_command() {
    let program = program(|limit| {
        // To the recording, a limit on file size looks like a full disk.
        let bytes = limit.to_str().unwrap().parse().unwrap();
        // SAFETY: the pointer is to a live value.
        unsafe {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes })
        };
        let _recording = Recording::from_env().unwrap();
        (0..50_000).for_each(|id| instant!("work", id));
        // SAFETY: the call takes any number.
        unsafe { libc::_exit(0) };
    });
    for (limit, cause) in [("200000", "File too large"), ("1000", "could not write its trace")] {
        let scratch = Scratch::new();
        let output = recording(&scratch, program.with(limit)).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains("lacks events"), "{said}");
        let trace = scratch.import();
        assert!(trace.args("recording stopped early")[0].contains(cause));
        assert_eq!(trace.count("name = 'work'") > 1_000, limit == "200000");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_is_in_the_trace_which_is_private() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        instant!("starting");
        // SAFETY: the child only traces and exits.
        assert_eq!(unsafe { libc::daemon(0, 0) }, 0);
        std::thread::sleep(std::time::Duration::from_millis(50));
        instant!("serving");
    });
    let scratch = Scratch::new();
    assert_eq!(run(&mut recording(&scratch, program.with(""))).stderr, b"");
    assert_eq!(scratch.import().outline(), ["starting", "serving"]);
    assert_eq!(scratch.path.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
#[ignore = "needs root: run .ci/system"]
fn a_process_that_changes_its_user_is_recorded() {
    let program = program(|_| {
        // SAFETY: the call takes any number.
        assert_eq!(unsafe { libc::setuid(12345) }, 0);
        let _recording = Recording::from_env().unwrap();
        instant!("as another user");
    });
    // It can reach the output's folder, or it cannot.
    for mode in [0o755, 0o700] {
        let scratch = Scratch::new();
        std::fs::set_permissions(&scratch.dir, PermissionsExt::from_mode(mode)).unwrap();
        run(&mut recording(&scratch, program.with("")));
        assert_eq!(scratch.import().outline(), ["as another user"]);
    }
}
