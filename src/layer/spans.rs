//! The table of the spans that are open, and of those that have closed lately.
//!
//! The registry's extensions would cost more than the rest of the layer. Nothing may wait for the
//! output under a lock here, since the output's own writer may use spans.

use super::callsites::Callsite;
use super::fields::{Fields, Naming};
use super::span::{Description, Key, Parent, SHARDS, Span, Visit};
use crate::os::{Held, PerProcess};
use crate::recording::emit::{self, LaneSlice};
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::hash::KeyMap;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
    /// Whether this thread holds a lock of the table, and may be inside its allocator.
    static IS_ALLOCATING: Cell<bool> = const { Cell::new(false) };
}

struct Closed {
    word: u64,
    callsite: &'static Callsite,
    visit: Visit,
    /// Kept only if it has a name or a track of its own.
    data: Option<Arc<Description>>,
}

#[inline(always)]
fn shard_of(key: Key) -> &'static Shard {
    &TABLE[key.shard_index()]
}

/// Counts up whenever this span, or another of its shard, gets more fields.
#[inline]
pub fn amendments(key: Key) -> u64 {
    shard_of(key).amendments.load(Relaxed)
}

/// Leaves the step of an arrow for the span's next entry.
pub fn add_flow(key: Key, step: FlowStep) {
    update(key, |span| {
        if span.flows.len() < MAX_WAITING_FLOWS {
            allocating(|| span.flows.push(step));
        }
    });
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
    lock_unless_allocating(&shard_of(key).spans)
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
        span.amended_at = shard_of(key).amendments.fetch_add(1, Relaxed) + 1;
        span.has_unshown_fields = true;
        if later.naming != Naming::Site {
            span.renamed_at = span.amended_at;
        }
        allocating(|| {
            span.data =
                Arc::new(Description { fields: span.data.fields.amended(later), ..*span.data })
        });
    });
}

/// What is left to do for a span that has closed.
pub struct Removed {
    pub data: Arc<Description>,
    pub parent: Option<Parent>,
    /// A life that is still to be ended, with nothing to add.
    pub life: Option<LaneSlice>,
}

/// Takes a span out of the table. If it has fields or flows that no slice shows yet, it is first given
/// to `write_rest`, which must also end its life.
#[inline(always)]
pub fn remove(key: Key, write_rest: impl FnOnce(&Span)) -> Option<Removed> {
    let mut spans = lock(key)?;
    let is_complete = |(word, span): &mut (u64, Span)| {
        *word == key.word() && span.flows.is_empty() && span.amended_at == 0
    };
    // Of most spans only these fields are needed, which saves moving the others.
    let Some((_, Span { data, parent, life, last_visit, flows, .. })) =
        spans.first.take_if(is_complete)
    else {
        return remove_any(key, spans, write_rest);
    };
    if let Some(visit) = last_visit {
        spans.remember(key, &data, visit);
    }
    // Memory is not freed under the lock.
    drop(spans);
    drop(flows);
    Some(Removed { data, parent, life })
}

#[inline(never)]
fn remove_any(
    key: Key,
    mut spans: Held<'static, Spans>,
    write_rest: impl FnOnce(&Span),
) -> Option<Removed> {
    let first = spans.first.take_if(|(first, _)| *first == key.word());
    let span = first.map(|(_, span)| span).or_else(|| spans.rest.remove(&key.word()))?;
    if let Some(visit) = span.last_visit {
        spans.remember(key, &span.data, visit);
    }
    drop(spans);
    write_rest(&span);
    Some(Removed { data: span.data, parent: span.parent, life: None })
}

impl Spans {
    #[inline(always)]
    fn remember(&mut self, key: Key, data: &Arc<Description>, visit: Visit) {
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
pub fn last_seen(key: Key) -> Option<(Arc<Description>, Option<Visit>)> {
    update(key, |span| (span.data.clone(), span.last_visit)).or_else(|| {
        let spans = lock(key)?;
        let &Closed { callsite, visit, ref data, .. } =
            spans.closed.iter().rfind(|it| it.word == key.word())?;
        let data = data.clone();
        drop(spans);
        Some((data.unwrap_or_else(|| Description::new(callsite, None, |_| {})), Some(visit)))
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
