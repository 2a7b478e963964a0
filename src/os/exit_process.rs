//! Runs code in Windows' `ExitProcess`, which Rust's `process::exit` calls. It skips the C library's
//! handlers, and first kills all other threads.

use std::ffi::c_void;
use std::sync::OnceLock;

type Pointer = *const c_void;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn FlsAlloc(callback: extern "system" fn(Pointer)) -> u32;
    safe fn FlsSetValue(index: u32, value: usize) -> i32;
    safe fn GetModuleHandleExW(flags: u32, address: Pointer, module: &mut Pointer) -> i32;
}

#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> bool;
}

/// The handler, and the index of a fiber-local value whose callback runs it.
static HOOK: OnceLock<(fn(), u32)> = OnceLock::new();

fn run_if_process_ends() {
    HOOK.get().filter(|_| RtlDllShutdownInProgress()).inspect(|(handler, _)| handler());
}

/// Windows calls what stands in this section at the start and end of each thread and process.
#[unsafe(link_section = ".CRT$XLB")]
#[used]
static CALLBACK: extern "system" fn(Pointer, u32, Pointer) = {
    extern "system" fn callback(_module: Pointer, _reason: u32, _reserved: Pointer) {
        run_if_process_ends();
    }
    callback
};

/// Every caller must give the same handler, which may be run twice.
pub fn after_threads_are_killed(handler: fn()) {
    extern "system" fn fiber_ended(_value: Pointer) {
        run_if_process_ends();
    }
    HOOK.get_or_init(|| {
        // The callback must not outlive our code. Its address here also keeps the linker from
        // leaving its section out.
        const PIN_BY_ADDRESS: u32 = 1 | 4;
        GetModuleHandleExW(PIN_BY_ADDRESS, (&raw const CALLBACK).cast(), &mut std::ptr::null());
        (handler, FlsAlloc(fiber_ended))
    });
    include_this_thread();
}

/// Wine does not call [`CALLBACK`] at the end. There the exit has to come from a thread that called this.
pub fn include_this_thread() {
    HOOK.get().inspect(|(_, index)| _ = FlsSetValue(*index, 1));
}
