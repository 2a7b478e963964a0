//! An annotation's value, as the fields of a `DebugAnnotation`.

use super::marks::TOO_DEEP;
use super::schema::field::debug_annotation as field;
use super::schema::field::track_event;
use super::wire::WireType::{Delimited, Fixed64, Varint};
use super::wire::{Nested, Out, SMALL_BYTES, SmallCursor, short_key, short_varint_word};
use crate::vocabulary::annotation::{Mark, Plain, ValueSink};
use crate::vocabulary::error::BadEvent;
use crate::vocabulary::limits::MAX_ANNOTATION_DEPTH;
use std::fmt;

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

/// The bytes of an annotation before its value's key: `22 len 08 id id`.
pub const ANNOTATION_HEAD_BYTES: usize = 5;

/// Writes a whole annotation, whose key has this id, if its value is small. Each length is known in
/// its own branch, so most annotations take a single store.
#[inline(always)]
pub fn stamp_annotation(
    out: &mut SmallCursor<'_>,
    key_id: [u8; 2],
    value: &Plain<'_>,
) -> Option<()> {
    let (field, number) = match *value {
        Plain::Nothing => return Some(()),
        Plain::Bool(value) => (field::BOOL_VALUE, value.into()),
        Plain::Int(value) => (field::INT_VALUE, value as u64),
        Plain::Uint(value) => (field::UINT_VALUE, value),
        Plain::Pointer(value) => (field::POINTER_VALUE, value),
        Plain::Float(value) => {
            let (head, bits) =
                (head(key_id, short_key(field::DOUBLE_VALUE, Fixed64), 8), value.to_bits());
            out.two_words([head | bits << 48, bits >> 16], 14);
            return Some(());
        }
        Plain::Text(text) if text.len() <= SMALL_BYTES - 8 => {
            let head = head(key_id, short_key(field::STRING_VALUE, Delimited), 1 + text.len());
            out.word(head | (text.len() as u64) << 48, 7);
            out.bytes(text);
            return Some(());
        }
        Plain::Encoded(&[value_key, ref value @ ..]) if value.len() <= SMALL_BYTES - 8 => {
            out.word(head(key_id, value_key, value.len()), ANNOTATION_HEAD_BYTES + 1);
            out.bytes(value);
            return Some(());
        }
        Plain::Text(_) | Plain::Encoded(_) => return None,
    };
    let value_key = short_key(field, Varint);
    match number {
        0..0x80 => out.word(head(key_id, value_key, 1) | number << 48, ANNOTATION_HEAD_BYTES + 2),
        0x80..0x4000 => stamp_short_number(out, head(key_id, value_key, 2), number, 2),
        0x4000..0x20_0000 => stamp_short_number(out, head(key_id, value_key, 3), number, 3),
        _ => {
            let body = Nested(out.position() + 2);
            out.word(head(key_id, value_key, 0), ANNOTATION_HEAD_BYTES + 1);
            out.varint(number);
            out.close(body);
        }
    }
    Some(())
}

/// An annotation's bytes up to and with the key of a value that takes `value_len` more.
#[inline(always)]
fn head(key_id: [u8; 2], value_key: u8, value_len: usize) -> u64 {
    let own = short_key(track_event::DEBUG_ANNOTATIONS, Delimited);
    let keys =
        u64::from_le_bytes([own, 0, short_key(field::NAME_IID, Varint), 0, 0, value_key, 0, 0]);
    keys | ((ANNOTATION_HEAD_BYTES - 1 + value_len) as u64) << 8
        | u64::from(u16::from_le_bytes(key_id)) << 24
}

#[inline(always)]
fn stamp_short_number(out: &mut SmallCursor<'_>, head: u64, number: u64, len: usize) {
    let varint = short_varint_word(number as u32, len);
    out.two_words([head | varint << 48, varint >> 16], ANNOTATION_HEAD_BYTES + 1 + len);
}

/// Takes one value from the user's code.
pub struct ValueEncoder<'a> {
    out: &'a mut Vec<u8>,
    limit: usize,
    is_too_large: bool,
    truncation: &'a mut Option<BadEvent>,
}

impl<'a> ValueEncoder<'a> {
    /// `out` may grow to `limit` bytes. `truncation` is set if the value nests too deep.
    pub fn new(out: &'a mut Vec<u8>, limit: usize, truncation: &'a mut Option<BadEvent>) -> Self {
        Self { out, limit, is_too_large: false, truncation }
    }

    #[inline]
    pub fn has_room(&mut self, bytes: usize) -> bool {
        self.is_too_large |= self.out.len() + bytes > self.limit;
        !self.is_too_large
    }
}

impl ValueSink for ValueEncoder<'_> {
    fn plain(&mut self, value: Plain<'_>) {
        if self.has_room(value.len()) {
            write_plain(self.out, &value);
        }
    }

    fn formatted(&mut self, text: fmt::Arguments<'_>) {
        /// Closes the string even in a panic, which the user's `annotate` might catch.
        struct OpenString<'a, 'b>(&'a mut ValueEncoder<'b>, Nested);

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
            *self.truncation = Some(BadEvent::NestedTooDeep);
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
