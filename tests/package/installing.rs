//! The packaged crate and a git URL each give the library and the command.

use crate::project::{Project, cargo, workshop};
use crate::support::{Imported, Scratch, repository, run};
use std::process::Command;

/// Runs the README's first example against the library, and then the command on its trace.
fn try_out(name: &'static str, dependency: &str, source: [&str; 2]) {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let example = readme.split("```rust").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::new(name, dependency, example);
    run(&mut project.build(&[]).0);
    let trace = project.scratch.join("app.perfetto-trace");
    assert_eq!(Imported::file(&trace).outline(), ["parse", " found"].repeat(2));

    let root = project.scratch.join("installed");
    let install = ["install", "trackevent", "--locked", "--debug", "--features", "cli"];
    run(project.cargo().args(install).args(source).arg("--root").arg(&root));
    let mut command = Command::new(root.join("bin/trackevent"));
    let table = run(command.args(["summary", "--format", "csv"]).arg(trace)).stdout;
    assert!(String::from_utf8(table).unwrap().contains("\nparse,2,"));
}

/// `cargo install --locked` looks up even the optional dependencies that are off. The registry has
/// the macro crate of a version only once that is published, so this offers its package instead.
fn stand_in_for_the_registry(scratch: &Scratch, library: &str) {
    let name = concat!("trackevent-macros-", env!("CARGO_PKG_VERSION"));
    let archive = workshop().join(format!("package/{name}.crate"));
    run(Command::new("tar").arg("-xzf").arg(archive).current_dir(scratch.dir.path()));
    let patch = format!("patch.crates-io.trackevent-macros.path = '{name}'");
    std::fs::create_dir(scratch.join(".cargo")).unwrap();
    std::fs::write(scratch.join(".cargo/config.toml"), patch).unwrap();
    run(cargo(library.as_ref()).args(["update", "trackevent-macros"]));
}

#[test]
fn from_the_packaged_crate() {
    run(cargo(repository()).args(["package", "--allow-dirty", "--no-verify"]));
    let (name, scratch) = (concat!("trackevent-", env!("CARGO_PKG_VERSION")), Scratch::new());
    let archive = workshop().join(format!("package/{name}.crate"));
    run(Command::new("tar").arg("-xzf").arg(archive).current_dir(scratch.dir.path()));
    let path = scratch.join(name).display().to_string();
    stand_in_for_the_registry(&scratch, &path);
    try_out("from_package", &format!("path = '{path}'"), ["--path", &path]);
}

#[test]
fn from_a_git_url() {
    // A fresh repository, so that this tests the files as they are, committed or not.
    let snapshot = workshop().join("trackevent.git");
    let _ = std::fs::remove_dir_all(&snapshot);
    run(Command::new("git").args(["init", "--bare"]).arg(&snapshot));
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(repository()).env("GIT_DIR", &snapshot).env("GIT_WORK_TREE", ".");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        git
    };
    run(git().args(["add", "--all"]));
    run(git().args(["commit", "--no-verify", "--no-gpg-sign", "--message", "Snapshot"]));
    let url = format!("file://{}", snapshot.display());
    try_out("from_git", &format!("git = '{url}'"), ["--git", &url]);
}

#[test]
fn the_readmes_run_command_leaves_a_trace() {
    let (scratch, manifest) = (Scratch::new(), repository().join("Cargo.toml"));
    let command = ["run", "-p", "quickstart", "--manifest-path"];
    run(cargo(scratch.dir.path()).args(command).arg(manifest));
    let trace = Imported::file(&scratch.join("quickstart.perfetto-trace"));
    assert!(trace.count("name = 'index file'") > 100);
}
