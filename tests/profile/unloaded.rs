//! Libraries that come and go at one address, and files that change while they are mapped.

use crate::callsites_under;
use crate::ordinary_user::Home;
use crate::support::{program, run};
use std::ffi::CString;
use trackevent::*;

const PLUGINS: [&str; 5] = ["first", "other", "deleted", "replaced", "rewritten"];

/// Loads the file, does `meanwhile`, and calls the function in a slice of its name. Then it does
/// `at_last`, and unloads the file.
#[inline(never)]
fn call(
    file: &str,
    function: &'static str,
    rounds: u64,
    meanwhile: impl FnOnce(),
    at_last: impl FnOnce(),
) {
    extern "C" fn allocate() {
        std::hint::black_box(Vec::<u8>::with_capacity(8 << 20));
    }
    let [path, symbol] =
        [format!("./{file}.so"), function.into()].map(|it| CString::new(it).unwrap());
    // SAFETY: the texts end in zeros, and the function has this type.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        let work: extern "C" fn(u64, extern "C" fn()) =
            std::mem::transmute(libc::dlsym(library, symbol.as_ptr()));
        meanwhile();
        begin!(function);
        work(rounds, allocate);
        end!();
        at_last();
        libc::dlclose(library);
    }
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn code_is_named_by_what_was_mapped_at_the_time() {
    let program = program(|path| {
        let profile = Profile::new().stacks().allocations();
        let recording = Recording::builder().profile(profile).start(path).unwrap();
        std::thread::sleep(100 * crate::MS);
        for _ in 0..20 {
            call("first", "first", 3_000_000, || {}, || {});
            call("other", "other", 3_000_000, || {}, || {});
        }
        // Code whose file is gone is read from memory, so the profiler must get to it while it is loaded.
        let (long, flush) = (100_000_000, || recording.flush().unwrap());
        call("deleted", "deleted", long, || std::fs::remove_file("deleted.so").unwrap(), flush);
        let replace = || {
            std::fs::copy("other.so", "new.so").unwrap();
            std::fs::rename("new.so", "replaced.so").unwrap();
        };
        call("replaced", "replaced", long, replace, flush);
        std::fs::write("first.so", std::fs::read("rewritten.so").unwrap()).unwrap();
        call("first", "rewritten", long, || {}, || {});
        recording.finish().unwrap();
    });
    let home = Home::new();
    for name in PLUGINS {
        let source = format!(
            "void {name}(long n, void (*call)(void)) {{ call(); for (volatile long i = 0; i < n; i++); }}"
        );
        run(&mut home
            .shell(&format!("echo '{source}' | TMPDIR=. cc -O1 -shared -fPIC -xc - -o {name}.so")));
    }
    run(&mut home.shell_with("\"$@\"", &program));

    let trace = home.scratch.import();
    for name in PLUGINS {
        let slices = format!(
            "select slice.name from slice join perf_sample sample on sample.ts between slice.ts and slice.ts + dur
             where callsite_id in ({}) and callsite_id in ({}) group by slice.name",
            callsites_under(name),
            callsites_under("*unloaded::call*"),
        );
        assert_eq!(trace.rows(&slices), [name]);
    }
    for name in ["first", "other"] {
        let allocations = format!(
            "select sum(count) from heap_profile_allocation where count > 0 and callsite_id in ({})",
            callsites_under(name)
        );
        assert_eq!(trace.int(&allocations), 20, "{name}");
    }
}
