//! An address in a stack, and what can be known of it.

use std::borrow::Cow;
use std::sync::Arc;

/// A program or library, or the code that a process has compiled.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Module {
    /// Perfetto keeps each machine's modules apart.
    pub machine: u32,
    /// As Perfetto puts it together.
    pub path: Vec<u8>,
    /// Empty if it has none.
    pub build_id: Vec<u8>,
}

impl Module {
    pub fn path_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.path)
    }

    pub fn file_name(&self) -> String {
        self.path_text().rsplit('/').next().unwrap_or_default().to_owned()
    }
}

/// The last byte of a call, or the instruction at which a thread was stopped.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The function that the profiler found there, or an empty text.
    pub name: Arc<str>,
    pub module: Arc<Module>,
    /// As in the module's file.
    pub address: u64,
    /// False where the address is only the start of the named function, as in version 2's traces. The
    /// line and the inlined functions at that address are then not the frame's.
    pub is_exact: bool,
}

/// A function that is running at an address. Where some are inlined, an address has several.
#[derive(Clone, PartialEq, Eq)]
pub struct Function {
    pub name: Arc<str>,
    pub file: Option<Arc<str>>,
    /// The line that is running. In all but the innermost function, that is the line of a call.
    pub line: Option<u32>,
}
