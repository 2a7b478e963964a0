//! A service with forked workers, whose only settings are `TRACKEVENT` and a ring.

use crate::support::{Imported, Scratch, program, spawn_until_ready};
use crate::{forked, numbered, wait_for};
use std::io::{BufRead, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use trackevent::*;

/// Takes orders on standard input, and says `ready` after any that it does not know.
fn service(life: &str) {
    let _recording = Recording::from_env().unwrap();
    instant!(format_args!("{life}: master"));
    for worker in 0..2 {
        let (mut has_started, starting) = std::io::pipe().unwrap();
        forked(|| {
            instant!(format_args!("{life}: worker {worker}"));
            drop(starting);
            loop {
                std::thread::park();
            }
        });
        std::io::copy(&mut has_started, &mut std::io::sink()).unwrap();
    }
    for order in std::io::stdin().lines() {
        // The ring forgets all that came before.
        (0..5_000).for_each(|id| numbered("request", id));
        instant!(format_args!("{life}: master"));
        let fail = |who: &str| panic!("{life}: {who} fails");
        match &*order.unwrap() {
            "thread" => {
                assert!(std::thread::scope(|it| it.spawn(|| fail("a thread")).join().is_err()))
            }
            "worker" => assert_ne!(wait_for(forked(|| fail("a worker"))), 0),
            "master" => fail("the master"),
            _ => println!("ready"),
        }
    }
}

#[test]
fn every_incident_can_be_opened_afterwards() {
    let program = program(|life| {
        println!("ready");
        service(life.to_str().unwrap());
    });
    let scratch = Scratch::new();
    for (life, orders, signal) in [
        ("first", "thread\nworker\nsync\n", libc::SIGKILL),
        ("second", "sync\nmaster\n", 0),
        ("third", "sync\n", libc::SIGTERM),
        ("fourth", "sync\n", libc::SIGTERM),
    ] {
        let mut command = program.with(life);
        command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", "ring=64K");
        command.env("RUST_BACKTRACE", "0").stdin(Stdio::piped()).stderr(Stdio::null());
        let mut master = spawn_until_ready(command.process_group(0));
        let mut input = master.stdin.take().unwrap();
        input.write_all(orders.as_bytes()).unwrap();
        let mut said = std::io::BufReader::new(master.stdout.take().unwrap()).lines();
        assert_eq!(said.next().unwrap().unwrap(), "ready");
        let group = -(master.id() as i32);
        // SAFETY: the group is the one just started, and its workers keep its id in use.
        unsafe { libc::kill(group, signal) };
        assert_eq!(master.wait().unwrap().signal().unwrap_or(0), signal);
        if signal == 0 {
            // SAFETY: as above.
            unsafe { libc::kill(group, libc::SIGTERM) };
        }
        // The output ends when the last worker has.
        said.for_each(drop);
    }

    let mut found: Vec<String> = Vec::new();
    for file in scratch.files() {
        let text = "coalesce(extract_arg(arg_set_id, 'debug.message'), name)";
        let texts = &format!("select {text} from slice where {text} glob '*: *'");
        found.extend(Imported::file(&file).rows(texts));
    }
    let mut expected: Vec<String> =
        ["first: a thread fails", "first: a worker fails", "second: the master fails"]
            .map(String::from)
            .into();
    for life in ["second", "third", "fourth"] {
        expected.extend(["master", "worker 0", "worker 1"].map(|who| format!("{life}: {who}")));
    }
    expected.retain(|text| !found.contains(text));
    assert_eq!(expected, [""; 0], "{:?}", scratch.files());
}
