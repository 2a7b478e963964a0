//! Times for C, which are all nanoseconds on the trace's clock. One that the trace cannot hold is
//! `u64::MAX`, and an event at that time is dropped and counted.

use crate::boundary::guarded;
use std::sync::{Mutex, MutexGuard, PoisonError};
use trackevent::__c::nanos;
use trackevent::Timestamp;

pub struct Clock(Mutex<trackevent::Clock>);

impl Clock {
    fn lock(&self) -> MutexGuard<'_, trackevent::Clock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_now() -> u64 {
    guarded(trackevent::now)
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_from_monotonic(monotonic: u64) -> u64 {
    guarded(|| nanos(Timestamp::monotonic(monotonic)))
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_clock_new(
    ticks: u64,
    time: u64,
    nanos_per_tick: f64,
    counter_bits: u32,
) -> Option<Box<Clock>> {
    guarded(|| {
        let clock = trackevent::Clock::new(ticks, time).nanos_per_tick(nanos_per_tick);
        let clock = if counter_bits == 0 { clock } else { clock.counter_bits(counter_bits) };
        Some(Box::new(Clock(Mutex::new(clock))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_clock_sync(device: Option<&Clock>, ticks: u64, time: u64) {
    guarded(|| device.map(|device| device.lock().sync(ticks, time)));
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_clock_at(device: Option<&Clock>, ticks: u64) -> u64 {
    guarded(|| device.map(|device| nanos(device.lock().at(ticks)))).unwrap_or(u64::MAX)
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_clock_free(device: Option<Box<Clock>>) {
    guarded(|| drop(device));
}
