//! trackevent's macros, outputs and writer.

use crate::harness::{Case, Run, TEXT, case, hold_to_one_core};
use std::hint::black_box;
use std::task::{Context, Poll, Waker};
use trackevent::{
    Counter, Flow, Output, Recording, TraceWriter, Traced, Track, begin, counter, end, instant,
    scope, span,
};

const SITES: [fn(); 16] = include!(concat!(env!("OUT_DIR"), "/sites.rs"));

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
        case("off: filtered out", 0, |run| {
            let _recording = Recording::builder().filter("other").start(run.path()).unwrap();
            run.time(|_| empty_scope());
        })
        .times(200_000_000),
        case("other: begin! and end!", 2, |run| {
            record(run, run.path().into(), |_| {
                begin!("work");
                end!();
            });
        }),
        case("other: next!", 2, |run| {
            recording(run.path().into(), || {
                begin!("work");
                run.time(|_| trackevent::next!("work"));
                end!();
            });
        }),
        case("other: two calls of now()", 0, |run| {
            run.time(|_| _ = black_box(trackevent::now()..trackevent::now()))
        }),
        case("other: attribute", 2, |run| record(run, run.path().into(), |_| attributed())),
        case("other: span!", 2, |run| record(run, run.path().into(), |_| empty_span())),
        case("other: slice!", 2, |run| {
            record(run, run.path().into(), |_| {
                trackevent::slice!("work", trackevent::now()..trackevent::now())
            });
        }),
        case("other: slice! with given times", 2, |run| {
            record(run, run.path().into(), |index| {
                trackevent::slice!("work", index * 100..index * 100 + 50)
            });
        }),
        case("other: named track", 2, |run| {
            let track = Track::new("queue");
            record(run, run.path().into(), |_| {
                scope!(track: &track, "work");
            });
        }),
        case("other: flow", 2, |run| {
            record(run, run.path().into(), |index| {
                scope!(flow: Flow::from_id(index), "work");
            });
        }),
        case("other: chosen name", 2, |run| {
            record(run, run.path().into(), |_| {
                scope!(black_box("work"));
            });
        }),
        case("other: Counter", 1, |run| {
            let depth = Counter::new("depth");
            record(run, run.path().into(), |index| counter!(&depth, index));
        }),
        case("sites: 64", 128, |run| record(run, run.path().into(), |_| SITES[0]())).times(16_000),
        case("sites: 1,024", 2_048, |run| {
            record(run, run.path().into(), |_| SITES.iter().for_each(|sites| sites()))
        })
        .times(1_000)
        .warm_up(10),
        case("recordings: two", 4, |run| {
            let _other =
                Recording::builder().concurrent().start(run.path().with_extension("2")).unwrap();
            scopes(run, run.path().into());
        }),
        case("recordings: one stalled", 2, |run| {
            let (_unread, pipe) = std::io::pipe().unwrap();
            let stalled =
                Recording::builder().concurrent().start(Output::writer(pipe).never_block());
            scopes(run, run.path().into());
            // Closing the pipe first spares the wait for it.
            drop((_unread, stalled));
        }),
        case("spans: one thread", 0, |run| {
            record(run, Output::writer(std::io::sink()), |_| empty_span())
        }),
        case("spans: two threads", 0, |run| {
            two_threads(run, Output::writer(std::io::sink()), empty_span)
        }),
        case("scale: one core", 2, |run| {
            hold_to_one_core();
            scopes(run, run.path().into());
        }),
        case("other: traced poll", 2, |run| {
            let mut task = std::pin::pin!(std::future::pending::<()>().traced("work"));
            record(run, run.path().into(), |_| {
                _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            });
        }),
        case("other: wake and poll", 3, |run| {
            let waker = std::cell::Cell::new(None);
            let waits = std::future::poll_fn(|context| {
                waker.set(Some(context.waker().clone()));
                Poll::<()>::Pending
            });
            let mut task = std::pin::pin!(waits.traced("work"));
            record(run, run.path().into(), |_| {
                if let Some(waker) = waker.take() {
                    waker.wake();
                }
                _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            });
        }),
        case("scale: 10 million events", 2, |run| scopes(run, run.path().into())).times(5_000_000),
        case("scale: 100 million events", 2, |run| scopes(run, run.path().into()))
            .times(50_000_000),
        case("scale: two threads", 4, |run| two_threads(run, run.path().into(), empty_scope))
            .times(5_000_000),
        case("scale: one thread, no disk", 0, |run| scopes(run, Output::writer(std::io::sink())))
            .times(5_000_000),
        case("scale: two threads, no disk", 0, |run| {
            two_threads(run, Output::writer(std::io::sink()), empty_scope)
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
            run.time(|_| {
                trace.begin(black_box("bench"), black_box("work")).emit().unwrap();
                trace.end().emit().unwrap();
            });
            trace.finish().unwrap();
        }),
        case("writer: with given times", 2, |run| {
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
pub fn empty_scope() {
    scope!("work");
}

#[trackevent::trace]
#[inline(always)]
fn attributed() {}

#[inline(always)]
fn empty_span() {
    span!("work").end();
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
    recording(output, || run.time(work));
}

pub fn recording(output: Output, work: impl FnOnce()) {
    let recording = Recording::start(output).unwrap();
    work();
    assert_eq!(recording.finish().unwrap().dropped_events(), 0);
}

fn two_threads(run: &mut Run, output: Output, work: impl Fn() + Sync) {
    let count = run.iterations + run.warm_up;
    recording(output, || {
        std::thread::scope(|threads| {
            threads.spawn(|| (0..count).for_each(|_| work()));
            run.time(|_| work());
        })
    });
}
