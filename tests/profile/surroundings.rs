//! A program that profiles itself in a sandbox, where clocks, ids and CPUs are not as they seem.

use crate::ordinary_user::{Home, assert_near, numbers};
use crate::support::program;
use crate::{MS, in_state, samples_under, spin};
use trackevent::*;

/// The nanoseconds that the calling thread has run, and has waited for a CPU.
fn kernels_counts() -> [i64; 2] {
    // This brings the first of them up to date.
    std::thread::yield_now();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    [0, 1].map(|at| counts.split(' ').nth(at).unwrap().parse().unwrap())
}

fn move_to_any_cpu_but_the_first() {
    // SAFETY: any bytes are a set, and the call gets its size.
    unsafe {
        let mut cpus: libc::cpu_set_t = std::mem::zeroed();
        (1..libc::CPU_SETSIZE as usize).for_each(|cpu| libc::CPU_SET(cpu, &mut cpus));
        libc::sched_setaffinity(0, size_of_val(&cpus), &cpus);
    }
}

#[test]
#[ignore = "needs perf events and user namespaces: run .ci/system"]
fn states_and_samples_are_right_in_namespaces_and_under_taskset() {
    let program = program(|path| {
        let profile = Profile::new().states().stacks();
        let recording = Recording::builder().profile(profile).start(path).unwrap();
        move_to_any_cpu_but_the_first();
        std::thread::sleep(200 * MS);
        let before = kernels_counts();
        begin!("work");
        while kernels_counts()[0] < before[0] + 150_000_000 {
            spin(10 * MS);
        }
        std::thread::sleep(100 * MS);
        end!();
        let after = kernels_counts();
        println!(" {} {}", after[0] - before[0], after[1] - before[1]);
        assert_eq!(recording.finish().unwrap().warnings(), [""; 0]);
    });
    let home = Home::new();
    // The pid namespace keeps the `/proc` of the one around it.
    let line =
        "taskset -c 0 unshare --user --map-root-user --pid --time --boottime 100000 --fork \"$@\"";
    let [.., ran, waited] = numbers(&mut home.shell_with(line, &program))[..] else { panic!() };
    let trace = home.scratch.import();
    assert_near(in_state(&trace, "work", "Running"), ran, 10);
    assert_near(in_state(&trace, "work", "S"), 100_000_000, 10);
    assert!((in_state(&trace, "work", "R") - waited).abs() <= waited / 10 + 5_000_000);
    assert_near(samples_under(&trace, "profile::spin") * 1_000_000, ran, 15);
    assert_eq!(trace.int("select count(*) from thread where name = 'trackevent'"), 0);
}
