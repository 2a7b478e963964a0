//! The packets that tell Perfetto how the clocks and machines of a merged trace relate.

use crate::encoding::header::{TRACE_CLOCK, reading};
use crate::encoding::schema::remote_clock_sync::SyncedClocks;
use crate::encoding::schema::trace_packet::Data;
use crate::encoding::schema::{
    ClockSnapshot, RemoteClockSync, SystemInfo, TracePacket, clock_snapshot,
};
use crate::read::decode::clocks::SEQUENCE_CLOCKS;
use crate::read::decode::machines::{HOST, boot_clocks};
use prost::Message;
use std::collections::HashMap;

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

/// The packets that tie the boot clocks of the other machines to the host's.
///
/// From v58 on, Perfetto rejects one whose readings are earlier than the last for its machine.
#[derive(Default)]
pub struct Syncs {
    last: HashMap<u32, Readings>,
}

#[derive(Clone, Copy)]
struct Readings {
    client: u64,
    host: u64,
}

impl Syncs {
    fn last(&mut self, machine: u32) -> &mut Readings {
        // Perfetto ignores a reading of zero.
        self.last.entry(machine).or_insert(Readings { client: 1, host: 1 })
    }

    /// Says that the host's boot clock is ahead of the machine's by `lead`.
    pub fn append(&mut self, out: &mut Vec<u8>, machine: u32, lead: i64) {
        let last = self.last(machine);
        let client = last.client.max(last.host.saturating_add_signed(lead.saturating_neg()));
        *last = Readings { client, host: client.wrapping_add_signed(lead) };
        let boot = |time| {
            Some(ClockSnapshot { clocks: vec![reading(TRACE_CLOCK, time)], ..Default::default() })
        };
        // Perfetto needs two rounds.
        let round = SyncedClocks { client_clocks: boot(client), host_clocks: boot(last.host) };
        let sync = RemoteClockSync { synced_clocks: vec![round; 2] };
        append(out, machine, Data::RemoteClockSync(sync));

        // From v58 on, a snapshot makes its machine's clock that of the whole trace, even after the
        // host's times have been converted. Once a time of that machine has been converted, it does not.
        TracePacket {
            timestamp: Some(client),
            timestamp_clock_id: Some(TRACE_CLOCK),
            machine_id: Some(machine),
            ..Default::default()
        }
        .append_to(out);
    }

    /// Returns whether an input's own `sync` can come next as it is. If so, it counts as the last.
    pub fn keep(&mut self, machine: u32, sync: &RemoteClockSync) -> bool {
        let mut rounds = sync.synced_clocks.iter().rev().filter_map(boot_clocks);
        let times = rounds.find_map(|(host, client)| host.timestamp.zip(client.timestamp));
        let Some((host, client)) = times else { return true };
        let last = self.last(machine);
        let follows = client >= last.client && host >= last.host;
        if follows {
            *last = Readings { client, host };
        }
        follows
    }

    /// Appends one in place of `sync`. What that says of the machine's own clocks still holds.
    pub fn replace(&mut self, out: &mut Vec<u8>, sync: RemoteClockSync, machine: u32, lead: i64) {
        self.append(out, machine, lead);
        let own = sync.synced_clocks.into_iter().filter_map(|it| it.client_clocks);
        own.filter(|it| it.clocks.len() > 1)
            .for_each(|it| append(out, machine, Data::ClockSnapshot(it)));
    }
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
