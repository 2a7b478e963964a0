//! Copies of a thread's stack, for another thread to unwind.

use std::arch::asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

/// How much is copied of a stack whose top is not known, as by the kernel for a sample.
pub const STACK_BYTES: usize = 32 << 10;
/// The same for a thread's own stack. Only the part that is in use is copied, which is seldom this much.
const MAX_OWN_STACK_BYTES: usize = 256 << 10;
/// How far up the stack the landmarks of a position are sought.
const LANDMARK_BYTES: usize = 1 << 10;
const MIN_PAGE_BYTES: usize = 4 << 10;

/// This is private memory of the program. Only the return addresses in it may reach a trace.
#[derive(Clone)]
pub struct StackCopy<Bytes = Vec<u8>> {
    pub instruction: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
    /// The link register, on Arm.
    pub link: u64,
    /// From the stack pointer up.
    pub bytes: Bytes,
}

impl<Bytes> StackCopy<Bytes> {
    pub fn with_bytes<Other>(&self, bytes: Other) -> StackCopy<Other> {
        let Self { instruction, stack_pointer, frame_pointer, link, .. } = *self;
        StackCopy { instruction, stack_pointer, frame_pointer, link, bytes }
    }
}

impl<Bytes: AsRef<[u8]>> StackCopy<Bytes> {
    /// `None` outside the copy.
    pub fn word_at(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.stack_pointer)?).ok()?;
        Some(u64::from_ne_bytes(*self.bytes.as_ref().get(offset..)?.first_chunk()?))
    }
}

/// A point in the calling thread's stack. It exists only inside [`at_this_call`].
pub struct Position {
    registers: StackCopy<()>,
    /// It must stay on its thread.
    _not_sync: PhantomData<*const ()>,
}

/// Gives `work` the position of this very call. So a stack that is copied there has exactly one frame
/// more than its caller's, however the compiler has inlined the rest.
#[cold]
#[inline(never)]
pub fn at_this_call<A>(argument: A, work: fn(&Position, A)) {
    let (instruction, stack_pointer, frame_pointer, link);
    // SAFETY: these only read registers.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov rcx, rbp", "lea rax, [rip]", "mov rdx, rsp", "xor esi, esi",
            out("rax") instruction, out("rdx") stack_pointer, out("rcx") frame_pointer, out("rsi") link);
        #[cfg(target_arch = "aarch64")]
        asm!("adr x0, .", "mov x1, sp", "mov x2, x29", "mov x3, x30",
            out("x0") instruction, out("x1") stack_pointer, out("x2") frame_pointer, out("x3") link);
    }
    let registers = StackCopy { instruction, stack_pointer, frame_pointer, link, bytes: () };
    work(&Position { registers, _not_sync: PhantomData }, argument);
}

impl Position {
    pub fn registers(&self) -> StackCopy<()> {
        self.registers.clone()
    }

