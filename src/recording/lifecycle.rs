//! Starts a recording, controls it and finishes it.
//!
//! A running session's locks are those that events take too, and it allocates under them. So the
//! calls into it run muted.

use super::filter::Filter;
use super::patience::Deadline;
use super::recipients::{Epoch, RecordingId, Slot};
use super::registry::{self, Entry, Sharing};
use super::report::Report;
use super::session::Session;
use super::shard::Shard;
use super::{categories, default_tracks, hooks, site, thread};
use crate::os;
use crate::outputs::Output;
use crate::vocabulary::error::{Error, Result};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// A recording that has been started.
pub struct Started {
    id: RecordingId,
    session: Arc<Session>,
    fork_generation: u32,
}

impl Started {
    pub fn new(output: Output, filter: Filter, is_concurrent: bool) -> Result<Self> {
        let slot =
            registry::claim(if is_concurrent { Sharing::Concurrent } else { Sharing::Exclusive })?;
        let session = open(output, slot).inspect_err(|_| registry::release(slot))?;
        default_tracks::make();
        hooks::install();
        let filter = Arc::new(filter);
        let id = change(|entries, started| {
            let id = RecordingId { slot, started };
            entries.push(Entry { id, session: session.clone(), filter: filter.clone() });
            id
        });
        Ok(Self { id, session, fork_generation: os::fork_generation() })
    }

    pub fn belongs_to_this_process(&self) -> bool {
        self.fork_generation == os::fork_generation()
    }

    pub fn set_filter(&self, filter: Filter) {
        let filter = Arc::new(filter);
        change(|entries, _| {
            entries
                .iter_mut()
                .filter(|it| it.id == self.id)
                .for_each(|it| it.filter = filter.clone());
        });
    }

    pub fn flush(&self) -> Result<()> {
        thread::muted(|| self.session.flush())
    }

    /// `None` if the output is no ring.
    pub fn snapshot(&self, path: &Path) -> Option<Result<()>> {
        thread::muted(|| self.session.snapshot(path))
    }

    pub fn finish(&self) -> Result<Report> {
        self.finish_by(Session::await_end)
    }

    /// For where nobody can take a result, and the program must not hang.
    pub fn finish_with_timeout(&self) {
        self.finish_by(|session| session.await_end_by(&Deadline::start()));
    }

    fn finish_by<R>(&self, wait: impl FnOnce(&Session) -> R) -> R {
        // The macros stay on until the output is closed, so that its writer's events are counted.
        let result = thread::muted(|| {
            self.session.channel.exchange.close();
            wait(&self.session)
        });
        change(|entries, _| entries.retain(|entry| entry.id != self.id));
        registry::release(self.id.slot);
        // Other threads free their own streams at their next event, or when they exit.
        thread::with(|thread| {
            thread.streams.forget_ended();
            Shard::forget_ended();
        });
        result
    }
}

fn open(output: Output, slot: Slot) -> Result<Arc<Session>> {
    if cfg!(all(target_family = "wasm", not(target_feature = "atomics"))) {
        let reason = "a recording needs a thread of its own, and this WebAssembly target has none";
        return Err(Error::Io(io::Error::new(io::ErrorKind::Unsupported, reason)));
    }
    let session = Arc::new(Session::open(output)?);
    let drained = session.clone();
    let drain = move || thread::muted(|| drained.drain(|| explain_if_empty(&drained, slot)));
    os::signals::spawn_without_signals("trackevent", drain).map_err(Error::Io)?;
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
    result
}
