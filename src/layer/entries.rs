//! The spans that a thread is inside, each with its slice.

use super::notes;
use super::span::{Arrow, Description, Key, Parent, Span, Visit};
use super::spans::{self, MAX_WAITING_FLOWS};
use crate::clock;
use crate::encoding::marks;
use crate::os::{self, exit::FreedAtExit};
use crate::recording::emit::{self, Content, LaneRequest, LaneSlice, ScopedSlice};
use crate::recording::recipients::Recipients;
use crate::tasks::polled;
use crate::tasks::wakes::{Readiness, WakeUp};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use std::cell::RefCell;
use std::sync::Arc;

/// The end of a slice starts the arrows to at most this many children. Others get a note each.
const MAX_PREPARED_ARROWS: usize = 64;

#[derive(Default)]
struct Entered {
    entries: Vec<Entry>,
    /// For each child that was made inside one of the entries and has not nested there: the parent,
    /// and the flow that its end starts. Most children nest at once, and take theirs back.
    prepared: Vec<(Key, Flow)>,
}

thread_local! {
    static ENTERED: FreedAtExit<RefCell<Entered>> =
        const { FreedAtExit::new(RefCell::new(Entered { entries: Vec::new(), prepared: Vec::new() })) };
}

#[derive(Clone, Copy)]
enum Slice {
    OnThread(ScopedSlice, Recipients),
    OnLane(LaneSlice),
}

impl Slice {
    fn is_on(self, track: Option<&Track>) -> bool {
        match self {
            Self::OnThread(..) => track.is_none(),
            Self::OnLane(slice) => track.is_some_and(|track| slice.is_on(track)),
        }
    }

    fn end(self, end: &Content<'_>, begin: Option<&Content<'_>>) {
        match self {
            Self::OnThread(slice, recipients) => slice.end_with(recipients, end, begin),
            Self::OnLane(slice) => slice.end(None, end, begin),
        }
    }
}

struct Entry {
    key: Key,
    slice: Option<Slice>,
    /// [`spans::amendments`] when the slice began.
    amendments: u64,
    /// The steps of arrows that go on the end of the slice.
    flows: Vec<FlowStep>,
    /// How many of the thread's prepared flows start at this entry.
    prepared: usize,
}

impl Entry {
    #[inline(always)]
    fn new(key: Key, slice: Option<Slice>, amendments: u64) -> Self {
        Self { key, slice, amendments, flows: Vec::new(), prepared: 0 }
    }
}

/// The parent of a span that is being made: the given one, or else the layer's innermost entry.
#[inline(always)]
pub fn parent_of_new(layer: u32, given: Option<Key>) -> Option<Parent> {
    let nearest = with_entered(|Entered { entries, prepared }| {
        let is_parent =
            |entry: &&mut Entry| given.map_or(entry.key.layer == layer, |key| entry.key == key);
        let entry = entries.iter_mut().rfind(is_parent)?;
        let arrow = match entry.slice.is_some() && entry.prepared < MAX_PREPARED_ARROWS {
            true => {
                let flow = Flow::new();
                prepared.push((entry.key, flow));
                entry.prepared += 1;
                Arrow::Prepared(flow)
            }
            false => Arrow::Missing,
        };
        Some(Parent { key: entry.key, arrow })
    });
    nearest.or(given.map(|key| Parent { key, arrow: Arrow::Missing }))
}

impl Entered {
    /// For a child that nests in its parent or has closed, and so needs no arrow yet.
    #[inline(always)]
    fn take_back(&mut self, parent: &mut Parent) -> Option<()> {
        let Arrow::Prepared(flow) = parent.arrow else { return None };
        self.prepared.remove(self.prepared.iter().rposition(|it| it.1 == flow)?);
        parent.arrow = Arrow::Missing;
        let entry = self.entries.iter_mut().rfind(|it| it.key == parent.key && it.prepared > 0)?;
        entry.prepared -= 1;
        Some(())
    }
}

#[inline(always)]
pub fn forget_child(parent: Option<Parent>) {
    if let Some(mut parent @ Parent { arrow: Arrow::Prepared(_), .. }) = parent {
        with_entered(|entered| entered.take_back(&mut parent));
    }
}

