//! What the layer keeps for each span.
//!
//! The registry's extensions would cost more than the rest of the layer. Nothing may wait for the
//! output under a lock here, since the output's own writer may use spans.

use super::callsites::Callsite;
use super::fields::{Fields, Naming};
use crate::os::exit::FreedAtExit;
use crate::os::{Held, PerProcess};
use crate::recording::emit::{self, Content, LaneSlice};
use crate::recording::recipients::{Epoch, Recipients};
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::hash::{self, KeyMap};
use crate::vocabulary::text::Text;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tracing_core::span::Id;

pub const SHARDS: usize = 64;
const CLOSED_PER_SHARD: usize = 128;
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
    /// The last to close that had been entered, oldest first. Others may still follow from them.
    closed: VecDeque<Closed>,
}

static TABLE: [Shard; SHARDS] =
    [const { Shard { spans: PerProcess::new(), amendments: AtomicU64::new(0) } }; SHARDS];

thread_local! {
    /// The memory of the last span that closed here.
    static SPARE: FreedAtExit<Cell<Option<Arc<Data>>>> = const { FreedAtExit::new(Cell::new(None)) };
    /// Whether this thread holds a lock of the table, and may be inside its allocator.
    static IS_ALLOCATING: Cell<bool> = const { Cell::new(false) };
}

/// Names a span. Subscribers number their spans alike, so it also says which layer saw it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    pub id: u64,
    pub layer: u32,
    shard: u32,
}

impl Key {
    #[inline]
    pub fn new(layer: u32, id: &Id) -> Self {
        // The registry reuses the low bits of an id on one thread, which keeps its shard in cache.
        let shard = hash::mix(id.into_u64() & ((1 << 48) - 1), 0) as usize % SHARDS;
        Self { id: id.into_u64(), layer, shard: shard as u32 }
    }

    #[inline(always)]
    pub fn shard_index(self) -> usize {
        self.shard as usize % SHARDS
    }

    #[inline(always)]
    fn shard(self) -> &'static Shard {
        &TABLE[self.shard_index()]
    }

    /// Multiplying spreads the layer's number over all the bits.
    #[inline(always)]
    pub fn word(self) -> u64 {
        self.id ^ u64::from(self.layer).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }

    /// At least the `amended_at` of this span.
    #[inline]
    pub fn amendments(self) -> u64 {
        self.shard().amendments.load(Relaxed)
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
    /// The same, for the last amendment that gave it another name.
    pub renamed_at: u64,
    /// Whether it has fields that no slice shows yet.
    pub has_news: bool,
    pub last_visit: Option<Visit>,
    pub parent: Option<Parent>,
    layer: u32,
}

#[derive(Clone, Copy)]
pub struct Parent {
    pub key: Key,
    pub arrow: Arrow,
}

/// The arrow from a parent to the first entry of its child that does not nest in it.
#[derive(Clone, Copy)]
pub enum Arrow {
    /// The child was made inside its parent, whose slice is to carry this flow.
    Prepared(Flow),
    Missing,
    Drawn,
}

struct Closed {
    word: u64,
    callsite: &'static Callsite,
    visit: Visit,
    /// Kept only if it has a name or a track of its own.
    data: Option<Arc<Data>>,
}

impl Span {
    #[inline(always)]
    pub fn new(key: Key, data: Arc<Data>, life_epoch: Epoch) -> Self {
        let (flows, life, amended_at, renamed_at, has_news, last_visit, parent) =
            Default::default();
        Self {
            data,
            flows,
            life,
            life_epoch,
            amended_at,
            renamed_at,
            has_news,
            last_visit,
            parent,
            layer: key.layer,
        }
    }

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
    /// Ties the entries to the life, if the layer shows lives.
    pub correlation: Option<u64>,
}

impl Data {
    #[inline(always)]
    pub fn new(
        callsite: &'static Callsite,
        correlation: Option<u64>,
        record: impl FnOnce(&mut Fields),
    ) -> Arc<Self> {
        let spare = SPARE.with(|spare| spare.take());
        let mut data = spare
            .unwrap_or_else(|| Arc::new(Self { fields: Fields::default(), callsite, correlation }));
        let fresh = Arc::make_mut(&mut data);
        fresh.callsite = callsite;
        fresh.correlation = correlation;
        fresh.fields.start(callsite);
        record(&mut fresh.fields);
        data
    }

    pub fn name(&self) -> &str {
        self.fields.name_or(self.callsite.metadata.name()).as_str()
    }

    /// What its slices begin with.
    #[inline(always)]
    pub fn content(&self) -> Content<'_> {
        let Callsite { site, metadata, .. } = self.callsite;
        let named =
            Content::named(Text::Fixed(metadata.target()), self.fields.name_or(metadata.name()));
        Content {
            site: Some(site.id()),
            correlation: self.correlation,
            list: Some(&self.fields.args),
            ..named
        }
    }

    #[inline(always)]
    pub fn recipients(&self) -> Option<Recipients> {
        self.callsite.site.recipients()
    }
}

