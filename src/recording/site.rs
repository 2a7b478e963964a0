//! Call sites, each of which remembers the recordings that want it.
//!
//! A site joins a list when it is first reached. When the recordings or their filters change, every
//! site in the list is marked as undecided, and asks again at its next call. So an event loads one
//! word of its own site, and no global.

use super::call::Category;
use super::recipients::Recipients;
use super::registry;
use crate::encoding::event::Content;
use crate::os::{Link, Linked, StaticList};
use crate::vocabulary::site_id::{Location, SiteId, SiteInfo};
use crate::vocabulary::text::Text;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// A site's state is zero if no recording wants it, its [`Recipients`] if some do, and otherwise one
/// of these. Each has the top bit set, so that a single test tells the three kinds apart.
mod undecided {
    /// The lower bits are those of the recordings that ran when it was set. That makes each change
    /// leave another value, so a decision that a later change has overtaken cannot be stored.
    pub const CHANGED: u64 = 1 << 63;
    pub const NEVER_REACHED: u64 = u64::MAX;
    pub const JOINING: u64 = u64::MAX - 1;
}

static SITES: StaticList<Site> = StaticList::new();
/// How many sites have begun to join the list, and how many are in it.
static COUNT: AtomicU32 = AtomicU32::new(0);
static JOINED: AtomicU32 = AtomicU32::new(0);

/// One use of a macro. The fields that each event needs come first, in one cache line.
#[doc(hidden)]
#[derive(Debug)]
#[repr(C, align(16))]
pub struct Site {
    state: AtomicU64,
    info: SiteInfo,
    /// `None` if each call chooses one. Then all recordings want the site, and each call narrows that.
    category: Option<&'static str>,
    /// Only for calls that give a fixed name and no other option.
    name: fn() -> &'static str,
    next: Link<Site>,
}

impl Linked for Site {
    fn link(&self) -> &Link<Self> {
        &self.next
    }
}

#[doc(hidden)]
impl Site {
    pub const fn new(category: Option<&'static str>, location: Option<Location>) -> Self {
        Self::named(category, location, || "")
    }

    pub const fn named(
        category: Option<&'static str>,
        location: Option<Location>,
        name: fn() -> &'static str,
    ) -> Self {
        let state = AtomicU64::new(undecided::NEVER_REACHED);
        Self { state, info: SiteInfo::new(location), category, name, next: Link::new() }
    }

    #[inline(always)]
    pub fn is_enabled(&'static self) -> bool {
        self.recipients().is_some()
    }

    /// Its category, if any recording wants the site.
    #[inline(always)]
    pub fn category(&'static self) -> Option<Category<'static>> {
        let text = Text::Fixed(self.category.unwrap_or_default());
        self.recipients().map(|recipients| Category { recipients, site: Some(self.id()), text })
    }
}

impl Site {
    #[inline(always)]
    pub(crate) fn recipients(&'static self) -> Option<Recipients> {
        match self.state.load(Relaxed) as i64 {
            0 => None,
            state @ 1.. => Some(Recipients::from_bits(state as u64)),
            _ => self.decide(),
        }
    }

    /// The state as it is. Unless the site is wanted, this equals no set of recordings that run.
    #[inline(always)]
    pub(super) fn state(&self) -> Recipients {
        Recipients::from_bits(self.state.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn id(&'static self) -> SiteId {
        &self.info
    }
    #[inline(always)]
    pub(crate) fn has_category(&self) -> bool {
        self.category.is_some()
    }

    /// For a site with a fixed category and name.
    pub(super) fn content(&'static self) -> Content<'static> {
        let [category, name] = [self.category.unwrap_or_default(), (self.name)()].map(Text::Fixed);
        Content { site: Some(self.id()), ..Content::named(category, name) }
    }

    /// While nothing records this takes no lock, so a macro is then harmless anywhere.
    #[cold]
    #[inline(never)]
    fn decide(&'static self) -> Option<Recipients> {
        let first = self.state.compare_exchange(
            undecided::NEVER_REACHED,
            undecided::JOINING,
            SeqCst,
            SeqCst,
        );
        if first.is_ok() {
            self.join_list();
        }
        let state = self.state.load(SeqCst);
        let mut recipients = registry::running();
        if let (Some(category), false) = (self.category, recipients.is_empty()) {
            recipients = registry::current()?.narrow(Recipients::ANY, category);
        }
        let recipients = Some(recipients).filter(|it| !it.is_empty());
        // A site that is not in the list yet would never hear of the next change.
        if state != undecided::JOINING && state & undecided::CHANGED != 0 {
            let decided = recipients.map_or(0, Recipients::to_bits);
            let _ = self.state.compare_exchange(state, decided, SeqCst, SeqCst);
        }
        recipients
    }

    fn join_list(&'static self) {
        self.info.set_count(COUNT.fetch_add(1, Relaxed).wrapping_add(1));
        SITES.push(self);
        JOINED.fetch_add(1, SeqCst);
        self.state.swap(undecided::CHANGED, SeqCst);
    }
}

/// Call this after each change to the registry.
pub fn reset_all() {
    let state = undecided::CHANGED | registry::running().to_bits();
    SITES.iter().for_each(|site| site.state.store(state, SeqCst));
}

/// For a front that has call sites of its own to reset. It is called after each change.
pub static LISTENER: std::sync::OnceLock<fn()> = std::sync::OnceLock::new();
pub fn tell_listener() {
    LISTENER.get().inspect(|listener| listener());
}

/// The category of each site that has been reached, whether or not anything was recording.
pub fn fixed_categories() -> impl Iterator<Item = &'static str> {
    SITES.iter().filter_map(|site| site.category)
}
pub fn reached() -> u32 {
    JOINED.load(SeqCst)
}
