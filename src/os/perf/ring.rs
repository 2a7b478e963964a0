//! The memory in which the kernel leaves the records of one CPU.

use super::record::{self, Happened, Record};
use crate::os::mapping::Mapping;
use perf_event_open_sys::bindings::perf_event_mmap_page;
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

pub fn page_bytes() -> usize {
    // SAFETY: the call only asks.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A page with the kernel's position and ours, and then the data.
pub struct Ring {
    cpu: u32,
    mapping: Mapping,
    data_bytes: usize,
    /// Holds a record that wraps around the end.
    joined: Vec<u8>,
}

impl Ring {
    /// `data_bytes` is a power of two. The ring outlives the descriptor.
    pub fn new(event: &File, cpu: u32, data_bytes: usize) -> io::Result<Self> {
        let mapping = Mapping::new(event, 0, page_bytes() + data_bytes)?;
        Ok(Self { cpu, mapping, data_bytes, joined: Vec::new() })
    }

    /// Appends the records that the kernel has finished.
    pub fn read(&mut self, records: &mut Vec<Record>) {
        let (start, size) = (self.mapping.start(), self.data_bytes);
        // SAFETY: the first page has these words, which the kernel uses atomically too.
        let word = |offset| unsafe { start.add(offset).cast::<AtomicU64>().as_ref() };
        let head = word(offset_of!(perf_event_mmap_page, data_head));
        let tail = word(offset_of!(perf_event_mmap_page, data_tail));
        // SAFETY: the range lies in the data, between the tail and the head, which the kernel leaves alone.
        let data = |offset, len| unsafe {
            std::slice::from_raw_parts(start.add(self.mapping.len() - size + offset).as_ptr(), len)
        };
        let (mut position, end) = (tail.load(Acquire), head.load(Acquire));
        // The largest record is a sample, whose stack takes at most an eighth of the ring.
        let was_full = (end - position) as usize > size - size / 7;
        while position < end {
            let offset = position as usize % size;
            let header = data(offset, 8);
            let len = usize::from(u16::from_ne_bytes([header[6], header[7]]));
            let mut bytes = data(offset, len.min(size - offset));
            if bytes.len() < len {
                self.joined.clear();
                self.joined.extend_from_slice(bytes);
                self.joined.extend_from_slice(data(0, len - bytes.len()));
                bytes = &self.joined;
            }
            records.extend(record::parse(bytes, self.cpu));
            position += len as u64;
        }
        tail.store(position, Release);
        if let Some(last) = records.last().filter(|_| was_full) {
            records.push(Record { what: Happened::RingWasFull, ..*last });
        }
    }
}
