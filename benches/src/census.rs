//! Counts the track events in any producer's files, without help from the crate under test.

use std::io::Read;
use std::path::Path;

const PACKET: u64 = 1;
const TRACK_EVENT: u64 = 11;
const COMPRESSED_PACKETS: u64 = 50;

/// The events and the bytes of all files in `folder`.
pub fn count(folder: &Path) -> (u64, u64) {
    let files =
        folder.read_dir().unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
    files.fold((0, 0), |(total, bytes), file| (total + events(&file), bytes + file.len() as u64))
}

fn events(trace: &[u8]) -> u64 {
    let packets = messages(trace).filter(|(field, _)| *field == PACKET);
    let parts = packets.flat_map(|(_, packet)| messages(packet));
    let count = |(field, body)| match field {
        TRACK_EVENT => 1,
        COMPRESSED_PACKETS => {
            let mut inner = Vec::new();
            flate2::read::ZlibDecoder::<&[u8]>::new(body).read_to_end(&mut inner).unwrap();
            events(&inner)
        }
        _ => 0,
    };
    parts.map(count).sum()
}

/// Each field's number, and its body if it has a length.
fn messages(mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let key = varint(&mut bytes)?;
        let len = match key & 7 {
            0 => varint(&mut bytes).map(|_| 0)?,
            1 => 8,
            5 => 4,
            _ => varint(&mut bytes)? as usize,
        };
        Some((key >> 3, bytes.split_off(..len)?))
    })
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let digits = bytes.split_off(..=bytes.iter().position(|byte| byte & 0x80 == 0)?)?;
    Some(digits.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}
