//! One part's packets, until the recording's drain picks them up.

use crate::encoding::event::Event;
use crate::encoding::schema::TracePacket;
use crate::encoding::sequence::Sequence;
use crate::encoding::{TraceIds, header, profile_packets};
use crate::vocabulary::track::Track;

/// What a part needs to know of its recording.
#[derive(Clone)]
pub struct Destination {
    pub ids: TraceIds,
    /// No other sequence of the recording has the same.
    pub index: u64,
    pub piece_bytes: usize,
    pub declaration_budget: usize,
}

/// Whole packets, in pieces that are no larger than a thread's chunks.
pub struct Outbox {
    pub to: Destination,
    pieces: Vec<Vec<u8>>,
    clock: u64,
    declared_bytes: usize,
}

impl Outbox {
    pub fn new(to: Destination) -> Self {
        Self { to, pieces: Vec::new(), clock: 0, declared_bytes: 0 }
    }

    fn piece(&mut self) -> &mut Vec<u8> {
        if self.pieces.last().is_none_or(|it| it.len() >= self.to.piece_bytes) {
            self.pieces.push(Vec::new());
        }
        let last = self.pieces.len() - 1;
        &mut self.pieces[last]
    }

    /// Starts the sequence afresh, which forgets all that it has declared.
    pub fn start(&mut self) {
        (self.clock, self.declared_bytes) = (0, 0);
        header::sequence_start(self.to.ids.sequence_id(self.to.index), None)
            .append_to(self.piece());
    }

    pub fn declared_bytes(&self) -> usize {
        self.declared_bytes
    }

    pub fn declare(&mut self, packet: TracePacket) {
        let packet = TracePacket {
            trusted_packet_sequence_id: Some(self.to.ids.sequence_id(self.to.index)),
            ..packet
        };
        self.declared_bytes += prost::Message::encoded_len(&packet);
        packet.append_to(self.piece());
    }

    /// A time before the last becomes the last.
    pub fn write(&mut self, time: u64, field: u32, body: &[u8]) {
        let (step, id) = (time.saturating_sub(self.clock), self.to.ids.sequence_id(self.to.index));
        self.clock += step;
        profile_packets::append(self.piece(), id, (step, None), field, body);
    }

    /// For a part that writes track events, and nothing else.
    pub fn sequence(&self, default_track: Track) -> Sequence {
        let mut sequence =
            Sequence::new(self.to.ids.clone(), self.to.index, self.to.declaration_budget);
        sequence.set_default_track(default_track);
        sequence
    }

    pub fn write_event(&mut self, sequence: &mut Sequence, event: &Event<'_>) {
        sequence.append(event, self.piece());
    }

    pub fn waiting_bytes(&self) -> usize {
        self.pieces.iter().map(Vec::len).sum()
    }

    /// Moves the pieces to `all`, each with the index of its sequence.
    pub fn take(&mut self, all: &mut Vec<(u64, Vec<u8>)>) {
        all.extend(self.pieces.drain(..).map(|piece| (self.to.index, piece)));
    }
}
