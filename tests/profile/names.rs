//! Inlined functions, files and lines.
//!
//! A library in C calls back into a function that allocates. So the heap profile has stacks through the
//! library, and most of these tests need no perf events.

use crate::allocations::heap_under;
use crate::profiled;
use crate::support::{Imported, Scratch, run, wait_until};
use std::ffi::CString;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use trackevent::*;

const BLOCK_BYTES: usize = 1 << 20;
const LIBRARY: &str = r#"#define INLINE static inline __attribute__((always_inline))
INLINE void innermost(void (*callback)(void)) { callback(); __asm__ volatile("nop"); }
INLINE void middle(void (*callback)(void)) { innermost(callback); }
__attribute__((noinline)) static void hidden(void (*callback)(void)) { middle(callback); }
void ENTRY(void (*callback)(void)) { hidden(callback); __asm__ volatile("nop"); }
"#;
const WHOLE_PATH: &str = ";entry;hidden;middle;innermost;";

type Callback = extern "C" fn();

#[inline(never)]
extern "C" fn keep_a_block() {
    std::mem::forget(black_box(Vec::<u8>::with_capacity(BLOCK_BYTES)));
}

/// Runs in the folder. `line` is split at its spaces.
#[track_caller]
fn shell(folder: &Scratch, line: &str) -> std::process::Output {
    let mut words = line.split(' ');
    let program = words.next().unwrap().replace("trackevent", env!("CARGO_BIN_EXE_trackevent"));
    run(Command::new(program).args(words).current_dir(folder.dir.path()))
}

fn folded(folder: &Scratch, trace: &str) -> String {
    let line = format!("trackevent top {trace} --allocations --format folded");
    String::from_utf8(shell(folder, &line).stdout).unwrap()
}

/// Makes `NAME.so`, with a function of that name. Its code is not at the address of its offset.
fn compile(folder: &Scratch, name: &str, flags: &str) {
    std::fs::write(folder.join("library.c"), LIBRARY).unwrap();
    let link = "-shared -fPIC -Wl,--build-id,-Ttext-segment=0x200000";
    shell(folder, &format!("cc {flags} {link} -DENTRY={name} library.c -o {name}.so"));
}

fn call_through(library: &Path, function: &str) {
    let [path, function] =
        [library.to_str().unwrap(), function].map(|it| CString::new(it).unwrap());
    // SAFETY: the library has such a function, and stays loaded.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        let entry: extern "C" fn(Callback) =
            std::mem::transmute(libc::dlsym(library, function.as_ptr()));
        entry(keep_a_block);
    }
}

/// Leaves the trace in the folder, as `raw.pt`.
fn record(folder: &Scratch, work: impl FnOnce(&Recording)) -> Imported {
    let (trace, scratch) = profiled(Profile::new().allocations(), work);
    std::fs::copy(&scratch.path, folder.join("raw.pt")).unwrap();
    trace
}

#[test]
fn perfetto_gets_the_lines_that_addr2line_gives() {
    let folder = Scratch::new();
    compile(&folder, "entry", "-g -O2");
    record(&folder, |_| call_through(&folder.join("entry.so"), "entry"));
    let asker = format!("{WHOLE_PATH}profile::names::keep_a_block {BLOCK_BYTES}\n");
    assert!(folded(&folder, "raw.pt").contains(&asker));
    let flat =
        shell(&folder, "trackevent top raw.pt --allocations --no-inline --format folded").stdout;
    assert!(String::from_utf8(flat).unwrap().contains(";entry;hidden;profile::"));

    shell(&folder, "trackevent symbolize raw.pt -o named.pt --compress");
    let trace = Imported::file(&folder.join("named.pt"));
    let frames = "stack_profile_frame frame join stack_profile_mapping map on map.id = mapping";
    let ours = "map.name glob '*/entry.so'";
    let mut expected = Vec::new();
    for address in trace
        .rows(&format!("select printf('%x', rel_pc) from {frames} where {ours} order by rel_pc"))
    {
        let said =
            shell(&folder, &format!("addr2line --functions --inlines -e entry.so {address}"));
        let said = String::from_utf8(said.stdout).unwrap();
        let lines: Vec<&str> = said.lines().map(|line| line.split(" (").next().unwrap()).collect();
        expected.extend(lines.chunks(2).map(|pair| pair.join("|")));
    }
    let found = trace.rows(&format!(
        "select symbol.name, source_file || ':' || line_number from {frames}
         join stack_profile_symbol symbol using (symbol_set_id) where {ours} order by rel_pc, symbol.id"
    ));
    assert!(found == expected && found.len() == 4, "{found:?} and {expected:?}");

    // Perfetto's own symbolizer adds nothing to an address if these two are the code segment's.
    let headers =
        String::from_utf8(shell(&folder, "readelf --segments --wide entry.so").stdout).unwrap();
    let code: Vec<&str> =
        headers.lines().find(|it| it.contains(" R E ")).unwrap().split_whitespace().collect();
    let [offset, address] = [code[1], code[2]].map(|it| u64::from_str_radix(&it[2..], 16).unwrap());
    let mapping = trace.rows(&format!(
        "select exact_offset, load_bias from stack_profile_mapping map where {ours}"
    ));
    assert_eq!(mapping, [format!("{offset}|{}", address - offset)]);

    // The names are now in the trace, and a second run has nothing to add.
    std::fs::remove_file(folder.join("entry.so")).unwrap();
    assert!(folded(&folder, "named.pt").contains(WHOLE_PATH));
    shell(&folder, "trackevent merge named.pt -o merged.pt");
    shell(&folder, "trackevent symbolize merged.pt -o again.pt");
    assert_eq!(
        std::fs::read(folder.join("merged.pt")).unwrap(),
        std::fs::read(folder.join("again.pt")).unwrap()
    );
}

