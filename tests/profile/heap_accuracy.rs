//! The heap profile against programs whose allocations are known.

use crate::allocations::heap_under;
use crate::profiled;
use crate::refusals::forbid;
use crate::support::{Imported, Scratch, on_thread, program, run, turn};
use std::hint::black_box;
use trackevent::*;

const TEN_MB: usize = 10_000_000;

#[inline(never)]
fn allocate(block_bytes: usize, blocks: usize, keeps: bool) {
    for _ in 0..blocks {
        let block = black_box(Vec::<u8>::with_capacity(block_bytes));
        if keeps {
            std::mem::forget(block);
        }
    }
}

/// Defines functions that differ only in their names, and run what they are given.
macro_rules! sites {
    ($($name:ident)*) => {$(
        #[inline(never)]
        fn $name(work: &dyn Fn()) {
            work();
            black_box(stringify!($name));
        }
    )*};
}
sites!(churns_then_leaks leaks_second leaks_small leaks_beside_churn leaks_in_threads leaks_last leaf left right);

#[track_caller]
fn assert_ten_mb_live(trace: &Imported, function: &str) {
    let [_, live] = heap_under(trace, &format!("*::{function}"));
    assert!((9_000_000..11_000_000).contains(&live), "{function} has {live}");
}

#[test]
fn a_leak_is_right_whatever_came_before() {
    let (trace, _) = profiled(Profile::new().allocations(), |_| {
        churns_then_leaks(&|| {
            for (blocks, keeps) in black_box([(200_000, false), (2_000, true)]) {
                allocate(5_000, blocks, keeps);
            }
        });
        // The second block adds to what is live, also while the loop frees it again.
        for (rounds, keeps) in black_box([(100_000, false), (500, true)]) {
            for _ in 0..rounds {
                let _first = black_box(Vec::<u8>::with_capacity(20_000));
                leaks_second(&|| allocate(20_000, 1, keeps));
            }
        }
        leaks_small(&|| allocate(40, TEN_MB / 40, true));
        for _ in 0..2_000 {
            allocate(5_000, 20, false);
            leaks_beside_churn(&|| allocate(5_000, 1, true));
        }
        for _ in 0..500 {
            on_thread("short", || leaks_in_threads(&|| allocate(5_000, 4, true)));
        }
    });
    for site in [
        "churns_then_leaks",
        "leaks_second",
        "leaks_small",
        "leaks_beside_churn",
        "leaks_in_threads",
    ] {
        assert_ten_mb_live(&trace, site);
    }
    let [allocated, _] = heap_under(&trace, "*::churns_then_leaks");
    assert!((900_000_000..1_100_000_000).contains(&allocated), "{allocated}");
    let ours = "select count(*) from stack_profile_frame where name glob '*trackevent::os::*'";
    assert_eq!(trace.int(ours), 0);
}

/// Runs `work` under a stack that is different for each `path`.
#[inline(never)]
fn descend(path: u32, depth: u32, work: &dyn Fn()) {
    match (depth, path & 1) {
        (0, _) => work(),
        (_, 0) => left(&|| descend(path >> 1, depth - 1, work)),
        _ => right(&|| descend(path >> 1, depth - 1, work)),
    }
}

/// A small file has a small budget for stacks, which a few hundred fill.
#[test]
fn so_it_is_after_more_stacks_than_the_table_takes() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let output = Output::rotating(&scratch.path, 128 << 10, 1);
    let recording =
        Recording::builder().profile(Profile::new().allocations()).start(output).unwrap();
    (0..400).for_each(|path| descend(path, 9, &|| allocate(20_000 << (path % 8), 1, false)));
    (0..12_000)
        .for_each(|path| descend(path, 14, &|| leaf(&|| allocate(TEN_MB / 12_000, 1, true))));
    leaks_last(&|| allocate(1_000, TEN_MB / 1_000, true));
    assert_eq!(recording.finish().unwrap().dropped_events(), 0);

    let file = &scratch.files()[0];
    let trace = Imported::file(file);
    assert_ten_mb_live(&trace, "leaks_last");
    assert_ten_mb_live(&trace, "leaf");
    assert_eq!(
        trace.int("select count(*) from stack_profile_frame where name = '[rare callers]'"),
        1
    );
    assert!(file.metadata().unwrap().len() < 256 << 10);
}

/// Allocates on another stack than the thread's own, as a coroutine does. Copying that takes a system call.
fn leak_ten_mb_on_another_stack() {
    extern "C" fn handler(_: libc::c_int) {
        allocate(1_000, TEN_MB / 1_000, true);
    }
    let memory = vec![0_u8; 1 << 20].leak();
    let stack =
        libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
    // SAFETY: the stack is never freed, and the handler interrupts nothing but `raise`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as *const () as usize, libc::SA_ONSTACK);
        assert_eq!(libc::sigaltstack(&stack, std::ptr::null_mut()), 0);
        assert_eq!(libc::sigaction(libc::SIGUSR2, &action, std::ptr::null_mut()), 0);
        libc::raise(libc::SIGUSR2);
    }
}

#[test]
fn a_refused_copy_of_the_stack_is_named() {
    let program = program(|path| {
        forbid(libc::SYS_process_vm_readv, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        let recording =
            Recording::builder().profile(Profile::new().allocations()).start(path).unwrap();
        leaks_last(&|| allocate(1_000, TEN_MB / 1_000, true));
        leak_ten_mb_on_another_stack();
        print!("{:?}", recording.finish().unwrap().warnings());
    });
    let scratch = Scratch::new();
    let warnings = String::from_utf8(run(&mut program.with(&scratch.path)).stdout).unwrap();
    assert_eq!(warnings.matches("refuses process_vm_readv").count(), 1, "{warnings}");
    let trace = scratch.import();
    assert_ten_mb_live(&trace, "leaks_last");
    let [_, live] = heap_under(&trace, "[[]process_vm_readv refused]");
    assert!((9_000_000..11_000_000).contains(&live), "{live}");
}

#[test]
fn a_forked_child_takes_no_samples() {
    let program = program(|path| {
        let _recording =
            Recording::builder().profile(Profile::new().allocations()).start(path).unwrap();
        allocate(1_000, 100, false);
        let mut status = 0;
        // SAFETY: the child only allocates, which the C library allows after a fork.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                forbid(libc::SYS_process_vm_readv, libc::SECCOMP_RET_KILL_PROCESS);
                leak_ten_mb_on_another_stack();
                libc::_exit(0);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0, "the child has copied a stack");
    });
    run(&mut program.with(&Scratch::new().path));
}
