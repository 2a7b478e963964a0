//! Thread states and sampled stacks.

use super::Decoded;
use super::fields::{Payload::*, each_field, find_varint, message, text};
use super::machines::scoped;
use super::packet::Packet;
use super::tracks::Descriptor;
use crate::encoding::schema::field::{interned_data, perf_sample, trace_packet};
use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum;
use crate::encoding::schema::{
    Callstack, Frame, GenericKernelTaskStateEvent, InternedString, Mapping,
};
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
    /// Its sequence and its stack's id, for [`Profile::innermost_function`].
    Sample(#[cfg_attr(not(feature = "cli"), expect(dead_code))] (u64, u64)),
}

/// Of one sequence, by id.
#[derive(Default)]
struct Stacks {
    innermost_frames: KeyMap<u64>,
    frames: KeyMap<Frame>,
    functions: KeyMap<String>,
    mappings: KeyMap<Mapping>,
    paths: KeyMap<String>,
}

#[derive(Default)]
pub struct Profile {
    pub finding: Option<Finding>,
    /// The thread of each track that is one, or is under one.
    threads: KeyMap<u64>,
    /// By sequence. `None` unless they are wanted.
    stacks: Option<KeyMap<Stacks>>,
}

impl Profile {
    #[cfg(feature = "cli")]
    pub fn with_stacks() -> Self {
        Self { stacks: Some(KeyMap::default()), ..Self::default() }
    }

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
        let Some(all) = &mut self.stacks else { return Ok(()) };
        if packet.clears_state {
            all.remove(&packet.sequence_key());
        }
        each_field(packet.interned.unwrap_or_default(), |number, payload| {
            let (Bytes(entry), stacks) = (payload, all.entry(packet.sequence_key()).or_default())
            else {
                return Ok(());
            };
            let string =
                || message(entry).map(|it: InternedString| (it.iid(), text(it.str()).into_owned()));
            match number {
                interned_data::FUNCTION_NAMES => stacks.functions.extend([string()?]),
                interned_data::MAPPING_PATHS => stacks.paths.extend([string()?]),
                interned_data::FRAMES => {
                    stacks.frames.extend([message(entry).map(|it: Frame| (it.iid(), it))?])
                }
                interned_data::MAPPINGS => {
                    stacks.mappings.extend([message(entry).map(|it: Mapping| (it.iid(), it))?])
                }
                interned_data::CALLSTACKS => {
                    let stack: Callstack = message(entry)?;
                    stacks
                        .innermost_frames
                        .extend(stack.frame_ids.last().map(|frame| (stack.iid(), *frame)));
                }
                _ => {}
            }
            Ok(())
        })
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
        } else if field == trace_packet::PERF_SAMPLE && self.stacks.is_some() {
            let found = find_varint(body, perf_sample::TID)?
                .zip(find_varint(body, perf_sample::CALLSTACK_IID)?);
            self.finding = found.map(|(tid, stack)| Finding {
                time,
                tid: scoped(packet.machine, tid),
                what: What::Sample((packet.sequence_key(), stack)),
            });
        }
        Ok(())
    }

    /// Its name, or else its file and address.
    #[cfg(feature = "cli")]
    pub fn innermost_function(&self, (sequence, stack): (u64, u64)) -> Option<String> {
        let stacks = self.stacks.as_ref()?.get(&sequence)?;
        let frame = stacks.frames.get(stacks.innermost_frames.get(&stack)?)?;
        stacks
            .functions
            .get(&frame.function_name_id())
            .filter(|name| !name.is_empty())
            .cloned()
            .or_else(|| {
                let path = stacks
                    .paths
                    .get(stacks.mappings.get(&frame.mapping_id())?.path_string_ids.last()?)?;
                Some(format!("{}+{:#x}", path.rsplit('/').next()?, frame.rel_pc()))
            })
    }
}
