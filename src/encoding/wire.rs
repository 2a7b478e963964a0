//! Protobuf's wire format, written forwards in one pass.

#[derive(Clone, Copy)]
pub enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
}

/// A field of the file that no schema has. It covers the unused parts of a durable file.
#[cfg(feature = "read")]
pub const PADDING_FIELD: u32 = 15;

/// A field's key, before it is written as a varint.
#[inline(always)]
pub const fn key(field: u32, wire_type: WireType) -> u64 {
    (field as u64) << 3 | wire_type as u64
}

/// The key of a field whose number is below 16.
#[inline(always)]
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

/// As [`varint_word`], for a value below 2^28.
#[inline(always)]
pub const fn short_varint_word(value: u32, len: usize) -> u64 {
    let word = value + 3 * (value & 0x0FFF_C000);
    (word + (word & 0x3F80_3F80)) as u64 | 0x0080_8080_u64 >> (32 - 8 * len)
}

/// The bytes that a value of 1 or more takes as a varint.
#[inline]
const fn varint_len(value: u64) -> usize {
    // This divides by seven.
    ((value.ilog2() * 9 + 73) / 64) as usize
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
    fn close(&mut self, nested: Nested);

    /// Writes the first `len` of `bytes`.
    #[inline(always)]
    fn start_of<const N: usize>(&mut self, bytes: &[u8; N], len: usize) {
        self.bytes(&bytes[..len]);
    }

    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < 1 << 28 {
            let len = varint_len(value | 1);
            self.word(short_varint_word(value as u32, len), len);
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
        self.key_and_varint(key(field, WireType::Varint), value);
    }

    #[inline(always)]
    fn key_and_varint(&mut self, key: u64, value: u64) {
        let key_len = varint_len(key);
        let key = varint_word(key, key_len);
        if value < 1 << 7 {
            self.word(key | value << (8 * key_len), key_len + 1);
        } else if value < 1 << 14 {
            self.word(key | ((value + (value & !0x7F)) | 0x80) << (8 * key_len), key_len + 2);
        } else {
            self.word(key, key_len);
            self.varint(value);
        }
    }

    #[inline(always)]
    fn fixed64_field(&mut self, field: u32, value: u64) {
        let key = key(field, WireType::Fixed64);
        self.word(varint_word(key, varint_len(key)), varint_len(key));
        self.word(value, 8);
    }

    #[inline(always)]
    fn bytes_field(&mut self, field: u32, bytes: &[u8]) {
        self.key_and_varint(key(field, WireType::Delimited), bytes.len() as u64);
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
}

#[inline]
fn close_any_length(out: &mut (impl Out + AsMut<[u8]>), Nested(start): Nested) {
    let len = out.position() - start;
    if len < 1 << 7 {
        out.as_mut()[start - 1] = len as u8;
    } else {
        out.word(0, varint_len(len as u64) - 1);
        widen_length(out.as_mut(), start, len);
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
    fn close(&mut self, nested: Nested) {
        close_any_length(self, nested);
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

    pub fn written(self) -> &'a [u8] {
        &self.memory[..self.position]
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

    fn close(&mut self, nested: Nested) {
        close_any_length(self, nested);
    }
}

impl AsMut<[u8]> for Cursor<'_> {
    fn as_mut(&mut self) -> &mut [u8] {
        self.memory
    }
}

/// Output of at most this many bytes needs only one byte for each length.
pub const SMALL_BYTES: usize = 128;

/// A write that starts within [`SMALL_BYTES`] and is no longer than that fits here.
pub type SmallBuffer = [u8; 2 * SMALL_BYTES];

/// Writes with no checks on the way. Past [`SMALL_BYTES`] it wraps around and spoils what it wrote,
/// so the caller looks at the position when it is done.
pub struct SmallCursor<'a> {
    memory: &'a mut SmallBuffer,
    position: usize,
}

impl<'a> SmallCursor<'a> {
    #[inline(always)]
    pub fn new(memory: &'a mut SmallBuffer) -> Self {
        Self { memory, position: 0 }
    }

    /// Lets a function that is not inlined write, and say where it ended. Passing that function a
    /// reference would keep this cursor out of registers everywhere else.
    #[inline(always)]
    pub fn lend(&mut self, write: impl FnOnce(SmallCursor<'_>) -> Option<usize>) -> Option<()> {
        self.position = write(SmallCursor { memory: self.memory, position: self.position })?;
        Some(())
    }

    /// Writes the low `len` bytes of both.
    #[inline(always)]
    pub fn two_words(&mut self, words: [u64; 2], len: usize) {
        let to = &mut self.memory[self.position % SMALL_BYTES..];
        to[..8].copy_from_slice(&words[0].to_le_bytes());
        if len > 8 {
            to[8..16].copy_from_slice(&words[1].to_le_bytes());
        }
        self.position += len;
    }

    /// Fills a gap that was left earlier.
    #[inline(always)]
    pub fn set(&mut self, position: usize, bytes: [u8; 2]) {
        self.memory[position % SMALL_BYTES..][..2].copy_from_slice(&bytes);
    }
}

impl Out for SmallCursor<'_> {
    #[inline(always)]
    fn start_of<const N: usize>(&mut self, bytes: &[u8; N], len: usize) {
        self.memory[self.position % SMALL_BYTES..][..N].copy_from_slice(bytes);
        self.position += len;
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        let to = &mut self.memory[self.position % SMALL_BYTES..];
        // Two stores that may overlap are far cheaper than a call to `memcpy`.
        match bytes.len() {
            len @ 8..=16 => copy_ends::<8>(&mut to[..len], bytes),
            0 => {}
            len @ 1..4 => [0, len / 2, len - 1].into_iter().for_each(|at| to[at] = bytes[at]),
            len @ 4..8 => copy_ends::<4>(&mut to[..len], bytes),
            len @ 17..=32 => copy_ends::<16>(&mut to[..len], bytes),
            len @ 33..=64 => copy_ends::<32>(&mut to[..len], bytes),
            len @ 65..=SMALL_BYTES => copy_ends::<64>(&mut to[..len], bytes),
            _ => {}
        }
        self.position += bytes.len();
    }

    #[inline(always)]
    fn word(&mut self, word: u64, len: usize) {
        self.memory[self.position % SMALL_BYTES..][..8].copy_from_slice(&word.to_le_bytes());
        self.position += len;
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.position
    }

    #[inline(always)]
    fn close(&mut self, Nested(start): Nested) {
        self.memory[start.wrapping_sub(1) % SMALL_BYTES] = (self.position - start) as u8;
    }
}

#[inline(always)]
fn copy_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
    if let (Some(to), Some(from)) = (to.first_chunk_mut::<N>(), from.first_chunk()) {
        *to = *from;
    }
    if let (Some(to), Some(from)) = (to.last_chunk_mut::<N>(), from.last_chunk()) {
        *to = *from;
    }
}
