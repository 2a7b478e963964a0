//! The packets that open a file, and those that open a sequence.

use super::schema::trace_packet::{Data, SequenceFlags};
use super::schema::{
    BuiltinClock, ClockSnapshot, ProcessTree, SystemInfo, TraceAttributes, TracePacket,
    TracePacketDefaults, TrackEventDefaults, Utsname, clock_snapshot::Clock, process_tree,
    trace_attributes::Attribute,
};
use super::tracks::TraceIds;

pub const TRACE_CLOCK: u32 = BuiltinClock::Boottime as u32;
pub const WALL_CLOCK: u32 = BuiltinClock::Realtime as u32;
/// The clock of a sequence's events: each timestamp is a step from the one before.
pub const DELTA_CLOCK: u32 = 64;
/// Without a clock of its own sequence in a file's first snapshot, Perfetto would compare those of
/// joined traces, and reject one that is earlier than the last.
pub const HEADER_CLOCK: u32 = DELTA_CLOCK + 1;
/// The attribute that is equal for the traces of one boot of one machine.
pub const BOOT_ID_KEY: &str = "trackevent.boot";
/// The attribute that says how one file came to be, and so whether it is evidence.
#[cfg_attr(not(feature = "record"), allow(dead_code))]
pub const KEEP_KEY: &str = "trackevent.keep";
/// The attribute that is equal for the files of a recording and of its forked children.
#[cfg_attr(not(feature = "record"), allow(dead_code))]
pub const RUN_KEY: &str = "trackevent.run";

/// Perfetto guesses a file's format from up to this many bytes, so no user's text may stand there.
const SNIFFED_BYTES: usize = 264;

/// The trace's clock and the wall clock at one moment.
#[derive(Clone, Copy, Debug)]
pub struct WallClock {
    pub time: u64,
    pub unix_nanos: u64,
}

/// The machine that writes a trace. It has no name here, since nobody has asked to record that.
pub struct Machine<'a> {
    pub boot_id: u64,
    pub system: &'a str,
    pub kernel_release: &'a str,
    pub architecture: &'a str,
}

/// The start of a file. The UI takes the time of day from the very first snapshot.
pub fn file_header(ids: &TraceIds, wall: Option<WallClock>) -> Vec<u8> {
    header_on(None, ids, wall)
}

/// As [`file_header`], for a trace that is tied to a machine.
pub fn header_on(machine: Option<Machine<'_>>, ids: &TraceIds, wall: Option<WallClock>) -> Vec<u8> {
    let clocks = match wall {
        Some(WallClock { time, unix_nanos }) => vec![
            reading(TRACE_CLOCK, time),
            reading(WALL_CLOCK, unix_nanos),
            reading(HEADER_CLOCK, time),
        ],
        None => vec![reading(TRACE_CLOCK, 0), reading(HEADER_CLOCK, 0)],
    };
    let mut out = Vec::new();
    snapshot(ids.sequence_id(0), clocks).append_to(&mut out);
    if let Some(Machine { boot_id, system, kernel_release, architecture }) = machine {
        let boot =
            Attribute { key: Some(BOOT_ID_KEY.to_owned()), long_value: Some(boot_id as i64) };
        append(&mut out, Data::TraceAttributes(TraceAttributes { attribute: vec![boot] }));
        let [sysname, release, machine] =
            [system, kernel_release, architecture].map(|it| Some(it.to_owned()));
        let utsname = Some(Utsname { sysname, release, machine });
        append(&mut out, Data::SystemInfo(SystemInfo { utsname, machine_name: None }));
    }
    pad(&mut out);
    out
}

/// Fills the start of a file with empty packets, so that any text can follow.
pub fn pad(header: &mut Vec<u8>) {
    while header.len() < SNIFFED_BYTES {
        TracePacket::default().append_to(header);
    }
}

/// Perfetto names the process after the first word, whatever its track says.
#[cfg_attr(not(feature = "record"), expect(dead_code))]
pub fn append_command_line(
    header: &mut Vec<u8>,
    pid: u32,
    parent: Option<u32>,
    cmdline: Vec<String>,
) {
    let process =
        process_tree::Process { pid: Some(pid as i32), ppid: parent.map(|it| it as i32), cmdline };
    append(
        header,
        Data::ProcessTree(ProcessTree { processes: vec![process], threads: Vec::new() }),
    );
}

fn append(out: &mut Vec<u8>, data: Data) {
    TracePacket { data: Some(data), ..Default::default() }.append_to(out);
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
            perf_sample_defaults: None,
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
