//! Every command on other tools' formats, and on an archive with a manifest.

use crate::merging::merge;
use crate::support::{Imported, built_by_python, fixture, zip_of};
use crate::{command, folder_of, printed, refusal, written};
use trackevent::read::Reader;

#[test]
fn every_command_reads_json_and_atrace() {
    let scratch = folder_of(&[
        ("clang", &fixture("others/clang.json.gz")),
        ("node", &fixture("others/node.json.gz")),
        ("system", &fixture("others/system-compact.perfetto-trace.gz")),
        ("like a summary", br#"[{"ph":"X","name":"step","ts":1,"dur":5,"args":{"total_ns":1}}]"#),
    ]);
    for (file, name) in [("clang", "ParseClass"), ("system", "decode|jpeg")] {
        for line in
            [format!("summary {file}"), format!("slowest {file} {name}"), format!("json {file}")]
        {
            assert!(printed(&scratch, &line).contains(name), "{line}");
        }
        printed(&scratch, &format!("summary {file} --baseline {file} --fail-if p50>+0%"));
    }
    assert!(command(&scratch, "summary").arg("like a summary").output().unwrap().status.success());

    let sql = "select name, count(*), sum(dur), sum(depth) from slice group by name order by name";
    let original = Imported::bytes(&fixture("others/clang.json.gz"));
    assert_eq!(merge(&scratch, "clang").0.rows(sql), original.rows(sql));
    printed(&scratch, "merge clang node system -o all");
    let rows =
        |files| printed(&scratch, &format!("summary {files} --format csv --filter a --sort name"));
    let figures = |csv: String| -> Vec<_> {
        csv.lines().map(|row| row.split(',').take(4).collect::<String>()).collect()
    };
    assert_eq!(figures(rows("all")), figures(rows("clang node system")));
}

#[test]
fn a_trace_of_which_nothing_can_be_read_fails_every_command() {
    let scratch = folder_of(&[
        ("timeless", br#"[{"ph": "B", "name": "step"}]"#),
        ("empty", b""),
        ("kernel", &built_by_python("other_kernel_events")),
        ("good", &written(|trace| trace.instant("app", "only").emit())),
    ]);
    for file in ["timeless", "empty", "kernel"] {
        for line in ["summary", "slowest", "json -o out", "merge -o out"] {
            // Merging copies the packets that only Perfetto can read.
            if (file, line) != ("kernel", "merge -o out") {
                let said = refusal(&scratch, &format!("{line} {file}"));
                assert!(
                    said.contains("nothing in the trace could be read"),
                    "{line} {file}: {said}"
                );
            }
        }
    }
    assert!(!scratch.join("out").exists());
    // A crash can leave the last of several files empty.
    assert!(printed(&scratch, "summary good empty").contains("only"));
    printed(&scratch, "merge good empty -o out");
}

fn archive(manifest: &str) -> Vec<u8> {
    zip_of(&[
        ("host", &built_by_python("anchored 5")),
        ("guest", &built_by_python("anchored 6")),
        ("logs/app.json", br#"[{"ph": "i", "name": "logged", "ts": 1, "pid": 7, "tid": 7}]"#),
        (
            "any name",
            format!(r#"{{ "perfetto_manifest": {{"version": 1, {manifest}}}}}"#).as_bytes(),
        ),
    ])
}

#[test]
fn a_manifest_names_the_machines_and_ties_their_clocks() {
    let scratch = folder_of(&[(
        "zip",
        &archive(
            r#""trace_time": {"clock": "BOOTTIME", "file": "host"}, "files": [
            {"path": "logs/app.json", "clocks":
                {"sync_to": {"file": "guest", "clock": "MONOTONIC"}, "offset_ns": 30}},
            {"path": "host", "machine": {"name": "phone"}},
            {"path": "guest", "machine": {"name": "watch"}, "clocks":
                {"clock": "BOOTTIME", "sync_to": {"file": "host", "clock": "BOOTTIME"}, "offset_ns": 500}}]"#,
        ),
    )]);
    // The guest's monotonic clock is 8,000 behind its boot clock, which is 500 behind the host's.
    let expected = [(1_000 + 30 + 8_000 + 500, 7), (20_000, 5), (20_000 + 500, 6)];
    let mut reader = Reader::open(scratch.join("zip")).unwrap();
    let mut events: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
    events.sort_by_key(|it| it.time());
    assert_eq!(reader.warnings(), []);
    assert!(
        events.iter().map(|it| (it.time(), it.track().pid().unwrap())).eq(expected),
        "{events:?}"
    );
    assert!(events.iter().map(|it| it.track().machine() != 0).eq([false, false, true]));

    let (trace, said) = merge(&scratch, "zip");
    let times = expected.map(|(time, _)| time.to_string());
    assert_eq!((trace.rows("select ts from slice order by ts"), &*said), (times.to_vec(), ""));
    let merged = std::fs::read(scratch.join("merged")).unwrap();
    assert!(merged.windows(5).any(|it| it == b"watch"));
}

#[test]
fn a_manifest_that_cannot_be_applied_says_why() {
    let synced = |to| format!(r#""files": [{{"path": "guest", "clocks": {{"sync_to": {to}}}}}]"#);
    for (manifest, reason) in [
        (synced(r#"{"file": "absent"}"#), "absent is not one of the archive's traces"),
        (synced(r#"{"file": "host", "clock": "TSC"}"#), "unknown variant `TSC`"),
        (synced(r#"{"file": "host", "clock": "MONOTONIC_RAW"}"#), "host has no snapshot"),
    ] {
        let said = refusal(&folder_of(&[("zip", &archive(&manifest))]), "summary zip");
        assert!(said.contains("manifest cannot be applied") && said.contains(reason), "{said}");
    }
}
