//! The real daemon when it is late, hangs or dies, and when the program does.

use crate::support::{Imported, program, run, spawn_until_ready, wait_until};
use crate::traced::{LONG, Process, Sockets, joined};
use std::time::Duration;
use trackevent::*;

const SLICES: u64 = 400_000;

fn numbered_slices() {
    for id in 0..SLICES {
        begin!("work", id);
        end!(end_id = id);
    }
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn it_connects_when_a_daemon_appears_and_after_a_restart() {
    let sockets = Sockets::new();
    let recording = Recording::start(Output::system()).unwrap();
    assert!(!recording.is_connected() && !recording.wait_for_session(Duration::from_millis(10)));
    for _ in 0..2 {
        let daemon = sockets.start_daemon();
        let session = sockets.session("", "");
        assert!(recording.wait_for_session(LONG));
        instant!("seen");
        assert_eq!(session.import().outline(), ["seen"]);

        let _cut_off = sockets.session("", "");
        assert!(recording.wait_for_session(LONG));
        drop(daemon);
        wait_until(|| !recording.is_connected() && !enabled!());
    }
    assert_eq!(recording.finish().unwrap().warnings(), [""; 0]);
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn a_full_buffer_drops_whole_slices_and_says_so() {
    let sockets = Sockets::new();
    let daemon = sockets.start_daemon();
    let session = sockets.session("", "");
    let recording = joined(Recording::builder());
    daemon.signal(libc::SIGSTOP);
    numbered_slices();
    daemon.signal(libc::SIGCONT);
    recording.flush().unwrap();
    instant!("after");
    let dropped = recording.finish().unwrap().dropped_events();
    let trace = Imported::lenient(&session.stop());
    assert!(dropped > 0);
    assert_eq!(2 * trace.count("name = 'work' and dur >= 0") as u64 + dropped, 2 * SLICES);
    assert_eq!((trace.count("name = 'after'"), trace.mispaired()), (1, 0));
    assert!(
        trace.int("select sum(value) from stats where name = 'traced_buf_sequence_packet_loss'")
            > 0
    );
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn a_hung_daemon_does_not_hold_the_program_even_if_asked_to_stall() {
    let sockets = Sockets::new();
    let daemon = sockets.start_daemon();
    let _session =
        sockets.session("buffer_exhausted_policy: BUFFER_EXHAUSTED_STALL_THEN_ABORT", "");
    let recording = joined(Recording::builder());
    daemon.signal(libc::SIGSTOP);
    numbered_slices();
    recording.flush().unwrap_err();
    let report = recording.finish().unwrap();
    assert!(report.dropped_events() > 0 && !report.time_waited().is_zero());
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn a_program_that_forks_and_is_killed_leaves_its_events() {
    let program = program(|_| {
        let recording = Recording::from_env().unwrap();
        assert!(recording.wait_for_session(LONG));
        instant!("before");
        // SAFETY: the child only traces and exits.
        match unsafe { libc::fork() } {
            0 => {
                instant!("in the child");
                drop(recording);
                std::process::exit(0);
            }
            // SAFETY: the pointer is to a live integer.
            pid => _ = unsafe { libc::waitpid(pid, &mut 0, 0) },
        }
        instant!("after");
        std::thread::sleep(Duration::from_millis(500));
        println!("ready");
        std::thread::sleep(LONG);
    });
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let session = sockets.session("", "");
    let mut command = program.with("");
    command.env("TRACKEVENT_OUTPUT", "System").env("TRACKEVENT", &sockets.scratch.path);
    drop(Process(spawn_until_ready(&mut command)));
    assert_eq!(session.import().outline(), ["before", "after"]);
    assert_eq!(sockets.scratch.import().outline(), ["before", "after"]);
}

#[test]
#[ignore = "needs traced and root: run .ci/system"]
fn another_users_socket_in_a_shared_folder_is_refused() {
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    run(std::process::Command::new("chmod").arg("1777").arg(sockets.scratch.dir.path()));
    std::os::unix::fs::chown(sockets.scratch.join("producer"), Some(1234), None).unwrap();
    let _session = sockets.session("", "");
    let recording = Recording::start(Output::system()).unwrap();
    assert!(!recording.wait_for_session(Duration::from_secs(1)));
    assert!(recording.finish().unwrap().warnings()[0].contains("belongs to user 1234"));
}
