//! What the layer keeps for each span.
//!
//! The registry's extensions would cost more than the rest of the layer. Nothing may wait for the
//! output under a lock here, since the output's own writer may use spans.

use super::fields::Fields;
use crate::os::PerProcess;
use crate::recording::call::Label;
use crate::recording::engine::{Content, OpenSlice};
use crate::recording::site;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::hash::{self, KeyMap};
use crate::vocabulary::text::Text;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tracing_core::{Metadata, span::Id};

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
    pub life: Option<OpenSlice>,
    /// When `life` was last checked.
    pub life_epoch: usize,
    /// The count of amendments after this span's last, or zero.
    pub amended_at: u64,
    pub last_visit: Visit,
}

impl Span {
    pub fn add_flow(&mut self, step: FlowStep) {
        if self.flows.len() < MAX_WAITING_FLOWS {
            self.flows.push(step);
        }
    }
}

/// Where and when a span was entered.
#[derive(Clone, Copy, Default)]
pub struct Visit {
    pub epoch: usize,
    pub thread: u32,
    pub time: u64,
}

/// A span's fields at one time. Recording more of them makes a new one.
#[derive(Clone, Default)]
pub struct Data {
    pub fields: Fields,
    name: &'static str,
    target: &'static str,
}

impl Data {
    #[inline(always)]
    pub fn new(
        metadata: &'static Metadata<'static>,
        record: impl FnOnce(&mut Fields),
    ) -> Arc<Self> {
        let mut data = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let fresh = Arc::make_mut(&mut data);
        fresh.fields.clear();
        (fresh.name, fresh.target) = (metadata.name(), metadata.target());
        record(&mut fresh.fields);
        data
    }

    #[inline(always)]
    pub fn named(&self) -> Content<'_> {
        Content::named(Text::fixed(self.target), self.fields.name_or(self.name))
    }

    #[inline(always)]
    pub fn content(&self) -> Content<'_> {
        Content { list: Some(&self.fields.args), ..self.named() }
    }

    #[inline]
    pub fn is_recorded(&self) -> bool {
        site::allows(Label::Text(Text::fixed(self.target)))
    }
}

#[inline(always)]
pub fn insert(key: Key, data: Arc<Data>, life: Option<OpenSlice>, life_epoch: usize) {
    let span = || Span {
        data,
        flows: Vec::new(),
        life,
        life_epoch,
        amended_at: 0,
        last_visit: Visit::default(),
    };
    TABLE[key.shard].spans.with(|spans| match spans.first {
        None => spans.first = Some((key.salted, span())),
        Some(_) => _ = spans.rest.insert(key.salted, span()),
    });
}

#[inline(always)]
pub fn update<R>(key: Key, change: impl FnOnce(&mut Span) -> R) -> Option<R> {
    TABLE[key.shard].spans.with(
        #[inline(always)]
        |spans| {
            let span = match &mut spans.first {
                Some((first, span)) if *first == key.salted => span,
                _ => spans.rest.get_mut(&key.salted)?,
            };
            Some(change(span))
        },
    )
}

pub fn amend(key: Key, later: &Fields) {
    update(key, |span| {
        span.amended_at = TABLE[key.shard].amendments.fetch_add(1, Relaxed) + 1;
        span.data = Arc::new(Data { fields: span.data.fields.amended(later), ..*span.data });
    });
}

#[inline(always)]
pub fn remove(key: Key, close: impl FnOnce(&Span)) {
    let removed = TABLE[key.shard].spans.with(|spans| {
        let first = spans.first.take_if(|(first, _)| *first == key.salted);
        first.map(|(_, span)| span).or_else(|| spans.rest.remove(&key.salted))
    });
    if let Some(span) = removed {
        close(&span);
        let _ = SPARE.try_with(|spare| spare.set(Some(span.data)));
    }
}
