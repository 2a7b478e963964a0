//! The spans that a thread is inside, each with its slice.

use super::spans::{self, Key, MAX_WAITING_FLOWS, Span, Visit};
use crate::os::{self, exit::FreedAtExit};
use crate::recording::emit::{self, Content, LaneRequest, LaneSlice, ScopedSlice};
use crate::recording::recipients::Recipients;
use crate::vocabulary::flow::FlowStep;
use std::cell::RefCell;

thread_local!(static ENTRIES: FreedAtExit<RefCell<Vec<Entry>>> = const { FreedAtExit::new(RefCell::new(Vec::new())) });

#[derive(Clone, Copy)]
enum Slice {
    OnThread(ScopedSlice, Recipients),
    OnLane(LaneSlice),
}

struct Entry {
    key: Key,
    slice: Option<Slice>,
    /// [`Key::amendments`] when the slice began.
    amendments: u64,
    /// For the end of the slice.
    flows: Vec<FlowStep>,
}

/// Enters the span if that takes no waiting and no allocation, so that it can be done under the span's lock.
#[inline(always)]
pub fn try_enter(key: Key, span: &mut Span) -> bool {
    let enter = |entries: &mut Vec<Entry>| {
        let has_room = entries.len() < entries.capacity();
        (has_room && span.flows.is_empty() && span.data.fields.track().is_none()).then_some(())?;
        let slice = match span.data.recipients() {
            Some(recipients) => Some(Slice::OnThread(
                ScopedSlice::here_at_once(recipients, &span.data.content())?,
                recipients,
            )),
            None => None,
        };
        slice.inspect(|slice| span.last_visit = Some(visit(*slice)));
        entries.push(Entry { key, slice, amendments: key.amendments(), flows: Vec::new() });
        Some(())
    };
    with_entries(enter).is_some()
}

pub fn enter(key: Key) {
    let take =
        |span: &mut Span| (span.data.clone(), std::mem::take(&mut span.flows), key.amendments());
    let Some((data, flows, amendments)) = spans::update(key, take) else { return };
    let (recipients, begin) = (data.recipients(), Content { flows: &flows, ..data.content() });
    let entered = with_entries(|entries| {
        ENTRIES.with(|it| it.arm(|| ENTRIES.with(|it| _ = it.disarm().take()))).then_some(())?;
        let slice = recipients.and_then(|recipients| match data.fields.track() {
            None => ScopedSlice::here(recipients, &begin)
                .map(|slice| Slice::OnThread(slice, recipients)),
            Some(track) => {
                let parent = entries.iter().rev().find_map(|entry| match entry.slice? {
                    Slice::OnLane(slice) if slice.is_on(track) => Some(slice),
                    _ => None,
                });
                LaneSlice::open(
                    recipients,
                    &begin,
                    &LaneRequest { parent, ..LaneRequest::on(track) },
                )
                .map(Slice::OnLane)
            }
        });
        slice.inspect(|slice| _ = spans::update(key, |span| span.last_visit = Some(visit(*slice))));
        entries.push(Entry { key, slice, amendments, flows: Vec::new() });
        Some(())
    });
    if let (None, Some(recipients)) = (entered, recipients) {
        emit::count_dropped(recipients, 2);
    }
}

#[inline(always)]
fn visit(slice: Slice) -> Visit {
    let time = match slice {
        Slice::OnThread(slice, _) => slice.opened(),
        Slice::OnLane(slice) => slice.opened(),
    };
    Visit { epoch: emit::running().epoch(), thread: os::thread_id(), time }
}

#[inline(always)]
pub fn exit(key: Key) {
    with_entries(|entries| {
        let innermost = entries.last()?;
        let is_simple = innermost.key == key
            && innermost.amendments == key.amendments()
            && innermost.flows.is_empty();
        if is_simple
            && innermost
                .slice
                .is_none_or(|it| matches!(it, Slice::OnThread(slice, _) if slice.end_at_once()))
        {
            entries.truncate(entries.len() - 1);
            return Some(());
        }
        exit_any(key, entries)
    });
}

#[inline(never)]
fn exit_any(key: Key, entries: &mut Vec<Entry>) -> Option<()> {
    let entry = entries.remove(entries.iter().rposition(|entry| entry.key == key)?);
    let slice = entry.slice?;
    let found = spans::update(key, |span| (span.data.clone(), span.amended_at > entry.amendments));
    // Perfetto shows the last value of a key, once.
    let list = found.as_ref().filter(|found| found.1).map(|(data, _)| &data.fields.args);
    let begin = found.as_ref().map(|(data, _)| data.content());
    let end = Content { list, flows: &entry.flows, ..*Content::EMPTY };
    match slice {
        Slice::OnThread(slice, recipients) => slice.end_with(recipients, &end, begin.as_ref()),
        Slice::OnLane(slice) => slice.end(None, &end, begin.as_ref()),
    }
    Some(())
}

/// Returns whether the calling thread is inside the span.
pub fn add_flow_to_exit(key: Key, step: FlowStep) -> bool {
    with_entries(|entries| {
        let entry = entries.iter_mut().rfind(|entry| entry.key == key && entry.slice.is_some())?;
        (entry.flows.len() < MAX_WAITING_FLOWS).then(|| entry.flows.push(step))
    })
    .is_some()
}

/// `None` if they are in use, which only an allocator can find.
#[inline(always)]
fn with_entries<R>(work: impl FnOnce(&mut Vec<Entry>) -> Option<R>) -> Option<R> {
    os::with_local(
        &ENTRIES,
        #[inline(always)]
        |entries| work(entries.try_borrow_mut().ok()?.as_mut()),
    )
}
