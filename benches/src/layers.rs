//! `tracing` layers, each with fields on.

use crate::harness::{Case, Run, TEXT, case};
use std::hint::black_box;
use tracing::subscriber::set_global_default;
use tracing_perfetto_file::{PerfettoLayer, SpanMode};
use tracing_subscriber::{Layer, Registry, layer::SubscriberExt};

pub fn cases() -> Vec<Case> {
    vec![
        case("tracing span: empty layer", 0, |run| empty(run, span)),
        case("tracing span: trackevent", 2, |run| ours(run, trackevent::layer(), span)),
        case("tracing span: tracing-perfetto-file", 2, |run| {
            peer(run, SpanMode::ThreadTracks, span)
        }),
        case("tracing life: trackevent", 4, |run| {
            ours(run, trackevent::layer().with_lifetimes(), span)
        }),
        case("tracing life: tracing-perfetto-file", 4, |run| peer(run, SpanMode::Both, span)),
        case("tracing event: empty layer", 0, |run| empty(run, event)),
        case("tracing event: trackevent", 1, |run| ours(run, trackevent::layer(), event)),
        case("tracing event: tracing-perfetto-file", 1, |run| {
            peer(run, SpanMode::ThreadTracks, event)
        }),
        case("tracing off: on demand", 0, |run| {
            set_global_default(Registry::default().with(trackevent::layer().on_demand())).unwrap();
            run.time(span);
        })
        .times(20_000_000),
        case("tracing off: always", 0, |run| {
            set_global_default(Registry::default().with(trackevent::layer())).unwrap();
            run.time(span);
        }),
        case("scope: tracing-perfetto-file", 2, |run| {
            peer_spans(run, |_| drop(tracing::info_span!("work").entered()));
        }),
    ]
}

fn span(index: u64) {
    let _entered = tracing::info_span!(
        "work",
        index = index as i64,
        even = index.is_multiple_of(2),
        text = black_box(TEXT)
    )
    .entered();
}

fn event(index: u64) {
    tracing::info!(
        index = index as i64,
        even = index.is_multiple_of(2),
        text = black_box(TEXT),
        "work"
    );
}

fn empty(run: &mut Run, work: impl FnMut(u64)) {
    struct Empty;
    impl Layer<Registry> for Empty {}
    set_global_default(Registry::default().with(Empty)).unwrap();
    run.time(work);
}

fn ours(run: &mut Run, layer: trackevent::Layer, work: impl FnMut(u64)) {
    set_global_default(Registry::default().with(layer)).unwrap();
    crate::ours::record(run, run.path().into(), work);
}

pub fn peer_spans(run: &mut Run, work: impl FnMut(u64)) {
    peer(run, SpanMode::ThreadTracks, work);
}

fn peer(run: &mut Run, mode: SpanMode, work: impl FnMut(u64)) {
    let file = std::fs::File::create(run.path()).unwrap();
    let (layer, guard) =
        PerfettoLayer::builder(file).span_mode(mode).with_debug_annotations().build();
    set_global_default(Registry::default().with(layer)).unwrap();
    run.time(work);
    guard.flush().unwrap();
}
