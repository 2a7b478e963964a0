//! The command's inputs and outputs.

use crate::os::draft::{self, Replacement};
use crate::os::file;
use crate::read::summary::table::printable;
use crate::vocabulary::error::Error;
use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressBarIter, ProgressFinish, ProgressStyle};
use same_file::Handle;
use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};

/// Smaller inputs are read before anyone could look.
const PROGRESS_FROM_BYTES: u64 = 8 << 20;

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// A trace that can be read again and again.
pub struct Input {
    pub path: PathBuf,
    /// A copy of what came through a pipe. Other files are open only while they are read, since a
    /// rotated trace can have more pieces than a process may have open.
    copy: Option<File>,
}

impl Input {
    pub fn new(path: &Path) -> Result<Self> {
        let mut input = Self { path: path.to_owned(), copy: None };
        input.copy = Self::copy_if_pipe(path).with_context(|| format!("cannot read {input}"))?;
        Ok(input)
    }

    fn copy_if_pipe(path: &Path) -> io::Result<Option<File>> {
        let mut pipe: Box<dyn io::Read> = match path {
            _ if is_standard(path) => Box::new(io::stdin()),
            _ if path.metadata()?.is_file() => return Ok(None),
            _ => Box::new(File::open(path)?),
        };
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut pipe, &mut copy)?;
        Ok(Some(copy))
    }

    pub fn file(&self) -> io::Result<File> {
        let mut file =
            self.copy.as_ref().map_or_else(|| File::open(&self.path), File::try_clone)?;
        file.rewind().map(|()| file)
    }

    /// Shows its progress, if standard error is a terminal.
    pub fn read(&self) -> io::Result<ProgressBarIter<File>> {
        let file = self.file()?;
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%")
            .map_err(io::Error::other)?;
        let bar = match file.metadata()?.len() {
            len @ PROGRESS_FROM_BYTES.. => ProgressBar::new(len),
            _ => ProgressBar::hidden(),
        };
        Ok(bar
            .with_style(style)
            .with_message(self.to_string())
            .with_finish(ProgressFinish::AndClear)
            .wrap_read(file))
    }

    /// Equal for two paths to one file. `None` for a named pipe, which opening again would hang on.
    pub fn identity(&self) -> Option<Handle> {
        match self.copy {
            None => Handle::from_path(&self.path).ok(),
            Some(_) => Handle::stdin().ok().filter(|_| is_standard(&self.path)),
        }
    }

    /// Whether its permissions keep other users from reading it.
    fn is_private(&self) -> bool {
        let path = if is_standard(&self.path) { Path::new("/dev/stdin") } else { &self.path };
        path.is_file() && file::mode_of(path).is_some_and(|mode| mode & 0o004 == 0)
    }

    /// Says which file an error is about: a failed write is the output's.
    pub fn blame(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Io(cause) => anyhow::Error::new(cause).context("cannot write the output"),
            error => anyhow::Error::new(error).context(self.to_string()),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match is_standard(&self.path) {
            true => f.write_str("standard input"),
            false => f.write_str(&printable(&self.path.to_string_lossy())),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Text,
    Binary,
}

/// A file at `path` appears whole or not at all, and is never one of the `inputs`. It is private if
/// any of them is.
pub fn write<T>(
    path: &Path,
    content: Content,
    inputs: &[Input],
    fill: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let cannot_write = || format!("cannot write {}", printable(&path.to_string_lossy()));
    if is_standard(path) {
        if content == Content::Binary && io::stdout().is_terminal() {
            bail!("a trace is not text: redirect standard output, or name a file");
        }
        refuse_inputs(Handle::stdout().ok().filter(is_file), inputs)?;
        return fill(&mut io::stdout().lock());
    }
    if path.is_file() {
        refuse_inputs(Handle::from_path(path).ok(), inputs)?;
    }
    let mode = if inputs.iter().any(Input::is_private) { file::PRIVATE } else { file::ORDINARY };
    let mut replacement = Replacement::begin(path, mode).with_context(cannot_write)?;
    let filled = fill(replacement.file())?;
    replacement.finish().with_context(cannot_write)?;
    Ok(filled)
}

/// For work that is too long to learn only at its end that its result has nowhere to go.
pub fn check_writable(path: &Path) -> Result<()> {
    draft::check_writable(path)
        .with_context(|| format!("cannot write {}", printable(&path.to_string_lossy())))
}

fn is_file(handle: &Handle) -> bool {
    handle.as_file().metadata().is_ok_and(|it| it.is_file())
}

fn refuse_inputs(output: Option<Handle>, inputs: &[Input]) -> Result<()> {
    match inputs.iter().find(|input| output.is_some() && input.identity() == output) {
        Some(input) => bail!("the output would overwrite {input}, which is an input"),
        None => Ok(()),
    }
}
