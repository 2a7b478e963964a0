//! The file that survives its process.

use crate::support::{Scratch, program, run, spawn_until_ready, turn};
use crate::{numbered, run_of};
use std::os::unix::{fs::FileExt, process::ExitStatusExt};
use std::time::Duration;
use trackevent::*;

const THREADS: u64 = 3;

#[test]
fn a_killed_process_leaves_every_event_whose_call_returned() {
    let program = program(|path| {
        let _recording = Recording::start(Output::durable(path)).unwrap();
        let progress = std::fs::File::create(path.with_extension("progress")).unwrap();
        // Rust's own handler lets a program survive a SIGSEGV that no fault caused.
        // SAFETY: this restores the default action.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
        let started = std::sync::Barrier::new(THREADS as usize);
        let work = |thread: u64| {
            scope!("life");
            for id in 0_u64.. {
                numbered(&format!("thread {thread}"), id);
                for _ in 0..id % 8 {
                    scope!("plain");
                }
                progress.write_all_at(&id.to_le_bytes(), 8 * thread).unwrap();
                if id == 0 && started.wait().is_leader() {
                    println!("ready");
                }
            }
        };
        std::thread::scope(|threads| {
            (0..THREADS).for_each(|it| _ = threads.spawn(move || work(it)))
        });
    });
    let mut random = fastrand::Rng::with_seed(4);
    for signal in [libc::SIGKILL, libc::SIGABRT, libc::SIGSEGV].repeat(4) {
        let scratch = Scratch::new();
        let mut child = spawn_until_ready(program.with(&scratch.path).current_dir(&scratch.dir));
        std::thread::sleep(Duration::from_micros(random.u64(..80_000)));
        // SAFETY: the pid is our child's, which has not been waited for.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));

        let trace = scratch.import();
        let progress = std::fs::read(scratch.path.with_extension("progress")).unwrap();
        for (thread, returned) in progress.as_chunks().0.iter().enumerate() {
            let (count, last) = run_of(&trace, &format!("thread {thread}"));
            assert_eq!(count, last + 1);
            assert!((0..=1).contains(&(last - i64::from_le_bytes(*returned))));
        }
        assert_eq!(trace.count("name = 'life' and dur < 0"), THREADS as i64);
        assert_eq!(trace.count("name != 'life' and depth != 1"), 0);
        assert_eq!(trace.mispaired(), 0);
    }
}

#[test]
fn a_finished_file_is_strictly_valid() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(Output::durable(&scratch.path)).unwrap();
    instant!("large", text = "x".repeat(1 << 20));
    std::thread::scope(|threads| {
        for name in ["a", "b"] {
            threads.spawn(|| (0..30_000).for_each(|id| numbered(name, id)));
        }
    });
    recording.finish().unwrap();
    instant!("too late");
    let parse = "import sys
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
trace = Trace.FromString(open(sys.argv[1], 'rb').read())
print(sum(packet.HasField('track_event') for packet in trace.packet), end='')";
    assert_eq!(
        run(crate::support::upstream_python().args(["-c", parse]).arg(&scratch.path)).stdout,
        b"120001"
    );
    assert_eq!(run_of(&scratch.import(), "b"), (30_000, 29_999));
}

#[test]
fn running_out_of_space_is_an_error() {
    let program = program(|path| {
        // To the recording, a limit on file size looks like a full disk.
        // SAFETY: the pointer is to a live `rlimit`, and ignoring a signal runs no code.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(
                libc::RLIMIT_FSIZE,
                &libc::rlimit { rlim_cur: 700_000, rlim_max: 700_000 },
            );
        }
        let recording = Recording::start(Output::durable(path)).unwrap();
        (0..100_000).for_each(|id| numbered("work", id));
        assert!(matches!(recording.finish(), Err(Error::Io(_))));
    });
    let scratch = Scratch::new();
    run(&mut program.with(&scratch.path));
    assert!(run_of(&scratch.import(), "work").0 > 5_000);
}

#[test]
fn a_second_recording_to_the_path_is_refused() {
    let program = program(|path| {
        for output in [Output::durable(path), Output::file(path)] {
            let error = Recording::start(output).unwrap_err().to_string();
            assert!(error.contains("another recording"), "{error}");
        }
        assert!(TraceWriter::create(path).is_err());
    });
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(Output::durable(&scratch.path)).unwrap();
    numbered("work", 0);
    run(&mut program.with(&scratch.path));
    numbered("work", 1);
    recording.finish().unwrap();
    assert_eq!(run_of(&scratch.import(), "work"), (2, 1));
}
