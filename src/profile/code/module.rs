//! A program or library: its tables for unwinding, and its functions' names.

use super::jit_names::JitNames;
use crate::os::file::CheckedFile;
use framehop::{MayAllocateDuringUnwind, UnwinderNative};
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use std::fs::Metadata;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::{Arc, Mutex};

const MAX_NAME_BYTES: usize = 1024;
/// The dynamic linker makes its first calls within this many bytes of its entry point.
const ENTRY_CODE_BYTES: u64 = 128;

/// Its addresses are those in its file, so one module serves every process that maps the file.
#[derive(Default)]
pub struct Module {
    /// No other module of this profile has had the same. It is never zero.
    pub number: u64,
    pub path: String,
    pub build_id: Vec<u8>,
    /// All zero if the file could not be read. Addresses are then offsets in the file.
    pub text: Segment,
    /// For code that is in no file: the process that made it. Addresses are then that process's.
    pub jit_pid: Option<u32>,
    pub(super) jit_names: Mutex<JitNames>,
    /// All segments with code, of which `text` is the largest.
    pub(super) segments: Vec<Segment>,
    /// Where a process starts that runs this file. Zero in most libraries.
    pub(super) entry_point: u64,
    /// In the order of their addresses.
    pub(super) functions: Vec<Function>,
    pub(super) names: Option<Names>,
    pub(super) index: Option<UnwindIndex>,
    pub(super) tables: UnwinderNative<Arc<[u8]>, MayAllocateDuringUnwind>,
    /// About how much memory all this takes.
    pub(super) bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub address: u64,
    pub file_offset: u64,
    pub bytes: u64,
}

pub(super) struct Function {
    pub address: u64,
    pub bytes: u32,
    pub name_offset: u32,
}

pub(super) enum Names {
    /// Names can take hundreds of megabytes, so they stay in the file until one is needed.
    InFile {
        file: CheckedFile,
        version: FileVersion,
        start: u64,
    },
    InMemory(Vec<u8>),
}

/// Tells a file from any other, and from what it held before it was overwritten.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileVersion {
    device: u64,
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
}

impl FileVersion {
    pub fn of(file: &Metadata) -> Self {
        let modified = (file.mtime(), file.mtime_nsec());
        Self { device: file.dev(), inode: file.ino(), bytes: file.len(), modified }
    }
}

/// The sections `.eh_frame_hdr` and `.eh_frame`, which have an entry for each function even if the
/// file is stripped.
pub(super) struct UnwindIndex {
    pub header: Arc<[u8]>,
    pub entries: Arc<[u8]>,
    pub bases: BaseAddresses,
}

impl UnwindIndex {
    fn function_start(&self, address: u64) -> Option<u64> {
        let header = EhFrameHdr::new(&self.header, NativeEndian).parse(&self.bases, 8).ok()?;
        let entries = EhFrame::new(&self.entries, NativeEndian);
        let entry = header.table()?.fde_for_address(
            &entries,
            &self.bases,
            address,
            EhFrame::cie_from_offset,
        );
        Some(entry.ok()?.initial_address())
    }
}

impl Module {
    fn function_at(&self, address: u64) -> Option<&Function> {
        let function =
            self.functions[..self.functions.partition_point(|it| it.address <= address)].last()?;
        (address - function.address < function.bytes.into()).then_some(function)
    }

    /// By the symbols, or else by the tables for unwinding.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        match self.function_at(address) {
            Some(function) => Some(function.address),
            None => self.index.as_ref()?.function_start(address),
        }
    }

    /// Fills `code` from the module's file, which outlasts the processes that have mapped it.
    pub fn read_code(&self, address: u64, code: &mut [u8]) -> Option<()> {
        let Names::InFile { file, version, .. } = self.names.as_ref()? else { return None };
        let offset = self.segments.iter().find_map(|segment| {
            let skipped = address.checked_sub(segment.address).filter(|&it| it < segment.bytes)?;
            segment.file_offset.checked_add(skipped)
        })?;
        let (file, now) = file.even_if_deleted()?;
        file.read_exact_at(code, offset).ok().filter(|()| FileVersion::of(&now) == *version)
    }

    /// Whether a process starts in this code, although no table says so, as in the dynamic linker.
    pub fn is_bare_entry(&self, address: u64) -> bool {
        self.entry_point != 0
            && address.wrapping_sub(self.entry_point) < ENTRY_CODE_BYTES
            && self.function_start(address).is_none()
    }

    pub fn function_name(&self, address: u64) -> Option<String> {
        if let Some(pid) = self.jit_pid {
            return self.jit_names.lock().ok()?.name_at(pid, address);
        }
        let offset = self.function_at(address)?.name_offset;
        let mut buffer = [0; 4 * MAX_NAME_BYTES];
        let bytes = match self.names.as_ref()? {
            Names::InMemory(names) => names.get(offset as usize..)?,
            Names::InFile { file, version, start } => {
                let (file, now) = file.even_if_deleted()?;
                let len = file.read_at(&mut buffer, start + u64::from(offset)).ok()?;
                (FileVersion::of(&now) == *version).then_some(&buffer[..len])?
            }
        };
        let symbol = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?);
        Some(
            demangled(&symbol).as_deref().unwrap_or(&symbol).chars().take(MAX_NAME_BYTES).collect(),
        )
    }
}

fn demangled(symbol: &str) -> Option<String> {
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => Some(format!("{name:#}")),
        Err(_) if symbol.starts_with("_Z") => {
            cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()
        }
        Err(_) => None,
    }
}
