//! Perfetto's messages as prost's types. `tests/schema.rs` generates them from `protos/`, and they are
//! checked in so that no user has to build a compiler for protobuf.
#![allow(dead_code, clippy::all, reason = "generated code")]

include!("generated/trace.rs.in");
#[cfg(feature = "system")]
include!("generated/ipc.rs.in");

/// Field numbers, in a module for each message.
pub mod field {
    include!("generated/trace_fields.rs.in");
    #[cfg(feature = "system")]
    include!("generated/ipc_fields.rs.in");
}

impl TracePacket {
    /// Appends this packet as it stands in a file.
    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.push(super::wire::short_key(field::trace::PACKET, super::wire::WireType::Delimited));
        prost::Message::encode_length_delimited(self, out).expect("a vector grows as needed");
    }
}
