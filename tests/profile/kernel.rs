//! Thread states and sampled stacks.

use crate::support::{Imported, Scratch, on_thread, program, run, turn};
use crate::{MS, in_state, profiled, samples_under, spin};
use std::sync::Barrier;
use trackevent::read::Summary;
use trackevent::*;

fn states_of(trace: &Imported, thread: &str) -> Vec<String> {
    trace.rows(&format!("select state from thread_state join thread using (utid) where name = '{thread}' and upid is not null group by state"))
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn states_cover_old_new_and_silent_threads_but_no_child_process() {
    let step = Barrier::new(2);
    let (trace, _) = std::thread::scope(|threads| {
        let old = std::thread::Builder::new().name("old".into()).spawn_scoped(threads, || {
            step.wait();
            on_thread("child of old", || std::thread::sleep(10 * MS));
        });
        profiled(Profile::new().states(), |_| {
            std::thread::sleep(100 * MS);
            step.wait();
            old.unwrap().join().unwrap();
            run(std::process::Command::new("sleep").arg("0.01"));
        })
    });
    for thread in ["old", "child of old"] {
        assert!(
            ["Running", "S", "Z"]
                .iter()
                .all(|it| states_of(&trace, thread).contains(&it.to_string())),
            "{thread}"
        );
    }
    assert_eq!(trace.int("select count(*) from thread where name = 'sleep'"), 0);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn the_summary_agrees_with_perfetto_for_every_output() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let outputs = [
        Output::file(scratch.join("a")).with_summary().quiet(),
        Output::durable(scratch.join("b")).with_summary().quiet(),
    ];
    let recordings = outputs.map(|it| {
        Recording::builder().concurrent().profile(Profile::new().states()).start(it).unwrap()
    });
    std::thread::sleep(100 * MS);
    std::thread::scope(|threads| {
        for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| {
                for _ in 0..10 {
                    scope!("work");
                    spin(10 * MS);
                    std::thread::sleep(MS);
                }
            });
        }
    });
    for (report, path) in recordings.map(|it| it.finish().unwrap()).iter().zip(scratch.files()) {
        let expected = ["Running", "S", "R"]
            .map(|state| in_state(&Imported::file(&path), "work", state) as u128);
        assert!(expected.iter().all(|&nanos| nanos > 0));
        for summary in [report.summary().unwrap(), &Summary::open(&path).unwrap()] {
            let row = summary.get("work").unwrap();
            assert_eq!(
                [row.running(), row.sleeping(), row.preempted()].map(|it| it.unwrap().as_nanos()),
                expected
            );
            assert_eq!(expected.iter().sum::<u128>(), row.total().as_nanos());
        }
    }
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_late_file_has_its_stacks_and_the_state_of_a_sleeping_thread() {
    let (_turn, ring, rotated, step) = (turn(), Scratch::new(), Scratch::new(), Barrier::new(2));
    let outputs = [
        Output::ring(256 << 10).dump_on_finish(&ring.path),
        Output::rotating(&rotated.path, 256 << 10, 2),
    ];
    let recordings = outputs
        .map(|it| Recording::builder().concurrent().profile(Profile::all()).start(it).unwrap());
    std::thread::scope(|threads| {
        let _ =
            std::thread::Builder::new().name("asleep".into()).spawn_scoped(threads, || step.wait());
        for _ in 0..100 {
            spin(5 * MS);
            (0..500).for_each(|id| instant!("filler", id));
        }
        drop(recordings);
        step.wait();
    });
    for trace in [&ring.files()[0], &rotated.files()[0]].map(|it| Imported::file(it)) {
        assert_eq!(states_of(&trace, "asleep"), ["S"]);
        assert!(samples_under(&trace, "profile::spin") > 10);
    }
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn stacks_pass_through_a_library_that_is_loaded_later_and_hold_no_data() {
    let scratch = Scratch::new();
    std::fs::write(
        scratch.join("late.c"),
        "void call_twice(void (*call)(void)) { call(); call(); }",
    )
    .unwrap();
    run(std::process::Command::new("cc")
        .args(["-shared", "-O2", "-o", "late.so", "late.c"])
        .current_dir(scratch.dir.path()));
    extern "C" fn work() {
        let secret = std::hint::black_box(b"secret!!".map(|it| it.to_ascii_uppercase()));
        spin(100 * MS);
        std::hint::black_box(&secret);
    }
    let (trace, file) = profiled(Profile::new().stacks(), |_| {
        spin(50 * MS);
        let path =
            std::ffi::CString::new(scratch.join("late.so").into_os_string().into_encoded_bytes())
                .unwrap();
        // SAFETY: the names end in zeros, and the function has this type.
        unsafe {
            let function =
                libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_NOW), c"call_twice".as_ptr());
            std::mem::transmute::<*mut libc::c_void, extern "C" fn(extern "C" fn())>(function)(
                work,
            );
        }
    });
    assert!(samples_under(&trace, "call_twice") > 10);
    assert!(samples_under(&trace, "profile::profiled") > samples_under(&trace, "call_twice"));
    assert!(!file.bytes().windows(8).any(|it| it == b"SECRET!!"));
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn many_threads_take_none_of_the_programs_descriptors() {
    const THREADS: usize = 300;
    let program = program(|path| {
        // SAFETY: the pointer is to a live value.
        unsafe {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 256, rlim_max: 256 })
        };
        let (step, descriptors) =
            (Barrier::new(THREADS + 1), || std::fs::read_dir("/proc/self/fd").unwrap().count());
        let before = descriptors();
        std::thread::scope(|threads| {
            (0..THREADS).for_each(|_| {
                _ = std::thread::Builder::new()
                    .name("many".into())
                    .spawn_scoped(threads, || step.wait())
            });
            let recording =
                Recording::builder().profile(Profile::new().states()).start(path).unwrap();
            std::thread::sleep(2_000 * MS);
            assert!(descriptors() <= before + 3);
            step.wait();
            std::thread::sleep(200 * MS);
            assert_eq!(recording.finish().unwrap().warnings(), [""; 0]);
        });
    });
    let scratch = Scratch::new();
    run(&mut program.with(&scratch.path));
    let ran = "select count(distinct utid) from thread_state join thread using (utid) where name = 'many' and state = 'Running'";
    assert_eq!(scratch.import().int(ran), THREADS as i64);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn what_the_kernel_loses_is_counted_and_marked() {
    let (_turn, sink) = (turn(), crate::support::TestSink::new());
    let recording = Recording::builder()
        .profile(Profile::new().states())
        .start(Output::writer(sink.clone()))
        .unwrap();
    sink.stall(true);
    let ((ask, asked), started) = (std::sync::mpsc::sync_channel(0), std::time::Instant::now());
    std::thread::scope(|threads| {
        threads.spawn(move || asked.iter().count());
        let switches = || {
            std::fs::read_to_string("/proc/thread-self/status")
                .unwrap()
                .split("voluntary_ctxt_switches:")
                .nth(1)
                .unwrap()
                .split_whitespace()
                .next()
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        while switches() < 300_000 && started.elapsed().as_secs() < 100 {
            (0..1_000).for_each(|_| ask.send(()).unwrap());
        }
        drop(ask);
    });
    sink.stall(false);
    recording.flush().unwrap();
    on_thread("on any CPU", || spin(50 * MS));
    let dropped = recording.finish().unwrap().dropped_events() as i64;
    let trace = Imported::lenient(&sink.bytes());
    assert!(dropped > 0 && trace.count("name = 'dropped profile records'") > 0);
    assert_eq!(
        trace.int("select sum(value) from stats where name = 'perf_cpu_lost_records'"),
        dropped
    );
    assert_eq!(
        trace.int("select value from stats where name = 'generic_task_state_invalid_order'"),
        0
    );
}
