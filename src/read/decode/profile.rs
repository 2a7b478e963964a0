//! Thread states, and the thread that each track belongs to.

use super::Decoded;
use super::fields::message;
use super::machines::scoped;
use super::packet::Packet;
use super::tracks::Descriptor;
use crate::encoding::schema::GenericKernelTaskStateEvent;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum;
use crate::vocabulary::hash::KeyMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    Sleeping,
    Preempted,
    Gone,
}

/// What the last packet said of one thread.
pub struct Finding {
    pub time: u64,
    /// It is [`scoped`] to its machine.
    pub tid: u64,
    pub what: What,
}

pub enum What {
    State(ThreadState),
}

#[derive(Default)]
pub struct Profile {
    pub finding: Option<Finding>,
    /// The thread of each track that is one, or is under one.
    threads: KeyMap<u64>,
}

impl Profile {
    #[inline]
    pub fn thread_of(&self, track: u64) -> Option<u64> {
        self.threads.get(&track).copied()
    }

    /// Takes what a packet declares.
    #[inline(never)]
    pub(super) fn follow(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        if let Some(track) = packet.descriptor.map(Descriptor::parse).transpose()? {
            let own = track.tid().map(|tid| scoped(track.machine, tid));
            let tid = own.or_else(|| self.thread_of(track.parent()?));
            self.threads.extend(tid.map(|tid| (track.uuid, tid)));
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn take(&mut self, packet: &Packet<'_>, time: Option<u64>) -> Decoded<()> {
        let Some(((field, body), time)) = packet.profile.zip(time) else { return Ok(()) };
        if field == trace_packet::GENERIC_KERNEL_TASK_STATE_EVENT {
            let event: GenericKernelTaskStateEvent = message(body)?;
            let state = match event.state() {
                TaskStateEnum::TaskStateRunning => ThreadState::Running,
                TaskStateEnum::TaskStateRunnable => ThreadState::Preempted,
                TaskStateEnum::TaskStateInterruptibleSleep
                | TaskStateEnum::TaskStateUninterruptibleSleep => ThreadState::Sleeping,
                _ => ThreadState::Gone,
            };
            self.finding = Some(Finding {
                time,
                tid: scoped(packet.machine, event.tid() as u64),
                what: What::State(state),
            });
        }
        Ok(())
    }
}
