//! The system calls of Windows.

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetCurrentThreadId() -> u32;
    safe fn QueryPerformanceCounter(count: &mut i64) -> i32;
    safe fn QueryPerformanceFrequency(per_second: &mut i64) -> i32;
    safe fn GetThreadTimes(
        thread: isize,
        created: &mut u64,
        ended: &mut u64,
        kernel: &mut u64,
        user: &mut u64,
    ) -> i32;
    safe fn GetProcessTimes(
        process: isize,
        created: &mut u64,
        ended: &mut u64,
        kernel: &mut u64,
        user: &mut u64,
    ) -> i32;
}

/// The performance counter, which is also the clock of Perfetto's SDK.
pub fn boot_time() -> u64 {
    const BILLION: i64 = 1_000_000_000;
    let (mut count, mut per_second) = (0, 1);
    QueryPerformanceCounter(&mut count);
    QueryPerformanceFrequency(&mut per_second);
    (count / per_second * BILLION + count % per_second * BILLION / per_second) as u64
}

/// Windows counts this in ticks of its scheduler, which are usually 15.6 ms.
#[cfg(has_meter)]
pub fn thread_cpu_time() -> u64 {
    const CURRENT_THREAD: isize = -2;
    let (mut kernel, mut user) = (0, 0);
    GetThreadTimes(CURRENT_THREAD, &mut 0, &mut 0, &mut kernel, &mut user);
    100 * (kernel + user)
}

/// When this process was created, in units of 100 ns.
pub fn process_start() -> Option<u64> {
    const CURRENT_PROCESS: isize = -1;
    let mut created = 0;
    (GetProcessTimes(CURRENT_PROCESS, &mut created, &mut 0, &mut 0, &mut 0) != 0).then_some(created)
}

pub fn thread_id() -> u32 {
    GetCurrentThreadId()
}

/// See the version for Unix.
pub fn thread_name() -> (String, bool) {
    (String::new(), true)
}

pub fn in_forked_child(_handler: extern "C" fn()) {}
