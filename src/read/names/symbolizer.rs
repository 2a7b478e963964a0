//! Looks frames up in DWARF, in symbol tables and in perf maps.

use super::debug_files::{DebugFiles, hex};
use super::frame::{Frame, Function, Module};
use crate::encoding::perf_map::{self, PerfMap};
use addr2line::Loader;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// The profiler cuts a name at the same length.
const MAX_NAME_CHARS: usize = 1024;
/// Some compilers write their map only as the process exits, which may be this long after its last sample.
const PERF_MAP_DELAY: Duration = Duration::from_secs(60);

/// From a trace's start to its last sample, by the wall clock.
pub type Lifetime = Option<RangeInclusive<SystemTime>>;

enum Source {
    Elf(Box<Loader>),
    PerfMap(PerfMap),
    Nothing,
}

struct Opened {
    source: Source,
    /// Where the names come from, or why there are none.
    origin: String,
}

/// It opens the file of each module once.
#[derive(Default)]
pub struct Symbolizer {
    files: DebugFiles,
    modules: HashMap<Arc<Module>, Opened>,
}

/// As [`Symbolizer::functions_at`], with the files of this machine. All traces of a command share those.
pub fn functions_by_local_files(frame: &Frame, lifetime: &Lifetime) -> Vec<Function> {
    thread_local!(static LOCAL: RefCell<Symbolizer> = RefCell::default());
    LOCAL.with_borrow_mut(|symbolizer| symbolizer.functions_at(frame, lifetime))
}

impl Symbolizer {
    /// `folders` are searched besides the usual places.
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { files: DebugFiles::new(folders), modules: HashMap::new() }
    }

    /// From the innermost function out. It is empty if there is nothing to add to the frame's own name.
    pub fn functions_at(&mut self, frame: &Frame, lifetime: &Lifetime) -> Vec<Function> {
        // For compiled code, a name from the time of the sample is the best: memory may have been reused.
        let is_compiled = perf_map::pid_of(&frame.module.path_text()).is_some();
        if !frame.is_exact || is_compiled && !frame.name.is_empty() {
            return Vec::new();
        }
        let Self { files, modules } = self;
        let opened = modules.entry(frame.module.clone());
        match &opened.or_insert_with(|| open(files, &frame.module, lifetime)).source {
            Source::Elf(loader) => look_up(loader, frame),
            Source::PerfMap(map) => {
                let named = |name: &str| Function { name: name.into(), file: None, line: None };
                map.name_at(frame.address).map(named).into_iter().collect()
            }
            Source::Nothing => Vec::new(),
        }
    }

    /// For the user: which file was used for the module, or why none was. `None` if none was sought.
    pub fn origin(&self, module: &Module) -> Option<&str> {
        self.modules.get(module).map(|opened| &*opened.origin)
    }
}

fn open(files: &DebugFiles, module: &Module, lifetime: &Lifetime) -> Opened {
    let opened = match perf_map::pid_of(&module.path_text()) {
        Some(_) => open_perf_map(files, module, lifetime),
        None => open_elf(files, module),
    };
    opened.unwrap_or_else(|origin| Opened { source: Source::Nothing, origin })
}

fn open_elf(files: &DebugFiles, module: &Module) -> Result<Opened, String> {
    if module.build_id.is_empty() {
        return Err(
            "it has no build id, so no file can be matched: link it with --build-id".to_owned()
        );
    }
    let (found, id) = (files.find(module), hex(&module.build_id));
    let refusals: String = found
        .other_builds
        .iter()
        .map(|it| format!("; {} is of another build", it.display()))
        .collect();
    let file = found.best.ok_or_else(|| format!("no file has the build id {id}{refusals}"))?;
    let path = file.path.display();
    let loader = Loader::new_with_sup(&file.path, files.shared_part_of(&file))
        .map_err(|error| format!("cannot read {path}: {error}"))?;
    let origin = match file.has_dwarf {
        true => format!("from {path}"),
        false => format!("no file with the build id {id} has debug info{refusals}"),
    };
    Ok(Opened { source: Source::Elf(Box::new(loader)), origin })
}

/// A map has no build id. So it must be in a folder that the user gave, or be as old as the trace: any
/// other is that of another process with the same pid.
fn open_perf_map(
    files: &DebugFiles,
    module: &Module,
    lifetime: &Lifetime,
) -> Result<Opened, String> {
    let usual = PathBuf::from(&*module.path_text());
    let path = files
        .in_folders(&module.file_name())
        .or_else(|| was_written_during(&usual, lifetime).then_some(usual))
        .ok_or("no perf map was written while it ran")?;
    let text =
        std::fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let mut map = PerfMap::default();
    map.add_lines(&text);
    Ok(Opened { source: Source::PerfMap(map), origin: format!("from {}", path.display()) })
}

fn was_written_during(path: &Path, lifetime: &Lifetime) -> bool {
    let (Some(lifetime), Ok(file)) = (lifetime, path.symlink_metadata()) else { return false };
    let Ok(modified) = file.modified() else { return false };
    let created = file.created().unwrap_or(modified);
    let delay = created.duration_since(*lifetime.end()).unwrap_or_default();
    file.is_file() && modified >= *lifetime.start() && delay <= PERF_MAP_DELAY
}

fn look_up(loader: &Loader, frame: &Frame) -> Vec<Function> {
    let mut functions = in_dwarf(loader, frame.address).unwrap_or_default();
    // The function that was called keeps its name in the symbol table, which is the name that it has in
    // frames without debug info, and in other tools.
    let symbol = match &*frame.name {
        "" => loader.find_symbol(frame.address).map(demangled),
        _ => Some(frame.name.clone()),
    };
    match (functions.last_mut(), symbol) {
        (Some(outermost), Some(name)) => outermost.name = name,
        (None, Some(name)) if frame.name.is_empty() => {
            functions.push(Function { name, file: None, line: None })
        }
        _ => {}
    }
    functions.retain(|function| !function.name.is_empty());
    functions
}

/// `None` if the debug info is damaged there.
fn in_dwarf(loader: &Loader, address: u64) -> Option<Vec<Function>> {
    let (mut frames, mut functions) = (loader.find_frames(address).ok()?, Vec::new());
    while let Some(frame) = frames.next().ok()? {
        let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
        let location = frame.location.as_ref();
        functions.push(Function {
            name: demangled(name.as_deref().unwrap_or_default()),
            file: location.and_then(|it| it.file).map(Arc::from),
            line: location.and_then(|it| it.line).filter(|&line| line > 0),
        });
    }
    Some(functions)
}

fn demangled(symbol: &str) -> Arc<str> {
    // A C function such as `f` would pass for the name of a C++ type.
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");
    let name =
        if is_mangled { addr2line::demangle_auto(symbol.into(), None) } else { symbol.into() };
    name.chars().take(MAX_NAME_CHARS).collect::<String>().into()
}
