//! Finds the code from which a thread will be woken, given the code in which it waits.
//!
//! Rust's locks, parking_lot and many others both wait and wake through one function, such as libc's
//! `syscall`. Then the place is the very instruction that the waiter is in. glibc's own locks have
//! their system calls inline, so there it takes the library's symbols.
//!
//! A wrong place does no harm: a hit counts only if its registers name the futex of a waiter.

use crate::os::procfs::Folder;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, ReadCache};
use std::fs::File;
use std::ops::Range;

const SYSCALL_INSTRUCTION: [u8; 2] = [0x0F, 0x05];
/// How far after the start of `__lll_lock_wake_private` the function for other mutexes has ended.
const WAKE_FUNCTIONS_BYTES: u64 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Site {
    pub address: u64,
    pub code: SiteCode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SiteCode {
    /// The instruction that makes a system call.
    SystemCall,
    /// The start of `pthread_cond_signal`, or of `pthread_cond_broadcast`.
    Signal,
    Broadcast,
}

/// `waiting_at` is the address after the waiter's system call.
pub fn find(process: &Folder, waiting_at: u64) -> Vec<Site> {
    let address = waiting_at.wrapping_sub(SYSCALL_INSTRUCTION.len() as u64);
    in_glibc(process, waiting_at).unwrap_or(vec![Site { address, code: SiteCode::SystemCall }])
}

/// `None` unless the thread waits in one of glibc's own locks.
fn in_glibc(process: &Folder, waiting_at: u64) -> Option<Vec<Site>> {
    let region = process.regions().into_iter().find(|it| it.addresses.contains(&waiting_at))?;
    if !region.path.file_name()?.to_str()?.starts_with("libc.so") {
        return None;
    }
    let file = File::open(process.file("root").join(region.path.strip_prefix("/").ok()?)).ok()?;
    let cache = ReadCache::new(file);
    let library = ElfFile64::<Endianness, _>::parse(&cache).ok()?;

    let offset = waiting_at - region.addresses.start + region.file_offset;
    let (text, in_library) = library.segments().find_map(|segment| {
        let (start, len) = segment.file_range();
        let address = segment.address() + offset.checked_sub(start).filter(|&it| it < len)?;
        Some((segment, address))
    })?;
    // A function can have an older version beside it, which is a short one that calls the other.
    let function = |name: &str| -> Option<Range<u64>> {
        let versions = library.dynamic_symbols().filter(|it| it.name() == Ok(name));
        versions.max_by_key(|it| it.size()).map(|it| it.address()..it.address() + it.size())
    };
    let site = |address: u64, code| Site {
        address: address.wrapping_add(waiting_at.wrapping_sub(in_library)),
        code,
    };
    if function("syscall")?.contains(&in_library) {
        return None;
    }

    // Four functions follow each other: the waits for private mutexes and for others, then the wakes.
    // Only those for private ones have symbols.
    let private_wait = function("__lll_lock_wait_private")?;
    let wakes = function("__lll_lock_wake_private")?.start;
    if !(private_wait.start..wakes).contains(&in_library) {
        return Some(vec![
            site(function("pthread_cond_signal")?.start, SiteCode::Signal),
            site(function("pthread_cond_broadcast")?.start, SiteCode::Broadcast),
        ]);
    }
    let (text_offset, _) = text.file_range();
    let wakes_offset = text_offset + wakes.checked_sub(text.address())?;
    let code = object::ReadRef::read_bytes_at(&cache, wakes_offset, WAKE_FUNCTIONS_BYTES).ok()?;
    let mut calls = (wakes..).zip(code.windows(2)).filter(|(_, it)| *it == SYSCALL_INSTRUCTION);
    let (address, _) = calls.nth(usize::from(!private_wait.contains(&in_library)))?;
    Some(vec![site(address, SiteCode::SystemCall)])
}
