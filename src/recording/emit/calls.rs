//! Sends each macro's call the fast way or the general way. Inlined, much of that choice is free.
#![allow(missing_docs, reason = "only the macros call these")]

use super::fast::{self, Macro};
use super::general::{self, Position};
use super::lanes::{LaneRequest, LaneSlice};
use super::prepare;
use super::scoped::ScopedSlice;
use crate::encoding::event::{Content, Kind, Place};
use crate::recording::call::{Call, CounterRef, Label};
use crate::recording::recipients::Recipients;
use crate::recording::registry;
use crate::recording::site::Site;
use crate::recording::slices::SliceKey;
use crate::vocabulary::annotation::{Arg, Plain, Values};
use crate::vocabulary::counter::Counter;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

/// All the recordings that run.
#[inline(always)]
pub fn running() -> Recipients {
    registry::running()
}

/// For events that a front could not pass on.
pub fn count_dropped(recipients: Recipients, events: u64) {
    registry::count_dropped(recipients, events);
}

// A site with a fixed category, name and keys, and no other option, passes only its values. These
// three are compiled once for each list of types.

#[inline(always)]
pub fn scope_at_site<const N: usize>(
    site: &'static Site,
    keys: &[Text; N],
    values: impl Values,
) -> Option<ScopedSlice> {
    #[inline(never)]
    fn open<const N: usize>(
        site: &'static Site,
        keys: &[Text; N],
        values: impl Values,
    ) -> Option<SliceKey> {
        at_site(Macro::Scope, site, keys, &values)
    }
    open(site, keys, values).map(ScopedSlice::on_own_track)
}

#[inline(never)]
pub fn begin_at_site<const N: usize>(site: &'static Site, keys: &[Text; N], values: impl Values) {
    at_site(Macro::Begin, site, keys, &values);
}

#[inline(never)]
pub fn instant_at_site<const N: usize>(site: &'static Site, keys: &[Text; N], values: impl Values) {
    at_site(Macro::Instant, site, keys, &values);
}

/// For a scope, returns when it was opened.
#[inline(always)]
fn at_site<const N: usize>(
    from: Macro,
    site: &'static Site,
    keys: &[Text; N],
    values: &impl Values,
) -> Option<SliceKey> {
    if let opened @ Some(_) = fast::at_site(from, site, values) {
        return opened;
    }
    let mut args = keys.map(|key| Arg::plain(key, Plain::Nothing));
    values.try_each(0, |index, value| args.get_mut(index).map(|arg| arg.value = value));
    if N == 0 && from == Macro::Scope { scope_in_each(site) } else { in_each(from, site, &args) }
}

/// The commonest use of the next, compiled apart.
#[inline(never)]
fn scope_in_each(site: &'static Site) -> Option<SliceKey> {
    general::at_site_in_each(Macro::Scope, site, &[]).or_else(|| as_call(Macro::Scope, site, &[]))
}

#[inline(never)]
fn in_each(from: Macro, site: &'static Site, args: &[Arg<'_>]) -> Option<SliceKey> {
    let is_plain = args.iter().all(|arg| arg.value.plain().is_some());
    let done = is_plain.then(|| general::at_site_in_each(from, site, args)).flatten();
    done.or_else(|| as_call(from, site, args))
}

/// For a thread's first event, for one that may have to wait, and for values that are not plain.
#[inline(never)]
fn as_call(from: Macro, site: &'static Site, args: &[Arg<'_>]) -> Option<SliceKey> {
    // The filter may have changed since the macro asked.
    let Some(category) = site.category() else {
        (from == Macro::Begin).then(|| general::skip_begin(None));
        return None;
    };
    let call = Call { category, name: Label::Text(site.content().name), args, ..Call::EMPTY };
    match from {
        Macro::Scope => return scope(&call).map(|slice| slice.opened),
        Macro::Begin => begin(&call),
        Macro::Instant => instant(&call),
    }
    None
}

#[inline(always)]
pub fn scope(call: &Call<'_>) -> Option<ScopedSlice> {
    let recipients = call.category.recipients;
    prepare::content(Kind::Begin, call, |content| match position(call) {
        Position { track: None, time: None } => ScopedSlice::here(recipients, content),
        Position { track: Some(track), time: None } => ScopedSlice::on(track, recipients, content),
        position => ScopedSlice::at(recipients, content, &position),
    })?
}

#[inline(always)]
pub fn span(call: &Call<'_>, track: &Track) -> Option<LaneSlice> {
    let recipients = call.category.recipients;
    let open = |content: &Content<'_>| match call.time {
        None => LaneSlice::open_now(recipients, content, track),
        time => {
            LaneSlice::open(recipients, content, &LaneRequest { time, ..LaneRequest::on(track) })
        }
    };
    prepare::content(Kind::Begin, call, open)?
}

