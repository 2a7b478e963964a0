//! The records of performance events, as `man perf_event_open` lays them out.

use crate::os::procfs::Region;
use crate::os::stack::StackCopy;
use perf_event_open_sys::bindings::*;

pub struct Record {
    /// On the boot clock, as it reads outside any time namespace.
    pub time: u64,
    pub cpu: u32,
    /// These are the ids of the thread that was running, in the pid namespace of the event's opener.
    pub pid: u32,
    pub tid: u32,
    /// Which of the events that were opened it stems from.
    pub event: u64,
    /// Which inherited copy of that event wrote it. Each copy has a timer of its own.
    pub copy: u64,
    pub what: Happened,
}

pub enum Happened {
    SwitchedIn,
    SwitchedOut {
        was_preempted: bool,
    },
    /// The timer has ticked, or a breakpoint was hit. There is no stack if the thread has left user space for good.
    Sampled {
        is_in_kernel: bool,
        stack: Option<StackCopy>,
        /// On x86-64, the registers that hold a system call's number and its first three arguments.
        call_registers: [u64; 4],
    },
    /// The kernel has stopped the timer, or restarted it, to limit the rate of samples.
    Throttled(bool),
    /// The running thread has started this one, in its own process or as a new one.
    Started {
        pid: u32,
        tid: u32,
    },
    Renamed {
        tid: u32,
        name: String,
    },
    /// The process runs another program from here on, with this name.
    Executed(String),
    Exited,
    MappedCode(Box<Region>),
    /// The ring had no room for this many records. The kernel says so only with its next one.
    Lost(u64),
    /// So until then, this says that the records after this time may be missing.
    RingWasFull,
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn u32(&mut self) -> Option<u32> {
        self.0.split_off(..4)?.try_into().ok().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.0.split_off(..8)?.try_into().ok().map(u64::from_ne_bytes)
    }

    fn text(&self) -> Option<&[u8]> {
        self.0.split(|&byte| byte == 0).next()
    }
}

pub fn parse(bytes: &[u8], cpu: u32) -> Option<Record> {
    const ID_BYTES: usize = 32;
    let mut fields = Fields(bytes);
    let (kind, misc) = (fields.u32()?, fields.u32()? & 0xFFFF);
    // These open a sample, and close any other record.
    let mut ids = Fields(match kind {
        PERF_RECORD_SAMPLE => fields.0.split_off(..ID_BYTES)?,
        _ => fields.0.split_off(fields.0.len().checked_sub(ID_BYTES)?..)?,
    });
    let (pid, tid, time, event, copy) =
        (ids.u32()?, ids.u32()?, ids.u64()?, ids.u64()?, ids.u64()?);
    let what = match kind {
        PERF_RECORD_SWITCH if misc & PERF_RECORD_MISC_SWITCH_OUT == 0 => Happened::SwitchedIn,
        PERF_RECORD_SWITCH => {
            Happened::SwitchedOut { was_preempted: misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 }
        }
        PERF_RECORD_SAMPLE => {
            let (call_registers, stack) = parse_stack(fields).unzip();
            Happened::Sampled {
                is_in_kernel: misc & PERF_RECORD_MISC_CPUMODE_MASK != PERF_RECORD_MISC_USER,
                stack,
                call_registers: call_registers.unwrap_or_default(),
            }
        }
        PERF_RECORD_THROTTLE => Happened::Throttled(true),
        PERF_RECORD_UNTHROTTLE => Happened::Throttled(false),
        PERF_RECORD_FORK => {
            let (pid, _parent_pid, tid) = (fields.u32()?, fields.u32()?, fields.u32()?);
            Happened::Started { pid, tid }
        }
        PERF_RECORD_COMM => {
            let (_pid, tid) = (fields.u32()?, fields.u32()?);
            let name = String::from_utf8_lossy(fields.text()?).into_owned();
            match misc & PERF_RECORD_MISC_COMM_EXEC {
                0 => Happened::Renamed { tid, name },
                _ => Happened::Executed(name),
            }
        }
        PERF_RECORD_EXIT => Happened::Exited,
        PERF_RECORD_MMAP2 => Happened::MappedCode(Box::new(parse_region(fields)?)),
        PERF_RECORD_LOST => {
            let (_event, count) = (fields.u64()?, fields.u64()?);
            Happened::Lost(count)
        }
        _ => return None,
    };
    Some(Record { time, cpu, pid, tid, event, copy, what })
}

fn parse_region(mut fields: Fields<'_>) -> Option<Region> {
    let (_pid_and_tid, start, len) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let (file_offset, _device, inode) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let (_generation, _rights_and_flags) = (fields.u64()?, fields.u64()?);
    Some(Region::new(start..start + len, file_offset, inode, true, fields.text()?))
}

fn parse_stack(mut fields: Fields<'_>) -> Option<([u64; 4], StackCopy)> {
    fields.u64().filter(|&abi| abi != u64::from(PERF_SAMPLE_REGS_ABI_NONE))?;
    let mut call_registers = [0; 4];
    if cfg!(target_arch = "x86_64") {
        let (ax, dx, si, di) = (fields.u64()?, fields.u64()?, fields.u64()?, fields.u64()?);
        call_registers = [ax, di, si, dx];
    }
    let frame_pointer = fields.u64()?;
    let link = if cfg!(target_arch = "aarch64") { fields.u64()? } else { 0 };
    let (stack_pointer, instruction, room) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let bytes = fields.0.split_off(..room as usize)?;
    let bytes = bytes.get(..fields.u64().unwrap_or(0) as usize)?.to_vec();
    Some((call_registers, StackCopy { instruction, stack_pointer, frame_pointer, link, bytes }))
}
