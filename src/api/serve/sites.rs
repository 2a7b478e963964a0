//! The leader's counterparts of its callers' call sites.
//!
//! A caller may be unloaded at any time, so a counterpart has copies of its texts, and lives for ever.
//! Sites with the same texts share one, so a library that is loaded again takes no more memory.

use super::unwinding::contained;
use crate::abi::kept;
use crate::abi::types::{self, SitePlace};
use crate::os::{Link, Linked, StaticList};
use crate::recording::emit::{self, Site};
use crate::recording::recipients::Recipients;
use crate::recording::thread;
use crate::vocabulary::hash;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Release};

const BUCKETS: usize = 1024;

static COUNTERPARTS: [StaticList<Counterpart>; BUCKETS] = [const { StaticList::new() }; BUCKETS];

/// All that tells two sites apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Texts<'a> {
    /// `None` if each event chooses one.
    pub category: Option<&'a str>,
    pub name: &'a str,
    location: Option<(&'a str, u32)>,
    /// `None` until an event has said that its name and keys are fixed. A macro evaluates nothing until
    /// it knows that it is wanted, so the keys come later than the rest.
    pub keys: Option<&'a [&'a str]>,
    /// Known along with the keys. In C, a counter and a slice may have all the rest in common.
    pub is_counter: bool,
}

#[repr(C)]
pub struct Counterpart {
    /// For the events whose name and keys are fixed. It comes first, since C reads its first word.
    pub fixed: Site,
    /// For the site's other events, which must not share a template with those.
    pub loose: Site,
    pub texts: Texts<'static>,
    next: Link<Counterpart>,
}

impl Linked for Counterpart {
    fn link(&self) -> &Link<Self> {
        &self.next
    }
}

impl Counterpart {
    /// # Safety
    /// The address must be null, or come from a [`SitePlace`].
    #[inline(always)]
    pub unsafe fn at(address: *const c_void) -> Option<&'static Self> {
        // SAFETY: only `store` writes to such a place, and counterparts are never freed.
        unsafe { address.cast::<Self>().as_ref() }
    }

    #[inline(always)]
    pub fn kept_in(place: &SitePlace) -> Option<&'static Self> {
        // SAFETY: the address comes from a place.
        unsafe { Self::at(place.load(Acquire)) }
    }

    pub fn address(&'static self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// Replaces this counterpart with one that also has the site's name and keys.
    #[cold]
    pub fn complete(
        &self,
        place: &SitePlace,
        name: &str,
        keys: &[&str],
        is_counter: bool,
    ) -> &'static Self {
        store(place, Texts { name, keys: Some(keys), is_counter, ..self.texts })
    }
}

/// This allocates, so the thread must be muted. Threads that race here may each add the site, which is harmless.
fn store(place: &SitePlace, texts: Texts<'_>) -> &'static Counterpart {
    let line = texts.location.map_or(0, |(_, line)| line);
    let hash = hash::text(line.into(), texts.name.as_bytes());
    let bucket = &COUNTERPARTS[hash as usize % BUCKETS];
    let counterpart = bucket.find(|known| known.texts == texts).unwrap_or_else(|| {
        let keep = |text: &str| kept::keep(text).as_str();
        let texts = Texts {
            category: texts.category.map(keep),
            name: keep(texts.name),
            location: texts.location.map(|(file, line)| (keep(file), line)),
            keys: texts.keys.map(|keys| &*Vec::leak(keys.iter().copied().map(keep).collect())),
            is_counter: texts.is_counter,
        };
        let site = || Site::new(texts.category, texts.location);
        let added = Counterpart { fixed: site(), loose: site(), texts, next: Link::new() };
        let added: &'static Counterpart = Box::leak(Box::new(added));
        bucket.push(added);
        added
    });
    // A site gets the number for its templates when it is first asked.
    counterpart.fixed.is_enabled();
    counterpart.loose.is_enabled();
    place.store(counterpart.address(), Release);
    counterpart
}

pub extern "C" fn wants(place: &SitePlace, site: &types::Site<'_>) -> u64 {
    let add = || {
        let (category, name, file) = (site.category.lossy(), site.name.lossy(), site.file.lossy());
        let texts = Texts {
            category: category.as_deref(),
            name: name.as_deref().unwrap_or_default(),
            location: file.as_deref().map(|file| (file, site.line)),
            keys: None,
            is_counter: false,
        };
        store(place, texts)
    };
    contained(|| {
        // This may start a forked child's recording, which it cannot once the thread is muted.
        let running = emit::running();
        let recipients = match Counterpart::kept_in(place).or_else(|| thread::with(|_| add())) {
            Some(counterpart) => counterpart.fixed.recipients().unwrap_or(Recipients::NONE),
            // The thread is muted. Its event will be counted as dropped, and a later one adds the site.
            None => match site.category.lossy() {
                Some(category) => thread::narrow(running, &category),
                None => running,
            },
        };
        if recipients.is_empty() { 0 } else { recipients.to_bits() }
    })
}
