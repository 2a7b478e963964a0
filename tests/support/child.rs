//! Runs part of a test in a process of its own.

use super::run;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

const ARGUMENT: &str = "TEST_CHILD_ARGUMENT";

pub struct Program(String);

/// Call this first in a test. The child runs the same test, and here it runs `body` and exits.
pub fn program(body: impl FnOnce(&Path)) -> Program {
    if let Some(argument) = std::env::var_os(ARGUMENT) {
        body(argument.as_ref());
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    // The harness exits with 0 when no test has the name, which would pass for the child's success.
    let mut list = Command::new(std::env::current_exe().unwrap());
    let listed = run(list.args(["--exact", &test, "--list", "--format", "terse"])).stdout;
    assert_eq!(String::from_utf8(listed).unwrap(), format!("{test}: test\n"), "no such test");
    Program(test)
}

impl Program {
    pub fn with(&self, argument: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", &self.0, "--include-ignored", "--nocapture", "--quiet"])
            .env(ARGUMENT, argument);
        command
    }
}

/// Starts the command, and waits for it to print `ready`.
pub fn spawn_until_ready(command: &mut Command) -> Child {
    #[cfg(unix)]
    restore_signals(command);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("ready")), "the child ended early");
    child
}

/// A script's background job, or one under `nohup`, ignores some signals, and its children would too.
#[cfg(unix)]
#[allow(unsafe_code)]
fn restore_signals(command: &mut Command) {
    let restore = || {
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
            // SAFETY: the default action runs none of our code.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, restore) };
}

/// Runs a command that might hang, and fails if it does.
#[track_caller]
pub fn run_to_end(command: &mut Command) -> std::process::ExitStatus {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let started = std::time::Instant::now();
    while child.try_wait().unwrap().is_none() {
        if started.elapsed().as_secs() > 60 {
            child.kill().unwrap();
            panic!("{command:?} hangs");
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.wait().unwrap()
}
