//! Events on the thread's own track, which take no lock. The caller has read the clock, so that the
//! general way can use the same reading.

use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::sequence::SiteFields;
use crate::recording::emit::opening::Opening;
use crate::recording::recipients::Recipients;
use crate::recording::stream::Stream;
use crate::recording::tap::SliceKey;
use crate::recording::thread::{self, SoleStream};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::track::Track;
use std::ops::Range;

/// For an event that is its site's template and these fields.
#[inline(always)]
pub fn at_site(
    opening: &mut Opening,
    site: SiteId,
    recipients: Recipients,
    fields: impl SiteFields,
    now: SliceKey,
) -> bool {
    let kind = opening.site_kind();
    open(
        opening,
        recipients,
        now,
        #[inline(always)]
        |stream| stream.encoder.stamp_site(site, kind, now.get(), Place::Default, fields),
    )
}

/// For any content.
#[inline(always)]
pub fn with_content(
    opening: &mut Opening,
    recipients: Recipients,
    content: &Content<'_>,
    now: SliceKey,
) -> bool {
    let event = Event::new(opening.kind(), now.get(), Place::Default, content);
    open(
        opening,
        recipients,
        now,
        #[inline(always)]
        |stream| stream.encoder.stamp_in_order(&event),
    )
}

/// Does what the macro does to the open slices, if that is simple and `stamp` succeeds.
///
/// A `Next` is two steps. If only its end succeeds, `opening` becomes the `Begin` that is left to do.
#[inline(always)]
fn open(
    opening: &mut Opening,
    recipients: Recipients,
    now: SliceKey,
    stamp: impl Fn(&mut Stream) -> bool,
) -> bool {
    in_sole_stream(
        #[inline(always)]
        |sole| {
            if sole.untapped_for != recipients {
                return false;
            }
            let SoleStream { open, stream, .. } = sole;
            match *opening {
                Opening::Instant => open.has_depth_left() && stamp(stream),
                Opening::Scope => open
                    .try_open(
                        now,
                        #[inline(always)]
                        || stamp(stream),
                    )
                    .is_some(),
                Opening::Begin => open.try_begin(
                    now,
                    #[inline(always)]
                    || stamp(stream),
                ),
                Opening::Next => {
                    let steps = open.try_next(
                        now,
                        #[inline(always)]
                        |is_end| match is_end {
                            true => stream.encoder.stamp_end(now.get(), Place::Default),
                            false => stamp(stream),
                        },
                    );
                    if steps == 1 {
                        *opening = Opening::Begin;
                    }
                    steps == 2
                }
            }
        },
    )
}

/// Ends the innermost `begin!`.
#[inline(always)]
pub fn end(content: &Content<'_>, now: SliceKey) -> bool {
    let now = now.get();
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, .. }| {
            !stream.has_taps()
                && open.try_end(
                    now,
                    #[inline(always)]
                    || match content.is_bare() {
                        true => stream.encoder.stamp_end(now, Place::Default),
                        false => stream.encoder.stamp_in_order(&Event::new(
                            Kind::End,
                            now,
                            Place::Default,
                            content,
                        )),
                    },
                )
        },
    )
}

/// A finished interval that its site describes, on a lane of `track` or of the thread's own. If only
/// its begin could be stamped, this finishes the job with the thread muted.
#[inline(always)]
pub fn interval(
    site: SiteId,
    recipients: Recipients,
    track: Option<&Track>,
    times: Range<u64>,
) -> bool {
    #[cold]
    fn end_anyhow(track: Option<&Track>, lane: u64, end: u64) {
        thread::with(|thread| {
            thread.streams.all().iter_mut().for_each(|it| it.stream.end_interval(track, lane, end))
        });
    }
    let end = times.end;
    let begun = thread::with_sole(
        #[inline(always)]
        |sole| {
            (sole.untapped_for == recipients).then_some(())?;
            sole.stream.try_interval(track, times, site)
        },
    );
    if let Some((lane, false)) = begun {
        end_anyhow(track, lane, end);
    }
    begun.is_some()
}

/// A sample of the counter that has the content's name.
#[inline(always)]
pub fn named_sample(
    recipients: Recipients,
    content: &Content<'_>,
    value: Number,
    now: SliceKey,
) -> bool {
    let event = Event::new(Kind::Sample(value), now.get(), Place::NamedCounter, content);
    in_sole_stream(
        #[inline(always)]
        |sole| sole.untapped_for == recipients && sole.stream.encoder.stamp_in_order(&event),
    )
}

#[inline(always)]
pub fn sample(recipients: Recipients, counter: &Track, value: Number, now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |sole| {
            sole.untapped_for == recipients
                && sole.stream.encoder.stamp_sample(now.get(), counter, value)
        },
    )
}

#[inline(always)]
pub(super) fn in_sole_stream(work: impl FnOnce(&mut SoleStream) -> bool) -> bool {
    thread::with_sole(
        #[inline(always)]
        |sole| work(sole).then_some(()),
    )
    .is_some()
}
