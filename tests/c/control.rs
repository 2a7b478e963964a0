//! Recordings that C starts, and those that it shares with Rust.

use crate::support::{Imported, Scratch, run};
use crate::tools::{archive, build, compiler, program, recorded, rust_plugin, shared};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[test]
fn starts_errors_signals_and_forks() {
    let scratch = Scratch::new();
    let mut compiler = compiler("gcc", &program("control.c"));
    run(build(&scratch, &mut compiler, shared()).env_remove("TRACKEVENT"));
    let names = |path: &std::path::Path| {
        Imported::file(path)
            .rows("select name from slice where category in ('odd', 'ring', 'fork') order by ts")
    };
    let starting = |start: &str| {
        let is_it = |path: &std::path::PathBuf| {
            path.file_name().unwrap().as_bytes().starts_with(start.as_bytes())
        };
        scratch.files().into_iter().filter(is_it).collect::<Vec<_>>()
    };

    let odd = scratch.dir.path().join(OsStr::from_bytes(b"caf\xe9"));
    assert_eq!(names(&odd), ["in a circle", "no track"]);
    assert_eq!(names(&scratch.join("snapshot")), ["early"]);
    assert_eq!(starting("ring").len(), 2, "one at the trigger, and one at the end");
    let mut forked: Vec<_> = starting("parent").iter().map(|path| names(path)).collect();
    forked.sort();
    assert_eq!(forked, [["in the child"], ["in the parent"]]);
}

/// Whichever starts the recording, the slices of C and Rust nest in one process.
fn check_host(flags: Vec<String>) {
    let scratch = Scratch::new();
    build(&scratch, &mut compiler("gcc", &program("host.c")), flags);
    for starter in ["c", "rust"] {
        run(recorded(&scratch, &scratch.join("program")).arg(starter).arg(rust_plugin("so")));
        let trace = scratch.import();
        assert_eq!(trace.outline(), ["in C", " in Rust", "  callback"].repeat(2), "{starter}");
        assert_eq!(trace.int("select count(*) from process where pid != 0"), 1);
    }
}

#[test]
fn the_shared_library_beside_a_rust_plugin() {
    check_host(shared());
}

#[test]
fn the_static_library_beside_a_rust_plugin() {
    check_host([archive(), vec!["-Wl,--gc-sections".to_owned()]].concat());
}

#[test]
fn the_static_library_beside_a_static_rust_library() {
    let rust = ["-DIS_LINKED".to_owned(), rust_plugin("a").display().to_string()];
    check_host([rust.to_vec(), archive()].concat());
}

#[test]
fn the_environment_gives_a_summary_and_a_profile() {
    let scratch = Scratch::new();
    let mut host = build(&scratch, &mut compiler("gcc", &program("host.c")), shared());
    host.arg("c").arg(rust_plugin("so"));
    host.env("TRACKEVENT_OUTPUT", "summary,compressed").env("TRACKEVENT_PROFILE", "cpu-time");
    let summary = String::from_utf8(run(&mut host).stderr).unwrap();
    assert!(["in C", "in Rust", "callback"].iter().all(|name| summary.contains(name)), "{summary}");
    assert_eq!(scratch.import().count("thread_dur is not null"), 6);
}

#[test]
fn a_c_plugin_may_be_unloaded() {
    let (scratch, source) = (Scratch::new(), program("unload.c"));
    let plugin = scratch.join("plugin.so");
    let as_plugin = ["-DIS_PLUGIN", "-shared", "-fPIC", "-o"];
    run(compiler("gcc", &source).args(as_plugin).arg(&plugin).args(shared()));
    run(build(&scratch, &mut compiler("gcc", &source), shared()).arg(plugin));
    assert_eq!(scratch.import().outline(), ["work", " step"].repeat(10));
}