/// Enters the span if that takes no waiting and no allocation, so that it can be done under the span's lock.
#[inline(always)]
pub fn try_enter(key: Key, span: &mut Span) -> bool {
    let enter = |entered: &mut Entered| {
        let has_room = entered.entries.len() < entered.entries.capacity();
        if !has_room || !span.flows.is_empty() || span.data.fields.track().is_some() {
            return None;
        }
        if let Some(parent) = &mut span.parent {
            let outer = entered.entries.last().filter(|outer| outer.key == parent.key)?;
            if outer.slice.is_some_and(|slice| !slice.is_on(None)) {
                return None;
            }
            entered.take_back(parent);
        }
        let slice = match span.data.recipients() {
            Some(recipients) if is_entered_again_in_life(span) => {
                Some(Slice::OnThread(enter_again_at_once(span, recipients)?, recipients))
            }
            Some(recipients) => Some(Slice::OnThread(
                ScopedSlice::here_at_once(recipients, &span.data.content())?,
                recipients,
            )),
            None => None,
        };
        if let Some(slice) = slice {
            note_visit(span, slice);
        }
        entered.entries.push(Entry::new(key, slice, spans::amendments(key)));
        Some(())
    };
    with_entered(enter).is_some()
}

/// Such an entry says how long the span was ready, as the poll of a task does.
#[inline(always)]
fn is_entered_again_in_life(span: &Span) -> bool {
    span.last_visit.is_some() && span.life.is_some()
}

fn readiness(span: &Span) -> Readiness {
    match span.last_visit.filter(|_| is_entered_again_in_life(span)) {
        Some(visit) => polled::readiness_of_span(visit.time),
        None => Readiness::Unknown,
    }
}

/// What the begin of an entry says of the wake-up before it.
struct Delay {
    nanos: Option<u64>,
    end_of_arrow: Option<FlowStep>,
}

impl Delay {
    /// For an entry that begins now.
    fn of(readiness: Readiness) -> Self {
        match readiness {
            Readiness::Unknown => Self { nanos: None, end_of_arrow: None },
            Readiness::NotWoken => Self { nanos: Some(0), end_of_arrow: None },
            Readiness::Woken(WakeUp { time, flow }) => Self {
                nanos: Some(clock::now().saturating_sub(time)),
                end_of_arrow: Some(FlowStep::new(flow, true)),
            },
        }
    }
}

#[inline(never)]
fn enter_again_at_once(span: &Span, recipients: Recipients) -> Option<ScopedSlice> {
    let Delay { nanos, end_of_arrow } = Delay::of(readiness(span));
    let ready = nanos.as_ref().map(|nanos| Arg::new(Text::Static(marks::READY), nanos));
    let (args, flows) = (ready.as_slice(), end_of_arrow.as_slice());
    ScopedSlice::here_at_once(recipients, &Content { args, flows, ..span.data.content() })
}

pub fn enter(key: Key) {
    let take = |span: &mut Span| {
        let flows = std::mem::take(&mut span.flows);
        (span.data.clone(), flows, span.parent, readiness(span), spans::amendments(key))
    };
    let Some((data, mut flows, mut parent, readiness, amendments)) = spans::update(key, take)
    else {
        return;
    };
    let (recipients, track) = (data.recipients(), data.fields.track());
    let was_noted = with_entered(|entered| {
        ENTERED.with(|it| it.arm(|| ENTERED.with(|it| _ = it.disarm().take()))).then_some(())?;
        let slice = recipients.and_then(|recipients| {
            let distant =
                parent.as_mut().and_then(|parent| link(entered, parent, track, &mut flows));
            let parent_name = distant.as_deref().map(Description::name);
            let Some(track) = track else {
                let Delay { nanos, end_of_arrow } = Delay::of(readiness);
                flows.extend(end_of_arrow);
                // An annotation whose value is `None` is left out.
                let args = &[
                    Arg::new(Text::Static(marks::PARENT), &parent_name),
                    Arg::new(Text::Static(marks::READY), &nanos),
                ];
                let begin = Content { args, flows: &flows, ..data.content() };
                let slice = ScopedSlice::here(recipients, &begin);
                return slice.map(|slice| Slice::OnThread(slice, recipients));
            };
            let parent = entered.entries.iter().rev().find_map(|entry| match entry.slice? {
                Slice::OnLane(slice) if slice.is_on(track) => Some(slice),
                _ => None,
            });
            let request = LaneRequest { parent, parent_name, ..LaneRequest::on(track) };
            let begin = Content { flows: &flows, ..data.content() };
            LaneSlice::open(recipients, &begin, &request).map(Slice::OnLane)
        });
        spans::update(key, |span| {
            span.parent = parent;
            if let Some(slice) = slice {
                note_visit(span, slice);
            }
        });
        entered.entries.push(Entry::new(key, slice, amendments));
        Some(())
    });
    if let (None, Some(recipients)) = (was_noted, recipients) {
        emit::count_dropped(recipients, 2);
    }
}

