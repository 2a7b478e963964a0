//! What the layer keeps for each span, and for each entry into one.
//!
//! The registry's extensions would cost more than the rest of the layer. No event is emitted under
//! a lock here: emitting can wait for the output, whose own writer may use spans.

use super::fields::Fields;
use crate::os::{self, PerProcess};
use crate::recording::call::Label;
use crate::recording::engine::{self, Content, OpenSlice};
use crate::recording::site;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::hash::{self, KeyMap};
use crate::vocabulary::text::Text;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use tracing_core::{Metadata, span::Id};

const SHARDS: usize = 64;
/// A span that is never entered again must not collect flows for ever.
const MAX_WAITING_FLOWS: usize = 4096;

#[repr(align(64))]
struct Shard(PerProcess<KeyMap<Span>>);

static TABLE: [Shard; SHARDS] = [const { Shard(PerProcess::new()) }; SHARDS];

thread_local! {
    static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
    /// The memory of the last span that closed here.
    static SPARE: Cell<Option<Arc<Data>>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    salted: u64,
    shard: usize,
}

impl Key {
    #[inline]
    pub fn new(salt: u64, id: &Id) -> Self {
        // The registry reuses the low bits of an id on one thread, which keeps its shard in cache.
        let shard = hash::mix(id.into_u64() & ((1 << 48) - 1), 0) as usize % SHARDS;
        Self { salted: id.into_u64() ^ salt, shard }
    }
}

pub struct Span {
    pub data: Arc<Data>,
    /// For the next entry.
    pub flows: Vec<FlowStep>,
    pub life: Option<OpenSlice>,
    /// When `life` was last checked.
    pub life_epoch: usize,
    pub is_amended: bool,
}

impl Span {
    pub fn add_flow(&mut self, step: FlowStep) {
        if self.flows.len() < MAX_WAITING_FLOWS {
            self.flows.push(step);
        }
    }
}

/// A span's fields at one time. Recording more of them makes a new one.
#[derive(Default)]
pub struct Data {
    pub fields: Fields,
    name: &'static str,
    target: &'static str,
    is_outdated: AtomicBool,
    visit_epoch: AtomicUsize,
    visit_thread: AtomicU32,
    visit_time: AtomicU64,
}

/// Where and when a span was entered.
pub struct Visit {
    pub thread: u32,
    pub time: u64,
}

impl Data {
    #[inline]
    pub fn named(&self) -> Content<'_> {
        Content::named(Text::fixed(self.target), self.fields.name_or(self.name))
    }

    #[inline]
    pub fn content(&self) -> Content<'_> {
        Content { list: Some(&self.fields.args), ..self.named() }
    }

    #[inline]
    pub fn is_recorded(&self) -> bool {
        site::allows(Label::Text(Text::fixed(self.target)))
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Relaxed)
    }

    pub fn last_visit(&self) -> Option<Visit> {
        let visit =
            Visit { thread: self.visit_thread.load(Relaxed), time: self.visit_time.load(Relaxed) };
        (self.visit_epoch.load(Relaxed) == site::epoch()).then_some(visit)
    }

    #[inline]
    fn set_visit(&self, visit: Visit) {
        self.visit_thread.store(visit.thread, Relaxed);
        self.visit_time.store(visit.time, Relaxed);
        self.visit_epoch.store(site::epoch(), Relaxed);
    }
}

#[inline]
pub fn insert(key: Key, metadata: &'static Metadata<'static>, record: impl FnOnce(&mut Fields)) {
    let mut data = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let Some(fresh) = Arc::get_mut(&mut data) else { return insert(key, metadata, record) };
    fresh.fields.clear();
    (fresh.name, fresh.target) = (metadata.name(), metadata.target());
    (*fresh.is_outdated.get_mut(), *fresh.visit_epoch.get_mut()) = (false, 0);
    record(&mut fresh.fields);
    let span = Span { data, flows: Vec::new(), life: None, life_epoch: 0, is_amended: false };
    TABLE[key.shard].0.with(|spans| spans.insert(key.salted, span));
}

#[inline]
pub fn update<R>(key: Key, change: impl FnOnce(&mut Span) -> R) -> Option<R> {
    TABLE[key.shard].0.with(|spans| spans.get_mut(&key.salted).map(change))
}

pub fn amend(key: Key, later: &Fields) {
    update(key, |Span { data: old, is_amended, .. }| {
        *is_amended = true;
        let new = Data {
            fields: old.fields.amended(later),
            name: old.name,
            target: old.target,
            ..Data::default()
        };
        old.last_visit().into_iter().for_each(|visit| new.set_visit(visit));
        std::mem::replace(old, Arc::new(new)).is_outdated.store(true, Relaxed);
    });
}

#[inline]
pub fn remove(key: Key, close: impl FnOnce(&Span)) {
    if let Some(span) = TABLE[key.shard].0.with(|spans| spans.remove(&key.salted)) {
        close(&span);
        let _ = SPARE.try_with(|spare| spare.set(Some(span.data)));
    }
}

/// The calling thread is inside a span.
pub struct Entry {
    key: Key,
    pub data: Arc<Data>,
    pub slice: Option<OpenSlice>,
    /// For the end of the slice.
    pub flows: Vec<FlowStep>,
}

/// `open` also gets the entries that the thread is already in.
#[inline]
pub fn enter(key: Key, data: Arc<Data>, open: impl FnOnce(&Data, &[Entry]) -> Option<OpenSlice>) {
    let entered = with_entries(|entries| {
        let slice = open(&data, entries);
        if let Some(slice) = slice {
            data.set_visit(Visit { thread: os::thread_id(), time: slice.opened() });
        }
        entries.push(Entry { key, data, slice, flows: Vec::new() });
        Some(())
    });
    if entered.is_none() {
        engine::count_unreached(2);
    }
}

#[inline]
pub fn exit(key: Key) -> Option<Entry> {
    with_entries(|entries| {
        let innermost = entries.pop_if(|entry| entry.key == key);
        innermost
            .or_else(|| Some(entries.remove(entries.iter().rposition(|entry| entry.key == key)?)))
    })
}

/// Returns whether the calling thread is inside the span.
pub fn add_flow_to_exit(key: Key, step: FlowStep) -> bool {
    with_entries(|entries| {
        let entry = entries.iter_mut().rfind(|entry| entry.key == key && entry.slice.is_some())?;
        (entry.flows.len() < MAX_WAITING_FLOWS).then(|| entry.flows.push(step))
    })
    .is_some()
}

/// `None` while the thread exits.
#[inline]
fn with_entries<R>(work: impl FnOnce(&mut Vec<Entry>) -> Option<R>) -> Option<R> {
    ENTRIES.try_with(|entries| work(entries.try_borrow_mut().ok()?.as_mut())).ok()?
}
