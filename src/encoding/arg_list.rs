//! Annotations that are encoded ahead of their event.
//!
//! The user's own code runs here, where it may trace or panic without touching a sequence. Keys are
//! interned only when the event is written, so each annotation waits with a gap for its key's id:
//!
//! ```text
//! 22 len   08 gap   the value's fields
//! ```

use super::marks::TOO_LARGE;
use super::schema::field::{debug_annotation, track_event};
use super::values::{Sink, write_plain};
use super::wire::{Nested, Out, SMALL_BYTES, SmallCursor, WireType, short_key};
use crate::vocabulary::annotation::{Annotate, Arg, Plain, Value, ValueSink};
use crate::vocabulary::error::BadEvent;
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::text::Text;

/// The most that an annotation takes beyond its key and its text.
const FRAMING_BYTES: usize = 24;
/// The bytes before an annotation's value, in a list.
const HEAD_BYTES: usize = 4;
/// After a large value, the list makes this much room for small ones.
const SPARE_BYTES: usize = 3 * SMALL_BYTES;
/// A list that has held more than this gives its memory back when it is cleared.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// `None` if the key is the next part of `keys`.
    static_key: Option<&'static str>,
    key_len: u32,
    /// Where its value starts, in `bytes`.
    body: u32,
}

#[derive(Clone, Debug, Default)]
pub struct ArgList {
    entries: Vec<Entry>,
    keys: String,
    /// The annotations are the first `len` bytes. A length that passes one byte is wrong here.
    bytes: Vec<u8>,
    len: usize,
    key_bytes: usize,
    cut: Option<BadEvent>,
}

impl ArgList {
    #[inline]
    pub fn clear(&mut self) {
        if self.len + self.key_bytes > KEPT_BYTES || self.cut.is_some() {
            self.release();
        }
        self.entries.clear();
        self.keys.clear();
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
        FRAMING_BYTES + arg.key.string.len() + arg.value.map_or(0, |value| value.len())
    }

    /// The limit that a value passed, if one did. A mark stands in its place.
    #[inline]
    pub fn cut(&self) -> Option<BadEvent> {
        self.cut
    }

    /// Adds an annotation whose key is not copied, if its value is plain and small and the list has
    /// the room already.
    #[cfg(feature = "tracing")]
    #[inline(always)]
    pub fn try_push_static(&mut self, key: &'static str, value: &impl Annotate) -> bool {
        let has_room = self.entries.len() < self.entries.capacity();
        let Some(end) = value.plain().filter(|_| has_room).and_then(|it| self.write_small(it))
        else {
            return false;
        };
        self.keep(Some(key), key, end);
        true
    }

    /// As [`push`](Self::push), for a key that need not be copied.
    #[cfg(feature = "tracing")]
    #[inline(always)]
    pub fn push_static(&mut self, key: &'static str, value: &impl Annotate) {
        if !self.try_push_static(key, value)
            && let Some(end) = self.write_any(key, value.plain().ok_or(value))
        {
            self.keep(Some(key), key, end);
        }
    }

    /// Adds an annotation. A value that writes nothing adds nothing.
    #[inline]
    pub fn push(&mut self, Arg { key, value }: Arg<'_>) {
        let fits = self.size() + key.string.len() <= MAX_EVENT_BYTES;
        let small = value.ok().filter(|_| fits).and_then(|value| self.write_small(value));
        if let Some(end) = small.or_else(|| self.write_any(key.string, value)) {
            let key = if fits { key.string } else { TOO_LARGE };
            self.keys.push_str(key);
            self.keep(None, key, end);
        }
    }

    /// Writes an annotation after the others, and returns where it ends. So does the next.
    #[inline(always)]
    fn write_small(&mut self, value: Plain<'_>) -> Option<usize> {
        if matches!(value, Plain::Nothing) || value.len() > SMALL_BYTES / 2 {
            return None;
        }
        let mut out = SmallCursor::new(self.bytes.get_mut(self.len..)?)?;
        let annotation = open_annotation(&mut out);
        write_plain(&mut out, &value);
        out.close(annotation);
        Some(self.len + out.position())
    }

    #[inline(never)]
    fn write_any(&mut self, key: &str, value: Result<Plain<'_>, &dyn Annotate>) -> Option<usize> {
        if let Ok(Plain::Nothing) = value {
            return None;
        }
        let size = self.size() + key.len() + FRAMING_BYTES;
        let (body, room) = (self.len + HEAD_BYTES, MAX_EVENT_BYTES.saturating_sub(size));
        self.bytes.truncate(self.len);
        open_annotation(&mut self.bytes);
        let mut sink = Sink::new(&mut self.bytes, body + room, &mut self.cut);
        match value {
            Ok(value) => sink.plain(value),
            Err(value) => value.annotate(Value { sink: &mut sink, depth: 0 }),
        }
        if !sink.has_room(0) {
            self.cut = Some(BadEvent::TooLarge);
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
    fn keep(&mut self, static_key: Option<&'static str>, key: &str, end: usize) {
        let (key_len, body) = (key.len() as u32, (self.len + HEAD_BYTES) as u32);
        self.entries.push(Entry { static_key, key_len, body });
        (self.len, self.key_bytes) = (end, self.key_bytes + key.len());
    }

    #[inline(always)]
    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(Text<'a>, &Plain<'a>)) {
        let mut keys = self.keys.as_str();
        for (index, entry) in self.entries.iter().enumerate() {
            let key = entry.static_key.map(Text::fixed).unwrap_or_else(|| {
                let key;
                (key, keys) = keys.split_at(entry.key_len as usize);
                Text::new(key)
            });
            let next = self.entries.get(index + 1);
            let end = next.map_or(self.len, |next| next.body as usize - HEAD_BYTES);
            visit(key, &Plain::Encoded(&self.bytes[entry.body as usize..end]));
        }
    }

    /// The annotations with their gaps, if they are small and no key was copied.
    #[inline(always)]
    pub fn small_bytes(&self) -> Option<&[u8]> {
        self.bytes.get(..self.len).filter(|_| self.len <= SMALL_BYTES && self.keys.is_empty())
    }

    /// The place of each gap in those bytes, with its key if that is static.
    #[inline(always)]
    pub fn gaps(&self) -> impl Iterator<Item = (Option<&str>, usize)> {
        self.entries.iter().map(|entry| (entry.static_key, entry.body as usize - 1))
    }
}

#[inline(always)]
fn open_annotation(out: &mut impl Out) -> Nested {
    let key = const { short_key(debug_annotation::NAME_IID, WireType::Varint) };
    out.open_with(track_event::DEBUG_ANNOTATIONS, key.into(), 2)
}
