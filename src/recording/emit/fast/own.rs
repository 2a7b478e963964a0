//! Events on the thread's own track, which take no lock.

use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::sequence::SiteKind;
use crate::recording::emit::access::now_for;
use crate::recording::recipients::Recipients;
use crate::recording::site::Site;
use crate::recording::slices::{SliceKey, Slices};
use crate::recording::stream::Stream;
use crate::recording::stream_set::Member;
use crate::recording::thread;
use crate::vocabulary::annotation::Values;
use crate::vocabulary::counter::sealed::Number;

/// Which macro an event comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Macro {
    Scope,
    Begin,
    Instant,
}

impl Macro {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        if self == Self::Instant { Kind::Instant } else { Kind::Begin }
    }

    #[inline(always)]
    pub fn site_kind(self) -> SiteKind {
        if self == Self::Instant { SiteKind::Instant } else { SiteKind::Begin }
    }
}

/// For a site whose category, name and keys are fixed. Returns the event's time.
#[inline(always)]
pub fn at_site(from: Macro, site: &'static Site, values: &impl Values) -> Option<SliceKey> {
    let (id, kind) = (site.id(), from.site_kind());
    values.try_each(0, |_, value| value.plain().map(drop))?;
    start(
        (from, site.state(), Content::EMPTY),
        #[inline(always)]
        |stream, now| stream.encoder.stamp_site(id, (kind, now, Place::Default), values),
    )
}

/// For any content. Returns the event's time.
#[inline(always)]
pub fn with_content(
    from: Macro,
    recipients: Recipients,
    content: &Content<'_>,
) -> Option<SliceKey> {
    start(
        (from, recipients, content),
        #[inline(always)]
        |stream, now| {
            stream.encoder.stamp_in_order(&Event::new(from.kind(), now, Place::Default, content))
        },
    )
}

#[inline(always)]
fn start(
    (from, recipients, content): (Macro, Recipients, &Content<'_>),
    stamp: impl FnOnce(&mut Stream, u64) -> bool,
) -> Option<SliceKey> {
    thread::with(
        #[inline(always)]
        |thread| {
            let Member { open, stream, .. } = thread.streams.only_for(recipients)?;
            let now = now_for(content);
            try_start(
                from,
                open,
                now,
                #[inline(always)]
                || stamp(stream, now.get()),
            )
            .then_some(now)
        },
    )?
}

/// Does what the macro does to the open slices, if that is simple and `stamp` succeeds.
#[inline(always)]
pub fn try_start(
    from: Macro,
    open: &mut Slices,
    now: SliceKey,
    stamp: impl FnOnce() -> bool,
) -> bool {
    if from == Macro::Instant {
        return open.has_depth_left() && stamp();
    } else if from == Macro::Begin && open.begun.is_full() {
        return false;
    }
    let slice = open.try_open(now, stamp);
    if from == Macro::Begin && slice.is_some() {
        open.begun.push(slice);
    }
    slice.is_some()
}

/// Ends a scope.
#[inline(always)]
pub fn close(opened: SliceKey) -> bool {
    in_only_stream(
        #[inline(always)]
        |open, stream| try_close(open, stream, opened, Content::EMPTY),
    )
}

/// Ends the innermost `begin!`.
#[inline(always)]
pub fn end(content: &Content<'_>) -> bool {
    in_only_stream(
        #[inline(always)]
        |open, stream| {
            open.begun.peek().is_some_and(
                #[inline(always)]
                |slice| try_close(open, stream, slice.opened, content),
            ) && open.begun.pop().is_some()
        },
    )
}

/// An end need not ask which recordings run: it belongs wherever its begin went.
#[inline(always)]
fn in_only_stream(work: impl FnOnce(&mut Slices, &mut Stream) -> bool) -> bool {
    let done = thread::with(
        #[inline(always)]
        |thread| match thread.streams.only() {
            Some(Member { open, stream, .. }) => work(open, stream),
            None => false,
        },
    );
    done == Some(true)
}

#[inline(always)]
fn try_close(
    open: &mut Slices,
    stream: &mut Stream,
    opened: SliceKey,
    content: &Content<'_>,
) -> bool {
    let now = now_for(content).get();
    open.try_close(
        opened,
        now,
        #[inline(always)]
        |_| stream.encoder.stamp_in_order(&Event::new(Kind::End, now, Place::Default, content)),
    )
}

#[inline(always)]
pub fn sample(
    recipients: Recipients,
    place: Place<'_>,
    content: &Content<'_>,
    value: Number,
) -> bool {
    let done = thread::with(
        #[inline(always)]
        |thread| {
            let stream = &mut thread.streams.only_for(recipients)?.stream;
            let now = now_for(Content::EMPTY).get();
            Some(stream.encoder.stamp_in_order(&Event::new(
                Kind::Sample(value),
                now,
                place,
                content,
            )))
        },
    );
    done.flatten() == Some(true)
}
