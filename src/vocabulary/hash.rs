//! A fast hash that is the same in every build, since track uuids are made from it.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};

#[inline]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243F_6A88_85A3_08D3) * u128::from(b ^ 0x9E37_79B9_7F4A_7C15);
    product as u64 ^ (product >> 64) as u64
}

/// Folds `value` into `state`. Two rounds, because one leaves small inputs' bits unspread.
#[inline]
pub fn combine(state: u64, value: u64) -> u64 {
    mix(mix(state, value), 1)
}

/// The first and last bytes of a text. With its length, they are all of a text of up to 16 bytes.
#[inline]
pub fn ends(text: &[u8]) -> [u64; 2] {
    if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        [u64::from_le_bytes(*first), u64::from_le_bytes(*last)]
    } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        [u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into()]
    } else if let (Some(&first), Some(&last)) = (text.first(), text.last()) {
        [u16::from_le_bytes([first, text[text.len() / 2]]).into(), last.into()]
    } else {
        [0, 0]
    }
}

/// Folds `text` into `state`.
pub fn text(state: u64, text: &[u8]) -> u64 {
    text.chunks(16).fold(combine(state, text.len() as u64), |state, block| {
        let [first, last] = ends(block);
        combine(mix(state, first), last)
    })
}

/// For maps whose keys are hashes already.
#[derive(Debug, Default)]
pub struct KeyHasher(u64);

impl Hasher for KeyHasher {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = text(self.0, bytes);
    }

    #[inline]
    fn write_u64(&mut self, key: u64) {
        self.0 = mix(self.0, key);
    }
}

pub type KeyMap<V> = HashMap<u64, V, BuildHasherDefault<KeyHasher>>;
pub type KeySet = HashSet<u64, BuildHasherDefault<KeyHasher>>;
