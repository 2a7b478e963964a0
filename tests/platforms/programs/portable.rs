//! Uses a little of everything, and ends as its argument says.

use trackevent::*;

fn work(job: Flow) {
    instant!(flow_end: job, "receive");
    let _span = span!("span");
    for id in 0..2_000 {
        scope!("work", id, text = %id);
        counter!("level", id);
    }
}

#[cfg(target_family = "wasm")]
fn main() {
    assert!(Recording::start(Output::ring(1 << 20)).is_err());
    drop(Recording::from_env());
    assert!(now() <= now());
    drop((Track::current_thread(), Track::current_process(), Clock::new(1_000, now())));
    work(Flow::new());
}

#[cfg(not(target_family = "wasm"))]
fn main() {
    let recording = Recording::from_env().unwrap();
    let start = || {
        let job = Flow::new();
        instant!(flow: job, "send");
        let thread = std::thread::Builder::new().name("a worker with a long name".into());
        thread.spawn(move || work(job)).unwrap()
    };
    [start(), start(), start(), start()].map(|thread| thread.join().unwrap());
    // An exit on Windows kills the recording's thread, which must not be busy with all those events then.
    if cfg!(windows) {
        recording.flush().unwrap();
    }
    // Long enough for a wrong rate of the CPU's counter to show.
    std::thread::sleep(std::time::Duration::from_millis(50));
    begin!("reads the clock");
    println!("{}", clock_of_the_sdk());
    end!();
    match std::env::args().nth(1).unwrap().as_str() {
        "exit" => std::process::exit(0),
        _ => drop(recording.finish().unwrap()),
    }
}

#[cfg(target_os = "linux")]
fn clock_of_the_sdk() -> i128 {
    use std::ffi::{c_int, c_long};
    unsafe extern "C" {
        safe fn clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int;
    }
    const BOOTTIME: c_int = 7;
    let mut time = [0; 2];
    clock_gettime(BOOTTIME, &mut time);
    time[0] as i128 * 1_000_000_000 + time[1] as i128
}

#[cfg(windows)]
fn clock_of_the_sdk() -> i128 {
    unsafe extern "system" {
        safe fn QueryPerformanceCounter(count: &mut i64) -> i32;
        safe fn QueryPerformanceFrequency(per_second: &mut i64) -> i32;
    }
    let (mut count, mut per_second) = (0, 0);
    QueryPerformanceCounter(&mut count);
    QueryPerformanceFrequency(&mut per_second);
    count as i128 * 1_000_000_000 / per_second as i128
}
