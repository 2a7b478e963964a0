//! The host's signals stay its own, and our writes raise none.

use crate::OUTPUTS;
use crate::support::{Program, Scratch, program, run, run_to_end};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use trackevent::*;

fn die_of(signal: i32) {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

fn mask(how: i32, signal: i32) -> libc::sigset_t {
    // SAFETY: any bytes are a set, and each call gets a live one.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(how, &set, std::ptr::null_mut());
        set
    }
}

/// Keeps the signal from the harness's own thread. The test's thread must unblock it.
fn with_blocked(program: &Program, signal: i32) -> Command {
    let mut command = program.with("");
    let block = move || {
        mask(libc::SIG_BLOCK, signal);
        Ok(())
    };
    // SAFETY: those calls are allowed between `fork` and `exec`.
    unsafe { command.pre_exec(block) };
    command
}

#[test]
fn a_signal_that_is_blocked_after_the_start_waits_for_the_program() {
    let program = program(|_| {
        mask(libc::SIG_UNBLOCK, libc::SIGTERM);
        let recording = Recording::from_env().unwrap();
        let blocked = mask(libc::SIG_BLOCK, libc::SIGTERM);
        // SAFETY: the call takes any numbers.
        unsafe { libc::kill(libc::getpid(), libc::SIGTERM) };
        recording.flush().unwrap();
        // SAFETY: the pointers are to live values.
        unsafe { libc::sigwait(&blocked, &mut 0) };
        instant!("clean shutdown");
    });
    for output in OUTPUTS {
        let scratch = Scratch::new();
        let mut command = with_blocked(&program, libc::SIGTERM);
        command.env("TRACKEVENT", &scratch.path);
        run(command.env("TRACKEVENT_OUTPUT", output));
        let trace = crate::support::Imported::file(&scratch.files()[0]);
        assert_eq!(trace.outline(), ["clean shutdown"]);
    }
}

#[test]
fn a_closed_pipe_is_a_write_error() {
    let program = program(|_| {
        die_of(libc::SIGPIPE);
        let closed = || std::io::pipe().unwrap().1;
        let recording = Recording::start(Output::writer(closed())).unwrap();
        instant!("unread");
        assert!(recording.finish().unwrap_err().to_string().contains("Broken pipe"));

        let writer = TraceWriter::new(closed());
        assert!(writer.finish().unwrap_err().to_string().contains("Broken pipe"));

        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(closed().as_raw_fd(), 2) };
        let summary = Recording::start(Output::summary()).unwrap();
        drop(span!("printed to nobody"));
        summary.finish().unwrap();
    });
    run(&mut program.with(""));
}

#[test]
fn a_limit_on_file_size_is_a_write_error() {
    let program = program(|folder| {
        die_of(libc::SIGXFSZ);
        let limit = libc::rlimit { rlim_cur: 5000, rlim_max: 5000 };
        // SAFETY: the pointer is to a live value.
        unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) };
        let error = Recording::from_env().and_then(|recording| {
            (0..100_000).for_each(|id| instant!("work", id));
            if std::env::var("TRACKEVENT_OUTPUT").unwrap().starts_with("ring") {
                recording.snapshot(folder.join("snapshot"))?;
            }
            recording.finish()
        });
        write!(std::io::stdout(), "{}", error.unwrap_err()).unwrap();
    });
    for output in OUTPUTS.into_iter().chain(["ring=1M"]) {
        let scratch = Scratch::new();
        let mut command = program.with(scratch.dir.path());
        let said = run(command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        assert!(String::from_utf8_lossy(&said.stdout).contains("File too large"), "{output}");
    }
}

/// The handler runs at any instruction of an event, even one that holds a lock.
#[test]
fn a_handler_can_exit() {
    let program = program(|_| {
        extern "C" fn exit(_: i32) {
            std::process::exit(7);
        }
        let recording = Recording::start(Output::writer(std::io::sink())).unwrap();
        // SAFETY: the handler is a C function, and the timer's value is live.
        unsafe {
            libc::signal(libc::SIGALRM, exit as *const () as usize);
            let mut timer: libc::itimerval = std::mem::zeroed();
            timer.it_value.tv_usec =
                1 + fastrand::Rng::with_seed(std::process::id().into()).i64(0..2000);
            libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut());
        }
        mask(libc::SIG_UNBLOCK, libc::SIGALRM);
        for id in 0_u64.. {
            scope!(format_args!("name {id}"), text = %id);
            span!("span").end();
            if id % 64 == 0 {
                recording.set_filter("").unwrap();
            }
        }
    });
    std::thread::scope(|threads| {
        for _ in 0..20 {
            threads.spawn(|| {
                for _ in 0..5 {
                    let ended = run_to_end(&mut with_blocked(&program, libc::SIGALRM));
                    assert_eq!(ended.code(), Some(7));
                }
            });
        }
    });
}
