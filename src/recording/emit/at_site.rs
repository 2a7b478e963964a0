//! The commonest calls: a fixed category, name and keys, and no other option.
//!
//! Such a call passes only its site and its values. The functions here are compiled once for each list
//! of types, and in the caller's crate, where thread-locals take fewer instructions.
#![allow(missing_docs, reason = "only the macros call these")]

use super::general::{self, Position};
use super::opening::Opening;
use super::scoped::ScopedSlice;
use super::{calls, fast, handover};
use crate::clock::{self, Missed};
use crate::encoding::event::Content;
use crate::encoding::sequence::Annotations;
use crate::os;
use crate::recording::call::{Call, Label};
use crate::recording::site::Site;
use crate::recording::tap::SliceKey;
use crate::vocabulary::annotation::{Arg, Plain, Values};
use crate::vocabulary::text::Text;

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
        at_site(Opening::Scope, site, keys, &values)
    }
    let key = if N == 0 { open_empty::<()>(site) } else { open(site, keys, values) };
    key.map(ScopedSlice::on_own_track)
}

#[inline(never)]
pub fn begin_at_site<const N: usize>(site: &'static Site, keys: &[Text; N], values: impl Values) {
    #[inline(never)]
    fn wide<InCallersCrate>(site: &'static Site, now: Result<SliceKey, Missed>) {
        at_reading(Opening::Begin, site, &[], &(), now);
    }
    if N > 0 {
        at_site(Opening::Begin, site, keys, &values);
        return;
    }
    match clock::by_counter() {
        Ok(now) if fast::begin_usual(site, now) => {}
        now => wide::<()>(site, now),
    }
}

#[inline(never)]
pub fn next_at_site<const N: usize>(site: &'static Site, keys: &[Text; N], values: impl Values) {
    #[inline(never)]
    fn wide<InCallersCrate>(site: &'static Site, now: Result<SliceKey, Missed>) {
        at_time(Opening::Next, site, &[], &(), now.unwrap_or_else(clock::by_any_means));
    }
    if N > 0 {
        at_site(Opening::Next, site, keys, &values);
        return;
    }
    let now = clock::by_counter();
    if !now.is_ok_and(
        #[inline(always)]
        |now| fast::next_usual(site, now),
    ) {
        wide::<()>(site, now);
    }
}

#[inline(never)]
pub fn instant_at_site<const N: usize>(site: &'static Site, keys: &[Text; N], values: impl Values) {
    at_site(Opening::Instant, site, keys, &values);
}

/// For a scope, returns its key.
#[inline(always)]
fn at_site<const N: usize>(
    opening: Opening,
    site: &'static Site,
    keys: &[Text; N],
    values: &impl Values,
) -> Option<SliceKey> {
    if values.try_each(0, |_, value| value.plain().map(drop)).is_none() {
        return with_formatting(opening, site, &args_of(keys, values));
    }
    at_reading(opening, site, keys, values, clock::by_counter())
}

/// [`at_site`] for plain values, once the counter has been read.
#[inline(always)]
fn at_reading<const N: usize>(
    opening: Opening,
    site: &'static Site,
    keys: &[Text; N],
    values: &impl Values,
    reading: Result<SliceKey, Missed>,
) -> Option<SliceKey> {
    let now = match reading {
        Ok(now) => now,
        Err(missed) => {
            os::cold_path();
            match handover::at_site::<N>(opening, site, values, missed) {
                Some(key) => return key,
                None => clock::by_any_means(missed),
            }
        }
    };
    at_time(opening, site, keys, values, now)
}

/// [`at_site`] for plain values, once the clock has been read.
#[inline(always)]
fn at_time<const N: usize>(
    mut opening: Opening,
    site: &'static Site,
    keys: &[Text; N],
    values: &impl Values,
    now: SliceKey,
) -> Option<SliceKey> {
    match fast::at_site(&mut opening, site.id(), site.state(), Annotations(values), now) {
        true => Some(now),
        false => missed(opening, site, &args_of(keys, values), now),
    }
}

#[inline(always)]
fn args_of<'a, const N: usize>(keys: &[Text<'a>; N], values: &'a impl Values) -> [Arg<'a>; N] {
    let mut args = keys.map(|key| Arg::plain(key, Plain::Nothing));
    values.try_each(0, |index, value| args.get_mut(index).map(|arg| arg.value = value));
    args
}

/// [`at_site`] for a scope without arguments. Each step ends in a jump to the next, so that the first
/// need save no registers.
#[inline(never)]
fn open_empty<InCallersCrate>(site: &'static Site) -> Option<SliceKey> {
    #[cold]
    #[inline(never)]
    fn after_slow_clock<InCallersCrate>(site: &'static Site, missed: Missed) -> Option<SliceKey> {
        handover::open_empty(site, missed)
            .unwrap_or_else(|| wide::<InCallersCrate>(site, clock::by_any_means(missed)))
    }
    #[inline(never)]
    fn wide<InCallersCrate>(site: &'static Site, now: SliceKey) -> Option<SliceKey> {
        if fast::open_wide(site, now) { Some(now) } else { missed_empty_scope(site, now) }
    }
    match clock::by_counter() {
        Ok(now) if fast::open_usual(site, now) => Some(now),
        Ok(now) => wide::<InCallersCrate>(site, now),
        Err(missed) => after_slow_clock::<InCallersCrate>(site, missed),
    }
}

/// [`missed`], specialised for a scope without arguments.
#[inline(never)]
fn missed_empty_scope(site: &'static Site, now: SliceKey) -> Option<SliceKey> {
    general::open(Opening::Scope, site.recipients()?, &site.content(), Position::missed(now))
}

/// For a call whose values are plain, and that the fast way has given up.
#[inline(never)]
fn missed(
    opening: Opening,
    site: &'static Site,
    args: &[Arg<'_>],
    now: SliceKey,
) -> Option<SliceKey> {
    let Some(recipients) = site.recipients() else { return unwanted(opening) };
    let content = Content { args, ..site.content() };
    match opening {
        Opening::Scope => general::open_scope_here(recipients, &content, now),
        _ => general::open_anywhere(opening, recipients, &content, &Position::missed(now)),
    }
}

/// For a call with a value that the user's code has to write, which it does before the clock is read.
#[inline(never)]
fn with_formatting(opening: Opening, site: &'static Site, args: &[Arg<'_>]) -> Option<SliceKey> {
    let Some(category) = site.category() else { return unwanted(opening) };
    let call = Call { category, name: Label::Text(site.content().name), args, ..Call::EMPTY };
    match opening {
        Opening::Scope => return calls::scope(&call).map(|slice| slice.opened),
        Opening::Begin => calls::begin(&call),
        Opening::Next => calls::next(&call),
        Opening::Instant => calls::instant(&call),
    }
    None
}

/// The filter has changed since the macro asked.
#[cold]
fn unwanted(opening: Opening) -> Option<SliceKey> {
    calls::skip(opening, &Call::EMPTY);
    None
}
