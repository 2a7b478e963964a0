//! The time-stamp counter of x86-64. Only Linux says whether it can be trusted.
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
    use std::sync::atomic::{AtomicU8, Ordering};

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
        const UNKNOWN: u8 = 2;
        static TRUSTED: AtomicU8 = AtomicU8::new(UNKNOWN);
        if TRUSTED.load(Ordering::Relaxed) == UNKNOWN {
            let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
            let mut name = [0; 4];
            let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut name));
            TRUSTED.store(u8::from(read.is_ok() && &name == b"tsc\n"), Ordering::Relaxed);
        }
        TRUSTED.load(Ordering::Relaxed) == 1
    }
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", feature = "writer", not(miri))))]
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
