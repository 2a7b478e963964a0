//! Copies of a thread's stack, for another thread to unwind.

/// How much of a stack is copied. Calls further out than that are lost.
pub const STACK_BYTES: usize = 32 << 10;

/// This is private memory of the program. Only the return addresses in it may reach a trace.
pub struct StackCopy {
    pub instruction: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
    /// The link register, on Arm.
    #[cfg_attr(target_arch = "x86_64", expect(dead_code))]
    pub link: u64,
    /// From the stack pointer up.
    pub bytes: Vec<u8>,
}

impl StackCopy {
    /// Of the calling thread.
    #[inline(never)]
    pub fn here() -> Self {
        let (instruction, stack_pointer, frame_pointer, link);
        // SAFETY: these only read registers.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov rcx, rbp", "lea rax, [rip]", "mov rdx, rsp", "xor esi, esi",
                out("rax") instruction, out("rdx") stack_pointer, out("rcx") frame_pointer, out("rsi") link);
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("adr x0, .", "mov x1, sp", "mov x2, x29", "mov x3, x30",
                out("x0") instruction, out("x1") stack_pointer, out("x2") frame_pointer, out("x3") link);
        }
        let bytes = read_memory(stack_pointer, STACK_BYTES);
        Self { instruction, stack_pointer, frame_pointer, link, bytes }
    }
}

/// As much as is mapped from `address` on. Nobody knows where a coroutine's stack ends, but the kernel
/// stops there without a fault.
pub fn read_memory(address: u64, len: usize) -> Vec<u8> {
    let mut bytes = Vec::<u8>::with_capacity(len);
    let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: len };
    let from =
        libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: len };
    // SAFETY: the vector has room for `len` bytes, and the call says how many it has written.
    unsafe {
        bytes.set_len(libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0).max(0) as usize)
    };
    bytes
}
