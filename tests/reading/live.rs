//! The summary of a running program.

use crate::judge::assert_summary;
use crate::summarized;
use crate::support::{Scratch, program, run, turn};
use trackevent::*;

fn work() {
    let started = now();
    for round in 0..20_000 {
        scope!("round");
        let upload = span!(cat: "net", "upload");
        begin!("timer");
        instant!("tick");
        end!(round);
        upload.end();
    }
    slice!("all", started..now());
}

#[test]
fn beside_any_output_it_equals_the_files() {
    let outputs: [fn(std::path::PathBuf) -> Output; _] = [
        Output::file,
        #[cfg(unix)]
        Output::durable,
        |path| Output::ring(64 << 20).dump_on_finish(path).compressed(),
    ];
    for output in outputs {
        let (_turn, scratch) = (turn(), Scratch::new());
        let recording =
            Recording::start(output(scratch.path.clone()).with_summary().quiet()).unwrap();
        std::thread::scope(|threads| _ = (threads.spawn(work), work()));
        let report = recording.finish().unwrap();
        let live = report.summary().unwrap();
        assert_eq!(live.get("timer").unwrap().count(), 40_000);
        assert_eq!(live.to_string(), summarized(&scratch.bytes()).to_string());
    }
}

#[test]
fn a_recorded_trace_sums_as_in_perfetto() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(&scratch.path).unwrap();
    work();
    assert!(recording.finish().unwrap().summary().is_none());
    assert_summary(&scratch.bytes(), &scratch.import(), "true");
}

#[test]
#[cfg(unix)]
fn from_the_environment_it_prints_once_and_writes_no_file() {
    let program = program(|ending| {
        let recording = Recording::from_env().unwrap();
        for _ in 0..3 {
            scope!("step\x1B[2J");
        }
        match ending.to_str().unwrap() {
            "finish" => _ = recording.finish().unwrap(),
            "drop" => drop(recording),
            _ => std::process::exit(0),
        }
    });
    for ending in ["finish", "drop", "exit"] {
        let (scratch, mut command) = (Scratch::new(), program.with(ending));
        let printed =
            run(command.env("TRACKEVENT", "summary").current_dir(scratch.dir.path())).stderr;
        let printed = String::from_utf8(printed).unwrap();
        let [heading, row] = *printed.lines().collect::<Vec<_>>() else { panic!("{printed}") };
        assert!(heading.starts_with("count") && row.starts_with("    3  "), "{printed}");
        assert!(row.ends_with("  step\\u{1b}[2J") && scratch.files().is_empty(), "{printed}");
    }
}

#[test]
fn past_the_limit_on_names_the_longest_slices_keep_their_rows() {
    let _turn = turn();
    let recording = Recording::start(Output::summary().quiet()).unwrap();
    for at in 0..11_000_u64 {
        slice!(format_args!("job {at}"), at * 100..at * 100 + 50);
    }
    slice!("twice", 1_500_000..1_500_001);
    slice!("twice", 2_000_000..3_000_000);
    slice!("longest", 4_000_000..9_000_000);
    let report = recording.finish().unwrap();
    let rows = report.summary().unwrap().by_name();
    assert_eq!([rows[0].name(), rows[1].name()], ["longest", "twice (longest only)"]);
    assert_eq!(rows.iter().map(|row| row.count()).sum::<u64>(), 11_003);
}
