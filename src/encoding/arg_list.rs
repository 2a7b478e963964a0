//! Annotations that are encoded ahead of their event.
//!
//! The user's own code runs here, where it may trace or panic without touching a sequence. A record
//! is the key's length and the body's (`u32` each), the key, then the body: the value's fields of a
//! `DebugAnnotation`. Keys are interned when the event is written.

use super::marks::{TOO_DEEP, TOO_LARGE};
use super::schema::field::debug_annotation as field;
use super::wire::{Nested, Out};
use crate::vocabulary::annotation::{Annotate, Arg, Mark, Plain, Value, ValueSink};
use crate::vocabulary::error::BadEvent;
use crate::vocabulary::limits::{MAX_ANNOTATION_DEPTH, MAX_EVENT_BYTES};
use std::fmt;

const HEADER_BYTES: usize = 8;
/// A list gives back memory beyond this when it is cleared.
const KEPT_BYTES: usize = 16 << 10;


#[derive(Clone, Debug, Default)]
pub struct ArgList {
    /// How far below `MAX_EVENT_BYTES` the list has to stay.
    reserved: usize,
    bytes: Vec<u8>,
    /// The end of the last whole record. A panic leaves part of another after it.
    len: usize,
    cut: Option<BadEvent>,
}

impl ArgList {
    pub fn with_limit(bytes: usize) -> Self {
        Self { reserved: MAX_EVENT_BYTES - bytes, ..Self::default() }
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.bytes.capacity() > KEPT_BYTES {
            self.bytes = Vec::new();
        }
        (self.len, self.cut) = (0, None);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// At least the bytes that the list takes in an event. There a record's framing is within its
    /// header's size, plus a byte for each 32 of its key and body.
    #[inline]
    pub fn size_bound(&self) -> usize {
        self.len + self.len / 32
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The limit that a value passed, if one did. A mark stands in its place.
    #[inline]
    pub fn cut(&self) -> Option<BadEvent> {
        self.cut
    }

    /// A value that writes nothing adds no record.
    #[inline]
    pub fn push(&mut self, key: &str, value: &(impl Annotate + ?Sized)) {
        match value.plain() {
            Some(plain) => self.push_plain(key, plain),
            None => self.push_with(key, &|place| value.annotate(place)),
        }
    }

    #[inline]
    pub fn push_arg(&mut self, arg: &Arg<'_>) {
        match arg.value {
            Ok(plain) => self.push_plain(arg.key, plain),
            Err(other) => self.push_with(arg.key, &|place| other.annotate(place)),
        }
    }

    pub fn push_plain(&mut self, key: &str, plain: Plain<'_>) {
        let mut record = self.start_record(key.as_bytes());
        record.plain(plain);
        record.finish();
    }

    fn push_with(&mut self, key: &str, annotate: &dyn Fn(Value<'_>)) {
        let mut record = self.start_record(key.as_bytes());
        annotate(Value { sink: &mut record, depth: 0 });
        record.finish();
    }

    #[inline]
    fn start_record(&mut self, key: &[u8]) -> Record<'_> {
        self.bytes.truncate(self.len);
        self.bytes.reserve(128);
        self.bytes.word(0, HEADER_BYTES);
        let is_too_large = self.len + self.reserved + key.len() > MAX_EVENT_BYTES;
        self.bytes.bytes(if is_too_large { TOO_LARGE.as_bytes() } else { key });
        Record { body: self.bytes.len(), list: self, is_too_large }
    }

    /// Adds a record that [`iter`](Self::iter) gave.
    pub fn push_record(&mut self, key: &[u8], body: &[u8]) {
        let mut record = self.start_record(key);
        if record.has_room(body.len()) {
            record.list.bytes.bytes(body);
        }
        record.finish();
    }

    /// Each record's key and body.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = &self.bytes[..self.len];
        std::iter::from_fn(move || {
            let (header, after) = rest.split_first_chunk::<HEADER_BYTES>()?;
            let lengths = u64::from_le_bytes(*header);
            let (key, after) = after.split_at_checked(lengths as u32 as usize)?;
            let (body, after) = after.split_at_checked((lengths >> 32) as usize)?;
            rest = after;
            Some((key, body))
        })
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
        Plain::Text(value) => out.bytes_field(field::STRING_VALUE, value.as_bytes()),
    }
}

/// The record that is being written, after the list's whole ones.
struct Record<'a> {
    list: &'a mut ArgList,
    body: usize,
    is_too_large: bool,
}

impl Record<'_> {
    #[inline]
    fn has_room(&mut self, bytes: usize) -> bool {
        self.is_too_large |= self.list.bytes.len() + self.list.reserved + bytes > MAX_EVENT_BYTES;
        !self.is_too_large
    }

    #[inline]
    fn finish(self) {
        let ArgList { bytes, len, cut, reserved } = self.list;
        if self.is_too_large {
            *cut = Some(BadEvent::TooLarge);
            if *len + *reserved > MAX_EVENT_BYTES {
                return;
            }
            bytes.truncate(self.body);
            write_plain(bytes, &Plain::Text(TOO_LARGE));
        }
        let (key_len, body_len) = (self.body - *len - HEADER_BYTES, bytes.len() - self.body);
        if body_len > 0 {
            let header = key_len as u64 | (body_len as u64) << 32;
            bytes[*len..][..HEADER_BYTES].copy_from_slice(&header.to_le_bytes());
            *len = bytes.len();
        }
    }
}

impl ValueSink for Record<'_> {
    #[inline]
    fn plain(&mut self, value: Plain<'_>) {
        if self.has_room(if let Plain::Text(text) = value { text.len() } else { 0 }) {
            write_plain(&mut self.list.bytes, &value);
        }
    }

    fn formatted(&mut self, text: fmt::Arguments<'_>) {
        /// Closes the string even in a panic, which the user's `annotate` might catch.
        struct Text<'a, 'b>(&'a mut Record<'b>, Nested);

        impl fmt::Write for Text<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                let has_room = self.0.has_room(text.len());
                has_room.then(|| self.0.list.bytes.bytes(text.as_bytes())).ok_or(fmt::Error)
            }
        }

        impl Drop for Text<'_, '_> {
            fn drop(&mut self) {
                self.0.list.bytes.close(self.1);
            }
        }

        let string = self.list.bytes.open(field::STRING_VALUE);
        // If formatting fails, the text so far is still the best we have.
        let _ = fmt::write(&mut Text(self, string), text);
    }

    fn may_nest(&mut self, depth: u32) -> bool {
        if depth >= MAX_ANNOTATION_DEPTH {
            self.list.cut = Some(BadEvent::NestedTooDeep);
            self.plain(Plain::Text(TOO_DEEP));
        }
        depth < MAX_ANNOTATION_DEPTH
    }

    fn open(&mut self, key: Option<&str>) -> Option<Mark> {
        if !self.has_room(key.map_or(0, str::len)) {
            return None;
        }
        let out = &mut self.list.bytes;
        let child = out.open(if key.is_some() { field::DICT_ENTRIES } else { field::ARRAY_VALUES });
        if let Some(key) = key {
            out.bytes_field(field::NAME, key.as_bytes());
        }
        Some(Mark(child.0, out.len()))
    }

    fn close(&mut self, Mark(child, value): Mark) -> bool {
        const KEY_AND_LENGTH: usize = 2;
        let out = &mut self.list.bytes;
        let has_value = out.len() > value;
        if has_value {
            out.close(Nested(child));
        } else {
            out.truncate(child - KEY_AND_LENGTH);
        }
        has_value
    }
}
