//! What a file that starts late needs of a profile: each thread's state, and the heap.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::profile_packets;
use crate::encoding::scan::{self, Skimmed};
use crate::encoding::schema::GenericKernelTaskStateEvent;
use crate::encoding::schema::field::trace_packet::{
    GENERIC_KERNEL_TASK_STATE_EVENT, PROFILE_PACKET,
};
use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum as State;
use prost::Message;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Of one sequence. Each has its time.
#[derive(Clone, Default)]
pub struct Latest {
    states: BTreeMap<i64, (u64, GenericKernelTaskStateEvent)>,
    heap: Option<(u64, Vec<u8>)>,
    heaps: u64,
}

impl Latest {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty() && self.heap.is_none()
    }

    #[inline(never)]
    pub fn follow(&mut self, time: u64, field: u32, body: &[u8]) {
        if field == PROFILE_PACKET {
            (self.heap, self.heaps) = (Some((time, body.to_vec())), self.heaps + 1);
        } else if field == GENERIC_KERNEL_TASK_STATE_EVENT {
            let event = GenericKernelTaskStateEvent::decode(body).unwrap_or_default();
            match event.state() {
                State::TaskStateDead | State::TaskStateDestroyed => {
                    self.states.remove(&event.tid())
                }
                _ => self.states.insert(event.tid(), (time, event)),
            };
        }
    }

    /// Returns what to give [`renumbered`] for the sequence's later packets in the same file.
    pub fn write(&self, sequence_id: u32, out: &mut Vec<u8>) -> u64 {
        let mut append = |time, field, body: &[u8]| {
            profile_packets::append(out, sequence_id, (time, Some(TRACE_CLOCK)), field, body)
        };
        for (time, event) in self.states.values() {
            let mut time = *time;
            if event.state() == State::TaskStateRunning {
                // Joined to the file before, the thread would start to run twice, which is an error.
                // From v58 on, so are two states of one thread at one time.
                let state = Some(State::TaskStateRunnable.into());
                let runnable = GenericKernelTaskStateEvent { state, ..*event };
                append(time + 1, GENERIC_KERNEL_TASK_STATE_EVENT, &runnable.encode_to_vec());
                time += 2;
            }
            append(time, GENERIC_KERNEL_TASK_STATE_EVENT, &event.encode_to_vec());
        }
        let Some((time, mut body)) = self.heap.clone() else { return 0 };
        profile_packets::lower_heap_index(&mut body, self.heaps - 1);
        append(time, PROFILE_PACKET, &body);
        self.heaps - 1
    }
}

/// Perfetto takes it for a loss unless a file's heap profiles count from zero.
pub fn renumbered(packets: &[u8], heaps_left_out: u64) -> Cow<'_, [u8]> {
    if heaps_left_out == 0 {
        return Cow::Borrowed(packets);
    }
    let (mut rest, mut out) = (packets, Vec::new());
    while let Some((packet, skimmed)) = scan::take_packet(&mut rest, &mut 0) {
        out.extend(packet);
        if let Skimmed::Profile { field: PROFILE_PACKET, .. } = skimmed {
            profile_packets::lower_heap_index(&mut out, heaps_left_out);
        }
    }
    Cow::Owned(out)
}
