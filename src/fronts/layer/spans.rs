//! What the layer keeps for each span.
//!
//! The registry's extensions would cost more than the rest of the layer. Nothing may wait for the
//! output under a lock here, since the output's own writer may use spans.

use super::callsites::Callsite;
use super::fields::Fields;
use crate::os::exit::FreedAtExit;
use crate::os::{Held, PerProcess};
use crate::recording::emit::{self, Content, LaneSlice};
use crate::recording::recipients::{Epoch, Recipients};
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::hash::{self, KeyMap};
use crate::vocabulary::text::Text;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tracing_core::span::Id;

const SHARDS: usize = 64;
/// A span that is never entered again must not collect flows for ever.
pub const MAX_WAITING_FLOWS: usize = 4096;

#[repr(align(64))]
struct Shard {
    spans: PerProcess<Spans>,
    /// Counts the times that fields were recorded later. While it stands, an exit needs no lock.
    amendments: AtomicU64,
}

#[derive(Default)]
struct Spans {
    /// Most spans are short, and find this place free.
    first: Option<(u64, Span)>,
    rest: KeyMap<Span>,
}

static TABLE: [Shard; SHARDS] =
    [const { Shard { spans: PerProcess::new(), amendments: AtomicU64::new(0) } }; SHARDS];

thread_local! {
    /// The memory of the last span that closed here.
    static SPARE: FreedAtExit<Cell<Option<Arc<Data>>>> = const { FreedAtExit::new(Cell::new(None)) };
    /// Whether this thread holds a lock of the table, and may be inside its allocator.
    static IS_ALLOCATING: Cell<bool> = const { Cell::new(false) };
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

    /// At least the `amended_at` of this span.
    #[inline]
    pub fn amendments(self) -> u64 {
        TABLE[self.shard].amendments.load(Relaxed)
    }
}

pub struct Span {
    pub data: Arc<Data>,
    /// For the next entry.
    pub flows: Vec<FlowStep>,
    pub life: Option<LaneSlice>,
    /// When `life` was last checked.
    pub life_epoch: Epoch,
    /// The count of amendments after this span's last, or zero.
    pub amended_at: u64,
    pub last_visit: Option<Visit>,
}

impl Span {
    pub fn add_flow(&mut self, step: FlowStep) {
        if self.flows.len() < MAX_WAITING_FLOWS {
            allocating(|| self.flows.push(step));
        }
    }
}

/// Where and when a span was entered.
#[derive(Clone, Copy)]
pub struct Visit {
    pub epoch: Epoch,
    pub thread: u32,
    pub time: u64,
}

/// A span's fields at one time. Recording more of them makes a new one.
#[derive(Clone)]
pub struct Data {
    pub fields: Fields,
    pub callsite: &'static Callsite,
}

impl Data {
    #[inline(always)]
    pub fn new(callsite: &'static Callsite, record: impl FnOnce(&mut Fields)) -> Arc<Self> {
        let spare = SPARE.with(|spare| spare.take());
        let mut data =
            spare.unwrap_or_else(|| Arc::new(Self { fields: Fields::default(), callsite }));
        let fresh = Arc::make_mut(&mut data);
        fresh.callsite = callsite;
        fresh.fields.start(callsite);
        record(&mut fresh.fields);
        data
    }

    /// What its slices begin with.
    #[inline(always)]
    pub fn content(&self) -> Content<'_> {
        let Callsite { site, metadata, .. } = self.callsite;
        let named =
            Content::named(Text::Fixed(metadata.target()), self.fields.name_or(metadata.name()));
        Content { site: Some(site.id()), list: Some(&self.fields.args), ..named }
    }

    #[inline(always)]
    pub fn recipients(&self) -> Option<Recipients> {
        self.callsite.site.recipients()
    }
}

#[inline(always)]
pub fn insert(key: Key, data: Arc<Data>, life: Option<LaneSlice>, life_epoch: Epoch) {
    let span =
        || Span { data, flows: Vec::new(), life, life_epoch, amended_at: 0, last_visit: None };
    let Some(mut spans) = lock(key) else { return };
    match spans.first {
        None => spans.first = Some((key.salted, span())),
        Some(_) => allocating(|| _ = spans.rest.insert(key.salted, span())),
    }
}

/// `None` if the span is one that an allocator makes while this thread holds the lock.
#[inline(always)]
fn lock(key: Key) -> Option<Held<'static, Spans>> {
    let spans = &TABLE[key.shard].spans;
    spans.lock_if_free().or_else(|| (!IS_ALLOCATING.get()).then(|| spans.lock()))
}

/// All that allocates or frees under a lock of the table goes through this. An allocator that traces
/// then waits neither for that lock nor for an output.
pub fn allocating<R>(work: impl FnOnce() -> R) -> R {
    let before = IS_ALLOCATING.replace(true);
    let result = emit::muted(work);
    IS_ALLOCATING.set(before);
    result
}

#[inline(always)]
pub fn update<R>(key: Key, change: impl FnOnce(&mut Span) -> R) -> Option<R> {
    let spans = &mut *lock(key)?;
    let span = match &mut spans.first {
        Some((first, span)) if *first == key.salted => span,
        _ => spans.rest.get_mut(&key.salted)?,
    };
    Some(change(span))
}

pub fn amend(key: Key, later: &Fields) {
    update(key, |span| {
        span.amended_at = TABLE[key.shard].amendments.fetch_add(1, Relaxed) + 1;
        allocating(|| {
            span.data = Arc::new(Data { fields: span.data.fields.amended(later), ..*span.data })
        });
    });
}

#[inline(always)]
pub fn remove(key: Key, close: impl FnOnce(&Span)) {
    let removed = lock(key).and_then(|mut spans| {
        let first = spans.first.take_if(|(first, _)| *first == key.salted);
        first.map(|(_, span)| span).or_else(|| spans.rest.remove(&key.salted))
    });
    if let Some(span) = removed {
        close(&span);
        if SPARE.with(|spare| spare.arm(|| SPARE.with(|spare| spare.disarm().set(None)))) {
            SPARE.with(|spare| spare.set(Some(span.data)));
        }
    }
}
