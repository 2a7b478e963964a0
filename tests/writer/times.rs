use crate::imported;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use trackevent::{Clock, now};

#[test]
fn the_default_time_is_now_and_the_first_snapshot_has_the_time_of_day() {
    let (before, wall) = (now(), UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64);
    let mut after = 0;
    let trace = imported(|t| {
        t.instant("", "now").emit()?;
        after = now();
        Ok(())
    });
    assert_eq!(trace.count(&format!("ts between {before} and {after}")), 1);
    let offset = trace
        .int("select clock_value - ts from clock_snapshot where snapshot_id = 0 and clock_id = 1");
    assert!((before as i64 + offset - wall).abs() < 1_000_000_000);
}

#[test]
fn the_systems_other_clocks_convert_with_exact_lengths() {
    let length = Duration::from_nanos(1_234_567);
    let (before, instant, wall, after) = (now(), Instant::now(), SystemTime::now(), now());
    let trace = imported(|t| {
        t.slice("", "instant", instant..instant + length).emit()?;
        std::thread::sleep(Duration::from_millis(30));
        t.slice("", "next", instant + length..instant + 2 * length).emit()?;
        t.slice("", "wall", wall..wall + length).emit()
    });
    assert_eq!(trace.count("dur = 1234567"), 3);
    assert_eq!(
        trace.count(&format!("ts between {before} - 20000 and {after} + 20000 and name != 'next'")),
        2
    );
    assert_eq!(trace.int("select max(ts) - min(ts) from slice where name != 'wall'"), 1_234_567);
}

#[cfg(target_os = "linux")]
#[test]
fn monotonic_readings_convert() {
    let mut time = libc::timespec::default();
    let before = now();
    #[allow(unsafe_code)]
    // SAFETY: `time` is valid for the write.
    unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time)
    };
    let after = now();
    let time =
        trackevent::Timestamp::monotonic((time.tv_sec * 1_000_000_000 + time.tv_nsec) as u64);
    let trace = imported(|t| t.instant("", "vblank").at(time).emit());
    assert_eq!(trace.count(&format!("ts between {before} - 20000 and {after} + 20000")), 1);
}

#[test]
fn a_devices_clock_follows_its_sync_points() {
    let mut gpu = Clock::new(u64::MAX - 5_000, 100_000).nanos_per_tick(10.0);
    gpu.sync(u64::MAX - 4_000, 110_100);
    let at = |ticks| gpu.at(u64::MAX - 5_100 + ticks);
    let trace = imported(|t| {
        t.slice("", "before", at(0)..at(100)).emit()?;
        t.slice("", "between", at(100)..at(600)).emit()?;
        t.slice("", "after", at(1_100)..at(1_300)).emit()
    });
    assert_eq!(
        trace.rows("select name, ts, dur from slice order by ts"),
        ["before|99000|1000", "between|100000|5050", "after|110100|2000"]
    );
}
