//! Reads a [`Module`] from an ELF file, or from the parts of one that a process has mapped.
//!
//! The mapped parts have no sections and no full symbol table. But the program headers lead to the
//! build id, the tables for unwinding and the exported functions.

use super::module::{Function, Module, Names, Segment, UnwindIndex};
use framehop::{ExplicitModuleSectionInfo, Unwinder};
use gimli::{BaseAddresses, EhFrameHdr, NativeEndian};
use object::elf::{self, FileHeader64, ProgramHeader64, Sym64};
use object::read::elf::{
    Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader, SectionHeader, Sym,
};
use object::{Endianness, ReadRef};
use std::sync::Arc;

type Header = FileHeader64<Endianness>;

/// Some bytes of a module, and their address.
type Placed<'a> = (u64, &'a [u8]);

/// Also returns the offset of the functions' names in the file.
pub fn read_file<'a>(data: impl ReadRef<'a>) -> Option<(Module, u64)> {
    let elf = Elf::parse(data)?;
    let endian = elf.endian;
    let sections = elf.header.sections(endian, data).ok().filter(|it| !it.is_empty());
    let Some(sections) = sections else { return Some((read_mapped(data, 0)?, 0)) };
    let section = |name: &str| {
        let (_, section) = sections.section_by_name(endian, name.as_bytes())?;
        Some((section.sh_addr(endian), section.data(endian, data).ok()?))
    };
    let table = |kind| sections.symbols(endian, data, kind).ok().filter(|it| !it.is_empty());
    let symbols = table(elf::SHT_SYMTAB).or_else(|| table(elf::SHT_DYNSYM)).unwrap_or_default();
    let names = sections.section(symbols.string_section()).map_or(0, |it| it.sh_offset(endian));
    Some((elf.module(symbols.symbols(), section(".eh_frame_hdr"), section(".eh_frame")), names))
}

/// `base` is the address of the file's first byte in the process.
pub fn read_mapped<'a>(data: impl ReadRef<'a>, base: u64) -> Option<Module> {
    let elf = Elf::parse(data)?;
    let header = elf
        .of_type(elf::PT_GNU_EH_FRAME)
        .next()
        .and_then(|it| Some((it.p_vaddr(elf.endian), it.data(elf.endian, data).ok()?)));
    let entries = header.and_then(|(address, bytes)| {
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let header = EhFrameHdr::new(bytes, NativeEndian).parse(&bases, 8).ok()?;
        let address = header.eh_frame_ptr().direct().ok()?;
        Some((address, elf.bytes_at(address, u64::MAX)?))
    });
    let (symbols, names) = elf.exports(base).unwrap_or_default();
    let module = elf.module(symbols, header, entries);
    let bytes = module.bytes + names.len();
    Some(Module { names: Some(Names::InMemory(names.to_vec())), bytes, ..module })
}

struct Elf<'a, R> {
    data: R,
    endian: Endianness,
    header: &'a Header,
    segments: &'a [ProgramHeader64<Endianness>],
}

