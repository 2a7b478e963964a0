//! In the leader: the entries for events that come from C, or from another copy of the library.
//!
//! They take the same two ways as a macro's own. Their sites are made at run time, and their values are
//! not known at compile time.

use super::fast;
use crate::encoding::event::Content;
use crate::encoding::sequence::{Annotations, ChosenName};
use crate::os::errno;
use crate::recording::recipients::Recipients;
use crate::recording::site::Site;
use crate::recording::tap::SliceKey;
use crate::vocabulary::annotation::Values;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::text::Text;

pub use super::access::now_for;
pub use super::general::{OpenScope, Position, close, end, interval, open_anywhere, sample, state};
pub use super::opening::Opening;

/// Opens a scope without arguments on the thread's own track. `name` is only for after a miss.
///
/// This and [`close_here`] leave `errno` as it was. Their usual way makes no call, and so pays nothing for that.
#[inline(always)]
pub fn open_empty(
    site: &'static Site,
    name: &'static &'static str,
    now: SliceKey,
) -> Option<SliceKey> {
    #[inline(never)]
    fn wide(site: &'static Site, name: &'static &'static str, now: SliceKey) -> Option<SliceKey> {
        errno::kept_during(|| {
            if fast::open_wide(site, now) {
                return Some(now);
            }
            let content = Content { name: Text::Fixed(name), ..site.content() };
            super::general::open_scope_here(site.recipients()?, &content, now)
        })
    }
    if fast::open_usual(site, now) { Some(now) } else { wide(site, name, now) }
}

/// Ends any scope on the thread's own track.
#[inline(always)]
pub fn close_here(slice: SliceKey, now: SliceKey) {
    #[inline(never)]
    fn wide(slice: SliceKey, now: SliceKey) {
        errno::kept_during(|| {
            if !fast::close_wide(slice, now) {
                super::general::close_here(slice, now);
            }
        });
    }
    if !fast::close_usual(slice, now) {
        wide(slice, now);
    }
}

/// The fast way for an event that is its site's template and these values. After a miss, `opening` is
/// what is left to do.
#[inline(always)]
pub fn try_at_site(
    opening: &mut Opening,
    site: &'static Site,
    values: &impl Values,
    now: SliceKey,
) -> bool {
    let Some(recipients) = site.recipients() else { return false };
    fast::at_site(opening, site.id(), recipients, Annotations(values), now)
}

/// As [`try_at_site`], for an event that has nothing but a name that is not fixed.
#[inline(never)]
pub fn try_chosen_name(
    opening: &mut Opening,
    site: &'static Site,
    name: &str,
    now: SliceKey,
) -> bool {
    let Some(recipients) = site.recipients() else { return false };
    fast::at_site(opening, site.id(), recipients, ChosenName(name), now)
}

/// The fast way for a sample of the counter that has its site's name.
#[inline(never)]
pub fn try_sample(site: &'static Site, name: &'static str, value: Number, now: SliceKey) -> bool {
    let Some(recipients) = site.recipients() else { return false };
    let content = Content { site: Some(site.id()), name: Text::Fixed(name), ..*Content::EMPTY };
    fast::named_sample(recipients, &content, value, now)
}

/// For any event that happens now on the thread's own track. For a scope, returns its key.
pub fn open_here(
    mut opening: Opening,
    recipients: Recipients,
    content: &Content<'_>,
    now: SliceKey,
) -> Option<SliceKey> {
    if fast::with_content(&mut opening, recipients, content, now) {
        return Some(now);
    }
    open_anywhere(opening, recipients, content, &Position::missed(now))
}

/// The fast way for the end of the innermost `begin!`.
#[inline(always)]
pub fn try_end(content: &Content<'_>, now: SliceKey) -> bool {
    fast::end(content, now)
}
