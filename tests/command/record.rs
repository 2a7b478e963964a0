//! `trackevent record`, and children that inherit `TRACKEVENT`.

use crate::merging::{on_threads, through};
use crate::support::{Imported, Program, Scratch, program, run, spawn_until_ready};
use crate::{command, refusal};
use std::os::unix::process::CommandExt;
use std::process::Command;
use trackevent::*;

/// Does what its argument says, inside a slice of that name.
fn traced() -> Program {
    program(|role| {
        let (_recording, role) = (Recording::from_env().unwrap(), role.to_str().unwrap());
        instant!(cat: "noisy", "noise");
        scope!(role);
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .args(std::env::args().skip(1))
            .arg("--test-threads=1")
            .env("TEST_CHILD_ARGUMENT", "child");
        match role {
            "parent" => _ = run(&mut child),
            "mover" => _ = run(child.current_dir("/")),
            "exit" => std::process::exit(7),
            "crash" => std::process::abort(),
            "wait" => {
                _ = (println!("ready"), std::thread::sleep(std::time::Duration::from_secs(60)))
            }
            _ => {}
        }
    })
}

fn recording(scratch: &Scratch, flags: &str, program: Command) -> Command {
    let mut record = command(scratch, &format!("record -o test.perfetto-trace {flags}--"));
    record.env("TMPDIR", scratch.dir.path());
    through(record, program)
}

#[test]
fn a_process_tree_leaves_one_trace() {
    let (program, scratch) = (traced(), Scratch::new());
    let output = run(&mut recording(&scratch, "--filter -noisy --summary ", program.with("mover")));
    assert!(String::from_utf8(output.stdout).unwrap().contains("mover"));
    assert_eq!((scratch.files(), &*output.stderr), (vec![scratch.path.clone()], &b""[..]));

    let trace = scratch.import();
    let rows = on_threads(&trace, "slice.name, dur > 0, cmdline glob '* --test-threads=1'");
    assert_eq!(rows, ["mover|1|0", "child|1|1"]);
    assert_eq!(on_threads(&trace, "parent_upid")[1], on_threads(&trace, "upid")[0]);
}

#[test]
fn the_exit_status_is_passed_on_and_the_trace_is_whole() {
    let program = traced();
    for (role, status) in [("exit", 7), ("crash", 134)] {
        let scratch = Scratch::new();
        let output = recording(&scratch, "", program.with(role)).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert_eq!(scratch.import().outline(), ["noise".to_owned(), format!("{role}...")]);
    }
}

#[test]
fn a_signal_ends_the_program_and_not_the_command() {
    let program = traced();
    for (signal, to_group) in [(libc::SIGINT, true), (libc::SIGINT, false), (libc::SIGTERM, false)]
    {
        let scratch = Scratch::new();
        let mut record =
            spawn_until_ready(recording(&scratch, "", program.with("wait")).process_group(0));
        let pid = record.id() as i32;
        #[allow(unsafe_code)]
        // SAFETY: the process and its group are the ones just started.
        unsafe {
            libc::kill(if to_group { -pid } else { pid }, signal)
        };
        assert_eq!(record.wait().unwrap().code(), Some(128 + signal));
        assert_eq!(scratch.import().outline(), ["noise", "wait..."]);
    }
}

#[cfg(all(target_os = "linux", feature = "profile"))]
#[test]
fn a_profile_is_switched_on() {
    let (program, scratch) = (traced(), Scratch::new());
    run(&mut recording(&scratch, "--profile cpu-time ", program.with("parent")));
    assert_eq!(scratch.import().count("name in ('parent', 'child') and thread_ts > 0"), 2);
}

#[test]
fn what_cannot_work_says_why() {
    let scratch = Scratch::new();
    for (line, cause) in [
        ("record -o out -- true", "must call `trackevent::Recording::from_env()`"),
        ("record -o out -- ./absent", "cannot run \"./absent\": No such file"),
        ("record -o absent/out -- touch ran", "cannot write absent/out"),
        ("record -o out --profile stack -- touch ran", "stacks"),
        ("record -o - -- touch ran", "needs a file"),
    ] {
        let said = refusal(&scratch, line);
        assert!(said.contains(cause) && scratch.files().is_empty(), "{line}: {said}");
    }
}

#[test]
fn a_child_that_inherits_the_path_takes_a_name_of_its_own() {
    let program = traced();
    for kind in ["file", "durable"] {
        let scratch = Scratch::new();
        run(program.with("parent").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", kind));
        let [own, parents] = &scratch.files()[..] else { panic!("{:?}", scratch.files()) };
        let child = Imported::file(own);
        let [pid] = &on_threads(&child, "pid")[1..] else { panic!("{:?}", child.outline()) };
        assert_eq!(*own, scratch.join(&format!("test.{pid}.perfetto-trace")));
        assert_eq!(Imported::file(parents).outline(), ["noise", "parent"]);
        assert_eq!(child.int("select count(cmdline) from process"), 0);
    }
}
