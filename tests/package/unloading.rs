//! A library with this crate in it, which its host unloads.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "it plays a host written in C")]

use crate::project::{Project, workshop};
use crate::support::{program, run};
use std::ffi::{CString, c_char};

#[test]
fn after_dlclose_no_handler_or_destructor_runs_in_unmapped_code() {
    let host = program(|trace| unsafe {
        let c_text = |path: &std::path::Path| CString::new(path.to_str().unwrap()).unwrap();
        let library =
            libc::dlopen(c_text(&workshop().join("debug/libunloaded.so")).as_ptr(), libc::RTLD_NOW);
        let record: unsafe extern "C" fn(*const c_char) =
            std::mem::transmute(libc::dlsym(library, c"record".as_ptr()));
        let (trace, library) = (c_text(trace), library.expose_provenance());
        // While a thread that has used the library lives, the C library keeps that loaded by itself.
        std::thread::spawn(move || record(trace.as_ptr())).join().unwrap();
        crate::support::wait_until(|| {
            let threads = std::fs::read_dir("/proc/self/task").unwrap();
            let mut names =
                threads.filter_map(|it| std::fs::read(it.ok()?.path().join("comm")).ok());
            names.all(|name| name != b"trackevent\n")
        });
        assert_eq!(libc::dlclose(std::ptr::with_exposed_provenance_mut(library)), 0);
        libc::raise(libc::SIGUSR1);
    });
    let project = Project::on_checkout("unloaded", true, include_str!("programs/plugin.rs"));
    project.add_to_manifest("libc = '*'\n[lib]\ncrate-type = ['cdylib']");
    std::fs::rename(project.scratch.join("src/main.rs"), project.scratch.join("src/lib.rs"))
        .unwrap();
    project.build(&[]);
    run(&mut host.with(&project.scratch.path));
    assert_eq!(project.scratch.import().count("name = 'in the plugin'"), 1);
}
