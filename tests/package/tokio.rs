//! The layer with a real Tokio that is built to tell `tracing` of its tasks.

use crate::project::Project;
use crate::support::{Scratch, repository, run};

#[test]
fn tokios_own_spans_become_tasks_with_wake_ups() {
    let dependency = format!("path = '{}', features = ['tracing']", repository().display());
    let project = Project::new("unstable", &dependency, include_str!("programs/unstable_tokio.rs"));
    project.add_to_manifest(
        "tokio = { version = '*', features = ['rt-multi-thread', 'sync', 'time', 'tracing'] }
        tracing = { version = '*', default-features = false, features = ['std'] }
        tracing-subscriber = { version = '*', default-features = false, features = ['registry'] }",
    );
    // With a target, the flag does not make Cargo build the build scripts' crates anew.
    let mut cargo = project.cargo();
    cargo.env("RUSTFLAGS", "--cfg tokio_unstable").args(["run", "--target", "host-tuple"]);
    let scratch = Scratch::new();
    run(cargo.arg(&scratch.path));

    let trace = scratch.import();
    let lives = "select name, extract_arg(arg_set_id, 'debug.kind') from slice
        where category = 'task' and dur > 0 order by ts";
    let rows = ["main.rs:26|block_on", "main.rs:27|task", "victim|task", "hog|task"];
    assert_eq!(trace.rows(lives), rows);
    let others = "select name from slice where category not glob 'task*' group by name";
    assert_eq!(trace.rows(others), ["receive"]);
    assert!(trace.flows().contains(&"wake|victim".to_owned()), "{:?}", trace.flows());
    let waker = "select around.name from flow join slice wake on wake.id = slice_out
        join slice around on around.id = wake.parent_id join slice poll on poll.id = slice_in
        where wake.name = 'wake' and poll.name = 'victim'";
    assert_eq!(trace.rows(waker), ["hog"]);
    // Each is entered for two polls, and once more to drop its future.
    for name in ["victim", "receive"] {
        let was_long_ready = format!(
            "select extract_arg(arg_set_id, 'debug.trackevent_ready_ns') >= 25e6 from slice
             where name = '{name}' and track_id in (select id from thread_track) order by ts"
        );
        assert_eq!(trace.rows(&was_long_ready), ["null", "1", "0"], "{name}");
    }
}
