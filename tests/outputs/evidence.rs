//! No dump replaces another, and a restart keeps what a crash has left.

use crate::support::{Imported, Scratch, TestSink, program, run, spawn_until_ready, turn};
use crate::{has_text, names, numbered, run_of};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use trackevent::*;

fn caught_panic(message: &str) {
    std::panic::catch_unwind(|| panic!("{message}")).unwrap_err();
}

#[test]
fn a_panics_dump_outlasts_later_panics_the_end_and_the_next_run() {
    let program = program(|run| {
        let _recording = Recording::from_env().unwrap();
        for panic in ["first", "second"] {
            caught_panic(&format!("{panic} of {}", run.display()));
            // The ring forgets it.
            (0..20_000).for_each(|id| numbered("work", id));
        }
        instant!(format_args!("end of {}", run.display()));
    });
    let scratch = Scratch::new();
    for name in ["one", "two"] {
        run(program
            .with(name)
            .env("TRACKEVENT", &scratch.path)
            .env("TRACKEVENT_OUTPUT", "ring=64K"));
    }
    let expected = [
        ("test.crash.000001.perfetto-trace", "first of one"),
        ("test.crash.000002.perfetto-trace", "second of one"),
        ("test.crash.000003.perfetto-trace", "first of two"),
        ("test.crash.000004.perfetto-trace", "second of two"),
        ("test.earlier.000001.perfetto-trace", "end of one"),
        ("test.perfetto-trace", "end of two"),
    ];
    assert_eq!(names(&scratch), expected.map(|(name, _)| name));
    assert!(expected.iter().all(|(name, text)| has_text(&scratch.join(name), text)));
    let first = Imported::file(&scratch.files()[0]);
    assert_eq!(first.args("panic")[1], "message|string|first of one");
}

#[test]
fn a_storm_of_panics_has_a_few_dumps_and_the_last_has_them_all() {
    let program = program(|path| {
        let output = Output::ring(1 << 20).dump_on_panic(path).dump_limits(Duration::MAX, 10);
        let _recording = Recording::start(output).unwrap();
        (0..50).for_each(|id| caught_panic(&format!("bad request {id}")));
    });
    let scratch = Scratch::new();
    run(program.with(&scratch.path).env("RUST_BACKTRACE", "0"));
    // Three at once, and the one that was pending at the end.
    assert_eq!(scratch.files().len(), 4);
    assert_eq!(scratch.import().count("name = 'panic'"), 50);
}

#[test]
fn a_crash_loop_keeps_its_first_trace_and_its_newest() {
    let program = program(|run| {
        let recording = Recording::from_env().unwrap();
        instant!(format_args!("run {}.", run.display()));
        recording.flush().unwrap();
        match run.to_str().unwrap().parse::<u32>() {
            // SAFETY: the call takes any number.
            Ok(run) if run % 2 == 0 => _ = unsafe { libc::raise(libc::SIGKILL) },
            // This unwinds, and so finishes the recording.
            Ok(_) => panic!("as asked"),
            Err(_) => {}
        }
    });
    for output in ["file", "durable", "compressed"] {
        let scratch = Scratch::new();
        let start = |run: &str| {
            let mut command = program.with(run);
            command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output);
            command.env("RUST_BACKTRACE", "0").output().unwrap().status.success()
        };
        assert!((1..=14).all(|run| !start(&run.to_string())));
        assert!(start("clean") && start("clean again"));
        let files = scratch.files();
        assert_eq!(files.len(), 10 + 1, "{output}: {files:?}");
        let of_run = |run: u32| scratch.join(&format!("test.crash.{run:06}.perfetto-trace"));
        assert!([1, 10, 11, 12, 13, 14].iter().all(|&run| of_run(run).exists()), "{files:?}");
        let joined = [of_run(1), of_run(14), scratch.path.clone()].map(|it| fs::read(it).unwrap());
        let outline = Imported::bytes(&joined.concat()).outline();
        assert_eq!(outline, ["run 1.", "panic", "run 14.", "run clean again."], "{output}");
    }
}

#[test]
fn a_program_that_runs_itself_again_keeps_its_first_trace() {
    let program = program(|life| {
        let _recording = Recording::from_env().unwrap();
        instant!(format_args!("{} life", life.display()));
        if life.as_os_str() == "first" {
            let mut again = Command::new(std::env::current_exe().unwrap());
            let error =
                again.args(std::env::args().skip(1)).env("TEST_CHILD_ARGUMENT", "second").exec();
            panic!("{error}");
        }
    });
    let scratch = Scratch::new();
    run(program.with("first").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", "durable"));
    let [first, second] = &scratch.files()[..] else { panic!("{:?}", scratch.files()) };
    assert!(has_text(first, "first life") && has_text(second, "second life"));
}

#[test]
fn workers_that_share_a_path_and_are_triggered_together_have_a_file_each() {
    const WORKERS: usize = 6;
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        (0..30_000).for_each(|id| numbered("work", id));
        instant!(format_args!("worker {}.", std::process::id()));
        println!("ready");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        trigger("slow request");
    });
    let scratch = Scratch::new();
    let mut command = program.with("");
    command
        .env("TRACKEVENT", &scratch.path)
        .env("TRACKEVENT_OUTPUT", "ring=4M")
        .stdin(Stdio::piped());
    let mut workers: Vec<Child> = (0..WORKERS).map(|_| spawn_until_ready(&mut command)).collect();
    workers.iter_mut().for_each(|worker| drop(worker.stdin.take()));
    assert!(workers.iter_mut().all(|worker| worker.wait().unwrap().success()));
    let files = scratch.files();
    for worker in workers {
        let text = format!("worker {}.", worker.id());
        // That of the trigger, and that of the end.
        assert_eq!(files.iter().filter(|file| has_text(file, &text)).count(), 2, "{files:?}");
    }
    assert_eq!(files.len(), 2 * WORKERS);
}

