//! A Cargo project in a temporary folder.

use crate::support::{Scratch, repository, run};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// All projects build here, and so share their dependencies.
pub fn workshop() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("package");
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", workshop());
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "0").env("CARGO_INCREMENTAL", "0");
    cargo
}

pub struct Project {
    name: &'static str,
    pub scratch: Scratch,
}

impl Project {
    /// `dependency` is what goes between the braces of `trackevent = { .. }`.
    pub fn new(name: &'static str, dependency: &str, main: &str) -> Self {
        let scratch = Scratch::new();
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n\
             [dependencies]\ntrackevent = {{ {dependency} }}\n"
        );
        fs::write(scratch.join("Cargo.toml"), manifest).unwrap();
        fs::copy(repository().join("Cargo.lock"), scratch.join("Cargo.lock")).unwrap();
        fs::create_dir(scratch.join("src")).unwrap();
        fs::write(scratch.join("src/main.rs"), main).unwrap();
        Self { name, scratch }
    }

    pub fn on_checkout(name: &'static str, has_features: bool, main: &str) -> Self {
        let path = repository().display();
        Self::new(name, &format!("path = '{path}', default-features = {has_features}"), main)
    }

    /// A program for `cargo build --release`, with the optional parts of the library.
    pub fn released(name: &'static str, main: &str) -> Command {
        let path = repository().display();
        let project =
            Self::new(name, &format!("path = '{path}', features = ['tracing', 'profile']"), main);
        project.add_to_manifest(
            "libc = '*'
            tracing = { version = '*', default-features = false, features = ['std'] }
            tracing-subscriber = { version = '*', default-features = false, features = ['registry'] }",
        );
        run(project.cargo().args(["build", "--release"]));
        Command::new(workshop().join("release").join(name))
    }

    /// The manifest ends in its table of dependencies.
    pub fn add_to_manifest(&self, lines: &str) {
        self.edit_manifest(|manifest| format!("{manifest}{lines}\n"));
    }

    pub fn edit_manifest(&self, edit: impl FnOnce(&str) -> String) {
        let path = self.scratch.join("Cargo.toml");
        fs::write(&path, edit(&fs::read_to_string(&path).unwrap())).unwrap();
    }

    pub fn cargo(&self) -> Command {
        cargo(self.scratch.dir.path())
    }

    /// Returns the program, set to run in the project's folder, and what the compiler said.
    pub fn build(&self, arguments: &[&str]) -> (Command, String) {
        let said = run(self.cargo().arg("rustc").args(arguments)).stderr;
        let program = workshop().join("debug").join(self.name);
        let mut program = Command::new(program.with_extension(std::env::consts::EXE_EXTENSION));
        program.current_dir(self.scratch.dir.path());
        (program, String::from_utf8(said).unwrap())
    }
}
