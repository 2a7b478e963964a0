//! Reads the instruction before a return address, to check that it calls the function that we think.

use std::fs::File;
use std::os::unix::fs::FileExt;

fn read<const N: usize>(memory: &File, address: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
}

/// Where the call before `return_address` leads, in the process that has this memory. `None` if there
/// is no call, or one through a register.
#[cfg(target_arch = "x86_64")]
pub fn callee(memory: &File, return_address: u64) -> Option<u64> {
    let relative =
        |end: u64, step: [u8; 4]| end.wrapping_add_signed(i32::from_le_bytes(step).into());
    let pointer_at = |address| read(memory, address).map(u64::from_le_bytes);
    let target = match read::<6>(memory, return_address.checked_sub(6)?)? {
        [0xFF, 0x15, step @ ..] => pointer_at(relative(return_address, step))?,
        [_, 0xE8, step @ ..] => relative(return_address, step),
        _ => return None,
    };
    // A call to another library goes through a stub: `endbr64` and `bnd` perhaps, and `jmp *x(%rip)`.
    let stub = read::<11>(memory, target)?;
    let jump = stub.strip_prefix(&[0xF3, 0x0F, 0x1E, 0xFA]).unwrap_or(&stub);
    match jump.strip_prefix(&[0xF2]).unwrap_or(jump).strip_prefix(&[0xFF, 0x25]) {
        Some(rest) => {
            let end = target + (stub.len() - rest.len() + 4) as u64;
            pointer_at(relative(end, *rest.first_chunk()?))
        }
        None => Some(target),
    }
}

/// As above. Only `bl` has its target in the instruction, as 26 bits that count words.
#[cfg(target_arch = "aarch64")]
pub fn callee(memory: &File, return_address: u64) -> Option<u64> {
    let call = return_address.checked_sub(4)?;
    let instruction = u32::from_le_bytes(read(memory, call)?);
    let step = (instruction << 6) as i32 >> 4;
    (instruction >> 26 == 0b10_0101).then(|| call.wrapping_add_signed(step.into()))
}
