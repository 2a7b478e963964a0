//! Pipes, failures and what is left behind.

use crate::support::{Imported, random_trace, run};
use crate::{command, folder_of, printed, refusal, written};
use std::fs::{self, File};
use std::process::Stdio;

#[test]
fn a_dash_is_standard_input_or_output() {
    let scratch = folder_of(&[("trace", &random_trace(1, 300))]);
    let mut merge = command(&scratch, "merge - -o - --compress");
    merge.stdin(File::open(scratch.join("trace")).unwrap()).stdout(Stdio::piped());
    let mut merge = merge.spawn().unwrap();
    let piped = run(command(&scratch, "json - -o -").stdin(merge.stdout.take().unwrap())).stdout;
    assert!(merge.wait().unwrap().success());

    printed(&scratch, "json trace -o out.json");
    assert_eq!(piped, fs::read(scratch.join("out.json")).unwrap());
    assert!(Imported::bytes(&piped).count("true") > 100);
}

#[test]
fn large_times_draw_a_warning_unless_counted_from_zero() {
    let scratch = folder_of(&[("trace", &written(|it| it.instant("", "only").at(1 << 60).emit()))]);
    assert!(run(&mut command(&scratch, "json trace")).stderr.ends_with(b"from zero\n"));
    assert_eq!(run(&mut command(&scratch, "json trace --from-zero")).stderr, b"");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let scratch = folder_of(&[("trace", &written(|trace| trace.instant("app", "only").emit()))]);
    for line in ["summary trace", "json trace", "merge trace -o -"] {
        let closed = std::io::pipe().unwrap().1;
        assert_eq!(run(command(&scratch, line).stdout(closed)).stderr, b"", "{line}");
    }
}

#[test]
fn a_failure_names_its_cause_and_leaves_no_output() {
    let good = random_trace(1, 300);
    let bad = [&good[..], b"garbage"].concat();
    // An instant whose annotation has a field of number 0.
    let deep = [&good[..], b"\x0A\x0A\x40\x01\x5A\x06\x48\x03\x22\x02\0\0"].concat();
    let scratch = folder_of(&[
        ("good", &good),
        ("bad", &bad),
        ("deep", &deep),
        ("json", b"[{}]"),
        ("kept", b"old"),
    ]);
    let files = scratch.files();
    for (line, cause) in [
        ("json bad -o out", &*format!("bad: at byte {}: the trace is damaged", good.len())),
        ("merge good bad -o kept", "bad: at byte"),
        ("merge deep -o out", &*format!("deep: at byte {}: the trace is damaged", good.len())),
        ("summary json", "json: this is JSON"),
        ("summary good --baseline absent", "cannot read absent: No such file"),
        ("summary .", "cannot read .: Is a directory"),
        ("json good -o absent/out", "cannot write absent/out: No such file"),
        ("merge good ./good -o out", "given twice"),
        ("merge good -o out --min-duration 5", "time unit needed"),
        ("open absent --no-browser", "cannot read absent"),
        ("open good --no-browser --ui localhost", "starts with http"),
    ] {
        let said = refusal(&scratch, line);
        assert!(said.contains(cause), "{line}: {said}");
    }
    assert_eq!(
        (scratch.files(), fs::read(scratch.join("kept")).unwrap()),
        (files, b"old".to_vec())
    );
}

#[test]
fn an_input_is_never_overwritten() {
    let trace = random_trace(1, 30);
    let scratch = folder_of(&[("a", &trace), ("b", &random_trace(2, 30))]);
    std::os::unix::fs::symlink("a", scratch.join("soft")).unwrap();
    fs::hard_link(scratch.join("a"), scratch.join("hard")).unwrap();
    for line in ["merge b a -o ./a", "merge a -o soft", "merge a -o hard", "json a -o a"] {
        assert!(refusal(&scratch, line).contains("would overwrite a"), "{line}");
    }
    assert_eq!(fs::read(scratch.join("a")).unwrap(), trace);
}

#[test]
fn what_is_made_of_a_private_trace_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = folder_of(&[
        ("private", &random_trace(1, 30)),
        ("public", &random_trace(2, 30)),
        ("old", b""),
    ]);
    let set_mode =
        |name, mode| fs::set_permissions(scratch.join(name), PermissionsExt::from_mode(mode));
    set_mode("private", 0o600).and(set_mode("public", 0o644)).and(set_mode("old", 0o664)).unwrap();
    for (line, mode) in [
        ("json public -o old", 0o664),
        ("json private -o old", 0o600),
        ("json private -o new", 0o600),
        ("merge public private -o merged", 0o600),
        ("merge - -o redirected", 0o600),
    ] {
        run(command(&scratch, line).stdin(File::open(scratch.join("private")).unwrap()));
        let output = scratch.join(line.rsplit(' ').next().unwrap());
        assert_eq!(output.metadata().unwrap().permissions().mode() & 0o777, mode, "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_is_killed_leaves_no_file() {
    let scratch = folder_of(&[("trace", &random_trace(1, 20_000))]);
    let folder = scratch.dir.path().canonicalize().unwrap();
    let has_output_open = |pid: u32| {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let mut files = descriptors.filter_map(|it| fs::read_link(it.path()).ok());
        files.any(|file| file.starts_with(&folder) && !file.ends_with("trace"))
    };
    let before = scratch.files();
    // On a loaded machine, a command can be done before it is seen at work.
    for _ in 0..10 {
        let mut child = command(&scratch, "json trace -o out").spawn().unwrap();
        while !has_output_open(child.id()) && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        if fs::remove_file(scratch.join("out")).is_err() {
            return assert_eq!(scratch.files(), before);
        }
    }
    panic!("the command was never caught at work");
}