/// `make` builds the span in its place, since moving one costs as much as the lock.
#[inline(always)]
pub fn insert(key: Key, make: impl FnOnce() -> Span) {
    let Some(mut spans) = lock(key) else { return };
    let place = match &mut spans.first {
        place @ None => place,
        Some(_) => {
            let span = make();
            return allocating(|| _ = spans.rest.insert(key.word(), span));
        }
    };
    *place = Some((key.word(), make()));
}

#[inline(always)]
fn lock(key: Key) -> Option<Held<'static, Spans>> {
    lock_unless_allocating(&key.shard().spans)
}

/// `None` for a span that an allocator makes while this thread may hold the lock.
#[inline(always)]
pub fn lock_unless_allocating<T: Default>(table: &PerProcess<T>) -> Option<Held<'_, T>> {
    table.lock_if_free().or_else(|| (!IS_ALLOCATING.get()).then(|| table.lock()))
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
        Some((first, span)) if *first == key.word() => span,
        _ => spans.rest.get_mut(&key.word())?,
    };
    Some(change(span))
}

pub fn amend(key: Key, later: &Fields) {
    update(key, |span| {
        span.amended_at = key.shard().amendments.fetch_add(1, Relaxed) + 1;
        span.has_news = true;
        if later.naming != Naming::Site {
            span.renamed_at = span.amended_at;
        }
        allocating(|| {
            span.data = Arc::new(Data { fields: span.data.fields.amended(later), ..*span.data })
        });
    });
}

/// Returns the span's parent, or `None` if the table lacks the span. `close` is called only for a span that may have something left to write.
#[inline(always)]
pub fn remove(key: Key, close: impl FnOnce(&Span)) -> Option<Option<Parent>> {
    let mut spans = lock(key)?;
    let is_done = |(word, span): &mut (u64, Span)| {
        *word == key.word() && span.life.is_none() && span.flows.is_empty() && !span.has_news
    };
    // Of most spans only these fields are needed, which saves moving the rest.
    let (data, parent) = match spans.first.take_if(is_done) {
        Some((_, Span { data, parent, last_visit, flows, .. })) => {
            last_visit.inspect(|&visit| spans.remember(key, &data, visit));
            drop(spans);
            drop(flows);
            (data, parent)
        }
        None => remove_any(key, spans, close)?,
    };
    if SPARE.with(|spare| spare.arm(|| SPARE.with(|spare| spare.disarm().set(None)))) {
        SPARE.with(|spare| spare.set(Some(data)));
    }
    Some(parent)
}

#[inline(never)]
fn remove_any(
    key: Key,
    mut spans: Held<'static, Spans>,
    close: impl FnOnce(&Span),
) -> Option<(Arc<Data>, Option<Parent>)> {
    let first = spans.first.take_if(|(first, _)| *first == key.word());
    let span = first.map(|(_, span)| span).or_else(|| spans.rest.remove(&key.word()))?;
    span.last_visit.inspect(|&visit| spans.remember(key, &span.data, visit));
    drop(spans);
    close(&span);
    Some((span.data, span.parent))
}

impl Spans {
    #[inline(always)]
    fn remember(&mut self, key: Key, data: &Arc<Data>, visit: Visit) {
        let is_special = data.fields.naming != Naming::Site || data.fields.track().is_some();
        let closed = Closed {
            word: key.word(),
            callsite: data.callsite,
            visit,
            data: is_special.then(|| data.clone()),
        };
        if self.closed.len() < CLOSED_PER_SHARD {
            return allocating(|| self.closed.push_back(closed));
        }
        if let Some(Closed { data: Some(oldest), .. }) = self.closed.pop_front() {
            allocating(|| drop(oldest));
        }
        self.closed.push_back(closed);
    }
}

/// A span's fields and its last entry. If it has closed lately, its annotations are gone.
pub fn last_seen(key: Key) -> Option<(Arc<Data>, Option<Visit>)> {
    update(key, |span| (span.data.clone(), span.last_visit)).or_else(|| {
        let spans = lock(key)?;
        let &Closed { callsite, visit, ref data, .. } =
            spans.closed.iter().rfind(|it| it.word == key.word())?;
        let data = data.clone();
        drop(spans);
        Some((data.unwrap_or_else(|| Data::new(callsite, None, |_| {})), Some(visit)))
    })
}

/// Takes out all the spans of a layer.
pub fn remove_all(layer: u32) -> Vec<Span> {
    let mut removed = Vec::new();
    for shard in &TABLE {
        let spans = &mut *shard.spans.lock();
        let first = spans.first.take_if(|(_, span)| span.layer == layer);
        let rest = spans.rest.extract_if(|_, span| span.layer == layer);
        allocating(|| removed.extend(first.into_iter().chain(rest).map(|(_, span)| span)));
    }
    removed
}
