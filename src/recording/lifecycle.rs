//! Starts a recording, controls it and finishes it.
//!
//! A running session's locks are those that events take too, and it allocates under them. So the
//! calls into it run muted.

use super::deadline::Deadline;
use super::extension::Extension;
use super::filter::Filter;
use super::recipients::{Epoch, RecordingId, Slot};
use super::registry::{self, Entry, Sharing};
use super::running::{Running, Settings};
use super::session::Session;
use super::shard::Shard;
use super::{categories, default_tracks, forks, hooks, site, thread};
use crate::abi::followers;
use crate::abi::table::notice;
use crate::outputs::file_start::FileStart;
use crate::outputs::sink::OpenOutput;
use crate::outputs::tally::Tally;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::totals::Totals;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// A recording that has been started.
pub struct Started {
    pub id: RecordingId,
    session: Arc<Session>,
    has_slot: AtomicBool,
}

/// Call this on a thread of the program, which then knows when its panic hook is wrapped.
pub fn prepare_process() {
    crate::os::stay_loaded();
    crate::clock::offsets::prepare();
    default_tracks::make();
    hooks::install();
}

impl Started {
    /// See [`Session::open`] for `open`.
    pub fn new(
        sharing: Sharing,
        settings: Settings,
        extensions: Vec<Arc<dyn Extension>>,
        open: impl FnOnce(FileStart, &Arc<Tally>) -> Result<OpenOutput>,
    ) -> Result<Self> {
        if cfg!(all(target_family = "wasm", not(target_feature = "atomics"))) {
            let reason =
                "a recording needs a thread of its own, and this WebAssembly target has none";
            return Err(Error::Io(io::Error::new(io::ErrorKind::Unsupported, reason)));
        }
        let slot = registry::claim(sharing)?;
        let session = Session::open(&settings, extensions, open)
            .and_then(|session| spawn_drain(session, slot));
        let session = session.inspect_err(|_| registry::release(slot))?;
        prepare_process();
        let filter = Arc::new(settings.filter);
        let id = change(|entries, started| {
            let id = RecordingId { slot, started };
            entries.push(Entry { id, session: session.clone(), filter: filter.clone() });
            id
        });
        Ok(Self { id, session, has_slot: AtomicBool::new(true) })
    }

    pub fn flush_within(&self, timeout: Duration) -> Result<()> {
        thread::muted(|| self.session.flush(timeout))
    }

    fn finish_by<R>(&self, wait: impl FnOnce(&Session) -> R) -> R {
        // The macros stay on until the output is closed, so that its writer's events are counted.
        let result = thread::muted(|| {
            self.session.channel.exchange.close();
            wait(&self.session)
        });
        change(|entries, _| entries.retain(|entry| entry.id != self.id));
        if self.has_slot.swap(false, Relaxed) {
            registry::release(self.id.slot);
        }
        // Other threads free their own streams at their next event, or when they exit.
        thread::with(|thread| thread.streams.forget_ended());
        thread::muted(Shard::forget_ended);
        result
    }
}

impl Running for Started {
    fn set_filter(&self, filter: &Filter) {
        let filter = Arc::new(filter.clone());
        change(|entries, _| {
            entries
                .iter_mut()
                .filter(|it| it.id == self.id)
                .for_each(|it| it.filter = filter.clone());
        });
    }

    fn flush(&self) -> Result<()> {
        self.flush_within(Duration::MAX)
    }

    fn flush_briefly(&self) {
        thread::muted(|| self.session.flush_briefly());
    }

    fn snapshot(&self, path: &Path) -> Option<Result<()>> {
        thread::muted(|| self.session.snapshot(path))
    }

    fn dumps(&self) -> Vec<PathBuf> {
        self.session.channel.tally.dumps()
    }

    fn is_empty(&self) -> bool {
        !self.session.channel.is_used()
    }

    fn finish(&self) -> Result<Totals> {
        self.finish_by(Session::await_end)
    }

    fn finish_with_timeout(&self) {
        self.finish_by(|session| session.await_end_by(&Deadline::start()));
    }
}

fn spawn_drain(session: Session, slot: Slot) -> Result<Arc<Session>> {
    let session = Arc::new(session);
    let drained = session.clone();
    let drain = move || drained.drain(|| explain_if_empty(&drained, slot));
    thread::spawn_own(drain).map_err(Error::Io)?;
    Ok(session)
}

fn explain_if_empty(session: &Session, slot: Slot) -> Option<String> {
    let registry = registry::current().filter(|_| !session.channel.is_used())?;
    let entry = registry.entries.iter().find(|entry| entry.id.slot == slot)?;
    entry.filter.explain_empty(&categories::seen())
}

fn change<R>(edit: impl Fn(&mut Vec<Entry>, Epoch) -> R) -> R {
    let result = registry::change(edit);
    site::reset_all();
    // `tracing` may be holding its lock for that event. What it knows from the parent still holds.
    if forks::is_starting() {
        followers::tell(notice::CHANGED_QUIETLY);
    } else {
        followers::tell(notice::CHANGED);
        site::tell_listener();
    }
    result
}
