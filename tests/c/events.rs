//! What the macros record, with each compiler and under the sanitizers.

use crate::support::{Imported, Scratch, run};
use crate::tools::{COMPILERS, archive, build, compiler, prefix, program, shared, symbols};

const ADDRESS: &[&str] = &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
const THREAD: &[&str] = &["-fsanitize=thread"];

fn record(name: &str, source: &str, flags: &[&[&str]], libraries: Vec<String>) -> Imported {
    let scratch = Scratch::new();
    let mut compiler = compiler(name, &program(source));
    let suppressions = prefix().join("share/trackevent/tsan.supp");
    let mut command = build(&scratch, compiler.args(flags.concat()), libraries);
    run(command.env("TSAN_OPTIONS", format!("suppressions={}", suppressions.display())));
    scratch.import()
}

/// The slices that match, in order, each after a space for each slice around it.
fn outline(trace: &Imported, condition: &str) -> Vec<String> {
    trace.rows(&format!(
        "select printf('%*s%s', depth, '', name) from slice where {condition} order by ts, depth"
    ))
}

fn check_slices(trace: &Imported) {
    assert_eq!(outline(trace, "category = 'io'"), ["load", " read", "  miss"].repeat(2));
    assert_eq!(outline(trace, "category = 'lazy'"), ["lazy scope", " lazy 1", " lazy begin"]);
    assert_eq!(
        outline(trace, "category = 'phases'"),
        ["query", " lex", " parse", "  still parsing", "after the query"]
    );
    assert_eq!(trace.args("parse"), ["bytes|int|12", "nodes|int|3"]);
    assert_eq!(trace.args("query"), ["rows|int|2", "table|string|users"]);
    assert_eq!(outline(trace, "category = 'jump'"), ["protected", " abandoned", "recovered"]);
    assert_eq!(trace.count("dur < 0 or category = 'hidden'"), 0);
    assert_eq!(trace.count("name = 'step'"), 6000);
    assert_eq!(
        trace.rows(
            "select thread.name, count(*) from slice join thread_track on thread_track.id = track_id
             join thread using (utid) where slice.name = 'job' group by utid"
        ),
        ["worker|2000"; 3]
    );
    assert_eq!(trace.count("name = 'done \u{fffd}'"), 1);
    let file = "select distinct extract_arg(arg_set_id, 'source.file_name') from slice where name = 'miss'";
    assert!(trace.rows(file)[0].ends_with("programs/events.c"));
}

fn check_values(trace: &Imported) {
    assert_eq!(
        trace.args("values"),
        [
            "a|int|-1",
            "b|uint|-1",
            "c|real|1.5",
            "d|real|2.5",
            "e|bool|1",
            "f|string|text",
            "g|string|array",
            "i|uint|5",
            "j|int|-3",
            "k|int|-1",
            "l|string|sized",
            "m|string|007",
            "n|real|3.5",
            "o|string|caf\u{fffd}",
            "p|int|-9223372036854775808",
        ]
    );
    let pointer = trace.args("pointer");
    assert!(pointer[0].starts_with("address|pointer|"), "{pointer:?}");
    assert!(pointer[1].ends_with("int|1") && pointer[2].ends_with("int|5"), "{pointer:?}");
    let padded = [("a", 127, 1), ("b", 128, 2), ("c", 5000, 3)];
    assert_eq!(
        trace.args("long"),
        padded.map(|(key, width, n)| format!("{key}|string|{n:width$}"))
    );
}

fn check_names(trace: &Imported) {
    assert_eq!(
        trace.rows(
            "select category, name from slice where ts between (select ts from slice where name = 'one')
             and (select ts from slice where name glob 'bad*') order by ts"
        ),
        [
            "first|one",
            "names|keyed",
            "second|two",
            "names|keyed",
            "names|buffer 1",
            "layer0|even",
            "names|buffer 2",
            "layer1|odd",
            "(null)|(null)",
            "\u{fffd}|bad \u{fffd}",
        ]
    );
    assert_eq!(trace.args("keyed"), ["x|int|1", "y|int|1"]);
}