impl<'a, R: ReadRef<'a>> Elf<'a, R> {
    fn parse(data: R) -> Option<Self> {
        let header = Header::parse(data).ok()?;
        let endian = header.endian().ok()?;
        Some(Self { data, endian, header, segments: header.program_headers(endian, data).ok()? })
    }

    fn of_type(
        &self,
        kind: elf::ProgramType,
    ) -> impl Iterator<Item = &'a ProgramHeader64<Endianness>> {
        self.segments.iter().filter(move |it| it.p_type(self.endian) == kind)
    }

    /// Fewer than `len` if their segment ends.
    fn bytes_at(&self, address: u64, len: u64) -> Option<&'a [u8]> {
        self.of_type(elf::PT_LOAD).find_map(|segment| {
            let (offset, bytes) = segment.file_range(self.endian);
            let skipped =
                address.checked_sub(segment.p_vaddr(self.endian)).filter(|&it| it < bytes)?;
            self.data.read_bytes_at(offset.checked_add(skipped)?, len.min(bytes - skipped)).ok()
        })
    }

    /// The dynamic symbols, and their names.
    fn exports(&self, base: u64) -> Option<(&'a [Sym64<Endianness>], &'a [u8])> {
        /// A hash table does not say how long it is. This is enough for a million symbols.
        const MAX_HASH_BYTES: u64 = 8 << 20;
        let endian = self.endian;
        let entries = self.of_type(elf::PT_DYNAMIC).next()?.dynamic(endian, self.data).ok()??;
        let value = |tag| Some(entries.iter().find(|it| it.d_tag(endian) == tag)?.d_val(endian));
        // glibc changes these addresses to the process's, and musl does not.
        let bias = base.wrapping_sub(self.of_type(elf::PT_LOAD).next()?.p_vaddr(endian));
        let bytes = |tag, len| {
            let address = value(tag)?;
            self.bytes_at(address.checked_sub(bias).unwrap_or(address), len)
        };
        let count = match bytes(elf::DT_GNU_HASH, MAX_HASH_BYTES) {
            Some(table) => {
                GnuHashTable::<Header>::parse(endian, table).ok()?.symbol_table_length(endian)?
            }
            None => HashTable::<Header>::parse(endian, bytes(elf::DT_HASH, MAX_HASH_BYTES)?)
                .ok()?
                .symbol_table_length(),
        };
        let symbols =
            bytes(elf::DT_SYMTAB, u64::from(count) * size_of::<Sym64<Endianness>>() as u64)?;
        let symbols = object::pod::slice_from_all_bytes(symbols).ok()?;
        Some((symbols, bytes(elf::DT_STRTAB, value(elf::DT_STRSZ)?)?))
    }

    fn build_id(&self) -> Option<Vec<u8>> {
        let notes = self.segments.iter().filter_map(|it| it.notes(self.endian, self.data).ok()?);
        let note = notes.flat_map(|it| it.map_while(Result::ok)).find(|note| {
            note.name() == elf::ELF_NOTE_GNU && note.n_type(self.endian) == elf::NT_GNU_BUILD_ID
        });
        Some(note?.desc().to_vec())
    }

    /// `header` and `entries` are `.eh_frame_hdr` and `.eh_frame`.
    fn module(
        &self,
        symbols: &[Sym64<Endianness>],
        header: Option<Placed<'_>>,
        entries: Option<Placed<'_>>,
    ) -> Module {
        let endian = self.endian;
        let is_code = |it: &&ProgramHeader64<_>| it.p_flags(endian).contains(elf::PF_X);
        let segment = |it: &ProgramHeader64<_>| Segment {
            address: it.p_vaddr(endian),
            file_offset: it.p_offset(endian),
            bytes: it.p_filesz(endian),
        };
        let segments: Vec<_> = self.of_type(elf::PT_LOAD).filter(is_code).map(segment).collect();

        let mut functions: Vec<_> = (symbols.iter())
            .filter(|it| it.st_type() == elf::STT_FUNC && it.st_size(endian) > 0)
            .map(|it| Function {
                address: it.st_value(endian),
                bytes: it.st_size(endian) as u32,
                name_offset: it.st_name(endian),
            })
            .collect();
        functions.sort_by_key(|function| function.address);

        let range =
            |(address, bytes): Placed<'_>| address..address.saturating_add(bytes.len() as u64);
        let copy = |(_, bytes): Placed<'_>| Arc::<[u8]>::from(bytes);
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: header.map(range),
            eh_frame_hdr: header.map(copy),
            eh_frame_svma: entries.map(range),
            eh_frame: entries.map(copy),
            ..Default::default()
        };
        let index = || {
            let bases =
                BaseAddresses::default().set_eh_frame_hdr(header?.0).set_eh_frame(entries?.0);
            Some(UnwindIndex {
                header: sections.eh_frame_hdr.clone()?,
                entries: sections.eh_frame.clone()?,
                bases,
            })
        };
        let table_bytes: usize = header.iter().chain(&entries).map(|(_, it)| it.len()).sum();
        let mut module = Module {
            build_id: self.build_id().unwrap_or_default(),
            text: segments.iter().copied().max_by_key(|it| it.bytes).unwrap_or_default(),
            bytes: table_bytes + size_of_val(&*functions),
            index: index(),
            entry_point: self.header.e_entry(endian),
            segments,
            functions,
            ..Module::default()
        };
        // framehop takes addresses from its base up, in 32 bits.
        let base = module.segments.first().map_or(0, |it| it.address);
        let sections = ExplicitModuleSectionInfo { base_svma: base, ..sections };
        module.tables.add_module(framehop::Module::new(
            String::new(),
            base..u64::MAX,
            base,
            sections,
        ));
        module
    }
}
