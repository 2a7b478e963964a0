//! `layer().on_demand()`. It has a process to itself, since it watches whether anything records.

mod support;

use std::cell::Cell;
use support::{Scratch, on_thread, program, run};
use tracing_subscriber::{filter::LevelFilter, prelude::*};
use trackevent::{Output, Recording};

#[test]
fn nothing_is_evaluated_until_a_recording_wants_it() {
    let _default =
        tracing_subscriber::registry().with(trackevent::layer().on_demand()).set_default();
    let evaluated = Cell::new(0);
    let work = || {
        let value = || evaluated.replace(evaluated.get() + 1);
        let _span = tracing::trace_span!("span", value = value()).entered();
        tracing::trace!(value = value(), "event");
        tracing::trace!(target: "noisy", value = value(), "unwanted");
        log::info!("bridged");
    };
    for round in 0..2 {
        work();
        assert_eq!(evaluated.get(), 2 * round);
        // A thread that lacks the subscriber must not switch its call sites off.
        let scratch = Scratch::new();
        let recording =
            on_thread("other", || Recording::builder().filter("-noisy").start(&scratch.path));
        work();
        recording.unwrap().finish().unwrap();
        assert_eq!(scratch.import().outline(), ["span", " event", " bridged"]);
    }
}

#[test]
fn the_log_crates_level_is_raised_only_while_something_records() {
    let child = program(|path| {
        let warnings = tracing_subscriber::fmt::layer().with_filter(LevelFilter::WARN);
        tracing_subscriber::registry().with(warnings).with(trackevent::layer().on_demand()).init();
        assert_eq!(log::max_level(), log::LevelFilter::Warn);
        let recording = Recording::start(path).unwrap();
        log::trace!("bridged");
        recording.finish().unwrap();
        assert_eq!(log::max_level(), log::LevelFilter::Warn);

        // A level that the program has chosen stays.
        log::set_max_level(log::LevelFilter::Error);
        let _recording = Recording::start(Output::writer(std::io::sink())).unwrap();
        assert_eq!(log::max_level(), log::LevelFilter::Error);
    });
    let scratch = Scratch::new();
    run(&mut child.with(&scratch.path));
    assert_eq!(scratch.import().outline(), ["bridged"]);
}

#[test]
fn the_level_of_a_logger_that_is_no_bridge_is_left_alone() {
    struct Silent;
    impl log::Log for Silent {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, _: &log::Record<'_>) {}
        fn flush(&self) {}
    }
    let child = program(|path| {
        log::set_logger(&Silent).unwrap();
        let subscriber = tracing_subscriber::registry().with(trackevent::layer().on_demand());
        tracing::subscriber::set_global_default(subscriber).unwrap();
        let _recording = Recording::start(path).unwrap();
        assert_eq!(log::max_level(), log::LevelFilter::Off);
    });
    run(&mut child.with(&Scratch::new().path));
}
