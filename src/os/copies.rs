//! Finds the other copies of this library in the process.
//!
//! `dlsym` sees neither a library that was opened with `RTLD_LOCAL` nor one that exports no symbol of
//! ours. So each copy leaves an ELF note in its file, which the loader's list of segments leads to:
//!
//! ```text
//! u32 11   u32 4   u32 1   "trackevent\0\0"   i32: the distance from this number to the copy's `Presence`
//! ```
//!
//! Other systems have no such list, and there each copy finds only itself.

use super::callback::Callback;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// What a copy shows to the others. It starts as zeros, even before its file has been relocated.
#[repr(C)]
pub struct Presence {
    /// The table of the copy that records, once there is one.
    pub leader: AtomicPtr<c_void>,
    /// Tells this copy of that table. It is empty until the copy is ready for the call.
    pub follow: Callback<extern "C" fn(*mut c_void)>,
    /// The copy sets this when it is loaded. Whichever of two copies finds the other clears it in both.
    pub is_alone: AtomicBool,
}

static PRESENCE: Presence = Presence {
    leader: AtomicPtr::new(std::ptr::null_mut()),
    follow: Callback::new(),
    is_alone: AtomicBool::new(false),
};

/// Puts one list of items in builds that can find other copies, and another list in the rest.
macro_rules! where_copies_are_found {
    ({ $($found:item)* } else { $($apart:item)* }) => {
        $crate::os::copies::where_copies_are_found!(
            @gate all(
                any(target_os = "linux", target_os = "android"),
                any(
                    target_arch = "x86_64", target_arch = "x86", target_arch = "aarch64",
                    target_arch = "arm", target_arch = "riscv64"
                ),
                not(miri)
            ), { $($found)* } { $($apart)* }
        );
    };
    (@gate $condition:meta, { $($found:item)* } { $($apart:item)* }) => {
        $(#[cfg($condition)] $found)*
        $(#[cfg(not($condition))] $apart)*
    };
}
pub(crate) use where_copies_are_found;

/// Has the loader call one `extern "C" fn()` before the constructors of the program, and another after
/// its destructors. From a static library, the linker takes these only along with the module that they
/// stand in.
macro_rules! at_load_and_unload {
    ($load:ident, $unload:ident) => {
        $crate::os::copies::where_copies_are_found!({
            #[used]
            #[allow(unsafe_code, reason = "these sections hold pointers to such functions")]
            #[unsafe(link_section = ".init_array.00100")]
            static AT_LOAD: extern "C" fn() = $load;
            #[used]
            #[allow(unsafe_code, reason = "as above")]
            #[unsafe(link_section = ".fini_array.00100")]
            static AT_UNLOAD: extern "C" fn() = $unload;
        } else {
            const _: [extern "C" fn(); 2] = [$load, $unload];
        });
    };
}
pub(crate) use at_load_and_unload;

where_copies_are_found!({
    const NOTE_NAME: &[u8] = b"trackevent\0";
    const NOTE_TYPE: u32 = 1;

    /// This copy's presence. The note is in every file that this function is linked into.
    #[inline(never)]
    pub fn own() -> &'static Presence {
        // SAFETY: this adds no instruction. Being hidden, the symbol is in the same file as the note.
        unsafe {
            std::arch::asm!(
                ".hidden {presence}",
                ".pushsection .note.trackevent, \"a\", %note",
                ".balign 4",
                ".4byte {name_bytes}, 4, {note_type}",
                ".asciz \"trackevent\"",
                ".balign 4",
                "2: .4byte {presence} - 2b",
                ".popsection",
                presence = sym PRESENCE,
                name_bytes = const NOTE_NAME.len(),
                note_type = const NOTE_TYPE,
                options(nomem, nostack, preserves_flags),
            );
        }
        &PRESENCE
    }

    /// Visits every copy in the order of loading. None is unmapped meanwhile, and `visit` must load none.
    pub fn each(visit: &mut dyn FnMut(&Presence)) {
        each_file(&mut |file| {
            for notes in file.segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE) {
                let (start, len) = (file.address_of(notes), notes.p_memsz as usize);
                if !file.has(start) || !file.has(start + len.saturating_sub(1)) {
                    continue;
                }
                let start: *const u8 = std::ptr::with_exposed_provenance(start);
                // SAFETY: these bytes are mapped, and nothing writes to them.
                let mut rest = unsafe { std::slice::from_raw_parts(start, len) };
                let alignment = if notes.p_align == 8 { 8 } else { 4 };
                while let Some(address) = next_presence(&mut rest, alignment) {
                    // SAFETY: only `own` writes such a note, in this version or another.
                    visit(unsafe { &*std::ptr::with_exposed_provenance(address) });
                }
            }
        });
    }

    /// The place in the order of loading of the file that has this address. The program's is zero.
    pub fn file_number(address: usize) -> Option<usize> {
        let (mut number, mut found) = (0, None);
        each_file(&mut |file| {
            if file.has(address) {
                found = Some(number);
            }
            number += 1;
        });
        found
    }

    #[cfg(target_pointer_width = "64")]
    type Segment = libc::Elf64_Phdr;
    #[cfg(target_pointer_width = "32")]
    type Segment = libc::Elf32_Phdr;

    /// The program or a library, as it is loaded.
    struct File<'a> {
        offset: usize,
        segments: &'a [Segment],
    }

    impl File<'_> {
        fn address_of(&self, segment: &Segment) -> usize {
            self.offset.wrapping_add(segment.p_vaddr as usize)
        }

        fn has(&self, address: usize) -> bool {
            let mut mapped = self.segments.iter().filter(|it| it.p_type == libc::PT_LOAD);
            mapped.any(|it| address.wrapping_sub(self.address_of(it)) < it.p_memsz as usize)
        }
    }

    fn each_file(mut visit: &mut dyn FnMut(File<'_>)) {
        unsafe extern "C" fn in_file(
            file: *mut libc::dl_phdr_info,
            _: usize,
            visit: *mut c_void,
        ) -> libc::c_int {
            // SAFETY: the loader describes a file that is mapped, and passes on the pointer from below.
            unsafe {
                let (file, visit) = (&*file, &mut *visit.cast::<&mut dyn FnMut(File<'_>)>());
                if !file.dlpi_phdr.is_null() {
                    let segments = std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
                    visit(File { offset: file.dlpi_addr as usize, segments });
                }
            }
            0
        }
        // SAFETY: `in_file` gets the pointer that it expects.
        unsafe { libc::dl_iterate_phdr(Some(in_file), (&raw mut visit).cast()) };
    }

    /// Consumes notes up to and with the next of ours, and returns the address that it leads to.
    fn next_presence(notes: &mut &[u8], alignment: usize) -> Option<usize> {
        const HEADER_BYTES: usize = 12;
        loop {
            let note: &[u8] = notes;
            let word = |at: usize| Some(u32::from_ne_bytes(*note.get(at..)?.first_chunk()?));
            let name = note.get(HEADER_BYTES..)?.get(..word(0)? as usize)?;
            let payload_at = (HEADER_BYTES + name.len()).next_multiple_of(alignment);
            let payload = note.get(payload_at..)?.get(..word(4)? as usize)?;
            let end = (payload_at + payload.len()).next_multiple_of(alignment);
            *notes = note.get(end..).unwrap_or_default();
            if name == NOTE_NAME && word(8)? == NOTE_TYPE {
                let distance = word(payload_at)? as i32;
                return Some(payload.as_ptr().addr().wrapping_add_signed(distance as isize));
            }
        }
    }
} else {
    pub fn own() -> &'static Presence {
        &PRESENCE
    }

    pub fn each(visit: &mut dyn FnMut(&Presence)) {
        visit(&PRESENCE);
    }

    pub fn file_number(_address: usize) -> Option<usize> {
        None
    }
});
