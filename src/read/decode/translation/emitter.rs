//! Writes the packets of a translation: one sequence, with absolute times and no interning.

use crate::encoding::header::{self, TRACE_CLOCK};
use crate::encoding::schema::field::{
    generic_kernel_task_state_event as task_state, process_descriptor, thread_descriptor, trace,
    trace_packet, track_descriptor, track_event,
};
use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum;
use crate::encoding::schema::trace_packet::SequenceFlags;
use crate::encoding::schema::track_event::Type;
use crate::encoding::wire::{Nested, Out};
use crate::read::decode::machines::{HOST, scoped};
use crate::vocabulary::hash::KeySet;
use std::io::{self, Seek, Write};
use tempfile::SpooledTempFile;

/// Far from those that the daemon counts out, and within what every Perfetto takes.
const SEQUENCE: u64 = 0x0FFF_7A5E;
/// A larger translation goes to a temporary file.
const MEMORY_BYTES: usize = 4 << 20;
const BATCH_BYTES: usize = 64 << 10;

/// What a track is, or belongs to.
#[derive(Clone, Copy)]
pub enum Home {
    Process { pid: u32 },
    Thread { pid: u32, tid: u32 },
    SlicesUnder(u64),
    CounterUnder(u64),
    Global,
}

pub struct Emitter {
    /// The machine of the packets that follow.
    pub machine: u32,
    batch: Vec<u8>,
    file: SpooledTempFile,
    /// Their uuids are [`scoped`].
    described: KeySet,
}

impl Emitter {
    pub fn new() -> Self {
        let mut batch = Vec::new();
        header::pad(&mut batch);
        let file = SpooledTempFile::new(MEMORY_BYTES);
        Self { machine: HOST, batch, file, described: KeySet::default() }
    }

    /// Does nothing if the track has been described already.
    pub fn describe(&mut self, uuid: u64, home: Home, name: &str) -> io::Result<()> {
        use track_descriptor::*;
        if !self.described.insert(scoped(self.machine, uuid)) {
            return Ok(());
        }
        let add_name = |out: &mut Vec<u8>, field| {
            if !name.is_empty() {
                out.bytes_field(field, name.as_bytes());
            }
        };
        self.packet(None, trace_packet::TRACK_DESCRIPTOR, |out| {
            out.varint_field(UUID, uuid);
            match home {
                Home::Process { pid } => {
                    let process = out.open(PROCESS);
                    out.varint_field(process_descriptor::PID, pid.into());
                    add_name(out, process_descriptor::PROCESS_NAME);
                    out.close(process);
                }
                Home::Thread { pid, tid } => {
                    let thread = out.open(THREAD);
                    out.varint_field(thread_descriptor::PID, pid.into());
                    out.varint_field(thread_descriptor::TID, tid.into());
                    add_name(out, thread_descriptor::THREAD_NAME);
                    out.close(thread);
                }
                Home::SlicesUnder(parent) | Home::CounterUnder(parent) => {
                    out.varint_field(PARENT_UUID, parent);
                    add_name(out, NAME);
                }
                Home::Global => add_name(out, NAME),
            }
            if let Home::CounterUnder(_) = home {
                out.bytes_field(COUNTER, &[]);
            }
        })
    }

    /// `fields` are the event's other fields, encoded.
    pub fn event(&mut self, time: u64, track: u64, kind: Type, fields: &[u8]) -> io::Result<()> {
        self.packet(Some(time), trace_packet::TRACK_EVENT, |out| {
            if kind != Type::Unspecified {
                out.varint_field(track_event::TYPE, kind as u64);
            }
            out.varint_field(track_event::TRACK_UUID, track);
            out.bytes(fields);
        })
    }

    pub fn state(&mut self, time: u64, tid: u32, state: TaskStateEnum) -> io::Result<()> {
        self.packet(Some(time), trace_packet::GENERIC_KERNEL_TASK_STATE_EVENT, |out| {
            out.varint_field(task_state::TID, tid.into());
            out.varint_field(task_state::STATE, state as u64);
        })
    }

    /// Starts the sequence, or starts it again after some of its events were lost.
    pub fn start_sequence(&mut self, follows_loss: bool) {
        let packet = self.open_packet();
        let flags = SequenceFlags::SeqIncrementalStateCleared as u64;
        self.batch.varint_field(trace_packet::SEQUENCE_FLAGS, flags);
        if follows_loss {
            self.batch.varint_field(trace_packet::PREVIOUS_PACKET_DROPPED, 1);
        }
        self.batch.close(packet);
    }

    /// The whole translation, ready to be read.
    pub fn finish(mut self) -> io::Result<SpooledTempFile> {
        self.file.write_all(&self.batch)?;
        self.file.rewind()?;
        Ok(self.file)
    }

    fn open_packet(&mut self) -> Nested {
        let packet = self.batch.open(trace::PACKET);
        self.batch.varint_field(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, SEQUENCE);
        if self.machine != HOST {
            self.batch.varint_field(trace_packet::MACHINE_ID, self.machine.into());
        }
        packet
    }

    fn packet(
        &mut self,
        time: Option<u64>,
        field: u32,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> io::Result<()> {
        let (packet, out) = (self.open_packet(), &mut self.batch);
        if let Some(time) = time {
            out.varint_field(trace_packet::TIMESTAMP, time);
            out.varint_field(trace_packet::TIMESTAMP_CLOCK_ID, TRACE_CLOCK.into());
        }
        let body = out.open(field);
        write(out);
        out.close(body);
        out.close(packet);
        if out.len() >= BATCH_BYTES {
            self.file.write_all(out)?;
            out.clear();
        }
        Ok(())
    }
}
