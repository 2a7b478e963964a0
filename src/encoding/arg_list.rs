//! Annotations that are encoded ahead of their event.
//!
//! The user's own code runs here, where it may trace or panic without touching a sequence. Each
//! sequence has its own ids for keys, so each annotation waits with a gap for its key's id:
//!
//! ```text
//! 22 len   08 gap gap   the value's fields
//! ```

use super::marks::TOO_LARGE;
use super::schema::field::{debug_annotation, track_event};
use super::values::{ANNOTATION_HEAD_BYTES, ValueEncoder, stamp_annotation, write_plain};
use super::wire::{Out, SMALL_BYTES, SmallCursor, WireType, short_key};
use crate::vocabulary::annotation::{Arg, ArgValue, Plain, Value, ValueSink};
use crate::vocabulary::error::BadEvent;
use crate::vocabulary::limits::MAX_EVENT_BYTES;

/// The most that an annotation takes beyond its key and its text.
const FRAMING_BYTES: usize = 24;
/// After a large value, the list makes this much room for small ones.
const SPARE_BYTES: usize = 3 * SMALL_BYTES;
/// A list that has held more than this gives its memory back when it is cleared.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// Where its value starts, in `bytes`.
    body: u32,
    /// Its key is either the next part of `copied_keys`, which is this long, or in `site_keys`.
    copied_key_len: Option<u32>,
    /// Its place among the keys of its site, if that is fixed.
    index: Option<u16>,
}

/// The key of an annotation in a list.
#[derive(Clone, Copy)]
pub struct ListedKey<'a> {
    pub text: &'a str,
    /// Its place among the keys of its site, if it is fixed.
    pub index: Option<usize>,
    /// Where its id goes, in [`ArgList::small_bytes`].
    pub gap: usize,
}

#[derive(Clone, Debug, Default)]
pub struct ArgList {
    entries: Vec<Entry>,
    /// The annotations are the first `len` bytes. A length that passes one byte is wrong here.
    bytes: Vec<u8>,
    len: usize,
    copied_keys: String,
    /// Keys that need no copy, by their place. Each is used once at most.
    site_keys: &'static [&'static str],
    truncation: Option<BadEvent>,
}

impl ArgList {
    #[inline]
    pub fn clear(&mut self) {
        if self.len + self.copied_keys.len() > KEPT_BYTES || self.truncation.is_some() {
            self.release();
        }
        self.entries.clear();
        self.copied_keys.clear();
        self.len = 0;
    }

    #[cold]
    fn release(&mut self) {
        *self = Self::default();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// At least the bytes that the list takes in an event.
    #[inline]
    pub fn size(&self) -> usize {
        let site_keys = self.site_keys.iter().map(|key| key.len()).sum::<usize>();
        self.len + self.copied_keys.len() + site_keys + FRAMING_BYTES * self.entries.len()
    }

    /// At least the bytes that a plain annotation takes in an event.
    #[inline(always)]
    pub fn size_of(arg: &Arg<'_>) -> usize {
        FRAMING_BYTES + arg.key.as_str().len() + arg.value.plain().map_or(0, |value| value.len())
    }

    /// The limit that a value passed, if one did. A mark stands in its place.
    #[inline]
    pub fn truncation(&self) -> Option<BadEvent> {
        self.truncation
    }

    /// Adds an annotation, and copies its key. A value that writes nothing adds nothing.
    #[inline]
    pub fn push(&mut self, arg: Arg<'_>) {
        self.push_copy(None, arg);
    }

    /// As [`push`](Self::push), for the annotation with this place among those of its site.
    #[inline]
    pub fn push_nth(&mut self, index: usize, arg: Arg<'_>) {
        self.push_copy(index.try_into().ok().filter(|_| arg.key.is_fixed()), arg);
    }

    #[inline]
    fn push_copy(&mut self, index: Option<u16>, Arg { key, value }: Arg<'_>) {
        let key = key.as_str();
        let fits = self.size() + key.len() <= MAX_EVENT_BYTES;
        let small = value.plain().filter(|_| fits).and_then(|value| self.write_small(value));
        if let Some(end) = small.or_else(|| self.write_any(key, value)) {
            let (key, index) = if fits { (key, index) } else { (TOO_LARGE, None) };
            self.copied_keys.push_str(key);
            self.keep(index, Some(key.len() as u32), end);
        }
    }

    /// For an empty list, whose annotations will come from a site with these keys.
    #[cfg(feature = "tracing")]
    #[inline(always)]
    pub fn set_site_keys(&mut self, keys: &'static [&'static str]) {
        self.site_keys = keys;
    }

