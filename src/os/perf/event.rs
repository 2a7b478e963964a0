//! Opens the kernel's performance events.

use perf_event_open_sys::bindings::*;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

/// The registers that a sample has. `record.rs` reads them in the order of their numbers.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 1 << PERF_REG_X86_AX
    | 1 << PERF_REG_X86_DX
    | 1 << PERF_REG_X86_SI
    | 1 << PERF_REG_X86_DI
    | 1 << PERF_REG_X86_BP
    | 1 << PERF_REG_X86_SP
    | 1 << PERF_REG_X86_IP;
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 1 << PERF_REG_ARM64_X29
    | 1 << PERF_REG_ARM64_LR
    | 1 << PERF_REG_ARM64_SP
    | 1 << PERF_REG_ARM64_PC;

/// What an event reports. Each kind reports when its thread is renamed.
#[derive(Clone, Copy)]
pub enum Kind {
    /// Nothing else. Such an event serves to own a ring.
    Quiet,
    /// The same, for a ring that breakpoints write to.
    QuietForBreakpoints,
    /// The starts and ends of threads, the code that they map, and what the fields ask for.
    Activity { switches: bool, sampling: Option<Sampling> },
    /// A sample each time that the thread is about to run this instruction. It uses a debug register,
    /// so the code is not changed and no signal is sent. It does nothing until it is [enabled](enable).
    /// Its times are on the monotonic clock, since the kernel refuses it the boot clock.
    Breakpoint { address: u64, stack_bytes: usize },
}

/// A timer that runs while its thread does, and copies the stack at each tick.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub period_nanos: u64,
    pub stack_bytes: usize,
    /// Whether a tick inside the kernel gives a sample too. That takes a privilege.
    pub includes_kernel: bool,
}

/// Who gets a copy of a thread's event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inheritance {
    Nobody,
    /// The threads that it starts from now on, and theirs.
    Threads,
    /// Those, and the processes that any of them fork.
    Descendants,
    /// The same, but an event stays off until its process executes a program.
    DescendantsAfterExec,
}

/// Watches one thread while it is on one CPU.
pub fn open(kind: Kind, inheritance: Inheritance, tid: u32, cpu: u32) -> io::Result<File> {
    let ids = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
    let mut attr = perf_event_attr {
        type_: PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: PERF_COUNT_SW_DUMMY.into(),
        sample_type: ids.into(),
        clockid: libc::CLOCK_BOOTTIME,
        ..Default::default()
    };
    if matches!(kind, Kind::QuietForBreakpoints | Kind::Breakpoint { .. }) {
        attr.clockid = libc::CLOCK_MONOTONIC;
    }
    attr.set_use_clockid(1);
    attr.set_sample_id_all(1);
    attr.set_exclude_kernel(1);
    attr.set_exclude_hv(1);
    attr.set_comm(1);
    attr.set_inherit((inheritance != Inheritance::Nobody).into());
    attr.set_inherit_thread((inheritance == Inheritance::Threads).into());
    if inheritance == Inheritance::DescendantsAfterExec {
        attr.set_disabled(1);
        attr.set_enable_on_exec(1);
    }
    if let Kind::Activity { switches, sampling } = kind {
        attr.set_task(1);
        attr.set_comm_exec(1);
        attr.set_mmap(1);
        attr.set_mmap2(1);
        attr.set_context_switch(switches.into());
        if let Some(Sampling { period_nanos, stack_bytes, includes_kernel }) = sampling {
            attr.config = PERF_COUNT_SW_CPU_CLOCK.into();
            attr.sample_period = period_nanos;
            attr.sample_type |= u64::from(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
            attr.sample_regs_user = REGISTERS;
            attr.sample_stack_user = stack_bytes as u32;
            attr.set_exclude_kernel((!includes_kernel).into());
        }
    }
    if let Kind::Breakpoint { address, stack_bytes } = kind {
        (attr.type_, attr.config) = (PERF_TYPE_BREAKPOINT, 0);
        attr.bp_type = HW_BREAKPOINT_X;
        attr.bp_addr = address;
        attr.bp_len = size_of::<libc::c_long>() as u64;
        attr.sample_period = 1;
        attr.sample_type |= u64::from(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attr.sample_regs_user = REGISTERS;
        attr.sample_stack_user = stack_bytes as u32;
        attr.set_disabled(1);
        attr.set_remove_on_exec(1);
    }
    let (no_group, flags) = (-1, PERF_FLAG_FD_CLOEXEC.into());
    // SAFETY: the attributes are live and have their size. Nothing else owns the new descriptor.
    unsafe {
        match perf_event_open_sys::perf_event_open(
            &mut attr, tid as i32, cpu as i32, no_group, flags,
        ) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// Has the event write to the ring of another on the same CPU.
pub fn redirect(event: &File, to_descriptor: i32) -> io::Result<()> {
    // SAFETY: the call takes any numbers.
    match unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), to_descriptor) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Switches an event on or off, with all its inherited copies.
pub fn enable(event: &File, is_on: bool) {
    use perf_event_open_sys::ioctls::{DISABLE, ENABLE};
    // SAFETY: the calls take any numbers. They fail only for a descriptor of another kind.
    unsafe {
        if is_on {
            ENABLE(event.as_raw_fd(), 0)
        } else {
            DISABLE(event.as_raw_fd(), 0)
        };
    }
}

/// The machine's CPUs, whichever of them this process may use at present.
///
/// The C library cannot be asked: musl counts those of the affinity mask. But the kernel tells a
/// number that is too high from any other, also where there is no `/sys`.
pub fn cpus() -> io::Result<Vec<u32>> {
    let present = std::fs::read_to_string("/sys/devices/system/cpu/present").unwrap_or_default();
    let highest = present.trim().rsplit([',', '-']).next().and_then(|it| it.parse().ok());
    let mut cpus = Vec::new();
    for cpu in 0..=highest.unwrap_or(i32::MAX as u32) {
        match open(Kind::Quiet, Inheritance::Nobody, 0, cpu) {
            Ok(_) => cpus.push(cpu),
            Err(error) if error.raw_os_error() == Some(libc::ENODEV) => {}
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) && cpu > 0 => break,
            Err(error) => return Err(error),
        }
    }
    Ok(cpus)
}

/// Gives the calling thread a table of descriptors of its own, with only those below `kept` in it.
/// Returns how many it can hold. The thread must use none of the program's descriptors afterwards.
pub fn own_descriptor_table(kept: u32) -> io::Result<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the range is closed only in the thread's new table, and the pointer is to a live value.
    match unsafe {
        libc::syscall(libc::SYS_close_range, kept, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0
            && libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0
    } {
        true => Ok(limit.rlim_cur as usize),
        false => Err(io::Error::last_os_error()),
    }
}

/// Has the calling thread's events write a record, by giving the thread the name that it has.
pub fn cause_record() {
    let mut name = [0_u8; 16];
    // SAFETY: the buffer has the size that the first call fills, and that ends it with a zero.
    unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
    }
}
