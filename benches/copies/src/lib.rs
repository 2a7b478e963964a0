//! The work that is timed. It is in the program, and in each library that the program loads.

use std::hint::black_box;
use trackevent::{Output, Recording, begin, counter, end, instant, scope, span};

/// A name, and a function that does the work so many times.
type Case = (&'static str, fn(u64));

pub const CASES: [Case; 8] = [
    ("Scope", |times| {
        repeat(times, |_| {
            scope!("work");
        })
    }),
    ("Scope with three annotations", |times| {
        repeat(times, |index| {
            scope!("work", index, is_odd = index % 2 == 1, text = "sixteen bytes ok");
        })
    }),
    ("Scope with a name chosen at run time", |times| {
        repeat(times, |_| {
            scope!(black_box("work"));
        })
    }),
    ("Scope with a formatted annotation", |times| {
        repeat(times, |index| {
            scope!("work", index = %index);
        })
    }),
    ("`instant!`", |times| repeat(times, |_| instant!("work"))),
    ("`begin!` and `end!`", |times| {
        repeat(times, |_| {
            begin!("work");
            end!();
        })
    }),
    ("`counter!`", |times| repeat(times, |index| counter!("depth", index))),
    ("`span!`", |times| repeat(times, |_| span!("work").end())),
];

fn repeat(times: u64, work: impl Fn(u64)) {
    (0..times).for_each(work);
}

#[unsafe(no_mangle)]
pub extern "C" fn run_case(case: usize, times: u64) {
    CASES[case].1(times);
}

#[unsafe(no_mangle)]
pub extern "C" fn start_recording() {
    std::mem::forget(Recording::start(Output::writer(std::io::sink())).unwrap());
}
