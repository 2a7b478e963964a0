//! Heap profiles for a reader that lacks the earlier ones, or may lack them.

use crate::encoding::profile_packets::{self, PacketTime};
use crate::encoding::scan::{self, Skimmed};
use crate::encoding::schema::field::trace_packet::PROFILE_PACKET;
use std::borrow::Cow;

/// The latest heap profile of a sequence, which says all that the earlier ones did.
#[derive(Clone)]
pub struct LastProfile {
    time: u64,
    body: Vec<u8>,
}

impl LastProfile {
    pub fn new(time: u64, body: &[u8]) -> Self {
        Self { time, body: body.to_vec() }
    }

    /// How many profiles came before it.
    pub fn index(&self) -> u64 {
        profile_packets::heap_index(&self.body)
    }

    /// Appends it as a file's first. The file's later ones must be [`renumbered`] by its index.
    pub fn write_as_first(&self, sequence_id: u32, out: &mut Vec<u8>) {
        let time = PacketTime::Absolute(self.time);
        profile_packets::append(out, sequence_id, time, PROFILE_PACKET, &self.body);
        profile_packets::set_heap_index(out, 0);
    }

    /// Packets that give the same heap whether or not the reader has any earlier packet of the sequence.
    ///
    /// They need no clear, since the profile has its time in full and carries the stacks from
    /// `declarations` in tables of its own.
    #[cfg(has_daemon)]
    pub fn standing_alone(&self, declarations: &[u8]) -> Vec<crate::encoding::schema::TracePacket> {
        use crate::encoding::header::TRACE_CLOCK;
        use crate::encoding::schema::{ProfilePacket, TracePacket, trace_packet::Data};
        use prost::Message;

        let mut profile = ProfilePacket::decode(&*self.body).unwrap_or_default();
        let mut packets = Vec::new();
        for packet in scan::decode(declarations) {
            if let Some(tables) = packet.interned_data {
                // The profiler gives no two strings the same id, whatever their kinds.
                let strings = [tables.function_names, tables.mapping_paths, tables.build_ids];
                profile.strings.extend(strings.into_iter().flatten());
                profile.mappings.extend(tables.mappings);
                profile.frames.extend(tables.frames);
                profile.callstacks.extend(tables.callstacks);
            } else if packet.sequence_flags.is_none() {
                // This is the snapshot of the clock that heap profiles are on.
                packets.push(packet);
            }
        }
        packets.push(TracePacket {
            timestamp: Some(self.time),
            timestamp_clock_id: Some(TRACE_CLOCK),
            data: Some(Data::ProfilePacket(profile)),
            ..Default::default()
        });
        packets
    }
}

/// The packets of a sequence, for a file that lacks its first `profiles_left_out` heap profiles.
pub fn renumbered(packets: &[u8], profiles_left_out: u64) -> Cow<'_, [u8]> {
    if profiles_left_out == 0 {
        return Cow::Borrowed(packets);
    }
    let (mut rest, mut out) = (packets, Vec::new());
    while let Some((packet, skimmed)) = scan::take_packet(&mut rest, &mut 0) {
        out.extend(packet);
        if let Skimmed::Profile { field: PROFILE_PACKET, body, .. } = skimmed {
            let index = profile_packets::heap_index(body).saturating_sub(profiles_left_out);
            profile_packets::set_heap_index(&mut out, index);
        }
    }
    Cow::Owned(out)
}
