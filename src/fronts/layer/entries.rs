//! The spans that a thread is inside, each with its slice.

use super::spans::{self, Key, MAX_WAITING_FLOWS, Span, Visit};
use crate::os;
use crate::recording::emit::{self, Content, LaneRequest, OpenSlice};
use crate::vocabulary::flow::FlowStep;
use std::cell::RefCell;

thread_local!(static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) });

struct Entry {
    key: Key,
    slice: Option<OpenSlice>,
    /// [`Key::amendments`] when the slice began.
    amendments: u64,
    /// For the end of the slice.
    flows: Vec<FlowStep>,
}

/// Enters the span if that takes no waiting, so that it can be done under the span's lock.
#[inline(always)]
pub fn try_enter(key: Key, span: &mut Span) -> bool {
    let enter = |entries: &mut Vec<Entry>| {
        (span.flows.is_empty() && span.data.fields.track.is_none()).then_some(())?;
        let slice = match span.data.recipients() {
            Some(recipients) => Some(OpenSlice::here_at_once(recipients, &span.data.content())?),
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
        let slice = recipients.and_then(|recipients| match &data.fields.track {
            None => OpenSlice::here(recipients, &begin),
            Some(track) => {
                let mut outer = entries.iter().filter_map(|entry| entry.slice);
                let parent = outer.rfind(|slice| slice.is_on(track));
                OpenSlice::on_lane(
                    recipients,
                    &begin,
                    &LaneRequest { parent, ..LaneRequest::on(track) },
                )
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
fn visit(slice: OpenSlice) -> Visit {
    Visit { epoch: emit::running().epoch(), thread: os::thread_id(), time: slice.opened() }
}

#[inline(always)]
pub fn exit(key: Key) {
    with_entries(|entries| {
        let innermost = entries.last()?;
        let is_simple = innermost.key == key
            && innermost.amendments == key.amendments()
            && innermost.flows.is_empty();
        if is_simple && innermost.slice.is_none_or(OpenSlice::end_at_once) {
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
    slice.end(None, &Content { list, flows: &entry.flows, ..*Content::EMPTY }, begin.as_ref());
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

/// `None` while the thread exits.
#[inline(always)]
fn with_entries<R>(work: impl FnOnce(&mut Vec<Entry>) -> Option<R>) -> Option<R> {
    ENTRIES.try_with(|entries| work(entries.try_borrow_mut().ok()?.as_mut())).ok()?
}
