//! Ten minutes of triggers, rotation and short threads: `cargo test --release --test soak -- --nocapture`.
//!
//! `SOAK_SECONDS` sets another length.
#![cfg(target_os = "linux")]

mod support;

use std::time::{Duration, Instant};
use support::{Imported, Scratch};
use trackevent::*;

const STRETCHES: u32 = 10;

fn request(number: u64) {
    let track = Track::new("connection").id(number);
    let _span = span!(track: &track, format_args!("request {number}"));
    for id in 0..500 {
        scope!("work", id);
    }
    counter!(format_args!("queue {}", number % 50_000), number);
    if number.is_multiple_of(100) {
        trigger("slow request");
    }
}

/// Resident KiB, and open descriptors.
fn usage() -> (usize, usize) {
    let pages = std::fs::read_to_string("/proc/self/statm")
        .unwrap()
        .split(' ')
        .nth(1)
        .unwrap()
        .parse::<usize>();
    (4 * pages.unwrap(), std::fs::read_dir("/proc/self/fd").unwrap().count())
}

#[test]
fn memory_stays_level_and_no_descriptor_leaks() {
    let length =
        Duration::from_secs(std::env::var("SOAK_SECONDS").map_or(600, |it| it.parse().unwrap()));
    let (scratch, before, tenth) = (Scratch::new(), usage(), Duration::from_millis(100));
    let ring = Output::ring(8 << 20)
        .window(5 * tenth, tenth)
        .dump_on_trigger(scratch.join("dump"))
        .dump_limits(5 * tenth, 3);
    let rotating = Output::rotating(scratch.join("rotated"), 4 << 20, 3).rotate_every(10 * tenth);
    let recordings =
        [ring, rotating].map(|it| Recording::builder().concurrent().start(it).unwrap());

    let (mut number, mut peaks) = (0, Vec::new());
    for _ in 0..STRETCHES {
        let (started, mut peak) = (Instant::now(), 0);
        while started.elapsed() < length / STRETCHES {
            std::thread::scope(|threads| {
                (number..number + 4).for_each(|it| _ = threads.spawn(move || request(it)))
            });
            (number, peak) = (number + 4, peak.max(usage().0));
        }
        println!("{number} threads: at most {peak} KiB, {} descriptors", usage().1);
        peaks.push(peak);
    }
    assert_eq!(recordings.map(|it| it.finish().unwrap().dropped_events()), [0; 2]);
    let (early, late) = peaks.split_at(peaks.len() / 2);
    assert!(late.iter().max().unwrap() * 4 <= early.iter().max().unwrap() * 5, "{peaks:?}");
    assert_eq!((usage().1, scratch.files().len()), (before.1, 6));
    assert!(scratch.files().iter().all(|it| Imported::file(it).count("name = 'work'") > 0));
}
