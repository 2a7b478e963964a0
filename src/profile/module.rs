//! A program or library that is mapped here: its tables for unwinding, and its functions' names.

use crate::os::{self, file::CheckedFile};
use framehop::ExplicitModuleSectionInfo;
use object::read::elf::{ElfFile64, Sym};
use object::{Object, ObjectSection, ObjectSegment, ReadCache, ReadRef};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

const MAX_NAME_BYTES: usize = 1024;

/// A line of `/proc/self/maps` that has code.
#[derive(Clone, PartialEq, Eq)]
pub struct Region {
    pub addresses: Range<u64>,
    file_offset: u64,
    inode: u64,
    pub path: String,
}

impl Region {
    /// In the order of their addresses.
    pub fn all() -> Vec<Self> {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        String::from_utf8_lossy(&maps).lines().filter_map(Self::parse).collect()
    }

    fn parse(line: &str) -> Option<Self> {
        let [addresses, rights, offset, _device, inode, path] =
            line.splitn(6, ' ').collect::<Vec<_>>().try_into().ok()?;
        let ((start, end), hex) =
            (addresses.split_once('-')?, |text| u64::from_str_radix(text, 16).ok());
        let path = rights.contains('x').then(|| path.trim_start().to_owned())?;
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            file_offset: hex(offset)?,
            inode: inode.parse().ok()?,
            path,
        })
    }
}

struct Function {
    address: u64,
    bytes: u32,
    name_offset: u32,
}

/// Names can take hundreds of megabytes, so they stay in the file until one is needed.
enum Names {
    InFile(CheckedFile, u64),
    InMemory(Vec<u8>),
}

/// Its addresses are those in the file. They are mapped `bias` higher.
#[derive(Default)]
pub struct Module {
    pub build_id: Vec<u8>,
    pub bias: u64,
    functions: Vec<Function>,
    names: Option<Names>,
}

pub type UnwindTables = ExplicitModuleSectionInfo<Vec<u8>>;

impl Module {
    pub fn load(region: &Region) -> Option<(Self, UnwindTables)> {
        if region.path == "[vdso]" {
            let Range { start, end } = region.addresses;
            let mut image = os::stack::read_memory(start, (end - start) as usize);
            let (module, tables, names_offset) = Self::parse(&*image, region)?;
            let names =
                Some(Names::InMemory(image.split_off(image.len().min(names_offset as usize))));
            return Some((Self { names, ..module }, tables));
        }
        // The program's own file can be read even after it has been replaced.
        let open = |path: &str| {
            File::open(path)
                .ok()
                .filter(|it| it.metadata().is_ok_and(|it| it.ino() == region.inode))
        };
        let file = open("/proc/self/exe")
            .or_else(|| File::open(&region.path).ok().filter(|_| region.inode != 0))?;
        let (module, tables, names_offset) = Self::parse(&ReadCache::new(&file), region)?;
        let names = CheckedFile::new(file).ok().map(|file| Names::InFile(file, names_offset));
        Some((Self { names, ..module }, tables))
    }

    /// Also returns where the names start.
    fn parse<'a>(data: impl ReadRef<'a>, region: &Region) -> Option<(Self, UnwindTables, u64)> {
        let elf = ElfFile64::<object::Endianness, _>::parse(data).ok()?;
        // A mapping starts at a page, which may be before its segment. Other segments can end there too.
        let mapped = region.file_offset
            ..region.file_offset + (region.addresses.end - region.addresses.start);
        let segment = elf.segments().filter(|it| it.permissions().executable()).find(|it| {
            let (start, len) = it.file_range();
            start < mapped.end && mapped.start < start + len
        })?;
        let address_in_file =
            segment.address().wrapping_sub(segment.file_range().0).wrapping_add(region.file_offset);

        let range =
            |name| elf.section_by_name(name).map(|it| it.address()..it.address() + it.size());
        let bytes = |name| Some(elf.section_by_name(name)?.data().ok()?.to_vec());
        let tables = UnwindTables {
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame: bytes(".eh_frame"),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr: bytes(".eh_frame_hdr"),
            ..Default::default()
        };

        let (symbols, endian) =
            ([elf.elf_symbol_table(), elf.elf_dynamic_symbol_table()], elf.endian());
        let symbols = symbols.into_iter().find(|it| !it.is_empty()).unwrap_or(symbols[0]);
        let mut functions: Vec<_> = (symbols.iter())
            .filter(|it| it.st_type() == object::elf::STT_FUNC && it.st_size(endian) > 0)
            .map(|it| Function {
                address: it.st_value(endian),
                bytes: it.st_size(endian) as u32,
                name_offset: it.st_name(endian),
            })
            .collect();
        functions.sort_by_key(|function| function.address);
        let names =
            elf.section_by_index(symbols.string_section()).ok().and_then(|it| it.file_range());
        let build_id = elf.build_id().ok().flatten().unwrap_or_default().to_vec();
        let bias = region.addresses.start.wrapping_sub(address_in_file);
        Some((Self { build_id, bias, functions, names: None }, tables, names.map_or(0, |it| it.0)))
    }

    fn function_at(&self, address: u64) -> Option<&Function> {
        let function =
            self.functions[..self.functions.partition_point(|it| it.address <= address)].last()?;
        (address - function.address < function.bytes.into()).then_some(function)
    }

    /// `None` unless a function with a name is there.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        self.function_at(address).map(|function| function.address)
    }

    pub fn function_name(&self, address: u64) -> Option<String> {
        let (offset, mut buffer) =
            (self.function_at(address)?.name_offset, [0; 4 * MAX_NAME_BYTES]);
        let bytes = match self.names.as_ref()? {
            Names::InMemory(names) => names.get(offset as usize..)?,
            Names::InFile(file, start) => {
                let len = file.get().ok()?.read_at(&mut buffer, start + u64::from(offset)).ok()?;
                &buffer[..len]
            }
        };
        let symbol = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?);
        let as_cpp = || {
            cpp_demangle::Symbol::new(&*symbol)
                .ok()
                .filter(|_| symbol.starts_with("_Z"))?
                .demangle()
                .ok()
        };
        let name =
            rustc_demangle::try_demangle(&symbol).ok().map(|it| format!("{it:#}")).or_else(as_cpp);
        Some(name.as_deref().unwrap_or(&symbol).chars().take(MAX_NAME_BYTES).collect())
    }
}
