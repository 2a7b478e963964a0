//! Changes some fields of a packet, and keeps the others byte for byte.

use super::recording::Renaming;
use crate::encoding::schema::field::*;
use crate::encoding::schema::trace_packet::SequenceFlags::SeqIncrementalStateCleared;
use crate::encoding::wire::Out;
use crate::read::decode::Decoded;
use crate::read::decode::details::Sample;
use crate::read::decode::fields::{Payload::*, take_field};
use crate::read::decode::machines::HOST;
use crate::read::decode::packet::Packet;

/// What changes in one packet, apart from its ids.
#[derive(Default)]
pub struct Changes {
    pub drops_event: bool,
    pub added_time: u64,
    pub extra_samples: Option<[Vec<Sample>; 2]>,
    pub snapshot: Option<Vec<u8>>,
    pub heap_index: Option<u64>,
    /// Whether a sequence's start loses its clear and its defaults. Either would make Perfetto forget
    /// the sequence's heap profiles.
    pub drops_clear: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        matches!(
            self,
            Self {
                drops_event: false,
                added_time: 0,
                extra_samples: None,
                snapshot: None,
                heap_index: None,
                drops_clear: false,
            }
        )
    }
}

/// What a field holds, where that may have to change.
#[derive(Clone, Copy)]
enum Field {
    Time,
    Sequence,
    SequenceFlags,
    Defaults,
    Machine,
    Snapshot,
    Track,
    /// A pid or a tid.
    Id,
    HeapIndex,
    IntegerSample,
    FloatSample,
    Message(Fields),
    /// A message that is what its packet records.
    Event(Fields),
    Process,
}

use Field::*;
type Fields = &'static [(u32, Field)];

const PACKET: Fields = &[
    (trace_packet::TIMESTAMP, Time),
    (trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Sequence),
    (trace_packet::TRACK_EVENT, Event(TRACK_EVENT)),
    (trace_packet::SEQUENCE_FLAGS, SequenceFlags),
    (trace_packet::MACHINE_ID, Machine),
    (trace_packet::CLOCK_SNAPSHOT, Snapshot),
    (trace_packet::TRACK_DESCRIPTOR, Message(DESCRIPTOR)),
    (trace_packet::TRACE_PACKET_DEFAULTS, Defaults),
    (trace_packet::PERF_SAMPLE, Event(&[(perf_sample::PID, Id), (perf_sample::TID, Id)])),
    (
        trace_packet::GENERIC_KERNEL_TASK_STATE_EVENT,
        Event(&[(generic_kernel_task_state_event::TID, Id)]),
    ),
    (trace_packet::PROFILE_PACKET, Event(HEAP_PROFILE)),
    (trace_packet::PROCESS_TREE, Message(PROCESS_TREE)),
];

const TRACK_EVENT: Fields = &[
    (track_event::TRACK_UUID, Track),
    (track_event::EXTRA_COUNTER_TRACK_UUIDS, Track),
    (track_event::EXTRA_DOUBLE_COUNTER_TRACK_UUIDS, Track),
    (track_event::EXTRA_COUNTER_VALUES, IntegerSample),
    (track_event::EXTRA_DOUBLE_COUNTER_VALUES, FloatSample),
];

const PACKET_DEFAULTS: Fields =
    &[(trace_packet_defaults::TRACK_EVENT_DEFAULTS, Message(EVENT_DEFAULTS))];

const EVENT_DEFAULTS: Fields = &[
    (track_event_defaults::TRACK_UUID, Track),
    (track_event_defaults::EXTRA_COUNTER_TRACK_UUIDS, Track),
    (track_event_defaults::EXTRA_DOUBLE_COUNTER_TRACK_UUIDS, Track),
];

const DESCRIPTOR: Fields = &[
    (track_descriptor::UUID, Track),
    (track_descriptor::PARENT_UUID, Track),
    (track_descriptor::PROCESS, Process),
    (
        track_descriptor::THREAD,
        Message(&[(thread_descriptor::PID, Id), (thread_descriptor::TID, Id)]),
    ),
];

const HEAP_PROFILE: Fields = &[
    (profile_packet::INDEX, HeapIndex),
    (profile_packet::PROCESS_DUMPS, Message(&[(process_heap_samples::PID, Id)])),
];

