//! Tracks: the rows of the timeline.

use super::hash;
use super::scale::Scale;
use crate::os::{self, identity::ThreadLabel};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The name of the track that has the lives of tasks. The reader knows them by it in stored traces.
pub const TASKS: &str = "Tasks";
/// The description of the track that has the whole lives of `tracing`'s spans, for the same use.
pub const SPAN_LIVES: &str = "Each span from its creation to its close";

/// A row of the timeline: a thread, a process, or a track of your own.
///
/// A track is a plain value, cheap to clone, that works in any number of traces. Tracks with the
/// same parent, name and id are equal and are one track, so you can rebuild one instead of passing
/// it around. Threads and processes are told apart by their numbers alone.
///
/// ```
/// use trackevent::{ChildOrder, Track};
///
/// let gpu = Track::new("GPU").order_children(ChildOrder::ByRank);
/// let compute = Track::new("Compute").child_of(&gpu).rank(1).description("Async compute queue");
///
/// assert_eq!(compute, Track::new("Compute").child_of(&gpu));
/// assert_ne!(compute, compute.clone().id(2));
/// ```
#[derive(Clone)]
pub struct Track(pub(crate) Arc<Definition>);

/// How the UI sorts the children of a [`Track`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChildOrder {
    /// Alphabetically.
    ByName,
    /// By the time of each child's first event.
    ByFirstEvent,
    /// By [`Track::rank`], lowest first.
    ByRank,
}

/// Differs from the numbers that the other roles give to a track's key.
const STATE_KEY: u64 = u64::MAX;

#[derive(Clone, Debug)]
pub(crate) enum Role {
    Process { pid: u32 },
    Thread { pid: u32, tid: u32 },
    Custom,
    Counter(Scale),
    State,
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub role: Role,
    pub name: String,
    pub id: u64,
    pub parent: Option<Track>,
    pub child_order: Option<ChildOrder>,
    pub rank: Option<i32>,
    pub description: Option<String>,
    /// The identity: a hash of what tells tracks apart.
    pub key: u64,
    /// As `key`, but it changes when a thread or process is renamed.
    pub revision: u64,
}

impl Track {
    /// A track of your own, in this process's group unless [`child_of`](Self::child_of) moves it.
    pub fn new(name: impl Into<String>) -> Self {
        Self::with_role(Role::Custom, name.into())
    }

    /// Any process, by number. It need not exist.
    pub fn process(pid: u32, name: impl Into<String>) -> Self {
        Self::with_role(Role::Process { pid }, name.into())
    }

    /// Any thread, by number. It need not exist. Perfetto takes tid 0 for the kernel's idle task.
    pub fn thread(pid: u32, tid: u32, name: impl Into<String>) -> Self {
        Self::with_role(Role::Thread { pid, tid }, name.into())
    }

    /// This process, named after its executable.
    pub fn current_process() -> Self {
        Self::process(os::process_id(), os::process_name())
    }

    /// The calling thread, where events go by default.
    pub fn current_thread() -> Self {
        let ThreadLabel { name, rank } = os::identity::thread_label();
        Self::thread(os::process_id(), os::thread_id(), name.unwrap_or_else(os::thread_name))
            .edit(|track| track.rank = rank)
    }

    /// Puts this track under `parent`. Perfetto takes chains of up to 99 tracks.
    ///
    /// A thread always belongs to the process with its pid, so there this only names the process.
    #[must_use]
    pub fn child_of(self, parent: &Track) -> Self {
        self.edit(|track| track.parent = Some(parent.clone()))
    }

    /// Tells this track apart from others with the same name and parent. The default is 0.
    #[must_use]
    pub fn id(self, id: u64) -> Self {
        self.edit(|track| track.id = id)
    }

    /// Sorts this track's children. Perfetto ignores it on a thread or process.
    #[must_use]
    pub fn order_children(self, order: ChildOrder) -> Self {
        self.edit(|track| track.child_order = Some(order))
    }

    /// This track's place under a parent that sorts [`ByRank`](ChildOrder::ByRank), lowest first.
    ///
    /// From v57 on, Perfetto also sorts processes by it, and the threads of a process.
    #[must_use]
    pub fn rank(self, rank: i32) -> Self {
        self.edit(|track| track.rank = Some(rank))
    }

    /// Help text, which the UI shows beside the track's name.
    #[must_use]
    pub fn description(self, text: impl Into<String>) -> Self {
        self.edit(|track| track.description = Some(text.into()))
    }

    pub(crate) fn with_role(role: Role, name: String) -> Self {
        let definition = Definition {
            role,
            name,
            id: 0,
            parent: None,
            child_order: None,
            rank: None,
            description: None,
            key: 0,
            revision: 0,
        };
        Self(Arc::new(definition)).edit(|_| {})
    }

    pub(crate) fn edit(mut self, change: impl FnOnce(&mut Definition)) -> Self {
        let track = Arc::make_mut(&mut self.0);
        change(track);
        let parent = track.parent.as_ref().map_or(0, Track::key);
        let named = |role| named_key(role, parent, &track.name, track.id);
        track.key = match &track.role {
            Role::Process { pid } => hash::combine(1, (*pid).into()),
            Role::Thread { pid, tid } => hash::combine(2, u64::from(*pid) << 32 | u64::from(*tid)),
            Role::Custom => named(3),
            Role::Counter(scale) => named(scale.key()),
            Role::State => named(STATE_KEY),
        };
        track.revision = match track.role {
            Role::Process { .. } | Role::Thread { .. } => named(track.key),
            Role::Custom | Role::Counter(_) | Role::State => track.key,
        };
        self
    }

    #[inline]
    pub(crate) fn key(&self) -> u64 {
        self.0.key
    }
}

pub(crate) fn named_key(role: u64, parent: u64, name: &str, id: u64) -> u64 {
    hash::combine(hash::text(hash::combine(role, parent), name.as_bytes()), id)
}

impl PartialEq for Track {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Track {}

impl Hash for Track {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// Names the track as errors do.
impl fmt::Debug for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Definition { name, id, role, .. } = &*self.0;
        let name: String = name.chars().take(100).collect();
        match role {
            Role::Process { pid } => write!(f, "process {name:?} (pid {pid})"),
            Role::Thread { tid, .. } => write!(f, "thread {name:?} (tid {tid})"),
            Role::Custom if *id == 0 => write!(f, "track {name:?}"),
            Role::Custom => write!(f, "track {name:?} (id {id})"),
            Role::Counter(_) => write!(f, "counter {name:?}"),
            Role::State => write!(f, "state track {name:?}"),
        }
    }
}
