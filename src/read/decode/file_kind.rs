//! Tells a trace from the files that get mistaken for one.

use super::compression::Codec;
use serde::de::IgnoredAny;

/// How much of a file is needed.
pub const HEAD_BYTES: usize = 512;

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

/// What the file is, unless it may be a trace.
pub fn other_than_trace(head: &[u8]) -> Option<&'static str> {
    let is_text = head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    let content = head.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(head).trim_ascii_start();
    Some(match head {
        [] => return None,
        _ if Archive::of_file(head) == Some(Archive::Tar) => "a TAR archive",
        [b'\n', ..] if !is_text || head.len() < SHORTEST_TEXT_AFTER_NEWLINE => return None,
        _ if is_text && starts_as_json(content) => "JSON",
        _ if is_text => "text",
        [b'P', b'K', 3, 4, ..] => "a ZIP archive",
        [0x1F, 0x8B, ..] => "a gzip archive within another",
        _ if Codec::of_file(head).is_some() => "a zstd archive within another",
        [0x7F, b'E', b'L', b'F', ..] => "a program",
        [0x89, b'P', b'N', b'G', ..] => "a PNG image",
        _ => "some other binary file",
    })
}

fn starts_as_json(text: &[u8]) -> bool {
    let first_value = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>().next();
    matches!(text, [b'{' | b'[', ..])
        && first_value.and_then(Result::err).is_none_or(|error| error.is_eof())
}
