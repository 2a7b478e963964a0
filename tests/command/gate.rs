//! `trackevent summary` over several runs, and as a gate in CI.

use crate::support::{Scratch, repository, turn};
use crate::{command, folder_of, printed, refusal, written};
use trackevent::{Recording, begin, end, scope, slice};

/// A file for each duration of `parse`, named after it. `steady` never changes.
fn runs(micros: &[u64]) -> Scratch {
    let scratch = Scratch::new();
    for micros in micros {
        let trace = written(|trace| {
            trace.slice("app", "parse", 0..micros * 1000).emit()?;
            trace.slice("app", "steady", 10..510).emit()?;
            trace.slice("db", "steady", 600..700).emit()
        });
        std::fs::write(scratch.join(&micros.to_string()), trace).unwrap();
    }
    scratch
}

fn outcome(scratch: &Scratch, line: &str) -> (i32, String) {
    let output = command(scratch, &format!("summary {line}")).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn it_fails_only_beyond_the_rule_and_the_spread() {
    let scratch = runs(&[100, 101, 102, 105, 106, 107, 120, 130, 144, 150, 200, 240, 288]);
    for (line, code) in [
        ("120 --baseline 100 --fail-if p50>+10%", 3),
        ("--baseline 100 120 --fail-if p50>+10%", 3),
        ("120 --baseline 100 --fail-if p50>+25%", 0),
        ("100 --baseline 120 --fail-if p50>+10%", 0),
        ("105 106 107 --baseline 100 101 102 --fail-if p50>+10%", 0),
        ("105 106 107 --baseline 100 101 102 --fail-if total>+4us", 3),
        ("130 144 150 --baseline 100 102 144 --fail-if p50>+10%", 4),
        (
            "200 240 288 --baseline 100 --baseline 144 --fail-if count>+0 --fail-if mean>+10% --limit 0",
            3,
        ),
        ("200 --baseline 100 --fail-if p50>+10% --filter steady", 0),
        ("100 101 102 105 240 --fail-if max>239us", 3),
        ("100 200 240 --fail-if max>240us", 0),
        ("100 200 240 --fail-if p50>199us", 3),
        ("100 200 240 --fail-if p50>200us", 4),
        ("100 101 102 105 240 --fail-if p50>200us", 0),
    ] {
        assert_eq!(outcome(&scratch, line).0, code, "{line}");
    }
    let said = outcome(&scratch, "200 240 288 --baseline 100 144 --fail-if p50>+10%").1;
    assert_eq!(
        said,
        "failed: p50>+10%: `parse` is 240 µs (200 µs to 288 µs), and was 122 µs (100 µs to 144 µs)\n"
    );
    for (line, reason) in [
        ("100 --fail-if p50>+10%", "needs a --baseline"),
        ("100 --baseline 101 --fail-if p50", "write a column"),
        ("100 --baseline 101 --fail-if p50>+10% --filter typo", "nothing to check"),
        ("100 --baseline missing --fail-if p50>+10%", "missing"),
    ] {
        assert!(refusal(&scratch, &format!("summary {line}")).contains(reason), "{line}");
    }
}

#[test]
fn one_odd_run_in_five_changes_no_verdict() {
    let scratch = runs(&[1, 100, 101, 102, 103, 104, 300, 301, 302, 303, 304, 9000]);
    let (usual, slow) = ("100 101 102 103", "300 301 302 303");
    for (new, fifth, code) in [(usual, "104", 0), (slow, "304", 3)] {
        for odd_new in [fifth, "1", "9000"] {
            for odd_old in ["104", "1", "9000"] {
                let line =
                    format!("{new} {odd_new} --baseline {usual} {odd_old} --fail-if p50>+10%");
                assert_eq!(outcome(&scratch, &line).0, code, "{line}");
            }
        }
    }
    let (code, said) = outcome(&scratch, "100 101 102 300 301 --baseline 100 --fail-if p50>+10%");
    assert!(code == 4 && said.contains("Record more"), "{said}");
}

#[test]
fn runs_that_took_turns_are_compared_in_pairs() {
    // The machine's speed changes from one turn to the next.
    let (scratch, micros) = (Scratch::new(), [80, 140, 80, 80, 140]);
    for (side, percent, turn) in
        [("old", 100, 0), ("same", 101, 1), ("slow", 130, 1), ("later", 101, 10)]
    {
        for (run, micros) in (0_u64..).zip(micros) {
            let start = (2 * run + turn) << 30;
            let trace =
                written(|it| it.slice("app", "parse", start..start + micros * percent * 10).emit());
            std::fs::write(scratch.join(&format!("{side}{run}")), trace).unwrap();
        }
    }
    let files = |side: &str| [3, 0, 4, 1, 2].map(|run| format!("{side}{run}")).join(" ");
    for (side, code) in [("same", 0), ("slow", 3), ("later", 4)] {
        let line =
            format!("{} --baseline old0 old1 old2 old3 old4 --fail-if p50>+10%", files(side));
        assert_eq!(outcome(&scratch, &line).0, code, "{side}");
    }
}

/// A trace in which each name has one slice of so many microseconds.
fn named(slices: &[(&str, u64)]) -> Vec<u8> {
    written(|trace| {
        slices.iter().zip(0_u64..).try_for_each(|(&(name, micros), at)| {
            trace.slice("app", name, at << 30..(at << 30) + micros * 1000).emit()
        })
    })
}

#[test]
fn a_row_that_is_new_gone_or_renamed_does_not_pass_until_accepted() {
    let scratch = folder_of(&[
        ("old", &named(&[("io", 5), ("parse", 10)])),
        ("more", &named(&[("io", 5), ("parse", 10), ("query", 20)])),
        ("renamed", &named(&[("io", 5), ("lex", 30)])),
    ]);
    for (line, code, reason) in [
        ("more --baseline old --fail-if count>+0", 3, "`query` is 1, and was 0"),
        ("more --baseline old --fail-if total>+10us", 3, "`query` is 20.0 µs"),
        ("more --baseline old --fail-if total>+30us", 0, ""),
        ("more --baseline old --fail-if p50>+10%", 4, "`query` is new"),
        ("more --baseline old --fail-if count>+0 --fail-if p50>+10% --accept query", 0, ""),
        ("more --baseline old --fail-if max>15us --accept query", 3, "`query`"),
        ("more old old old old --baseline old --fail-if count>+0", 0, ""),
        ("old --baseline more --fail-if count>+0", 4, "`query` is in the baseline, and is gone"),
        ("old old old old more --baseline more --fail-if p50>+10%", 4, "is gone"),
        ("old --baseline more --fail-if count>+0 --accept query", 0, ""),
        ("renamed --baseline old --fail-if p50>+10% --filter parse", 4, "is gone"),
        ("renamed --baseline old --fail-if p50>+10% --filter parse --accept parse", 4, "no row"),
        ("renamed --baseline old --fail-if p50>+10% --renamed parse lex", 3, "`lex` is 30.0 µs"),
        ("renamed --baseline old --fail-if p50>+300% --renamed parse lex", 0, ""),
    ] {
        let (found, said) = outcome(&scratch, line);
        assert!(found == code && said.contains(reason), "{line}: {found}, {said}");
    }
}

#[test]
fn a_baseline_that_comes_first_takes_none_of_the_new_runs() {
    let scratch = runs(&[100, 101, 300, 301, 302]);
    std::fs::write(scratch.join("saved"), printed(&scratch, "summary 100 101 --format json"))
        .unwrap();
    assert_eq!(outcome(&scratch, "--baseline saved 300 301 302 --fail-if p50>+10%").0, 3);
    assert!(
        refusal(&scratch, "summary --baseline 100 300 301").contains("name the new runs first")
    );
}

#[test]
fn no_code_page_can_garble_a_saved_name() {
    let scratch = folder_of(&[("trace", &named(&[("größe 🦀", 5)]))]);
    let json = printed(&scratch, "summary trace --format json");
    assert!(json.is_ascii(), "{json}");
    std::fs::write(scratch.join("saved"), &json).unwrap();
    assert_eq!(outcome(&scratch, "trace --baseline saved --fail-if p50>+10%").0, 0);
    // A release wrote names as they are, and a shell could then save them like this.
    std::fs::write(scratch.join("saved"), json.replace("\\u00f6", "├╢")).unwrap();
    assert_eq!(outcome(&scratch, "trace --baseline saved --fail-if p50>+10%").0, 4);
}

#[test]
fn a_slice_that_never_ended_does_not_pass() {
    let hung_for = |millis: u64| {
        written(|trace| {
            trace.slice("app", "parse", 0..10_000).emit()?;
            trace.begin("app", "parse").at(20_000).emit()?;
            trace.instant("app", "watchdog").at(20_000 + millis * 1_000_000).emit()
        })
    };
    let whole = named(&[("parse", 10), ("watchdog", 0)]);
    let scratch =
        folder_of(&[("long", &hung_for(500)), ("short", &hung_for(1)), ("whole", &whole)]);
    std::fs::write(scratch.join("saved"), printed(&scratch, "summary long --format json")).unwrap();
    for (line, code, reason) in [
        ("long --fail-if max>100ms", 3, "`parse` is at least 500 ms, in a slice that never ended"),
        ("whole whole long whole whole --fail-if max>100ms --accept parse", 3, "at least 500 ms"),
        ("saved --fail-if max>100ms", 3, "at least 500 ms"),
        ("short --fail-if max>100ms", 4, "never ended"),
        ("short --fail-if max>100ms --accept parse", 0, ""),
        ("long --baseline whole --fail-if p50>+10%", 4, "never ended"),
        ("long --baseline saved --fail-if p50>+10%", 0, ""),
    ] {
        let (found, said) = outcome(&scratch, line);
        assert!(found == code && said.contains(reason), "{line}: {found}, {said}");
    }
}

#[test]
fn a_run_that_lacks_events_does_not_pass() {
    let whole = named(&[("parse", 10), ("parse", 10), ("parse", 10)]);
    let scratch = folder_of(&[("whole", &whole), ("cut", &whole[..whole.len() - 1])]);
    let (code, said) = outcome(&scratch, "cut --baseline whole --fail-if count>+0 --accept parse");
    assert!(code == 4 && said.contains("in cut, the trace is cut short"), "{said}");
    assert_eq!(
        outcome(&scratch, "cut whole whole whole whole --baseline whole --fail-if p50>+1%").0,
        0
    );
}

#[test]
fn a_saved_summary_gets_the_verdict_of_its_traces() {
    let whole = named(&[("parse", 10), ("parse", 10)]);
    let hung = written(|trace| {
        trace.begin("app", "main").at(0).emit()?;
        trace.slice("app", "parse", 10..500_000_000).emit()
    });
    let cut = [&whole[..], b"\n\x09"].concat();
    let scratch = folder_of(&[("whole", &whole), ("hung", &hung), ("cut", &cut)]);
    for (traces, line, code, reason) in [
        ("hung", "SIDE --fail-if max>100ms --filter main", 3, "never ended"),
        ("hung", "SIDE --fail-if p50>1s", 4, "never ended"),
        ("hung", "hung --baseline SIDE --fail-if p50>+10%", 0, ""),
        ("whole hung", "SIDE --fail-if max>100ms --filter main", 3, "never ended"),
        ("cut", "SIDE --baseline whole --fail-if count>+0", 4, "cut short"),
        ("whole cut", "whole --baseline SIDE --fail-if p50>+10%", 4, "cut short"),
    ] {
        let json = printed(&scratch, &format!("summary {traces} --format json"));
        std::fs::write(scratch.join("saved"), json).unwrap();
        for side in [traces, "saved"] {
            let line = line.replace("SIDE", side);
            let (found, said) = outcome(&scratch, &line);
            assert!(found == code && said.contains(reason), "{traces}, {line}: {found}, {said}");
        }
    }
}

/// The stored profile, the other trace that the stored summary is of, and that summary.
fn released() -> Scratch {
    let read = |name| std::fs::read(repository().join("tests/fixtures/v2").join(name)).unwrap();
    folder_of(&[
        ("file", &read("file.perfetto-trace")),
        ("profile", &read("profile.perfetto-trace")),
        ("saved", &read("summary.json")),
    ])
}

#[test]
fn a_summary_that_a_release_saved_is_still_a_baseline() {
    let scratch = released();
    let compared = |baseline| printed(&scratch, &format!("summary profile --baseline {baseline}"));
    assert_eq!(compared("saved"), compared("file profile"));
    let gate = "profile --baseline saved --filter spin --fail-if";
    assert_eq!(outcome(&scratch, &format!("{gate} p50>+1%")).0, 0);
    let (code, said) = outcome(&scratch, &format!("{gate} running>+1%"));
    assert!(code == 4 && said.contains("the baseline has no `running`"), "{said}");
}

#[test]
fn every_column_can_be_gated_and_sorted_and_the_table_shows_it() {
    let scratch = released();
    let json = printed(&scratch, "summary profile profile --format json");
    std::fs::write(scratch.join("saved"), &json).unwrap();
    let csv = printed(&scratch, "summary profile --format csv");
    let keys: Vec<_> = csv.lines().next().unwrap().split(',').skip(1).collect();
    assert!(keys.contains(&"running_ns") && keys.contains(&"allocated_bytes"));
    for key in keys {
        let column = key.trim_end_matches("_ns").trim_end_matches("_bytes");
        let gate = format!("summary profile --baseline saved --fail-if {column}>+0%");
        let table = printed(&scratch, &gate);
        let headings: Vec<_> = table.lines().next().unwrap().split_whitespace().collect();
        assert!(headings.ends_with(&[column, "was", "change", "%", "name"]), "{table}");
        assert_eq!(outcome(&scratch, &format!("profile --fail-if {column}>0")).0, 3, "{column}");

        let sorted = printed(&scratch, &format!("summary profile --sort {column} --format json"));
        let rows: Vec<serde_json::Value> = serde_json::from_str(&sorted).unwrap();
        assert!(rows.iter().rev().is_sorted_by_key(|row| row[key].as_u64().unwrap()), "{key}");
    }
    assert_eq!(outcome(&scratch, "profile --fail-if allocated>1GiB").0, 0);
    let (code, said) = outcome(&scratch, "file --fail-if running>1s");
    assert!(code == 4 && said.contains("TRACKEVENT_PROFILE=states"), "{said}");
}

#[test]
fn a_column_that_suits_only_some_rows_is_checked_in_those() {
    let saved = |ready: &str| {
        let row = |name, ready| {
            let times = ["total", "self", "mean", "p50", "p99", "max", "sum"];
            let times = times.map(|key| format!(r#""{key}_ns": 9"#)).join(",");
            format!(r#"{{"name": "{name}", "count": 1, {times}, "ready_ns": {ready}}}"#)
        };
        format!("[{},{},{}]", row("scope", "null"), row("task", "5"), row("fetch", ready))
            .into_bytes()
    };
    let scratch =
        folder_of(&[("old", &saved("5")), ("slow", &saved("8")), ("unknown", &saved("null"))]);
    for (new, code) in [("old", 0), ("slow", 3), ("unknown", 4)] {
        assert_eq!(
            outcome(&scratch, &format!("{new} --baseline old --fail-if ready>+10%")).0,
            code
        );
    }
}

#[test]
fn a_saved_summary_is_a_baseline_however_it_was_saved() {
    let scratch = runs(&[100, 130, 144, 288]);
    let json = printed(&scratch, "summary 100 144 --tree --format json").replace('\n', "\r\n");
    let utf16: Vec<_> =
        format!("\u{FEFF}{json}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [json.clone().into_bytes(), format!("\u{FEFF}\n{json}").into_bytes(), utf16] {
        std::fs::write(scratch.join("saved"), saved).unwrap();
        let compared = |baseline| {
            printed(
                &scratch,
                &format!("summary 130 --tree --baseline {baseline} --fail-if p50>+50%"),
            )
        };
        assert_eq!(compared("saved"), compared("100 144"));
        assert_eq!(outcome(&scratch, "288 --tree --baseline saved --fail-if p50>+1%").0, 3);
    }
    assert!(refusal(&scratch, "summary 130 --baseline saved").contains("saved with --tree"));
    let in_a_run = json.replace("        \"count\": 1,", "        \"count\": 1.5,");
    for damaged in
        [r#"[{"total_ns": 1}]"#, &in_a_run, &json.replace("\"depth\": 0", "\"depth\": -1")]
    {
        std::fs::write(scratch.join("saved"), damaged).unwrap();
        assert!(refusal(&scratch, "summary 130 --tree --baseline saved").contains("is not what"));
    }
}

#[test]
fn several_traces_add_up_and_rows_can_be_limited_and_told_apart() {
    let scratch = runs(&[100, 200]);
    let columns = |line: &str| -> Vec<_> {
        let csv = printed(&scratch, &format!("summary 100 200 --format csv{line}"));
        csv.lines().map(|row| row.split(',').take(3).collect::<Vec<_>>().join(",")).collect()
    };
    assert_eq!(columns(""), ["name,count,total_ns", "parse,2,300000", "steady,4,1200"]);
    assert_eq!(columns(" --limit 1")[1..], ["parse,2,300000"]);
    assert_eq!(
        columns(" --with-category"),
        ["name,category,count", "parse,app,2", "steady,app,2", "steady,db,2"]
    );

    let slowest = printed(&scratch, "slowest 100 200 parse --format json");
    let slowest: serde_json::Value = serde_json::from_str(&slowest).unwrap();
    assert_eq!(
        [&slowest[0]["file"], &slowest[1]["file"], &slowest[2]["file"]].map(|it| it.as_str()),
        [Some("200"), Some("100"), None]
    );
}

#[test]
fn it_warns_of_what_the_recording_lost_or_adjusted() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(scratch.join("trace")).unwrap();
    begin!("outer");
    scope!("cut short");
    end!();
    slice!("impossible", u64::MAX - 1..u64::MAX);
    recording.finish().unwrap();
    let said = outcome(&scratch, "trace").1;
    assert!(
        said.contains("dropped events, which no row counts: 1") && said.contains("not exact: 1"),
        "{said}"
    );
}
