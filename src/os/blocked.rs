//! Looks at a thread that is blocked, without disturbing it.

use super::procfs::Folder;
use super::stack::{self, StackCopy};
use std::fs::File;
use std::io::{self, Read};

/// Twice what a sample has, since this is copied once for each wait and nothing else can complete it.
const STACK_BYTES: usize = 2 * stack::STACK_BYTES;

/// The kernel tells only two of a blocked thread's registers. The frame pointer is given this value,
/// which is no address, so that unwinding stops where it needs the real one.
pub const UNKNOWN_REGISTER: u64 = 1 << 62;

#[derive(Clone, Copy)]
pub struct SystemCall {
    pub number: libc::c_long,
    /// They are private to the program, and must not reach a trace.
    pub arguments: [u64; 6],
}

pub struct Blocked {
    /// `None` outside a system call, as in a page fault.
    pub call: Option<SystemCall>,
    pub stack: StackCopy,
}

/// `None` if the thread is not blocked. It may wake meanwhile, and the result is then worthless.
pub fn look(tid: u32, thread: &Folder) -> io::Result<Option<Blocked>> {
    let mut line = [0; 256];
    let len = match File::open(thread.file("syscall")).and_then(|mut it| it.read(&mut line)) {
        Err(_) if is_exiting(thread) => return Ok(None),
        read => read?,
    };
    let Some(mut blocked) = parse(&String::from_utf8_lossy(&line[..len])) else { return Ok(None) };
    blocked.stack.bytes = stack::read_memory(tid, blocked.stack.stack_pointer, STACK_BYTES)?;
    Ok(Some(blocked))
}

/// Once a thread has given up its memory, its files belong to root, and that is no refusal.
fn is_exiting(thread: &Folder) -> bool {
    const MEMORY_BYTES: usize = 23;
    thread.stat().is_none_or(|stat| stat.number(MEMORY_BYTES) == Some(0))
}

/// The line has the call's number and its arguments, or else -1, and then the two registers.
fn parse(line: &str) -> Option<Blocked> {
    let mut words = line.split_whitespace();
    let number = words.next()?.parse().ok()?;
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let values: Vec<u64> = words.map(hex).collect::<Option<_>>()?;
    let (arguments, &[stack_pointer, instruction]) = values.split_last_chunk()?;
    let call = arguments.try_into().ok().map(|arguments| SystemCall { number, arguments });
    let stack = StackCopy {
        instruction,
        stack_pointer,
        frame_pointer: UNKNOWN_REGISTER,
        link: UNKNOWN_REGISTER,
        bytes: Vec::new(),
    };
    // A thread that has exited has zeros.
    (stack_pointer != 0).then_some(Blocked { call, stack })
}
