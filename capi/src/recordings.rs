//! Starts and controls recordings for C, which has no value to keep one in.

use crate::boundary::{bytes, guarded};
use std::cell::RefCell;
use std::ffi::{CString, OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use trackevent::{Error, Handle, Recording, Result};

pub type Status = u32;

pub mod status {
    pub const OK: u32 = 0;
    pub const ERROR_IO: u32 = 1;
    pub const ERROR_BAD_SETTING: u32 = 2;
    pub const ERROR_ALREADY_RECORDING: u32 = 3;
    pub const ERROR_FORKED: u32 = 4;
    pub const ERROR_OTHER: u32 = 6;
}

#[repr(C)]
pub struct Report {
    dropped_events: u64,
    cut_events: u64,
    adjusted_slices: u64,
    warnings: *const c_char,
}

/// A start that has succeeded, and awaits its finish.
enum Start {
    Path(Recording),
    Environment(Recording),
    /// The environment has asked for nothing, or for what an earlier start runs.
    Idle,
}

/// Oldest first. The parts of a program that link one library share this.
static STARTS: Mutex<Vec<Start>> = Mutex::new(Vec::new());

thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

fn starts() -> MutexGuard<'static, Vec<Start>> {
    STARTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn latest() -> Option<Handle> {
    starts().iter().rev().find_map(|start| match start {
        Start::Path(recording) | Start::Environment(recording) => Some(recording.handle()),
        Start::Idle => None,
    })
}

fn not_started(what: &str) -> Error {
    Error::BadSetting(format!(
        "{what} needs a recording that C has started, or has joined with trackevent_start_from_env"
    ))
}

/// Replaces the thread's message, and returns where it is. A thread that is exiting keeps none.
fn keep(message: &str) -> *const c_char {
    let message = CString::new(message.replace('\0', "\u{fffd}")).unwrap_or_default();
    let _ = MESSAGE.try_with(|kept| kept.replace(message));
    trackevent_error_message()
}

fn status_of(work: impl FnOnce() -> Result<()>) -> Status {
    let status = guarded(|| {
        keep("");
        let Err(error) = work() else { return Some(status::OK) };
        keep(&error.to_string());
        Some(match error {
            Error::Create { .. } | Error::Io(_) => status::ERROR_IO,
            Error::BadSetting(_) => status::ERROR_BAD_SETTING,
            Error::AlreadyRecording | Error::TooManyRecordings => status::ERROR_ALREADY_RECORDING,
            Error::Forked => status::ERROR_FORKED,
            _ => status::ERROR_OTHER,
        })
    });
    status.unwrap_or_else(|| {
        keep("trackevent has panicked");
        status::ERROR_OTHER
    })
}

/// # Safety
/// As for [`bytes`].
unsafe fn path_at<'a>(path: *const c_char) -> Result<&'a Path> {
    // SAFETY: the caller vouches for it.
    let path = unsafe { bytes(path) }.map(|path| Path::new(OsStr::from_bytes(path)));
    path.ok_or_else(|| Error::BadSetting("the path is a null pointer".to_owned()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_start(path: *const c_char) -> Status {
    status_of(|| {
        // SAFETY: the program passes null or a string.
        let recording = Recording::start(unsafe { path_at(path) }?)?;
        starts().push(Start::Path(recording));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_start_from_env() -> Status {
    status_of(|| {
        let mut starts = starts();
        let is_shared = starts.iter().any(|start| matches!(start, Start::Environment(_)));
        let recording = (!is_shared).then(Recording::from_env).transpose()?;
        let recording = recording.filter(|it| !trackevent::__c::is_idle(it));
        starts.push(recording.map_or(Start::Idle, Start::Environment));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_finish() -> Status {
    trackevent_finish_with_report(None)
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_finish_with_report(
    report: Option<&mut MaybeUninit<Report>>,
) -> Status {
    let mut made =
        Report { dropped_events: 0, cut_events: 0, adjusted_slices: 0, warnings: c"".as_ptr() };
    let status = status_of(|| {
        let start = starts().pop();
        if let Some(Start::Path(recording) | Start::Environment(recording)) = start {
            let finished = recording.finish()?;
            made.dropped_events = finished.dropped_events();
            made.cut_events = finished.cut_events();
            made.adjusted_slices = finished.adjusted_slices();
            if report.is_some() {
                made.warnings = keep(&finished.warnings().join("\n"));
            }
        }
        Ok(())
    });
    if let Some(report) = report {
        report.write(made);
    }
    status
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_flush() -> Status {
    status_of(|| latest().map_or(Ok(()), |recording| recording.flush()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_snapshot(path: *const c_char) -> Status {
    let none = || not_started("a snapshot");
    // SAFETY: the program passes null or a string.
    status_of(|| latest().ok_or_else(none)?.snapshot(unsafe { path_at(path) }?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_set_filter(filter: *const c_char) -> Status {
    status_of(|| {
        // SAFETY: the program passes null or a string.
        let filter = String::from_utf8_lossy(unsafe { bytes(filter) }.unwrap_or_default());
        if starts().is_empty() {
            return Err(not_started("a filter"));
        }
        latest().map_or(Ok(()), |recording| recording.set_filter(&filter))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_error_message() -> *const c_char {
    guarded(|| MESSAGE.try_with(|kept| kept.borrow().as_ptr()).ok()).unwrap_or(c"".as_ptr())
}
