//! An annotation's value, as the fields of a `DebugAnnotation`.

use super::marks::TOO_DEEP;
use super::schema::field::debug_annotation as field;
use super::wire::{Nested, Out};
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
