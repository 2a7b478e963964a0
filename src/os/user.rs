//! Whose rights this process has, and whether its environment can be trusted with them.

use std::ffi::OsString;

#[cfg(all(unix, feature = "writer"))]
pub fn own_user() -> u32 {
    // SAFETY: the call cannot fail.
    unsafe { libc::geteuid() }
}

/// One of the environment variables that steer this library. A setuid or setgid program, or one with file
/// capabilities, has none: its caller sets them, and could have it write to files that are not the caller's.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|_| !has_gained_rights())
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn has_gained_rights() -> bool {
    use std::ffi::c_ulong;
    // The `libc` crate is optional, and this is needed in every build.
    unsafe extern "C" {
        safe fn getauxval(key: c_ulong) -> c_ulong;
    }
    const AT_SECURE: c_ulong = 23;
    getauxval(AT_SECURE) != 0
}

#[cfg(all(unix, not(any(target_os = "linux", target_os = "android"))))]
fn has_gained_rights() -> bool {
    unsafe extern "C" {
        safe fn issetugid() -> std::ffi::c_int;
    }
    issetugid() != 0
}

#[cfg(not(unix))]
fn has_gained_rights() -> bool {
    false
}
