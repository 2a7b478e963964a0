//! The packets of one sequence of a source, until the recording's drain picks them up.
//!
//! A sequence has either track events, or packets of other kinds with their declarations.

use super::tap::Encoder;
use crate::encoding::event::Event;
use crate::encoding::profile_packets::PacketTime;
use crate::encoding::schema::perf_events::{Counter, Timebase};
use crate::encoding::schema::{PerfSampleDefaults, TracePacket};
use crate::encoding::sequence::Sequence;
use crate::encoding::{TraceIds, header, profile_packets};

/// One sequence of a recording, and the sizes that its output asks for.
#[derive(Clone)]
pub struct Destination {
    pub ids: TraceIds,
    /// No other sequence of the recording has the same.
    pub index: u64,
    /// A piece of packets ends once it has this many bytes.
    pub piece_bytes: usize,
    /// Each file repeats the declarations, so a sequence should start afresh when they pass this size.
    pub declaration_budget: usize,
}

/// Whole packets, in pieces that are no larger than a thread's chunks.
pub struct Outbox {
    pub to: Destination,
    pieces: Vec<Vec<u8>>,
    /// The latest time that was written, from which the next packet's is a step.
    clock: u64,
    /// Since the sequence last started afresh.
    declared_bytes: usize,
    /// Encodes the track events, from the first on.
    events: Option<Sequence>,
}

impl Outbox {
    pub fn new(to: Destination) -> Self {
        Self { to, pieces: Vec::new(), clock: 0, declared_bytes: 0, events: None }
    }

    /// The piece to which the next packet is appended.
    fn piece(&mut self) -> &mut Vec<u8> {
        if self.pieces.last().is_none_or(|it| it.len() >= self.to.piece_bytes) {
            self.pieces.push(Vec::new());
        }
        let last = self.pieces.len() - 1;
        &mut self.pieces[last]
    }

    /// Starts the sequence afresh, which forgets all that it has declared.
    pub fn start(&mut self) {
        self.start_with(None);
    }

    /// As [`start`](Self::start), for samples that each stand for this much running time.
    pub fn start_sampling(&mut self, period_nanos: u64) {
        let counter = Some(Counter::SwCpuClock.into());
        let timebase = Some(Timebase { period: Some(period_nanos), counter });
        self.start_with(Some(PerfSampleDefaults { timebase }));
    }

    fn start_with(&mut self, sampling: Option<PerfSampleDefaults>) {
        self.clock = 0;
        self.declared_bytes = 0;
        let mut start = header::sequence_start(self.to.ids.sequence_id(self.to.index), None);
        start.trace_packet_defaults.get_or_insert_default().perf_sample_defaults = sampling;
        start.append_to(self.piece());
    }

    pub fn declared_bytes(&self) -> usize {
        self.declared_bytes
    }

    /// Writes a packet without a time that later ones depend on. A restart of the sequence repeats it.
    pub fn declare(&mut self, packet: TracePacket) {
        let packet = TracePacket {
            trusted_packet_sequence_id: Some(self.to.ids.sequence_id(self.to.index)),
            ..packet
        };
        self.declared_bytes += prost::Message::encoded_len(&packet);
        packet.append_to(self.piece());
    }

    /// The time may be before the last, which takes a few more bytes.
    pub fn write(&mut self, time: u64, field: u32, body: &[u8]) {
        let timestamp = match time.checked_sub(self.clock) {
            Some(step) => PacketTime::Step(step),
            None => PacketTime::Absolute(time),
        };
        self.clock = self.clock.max(time);
        let id = self.to.ids.sequence_id(self.to.index);
        profile_packets::append(self.piece(), id, timestamp, field, body);
    }

    pub fn waiting_bytes(&self) -> usize {
        self.pieces.iter().map(Vec::len).sum()
    }

    /// Moves the pieces to `all`, each with the index of its sequence.
    pub fn take(&mut self, all: &mut Vec<(u64, Vec<u8>)>) {
        all.extend(self.pieces.drain(..).map(|piece| (self.to.index, piece)));
    }
}

/// Events go on the track `trackevent` unless they name another.
impl Encoder for Outbox {
    fn write_event(&mut self, event: &Event<'_>) -> bool {
        let Destination { ids, index, declaration_budget, .. } = &self.to;
        let new = || Sequence::for_marks(ids.clone(), *index, *declaration_budget);
        let mut sequence = self.events.take().unwrap_or_else(new);
        sequence.append(event, self.piece());
        self.events = Some(sequence);
        true
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        self.piece().extend_from_slice(bytes);
    }
}
