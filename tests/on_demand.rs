//! `layer().on_demand()`. It has a process to itself, since it watches whether anything records.

mod support;

use std::cell::Cell;
use support::{Scratch, on_thread};
use tracing_subscriber::prelude::*;
use trackevent::Recording;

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
