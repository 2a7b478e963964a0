//! Traces that were recorded on other platforms, judged by Perfetto on this one.
//!
//! These need emulators and cross linkers, so only `.ci/platforms` runs them.

#[path = "../package/project.rs"]
#[allow(dead_code, reason = "the package's tests use the rest")]
mod project;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;
use support::{Imported, Scratch, repository, run};

/// Returns the program's path.
fn build(target: &str, has_features: bool) -> std::path::PathBuf {
    let project = project::Project::on_checkout(
        "portable",
        has_features,
        include_str!("programs/portable.rs"),
    );
    run(project.cargo().args(["build", "--target", target]));
    project::workshop().join(target).join("debug/portable")
}

/// The status that `timeout` ends with when it has stopped its program.
const TIMED_OUT: i32 = 124;

fn check_each_ending(program: impl Fn() -> Command, outputs: &[&str]) {
    for (output, ending) in outputs.iter().flat_map(|it| [(it, "finish"), (it, "exit")]) {
        let attempt = |_| {
            let scratch = Scratch::new();
            let mut command = program();
            command.arg(ending).current_dir(scratch.dir.path());
            command.env("TRACKEVENT", "trace").env("TRACKEVENT_OUTPUT", output);
            let said = command.output().unwrap();
            // An exit on Windows may kill the recording's thread in the middle of a write, and then says so.
            // Under Wine it can also hang, and `timeout` ends that.
            let was_cut = String::from_utf8_lossy(&said.stderr).contains("before the last events");
            if was_cut || ending == "exit" && said.status.code() == Some(TIMED_OUT) {
                return None;
            }
            assert!(said.status.success(), "{output}, {ending}: {said:?}");
            Some((scratch, said.stdout))
        };
        let (scratch, said) = (0..10).find_map(attempt).expect("each exit lost events or hung");
        let trace = Imported::file(&scratch.files()[0]);
        assert_eq!(trace.count("name = 'work' and dur >= 0"), 8_000, "{output}, {ending}");
        assert_eq!(trace.count("name = 'span' and dur >= 0"), 4);
        assert_eq!(trace.int("select count(*) from counter"), 8_000);
        assert_eq!(trace.flows(), ["send|receive"; 4]);
        assert_eq!(trace.threads_of("receive"), ["a worker with a long name"; 4]);

        // The program printed the clock of Perfetto's SDK from inside this slice.
        let reference: u64 = String::from_utf8(said).unwrap().trim().parse().unwrap();
        let (times, slack) = (trace.times("reads the clock"), 1_000_000);
        assert!(
            (times.start - slack..times.end + slack).contains(&reference),
            "{times:?}, {reference}"
        );
    }
}

const OUTPUTS: [&str; 4] = ["file", "ring=8M", "rotating=8Mx2", "durable"];

#[test]
fn arm() {
    let program = build("aarch64-unknown-linux-gnu", true);
    let emulated = || {
        let mut qemu = Command::new("qemu-aarch64");
        qemu.args(["-L", "/usr/aarch64-linux-gnu"]).arg(&program);
        qemu
    };
    check_each_ending(emulated, &OUTPUTS);
}

#[test]
fn musl_with_64_and_32_bits() {
    for target in ["x86_64-unknown-linux-musl", "i686-unknown-linux-musl"] {
        let program = build(target, true);
        check_each_ending(|| Command::new(&program), &OUTPUTS);
    }
}

#[test]
fn windows() {
    let program = build("x86_64-pc-windows-gnu", true).with_extension("exe");
    let emulated = || {
        let mut wine = Command::new("timeout");
        wine.args(["30", "wine"]).arg(&program);
        wine
    };
    check_each_ending(emulated, &OUTPUTS[..3]);
}

#[test]
fn nothing_panics_in_webassembly() {
    for target in ["wasm32-wasip1", "wasm32-unknown-unknown"] {
        for has_features in [false, true] {
            let module = build(target, has_features).with_extension("wasm");
            run(Command::new("node")
                .arg(repository().join("tests/platforms/wasm.mjs"))
                .arg(module));
        }
    }
}
