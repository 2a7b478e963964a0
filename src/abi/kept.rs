//! Texts that the leader keeps for ever on behalf of others, who may be unloaded.
//!
//! Each text is kept once, so a library that is loaded again takes no more memory.

use crate::os::{Link, Linked, StaticList};
use crate::vocabulary::hash;

const BUCKETS: usize = 1024;

static TEXTS: [StaticList<Entry>; BUCKETS] = [const { StaticList::new() }; BUCKETS];

/// A `&'static str` whose layout every copy knows.
#[derive(Debug)]
#[repr(C)]
pub struct KeptText {
    start: *const u8,
    len: usize,
}

// SAFETY: it is a shared reference.
unsafe impl Send for KeptText {}
// SAFETY: as above.
unsafe impl Sync for KeptText {}

impl KeptText {
    #[inline(always)]
    pub fn as_str(&self) -> &'static str {
        // SAFETY: only `keep` makes one, in this version or another, and from a text that is never freed.
        unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(self.start, self.len)) }
    }
}

struct Entry {
    text: KeptText,
    next: Link<Entry>,
}

impl Linked for Entry {
    fn link(&self) -> &Link<Self> {
        &self.next
    }
}

/// This may allocate, so the thread must be muted. Threads that race here may each add the text.
pub fn keep(text: &str) -> &'static KeptText {
    let bucket = &TEXTS[hash::text(0, text.as_bytes()) as usize % BUCKETS];
    let entry = bucket.find(|known| known.text.as_str() == text).unwrap_or_else(|| {
        let text: &'static str = Box::leak(text.into());
        let text = KeptText { start: text.as_ptr(), len: text.len() };
        let added = Box::leak(Box::new(Entry { text, next: Link::new() }));
        bucket.push(added);
        added
    });
    &entry.text
}
