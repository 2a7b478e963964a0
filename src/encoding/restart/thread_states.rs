//! Each thread's last state, which a file that starts late must repeat.

use crate::encoding::profile_packets::{self, PacketTime};
use crate::encoding::schema::GenericKernelTaskStateEvent;
use crate::encoding::schema::field::trace_packet::GENERIC_KERNEL_TASK_STATE_EVENT;
use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum as State;
use prost::Message;
use std::collections::BTreeMap;

/// By tid, each with the time from which it holds.
#[derive(Clone, Default)]
pub struct ThreadStates(BTreeMap<i64, (u64, GenericKernelTaskStateEvent)>);

impl ThreadStates {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn follow(&mut self, time: u64, body: &[u8]) {
        let event = GenericKernelTaskStateEvent::decode(body).unwrap_or_default();
        match event.state() {
            State::TaskStateDead | State::TaskStateDestroyed => self.0.remove(&event.tid()),
            _ => self.0.insert(event.tid(), (time, event)),
        };
    }

    pub fn write(&self, sequence_id: u32, out: &mut Vec<u8>) {
        let mut append = |time: u64, event: &GenericKernelTaskStateEvent| {
            let (time, body) = (PacketTime::Absolute(time), event.encode_to_vec());
            profile_packets::append(out, sequence_id, time, GENERIC_KERNEL_TASK_STATE_EVENT, &body);
        };
        for (time, event) in self.0.values() {
            if event.state() == State::TaskStateRunning {
                // Joined to the file before, the thread would start to run twice, which is an error.
                // From v58 on, so are two states of one thread at one time.
                let state = Some(State::TaskStateRunnable.into());
                append(time + 1, &GenericKernelTaskStateEvent { state, ..*event });
                append(time + 2, event);
            } else {
                append(*time, event);
            }
        }
    }
}
