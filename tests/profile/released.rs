//! The example, built with a plain `cargo build --release`, and run by an ordinary user.

use crate::project::Project;
use crate::support::{Scratch, run};
use crate::{in_state, samples_under};
use std::os::unix::process::CommandExt;
use std::process::Command;

const NOBODY: u32 = 65534;

fn trace_of_example(is_stripped: bool) -> Scratch {
    let (built, scratch) =
        (Project::released("why_slow", include_str!("../../examples/why_slow.rs")), Scratch::new());
    std::fs::copy(built.get_program(), scratch.join("why_slow")).unwrap();
    if is_stripped {
        run(Command::new("strip").arg(scratch.join("why_slow")));
    }
    std::os::unix::fs::chown(scratch.dir.path(), Some(NOBODY), None).unwrap();
    let mut example = Command::new(scratch.join("why_slow"));
    let said =
        run(example.uid(NOBODY).env("TRACKEVENT", &scratch.path).env("TRACKEVENT_PROFILE", "all"));
    assert_eq!(String::from_utf8(said.stderr).unwrap(), "");
    scratch
}

#[test]
#[ignore = "needs perf events, and root to change the user: run .ci/system"]
fn perfetto_and_the_command_tell_four_slow_slices_apart() {
    let _turn = crate::support::turn();
    let scratch = trace_of_example(false);
    let trace = scratch.import();
    let slept =
        ["spin", "sleep", "look up", "allocate"].map(|it| in_state(&trace, it, "S") > 50_000_000);
    assert_eq!(slept, [false, true, true, false]);
    assert_eq!(trace.rows("select name from slice where extract_arg(arg_set_id, 'debug.trackevent_allocations') > 1000"), ["allocate"]);
    // Only during the wait for the lock is another thread at work.
    let others =
        "select s.name from slice s join perf_sample p on p.ts between s.ts and s.ts + s.dur
        join thread using (utid) where thread.name = 'refresher'
        and s.track_id = (select track_id from slice where name = 'spin') group by s.name having count(*) > 5";
    assert_eq!(trace.rows(others), ["look up"]);
    assert!(samples_under(&trace, "why_slow::hash_until") > 20);
    assert!(
        samples_under(&trace, "__libc_start_main")
            > samples_under(&trace, "why_slow::build_strings_until")
    );

    let said = run(Command::new(env!("CARGO_BIN_EXE_trackevent"))
        .arg("slowest")
        .arg(&scratch.path)
        .args(["spin", "--format=json"]));
    let slowest: serde_json::Value = serde_json::from_slice(&said.stdout).unwrap();
    assert_eq!(slowest[0]["functions"][0]["name"], "why_slow::hash_until");
    assert_eq!(slowest[0]["running_ns"], in_state(&trace, "spin", "Running"));

    let said = run(Command::new(env!("CARGO_BIN_EXE_trackevent"))
        .arg("slowest")
        .arg(&scratch.path)
        .arg("look up"));
    let said = String::from_utf8(said.stdout).unwrap();
    assert!(said.contains("blocked in Mutex::lock ← why_slow::look_up"), "{said}");
    assert!(said.contains("woken by \"refresher\" in rebuild cache"), "{said}");

    let stripped = trace_of_example(true).import();
    let unnamed = "select count(*) from stack_profile_frame frame join stack_profile_mapping map on map.id = mapping
        where map.name glob '*/why_slow' and length(build_id) > 8 and rel_pc > 0 and coalesce(frame.name, '') = ''";
    assert!(stripped.int(unnamed) > 3);
}
