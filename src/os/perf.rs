//! The kernel's performance events, which tell a process about its own threads.

use super::mapping::Mapping;
use super::stack::{STACK_BYTES, StackCopy};
use perf_event_open_sys::bindings::*;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The registers that a sample has, in the kernel's order.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 1 << PERF_REG_ARM64_X29
    | 1 << PERF_REG_ARM64_LR
    | 1 << PERF_REG_ARM64_SP
    | 1 << PERF_REG_ARM64_PC;

#[derive(Clone, Copy)]
pub struct Wanted {
    pub switches: bool,
    pub samples_per_second: Option<u32>,
}

pub struct Record {
    pub time: u64,
    pub tid: u32,
    /// Which of the events that were opened it stems from.
    pub event: u64,
    pub what: What,
}

pub enum What {
    SwitchedIn,
    SwitchedOut {
        was_preempted: bool,
    },
    Sample(StackCopy),
    Started {
        parent: u32,
    },
    Renamed(String),
    Exited,
    MappedCode,
    /// The ring was full.
    Lost(u64),
}

/// Watches one thread on one CPU, and the threads that it starts from now on.
pub fn open(wanted: Wanted, tid: u32, cpu: usize, ring_bytes: usize) -> io::Result<File> {
    let mut attr = perf_event_attr {
        type_: PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: PERF_COUNT_SW_DUMMY.into(),
        sample_type: (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID).into(),
        clockid: libc::CLOCK_BOOTTIME,
        ..Default::default()
    };
    if let Some(rate) = wanted.samples_per_second {
        attr.config = PERF_COUNT_SW_CPU_CLOCK.into();
        attr.sample_period = (1_000_000_000 / rate).into();
        attr.sample_type |= u64::from(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        (attr.sample_regs_user, attr.sample_stack_user) =
            (REGISTERS, STACK_BYTES.min(ring_bytes / 32) as u32);
        attr.set_mmap(1);
    }
    attr.set_context_switch(wanted.switches.into());
    use perf_event_attr as Attr;
    let flags = [
        Attr::set_exclude_kernel,
        Attr::set_exclude_hv,
        Attr::set_inherit,
        Attr::set_inherit_thread,
        Attr::set_task,
        Attr::set_comm,
        Attr::set_sample_id_all,
        Attr::set_use_clockid,
    ];
    flags.into_iter().for_each(|set| set(&mut attr, 1));
    // SAFETY: the attributes are live and have their size. Nothing else owns the new descriptor.
    unsafe {
        match perf_event_open_sys::perf_event_open(
            &mut attr,
            tid as i32,
            cpu as i32,
            -1,
            PERF_FLAG_FD_CLOEXEC.into(),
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

pub fn cpu_count() -> usize {
    // SAFETY: the call only asks.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as usize
}

pub fn page_bytes() -> usize {
    // SAFETY: the call only asks.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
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

/// The records of one CPU: a page with the two positions, and then the data.
pub struct Ring {
    mapping: Mapping,
    data_bytes: usize,
    /// Holds a record that wraps around the end.
    joined: Vec<u8>,
}

impl Ring {
    /// `data_bytes` is a power of two. The ring outlives the descriptor.
    pub fn new(event: &File, data_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            mapping: Mapping::new(event, 0, page_bytes() + data_bytes)?,
            data_bytes,
            joined: Vec::new(),
        })
    }

    /// Takes the records of this process that the kernel has finished.
    pub fn read(&mut self, mut take: impl FnMut(Record)) {
        let (start, size) = (self.mapping.start(), self.data_bytes);
        // SAFETY: the first page has these words, which the kernel uses atomically too.
        let [head, tail] = [
            std::mem::offset_of!(perf_event_mmap_page, data_head),
            std::mem::offset_of!(perf_event_mmap_page, data_tail),
        ]
        .map(|offset| unsafe { start.add(offset).cast::<AtomicU64>().as_ref() });
        let (end, mut position, pid) = (head.load(Acquire), tail.load(Acquire), std::process::id());
        // SAFETY: the range lies in the data, between the tail and the head, which the kernel leaves alone.
        let data = |offset, len| unsafe {
            std::slice::from_raw_parts(start.add(self.mapping.len() - size + offset).as_ptr(), len)
        };
        while position < end {
            let offset = position as usize % size;
            let len = usize::from(u16::from_ne_bytes([6, 7].map(|at| data(offset, 8)[at])));
            let mut bytes = data(offset, len.min(size - offset));
            if bytes.len() < len {
                self.joined = [bytes, data(0, len - bytes.len())].concat();
                bytes = &self.joined;
            }
            parse(bytes, pid).map(&mut take);
            position += len as u64;
        }
        tail.store(position, Release);
    }
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn u32(&mut self) -> Option<u32> {
        self.0.split_off(..4)?.try_into().ok().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.0.split_off(..8)?.try_into().ok().map(u64::from_ne_bytes)
    }
}

fn parse(bytes: &[u8], own_pid: u32) -> Option<Record> {
    const ID_BYTES: usize = 24;
    let mut fields = Fields(bytes);
    let (kind, misc) = (fields.u32()?, fields.u32()? & 0xFFFF);
    // These open a sample, and close any other record.
    let mut ids = Fields(match kind {
        PERF_RECORD_SAMPLE => fields.0.split_off(..ID_BYTES)?,
        _ => fields.0.split_off(fields.0.len().checked_sub(ID_BYTES)?..)?,
    });
    let (mut pid, mut tid, time, event) = (ids.u32()?, ids.u32()?, ids.u64()?, ids.u64()?);
    let what = match kind {
        PERF_RECORD_SWITCH if misc & PERF_RECORD_MISC_SWITCH_OUT == 0 => What::SwitchedIn,
        PERF_RECORD_SWITCH => {
            What::SwitchedOut { was_preempted: misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 }
        }
        PERF_RECORD_SAMPLE => What::Sample(parse_stack(fields)?),
        PERF_RECORD_FORK => {
            (pid, _, tid) = (fields.u32()?, fields.u32()?, fields.u32()?);
            What::Started { parent: fields.u32()? }
        }
        PERF_RECORD_COMM => {
            (pid, tid) = (fields.u32()?, fields.u32()?);
            What::Renamed(
                std::ffi::CStr::from_bytes_until_nul(fields.0).ok()?.to_string_lossy().into_owned(),
            )
        }
        PERF_RECORD_EXIT => What::Exited,
        PERF_RECORD_MMAP => What::MappedCode,
        PERF_RECORD_LOST => What::Lost((fields.u64()?, fields.u64()?).1),
        _ => return None,
    };
    (pid == own_pid).then_some(Record { time, tid, event, what })
}

fn parse_stack(mut fields: Fields<'_>) -> Option<StackCopy> {
    fields.u64().filter(|&abi| abi != 0)?;
    let frame_pointer = fields.u64()?;
    let link = if cfg!(target_arch = "aarch64") { fields.u64()? } else { 0 };
    let (stack_pointer, instruction, room) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let bytes = fields.0.split_off(..room as usize)?;
    let bytes = bytes.get(..fields.u64().unwrap_or(0) as usize)?.to_vec();
    Some(StackCopy { instruction, stack_pointer, frame_pointer, link, bytes })
}
