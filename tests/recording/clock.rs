//! The real clock. The unit tests feed its arithmetic skew and jumps.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use trackevent::now;

#[test]
#[cfg(target_os = "linux")]
fn the_clock_stays_with_boottime() {
    fn boot_time() -> u64 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        #[expect(unsafe_code)]
        // SAFETY: the pointer is to a live `timespec`.
        unsafe {
            libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time)
        };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }
    let seconds = std::env::var("CLOCK_TEST_SECONDS").map_or(2, |it| it.parse().unwrap());
    let (started, mut worst) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_secs(seconds) {
        let (before, ours, after) = (boot_time(), now(), boot_time());
        worst = worst.max(before.saturating_sub(ours)).max(ours.saturating_sub(after));
        std::thread::sleep(Duration::from_micros(200));
    }
    println!("at most {worst} ns from BOOTTIME");
    assert!(worst < 20_000);
}

#[test]
fn a_reading_is_later_than_one_seen_from_another_thread() {
    let (latest, started) = (AtomicU64::new(0), Instant::now());
    std::thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| {
                while started.elapsed() < Duration::from_millis(500) {
                    let (seen, ours) = (latest.load(SeqCst), now());
                    assert!(ours >= seen, "{} ns behind", seen - ours);
                    latest.store(ours, SeqCst);
                }
            });
        }
    });
}