#[test]
fn a_stripped_library_is_named_only_by_a_file_of_its_own_build() {
    let folder = Scratch::new();
    let split = |flags| {
        compile(&folder, "entry", flags);
        shell(&folder, "objcopy --only-keep-debug --compress-debug-sections entry.so symbols.dbg");
        shell(&folder, "objcopy --strip-all --add-gnu-debuglink=symbols.dbg entry.so");
    };
    split("-g -O2");
    record(&folder, |_| call_through(&folder.join("entry.so"), "entry"));
    assert!(folded(&folder, "raw.pt").contains(WHOLE_PATH));

    std::fs::create_dir_all(folder.join("archive/1.0")).unwrap();
    std::fs::rename(folder.join("symbols.dbg"), folder.join("archive/1.0/any name")).unwrap();
    std::fs::remove_file(folder.join("entry.so")).unwrap();
    split("-g -O2 -Dmiddle=renamed -fno-omit-frame-pointer");
    let said = String::from_utf8(shell(&folder, "trackevent symbolize raw.pt -o wrong.pt").stderr)
        .unwrap();
    assert!(said.contains("symbols.dbg is of another build"), "{said}");
    for trace in ["raw.pt", "wrong.pt"] {
        assert!(folded(&folder, trace).contains(";entry;[entry.so];profile::"));
    }

    shell(&folder, "trackevent symbolize wrong.pt --debug-dir archive -o named.pt");
    assert!(folded(&folder, "named.pt").contains(WHOLE_PATH));
}

