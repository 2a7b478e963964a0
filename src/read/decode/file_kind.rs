//! Tells a trace from the files that get mistaken for one.

use super::chrome;
use super::compression::Codec;

/// How much of a file is needed.
pub const HEAD_BYTES: usize = 512;

pub const JSON: &str = "JSON";

/// A trace starts with a newline's byte, and so may a text. This much tells them apart.
const SHORTEST_TEXT_AFTER_NEWLINE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Archive {
    Zip,
    Tar,
}

impl Archive {
    pub fn of_file(head: &[u8]) -> Option<Self> {
        /// The record that ends a ZIP archive, which even an empty one has.
        const SHORTEST_ZIP: usize = 22;
        match head {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] if head.len() >= SHORTEST_ZIP => {
                Some(Self::Zip)
            }
            // A trace may have any text at the place of TAR's magic, but not its checksum too.
            _ => {
                let mut header = tar::Header::from_byte_slice(head.get(..HEAD_BYTES)?).clone();
                let stated = header.cksum().ok()?;
                header.set_cksum();
                (header.cksum().ok()? == stated).then_some(Self::Tar)
            }
        }
    }
}

/// Whether it starts as an object does, or an array of them.
pub fn is_json(head: &[u8]) -> bool {
    !may_be_protobuf(head)
        && matches!(
            *chrome::signs(head),
            [b'[' | b'{'] | [b'[', b'{' | b']' | 0, ..] | [b'{', b'"' | b'}', ..]
        )
}

/// What the file is, unless it may be a protobuf trace.
pub fn other_than_trace(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [] => return None,
        _ if Archive::of_file(head) == Some(Archive::Tar) => "a TAR archive",
        _ if may_be_protobuf(head) => return None,
        _ if is_json(head) => JSON,
        _ if is_text(head) => "text",
        [b'P', b'K', 3, 4, ..] => "a ZIP archive",
        [0x1F, 0x8B, ..] => "a gzip archive within another",
        _ if Codec::of_file(head).is_some() => "a zstd archive within another",
        [0x7F, b'E', b'L', b'F', ..] => "a program",
        [0x89, b'P', b'N', b'G', ..] => "a PNG image",
        _ => "some other binary file",
    })
}

fn may_be_protobuf(head: &[u8]) -> bool {
    head.starts_with(b"\n") && (!is_text(head) || head.len() < SHORTEST_TEXT_AFTER_NEWLINE)
}

fn is_text(head: &[u8]) -> bool {
    head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