    /// Appends the stack from here up. A coroutine's, or a very deep one, takes `process_vm_readv`, which
    /// the system may refuse.
    pub fn append_stack(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let len = match self.bytes_to_top() {
            Some(len @ 8..=MAX_OWN_STACK_BYTES) => len / 8 * 8,
            // The bounds of the main thread's stack may take in other mappings, far below its top.
            other => {
                let len = other.map_or(STACK_BYTES, |_| MAX_OWN_STACK_BYTES);
                out.extend(read_memory(std::process::id(), self.registers.stack_pointer, len)?);
                return Ok(());
            }
        };
        out.reserve(len);
        let (from, to) = (self.registers.stack_pointer, out.spare_capacity_mut().as_mut_ptr());
        // SAFETY: these are whole words between the stack pointer and the top, and `out` has room
        // for them. They are read in assembly, since Rust may not read other functions' frames.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _, options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("2: ldr x3, [x0], 8", "str x3, [x1], 8", "subs x2, x2, 8", "b.gt 2b",
                inout("x0") from => _, inout("x1") to => _, inout("x2") len => _, out("x3") _, options(nostack));
            out.set_len(out.len() + len);
        }
        Ok(())
    }

    /// Sums up the stack pointer, and those of the nearest words of the stack that point into `code`.
    /// They are mostly the return addresses of the innermost calls, so the sum tells callers apart.
    #[inline]
    pub fn sum_of_landmarks(&self, code: Range<u64>) -> u64 {
        let rest_of_page = MIN_PAGE_BYTES - self.registers.stack_pointer as usize % MIN_PAGE_BYTES;
        let len = self.bytes_to_top().unwrap_or(rest_of_page).min(LANDMARK_BYTES);
        let code_bytes = code.end - code.start;
        (0..len / 8).fold(self.registers.stack_pointer, |sum, index| {
            let word: u64;
            // SAFETY: the word is below the top of the thread's own stack, or in the page that the stack
            // pointer is in. It is read in assembly for the reason above.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                asm!("mov {}, [{} + 8 * {}]", lateout(reg) word, in(reg) self.registers.stack_pointer, in(reg) index, options(nostack, readonly, preserves_flags));
                #[cfg(target_arch = "aarch64")]
                asm!("ldr {}, [{}, {}, lsl #3]", lateout(reg) word, in(reg) self.registers.stack_pointer, in(reg) index, options(nostack, readonly, preserves_flags));
            }
            let offset = word.wrapping_sub(code.start);
            let landmark = std::hint::select_unpredictable(offset < code_bytes, offset, 0);
            sum.wrapping_add(landmark.rotate_left(index as u32))
        })
    }

    /// `None` on another stack than the thread's own, such as a coroutine's.
    fn bytes_to_top(&self) -> Option<usize> {
        thread_local!(static BOUNDS: Cell<Option<(u64, u64)>> = const { Cell::new(None) });
        let (bottom, top) = BOUNDS.get().unwrap_or_else(|| bounds_of_thread().unwrap_or_default());
        BOUNDS.set(Some((bottom, top)));
        (bottom..top)
            .contains(&self.registers.stack_pointer)
            .then(|| (top - self.registers.stack_pointer) as usize)
    }
}

/// The lowest address of the calling thread's stack, and the one above its highest.
#[cold]
fn bounds_of_thread() -> Option<(u64, u64)> {
    let mut attributes = MaybeUninit::<libc::pthread_attr_t>::uninit();
    let (mut bottom, mut len) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once the first call has filled them, and destroyed once.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut len);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some((bottom.addr() as u64, (bottom.addr() + len) as u64))
}

/// The addresses of the code of the program or library that this crate is linked into.
pub fn own_code() -> Range<u64> {
    unsafe extern "C" fn visit(
        module: *mut libc::dl_phdr_info,
        _: usize,
        found: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a module that stays loaded during this call.
        let (base, headers) = unsafe {
            let module = &*module;
            (
                module.dlpi_addr,
                std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()),
            )
        };
        let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let mut segments = loaded.map(|it| base + it.p_vaddr..base + it.p_vaddr + it.p_memsz);
        let own_address = own_code as *const () as u64;
        let Some(segment) = segments.find(|it| it.contains(&own_address)) else { return 0 };
        // SAFETY: this is the pointer that `own_code` has passed.
        unsafe { found.cast::<Range<u64>>().write(segment) };
        1
    }
    let mut found: Range<u64> = 0..0;
    // SAFETY: `found` outlives the call, and has the type that `visit` writes.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// As much as is mapped from `address` on. Nobody knows where a coroutine's stack ends, but the kernel
/// stops there without a fault.
pub fn read_memory(pid: u32, address: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::<u8>::with_capacity(len);
    let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: len };
    let from =
        libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: len };
    // SAFETY: the vector has room for `len` bytes.
    let read = unsafe { libc::process_vm_readv(pid as i32, &to, 1, &from, 1, 0) };
    let read = usize::try_from(read).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: the call has written that many.
    unsafe { bytes.set_len(read) };
    Ok(bytes)
}
