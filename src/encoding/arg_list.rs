//! Annotations that are kept, or encoded, ahead of their event.
//!
//! The user's own code runs here, where it may trace or panic without touching a sequence. Keys are
//! interned only when the event is written.

use super::marks::{TOO_DEEP, TOO_LARGE};
use super::schema::field::debug_annotation as field;
use super::wire::{Nested, Out};
use crate::vocabulary::annotation::{Annotate, Arg, Mark, Plain, Value, ValueSink};
use crate::vocabulary::error::BadEvent;
use crate::vocabulary::limits::{MAX_ANNOTATION_DEPTH, MAX_EVENT_BYTES};
use crate::vocabulary::text::Text;
use std::fmt;
use std::ops::Range;

/// The most that an annotation takes beyond its key and its text.
const FRAMING_BYTES: usize = 24;
/// A list that has held more than this gives its memory back when it is cleared.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Clone, Debug)]
enum Key {
    #[cfg_attr(not(feature = "tracing"), allow(dead_code))]
    Static(&'static str),
    Copied(Range<usize>),
}

#[derive(Clone, Debug)]
enum Body {
    Plain(Plain<'static>),
    /// A string's bytes.
    Text(Range<usize>),
    /// The value's fields of a `DebugAnnotation`.
    Encoded(Range<usize>),
}

#[derive(Clone, Debug, Default)]
pub struct ArgList {
    entries: Vec<(Key, Body)>,
    keys: String,
    bodies: Vec<u8>,
    /// At least the bytes that the list takes in an event.
    size: usize,
    cut: Option<BadEvent>,
}

impl ArgList {
    #[inline]
    pub fn clear(&mut self) {
        if self.size > KEPT_BYTES || self.cut.is_some() {
            *self = Self::default();
        }
        self.entries.clear();
        self.keys.clear();
        self.bodies.clear();
        self.size = 0;
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// At least the bytes that a plain annotation takes in an event.
    #[inline(always)]
    pub fn size_of(arg: &Arg<'_>) -> usize {
        let body = match arg.value {
            Ok(Plain::Text(bytes) | Plain::Encoded(bytes)) => bytes.len(),
            _ => 0,
        };
        FRAMING_BYTES + arg.key.string.len() + body
    }

    /// The limit that a value passed, if one did. A mark stands in its place.
    #[inline]
    pub fn cut(&self) -> Option<BadEvent> {
        self.cut
    }

    /// Adds an annotation whose key is not copied. A value that writes nothing adds nothing.
    #[cfg(feature = "tracing")]
    #[inline(always)]
    pub fn push_static(&mut self, key: &'static str, value: &impl Annotate) {
        self.add(Key::Static(key), Arg::new(Text::fixed(key), value));
    }

    #[inline]
    pub fn push(&mut self, arg: Arg<'_>) {
        let fits = self.size + arg.key.string.len() <= MAX_EVENT_BYTES;
        let start = self.keys.len();
        if self.size <= MAX_EVENT_BYTES {
            self.keys.push_str(if fits { arg.key.string } else { TOO_LARGE });
        }
        self.add(Key::Copied(start..self.keys.len()), arg);
    }

    #[inline(always)]
    fn add(&mut self, key: Key, arg: Arg<'_>) {
        let (start, mut size) = (self.bodies.len(), self.size + Self::size_of(&arg));
        let body = match arg.value {
            Ok(Plain::Nothing) => return,
            _ if size > MAX_EVENT_BYTES => return self.add_mark(key),
            Ok(Plain::Bool(value)) => Body::Plain(Plain::Bool(value)),
            Ok(Plain::Int(value)) => Body::Plain(Plain::Int(value)),
            Ok(Plain::Uint(value)) => Body::Plain(Plain::Uint(value)),
            Ok(Plain::Float(value)) => Body::Plain(Plain::Float(value)),
            Ok(Plain::Pointer(value)) => Body::Plain(Plain::Pointer(value)),
            Ok(Plain::Text(text)) => Body::Text(self.copy(text)),
            Ok(Plain::Encoded(fields)) => Body::Encoded(self.copy(fields)),
            Err(value) => match self.encode(value, MAX_EVENT_BYTES - size) {
                None => return self.add_mark(key),
                Some(0) => return,
                Some(len) => {
                    size += len;
                    Body::Encoded(start..start + len)
                }
            },
        };
        self.entries.push((key, body));
        self.size = size;
    }

    #[inline(always)]
    fn copy(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bodies.extend_from_slice(bytes);
        self.bodies.len() - bytes.len()..self.bodies.len()
    }

    /// Returns the length, or `None` if that is more than `room`.
    fn encode(&mut self, value: &dyn Annotate, room: usize) -> Option<usize> {
        let (start, out) = (self.bodies.len(), &mut self.bodies);
        let mut sink = Sink { out, limit: start + room, is_too_large: false, cut: &mut self.cut };
        value.annotate(Value { sink: &mut sink, depth: 0 });
        if sink.has_room(0) {
            return Some(self.bodies.len() - start);
        }
        self.bodies.truncate(start);
        None
    }

    #[cold]
    fn add_mark(&mut self, key: Key) {
        self.cut = Some(BadEvent::TooLarge);
        if self.size <= MAX_EVENT_BYTES {
            let mark = Plain::Text(TOO_LARGE.as_bytes());
            self.size += Self::size_of(&Arg::plain(self.key(&key), mark));
            self.entries.push((key, Body::Plain(mark)));
        }
    }

    #[inline(always)]
    fn key(&self, key: &Key) -> Text<'_> {
        match key {
            Key::Static(key) => Text::fixed(key),
            Key::Copied(range) => Text::new(&self.keys[range.clone()]),
        }
    }

