//! What one track, event or process may hold.

pub const MAX_RECORDINGS: usize = 8;
/// Perfetto's importer drops slices that are deeper.
pub const MAX_OPEN_SLICES: usize = 512;
pub const MAX_EVENT_BYTES: usize = 16 << 20;
/// Keeps a packet within the recursion limit of common protobuf decoders.
pub const MAX_ANNOTATION_DEPTH: u32 = 64;

/// The reader's limit on a packet, before and after decompression.
#[cfg(feature = "read")]
pub const MAX_PACKET_BYTES: usize = 64 << 20;
/// The reader's limit on annotations and on chains of tracks.
#[cfg(feature = "read")]
pub const MAX_READ_DEPTH: u32 = 128;
