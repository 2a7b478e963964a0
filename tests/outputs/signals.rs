//! Signals that finish a recording, or ask for a dump.

use crate::support::{Imported, Scratch, program, spawn_until_ready, wait_until};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use trackevent::*;

fn send(child: &Child, signal: i32) {
    // SAFETY: the call takes any numbers, and the child has not been waited for.
    unsafe { libc::kill(child.id() as i32, signal) };
}

fn set_handler(signal: i32, handler: usize) -> usize {
    // SAFETY: each handler here only uses atomics.
    unsafe { libc::signal(signal, handler) }
}

#[test]
fn the_recording_finishes_only_if_asked_and_the_program_dies_of_the_signal() {
    let program = program(|_| {
        // A shell has its background jobs ignore some of them.
        set_handler(libc::SIGINT, libc::SIG_DFL);
        set_handler(libc::SIGHUP, libc::SIG_DFL);
        let _recording = Recording::from_env().unwrap();
        scope!("main");
        println!("ready");
        loop {
            drop(std::hint::black_box(vec![0_u8; 5_000]));
        }
    });
    let asked = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].map(|it| (it, "ring=1M,signals"));
    for (signal, output) in asked.into_iter().chain([(libc::SIGTERM, "ring=1M")]) {
        let scratch = Scratch::new();
        let mut child = spawn_until_ready(
            program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output),
        );
        send(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        let outline = scratch.path.exists().then(|| scratch.import().outline());
        assert_eq!(outline, output.contains("signals").then(|| vec!["main...".to_owned()]));
    }
}

#[test]
fn the_programs_own_handler_stays_in_charge() {
    static WAS_CALLED: AtomicBool = AtomicBool::new(false);
    static BEFORE: AtomicUsize = AtomicUsize::new(0);
    /// Like those of Tokio and signal-hook, it calls the handler that it found.
    extern "C" fn handler(signal: i32) {
        if let before @ 2.. = BEFORE.load(SeqCst) {
            // SAFETY: that is ours, which uses only its first argument.
            unsafe {
                std::mem::transmute::<usize, extern "C" fn(i32, usize, usize)>(before)(signal, 0, 0)
            };
        }
        WAS_CALLED.store(true, SeqCst);
    }
    let program = program(|when| {
        let set_if = |now: &str| {
            (when.as_os_str() == now).then(|| {
                BEFORE.store(set_handler(libc::SIGTERM, handler as *const () as usize), SeqCst)
            })
        };
        set_if("before");
        let _recording = Recording::from_env().unwrap();
        set_if("after");
        println!("ready");
        wait_until(|| WAS_CALLED.load(SeqCst));
        instant!("clean shutdown");
    });
    for when in ["before", "after"] {
        let scratch = Scratch::new();
        let mut child = spawn_until_ready(
            program.with(when).env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", "signals"),
        );
        send(&child, libc::SIGTERM);
        assert!(child.wait().unwrap().success());
        assert_eq!(scratch.import().outline(), ["clean shutdown"]);
    }
}

#[test]
fn an_operator_can_ask_for_a_dump() {
    let program = program(|_| {
        let recording = Recording::from_env().unwrap();
        instant!("before");
        println!("ready");
        wait_until(|| !recording.dumps().is_empty());
    });
    let scratch = Scratch::new();
    let mut command = program.with("");
    let mut child = spawn_until_ready(
        command
            .env("TRACKEVENT", &scratch.path)
            .env("TRACKEVENT_OUTPUT", "ring=1M, trigger-signal=SIGUSR1"),
    );
    send(&child, libc::SIGUSR1);
    assert!(child.wait().unwrap().success());
    assert_eq!(
        Imported::file(&scratch.files()[0]).outline(),
        ["before", &format!("signal {}", libc::SIGUSR1)]
    );
}
