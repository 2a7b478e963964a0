//! Eight threads that contend for four seconds, with timeouts and wakes that race each other.

use std::sync::{Condvar, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

static LOCK: Mutex<()> = Mutex::new(());
static QUEUE: Mutex<()> = Mutex::new(());
static HAS_WORK: Condvar = Condvar::new();

fn spin(time: Duration) {
    let started = Instant::now();
    while started.elapsed() < time {}
}

fn contend(time: Duration) {
    let locked = LOCK.lock();
    spin(time);
    drop(locked);
    sleep(time / 2);
    if time.as_micros() % 3 == 0 {
        HAS_WORK.notify_one();
    }
}

fn consume(_: Duration) {
    drop(HAS_WORK.wait_timeout(QUEUE.lock().unwrap(), Duration::from_millis(30)));
}

fn produce(time: Duration) {
    spin(3 * time);
    sleep(time);
    HAS_WORK.notify_one();
}

fn main() {
    let steps = [contend, contend, contend, contend, consume, consume, consume, produce];
    let end = Instant::now() + Duration::from_secs(4);
    thread::scope(|threads| {
        for (mut random, step) in (1_u64..).zip(steps) {
            threads.spawn(move || {
                while Instant::now() < end {
                    random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                    step(Duration::from_micros((random >> 40) % 4_000));
                }
            });
        }
    });
}
