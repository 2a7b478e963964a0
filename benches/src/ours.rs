//! trackevent's macros, outputs and writer.

use crate::harness::{Case, Run, TEXT, WARM_UP, case};
use std::hint::black_box;
use std::task::{Context, Waker};
use trackevent::{
    Output, Recording, TraceWriter, Traced, begin, counter, end, instant, scope, span,
};

pub fn cases() -> Vec<Case> {
    vec![
        case("scope: trackevent", 2, |run| scopes(run, run.path().into())),
        case("arguments: trackevent", 2, |run| record(run, run.path().into(), annotated_scope)),
        case("arguments: trackevent, no disk", 0, |run| {
            record(run, Output::writer(std::io::sink()), annotated_scope)
        }),
        case("instant: trackevent", 1, |run| record(run, run.path().into(), |_| instant!("work"))),
        case("counter: trackevent", 1, |run| {
            record(run, run.path().into(), |index| counter!("depth", index))
        }),
        case("formatted: trackevent", 2, |run| {
            record(run, run.path().into(), |index| {
                scope!(format_args!("stage {}", index % 100));
            });
        }),
        case("off: trackevent", 0, |run| run.time(|_| empty_scope())).times(200_000_000),
        case("other: begin! and end!", 2, |run| {
            record(run, run.path().into(), |_| {
                begin!("work");
                end!();
            });
        }),
        case("other: span!", 2, |run| record(run, run.path().into(), |_| span!("work").end())),
        case("other: slice!", 2, |run| {
            record(run, run.path().into(), |index| {
                trackevent::slice!("work", index * 100..index * 100 + 50)
            });
        }),
        case("other: traced poll", 2, |run| {
            let mut task = std::pin::pin!(std::future::pending::<()>().traced("work"));
            record(run, run.path().into(), |_| {
                _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            });
        }),
        case("scale: 10 million events", 2, |run| scopes(run, run.path().into())).times(5_000_000),
        case("scale: 100 million events", 2, |run| scopes(run, run.path().into()))
            .times(50_000_000),
        case("scale: two threads", 4, |run| two_threads(run, run.path().into())).times(5_000_000),
        case("scale: one thread, no disk", 0, |run| scopes(run, Output::writer(std::io::sink())))
            .times(5_000_000),
        case("scale: two threads, no disk", 0, |run| {
            two_threads(run, Output::writer(std::io::sink()))
        })
        .times(5_000_000),
        #[cfg(unix)]
        case("output: durable", 2, |run| scopes(run, Output::durable(run.path()))),
        case("output: ring", 0, |run| scopes(run, Output::ring(4 << 20))),
        case("output: rotating", 2, |run| scopes(run, Output::rotating(run.path(), 4 << 20, 100))),
        case("output: compressed", 2, |run| scopes(run, Output::file(run.path()).compressed())),
        case("output: summary", 0, |run| scopes(run, Output::summary().quiet())),
        case("output: never-block", 0, |run| {
            // It may drop events, so it is measured over a burst that its buffers can hold.
            scopes(run, Output::file(run.path()).never_block());
        })
        .times(12_000),
        case("busy: file", 2, |run| busy_scopes(run, run.path().into())),
        case("busy: compressed", 2, |run| busy_scopes(run, Output::file(run.path()).compressed())),
        case("busy: summary", 0, |run| busy_scopes(run, Output::summary().quiet())),
        case("writer: trackevent", 2, |run| {
            let mut trace = TraceWriter::create(run.path()).unwrap();
            run.time(|index| {
                trace
                    .begin(black_box("bench"), black_box("work"))
                    .at(index * 2_000)
                    .emit()
                    .unwrap();
                trace.end().at(index * 2_000 + 1_000).emit().unwrap();
            });
            trace.finish().unwrap();
        }),
    ]
}

#[inline(always)]
fn empty_scope() {
    scope!("work");
}

#[inline(always)]
fn annotated_scope(index: u64) {
    scope!("work", index = index as i64, even = index.is_multiple_of(2), text = black_box(TEXT));
}

fn scopes(run: &mut Run, output: Output) {
    record(run, output, |_| empty_scope());
}

/// Scopes around work of random length, so that the output's thread can keep up.
fn busy_scopes(run: &mut Run, output: Output) {
    let mut random = fastrand::Rng::with_seed(1);
    record(run, output, |index| {
        scope!("work");
        black_box((0..random.u32(..512)).fold(index, |mix, _| mix.wrapping_mul(mix) ^ index));
    });
}

pub fn record(run: &mut Run, output: Output, work: impl FnMut(u64)) {
    let recording = Recording::start(output).unwrap();
    run.time(work);
    assert_eq!(recording.finish().unwrap().dropped_events(), 0);
}

fn two_threads(run: &mut Run, output: Output) {
    let (recording, count) = (Recording::start(output).unwrap(), run.iterations + WARM_UP);
    std::thread::scope(|threads| {
        threads.spawn(|| (0..count).for_each(|_| empty_scope()));
        run.time(|_| empty_scope());
    });
    assert_eq!(recording.finish().unwrap().dropped_events(), 0);
}
