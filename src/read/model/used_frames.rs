//! The frames that Perfetto will have after it imports a trace: those that a sample or a heap uses.
//!
//! Symbols for any other frame would count as an error there.

use super::stacks::Stacks;
use crate::encoding::schema::ProfilePacket;
use crate::encoding::schema::field::{perf_sample, trace_packet};
use crate::read::decode::Decoded;
use crate::read::decode::fields::{find_varint, message};
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::Decoder;
use crate::read::names::Frame;
use crate::vocabulary::hash::KeySet;

#[derive(Default)]
pub struct UsedFrames {
    pub stacks: Stacks,
    /// For the times of the samples. It is given no track events.
    decoder: Decoder,
    /// The sequences that have been cleared since their last loss. Perfetto skips what others declare.
    valid_sequences: KeySet,
    has_profile_with_own_tables: bool,
}

impl UsedFrames {
    pub fn follow(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        let sequence = packet.sequence_key();
        if packet.clears_state {
            self.valid_sequences.insert(sequence);
        } else if packet.follows_loss {
            self.valid_sequences.remove(&sequence);
        }
        if packet.has_state() && self.valid_sequences.contains(&sequence) {
            self.stacks.follow(packet)?;
        }
        if packet.event.is_some() || packet.needs_state && !self.valid_sequences.contains(&sequence)
        {
            return Ok(());
        }
        self.decoder.decode(packet)?;
        self.stacks.take_other(packet, self.decoder.profile_time)?;
        match packet.profile {
            Some((trace_packet::PERF_SAMPLE, body)) => {
                if let Some(iid) = find_varint(body, perf_sample::CALLSTACK_IID)? {
                    self.stacks.resolve(sequence, iid);
                }
            }
            Some((trace_packet::PROFILE_PACKET, body)) => {
                let profile: ProfilePacket = message(body)?;
                self.has_profile_with_own_tables |= !profile.frames.is_empty();
                self.stacks.resolve_heap(sequence, &profile);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn all(&self) -> impl Iterator<Item = &Frame> {
        self.stacks.frames()
    }

    /// Perfetto cannot match symbols to a mapping without a build id that a heap profile carries itself.
    pub fn can_have_symbols(&self, frame: &Frame) -> bool {
        !self.has_profile_with_own_tables || !frame.module.build_id.is_empty()
    }
}