    /// Adds an annotation whose key is among those given to [`set_site_keys`](Self::set_site_keys).
    #[cfg(feature = "tracing")]
    #[inline(always)]
    pub fn push_site_key(&mut self, index: u16, value: ArgValue<'_>) {
        if !value.plain().is_some_and(
            #[inline(always)]
            |value| self.try_push_site_key(index, value),
        ) && let Some(end) = self.write_any("", value)
        {
            self.keep(Some(index), None, end);
        }
    }

    /// As [`push_site_key`](Self::push_site_key), if the value is small and the list has the room
    /// already. This calls nothing.
    #[cfg(feature = "tracing")]
    #[inline(always)]
    pub fn try_push_site_key(&mut self, index: u16, value: Plain<'_>) -> bool {
        let body = (self.len + ANNOTATION_HEAD_BYTES) as u32;
        if self.entries.len() == self.entries.capacity() || matches!(value, Plain::Nothing) {
            return false;
        }
        // This comes first, while the compiler still knows that there is room.
        self.entries.push(Entry { body, copied_key_len: None, index: Some(index) });
        let Some(end) = self.write_small(value) else {
            self.entries.pop();
            return false;
        };
        self.len = end;
        true
    }

    /// Writes a small annotation after the others if there is room, and returns where it ends.
    #[inline(always)]
    fn write_small(&mut self, value: Plain<'_>) -> Option<usize> {
        if matches!(value, Plain::Nothing) {
            return None;
        }
        let mut out = SmallCursor::new(self.bytes.get_mut(self.len..)?.first_chunk_mut()?);
        stamp_annotation(&mut out, [0; 2], &value)?;
        Some(self.len + out.position())
    }

    /// Writes any annotation after the others, and returns where it ends, unless it has no value.
    #[inline(never)]
    fn write_any(&mut self, key: &str, value: ArgValue<'_>) -> Option<usize> {
        if let ArgValue::Plain(Plain::Nothing) = value {
            return None;
        }
        let size = self.size() + key.len() + FRAMING_BYTES;
        let (body, room) = (self.len + ANNOTATION_HEAD_BYTES, MAX_EVENT_BYTES.saturating_sub(size));
        self.bytes.truncate(self.len);
        self.bytes.open(track_event::DEBUG_ANNOTATIONS);
        self.bytes.extend([short_key(debug_annotation::NAME_IID, WireType::Varint), 0, 0]);
        let mut encoder = ValueEncoder::new(&mut self.bytes, body + room, &mut self.truncation);
        match value {
            ArgValue::Plain(value) => encoder.plain(value),
            ArgValue::Unformatted(value) => value.annotate(Value { sink: &mut encoder, depth: 0 }),
        }
        if !encoder.has_room(0) {
            self.truncation = Some(BadEvent::TooLarge);
            self.bytes.truncate(body);
            if self.size() <= MAX_EVENT_BYTES {
                write_plain(&mut self.bytes, &Plain::Text(TOO_LARGE.as_bytes()));
            }
        }
        let end = self.bytes.len();
        self.bytes[self.len + 1] = (end - self.len - 2) as u8;
        self.bytes.resize(end + SPARE_BYTES, 0);
        (end > body).then_some(end)
    }

    #[inline(always)]
    fn keep(&mut self, index: Option<u16>, copied_key_len: Option<u32>, end: usize) {
        self.entries.push(Entry {
            body: (self.len + ANNOTATION_HEAD_BYTES) as u32,
            copied_key_len,
            index,
        });
        self.len = end;
    }

    /// Each key's place among those of its site, and where its id goes.
    #[inline(always)]
    pub fn gaps(&self) -> impl Iterator<Item = (Option<usize>, usize)> {
        self.entries.iter().map(|entry| (entry.index.map(usize::from), entry.body as usize - 2))
    }

    pub fn keys(&self) -> impl Iterator<Item = ListedKey<'_>> {
        let mut copied = self.copied_keys.as_str();
        self.entries.iter().zip(self.gaps()).map(move |(entry, (index, gap))| {
            let text;
            (text, copied) = match entry.copied_key_len {
                Some(len) => copied.split_at(len as usize),
                None => (
                    index.and_then(|it| self.site_keys.get(it)).copied().unwrap_or_default(),
                    copied,
                ),
            };
            ListedKey { text, index, gap }
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (ListedKey<'_>, Plain<'_>)> {
        let ends =
            self.entries.iter().skip(1).map(|next| next.body as usize - ANNOTATION_HEAD_BYTES);
        let annotations = self.keys().zip(ends.chain([self.len]));
        annotations.map(|(key, end)| (key, Plain::Encoded(&self.bytes[key.gap + 2..end])))
    }

    /// The annotations with their gaps, if they are small and whole.
    #[inline(always)]
    pub fn small_bytes(&self) -> Option<&[u8]> {
        self.bytes.get(..self.len).filter(|_| self.len <= SMALL_BYTES && self.truncation.is_none())
    }
}
