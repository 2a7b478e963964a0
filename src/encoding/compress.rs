//! Perfetto's `compressed_packets`: a packet that holds a zlib stream of whole packets.

use super::schema::{TracePacket, trace_packet::Data};
use bytes::Bytes;
use flate2::{Compression, write::ZlibEncoder};
use std::io::{self, Write};

/// Level 1 uses fixed codes, which do badly on our packets. Higher ones only cost time.
const LEVEL: u32 = 2;

/// Keeps zlib's tables from one packet to the next.
pub struct Compressor(ZlibEncoder<Vec<u8>>);

impl Compressor {
    pub fn new() -> Self {
        Self(ZlibEncoder::new(Vec::new(), Compression::new(LEVEL)))
    }

    /// Turns whole packets into one.
    pub fn compress(&mut self, packets: &[u8]) -> io::Result<Vec<u8>> {
        self.0.write_all(packets)?;
        let stream = Bytes::from(self.0.reset(Vec::new())?);
        let mut out = Vec::with_capacity(stream.len() + 16);
        TracePacket { data: Some(Data::CompressedPackets(stream)), ..Default::default() }
            .append_to(&mut out);
        Ok(out)
    }
}
