//! Starting, filtering and finishing.

use crate::support::{Scratch, on_thread, program, recorded, run, turn};
use trackevent::*;

#[test]
fn a_second_start_is_refused_and_touches_nothing() {
    let other = Scratch::new();
    let trace = recorded(|_| {
        assert!(matches!(Recording::start(&other.path), Err(Error::AlreadyRecording)));
        instant!("kept");
    });
    assert_eq!(trace.outline(), ["kept"]);
    assert!(!other.path.exists());
}

#[test]
fn a_failed_start_names_the_path_and_allows_another() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let error = Recording::start(scratch.join("missing/trace")).unwrap_err();
    assert!(error.to_string().contains("missing"), "{error}");
    let recording = Recording::start(&scratch.path).unwrap();
    instant!("dropping finishes");
    drop(recording);
    assert_eq!(scratch.import().outline(), ["dropping finishes"]);
}

#[test]
fn the_filter_changes_from_any_thread() {
    let emit = || {
        instant!(cat: "app", "app");
        instant!(cat: "app::poll", "poll");
        instant!(cat: String::from("gpu"), "gpu");
    };
    let trace = recorded(|recording| {
        let handle = recording.handle();
        for filter in ["app,-app::poll", "gpu", "-app"] {
            on_thread("other", || handle.set_filter(filter)).unwrap();
            emit();
        }
        assert!(handle.set_filter("app=debug").unwrap_err().to_string().contains("for example"));
        emit();
    });
    assert_eq!(trace.outline(), ["app", "gpu", "gpu", "gpu"]);
}

#[test]
fn a_handle_does_not_reach_the_next_recording() {
    let mut old = None;
    recorded(|recording| old = Some(recording.handle()));
    let trace = recorded(|_| {
        let old = old.unwrap();
        old.set_filter("-*").unwrap();
        old.flush().unwrap();
        instant!("kept");
    });
    assert_eq!(trace.outline(), ["kept"]);
}

#[test]
fn the_environment_gives_the_path_and_the_filter() {
    let program = program(|_| {
        let recording = Recording::from_env().unwrap();
        instant!(cat: "pid", std::process::id().to_string());
        instant!(cat: "other", "hidden");
        recording.finish().unwrap();
    });
    let scratch = Scratch::new();
    run(program.with("").current_dir(&scratch.dir).env_remove("TRACKEVENT"));
    assert_eq!(scratch.files(), [""; 0].map(std::path::PathBuf::from));

    run(program
        .with("")
        .env("TRACKEVENT", scratch.join("%p.trace"))
        .env("TRACKEVENT_FILTER", "pid"));
    let [file] = &*scratch.files() else { panic!("expected one file") };
    let pid = file.file_stem().unwrap().to_str().unwrap();
    assert_eq!(crate::support::Imported::file(file).outline(), [pid]);
}
