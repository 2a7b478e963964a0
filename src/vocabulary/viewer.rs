//! The other viewers that a mirror can feed.

use std::path::PathBuf;

#[derive(Debug)]
pub enum Viewer {
    Atrace,
    Gpuvis,
    /// With no path, the profiler that started the program.
    Sysprof(Option<PathBuf>),
}
