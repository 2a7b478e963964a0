//! Settings as people type them.

use crate::support::{Imported, Program, Scratch, program, run};
use std::path::PathBuf;
use trackevent::*;

fn traced_program() -> Program {
    program(|_| {
        let recording = Recording::from_env().unwrap();
        scope!(cat: "db", "query");
        instant!(cat: String::from("gpu").as_str(), "draw");
        println!("{:?}", recording.finish().unwrap().warnings());
    })
}

/// What was said on standard error, and the folder in which the program ran.
fn outcome(program: &Program, settings: &[(&str, &str)]) -> (String, Scratch) {
    let scratch = Scratch::new();
    let said = run(program.with("").current_dir(scratch.dir.path()).envs(settings.iter().copied()));
    (String::from_utf8(said.stderr).unwrap(), scratch)
}

#[test]
fn words_that_are_no_path_do_what_they_say() {
    let program = traced_program();
    for off in ["0", "off", "False", " NO ", "\"off\"", "''"] {
        let (said, scratch) = outcome(&program, &[("TRACKEVENT", off)]);
        assert_eq!((said, scratch.files()), (String::new(), vec![]), "{off}");
    }
    for on in ["1", "TRUE", " on\r"] {
        let files = outcome(&program, &[("TRACKEVENT", on)]).1.files();
        assert_eq!(files[0].extension().unwrap(), "perfetto-trace", "{on}");
    }
    let (said, scratch) = outcome(&program, &[("TRACKEVENT", "'Summary' ")]);
    assert!(said.contains("query") && scratch.files().is_empty(), "{said}");
}

#[test]
fn a_folder_gets_a_file_and_quotes_are_left_out() {
    let program = traced_program();
    let (_, scratch) = outcome(&program, &[("TRACKEVENT", "out/")]);
    let inside: Vec<PathBuf> =
        scratch.join("out").read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(Imported::file(&inside[0]).count("1"), 2);

    let settings = [
        ("TRACKEVENT", " \"test.perfetto-trace\" "),
        ("TRACKEVENT_OUTPUT", "'Ring = 1m, Compressed'"),
        ("TRACKEVENT_FILTER", "\"gpu\" "),
    ];
    assert_eq!(outcome(&program, &settings).1.import().outline(), ["draw"]);
}

#[test]
fn a_filter_that_let_nothing_through_is_named_with_the_categories_seen() {
    let program = traced_program();
    for filter in ["info", "!gpu", "db;gpu", "dbb"] {
        let (said, _) = outcome(&program, &[("TRACKEVENT", "1"), ("TRACKEVENT_FILTER", filter)]);
        let expected =
            format!("{filter:?} let nothing through; the categories seen were \"db\", \"gpu\"");
        assert!(said.contains(&expected), "{said}");
    }
    for filter in ["db", "-*"] {
        assert_eq!(outcome(&program, &[("TRACKEVENT", "1"), ("TRACKEVENT_FILTER", filter)]).0, "");
    }
}
