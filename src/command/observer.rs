//! Profiles other processes for `trackevent record`, into a trace file of its own.
//!
//! It is the profiler that a program can run inside itself. A thread here takes the place of the
//! recording, and moves the profiler's packets to the file.

use super::messages::say;
use crate::encoding::TraceIds;
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::outputs::tally::Tally;
use crate::profile::kernel::watch::Target;
use crate::profile::profiler::Profiler;
use crate::recording::extension::{Given, Occasion, Source};
use crate::recording::outbox::Destination;
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::profile::Profile;
use crate::{origin, os};
use anyhow::{Context, Result, anyhow, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);

/// A profile on its way to a file.
struct ProfileFile {
    profiler: Profiler,
    file: File,
    tally: Arc<Tally>,
}

impl ProfileFile {
    /// `None`, with no file, if the profile has nothing to do or is refused. A refusal has been printed.
    fn start(profile: Profile, target: Target, path: &Path) -> Result<Option<Self>> {
        // These tracks belong to no process of ours.
        let (ids, tally) = (TraceIds::new(os::random(), None), Arc::<Tally>::default());
        let sizes = StreamSettings::for_window(u64::MAX, WhenBehind::Wait);
        let mut index = 0;
        let new_sequence = || {
            index += 1;
            let (piece_bytes, declaration_budget) =
                (sizes.limits.chunk_bytes, sizes.declaration_budget);
            Destination { ids: ids.clone(), index, piece_bytes, declaration_budget }
        };
        let (_, header) = origin::new_trace(&ProcessLabel::default());
        let Some(profiler) = Profiler::start(profile, target, new_sequence, tally.clone()) else {
            return Ok(None);
        };
        let created =
            File::create(path).and_then(|mut file| file.write_all(&header).map(|()| file));
        Ok(Some(Self { profiler, file: created.context("cannot write the profile")?, tally }))
    }

    /// Writes until `goes_on`, which takes a tick's time, says that it is over.
    fn write_while(mut self, mut goes_on: impl FnMut(&Profiler) -> bool) -> Result<()> {
        while goes_on(&self.profiler) {
            self.write(Occasion::Routine)?;
        }
        self.write(Occasion::Last)?;
        if let lost @ 1.. = self.tally.dropped.get() {
            say(format_args!("warning: the profile fell behind, and has lost {lost} records"));
        }
        Ok(())
    }

    fn write(&mut self, occasion: Occasion) -> Result<()> {
        let mut given = Given::default();
        self.profiler.give(occasion, &mut given);
        let written = given.pieces.iter().try_for_each(|(_, packets)| self.file.write_all(packets));
        written.context("cannot write the profile")
    }
}

/// Profiles a running process until it has ended, the time is up, or we get a signal.
pub fn attach(profile: Profile, pid: u32, length: Option<Duration>, path: &Path) -> Result<()> {
    ensure!(
        pid != 0 && pid != os::process_id() && os::procfs::cpu_time(pid).is_some(),
        "there is no process {pid}"
    );
    let wanted = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&it| !os::signals::is_ignored(it));
    let mut signals = Signals::new(wanted)?;
    let file =
        ProfileFile::start(profile, Target::Running(pid), path)?.context("nothing was recorded")?;
    let started = Instant::now();
    if length.is_none() {
        say(format_args!("profiling process {pid} until it ends; press Ctrl-C to stop sooner"));
    }
    let written = file.write_while(|profiler| {
        let time_left = length.map_or(Duration::MAX, |it| it.saturating_sub(started.elapsed()));
        thread::sleep(time_left.min(TICK));
        time_left > TICK && signals.pending().next().is_none() && profiler.has_processes()
    });
    // The handlers cannot be removed, so from here on a thread does what the signals did before.
    thread::spawn(move || {
        for signal in signals.forever() {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    written
}

/// The profile of a program that we have started.
pub struct Observer {
    /// Dropping it ends the profile.
    running: Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl Observer {
    /// Calls `launch` on a new thread, whose children alone are profiled. It is told whether they are.
    pub fn start<T: Send + 'static>(
        profile: Profile,
        path: PathBuf,
        launch: impl FnOnce(bool) -> Result<T> + Send + 'static,
    ) -> Result<(Self, T)> {
        let ((running, ended), (answer, launched)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().spawn(move || {
            let file = ProfileFile::start(profile, Target::Launched, &path)?;
            let _ = answer.send(launch(file.is_some())?);
            let goes_on = |_: &Profiler| ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout);
            let written = file.map_or(Ok(()), |file| file.write_while(goes_on));
            // A program can ask to be killed when the thread that started it ends.
            let _ = ended.recv();
            written
        })?;
        let observer = Self { running, thread };
        match launched.recv() {
            Ok(launched) => Ok((observer, launched)),
            Err(closed) => Err(observer.finish().err().unwrap_or(closed.into())),
        }
    }

    pub fn finish(self) -> Result<()> {
        drop(self.running);
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("the profiler has panicked")))
    }
}
