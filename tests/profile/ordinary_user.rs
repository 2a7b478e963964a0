//! Runs programs without privileges, also when the tests have them.

use crate::support::{Program, Scratch, repository, run, turn};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::MutexGuard;

const NOBODY: u32 = 65534;

/// A folder that such a user can work in, with the command and the program `known`.
pub struct Home {
    pub scratch: Scratch,
    is_root: bool,
    /// All processes of a user share the memory that rings may take.
    _turn: MutexGuard<'static, ()>,
}

impl Home {
    pub fn new() -> Self {
        let (_turn, scratch) = (turn(), Scratch::new());
        let is_root = scratch.dir.path().metadata().unwrap().uid() == 0;
        if is_root {
            std::os::unix::fs::chown(scratch.dir.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let source = repository().join("tests/profile/programs/known.c");
        run(Command::new("cc")
            .args(["-O1", "-pthread", "-o"])
            .arg(scratch.join("known"))
            .arg(source));
        let home = Self { scratch, is_root, _turn };
        home.install(env!("CARGO_BIN_EXE_trackevent").as_ref(), "trackevent");
        home
    }

    fn install(&self, program: &Path, name: &str) {
        let path = self.scratch.join(name);
        if !path.exists() && std::fs::hard_link(program, &path).is_err() {
            // Had we opened the copy ourselves, another test's fork could hold it open as we run it.
            run(Command::new("cp").arg(program).arg(path));
        }
    }

    /// A line for the shell, in which `$TRACE` is the trace's path.
    pub fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", line, "sh"])
            .current_dir(self.scratch.dir.path())
            .env("TRACE", &self.scratch.path);
        if self.is_root {
            shell.uid(NOBODY).gid(NOBODY);
        }
        shell
    }

    /// As [`shell`](Self::shell), where `"$@"` runs the test's child with the trace's path.
    pub fn shell_with(&self, line: &str, program: &Program) -> Command {
        let (mut shell, child) = (self.shell(line), program.with(&self.scratch.path));
        self.install(child.get_program().as_ref(), "test");
        shell.arg("./test").args(child.get_args());
        shell.envs(child.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell
    }

    /// Profiles `known`, and returns the numbers that it has printed.
    pub fn profile_known(&self, case: &str) -> Vec<i64> {
        let line =
            format!("./trackevent record -o $TRACE --profile states,stacks -- ./known {case}");
        numbers(&mut self.shell(&line))
    }
}

/// Runs a command, and returns the words of its output that are numbers.
pub fn numbers(command: &mut Command) -> Vec<i64> {
    let printed = String::from_utf8(run(command).stdout).unwrap();
    printed.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

#[track_caller]
pub fn assert_near(ours: i64, expected: i64, percent: i64) {
    assert!((ours - expected).abs() * 100 <= expected * percent, "{ours} instead of {expected}");
}
