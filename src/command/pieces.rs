//! The files that the processes under `trackevent record` write, one each, until they are merged.
//!
//! They lie beside the output, since that disk has to hold the trace anyway. A process that cannot write
//! there, as after it has changed its user, falls back on a second folder among the temporary files.
//!
//! The command holds a lock on a *ticket* in the first folder. By a ticket that is not locked, a later
//! command knows the pieces of one that was killed.

use super::drop_box::DropBox;
use crate::encoding::marks;
use crate::os::{draft, file, links::folder_of};
use crate::read::{Data, Reader};
use crate::writer::TraceWriter;
use anyhow::Result;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// The library fills in the pid and a random word.
const PIECE_NAME: &str = "%p.%{random}.perfetto-trace";
/// The extension for a copy of a piece that is still growing.
const COPY: &str = "copy";
/// Why a piece can be empty.
const NEVER_STARTED: &str = "a process could not write its trace, or was killed as it began to";

/// The folders, which are removed when this is dropped, unless they are kept.
pub struct Pieces {
    pub output: PathBuf,
    main: DropBox,
    fallback: Option<DropBox>,
    _ticket: Option<File>,
}

/// What the processes have left.
#[derive(Default)]
pub struct Found {
    /// The files to merge. They mark each place where events are missing.
    pub traces: Vec<PathBuf>,
    /// How many processes were still recording.
    pub still_running: usize,
    /// Why events are missing, with each reason once.
    pub losses: Vec<String>,
}

impl Pieces {
    pub fn for_output(output: &Path) -> io::Result<Self> {
        let temporary = DropBox::new(&std::env::temp_dir());
        if output.metadata().is_ok_and(|it| !it.is_file()) {
            // A pipe or a device has no disk beside it.
            let output = output.to_owned();
            return Ok(Self { output, main: temporary?, fallback: None, _ticket: None });
        }
        let output = real_path(output)?;
        let (main, fallback) =
            (DropBox::new(&fs::canonicalize(folder_of(&output))?)?, temporary.ok());
        let mut ticket =
            file::options(file::PRIVATE).create_new(true).open(ticket_path(&main, &output))?;
        // Where there are no locks, no later run can take the pieces for abandoned either.
        let _ = ticket.lock();
        let second = fallback.as_ref().and_then(|it| it.outer.to_str()).unwrap_or_default();
        writeln!(ticket, "{second}")?;
        Ok(Self { output, main, fallback, _ticket: Some(ticket) })
    }