fn check_tracks(trace: &Imported) {
    let from_submit = "ts - (select ts from slice where name = 'submit')";
    let times = |name| {
        format!("select t, dur from (select *, {from_submit} t from slice) where name = '{name}'")
    };
    // The device's 100 ticks took 2,000 ns, and its counter wrapped after the first 6.
    assert_eq!(trace.rows(&times("draw")), ["200|1000"]);
    assert_eq!(trace.rows(&times("upload")), ["10|30"]);
    let after_present =
        "select v.ts - p.ts from slice v, slice p where v.name = 'vblank' and p.name = 'present'";
    assert!((-1_000_000..10_000_000_000).contains(&trace.int(after_present)));
    assert_eq!(trace.flows(), ["submit|draw"]);
    assert_eq!(
        trace.rows(
            "select slice.name, track.name, parent.name from slice join track on track.id = track_id
             left join track parent on parent.id = track.parent_id
             where slice.name in ('draw', 'upload', 'present') order by slice.name"
        ),
        ["draw|Queue|GPU", "present|Display 1|null", "upload|Copies|null"]
    );
    assert_eq!(
        trace.rows(
            "select name, unit, value from counter join counter_track on counter_track.id = track_id
             where name != 'lazy counter' order by ts"
        ),
        ["depth|null|3.0", "load|%|0.5", "VRAM|bytes|4096.0"]
    );
}

fn check_events(name: &str, flags: &[&[&str]], libraries: Vec<String>) {
    let trace = record(name, "events.c", flags, libraries);
    for check in [check_slices, check_values, check_names, check_tracks] {
        check(&trace);
    }
}

#[test]
fn gcc_under_the_address_sanitizer() {
    check_events("gcc", &[ADDRESS, &["-O2"]], archive());
    check_events("g++", &[ADDRESS], shared());
}

#[test]
fn clang_under_the_address_sanitizer() {
    check_events("clang", &[ADDRESS], shared());
    check_events("clang++", &[ADDRESS, &["-O2"]], archive());
}

#[test]
fn gcc_under_the_thread_sanitizer() {
    check_events("gcc", &[THREAD], shared());
    check_events("g++", &[THREAD, &["-O2"]], shared());
}

#[test]
fn clang_under_the_thread_sanitizer() {
    check_events("clang", &[THREAD, &["-O2"]], shared());
    check_events("clang++", &[THREAD], shared());
}

#[test]
fn cpp_has_strings_durations_methods_and_exceptions() {
    for name in ["g++", "clang++"] {
        let trace = record(name, "classes.cpp", &[ADDRESS, &["-O1"]], shared());
        assert_eq!(
            outline(&trace, "category = 'names'"),
            [
                "engine::Parser::Parser",
                "engine::Parser::parse",
                " first",
                "engine::Parser::parse",
                " First",
                "engine::Parser::~Parser",
                "engine::generic",
                " one",
                "engine::generic",
                " two",
                "in a lambda",
            ]
        );
        assert_eq!(
            trace.args("name of some length"),
            ["key of some length|string|value of some length"]
        );
        assert_eq!(trace.count("category = 'category of some length'"), 1);
        assert_eq!(
            trace.args("view"),
            [
                "a|int|3000000",
                "b|int|1500",
                "c|int|-7200000000000",
                "d|string|view",
                "e|string|",
                "f|int|-2",
                "h|int|1152921504606846977",
            ]
        );
        assert_eq!(trace.rows("select value from counter"), ["2000.0"]);
        assert_eq!(outline(&trace, "category = 'throw'"), ["outer", " thrower", "caught"]);
        assert_eq!(trace.count("dur < 0"), 0);
        assert_eq!(trace.args("thrower"), [""; 0], "it must not have been cut short");
    }
}

#[test]
fn compiled_out_it_links_nothing_and_leaves_no_name() {
    for name in COMPILERS {
        let scratch = Scratch::new();
        let mut compiler = compiler(name, &program("events.c"));
        run(&mut build(&scratch, &mut compiler, ["-DTRACKEVENT_DISABLED"]));
        let binary = scratch.join("program");
        assert_eq!(scratch.files(), std::slice::from_ref(&binary));
        assert!(!symbols(&binary, "-u").concat().contains("trackevent"));
        let bytes = std::fs::read(binary).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("still parsing"), "{name}");
    }
}

#[test]
fn a_mistake_does_not_compile_whether_tracing_is_on_or_off() {
    let mistakes = [
        (r#"TRACKEVENT_INSTANT("io", "miss", "key")"#, "a_key_has_no_value"),
        (r#"TRACKEVENT_INSTANT("io", TRACKEVENT_FORMAT("%s", 1))"#, "char *"),
    ];
    let scratch = Scratch::new();
    let source = scratch.join("mistake.c");
    for (call, complaint) in mistakes {
        std::fs::write(&source, format!("#include <trackevent.h>\nint main(void) {{ {call}; }}\n"))
            .unwrap();
        for (name, define) in COMPILERS.into_iter().zip(["-D", "-U", "-U", "-D"]) {
            let mut compiler = compiler(name, &source);
            let result =
                compiler.args(["-fsyntax-only", define, "TRACKEVENT_DISABLED"]).output().unwrap();
            let errors = String::from_utf8_lossy(&result.stderr).replace("char*", "char *");
            assert!(!result.status.success() && errors.contains(complaint), "{name}: {errors}");
        }
    }
}
