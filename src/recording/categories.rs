//! The categories that the program has used, so far as we know.

use super::site;
use crate::abi::followers;
use crate::abi::table::notice;
use crate::os::{Link, Linked, RaceCell, StaticList};
use crate::vocabulary::hash;
use std::collections::BTreeSet;

const MAX_CHOSEN_BYTES: usize = 200;

/// Some of the categories that were chosen at run time. Each may stand in one of four places that its
/// hash picks, and is not remembered if all are taken.
static CHOSEN: [RaceCell<Box<str>>; 256] = [const { RaceCell::new() }; 256];

/// This may allocate, so the thread must be muted.
pub fn note_chosen(category: &str) {
    let [first, last] = hash::ends(category.as_bytes());
    let start = hash::mix(first, last) as usize;
    if category.len() <= MAX_CHOSEN_BYTES {
        let mut places = (0..4).map(|step| &CHOSEN[start.wrapping_add(step) % CHOSEN.len()]);
        places.any(|place| **place.get_or_init(|| category.into()) == *category);
    }
}

/// The category of a site in another copy of the library.
struct Followed {
    category: Box<str>,
    next: Link<Followed>,
}

impl Linked for Followed {
    fn link(&self) -> &Link<Self> {
        &self.next
    }
}

static OF_FOLLOWERS: StaticList<Followed> = StaticList::new();

pub fn note_of_follower(category: &str) {
    if OF_FOLLOWERS.find(|known| *known.category == *category).is_none() {
        let added = Followed { category: category.into(), next: Link::new() };
        OF_FOLLOWERS.push(Box::leak(Box::new(added)));
    }
}

fn of_followers() -> impl Iterator<Item = &'static str> {
    followers::tell(notice::LIST_CATEGORIES);
    OF_FOLLOWERS.iter().map(|it| &*it.category)
}

fn chosen() -> impl Iterator<Item = &'static str> {
    CHOSEN.iter().filter_map(|it| Some(&**it.get()?))
}

/// Those of every site that has been reached, and some that were chosen while a recording ran.
pub fn seen() -> BTreeSet<&'static str> {
    site::fixed_categories().chain(of_followers()).chain(chosen()).collect()
}

/// Changes when [`seen`] may have, and is cheaper to ask.
pub fn revision() -> usize {
    site::reached() as usize + of_followers().count() + chosen().count()
}
