//! `trackevent record`, and children that inherit `TRACKEVENT`.
#![allow(unsafe_code)]

use crate::merging::{on_threads, through};
use crate::support::{Imported, Program, Scratch, program, run, spawn_until_ready};
use crate::{command, refusal};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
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
        // SAFETY: the process and its group are the ones just started.
        unsafe { libc::kill(if to_group { -pid } else { pid }, signal) };
        assert_eq!(record.wait().unwrap().code(), Some(128 + signal));
        assert_eq!(scratch.import().outline(), ["noise", "wait..."]);
    }
}

/// The program exits with how many SIGTERMs it got before the first SIGHUP.
#[test]
fn the_program_gets_each_signal_once() {
    static TERMS: AtomicU32 = AtomicU32::new(0);
    static HANGUPS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(signal: i32) {
        (if signal == libc::SIGTERM { &TERMS } else { &HANGUPS }).fetch_add(1, SeqCst);
    }
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        instant!("started");
        for signal in [libc::SIGTERM, libc::SIGHUP] {
            // SAFETY: the handler only counts.
            unsafe { libc::signal(signal, count as extern "C" fn(i32) as usize) };
        }
        for counter in [&TERMS, &HANGUPS] {
            println!("ready");
            while counter.load(SeqCst) == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        // Time for a second SIGTERM, which would have been sent right after the SIGHUP.
        std::thread::sleep(Duration::from_millis(100));
        std::process::exit(TERMS.load(SeqCst) as i32);
    });
    for to_group in [true, false] {
        let scratch = Scratch::new();
        let mut record =
            spawn_until_ready(recording(&scratch, "", program.with("")).process_group(0));
        let pid = record.id() as i32;
        // SAFETY: the process and its group are the ones just started.
        unsafe { libc::kill(if to_group { -pid } else { pid }, libc::SIGTERM) };
        record.stdout.as_mut().unwrap().read_exact(&mut [0; "ready".len()]).unwrap();
        // SAFETY: as above.
        unsafe { libc::kill(pid, libc::SIGHUP) };
        assert_eq!(record.wait().unwrap().code(), Some(1), "to the group: {to_group}");
    }
}

#[test]
fn what_the_user_has_kept_private_stays_so() {
    let (program, scratch) = (traced(), Scratch::new());
    let mut record = recording(&scratch, "", program.with("secret-role"));
    record.env("TRACKEVENT_COMMAND_LINE", "0").env("TRACKEVENT_OUTPUT", "ring=1M, no-locations");
    run(&mut record);
    let text = String::from_utf8_lossy(&scratch.bytes()).into_owned();
    assert!(text.contains("secret-role") && !text.contains("--exact") && !text.contains(file!()));
}

