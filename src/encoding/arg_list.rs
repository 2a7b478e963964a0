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
use super::values::{ValueEncoder, write_plain};
use super::wire::{Nested, Out, SMALL_BYTES, SmallCursor, WireType, short_key};
use crate::vocabulary::annotation::{Arg, ArgValue, Plain, Value, ValueSink};
use crate::vocabulary::error::BadEvent;
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::text::Text;

/// The most that an annotation takes beyond its key and its text.
const FRAMING_BYTES: usize = 24;
/// The bytes before an annotation's value, in a list. The last two are the gap.
const HEAD_BYTES: usize = 5;
/// After a large value, the list makes this much room for small ones.
const SPARE_BYTES: usize = 3 * SMALL_BYTES;
/// A list that has held more than this gives its memory back when it is cleared.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
enum StoredKey {
    /// With its place among the keys of its site.
    Fixed(&'static str, u32),
    /// The next part of `copied_keys`, which is this long.
    Copied(u32),
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    key: StoredKey,
    /// Where its value starts, in `bytes`.
    body: u32,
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
    copied_keys: String,
    /// The annotations are the first `len` bytes. A length that passes one byte is wrong here.
    bytes: Vec<u8>,
    len: usize,
    key_bytes: usize,
    truncation: Option<BadEvent>,
}

impl ArgList {
    #[inline]
    pub fn clear(&mut self) {
        if self.len + self.key_bytes > KEPT_BYTES || self.truncation.is_some() {
            self.release();
        }
        self.entries.clear();
        self.copied_keys.clear();
        (self.len, self.key_bytes) = (0, 0);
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
        self.len + self.key_bytes + FRAMING_BYTES * self.entries.len()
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
    pub fn push(&mut self, Arg { key, value }: Arg<'_>) {
        let key = key.as_str();
        let fits = self.size() + key.len() <= MAX_EVENT_BYTES;
        let small = value.plain().filter(|_| fits).and_then(|value| self.write_small(value));
        if let Some(end) = small.or_else(|| self.write_any(key, value)) {
            let key = if fits { key } else { TOO_LARGE };
            self.copied_keys.push_str(key);
            self.keep(StoredKey::Copied(key.len() as u32), key, end);
        }
    }

    /// As [`push`](Self::push), for the annotation with this place among those of its site.
    #[inline(always)]
    pub fn push_nth(&mut self, index: usize, arg: Arg<'_>) {
        let Text::Fixed(key) = arg.key else { return self.push(arg) };
        if !arg.value.plain().is_some_and(|value| self.try_push_nth(index, key, value))
            && let Some(end) = self.write_any(key, arg.value)
        {
            self.keep(StoredKey::Fixed(key, index as u32), key, end);
        }
    }

    /// The same, if the value is small and the list has the room already. This calls nothing.
    #[inline(always)]
    pub fn try_push_nth(&mut self, index: usize, key: &'static str, value: Plain<'_>) -> bool {
        let has_room = self.entries.len() < self.entries.capacity();
        let Some(end) = has_room.then(|| self.write_small(value)).flatten() else { return false };
        self.keep(StoredKey::Fixed(key, index as u32), key, end);
        true
    }

    /// Writes an annotation after the others, and returns where it ends. So does the next.
    #[inline(always)]
    fn write_small(&mut self, value: Plain<'_>) -> Option<usize> {
        if matches!(value, Plain::Nothing) || value.len() > SMALL_BYTES / 2 {
            return None;
        }
        let mut out = SmallCursor::new(self.bytes.get_mut(self.len..)?.first_chunk_mut()?);
        let annotation = open_annotation(&mut out);
        write_plain(&mut out, &value);
        out.close(annotation);
        Some(self.len + out.position())
    }

    #[inline(never)]
    fn write_any(&mut self, key: &str, value: ArgValue<'_>) -> Option<usize> {
        if let ArgValue::Plain(Plain::Nothing) = value {
            return None;
        }
        let size = self.size() + key.len() + FRAMING_BYTES;
        let (body, room) = (self.len + HEAD_BYTES, MAX_EVENT_BYTES.saturating_sub(size));
        self.bytes.truncate(self.len);
        open_annotation(&mut self.bytes);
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
    fn keep(&mut self, key: StoredKey, text: &str, end: usize) {
        self.entries.push(Entry { key, body: (self.len + HEAD_BYTES) as u32 });
        (self.len, self.key_bytes) = (end, self.key_bytes + text.len());
    }

    #[inline(always)]
    pub fn keys(&self) -> impl Iterator<Item = ListedKey<'_>> {
        let mut copied = self.copied_keys.as_str();
        self.entries.iter().map(
            #[inline(always)]
            move |entry| {
                let gap = entry.body as usize - 2;
                match entry.key {
                    StoredKey::Fixed(text, index) => {
                        ListedKey { text, index: Some(index as usize), gap }
                    }
                    StoredKey::Copied(len) => {
                        let text;
                        (text, copied) = copied.split_at(len as usize);
                        ListedKey { text, index: None, gap }
                    }
                }
            },
        )
    }

    pub fn iter(&self) -> impl Iterator<Item = (ListedKey<'_>, Plain<'_>)> {
        let ends = self.entries.iter().skip(1).map(|next| next.body as usize - HEAD_BYTES);
        let annotations = self.keys().zip(ends.chain([self.len]));
        annotations.map(|(key, end)| (key, Plain::Encoded(&self.bytes[key.gap + 2..end])))
    }

    /// The annotations with their gaps, if they are small and whole.
    #[inline(always)]
    pub fn small_bytes(&self) -> Option<&[u8]> {
        self.bytes.get(..self.len).filter(|_| self.len <= SMALL_BYTES && self.truncation.is_none())
    }
}

#[inline(always)]
fn open_annotation(out: &mut impl Out) -> Nested {
    let key = const { short_key(debug_annotation::NAME_IID, WireType::Varint) };
    out.open_with(track_event::DEBUG_ANNOTATIONS, key.into(), HEAD_BYTES - 2)
}
