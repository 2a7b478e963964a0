//! Follows the packets of one sequence, and writes what a reader needs who starts after them.

use super::heap::LastProfile;
use super::thread_states::ThreadStates;
use crate::encoding::scan::{self, Skimmed};
use crate::encoding::schema::TracePacket;
use crate::encoding::schema::field::trace_packet::{
    GENERIC_KERNEL_TASK_STATE_EVENT, PROFILE_PACKET,
};

/// At most what the packet takes that sets the clock.
const CLOCK_STEP_BYTES: usize = 20;

#[derive(Clone, Default)]
pub struct Restart {
    sequence_id: u32,
    /// The packet that last started the sequence afresh, and all that it has declared since.
    declarations: Vec<u8>,
    /// Where the packets so far leave the clock of steps. [`scan::take_packet`] moves it.
    pub clock: u64,
    thread_states: ThreadStates,
    heap: Option<LastProfile>,
}

/// If the packet starts its sequence afresh, which forgets all declarations: the sequence's id.
pub fn started_sequence(packet: &[u8], skimmed: &Skimmed<'_>) -> Option<u32> {
    let Skimmed::Snapshot = skimmed else { return None };
    let start = scan::decode(packet).find(|it| it.sequence_flags.is_some())?;
    Some(start.trusted_packet_sequence_id())
}

impl Restart {
    /// Takes the sequence's next packet. A caller may leave out the track events.
    pub fn follow(&mut self, packet: &[u8], skimmed: &Skimmed<'_>) {
        match *skimmed {
            Skimmed::Declaration => self.declarations.extend(packet),
            Skimmed::Snapshot => {
                if let Some(sequence_id) = started_sequence(packet, skimmed) {
                    self.sequence_id = sequence_id;
                    self.declarations = packet.to_vec();
                }
            }
            Skimmed::Profile { time, field: PROFILE_PACKET, body } => {
                self.heap = Some(LastProfile::new(time, body));
            }
            Skimmed::Profile { time, field: GENERIC_KERNEL_TASK_STATE_EVENT, body } => {
                self.thread_states.follow(time, body);
            }
            Skimmed::Profile { .. } | Skimmed::Event { .. } => {}
        }
    }

    pub fn declarations(&self) -> &[u8] {
        &self.declarations
    }

    /// `None` unless this is a sequence of heap profiles, and has had one.
    pub fn heap(&self) -> Option<&LastProfile> {
        self.heap.as_ref()
    }

    /// Appends the start, the declarations and the clock. The sequence's next packet can follow them.
    pub fn write(&self, out: &mut Vec<u8>) {
        if self.declarations.is_empty() {
            return;
        }
        out.extend(&self.declarations);
        let clock_step = TracePacket {
            timestamp: Some(self.clock),
            trusted_packet_sequence_id: Some(self.sequence_id),
            ..Default::default()
        };
        clock_step.append_to(out);
    }

    /// At most what [`write`](Self::write) appends.
    pub fn bytes(&self) -> usize {
        self.declarations.len() + CLOCK_STEP_BYTES
    }

    /// Whether some of what the sequence has recorded still holds: a thread's state, or the heap.
    pub fn has_lasting_values(&self) -> bool {
        !self.thread_states.is_empty() || self.heap.is_some()
    }

    /// Repeats those values in a new file, after [`write`](Self::write).
    pub fn write_lasting_values(&self, out: &mut Vec<u8>) {
        self.thread_states.write(self.sequence_id, out);
        if let Some(heap) = &self.heap {
            heap.write_as_first(self.sequence_id, out);
        }
    }
}
