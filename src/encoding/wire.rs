//! Protobuf's wire format, written forwards in one pass.

#[derive(Clone, Copy)]
pub enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
}

/// A field's key, before it is written as a varint.
pub const fn key(field: u32, wire_type: WireType) -> u64 {
    (field as u64) << 3 | wire_type as u64
}

/// The key of a field whose number is below 16.
pub const fn short_key(field: u32, wire_type: WireType) -> u8 {
    assert!(field < 16);
    key(field, wire_type) as u8
}

/// A value below 2^56 as a varint of `len` bytes, which may be more than it needs.
#[inline]
pub const fn varint_word(value: u64, len: usize) -> u64 {
    let word = value & 0x0FFF_FFFF | (value & 0x00FF_FFFF_F000_0000) << 4;
    let word = word & 0x0000_3FFF_0000_3FFF | (word & 0x0FFF_C000_0FFF_C000) << 2;
    let word = word & 0x007F_007F_007F_007F | (word & 0x3F80_3F80_3F80_3F80) << 1;
    word | 0x8080_8080_8080_8080 & ((1 << (8 * (len - 1))) - 1)
}

/// The bytes that a value of 1 or more takes as a varint.
#[inline]
const fn varint_len(value: u64) -> usize {
    (70 - value.leading_zeros() as usize) / 7
}

/// Takes a varint from the front of `bytes`.
#[inline]
pub fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().enumerate().take(10) {
        value |= u64::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Some(value);
        }
    }
    None
}

/// Where the body of an unfinished nested message starts.
#[derive(Clone, Copy)]
pub struct Nested(pub usize);

pub trait Out {
    fn bytes(&mut self, bytes: &[u8]);
    /// Writes the low `len` bytes of `word`.
    fn word(&mut self, word: u64, len: usize);
    fn position(&self) -> usize;
    /// Everything from the start, to at least `position`.
    fn memory(&mut self) -> &mut [u8];

    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < 1 << 7 {
            self.word(value, 1);
        } else if value < 1 << 56 {
            let len = varint_len(value);
            self.word(varint_word(value, len), len);
        } else {
            self.word(varint_word(value, 8) | 1 << 63, 8);
            let high = value >> 56;
            self.word(high | high >> 7 << 8, 1 + (high >> 7) as usize);
        }
    }

    #[inline(always)]
    fn varint_field(&mut self, field: u32, value: u64) {
        let key = key(field, WireType::Varint);
        if key | value < 1 << 7 {
            self.word(key | value << 8, 2);
        } else {
            self.varint(key);
            self.varint(value);
        }
    }

    #[inline(always)]
    fn fixed64_field(&mut self, field: u32, value: u64) {
        self.varint(key(field, WireType::Fixed64));
        self.word(value, 8);
    }

    #[inline(always)]
    fn bytes_field(&mut self, field: u32, bytes: &[u8]) {
        self.varint(key(field, WireType::Delimited));
        self.varint(bytes.len() as u64);
        self.bytes(bytes);
    }

    /// Starts a nested message, with one byte for its length.
    #[inline(always)]
    fn open(&mut self, field: u32) -> Nested {
        let key = key(field, WireType::Delimited);
        let len = varint_len(key);
        self.word(varint_word(key, len), len + 1);
        Nested(self.position())
    }

    #[inline(always)]
    fn close(&mut self, Nested(start): Nested) {
        let len = self.position() - start;
        if len < 1 << 7 {
            self.memory()[start - 1] = len as u8;
        } else {
            self.word(0, varint_len(len as u64) - 1);
            widen_length(self.memory(), start, len);
        }
    }
}

/// Moves a body up, to make room for a length of more than one byte.
#[cold]
fn widen_length(memory: &mut [u8], start: usize, len: usize) {
    let width = varint_len(len as u64);
    memory.copy_within(start..start + len, start + width - 1);
    let length = varint_word(len as u64, width).to_le_bytes();
    memory[start - 1..][..width].copy_from_slice(&length[..width]);
}

impl Out for Vec<u8> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn word(&mut self, word: u64, len: usize) {
        let end = self.len() + len;
        self.extend_from_slice(&word.to_le_bytes());
        self.truncate(end);
    }

    #[inline]
    fn position(&self) -> usize {
        self.len()
    }

    #[inline]
    fn memory(&mut self) -> &mut [u8] {
        self
    }
}

/// Writes into memory that is known to have room, plus eight bytes for whole-word stores.
pub struct Cursor<'a> {
    memory: &'a mut [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(memory: &'a mut [u8]) -> Self {
        Self { memory, position: 0 }
    }
}

impl Out for Cursor<'_> {
    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        self.memory[self.position..][..bytes.len()].copy_from_slice(bytes);
        self.position += bytes.len();
    }

    #[inline(always)]
    fn word(&mut self, word: u64, len: usize) {
        self.memory[self.position..self.position + 8].copy_from_slice(&word.to_le_bytes());
        self.position += len;
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.position
    }

    #[inline(always)]
    fn memory(&mut self) -> &mut [u8] {
        self.memory
    }
}