#[test]
fn the_pieces_lie_beside_the_output_where_no_other_user_finds_them() {
    let program = program(|output_folder| {
        let piece = PathBuf::from(std::env::var_os("TRACKEVENT").unwrap());
        let _recording = Recording::from_env().unwrap();
        instant!("started");
        let folders: Vec<&Path> = piece.ancestors().skip(1).take(3).collect();
        assert_eq!(folders[2], output_folder.canonicalize().unwrap());
        for folder in &folders[..2] {
            assert_eq!(folder.metadata().unwrap().mode() & 0o044, 0, "others can list {folder:?}");
        }
    });
    let scratch = Scratch::new();
    run(recording(&scratch, "", program.with(scratch.dir.path())).env("TMPDIR", "/absent"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_outlives_the_program_is_waited_for_a_while() {
    let program = program(|role| {
        if role == Path::new("late") {
            std::thread::sleep(Duration::from_millis(100));
        }
        let _recording = Recording::from_env().unwrap();
        instant!(role.to_str().unwrap());
        if role == Path::new("stays") {
            std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        }
    });
    for (role, marks) in [("late", 0), ("stays", 1)] {
        let scratch = Scratch::new();
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"exec 3<&0; "$@" <&3 >/dev/null 2>&1 &"#, "sh"]);
        let mut record = recording(&scratch, "", through(shell, program.with(role)));
        let mut record = record.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _keeps_it_running = record.stdin.take();
        let output = record.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr.is_empty()), (Some(0), marks == 0));
        let trace = scratch.import();
        assert_eq!(trace.count(&format!("name = '{role}'")), 1);
        assert_eq!(trace.count("name = 'recording stopped early'"), marks);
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

fn names(scratch: &Scratch) -> Vec<String> {
    let name =
        |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().replace(".perfetto-trace", "");
    scratch.files().iter().map(name).collect()
}

#[test]
fn the_trace_of_an_incident_is_set_aside_and_any_other_replaced() {
    let program = program(|end| {
        let _recording = Recording::from_env().unwrap();
        instant!(end.to_str().unwrap());
        match end.to_str().unwrap() {
            "caught panic" => _ = std::panic::catch_unwind(|| panic!("as asked")),
            // SAFETY: the call takes any number.
            "kill" => _ = unsafe { libc::raise(libc::SIGKILL) },
            // SAFETY: as above.
            "_exit" => unsafe { libc::_exit(0) },
            "failure" => std::process::exit(1),
            _ => {}
        }
    });
    for flags in ["", "--compress "] {
        let scratch = Scratch::new();
        for end in ["caught panic", "success", "kill", "failure", "_exit", "last"] {
            recording(&scratch, flags, program.with(end))
                .env("RUST_BACKTRACE", "0")
                .output()
                .unwrap();
        }
        assert_eq!(
            names(&scratch),
            ["test.crash.000001", "test.crash.000002", "test.earlier.000001", "test"]
        );
        let first_slices: Vec<String> =
            scratch.files().iter().map(|it| Imported::file(it).outline().remove(0)).collect();
        assert_eq!(first_slices, ["caught panic", "kill", "_exit", "last"]);
    }
}

#[test]
fn the_next_run_makes_a_trace_of_one_that_was_killed_with_the_command() {
    let (program, scratch) = (traced(), Scratch::new());
    let mut killed =
        spawn_until_ready(recording(&scratch, "", program.with("wait")).process_group(0));
    // A run that is still going is left alone.
    assert_eq!(run(&mut recording(&scratch, "", program.with("beside"))).stderr, b"");
    // SAFETY: the group is the one just started.
    unsafe { libc::kill(-(killed.id() as i32), libc::SIGKILL) };
    killed.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    killed.wait().unwrap();
    // So is one that was meant for another output.
    assert_eq!(
        run(&mut through(command(&scratch, "record -o other --"), program.with("other"))).stderr,
        b""
    );

    let said = run(&mut recording(&scratch, "", program.with("next"))).stderr;
    assert!(String::from_utf8(said).unwrap().contains("test.crash.000001.perfetto-trace"));
    assert_eq!(names(&scratch), ["other", "test.crash.000001", "test"]);
    assert_eq!(Imported::file(&scratch.files()[1]).outline(), ["noise", "wait..."]);
}

#[test]
fn words_that_cannot_hold_are_named() {
    let (program, scratch) = (traced(), Scratch::new());
    let mut record = recording(&scratch, "", program.with("any"));
    let said = run(record.env("TRACKEVENT_OUTPUT", "ring=1M, no-locations")).stderr;
    assert!(String::from_utf8(said).unwrap().contains("ignores \"ring=1m\" in TRACKEVENT_OUTPUT"));
}

#[test]
fn a_process_whose_piece_has_been_collected_goes_on_with_no_error() {
    let program = program(|piece| {
        let recording = Recording::from_env().unwrap();
        instant!("collected");
        std::fs::remove_file(piece).unwrap();
        (0..100_000).for_each(|id| instant!("too late", id));
        recording.flush().unwrap();
    });
    let scratch = Scratch::new();
    let mut worker = program.with(&scratch.path);
    worker.envs(["TRACKEVENT", "TRACKEVENT_FALLBACK"].map(|name| (name, &scratch.path)));
    let said = run(worker.env("TRACKEVENT_OUTPUT", "durable")).stderr;
    assert_eq!(String::from_utf8(said).unwrap(), "");
}
