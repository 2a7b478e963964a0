//! The packets that tell Perfetto how the clocks and machines of a merged trace relate.

use crate::encoding::header::{TRACE_CLOCK, reading};
use crate::encoding::schema::remote_clock_sync::SyncedClocks;
use crate::encoding::schema::trace_packet::Data;
use crate::encoding::schema::{
    ClockSnapshot, RemoteClockSync, SystemInfo, TracePacket, clock_snapshot,
};
use crate::read::decode::clocks::SEQUENCE_CLOCKS;
use crate::read::decode::machines::HOST;
use prost::Message;

/// The last of the ids that belong to a sequence.
const SPARE_CLOCK: u32 = SEQUENCE_CLOCKS.end - 1;

/// The snapshot with its boot clock moved by `shift`, or `None` if it can stay as it is.
pub fn adapt(mut snapshot: ClockSnapshot, sequence: u32, shift: u64) -> Option<Vec<u8>> {
    let boot = snapshot.clocks.iter_mut().find(|it| it.clock_id() == TRACE_CLOCK)?;
    boot.timestamp = Some(boot.timestamp().wrapping_add(shift));
    // Perfetto rejects a snapshot that is earlier than the last one with the same clocks, which may
    // now be another input's. A clock of its own sequence sets it apart from those.
    let spare = clock_snapshot::Clock { clock_id: Some(SPARE_CLOCK), ..*boot };
    let is_apart =
        sequence == 0 || snapshot.clocks.iter().any(|it| SEQUENCE_CLOCKS.contains(&it.clock_id()));
    snapshot.clocks.extend((!is_apart).then_some(spare));
    (!is_apart || shift != 0).then(|| snapshot.encode_to_vec())
}

/// Says that the host's boot clock is ahead of the machine's by `lead`.
pub fn append_sync(out: &mut Vec<u8>, machine: u32, lead: i64) {
    // Perfetto ignores a reading of zero, and needs two rounds.
    let client = lead.min(0).unsigned_abs() + 1;
    let boot = |time| {
        Some(ClockSnapshot { clocks: vec![reading(TRACE_CLOCK, time)], ..Default::default() })
    };
    let round = SyncedClocks {
        client_clocks: boot(client),
        host_clocks: boot(client.wrapping_add_signed(lead)),
    };
    append(out, machine, Data::RemoteClockSync(RemoteClockSync { synced_clocks: vec![round; 2] }));
}

/// In place of `sync`. What that says of the machine's own clocks still holds.
pub fn append_moved_sync(out: &mut Vec<u8>, sync: RemoteClockSync, machine: u32, lead: i64) {
    append_sync(out, machine, lead);
    let own = sync.synced_clocks.into_iter().filter_map(|it| it.client_clocks);
    own.filter(|it| it.clocks.len() > 1)
        .for_each(|it| append(out, machine, Data::ClockSnapshot(it)));
}

pub fn append_name(out: &mut Vec<u8>, machine: u32, name: &str) {
    append(
        out,
        machine,
        Data::SystemInfo(SystemInfo { machine_name: Some(name.to_owned()), utsname: None }),
    );
}

fn append(out: &mut Vec<u8>, machine: u32, data: Data) {
    let machine_id = Some(machine).filter(|&it| it != HOST);
    TracePacket { data: Some(data), machine_id, ..Default::default() }.append_to(out);
}