    #[inline(always)]
    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(Text<'a>, &Plain<'a>)) {
        // With a call in each arm, an inlined `visit` knows what kind of value it has.
        for (key, body) in &self.entries {
            let key = self.key(key);
            match body {
                Body::Plain(plain) => visit(key, plain),
                Body::Text(range) => visit(key, &Plain::Text(&self.bodies[range.clone()])),
                Body::Encoded(range) => visit(key, &Plain::Encoded(&self.bodies[range.clone()])),
            }
        }
    }
}

#[inline(always)]
pub fn write_plain(out: &mut impl Out, value: &Plain<'_>) {
    match *value {
        Plain::Nothing => {}
        Plain::Bool(value) => out.varint_field(field::BOOL_VALUE, value.into()),
        Plain::Int(value) => out.varint_field(field::INT_VALUE, value as u64),
        Plain::Uint(value) => out.varint_field(field::UINT_VALUE, value),
        Plain::Float(value) => out.fixed64_field(field::DOUBLE_VALUE, value.to_bits()),
        Plain::Pointer(value) => out.varint_field(field::POINTER_VALUE, value),
        Plain::Text(value) => out.bytes_field(field::STRING_VALUE, value),
        Plain::Encoded(fields) => out.bytes(fields),
    }
}

/// Takes one value from the user's code.
struct Sink<'a> {
    out: &'a mut Vec<u8>,
    limit: usize,
    is_too_large: bool,
    cut: &'a mut Option<BadEvent>,
}

impl Sink<'_> {
    #[inline]
    fn has_room(&mut self, bytes: usize) -> bool {
        self.is_too_large |= self.out.len() + bytes > self.limit;
        !self.is_too_large
    }
}

impl ValueSink for Sink<'_> {
    fn plain(&mut self, value: Plain<'_>) {
        if self.has_room(if let Plain::Text(text) = value { text.len() } else { 0 }) {
            write_plain(self.out, &value);
        }
    }

    fn formatted(&mut self, text: fmt::Arguments<'_>) {
        /// Closes the string even in a panic, which the user's `annotate` might catch.
        struct OpenString<'a, 'b>(&'a mut Sink<'b>, Nested);

        impl fmt::Write for OpenString<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                let has_room = self.0.has_room(text.len());
                has_room.then(|| self.0.out.bytes(text.as_bytes())).ok_or(fmt::Error)
            }
        }

        impl Drop for OpenString<'_, '_> {
            fn drop(&mut self) {
                self.0.out.close(self.1);
            }
        }

        let string = self.out.open(field::STRING_VALUE);
        // If formatting fails, the text so far is still the best we have.
        let _ = fmt::write(&mut OpenString(self, string), text);
    }

    fn may_nest(&mut self, depth: u32) -> bool {
        if depth >= MAX_ANNOTATION_DEPTH {
            *self.cut = Some(BadEvent::NestedTooDeep);
            self.plain(Plain::Text(TOO_DEEP.as_bytes()));
        }
        depth < MAX_ANNOTATION_DEPTH
    }

    fn open(&mut self, key: Option<&str>) -> Option<Mark> {
        if !self.has_room(key.map_or(0, str::len)) {
            return None;
        }
        let child =
            self.out.open(if key.is_some() { field::DICT_ENTRIES } else { field::ARRAY_VALUES });
        if let Some(key) = key {
            self.out.bytes_field(field::NAME, key.as_bytes());
        }
        Some(Mark(child.0, self.out.len()))
    }

    fn close(&mut self, Mark(child, value): Mark) -> bool {
        const KEY_AND_LENGTH: usize = 2;
        let has_value = self.out.len() > value;
        if has_value {
            self.out.close(Nested(child));
        } else {
            self.out.truncate(child - KEY_AND_LENGTH);
        }
        has_value
    }
}
