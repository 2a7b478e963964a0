//! What was allocated under each call stack, from the heap profiles of a trace.

use super::stacks::{StackId, Stacks};
use crate::encoding::schema::ProfilePacket;
use crate::read::decode::Decoded;
use crate::read::decode::fields::message;
use crate::read::decode::machines::scoped;
use crate::read::decode::packet::Packet;
use crate::vocabulary::hash;
use std::collections::HashMap;

/// The latest that a profile has said of one stack in one heap.
#[derive(Default)]
struct Site {
    time: u64,
    /// The sequence's own id for the stack, and the bytes allocated since the profile began. Two of
    /// a sequence's stacks can look the same to us.
    parts: Vec<(u64, u64)>,
}

/// Each profile gives totals, so a later one replaces what an earlier one said.
#[derive(Default)]
pub struct Heaps {
    /// By a hash of the process and the name of its heap, and by stack.
    sites: HashMap<(u64, StackId), Site>,
}

impl Heaps {
    /// Takes the `ProfilePacket` of a packet.
    pub fn add(&mut self, packet: &Packet<'_>, body: &[u8], stacks: &mut Stacks) -> Decoded<()> {
        let profile: ProfilePacket = message(body)?;
        let mut stacks = stacks.resolve_heap(packet.sequence_key(), &profile).into_iter();
        for dump in &profile.process_dumps {
            let heap = hash::text(scoped(packet.machine, dump.pid()), dump.heap_name().as_bytes());
            for (sample, stack) in dump.samples.iter().zip(&mut stacks) {
                let (iid, time) = (sample.callstack_id(), dump.timestamp());
                let site = self.sites.entry((heap, stack)).or_default();
                if time > site.time {
                    *site = Site { time, parts: Vec::with_capacity(1) };
                }
                if time == site.time {
                    site.parts.retain(|(known, _)| *known != iid);
                    site.parts.push((iid, sample.self_allocated()));
                }
            }
        }
        Ok(())
    }

    /// Stacks, each with the bytes allocated under it. A stack can come more than once.
    pub fn allocated(&self) -> impl Iterator<Item = (StackId, u64)> {
        let sites = self.sites.iter();
        sites.flat_map(|(&(_, stack), site)| site.parts.iter().map(move |part| (stack, part.1)))
    }
}
