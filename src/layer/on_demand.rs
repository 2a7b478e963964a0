//! Keeps `tracing`'s call sites off while no recording wants them.

use super::callsites::Callsite;
use super::log_level;
use crate::recording::emit;
use tracing_core::subscriber::{Interest, NoSubscriber};
use tracing_core::{Dispatch, LevelFilter, Metadata};
use tracing_subscriber::layer::{Context, Filter};

pub struct WhileRecording;

impl WhileRecording {
    pub fn new() -> Self {
        // Another copy of the library may call the listener, and `tracing` may then wait for the loader.
        crate::os::stay_loaded();
        emit::LISTENER.get_or_init(|| ask_call_sites_again);
        Self
    }
}

impl<S> Filter<S> for WhileRecording {
    fn enabled(&self, _: &Metadata<'_>, _: &Context<'_, S>) -> bool {
        !emit::running().is_empty()
    }

    fn callsite_enabled(&self, metadata: &'static Metadata<'static>) -> Interest {
        if Callsite::of(metadata).is_wanted() { Interest::always() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(if emit::running().is_empty() { LevelFilter::OFF } else { LevelFilter::TRACE })
    }
}

/// Runs after each change to the recordings or their filters.
fn ask_call_sites_again() {
    let level_before = LevelFilter::current();
    // While `tracing` knows only one subscriber, it asks the calling thread's. This thread may not have
    // it, and every call site would go off. Once it has known two, it asks all that live.
    drop(Dispatch::new(NoSubscriber::new()));
    // An answer that a later change has overtaken must not be the last one stored.
    loop {
        let running = emit::running();
        if running.is_empty() {
            log_level::restore();
        } else {
            log_level::raise(level_before);
        }
        tracing_core::callsite::rebuild_interest_cache();
        if running == emit::running() {
            return;
        }
    }
}
