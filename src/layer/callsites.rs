//! A [`Site`] for each of `tracing`'s call sites, with what its fields mean.

use crate::os::{Link, Linked, StaticList};
use crate::recording::emit::Site;
use crate::tasks::TaskSite;
use crate::vocabulary::hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracing_core::Metadata;

pub const COUNTER_PREFIX: &str = "counter.";
const BUCKETS: usize = 1024;

static CALLSITES: [StaticList<Callsite>; BUCKETS] = [const { StaticList::new() }; BUCKETS];

/// Whether any span can name a track. Until one can, no child need ask its parent.
pub static HAS_TRACKS: AtomicBool = AtomicBool::new(false);

/// Stands for all the places where Tokio spawns a task.
pub static TOKIO_TASKS: TaskSite = TaskSite::unnamed();

/// What a field stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Annotation,
    /// An event's name, unless a field gives another.
    Message,
    Name,
    Track,
    /// A sample of the counter that it names, if it is a number.
    Counter,
    /// The category of a record from the `log` crate.
    LogTarget,
    /// Another field that the bridge from `log` adds.
    LogDetail,
}

/// What the layer makes of a call site's spans or events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// The span of one of [Tokio's](super::tokio) tasks.
    TokioTask,
    /// The event for each use of such a task's waker.
    TokioWaker,
    /// What Tokio says of its timers, locks and channels. It is not recorded.
    TokioResource,
}

impl Role {
    fn of(metadata: &Metadata<'_>) -> Self {
        match (metadata.target(), metadata.name()) {
            ("tokio::task" | "tokio::task::blocking", "runtime.spawn") => Self::TokioTask,
            ("tokio::task::waker", _) if metadata.is_event() => Self::TokioWaker,
            (target, name)
                if target.starts_with("tokio::") && name.starts_with("runtime.resource")
                    || target.starts_with("runtime::resource::") =>
            {
                Self::TokioResource
            }
            _ => Self::Ordinary,
        }
    }
}

pub struct Callsite {
    pub site: Site,
    pub role: Role,
    /// For a span or an event whose fields give it no name.
    pub name: &'static str,
    pub metadata: &'static Metadata<'static>,
    /// By the field's index.
    pub meanings: &'static [Meaning],
    /// The fields' names by their index, and then the key for an event's level. That key differs from
    /// all of the user's.
    pub keys: &'static [&'static str],
    next: Link<Callsite>,
}

impl Linked for Callsite {
    fn link(&self) -> &Link<Self> {
        &self.next
    }
}

impl Callsite {
    /// Threads that race here may each add the call site, which is harmless.
    #[inline(always)]
    pub fn of(metadata: &'static Metadata<'static>) -> &'static Self {
        let address = std::ptr::from_ref(metadata).addr() as u64;
        let bucket = &CALLSITES[hash::mix(address, 0) as usize % BUCKETS];
        let known = bucket.find(|callsite| std::ptr::eq(callsite.metadata, metadata));
        known.unwrap_or_else(|| Self::add(metadata, bucket))
    }

    /// Whether any recording would get something from the call site.
    pub fn is_wanted(&'static self) -> bool {
        match self.role {
            Role::Ordinary => self.site.is_enabled(),
            Role::TokioTask => TOKIO_TASKS.is_wanted(),
            Role::TokioWaker => TOKIO_TASKS.wake.is_enabled(),
            Role::TokioResource => false,
        }
    }

    #[cold]
    fn add(metadata: &'static Metadata<'static>, bucket: &StaticList<Self>) -> &'static Self {
        // A record from the `log` crate has its real target in a field.
        let is_bridged = metadata.is_event() && metadata.target() == "log";
        let meaning = |name: &'static str| match name {
            "trackevent.name" => Meaning::Name,
            "trackevent.track" => {
                HAS_TRACKS.fetch_or(metadata.is_span(), Relaxed);
                Meaning::Track
            }
            "message" if metadata.is_event() => Meaning::Message,
            // The `profiling` crate gives a function's name in this way.
            "message" if metadata.name() == "function_scope" => Meaning::Name,
            "log.target" if is_bridged => Meaning::LogTarget,
            "log.module_path" | "log.file" | "log.line" if is_bridged => Meaning::LogDetail,
            _ if name.starts_with(COUNTER_PREFIX) && metadata.is_event() && !is_bridged => {
                Meaning::Counter
            }
            _ => Meaning::Annotation,
        };
        let names = || metadata.fields().iter().map(|field| field.name());
        let level_key = if names().any(|name| name == "level") { "tracing.level" } else { "level" };
        let callsite = Box::leak(Box::new(Self {
            site: Site::new(
                (!is_bridged).then_some(metadata.target()),
                metadata.file().zip(metadata.line()),
            ),
            role: Role::of(metadata),
            name: default_name(metadata),
            metadata,
            meanings: Vec::leak(names().map(meaning).collect()),
            keys: Vec::leak(names().chain([level_key]).collect()),
            next: Link::new(),
        }));
        bucket.push(callsite);
        callsite
    }
}

/// `tracing` names an event after its file, whose path may hold the home folder of whoever built it.
fn default_name(metadata: &Metadata<'static>) -> &'static str {
    let (name, file) = (metadata.name(), metadata.file().unwrap_or_default());
    match metadata.line() {
        Some(line) if name.strip_prefix("event ").is_some_and(|rest| rest.starts_with(file)) => {
            let module = metadata.module_path().unwrap_or(metadata.target());
            format!("event {module}:{line}").leak()
        }
        _ => name,
    }
}
