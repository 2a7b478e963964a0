//! The C interfaces of trackevent, Tracy and Perfetto. Each iteration is a call of a function in `c/`.

use crate::harness::{Case, Run, TEXT, case};
use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use trackevent_capi as _;

type Work = unsafe extern "C" fn(index: u64, text: *const c_char);
type Start = unsafe extern "C" fn(path: *const c_char) -> c_int;
type Finish = unsafe extern "C" fn() -> c_int;

unsafe extern "C" {
    fn ours_start(path: *const c_char) -> c_int;
    fn ours_finish() -> c_int;
    fn ours_scope(index: u64, text: *const c_char);
    fn ours_arguments(index: u64, text: *const c_char);
    fn tracy_scope(index: u64, text: *const c_char);
    fn tracy_arguments(index: u64, text: *const c_char);
}

pub fn cases() -> Vec<Case> {
    let mut all = Vec::new();
    let works: [(&str, Work, Work); 2] =
        [("scope", ours_scope, tracy_scope), ("arguments", ours_arguments, tracy_arguments)];
    for (work, ours, tracy) in works {
        all.push(case(format!("{work}: trackevent, C"), 2, move |run| {
            record(run, ours_start, ours, ours_finish)
        }));
        all.push(case(format!("{work}: Tracy, C"), 0, move |run| {
            crate::tracy::record(run, calls(tracy))
        }));
        if let Ok(library) = std::env::var("C_LIBRARY") {
            let name = format!("{work}: trackevent, C, shared");
            all.push(case(name, 2, move |run| record_in_shared(run, &library, work)));
        }
    }
    #[cfg(feature = "sdk")]
    all.extend(perfetto_cases());
    all
}

fn calls(work: Work) -> impl FnMut(u64) {
    let text = CString::new(TEXT).unwrap();
    // SAFETY: each of these functions takes any number and a string.
    move |index| unsafe { work(index, text.as_ptr()) }
}

fn record(run: &mut Run, start: Start, work: Work, finish: Finish) {
    let path = CString::new(run.path().into_os_string().into_vec()).unwrap();
    // SAFETY: it takes a string.
    assert_eq!(unsafe { start(path.as_ptr()) }, 0);
    run.time(calls(work));
    // SAFETY: it takes nothing.
    assert_eq!(unsafe { finish() }, 0);
}

/// Loads a second build of `c/ours.c`, whose calls go to an installed `libtrackevent.so`.
fn record_in_shared(run: &mut Run, library: &str, work: &str) {
    let [_, cases] = [library, concat!(env!("OUT_DIR"), "/ours.so")].map(|path| {
        let text = CString::new(path).unwrap();
        // SAFETY: both files are ours.
        let file = unsafe { libc::dlopen(text.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
        assert!(!file.is_null(), "cannot load {path}");
        file
    });
    let find = |name: &str| {
        let name = CString::new(format!("ours_{name}")).unwrap();
        // SAFETY: the file stays open.
        unsafe { libc::dlsym(cases, name.as_ptr()) }
    };
    // SAFETY: those are the functions' types in `c/ours.c`.
    unsafe {
        let start = std::mem::transmute::<*mut c_void, Option<Start>>(find("start"));
        let work = std::mem::transmute::<*mut c_void, Option<Work>>(find(work));
        let finish = std::mem::transmute::<*mut c_void, Option<Finish>>(find("finish"));
        record(run, start.unwrap(), work.unwrap(), finish.unwrap());
    }
}

#[cfg(feature = "sdk")]
fn perfetto_cases() -> [Case; 2] {
    unsafe extern "C" {
        safe fn perfetto_register();
        fn perfetto_scope(index: u64, text: *const c_char);
        fn perfetto_arguments(index: u64, text: *const c_char);
    }
    let works: [(&str, Work); 2] = [("scope", perfetto_scope), ("arguments", perfetto_arguments)];
    works.map(|(name, work)| {
        case(format!("{name}: Perfetto, C"), 2, move |run| {
            crate::sdk::record(run, || {
                perfetto_register();
                calls(work)
            })
        })
    })
}
