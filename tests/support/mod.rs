//! What the test binaries share.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod child;
#[cfg(feature = "read")]
mod packed;
mod perfetto;
mod recording;
mod samples;
mod sinks;

pub use child::*;
#[cfg(feature = "read")]
pub use packed::*;
pub use perfetto::{Imported, upstream_python};
pub use recording::*;
pub use samples::*;
pub use sinks::*;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A trace's path, in a folder that is removed with this value.
pub struct Scratch {
    pub dir: tempfile::TempDir,
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { path: dir.path().join("test.perfetto-trace"), dir }
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> =
            self.dir.path().read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        files.sort();
        files
    }

    pub fn import(&self) -> Imported {
        Imported::file(&self.path)
    }
}

/// Runs a command that must succeed.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} ended with {}:\n{stderr}", output.status);
    output
}

/// A command for one of the examples, which `cargo test` builds beside the tests.
pub fn example(name: &str) -> Command {
    let path =
        std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    let path = path.with_extension(std::env::consts::EXE_EXTENSION);
    assert!(path.exists(), "run `cargo build --all-features --examples` first");
    Command::new(path)
}

/// A file from `tests/fixtures`. Only the release that it is from could write it again.
#[track_caller]
pub fn fixture(name: &str) -> Vec<u8> {
    let path = repository().join("tests/fixtures").join(name);
    std::fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// What `tests/system/unpack-tools` has unpacked.
pub fn system_tools() -> PathBuf {
    std::env::var_os("SYSTEM_TOOLS").expect("run this test through .ci/system").into()
}
