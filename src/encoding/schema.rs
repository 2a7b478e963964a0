//! What `build.rs` generates from `protos/`.
#![allow(dead_code, clippy::all, reason = "generated code")]

include!(concat!(env!("OUT_DIR"), "/perfetto.protos.rs"));

/// Field numbers, in a module for each message.
pub mod field {
    include!(concat!(env!("OUT_DIR"), "/field_numbers.rs"));
}

impl TracePacket {
    /// Appends this packet as it stands in a file.
    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.push(super::wire::short_key(field::trace::PACKET, super::wire::WireType::Delimited));
        prost::Message::encode_length_delimited(self, out).expect("a vector grows as needed");
    }
}
