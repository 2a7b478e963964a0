//! The packets that open a file, and those that open a sequence.

use super::schema::trace_packet::{Data, SequenceFlags};
use super::schema::{
    BuiltinClock, ClockSnapshot, TracePacket, TracePacketDefaults, TrackEventDefaults,
    clock_snapshot::Clock,
};
use super::tracks::TraceIds;

pub const TRACE_CLOCK: u32 = BuiltinClock::Boottime as u32;
/// The clock of a sequence's events: each timestamp is a step from the one before.
pub const DELTA_CLOCK: u32 = 64;

/// Perfetto guesses a file's format from up to this many bytes, so no user's text may stand there.
const SNIFFED_BYTES: usize = 264;

/// The trace's clock and the wall clock at one moment.
#[derive(Clone, Copy, Debug)]
pub struct WallClock {
    pub time: u64,
    pub unix_nanos: u64,
}

/// The start of a file. The UI takes the time of day from the very first snapshot.
pub fn file_header(ids: &TraceIds, wall: Option<WallClock>) -> Vec<u8> {
    let clocks = match wall {
        Some(WallClock { time, unix_nanos }) => vec![
            reading(TRACE_CLOCK, time),
            reading(BuiltinClock::Realtime as u32, unix_nanos),
            // Without a clock of this sequence, Perfetto would compare the snapshots of joined
            // traces, and reject one that is earlier than the last.
            reading(DELTA_CLOCK + 1, time),
        ],
        None => vec![reading(TRACE_CLOCK, 0), reading(DELTA_CLOCK + 1, 0)],
    };
    let mut out = Vec::new();
    snapshot(ids.sequence_id(0), clocks).append_to(&mut out);
    while out.len() < SNIFFED_BYTES {
        TracePacket::default().append_to(&mut out);
    }
    out
}

/// Forgets what a sequence has interned, and sets its delta clock to zero.
pub fn sequence_start(sequence_id: u32, default_track: Option<u64>) -> TracePacket {
    TracePacket {
        sequence_flags: Some(SequenceFlags::SeqIncrementalStateCleared as u32),
        trace_packet_defaults: Some(TracePacketDefaults {
            timestamp_clock_id: Some(DELTA_CLOCK),
            track_event_defaults: Some(TrackEventDefaults {
                track_uuid: default_track,
                ..Default::default()
            }),
        }),
        ..zero_delta_clock(sequence_id)
    }
}

/// Perfetto rejects a snapshot that is earlier than the last. Always giving zero avoids that,
/// whatever order the events come in, and costs one long first step.
pub fn zero_delta_clock(sequence_id: u32) -> TracePacket {
    let delta = Clock { is_incremental: Some(true), ..reading(DELTA_CLOCK, 0) };
    snapshot(sequence_id, vec![reading(TRACE_CLOCK, 0), delta])
}

pub fn reading(clock_id: u32, timestamp: u64) -> Clock {
    Clock { clock_id: Some(clock_id), timestamp: Some(timestamp), ..Default::default() }
}

fn snapshot(sequence_id: u32, clocks: Vec<Clock>) -> TracePacket {
    let primary_trace_clock = Some(BuiltinClock::Boottime.into());
    TracePacket {
        trusted_packet_sequence_id: Some(sequence_id),
        data: Some(Data::ClockSnapshot(ClockSnapshot { clocks, primary_trace_clock })),
        ..Default::default()
    }
}
