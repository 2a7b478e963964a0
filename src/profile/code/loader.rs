//! Finds the [`Module`] that a process has mapped in some region.
//!
//! By then the path may lead to another file, or the file may have been overwritten. Such a file is
//! never used. What the process still has in its memory is read instead.

use super::elf;
use super::module::{FileVersion, Module, Names};
use crate::os;
use crate::os::file::CheckedFile;
use crate::os::procfs::{Folder, Procfs, Region};
use object::ReadCache;
use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Modules that no process uses are kept for the next, up to these limits. Each holds a descriptor.
const MAX_IDLE_MODULES: usize = 32;
const MAX_IDLE_BYTES: usize = 64 << 20;
const VDSO: &str = "[vdso]";

pub struct Loader {
    procfs: Procfs,
    /// Each with the time when it was last asked for.
    files: HashMap<FileVersion, (Arc<Module>, u64)>,
    /// The kernel gives the same to every process.
    vdso: Option<Arc<Module>>,
    /// Stands for each file that could not be read, by its path.
    unreadable: HashMap<PathBuf, Arc<Module>>,
    last_number: u64,
}

impl Loader {
    pub fn new(procfs: Procfs) -> Self {
        Self {
            procfs,
            files: HashMap::new(),
            vdso: None,
            unreadable: HashMap::new(),
            last_number: 0,
        }
    }

    /// Whether the region has code that the process has made itself.
    pub fn is_generated(region: &Region) -> bool {
        region.inode == 0 && region.path != Path::new(VDSO)
    }

    /// Stands for all the code that one process makes.
    pub fn generated_code(&mut self, pid: u32) -> Arc<Module> {
        self.named(
            Module { jit_pid: Some(pid), ..Module::default() },
            Path::new("[generated code]"),
        )
    }

    /// `mapped_at` is a time at which the file was mapped there.
    pub fn load(&mut self, pid: u32, region: &Region, mapped_at: u64) -> Arc<Module> {
        let found = match region.inode {
            0 => self.vdso(),
            _ => self.load_file(pid, region, mapped_at).or_else(|| {
                let module = read_memory(&self.procfs.process(pid)?, region)?;
                Some(self.named(module, &region.path))
            }),
        };
        found.or_else(|| self.unreadable.get(&region.path).cloned()).unwrap_or_else(|| {
            let module = self.named(Module::default(), &region.path);
            if self.unreadable.len() >= MAX_IDLE_MODULES {
                self.unreadable.clear();
            }
            self.unreadable.insert(region.path.clone(), module.clone());
            module
        })
    }

    fn named(&mut self, module: Module, path: &Path) -> Arc<Module> {
        self.last_number += 1;
        let path = path.to_string_lossy().into_owned();
        Arc::new(Module { number: self.last_number, path, ..module })
    }

    fn vdso(&mut self) -> Option<Arc<Module>> {
        if self.vdso.is_none() {
            let own = self.procfs.process(os::process_id())?;
            let region = own.regions().into_iter().find(|it| it.path == Path::new(VDSO))?;
            self.vdso = Some(self.named(read_memory(&own, &region)?, &region.path));
        }
        self.vdso.clone()
    }

    fn load_file(&mut self, pid: u32, region: &Region, mapped_at: u64) -> Option<Arc<Module>> {
        let mut paths = vec![region.path.clone()];
        if let Some(process) = self.procfs.process(pid) {
            // The process may be in a container. Its program can be read even after it was deleted, and
            // with privileges so can its libraries.
            let (start, end) = (region.addresses.start, region.addresses.end);
            paths.push(process.file("root").join(region.path.strip_prefix("/").ok()?));
            paths.extend([
                process.file("exe"),
                process.file(format!("map_files/{start:x}-{end:x}")),
            ]);
        }
        let is_right = |file: &Metadata| {
            file.is_file() && file.ino() == region.inode && !has_changed_since(file, mapped_at)
        };
        let (path, metadata) =
            paths.iter().find_map(|path| Some((path, path.metadata().ok().filter(is_right)?)))?;
        let version = FileVersion::of(&metadata);
        if let Some((module, last_use)) = self.files.get_mut(&version) {
            *last_use = os::boot_time();
            return Some(module.clone());
        }

        let file = File::open(path).ok()?;
        file.metadata().ok().filter(|opened| FileVersion::of(opened) == version)?;
        let (mut module, start) = elf::read_file(&ReadCache::new(&file))?;
        if module.names.is_none() {
            module.names =
                CheckedFile::new(file).ok().map(|file| Names::InFile { file, version, start });
        }
        let module = self.named(module, &region.path);
        self.drop_idle_modules();
        self.files.insert(version, (module.clone(), os::boot_time()));
        Some(module)
    }

    fn drop_idle_modules(&mut self) {
        let mut idle: Vec<_> = (self.files.iter())
            .filter(|(_, (module, _))| Arc::strong_count(module) == 1)
            .map(|(version, (module, last_use))| (*last_use, *version, module.bytes))
            .collect();
        idle.sort_by_key(|&(last_use, ..)| std::cmp::Reverse(last_use));
        let mut total_bytes = 0;
        for (rank, (_, version, bytes)) in idle.into_iter().enumerate() {
            total_bytes += bytes;
            if rank >= MAX_IDLE_MODULES || total_bytes > MAX_IDLE_BYTES {
                self.files.remove(&version);
            }
        }
    }
}

/// A copy can be given any time of modification, and a new link changes the inode's time. So both
/// must be recent.
fn has_changed_since(file: &Metadata, time: u64) -> bool {
    let now = SystemTime::now();
    let then = now - Duration::from_nanos(os::boot_time().saturating_sub(time));
    let inode_changed =
        UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    (then..now).contains(&inode_changed) && file.modified().is_ok_and(|modified| modified > then)
}

fn read_memory(process: &Folder, code: &Region) -> Option<Module> {
    let parts = || {
        let mut regions = process.regions();
        regions.retain(|it| it.inode == code.inode && it.path == code.path);
        let is_start =
            |it: &Region| it.file_offset == 0 && it.addresses.start <= code.addresses.start;
        Some(regions.split_off(regions.iter().rposition(is_start)?))
    };
    let before =
        parts().filter(|all| all.iter().any(|it| it.addresses.contains(&code.addresses.start)))?;
    let file = MappedFile { memory: process.memory().ok()?, parts: &before, position: 0 };
    let module = elf::read_mapped(&ReadCache::new(file), before[0].addresses.start)?;
    // Had it been unloaded meanwhile, we might have read some of another library.
    parts().filter(|after| after.first() == before.first()).map(|_| module)
}

/// Reads a file through the regions in which a process has mapped it.
struct MappedFile<'a> {
    memory: File,
    parts: &'a [Region],
    position: u64,
}

fn end_in_file(part: &Region) -> u64 {
    part.file_offset + (part.addresses.end - part.addresses.start)
}

impl Read for MappedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let has_it = |it: &&Region| (it.file_offset..end_in_file(it)).contains(&self.position);
        let Some(part) = self.parts.iter().find(has_it) else { return Ok(0) };
        let len = buffer.len().min((end_in_file(part) - self.position) as usize);
        let address = part.addresses.start + (self.position - part.file_offset);
        let len = self.memory.read_at(&mut buffer[..len], address)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for MappedFile<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let len = self.parts.iter().map(end_in_file).max().unwrap_or(0);
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(step) => len.saturating_add_signed(step),
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
        };
        Ok(self.position)
    }
}
