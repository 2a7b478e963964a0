//! `trackevent summary`.

use crate::support::Scratch;
use crate::{folder_of, printed, written};
use serde_json::{Value, json};

fn frames(draw_nanos: u64, extra: &str) -> Vec<u8> {
    written(|trace| {
        for start in [0, 10_000] {
            trace.slice("app", "frame", start..start + 9_000).emit()?;
            trace.slice("gpu", "draw", start + 100..start + 100 + draw_nanos).emit()?;
        }
        trace.slice("app", extra, 50_000..50_500).emit()
    })
}

fn two_runs() -> Scratch {
    folder_of(&[("new", &frames(6_000, "save")), ("old", &frames(4_000, "load"))])
}

#[test]
fn rows_are_sorted_filtered_and_grouped() {
    let scratch = two_runs();
    for (options, names) in [
        ("--sort total", "frame|draw|save"),
        ("--sort self", "draw|frame|save"),
        ("--sort name", "draw|frame|save"),
        ("--filter ra", "frame|draw"),
        ("--by-category", "app|gpu"),
        ("--tree", "frame|  draw|save"),
        ("--tree --filter draw", "frame|  draw"),
    ] {
        let table = printed(&scratch, &format!("summary new {options}"));
        let found: Vec<_> =
            table.lines().skip(1).map(|it| it.rsplit_once("s  ").unwrap().1).collect();
        assert_eq!(found.join("|"), names, "{options}");
    }
}

#[test]
fn csv_and_json_give_nanoseconds() {
    let scratch = two_runs();
    let csv = "name,depth,count,total_ns,self_ns,mean_ns,p50_ns,p99_ns,max_ns,sum_ns\n\
        frame,0,2,18000,6000,9000,9000,9000,9000,18000\n\
        draw,1,2,12000,12000,6000,6000,6000,6000,12000\n";
    assert_eq!(printed(&scratch, "summary new --tree --filter draw --format csv"), csv);
    let rows = printed(&scratch, "summary new --baseline old --format json");
    let draw = &serde_json::from_str::<Value>(&rows).unwrap()[0];
    let figures = ["name", "total_ns", "baseline_total_ns", "change_ns"].map(|key| &draw[key]);
    assert_eq!(json!(figures), json!(["draw", 12_000, 8_000, 4_000]));
}

#[test]
fn a_baseline_shows_the_largest_change_first() {
    let expected = "\
count  was     mean      was    total      was    change       %  name
    2    2  6.00 µs  4.00 µs  12.0 µs  8.00 µs  +4.00 µs  +50.0%  draw
    0    1        -   500 ns        -   500 ns   -500 ns    gone  load
    1    0   500 ns        -   500 ns        -   +500 ns     new  save
    2    2  9.00 µs  9.00 µs  18.0 µs  18.0 µs     +0 ns   +0.0%  frame
";
    assert_eq!(printed(&two_runs(), "summary new --baseline old"), expected);
}

#[test]
fn names_stay_text() {
    let name = "=SUM(A1),\"\x1B[2J\n\u{9B}";
    let scratch = folder_of(&[("trace", &frames(1, name))]);
    let output =
        |format| printed(&scratch, &format!("summary trace --filter SUM --format {format}"));
    assert!(output("text").ends_with("  =SUM(A1),\"\\u{1b}[2J\\n\\u{9b}\n"));
    assert!(output("csv").contains("\n\"'=SUM(A1),\"\"\\u{1b}[2J\\n\\u{9b}\",1,"));
    assert_eq!(serde_json::from_str::<Value>(&output("json")).unwrap()[0]["name"], name);
}

#[test]
fn no_cell_of_a_name_is_a_formula_where_semicolons_split() {
    let scratch = folder_of(&[("trace", &frames(1, "a;=3+3; @b;\"-c"))]);
    let csv = printed(&scratch, "summary trace --filter @b --format csv");
    assert!(csv.contains("\n\"a;'=3+3;' @b;'\"\"-c\",1,"), "{csv}");
}

#[test]
fn json_holds_nothing_that_a_terminal_acts_on() {
    let name = "a\x7F\u{9B}2J\u{202E}é";
    let scratch = folder_of(&[("trace", &frames(1, name))]);
    for line in ["summary trace --format json", "json trace"] {
        let json = printed(&scratch, line);
        assert!(json.contains(r"a\u007f\u009b2J\u202e"), "{json}");
        assert!(serde_json::from_str::<Value>(&json).unwrap().to_string().contains(name));
    }
}

/// A request each millisecond. Every tenth is a slow search that fails, and the last has no route.
fn requests() -> Scratch {
    let trace = written(|trace| {
        for at in 0..=100_u64 {
            let (start, is_search) = (at * 1_000_000, at % 10 == 5);
            let begin = trace.begin("", "request").at(start);
            match at {
                100 => begin.emit()?,
                _ => begin.arg("route", if is_search { "/search" } else { "/" }).emit()?,
            }
            trace.begin("", "parse").at(start).emit()?;
            trace.end().at(start + 10).emit()?;
            let (nanos, status) = if is_search { (900, 500) } else { (100, 200) };
            trace.end().at(start + nanos).arg("status", status).emit()?;
        }
        Ok(())
    });
    folder_of(&[("trace", &trace), ("growing", &trace[..trace.len() - 3])])
}

/// The name, count, total and self time of each row.
fn rows(scratch: &Scratch, line: &str) -> Vec<String> {
    let csv = printed(scratch, &format!("summary {line} --format csv"));
    csv.lines().skip(1).map(|row| Vec::from_iter(row.split(',').take(4)).join(",")).collect()
}

#[test]
fn an_annotation_of_the_begin_or_the_end_splits_the_rows() {
    let by_route = [
        "request route=/,90,9000,8100",
        "request route=/search,10,9000,8900",
        "request route=(none),1,100,90",
    ];
    assert_eq!(rows(&requests(), "trace --by route"), by_route);
    let by_status = ["request status=200,91,9100,8190", "request status=500,10,9000,8900"];
    assert_eq!(rows(&requests(), "trace --by status"), by_status);
}

#[test]
fn the_end_of_a_trace_can_be_summed_alone() {
    let scratch = requests();
    assert_eq!(rows(&scratch, "trace --last 9500us"), ["request,10,1800,1700", "parse,10,100,100"]);
    assert_eq!(
        rows(&scratch, "growing --last 9500us"),
        ["request,9,1700,1610", "parse,10,100,100"]
    );
    assert_eq!(
        rows(&scratch, "trace --last 9500us --by status")[0],
        "request status=200,9,900,810"
    );
}
