//! A chunk in a file, over plain memory. Miri can run this.
#![allow(unsafe_code)]

use super::chunk::{Chunk, ChunkWriter};
use super::padding;
use crate::encoding::wire::take_varint;
use std::ptr::NonNull;
use std::sync::Arc;

/// The first byte of each packet's body. The fields must add up to the whole.
fn packets(mut file: &[u8]) -> Vec<u8> {
    let mut found = Vec::new();
    while let Some(&key) = file.split_off_first() {
        let len = take_varint(&mut file).unwrap() as usize;
        let body = file.split_off(..len).unwrap();
        match key {
            0x0A => found.push(body[0]),
            other => assert_eq!(other, 0x7A),
        }
    }
    found
}

#[test]
fn a_file_is_valid_after_every_write_and_every_failed_one() {
    const BYTES: usize = 2_000;
    let memory = NonNull::from(Box::leak(Box::new([0_u8; BYTES])));
    let (mut writer, mut rng, mut expected) =
        (ChunkWriter::default(), fastrand::Rng::with_seed(1), Vec::new());
    // SAFETY: the memory is zeros, is used only through the chunk, and is freed after the chunk.
    let mut reader = writer.switch_to(unsafe {
        padding::cover_zeros(memory.cast(), BYTES);
        Chunk::in_file(memory.cast(), BYTES, Arc::new(()))
    });
    writer.allow_stamps(true);
    for number in 0..=u8::MAX {
        let (len, succeeds) = (rng.u8(3..0x80), rng.u8(..4) > 0);
        let is_written = if rng.bool() {
            writer.stamp([0x0A, number], |rest| {
                rest.fill(0xFF);
                succeeds.then_some((len.into(), 0xFFFF))
            })
        } else {
            writer.spare().fill(0xFF);
            let packet = writer.spare().get_mut(..2 + usize::from(len)).filter(|_| succeeds);
            if let Some(packet) = packet {
                packet[..3].copy_from_slice(&[0x0A, len, number]);
                writer.commit(2 + usize::from(len));
                true
            } else {
                false
            }
        };
        assert_eq!(packets(&reader.take()), Vec::from_iter(is_written.then_some(number)));
        expected.extend(is_written.then_some(number));
        // SAFETY: nothing is being written now.
        assert_eq!(packets(unsafe { memory.as_ref() }), expected);
    }
    assert!(expected.len() > 20);
    drop((writer, reader));
    // SAFETY: this is the box from above, and the chunk is gone.
    drop(unsafe { Box::from_raw(memory.as_ptr()) });
}
