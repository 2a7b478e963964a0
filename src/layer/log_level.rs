//! Raises the `log` crate's highest level while a recording runs.
//!
//! `tracing_subscriber`'s `init` sets that level once, to what the subscriber wants at the time. With
//! `on_demand` that is little or nothing, so `log::trace!` stays as cheap as it was. But a recording
//! would then never hear of those records.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::subscriber::Interest;
use tracing_core::{Dispatch, Event, LevelFilter, Metadata, Subscriber, dispatcher};

/// The place in `log::LevelFilter::iter` of the level before we raised it, or else `NOT_RAISED`.
static RAISED_FROM: AtomicUsize = AtomicUsize::new(NOT_RAISED);
const NOT_RAISED: usize = usize::MAX;

/// `idle` is what `tracing` wanted before the recording. If `log` has another level, the program has
/// chosen that itself. So has one whose logger is not the bridge to `tracing`.
pub fn raise(idle: LevelFilter) {
    let level = log::max_level();
    let follows_tracing = level.as_str().eq_ignore_ascii_case(&idle.to_string());
    if level < log::LevelFilter::Trace && follows_tracing && is_bridged() {
        RAISED_FROM.store(level as usize, Relaxed);
        log::set_max_level(log::LevelFilter::Trace);
    }
}

pub fn restore() {
    let before = log::LevelFilter::iter().nth(RAISED_FROM.swap(NOT_RAISED, Relaxed));
    if let Some(level) = before.filter(|_| log::max_level() == log::LevelFilter::Trace) {
        log::set_max_level(level);
    }
}

/// Whether a question to the logger reaches this thread's subscriber.
fn is_bridged() -> bool {
    let probe = Dispatch::new(Probe::default());
    let record = log::Metadata::builder().level(log::Level::Error).target("trackevent").build();
    dispatcher::with_default(&probe, || log::logger().enabled(&record));
    probe.downcast_ref::<Probe>().is_some_and(|probe| probe.was_asked.load(Relaxed))
}

/// A subscriber that wants nothing.
#[derive(Default)]
struct Probe {
    was_asked: AtomicBool,
}

impl Subscriber for Probe {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        self.was_asked.store(true, Relaxed);
        false
    }

    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::never()
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