#[test]
fn an_exit_and_a_panic_wait_for_a_dump_that_keeps_moving() {
    let program = program(|pipe| {
        let ring = Output::ring(4 << 20);
        let at_panic = pipe.ends_with("panic");
        let ring = if at_panic { ring.dump_on_panic(pipe) } else { ring.dump_on_finish(pipe) };
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        let _recording = Recording::start(ring).unwrap();
        (0..2_000).for_each(|id| instant!("work", id, text = "x".repeat(1_000)));
        assert!(!at_panic);
    });
    let scratch = Scratch::new();
    let read_slowly = |name: &str| {
        let pipe = scratch.join(name);
        run(Command::new("mkfifo").arg(&pipe));
        let mut child =
            program.with(&pipe).current_dir(&scratch.dir).stdout(Stdio::null()).spawn().unwrap();
        let (mut pipe, mut dump) = (File::open(pipe).unwrap(), Vec::new());
        // This takes three seconds.
        while (&mut pipe).take(64 << 10).read_to_end(&mut dump).unwrap() > 0 {
            std::thread::sleep(Duration::from_millis(100));
        }
        child.wait().unwrap();
        assert_eq!(run_of(&Imported::bytes(&dump), "work"), (2_000, 1_999), "{name}");
    };
    std::thread::scope(|threads| {
        threads.spawn(|| read_slowly("exit"));
        read_slowly("panic");
    });
}

#[test]
fn a_drop_waits_for_a_writer_that_keeps_moving() {
    struct Slow(TestSink);
    impl Write for Slow {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            std::thread::sleep(Duration::from_millis(100));
            self.0.write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let program = program(|path| {
        let sink = TestSink::trickling(1_000);
        let recording = Recording::start(Output::writer(Slow(sink.clone()))).unwrap();
        instant!("large", text = "x".repeat(25_000));
        drop(recording);
        fs::write(path, sink.bytes()).unwrap();
    });
    let scratch = Scratch::new();
    run(&mut program.with(&scratch.path));
    assert_eq!(scratch.import().outline(), ["large"]);
}

#[test]
fn the_hidden_file_of_a_killed_process_goes_at_the_next_start() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let hidden =
        [".trackevent-0123456789abcdef", ".trackevent-face", ".trackevent-fedcba9876543210"];
    let [_abandoned, _users_own, in_use] = hidden.map(|it| File::create(scratch.join(it)).unwrap());
    in_use.lock().unwrap();
    let _recording = Recording::start(Output::ring(1 << 20).dump_on_panic(&scratch.path)).unwrap();
    assert_eq!(names(&scratch), hidden[1..]);
}

#[test]
fn a_dump_outlives_its_folder() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let ring = Output::ring(1 << 20).dump_on_trigger(&scratch.path).dump_on_finish(&scratch.path);
    let recording = Recording::start(ring).unwrap();
    fs::remove_dir(&scratch.dir).unwrap();
    trigger("late");
    recording.finish().unwrap();
    assert_eq!(names(&scratch), ["test.000001.perfetto-trace", "test.perfetto-trace"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_that_cannot_take_a_dump_is_an_error_at_the_start() {
    let _turn = turn();
    // Not even root can create a file there.
    let path = "/proc/self/dump.perfetto-trace";
    for dump in [Output::dump_on_panic, Output::dump_on_finish, Output::dump_on_trigger] {
        let error = Recording::start(dump(Output::ring(1 << 20), path)).unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot create {path}: ")), "{error}");
    }
}

#[test]
fn a_recording_that_is_dropped_at_once_says_so() {
    let program = program(|mistake| {
        if mistake == "made" {
            let _ = Recording::from_env().unwrap();
            instant!("lost");
        } else {
            let _recording = Recording::from_env().unwrap();
            instant!("kept");
        }
    });
    let scratch = Scratch::new();
    let said = |mistake| run(program.with(mistake).env("TRACKEVENT", &scratch.path)).stderr;
    // A busy machine can hold the program up between the start and the drop.
    assert!((0..10).any(|_| String::from_utf8(said("made")).unwrap().contains("not `let _ = ..`")));
    assert_eq!(said("avoided"), b"");
}