    /// Those that commands which no longer run have left for `output`. They start out as kept.
    pub fn abandoned_for(output: &Path) -> Vec<Self> {
        let Ok(output) = real_path(output) else { return Vec::new() };
        let take_over = |main: DropBox| {
            let mut ticket =
                File::options().read(true).write(true).open(ticket_path(&main, &output)).ok()?;
            ticket.try_lock().ok()?;
            let mut text = String::new();
            ticket.read_to_string(&mut text).ok()?;
            // A command that is just starting has not locked its ticket yet, nor written to it.
            let fallback = DropBox::open(text.strip_suffix('\n')?.into());
            Some(Self { output: output.clone(), main, fallback, _ticket: Some(ticket) })
        };
        let entries = folder_of(&output).read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| take_over(DropBox::open(entry.path())?)).collect()
    }

    /// The variables that send a program's traces here.
    pub fn variables(&self) -> [(&'static str, PathBuf); 2] {
        let fallback = self.fallback.as_ref().unwrap_or(&self.main);
        [
            ("TRACKEVENT", self.main.inner.join(PIECE_NAME)),
            ("TRACKEVENT_FALLBACK", fallback.inner.join(PIECE_NAME)),
        ]
    }

    /// Where the profile goes that is taken from outside. It is then found as one more piece.
    pub fn profile_path(&self) -> PathBuf {
        self.main.inner.join("profile.perfetto-trace")
    }

    /// A place on the output's disk for the merged trace, if it is to get another name than the output's.
    pub fn merged_path(&self) -> PathBuf {
        self.main.inner.with_extension("merged")
    }

    fn marks_path(&self) -> PathBuf {
        self.main.inner.join("marks.perfetto-trace")
    }

    fn paths(&self) -> io::Result<Vec<PathBuf>> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for folder in std::iter::once(&self.main).chain(&self.fallback) {
            for entry in folder.inner.read_dir()? {
                paths.push(entry?.path());
            }
        }
        // A command that was killed during its merge has left these.
        paths.retain(|it| *it != self.marks_path() && it.extension() != Some(COPY.as_ref()));
        Ok(paths)
    }

    pub fn are_being_written(&self) -> io::Result<bool> {
        Ok(self.paths()?.iter().any(|path| file::is_claimed(path)))
    }

    pub fn find(&self) -> Result<Found> {
        let mut found = Found::default();
        // What is missing, where no piece says so itself.
        let mut unmarked: Vec<&str> = Vec::new();
        for mut path in self.paths()? {
            let file = File::open(&path)?;
            let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
            if is_running {
                found.still_running += 1;
                unmarked.push("a process was still running when the trace was made");
            }
            if file.metadata()?.len() == 0 {
                if !is_running {
                    unmarked.push(NEVER_STARTED);
                    found.losses.push(NEVER_STARTED.to_owned());
                }
                continue;
            }
            if is_running {
                // A durable file also grows in its middle, so each pass of the merge would see another.
                let copy = path.with_extension(COPY);
                fs::copy(&path, &copy)?;
                path = copy;
            }
            found.losses.extend(why_it_stopped(&path));
            found.traces.push(path);
        }
        if !unmarked.is_empty() {
            found.traces.push(self.write_marks(&unmarked)?);
        }
        found.losses.sort();
        found.losses.dedup();
        Ok(found)
    }

    fn write_marks(&self, reasons: &[&str]) -> Result<PathBuf> {
        let path = self.marks_path();
        let mut trace = TraceWriter::create(&path)?;
        for reason in reasons {
            trace.instant(marks::CATEGORY, marks::STOPPED).arg("reason", reason).emit()?;
        }
        trace.finish()?;
        Ok(path)
    }

    fn folders(&mut self) -> impl Iterator<Item = &mut DropBox> {
        std::iter::once(&mut self.main).chain(&mut self.fallback)
    }

    pub fn set_kept(&mut self, is_kept: bool) {
        self.folders().for_each(|folder| folder.is_kept = is_kept);
    }

    /// Leaves the folders where they are, and names those that have pieces.
    pub fn keep(mut self) -> String {
        let has_pieces =
            |it: &DropBox| it.inner.read_dir().is_ok_and(|mut all| all.next().is_some());
        self.fallback.iter_mut().for_each(|folder| folder.is_kept = has_pieces(folder));
        // It has the ticket, by which a later run finds both.
        self.main.is_kept = true;
        let named = self.folders().filter(|folder| has_pieces(folder));
        named.map(|it| it.inner.display().to_string()).collect::<Vec<_>>().join(" and ")
    }
}

/// Says which output the pieces are for by its name, and has the path of the fallback in it, with a newline.
fn ticket_path(main: &DropBox, output: &Path) -> PathBuf {
    main.outer.join(output.file_name().unwrap_or_default())
}

/// Through a link, the file at its far end.
fn real_path(output: &Path) -> io::Result<PathBuf> {
    std::path::absolute(draft::final_name(output)?.as_deref().unwrap_or(output))
}

/// A durable file that could not grow says so in its first event, for which it has kept room.
fn why_it_stopped(piece: &Path) -> Option<String> {
    let first = Reader::open(piece).ok()?.next()?.ok()?;
    let is_mark = first.category() == marks::CATEGORY && first.name() == marks::STOPPED;
    match first.annotation("reason") {
        Some(Data::Text(reason)) if is_mark => Some(reason.to_string()),
        _ => None,
    }
}