/// Returns the parent if the child will not nest in it. The first such entry gets an arrow, in `flows`.
fn link(
    entered: &mut Entered,
    parent: &mut Parent,
    track: Option<&Track>,
    flows: &mut Vec<FlowStep>,
) -> Option<Arc<Description>> {
    let outer = entered.entries.iter().rfind(|entry| entry.key == parent.key);
    if outer.is_some_and(|outer| outer.slice.is_none_or(|slice| slice.is_on(track))) {
        entered.take_back(parent);
        return None;
    }
    let (data, visit) =
        spans::last_seen(parent.key).filter(|(data, _)| data.recipients().is_some())?;
    // Neither step ends the flow, since either may come first.
    match std::mem::replace(&mut parent.arrow, Arrow::Drawn) {
        Arrow::Prepared(flow) => flows.push(FlowStep::new(flow, false)),
        Arrow::Missing => {
            let step = FlowStep::new(Flow::new(), false);
            flows.push(step);
            match visit {
                Some(_) => notes::write(&data, visit, &[step], false),
                None => spans::add_flow(parent.key, step),
            }
        }
        Arrow::Drawn => {}
    }
    Some(data)
}

#[inline(always)]
fn note_visit(span: &mut Span, slice: Slice) {
    let time = match slice {
        Slice::OnThread(slice, _) => slice.opened(),
        Slice::OnLane(slice) => slice.opened(),
    };
    span.last_visit = Some(Visit { epoch: emit::running().epoch(), thread: os::thread_id(), time });
    span.has_unshown_fields = false;
}

/// Returns whether the thread was inside the span.
#[inline(always)]
pub fn exit(key: Key) -> bool {
    with_entered(|entered| {
        let innermost = entered.entries.last()?;
        let is_simple = innermost.key == key
            && innermost.amendments == spans::amendments(key)
            && innermost.flows.is_empty()
            && innermost.prepared == 0;
        if is_simple
            && innermost
                .slice
                .is_none_or(|it| matches!(it, Slice::OnThread(slice, _) if slice.end_at_once()))
        {
            entered.entries.truncate(entered.entries.len() - 1);
            return Some(());
        }
        exit_any(key, entered)
    })
    .is_some()
}

#[inline(never)]
fn exit_any(key: Key, Entered { entries, prepared }: &mut Entered) -> Option<()> {
    // An entry of a layer that has been replaced is ended by the layer that took its place.
    let is_orphan =
        |entry: &Entry| entry.key.id == key.id && spans::update(entry.key, |_| ()).is_none();
    let position = entries.iter().rposition(|entry| entry.key == key);
    let mut entry = entries.remove(position.or_else(|| entries.iter().rposition(is_orphan))?);
    let own = prepared.extract_if(.., |(parent, _)| *parent == entry.key);
    entry.flows.extend(own.map(|(_, flow)| FlowStep::new(flow, false)));
    let Some(slice) = entry.slice else { return Some(()) };
    let found = spans::update(entry.key, |span| {
        span.has_unshown_fields = false;
        (span.data.clone(), span.changes_since(entry.amendments))
    });
    let end = Content { flows: &entry.flows, ..*Content::EMPTY };
    match found {
        Some((data, changes)) => {
            changes.add_to(&end, &data, |end| slice.end(end, Some(&data.content())))
        }
        None => slice.end(&end, None),
    }
    Some(())
}

/// Ends the calling thread's entries of a layer that will hear of no more exits.
pub fn end_all(layer: u32, end: &Content<'_>) {
    with_entered(|Entered { entries, prepared }| {
        prepared.retain(|(parent, _)| parent.layer != layer);
        let own: Vec<_> = entries.extract_if(.., |entry| entry.key.layer == layer).collect();
        own.iter().rev().filter_map(|entry| entry.slice).for_each(|slice| slice.end(end, None));
        Some(())
    });
}

/// Returns whether the calling thread is inside the span.
pub fn add_flow_to_exit(key: Key, step: FlowStep) -> bool {
    with_entered(|entered| {
        let entry =
            entered.entries.iter_mut().rfind(|entry| entry.key == key && entry.slice.is_some())?;
        (entry.flows.len() < MAX_WAITING_FLOWS).then(|| entry.flows.push(step))
    })
    .is_some()
}

/// `None` if the thread's entries are already borrowed. Only an allocator that makes spans finds them so.
#[inline(always)]
fn with_entered<R>(work: impl FnOnce(&mut Entered) -> Option<R>) -> Option<R> {
    os::with_local(
        &ENTERED,
        #[inline(always)]
        |entered| work(&mut *entered.try_borrow_mut().ok()?),
    )
}
