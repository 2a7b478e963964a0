//! Runs a program, and outlives the signals that end it.
//!
//! The program must get each signal once, as it would without us. One that was sent to this process alone
//! is passed on. One that was sent to the whole group, as Ctrl-C is, has reached the program already.

use anyhow::{Context, Result};
use std::process::{Child, Command};

pub fn spawn(program: &mut Command) -> Result<Child> {
    program.spawn().with_context(|| format!("cannot run {:?}", program.get_program()))
}

#[cfg(unix)]
pub use unix::run_then;

#[cfg(not(unix))]
pub fn run_then<S, T>(
    start: impl FnOnce() -> Result<(S, Child)>,
    finish: impl FnOnce(S, u8) -> T,
) -> Result<T> {
    let (started, mut program) = start()?;
    let code = program.wait()?.code();
    Ok(finish(started, code.and_then(|code| code.try_into().ok()).unwrap_or(1)))
}

#[cfg(unix)]
mod unix {
    use crate::os;
    use anyhow::Result;
    use libc::c_int;
    use rustix::process::{self, Pid, Signal, WaitOptions};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::Signals;
    use std::process::{Child, Command, Stdio};
    use std::thread;
    use std::time::{Duration, Instant};

    const PASSED_ON: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
    /// A supervisor may signal the processes of a group one by one. This is how long it gets for that.
    const GROUP_DELAY: Duration = Duration::from_millis(50);
    /// How long the processes that outlive the program are waited for, such as one that it has forked
    /// into the background.
    const ORPHAN_WAIT: Duration = Duration::from_secs(2);
    const ORPHAN_POLL: Duration = Duration::from_millis(5);

    /// `start` spawns the program. `finish` gets what else that has returned, and the exit status as a
    /// shell would give it. No signal interrupts it.
    pub fn run_then<S, T>(
        start: impl FnOnce() -> Result<(S, Child)>,
        finish: impl FnOnce(S, u8) -> T,
    ) -> Result<T> {
        // The program's orphans become our children, so that we can wait for them.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        let _ = process::set_child_subreaper(Some(process::getpid()));

        let (ignored, others): (Vec<c_int>, Vec<c_int>) =
            PASSED_ON.into_iter().partition(|&signal| os::signals::is_ignored(signal));
        let mut signals = Signals::new(others.into_iter().chain([SIGCHLD]))?;
        let mut witness = Witness::start();
        let (started, program) = start()?;
        let program = Pid::from_child(&program);
        // Only now, so that the program has inherited that these are ignored, as under `nohup`.
        for &signal in &ignored {
            signals.add_signal(signal)?;
        }
        if !ignored.is_empty() {
            witness = Witness::start();
        }

        let status = wait_for(program, &mut signals, witness)?;
        wait_for_orphans(&mut signals);
        let finished = finish(started, status);

        // The handlers cannot be removed, so from here on a thread does what the signals did before.
        signals.pending().for_each(drop);
        thread::spawn(move || {
            for signal in signals.forever().filter(|it| !ignored.contains(it)) {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
        Ok(finished)
    }

    /// Passes signals on until the program has ended, and returns its status.
    fn wait_for(program: Pid, signals: &mut Signals, mut witness: Witness) -> Result<u8> {
        loop {
            let mut caught: Vec<c_int> = signals.wait().collect();
            while let Some((pid, status)) = process::wait(WaitOptions::NOHANG)? {
                if pid == program {
                    let by_signal = status.terminating_signal().map(|signal| 128 + signal);
                    return Ok(status.exit_status().or(by_signal).unwrap_or(1) as u8);
                }
                witness.note_death(pid, status.terminating_signal());
            }
            if caught.iter().all(|&signal| signal == SIGCHLD) {
                continue;
            }
            thread::sleep(GROUP_DELAY);
            caught.extend(signals.pending());
            let sent_to_group = std::mem::replace(&mut witness, Witness::start()).stop();
            let is_in_our_group = process::getpgid(Some(program)) == Ok(process::getpgrp());
            for signal in PASSED_ON.into_iter().filter(|it| caught.contains(it)) {
                let has_arrived = is_in_our_group && sent_to_group == Some(signal);
                if !has_arrived && let Some(signal) = Signal::from_named_raw(signal) {
                    let _ = process::kill_process(program, signal);
                }
            }
            // The program may have ended meanwhile, and `pending` has then taken that SIGCHLD.
            signal_hook::low_level::raise(SIGCHLD)?;
        }
    }

    /// A signal cuts this short.
    fn wait_for_orphans(signals: &mut Signals) {
        signals.pending().for_each(drop);
        let started = Instant::now();
        while started.elapsed() < ORPHAN_WAIT && signals.pending().all(|it| it == SIGCHLD) {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) => thread::sleep(ORPHAN_POLL),
                // No child is left.
                Err(_) => return,
            }
        }
    }

    /// An idle process in our group. A signal does not tell whether it was sent to a group, but if it was,
    /// this process dies of it.
    struct Witness {
        /// `None` once it has ended, or if it could not be started.
        process: Option<Child>,
        killed_by: Option<c_int>,
    }

    impl Witness {
        fn start() -> Self {
            // It ends when we do, since its input is then closed. SIGQUIT must leave no core file of it.
            let mut idle = Command::new("sh");
            idle.args(["-c", "ulimit -c 0; exec cat"]);
            idle.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            Self { process: idle.spawn().ok(), killed_by: None }
        }

        /// Takes note if `pid`, which has been waited for, was the witness.
        fn note_death(&mut self, pid: Pid, signal: Option<c_int>) {
            if self.process.take_if(|it| Pid::from_child(it) == pid).is_some() {
                self.killed_by = signal;
            }
        }

        /// Ends it, and returns the signal that did so first.
        fn stop(&mut self) -> Option<c_int> {
            use std::os::unix::process::ExitStatusExt;
            if let Some(mut process) = self.process.take() {
                let _ = process.kill();
                self.killed_by = process.wait().ok().and_then(|status| status.signal());
            }
            self.killed_by
        }
    }

    impl Drop for Witness {
        fn drop(&mut self) {
            self.stop();
        }
    }
}
