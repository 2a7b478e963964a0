//! Opens the traces that a command is to analyse, so that nothing in them counts twice.
//!
//! Two dumps of one ring share events, and a slice can begin in one rotated file and end in the next.
//! So the files of one recording are merged into a temporary one, and read as that.

use super::files::Input;
use super::messages::warn;
use crate::read::Warning;
use crate::read::merge::{self, Failure};
use crate::vocabulary::error::{self, Error};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressBarIter};
use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

/// One trace, or all the files of one recording.
pub struct Recording {
    /// There is at least one.
    inputs: Vec<Input>,
    /// The merge of the inputs, if there are several.
    merged: Option<File>,
    /// What the merge found, such as a file that is cut. These have been shown.
    pub warnings: Vec<Warning>,
}

pub fn open(paths: &[PathBuf]) -> Result<Vec<Recording>> {
    join(paths.iter().map(|path| Input::new(path)).collect::<Result<_>>()?)
}

/// In the order of their first files. A file that is named twice is taken once.
pub fn join(mut inputs: Vec<Input>) -> Result<Vec<Recording>> {
    let mut real_paths = HashSet::new();
    inputs.retain(|Input { path, .. }| {
        real_paths.insert(path.canonicalize().unwrap_or(path.clone()))
    });
    // A crash can leave the last of a recording's files empty, and the others still count.
    let is_empty =
        |input: &Input| input.file().and_then(|it| it.metadata()).is_ok_and(|it| it.len() == 0);
    if !inputs.iter().all(is_empty) {
        for input in inputs.extract_if(.., |input| is_empty(input)) {
            warn(&input, &[Warning::Cut { offset: 0 }]);
        }
    }
    let mut groups = group(&inputs);
    groups.sort_by_key(|indices| indices.iter().min().copied());
    let mut inputs = Vec::from_iter(inputs.into_iter().map(Some));
    let mut take =
        |indices: Vec<usize>| indices.iter().filter_map(|&at| inputs[at].take()).collect();
    groups.into_iter().map(|indices| Recording::new(take(indices))).collect()
}

/// The indices of the inputs that belong together.
fn group(inputs: &[Input]) -> Vec<Vec<usize>> {
    let parts = Vec::from_iter(inputs.iter().map(Part::new));
    // What does not start as a plain trace stands alone. If it cannot be read, the analysis says why.
    let (plain, others): (Vec<usize>, Vec<usize>) = (0..parts.len())
        .partition(|&at| parts.len() > 1 && merge::files_by_recording(&[&parts[at]]).is_ok());
    let plain_parts = Vec::from_iter(plain.iter().map(|&at| &parts[at] as &dyn merge::Input));
    let Ok(groups) = merge::files_by_recording(&plain_parts) else {
        return (0..parts.len()).map(|at| vec![at]).collect();
    };
    let groups = groups.into_iter().map(|group| group.into_iter().map(|at| plain[at]).collect());
    groups.chain(others.into_iter().map(|at| vec![at])).collect()
}

impl Recording {
    pub fn of_one(input: Input) -> Self {
        Self { inputs: vec![input], merged: None, warnings: Vec::new() }
    }

    fn new(mut inputs: Vec<Input>) -> Result<Self> {
        if inputs.len() == 1 {
            return Ok(Self::of_one(inputs.remove(0)));
        }
        let cannot_merge = "cannot write a temporary file, to join the files of one recording";
        let mut merged = tempfile::tempfile().context(cannot_merge)?;
        let parts = Vec::from_iter(inputs.iter().map(Part::new));
        let outcome =
            merge::merge(&parts, &merge::Options::default(), &mut |it| merged.write_all(it));
        let outcome = outcome.map_err(|Failure(at, error)| match error {
            Error::Io(cause) => anyhow::Error::new(cause).context(cannot_merge),
            error => inputs[at].blame(error),
        })?;
        inputs.iter().zip(&outcome.warnings).for_each(|(input, warnings)| warn(input, warnings));
        Ok(Self { inputs, merged: Some(merged), warnings: outcome.warnings.concat() })
    }

    /// Gives the trace to `analyse`, from its start. An error then names the file.
    pub fn read<T>(
        &self,
        analyse: impl FnOnce(ProgressBarIter<File>) -> error::Result<T>,
    ) -> Result<T> {
        let trace = match &self.merged {
            None => self.inputs[0].read(),
            Some(merged) => merged.try_clone().and_then(|mut file| {
                file.rewind()?;
                Ok(ProgressBar::hidden().wrap_read(file))
            }),
        };
        trace.map_err(Error::Read).and_then(analyse).with_context(|| self.to_string())
    }
}

impl fmt::Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.inputs[..] {
            [first, second] => write!(f, "{first} and {second}"),
            [first, .., last] => write!(f, "{first} to {last}"),
            one => one.iter().try_for_each(|input| write!(f, "{input}")),
        }
    }
}

/// An input as merging takes it.
struct Part<'a> {
    input: &'a Input,
    name: String,
}

impl<'a> Part<'a> {
    fn new(input: &'a Input) -> Self {
        Self { input, name: input.to_string() }
    }
}

impl merge::Input for Part<'_> {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.input.read()?))
    }

    fn name(&self) -> &str {
        &self.name
    }
}

/// Takes the last of several words as the name of slices, unless it is a file.
pub fn take_name(words: &mut Vec<PathBuf>) -> Option<String> {
    let is_name = |word: &mut PathBuf| {
        word != Path::new("-") && !word.metadata().is_ok_and(|found| !found.is_dir())
    };
    if words.len() < 2 {
        return None;
    }
    words.pop_if(is_name).map(|word| word.to_string_lossy().into_owned())
}
