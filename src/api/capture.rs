//! The events of one closure, for tests.

#[cfg(feature = "record")]
use super::capturing::record;
use crate::read::{Event, EventKind, Reader, Summary};
use crate::recording::membership::Membership;
use crate::vocabulary::error::{Error, Result};
use std::io::Cursor;
use std::path::Path;

/// Runs `work`, and returns its result with all that it emitted on this thread. This needs the `read` feature.
///
/// Any number of captures can run at once, beside any recordings, and none sees another thread's
/// events. So each test can have its own. To add a thread, [join](Capture) it.
///
/// While a capture runs, every macro of the process is on and takes its slow path. In a build without
/// `record`, nothing is captured.
///
/// ```
/// fn parse(text: &str) -> usize {
///     text.split(' ').inspect(|word| trackevent::instant!("token", word)).count()
/// }
///
/// let (words, captured) = trackevent::capture(|| parse("one two three"));
/// assert_eq!((words, captured.count("token")), (3, 3));
/// ```
///
/// # Panics
/// If the system cannot start a thread, which a capture needs as any recording does.
#[track_caller]
pub fn capture<T>(work: impl FnOnce() -> T) -> (T, Captured) {
    let captured = record(work).and_then(|(value, trace)| {
        let events = Reader::new(&*trace)?.collect::<Result<Vec<_>>>()?;
        Ok((value, Captured::new(events, Summary::read(Cursor::new(&trace))?, trace)))
    });
    captured.unwrap_or_else(|error| panic!("trackevent cannot capture: {error}"))
}

/// A build that cannot record captures an empty trace.
#[cfg(not(feature = "record"))]
fn record<T>(work: impl FnOnce() -> T) -> Result<(T, Vec<u8>)> {
    Ok((work(), crate::origin::new_trace(&Default::default()).1))
}

/// What a [`capture`] saw. This needs the `read` feature.
#[derive(Clone)]
pub struct Captured {
    events: Vec<Event>,
    summary: Summary,
    trace: Vec<u8>,
}

impl Captured {
    fn new(mut events: Vec<Event>, summary: Summary, trace: Vec<u8>) -> Self {
        events.sort_by_key(Event::time);
        Self { events, summary, trace }
    }

    /// How many slices, instants or samples have this name. A task counts once, however often it was
    /// polled. If some slices with the name have ended, those that have not are left out.
    pub fn count(&self, name: &str) -> usize {
        let is_named = |event: &&Event| event.name() == name && event.kind() != EventKind::End;
        match self.summary.get(name) {
            Some(row) => row.count() as usize,
            None => self.events.iter().filter(is_named).count(),
        }
    }

    /// All the events, in the order of time.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The times of the slices, added up.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Writes the events as a trace, for the Perfetto UI or the `trackevent` command.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        std::fs::write(&path, &self.trace).map_err(Error::creating(path.as_ref()))
    }
}

impl std::fmt::Debug for Captured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Captured").field("events", &self.events).finish_non_exhaustive()
    }
}

/// Lets other threads join a running [`capture`]. This needs the `read` feature.
///
/// ```
/// use trackevent::{Capture, instant};
///
/// let ((), captured) = trackevent::capture(|| {
///     let capture = Capture::current();
///     std::thread::spawn(move || capture.join(|| instant!("helper"))).join().unwrap();
/// });
/// assert_eq!(captured.count("helper"), 1);
/// ```
#[derive(Clone, Debug)]
pub struct Capture(Membership);

impl Capture {
    /// The capture that the calling thread is in. Outside one, joining it does nothing.
    pub fn current() -> Self {
        Self(Membership::current())
    }

    /// Runs `work`, whose events on the calling thread go to this capture for as long as that runs.
    pub fn join<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.during(work)
    }
}