const PROCESS_TREE: Fields = &[
    (process_tree::PROCESSES, Message(&[(process::PID, Id)])),
    (process_tree::THREADS, Message(&[(thread::TID, Id), (thread::TGID, Id)])),
];

pub fn rewrite_packet(
    out: &mut Vec<u8>,
    packet: &Packet<'_>,
    renaming: &Renaming,
    changes: &Changes,
) -> Decoded<()> {
    let nested = out.open(trace::PACKET);
    let samples = changes.extra_samples.as_ref().map(|it| it.each_ref().map(|it| it.iter()));
    let mut rewriter = Rewriter { out, machine: packet.machine, renaming, changes, samples };
    rewriter.copy(packet.bytes, PACKET)?;
    match renaming.machine(packet.machine) {
        HOST => {}
        machine => out.varint_field(trace_packet::MACHINE_ID, machine.into()),
    }
    out.close(nested);
    Ok(())
}

struct Rewriter<'a> {
    out: &'a mut Vec<u8>,
    machine: u32,
    renaming: &'a Renaming,
    changes: &'a Changes,
    samples: Option<[std::slice::Iter<'a, Sample>; 2]>,
}

impl Rewriter<'_> {
    fn copy(&mut self, mut message: &[u8], fields: Fields) -> Decoded<()> {
        let (renaming, changes) = (self.renaming, self.changes);
        while !message.is_empty() {
            let before = message;
            let (number, payload) = take_field(&mut message)?;
            let field = fields.iter().find(|it| it.0 == number).map(|it| it.1);
            let mut sample = |list: usize| Some(self.samples.as_mut()?[list].next()?.value);
            let varint = match (field, payload) {
                (Some(Time), Varint(time)) => Some(time.wrapping_add(changes.added_time)),
                (Some(Sequence), Varint(id)) => renaming.sequences.get(&id).copied(),
                (Some(Track), Varint(uuid)) => Some(renaming.track(self.machine, uuid)),
                (Some(Id), Varint(id)) => Some(id.wrapping_add(renaming.pid_offset)),
                (Some(SequenceFlags), Varint(flags)) if changes.drops_clear => {
                    Some(flags & !(SeqIncrementalStateCleared as u64))
                }
                (Some(HeapIndex), _) => changes.heap_index,
                (Some(IntegerSample), Varint(_)) => sample(0).map(|it| it as i64 as u64),
                (Some(FloatSample), Fixed64(old)) => {
                    let bits = sample(1).map_or(old, f64::to_bits);
                    self.out.fixed64_field(number, bits);
                    continue;
                }
                (Some(Snapshot), Bytes(old)) => {
                    self.out.bytes_field(number, changes.snapshot.as_deref().unwrap_or(old));
                    continue;
                }
                (Some(Machine), _) => continue,
                (Some(Defaults), _) if changes.drops_clear => continue,
                (Some(Defaults), Bytes(inner)) => {
                    self.copy_nested(number, inner, PACKET_DEFAULTS, None)?;
                    continue;
                }
                (Some(Event(_)), _) if changes.drops_event => continue,
                (Some(Message(fields) | Event(fields)), Bytes(inner)) => {
                    self.copy_nested(number, inner, fields, None)?;
                    continue;
                }
                (Some(Process), Bytes(inner)) => {
                    let label =
                        renaming.machine_name.as_deref().filter(|_| renaming.labels_processes);
                    self.copy_nested(number, inner, &[(process_descriptor::PID, Id)], label)?;
                    continue;
                }
                _ => None,
            };
            match varint {
                Some(value) => self.out.varint_field(number, value),
                None => self.out.bytes(&before[..before.len() - message.len()]),
            }
        }
        Ok(())
    }

    /// Only a process can have a label.
    fn copy_nested(
        &mut self,
        number: u32,
        message: &[u8],
        fields: Fields,
        label: Option<&str>,
    ) -> Decoded<()> {
        let nested = self.out.open(number);
        self.copy(message, fields)?;
        if let Some(label) = label {
            self.out.bytes_field(process_descriptor::PROCESS_LABELS, label.as_bytes());
        }
        self.out.close(nested);
        Ok(())
    }
}