#[test]
fn version_2_has_no_exact_addresses_and_still_opens() {
    let folder = Scratch::new();
    std::fs::write(folder.join("old.pt"), crate::support::fixture("v2/profile.perfetto-trace"))
        .unwrap();
    shell(&folder, "trackevent symbolize old.pt -o named.pt");
    let misplaced =
        "select count(*) from stack_profile_frame where name != '' and symbol_set_id is not null";
    assert_eq!(Imported::file(&folder.join("named.pt")).int(misplaced), 0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn compiled_code_is_named_by_its_perf_map() {
    // push rbp; mov rbp, rsp; call rdi; pop rbp; ret
    const CODE: [u8; 8] = [0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3];
    let (folder, map) = (Scratch::new(), format!("/tmp/perf-{}.map", std::process::id()));
    // SAFETY: the page is new, and gets two copies of a function that calls its argument.
    let [early, late]: [extern "C" fn(Callback); 2] = unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let page = libc::mmap(
            std::ptr::null_mut(),
            4096,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        );
        page.cast::<[[u8; 8]; 2]>().write([CODE; 2]);
        libc::mprotect(page, 4096, libc::PROT_READ | libc::PROT_EXEC);
        std::mem::transmute([page, page.byte_add(8)])
    };
    let line = |function: extern "C" fn(Callback), name: &str| {
        format!("{:x} 8 {name}\n", function as usize)
    };
    let trace = record(&folder, |_| {
        std::fs::write(&map, line(early, "JS:early app.js:1")).unwrap();
        early(keep_a_block);
        late(keep_a_block);
    });
    assert_eq!(heap_under(&trace, "JS:early app.js:1")[1], BLOCK_BYTES as i64);

    // Some compilers write their map only at the end.
    std::fs::write(&map, line(late, "JS:late app.js:9")).unwrap();
    let while_written = folded(&folder, "raw.pt");
    shell(&folder, "trackevent symbolize raw.pt -o named.pt");
    let file = std::fs::File::options().append(true).open(&map).unwrap();
    file.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    let once_stale = folded(&folder, "raw.pt");
    std::fs::remove_file(&map).unwrap();
    assert!(
        while_written.contains("JS:early app.js:1;") && while_written.contains("JS:late app.js:9;")
    );
    assert!(!once_stale.contains("JS:late"));
    let named = Imported::file(&folder.join("named.pt"));
    assert_eq!(
        named.int("select count(*) from stack_profile_symbol where name = 'JS:late app.js:9'"),
        1
    );
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn an_allocation_is_named_by_the_library_that_was_loaded_at_its_time() {
    let folder = Scratch::new();
    let names = ["first", "other"];
    names.iter().for_each(|name| compile(&folder, name, "-O1"));
    let trace = record(&folder, |recording| {
        // On a busy machine, the start does not wait for the kernel's records to be set up.
        wait_until(|| std::fs::read_to_string("/proc/self/maps").unwrap().contains("[perf_event]"));
        recording.flush().unwrap();
        for name in [names[0], names[1], names[1]].repeat(10) {
            let path = CString::new(folder.join(&format!("{name}.so")).to_str().unwrap()).unwrap();
            // SAFETY: the library has such a function, and is closed only after it has returned.
            unsafe {
                let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
                let entry = libc::dlsym(library, CString::new(name).unwrap().as_ptr());
                std::mem::transmute::<*mut libc::c_void, extern "C" fn(Callback)>(entry)(
                    keep_a_block,
                );
                libc::dlclose(library);
            }
        }
    });
    assert_eq!(names.map(|name| heap_under(&trace, name)[1] / BLOCK_BYTES as i64), [10, 20]);
}

/// The program is stripped, and its debug file is gone by the time of the question.
#[test]
#[ignore = "needs perf events: run .ci/system"]
fn record_keeps_the_hot_line_in_the_trace() {
    let folder = Scratch::new();
    let program = "static inline __attribute__((always_inline)) void count(void) {
        for (volatile long i = 0; i < 200000000; i++); }
        int main(void) { count(); }";
    std::fs::write(folder.join("hot.c"), program).unwrap();
    shell(&folder, "cc -g -O1 -Wl,--build-id hot.c -o hot");
    shell(&folder, "objcopy --only-keep-debug hot hot.debug");
    shell(&folder, "objcopy --strip-all hot");
    shell(&folder, "trackevent record -o hot.pt --compress --profile states,stacks -- ./hot");
    std::fs::remove_file(folder.join("hot.debug")).unwrap();

    let top = shell(&folder, "trackevent top hot.pt --format json").stdout;
    let top: serde_json::Value = serde_json::from_slice(&top).unwrap();
    let hottest = &top["functions"][0];
    assert!(
        hottest["name"] == "count" && hottest["source"].as_str().unwrap().ends_with("/hot.c:2"),
        "{top}"
    );
    let text = String::from_utf8(shell(&folder, "trackevent top hot.pt").stdout).unwrap();
    let row = text.lines().find(|line| line.ends_with("/hot.c:2")).unwrap();
    let share = row.split_whitespace().next().unwrap();
    assert!(row.contains(&format!("count  {share} at ")), "the function has one line: {row}");
    let inlined =
        "select count(*) from stack_profile_symbol where name = 'count' and line_number = 2";
    assert!(Imported::file(&folder.join("hot.pt")).int(inlined) > 0);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_slice_that_began_before_the_first_sample_has_its_samples() {
    let (_, scratch) = profiled(Profile::new().stacks(), |recording| {
        wait_until(|| std::fs::read_to_string("/proc/self/maps").unwrap().contains("[perf_event]"));
        scope!("first");
        recording.flush().unwrap();
        (0..20_000_000_u32).for_each(|step| _ = black_box(step));
    });
    let top = shell(&scratch, "trackevent top test.perfetto-trace --in first --format json").stdout;
    let top: serde_json::Value = serde_json::from_slice(&top).unwrap();
    assert!(top["samples"].as_u64().unwrap() > 0, "{top}");
}
