//! `trackevent summary` over several runs, and as a gate in CI.

use crate::support::{Scratch, turn};
use crate::{command, printed, refusal, written};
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
        ("130 144 150 --baseline 100 102 144 --fail-if p50>+10%", 0),
        (
            "200 240 288 --baseline 100 --baseline 144 --fail-if count>+0 --fail-if mean>+10% --limit 0",
            3,
        ),
        ("200 --baseline 100 --fail-if p50>+10% --filter steady", 0),
        ("100 200 240 --fail-if max>199us", 3),
        ("100 200 240 --fail-if max>200us", 0),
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
                &format!("summary 130 --tree --baseline {baseline} --fail-if p50>+1%"),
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
