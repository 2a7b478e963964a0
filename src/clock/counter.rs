//! The CPU's counter, on x86-64 and 64-bit Arm. Only Linux says whether it can be trusted, and other
//! systems' own clocks are little more than that counter.
#![allow(unsafe_code)]

pub use imp::*;

pub fn read_ordered() -> u64 {
    wait_for_earlier_loads();
    read()
}

#[cfg(all(target_arch = "x86_64", target_os = "linux", feature = "writer", not(miri)))]
mod imp {
    use std::arch::x86_64::{_mm_lfence, _rdtsc};
    use std::io::Read;
    use std::sync::atomic::{AtomicBool, Ordering};

    #[inline]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 CPU has the instruction.
        unsafe { _rdtsc() }
    }

    #[inline]
    pub fn wait_for_earlier_loads() {
        // SAFETY: every x86-64 CPU has the instruction.
        unsafe { _mm_lfence() }
    }

    /// The kernel keeps time by the counter only if it is steady and equal on all cores.
    pub fn is_trusted() -> bool {
        static IS_KNOWN: AtomicBool = AtomicBool::new(false);
        static IS_TRUSTED: AtomicBool = AtomicBool::new(false);
        // Threads that race here each read the file. A `OnceLock` could hang a forked child.
        if !IS_KNOWN.load(Ordering::Acquire) {
            let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
            let mut name = [0; 4];
            let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut name));
            IS_TRUSTED.store(read.is_ok() && &name == b"tsc\n", Ordering::Relaxed);
            IS_KNOWN.store(true, Ordering::Release);
        }
        IS_TRUSTED.load(Ordering::Relaxed)
    }
}

#[cfg(all(
    target_arch = "aarch64",
    any(target_os = "linux", target_os = "android"),
    feature = "writer",
    not(miri)
))]
mod imp {
    use std::arch::asm;

    #[inline]
    pub fn read() -> u64 {
        let ticks;
        // SAFETY: Linux lets every program read the virtual counter.
        unsafe {
            asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags))
        };
        ticks
    }

    #[inline]
    pub fn wait_for_earlier_loads() {
        // SAFETY: every 64-bit Arm CPU has the instruction.
        unsafe { asm!("isb", options(nostack, preserves_flags)) };
    }

    /// The architecture demands one counter for all cores, with a steady rate.
    pub fn is_trusted() -> bool {
        true
    }
}

#[cfg(not(all(
    any(
        all(target_arch = "x86_64", target_os = "linux"),
        all(target_arch = "aarch64", any(target_os = "linux", target_os = "android"))
    ),
    feature = "writer",
    not(miri)
)))]
mod imp {
    #[inline]
    pub fn read() -> u64 {
        0
    }

    #[inline]
    pub fn wait_for_earlier_loads() {}

    pub fn is_trusted() -> bool {
        false
    }
}
