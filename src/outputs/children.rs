//! The files of children that have inherited their parent's path: for `app.ext`, `app.PID.ext`.
//!
//! A run keeps all of its own, as it keeps all its events. The start of the next run limits them.

use super::label::{Header, Label};
use super::numbered::with_word;
use super::retention::{Retention, Series};
use super::set_aside::MANY_FILES_KEPT;
use crate::os::{self, file, links};
use std::path::{Path, PathBuf};

/// `None` if it is taken. Processes in different containers can have the same pid, and an earlier child may
/// have had it.
pub fn name_with_pid(parents: &Path) -> Option<PathBuf> {
    Some(with_word(parents, &os::process_id().to_string())).filter(|path| !path.exists())
}

pub fn random_name(parents: &Path) -> PathBuf {
    with_word(parents, &format!("{}-{:08x}", os::process_id(), os::random() as u32))
}

fn has_childs_name(path: &Path, parents: &Path) -> bool {
    let is_pid = |word: &&str| word.split('-').next().is_some_and(|pid| pid.parse::<u32>().is_ok());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut words = name.split('.').filter(is_pid);
    words.any(|word| with_word(parents, word).file_name() == path.file_name())
}

/// Deletes the oldest that earlier runs have left. Each kind has a limit of its own, so that workers which
/// ended well never push out one that panicked.
pub fn limit_earlier(parents: &Path) {
    let entries = links::folder_of(parents).read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| has_childs_name(&entry.path(), parents))
        .filter_map(|entry| {
            let modified = entry.metadata().ok().filter(|it| it.is_file())?.modified().ok()?;
            let header = Header::of(&entry.path()).ok().filter(Header::has_run)?;
            Some((modified, entry.path(), header.label()))
        })
        .filter(|(_, path, _)| !file::is_claimed(path))
        .collect();
    found.sort_by_key(|(modified, ..)| *modified);
    for kind in [Label::Finished, Label::Unfinished, Label::Panic] {
        let mut series = Series::new(Retention::Evidence(MANY_FILES_KEPT));
        let of_kind = found.iter().filter(|(.., label)| *label == kind);
        of_kind.zip(0..).for_each(|((_, path, _), number)| series.add(number, path.clone()));
        // A file that belongs to another user must not keep this one from recording.
        let _ = series.make_room(0);
    }
}
