//! A system that refuses part of a profile.

use crate::support::{Scratch, program, run};
use trackevent::*;

/// As a container's default rules do.
fn forbid_perf_events() {
    forbid(libc::SYS_perf_event_open, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
}

/// Has seccomp answer one system call of this thread, and of those that it starts, with `action`.
pub fn forbid(call: libc::c_long, action: u32) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut rules = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 1, call as u32),
        step(BPF_RET, 0, action),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let rules = libc::sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
    // SAFETY: the rules are live for the call.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &rules), 0);
    }
}

#[test]
fn the_recording_goes_on_and_says_once_what_would_help() {
    let program = program(|_| {
        forbid_perf_events();
        let recording = Recording::from_env().unwrap();
        begin!("work");
        end!();
        print!("{:?}", recording.finish().unwrap().warnings());
    });
    let scratch = Scratch::new();
    let said =
        run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_PROFILE", "'All'"));
    for said in [said.stdout, said.stderr].map(|it| String::from_utf8(it).unwrap()) {
        assert!(
            said.matches("`states` or `stacks`").count() == 1 && said.contains("--cap-add PERFMON"),
            "{said}"
        );
    }
    assert_eq!(scratch.import().count("thread_dur is not null"), 1);
}

#[test]
fn a_bad_word_shows_the_good_ones() {
    assert!(
        "states,stack".parse::<Profile>().unwrap_err().to_string().contains("`stack`: give `all`")
    );
}
