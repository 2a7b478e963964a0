//! Call sites, each of which remembers the recordings that want it.
//!
//! A site joins a list when it is first reached. When the recordings or their filters change, every
//! site in the list is marked as undecided, and asks again at its next call. So an event loads one
//! word of its own site, and no global.

use super::call::Category;
use super::decision::{Decision, NEVER_REACHED, Reset};
use super::recipients::Recipients;
use super::registry;
use crate::abi::leader;
use crate::abi::table::Table;
use crate::encoding::event::Content;
use crate::os::{Link, Linked, RaceCell, StaticList};
use crate::vocabulary::site_id::{Location, SiteId, SiteInfo};
use crate::vocabulary::text::Text;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

static SITES: StaticList<Site> = StaticList::new();
/// How many sites have begun to join the list, and how many are in it.
static COUNT: AtomicU32 = AtomicU32::new(0);
static JOINED: AtomicU32 = AtomicU32::new(0);
static RESETS: AtomicU64 = AtomicU64::new(0);

/// One use of a macro. The fields that each event needs come first, in one cache line.
#[doc(hidden)]
#[derive(Debug)]
#[repr(C, align(16))]
pub struct Site {
    /// Once decided, this has the bits of the site's [`Recipients`], or zero if there are none.
    state: Decision,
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
        let state = Decision(AtomicU64::new(NEVER_REACHED));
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
        match self.state.word() as i64 {
            0 => None,
            state @ 1.. => Some(Recipients::from_bits(state as u64)),
            _ => self.decide(),
        }
    }

    /// The state as it is. Unless the site is wanted, this equals no set of recordings that run.
    #[inline(always)]
    pub(super) fn state(&self) -> Recipients {
        Recipients::from_bits(self.state.word())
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
    #[inline(always)]
    pub(super) fn content(&'static self) -> Content<'static> {
        let category = Text::Fixed(self.category.unwrap_or_default());
        let name = Text::Fixed((self.name)());
        Content { site: Some(self.id()), ..Content::named(category, name) }
    }

    /// While nothing records this takes no lock, so a macro is then harmless anywhere.
    #[cold]
    #[inline(never)]
    fn decide(&'static self) -> Option<Recipients> {
        super::forks::resume_if_pending();
        let ask = || {
            if let Some(leader) = leader::followed() {
                return ask_leader(leader, self.category);
            }
            let mut recipients = registry::running();
            if let (Some(category), false) = (self.category, recipients.is_empty()) {
                let narrowed = registry::current().map(|it| it.narrow(Recipients::ANY, category));
                recipients = narrowed.unwrap_or(Recipients::NONE);
            }
            if recipients.is_empty() { 0 } else { recipients.to_bits() }
        };
        let bits = self.state.decide(|| self.join_list(), ask);
        (bits != 0).then_some(Recipients::from_bits(bits))
    }

    fn join_list(&'static self) {
        self.info.set_count(COUNT.fetch_add(1, Relaxed).wrapping_add(1));
        SITES.push(self);
        JOINED.fetch_add(1, SeqCst);
    }
}

/// Gives the bits of a site's recipients, or zero.
fn ask_leader(leader: &Table, category: Option<&str>) -> u64 {
    let running = (leader.running)();
    match category {
        _ if Recipients::from_bits(running).is_empty() => 0,
        Some(category) => (leader.narrow)(running, category.into()),
        None => running,
    }
}

/// Call this after each change to the registry.
pub fn reset_all() {
    let reset = Reset::new(&RESETS);
    SITES.iter().for_each(|site| site.state.reset(reset));
}

/// For a caller that has call sites of its own to reset, as `tracing` does. It is called after each change.
pub static LISTENER: RaceCell<fn()> = RaceCell::new();

pub fn tell_listener() {
    LISTENER.get().inspect(|listener| listener());
}

/// The category of each site that has been reached, whether or not anything was recording.
pub fn fixed_categories() -> impl Iterator<Item = &'static str> {
    SITES.iter().filter_map(|site| site.category)
}
/// How many sites have been reached.
pub fn reached() -> u32 {
    JOINED.load(SeqCst)
}