#[inline(always)]
pub fn begin(call: &Call<'_>) {
    #[inline(never)]
    fn here(recipients: Recipients, content: &Content<'_>) {
        if fast::with_content(Macro::Begin, recipients, content).is_none() {
            general::begin(recipients, content, Position::default());
        }
    }
    let begin = |content: &Content<'_>| match position(call) {
        Position { track: None, time: None } => here(call.category.recipients, content),
        position => general::begin(call.category.recipients, content, position),
    };
    if prepare::content(Kind::Begin, call, begin).is_none() {
        general::skip_begin(call.track);
    }
}

#[inline(always)]
pub fn end(call: &Call<'_>) {
    #[inline(never)]
    fn bare() {
        if !fast::end(Content::EMPTY) {
            general::end(Content::EMPTY, Position::default());
        }
    }
    #[inline(never)]
    fn here(content: &Content<'_>) {
        if !fast::end(content) {
            general::end(content, Position::default());
        }
    }
    let end = |content: &Content<'_>| match position(call) {
        Position { track: None, time: None } if !content.has_details() => bare(),
        Position { track: None, time: None } => here(content),
        position => general::end(content, position),
    };
    if prepare::content(Kind::End, call, end).is_none() {
        general::end(Content::EMPTY, position(call));
    }
}

#[inline(always)]
pub fn instant(call: &Call<'_>) {
    let write = |content: &Content<'_>| {
        write_instant(call.category.recipients, content, call.track, call.time)
    };
    prepare::content(Kind::Instant, call, write);
}

/// For a front that has formatted its content itself. If the instant went the fast way, this returns
/// its time, which saves the caller a reading of the clock.
#[inline(always)]
pub fn write_instant(
    recipients: Recipients,
    content: &Content<'_>,
    track: Option<&Track>,
    time: Option<Timestamp>,
) -> Option<SliceKey> {
    #[inline(never)]
    fn here(recipients: Recipients, content: &Content<'_>) -> Option<SliceKey> {
        let time = fast::with_content(Macro::Instant, recipients, content);
        if time.is_none() {
            general::instant(recipients, content, Position::default());
        }
        time
    }
    if track.is_none() && time.is_none() {
        return here(recipients, content);
    }
    general::instant(recipients, content, Position { track, time });
    None
}

#[inline(always)]
pub fn interval(call: &Call<'_>, times: [Timestamp; 2]) {
    let write = |content: &Content<'_>| {
        general::interval(call.category.recipients, content, call.track, times)
    };
    prepare::content(Kind::Instant, call, write);
}

#[inline(always)]
pub fn counter(call: &Call<'_>, counter: CounterRef<'_>, value: Number) {
    #[inline(never)]
    fn named(recipients: Recipients, content: &Content<'_>, value: Number) {
        let bare = Content { site: content.site, name: content.name, ..*Content::EMPTY };
        if !fast::sample(recipients, Place::NamedCounter, &bare, value) {
            general::sample(recipients, (Place::NamedCounter, content), None, value);
        }
    }
    #[inline(never)]
    fn given(recipients: Recipients, counter: &Counter, time: Option<Timestamp>, value: Number) {
        let place = Place::Track(&counter.0);
        if time.is_some() || !fast::sample(recipients, place, Content::EMPTY, value) {
            general::sample(recipients, (place, Content::EMPTY), time, value);
        }
    }
    let (recipients, time) = (call.category.recipients, call.time);
    match (counter, call.track) {
        (CounterRef::Given(counter), None) => given(recipients, counter, time, value),
        (CounterRef::Given(counter), Some(parent)) => {
            given(recipients, &counter.clone().child_of(parent), time, value)
        }
        (CounterRef::Named(name), parent) => {
            let write = |content: &Content<'_>| match (parent, time) {
                (None, None) => named(recipients, content, value),
                (None, _) => {
                    general::sample(recipients, (Place::NamedCounter, content), time, value)
                }
                (Some(parent), _) => {
                    let counter = Counter::new(content.name.as_str()).child_of(parent);
                    given(recipients, &counter, time, value);
                }
            };
            prepare::content(Kind::Instant, &Call { name, ..*call }, write);
        }
    }
}

#[inline(always)]
pub fn state(call: &Call<'_>, track: &Track) {
    let write =
        |content: &Content<'_>| general::state(call.category.recipients, content, track, call.time);
    prepare::content(Kind::State, call, write);
}

#[inline(always)]
fn position<'a>(call: &Call<'a>) -> Position<'a> {
    Position { track: call.track, time: call.time }
}
