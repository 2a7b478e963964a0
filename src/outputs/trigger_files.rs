//! The numbered files that a ring's triggers cause, and which of them stay.
//!
//! Processes come and go while they share a series, so the folder is counted anew for each dump. The dumps
//! of one [`Run`] share one limit. Those of all other runs have a second and wider one, so that a storm
//! after a restart cannot push out what led up to it.

use super::label::{Header, Label, Run};
use super::numbered::Numbered;
use super::retention::Retention;
use super::set_aside::MANY_FILES_KEPT;
use super::snapshot::Snapshot;
use crate::os::file::{self, Claim};
use crate::os::{draft::Draft, links};
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub struct TriggerFiles {
    pub base: PathBuf,
    pub retention: Retention,
    pub run: Run,
    /// Whether every file with such a name counts as this run's.
    pub counts_earlier_files: bool,
    /// On this process's newest dump. However many workers are triggered together, each then has its file.
    pub newest: Option<Claim>,
}

impl TriggerFiles {
    pub fn write(
        &mut self,
        mut snapshot: Snapshot,
        window: Option<RangeInclusive<u64>>,
    ) -> io::Result<()> {
        let tally = snapshot.tally.clone();
        file::restore_folder_of(&self.base)?;
        let mut draft = Draft::create(links::folder_of(&self.base), file::ORDINARY)?;
        snapshot.start.header.extend([Label::TriggerDump.packet(), self.run.packet()].concat());
        snapshot.write_to(&mut draft.file, window)?;
        let mut files = Numbered::new(&self.base, self.retention, |_| false)?;
        let ((), path) = files.take_name(|name| draft.name_unless_taken(name))?;
        drop(draft);
        self.newest = file::claim(&path).inspect(Claim::keep_from_children).ok();
        let limited = self.limit();
        tally.set_dumps(tally.dumps().into_iter().chain([path]).filter(|it| it.exists()).collect());
        limited
    }

    fn limit(&self) -> io::Result<()> {
        if self.counts_earlier_files {
            return Numbered::new(&self.base, self.retention, |_| true)?.make_room(0);
        }
        let dump =
            |path: &Path| Header::of(path).ok().filter(|it| it.label() == Label::TriggerDump);
        let is_own = |path: &Path| dump(path).is_some_and(|it| it.is_of(self.run));
        let is_others = |path: &Path| dump(path).is_some_and(|it| !it.is_of(self.run));
        let (Retention::Newest(files_kept) | Retention::Evidence(files_kept)) = self.retention;
        let wider = Retention::Evidence(files_kept.max(MANY_FILES_KEPT));
        // Another run's file may belong to another user, which is no failure of this dump.
        let _ = Numbered::new(&self.base, wider, is_others)?.make_room(0);
        Numbered::new(&self.base, self.retention, is_own)?.make_room(0)
    }
}
