//! Finds the file that has a module's debug info. Only a file with the module's build id will do.
//!
//! It looks where debuggers do: at the program itself, at the file that its debug link names, and under
//! `.build-id` in each folder of debug files. The folders that the user gives are also searched whole.

use super::frame::Module;
use debug_object::read::elf::{ElfFile, FileHeader};
use debug_object::{Endianness, FileKind, Object, ObjectSection, ReadCache, elf};
use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

/// Where distributions install debug files.
const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// What the headers of an ELF file say.
#[derive(Clone)]
pub struct ElfFacts {
    pub path: PathBuf,
    pub has_dwarf: bool,
    has_symbol_table: bool,
    build_id: Vec<u8>,
    /// The name of the file that its debug info was moved to.
    debug_link: Option<PathBuf>,
    /// The path and the build id of the file to which `dwz` has moved what several programs share.
    shared_part: Option<(PathBuf, Vec<u8>)>,
}

impl ElfFacts {
    /// `None` for anything but a regular ELF file. A trace can name any path, such as a pipe's.
    fn read(path: &Path) -> Option<Self> {
        if !path.is_file() {
            return None;
        }
        let data = ReadCache::new(File::open(path).ok()?);
        match FileKind::parse(&data).ok()? {
            FileKind::Elf32 => Self::parse::<elf::FileHeader32<Endianness>>(path, &data),
            FileKind::Elf64 => Self::parse::<elf::FileHeader64<Endianness>>(path, &data),
            _ => None,
        }
    }

    fn parse<Header: FileHeader>(path: &Path, data: &ReadCache<File>) -> Option<Self> {
        let file = ElfFile::<Header, _>::parse(data).ok()?;
        let has = |name| file.section_by_name(name).and_then(|it| it.file_range()).is_some();
        let as_path = |name: &[u8]| PathBuf::from(&*String::from_utf8_lossy(name));
        let shared_part = file.gnu_debugaltlink().ok().flatten();
        Some(Self {
            path: path.to_owned(),
            has_dwarf: has(".debug_info"),
            has_symbol_table: has(".symtab"),
            build_id: file.build_id().ok().flatten().unwrap_or_default().to_vec(),
            debug_link: file.gnu_debuglink().ok().flatten().map(|(name, _)| as_path(name)),
            shared_part: shared_part.map(|(name, id)| (as_path(name), id.to_vec())),
        })
    }
}

/// What a search for one module came to.
#[derive(Default)]
pub struct Found {
    /// The file with the most to tell.
    pub best: Option<ElfFacts>,
    /// Files in the expected places that are of another build.
    pub other_builds: Vec<PathBuf>,
}

#[derive(Default)]
pub struct DebugFiles {
    folders: Vec<PathBuf>,
    /// All ELF files under the folders, by build id.
    index: OnceCell<HashMap<Vec<u8>, Vec<PathBuf>>>,
}

impl DebugFiles {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, index: OnceCell::new() }
    }

    /// Finds nothing for a module without a build id, since no file could be shown to be the same.
    pub fn find(&self, module: &Module) -> Found {
        let mut found = Found::default();
        if module.build_id.is_empty() {
            return found;
        }
        let path = module.path_text();
        let program = Path::new(path.strip_suffix(" (deleted)").unwrap_or(&path));
        let mut places =
            vec![program.to_owned(), PathBuf::from(format!("{}.debug", program.display()))];
        if let Some(link) = ElfFacts::read(program).and_then(|it| it.debug_link) {
            places.extend(self.places_of_link(program, &link));
        }
        if let Some(name) = program.file_name() {
            places.extend(self.folders.iter().map(|folder| folder.join(name)));
        }

        let worth = |file: &ElfFacts| (file.has_dwarf, file.has_symbol_table);
        for file in self.files(places, &module.build_id) {
            if file.build_id != module.build_id {
                if !found.other_builds.contains(&file.path) {
                    found.other_builds.push(file.path);
                }
            } else if file.has_dwarf {
                found.best = Some(file);
                break;
            } else if found.best.as_ref().is_none_or(|best| worth(best) < worth(&file)) {
                found.best = Some(file);
            }
        }
        found
    }

    /// The file that has the rest of this one's DWARF, if `dwz` has split it.
    pub fn shared_part_of(&self, file: &ElfFacts) -> Option<PathBuf> {
        let (link, build_id) = file.shared_part.as_ref()?;
        let beside = file.path.canonicalize().ok()?.with_file_name("").join(link);
        self.files(vec![beside], build_id).find(|it| it.build_id == *build_id).map(|it| it.path)
    }

    fn all_folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_FOLDER)])
    }

    fn places_of_link(&self, program: &Path, link: &Path) -> Vec<PathBuf> {
        let beside = program.parent().unwrap_or(program);
        let below_root = beside.strip_prefix("/").unwrap_or(beside);
        let mirrored = self.all_folders().map(|folder| folder.join(below_root));
        let folders = [beside.to_owned(), beside.join(".debug")].into_iter().chain(mirrored);
        folders.map(|folder| folder.join(link)).collect()
    }

    /// The files at `places`, and then those that a build id leads to. Each is read when it is reached.
    fn files(&self, places: Vec<PathBuf>, build_id: &[u8]) -> impl Iterator<Item = ElfFacts> {
        let id = hex(build_id);
        let (first_byte, rest) = id.split_at(id.len().min(2));
        let name = format!(".build-id/{first_byte}/{rest}.debug");
        let by_id = self.all_folders().map(move |folder| folder.join(&name));
        let indexed = std::iter::once_with(move || self.index().get(build_id)).flatten().flatten();
        places.into_iter().chain(by_id).chain(indexed.cloned()).filter_map(|it| ElfFacts::read(&it))
    }

    fn index(&self) -> &HashMap<Vec<u8>, Vec<PathBuf>> {
        self.index.get_or_init(|| {
            let mut index = HashMap::<Vec<u8>, Vec<PathBuf>>::new();
            let mut waiting = self.folders.clone();
            while let Some(folder) = waiting.pop() {
                for entry in folder.read_dir().into_iter().flatten().flatten() {
                    // A link to a folder is not followed, since it could lead in a circle.
                    if entry.file_type().is_ok_and(|it| it.is_dir()) {
                        waiting.push(entry.path());
                    } else if let Some(file) = ElfFacts::read(&entry.path()) {
                        index.entry(file.build_id).or_default().push(file.path);
                    }
                }
            }
            index
        })
    }

    /// The file with this name in one of the folders that the user gave.
    pub fn in_folders(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
