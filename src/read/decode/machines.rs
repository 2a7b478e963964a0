//! The machines of a trace. Each has its own ids and clocks.

use super::clocks::{Clocks, OwnClocks};
use crate::encoding::header::{TRACE_CLOCK, WALL_CLOCK};
use crate::encoding::schema::remote_clock_sync::SyncedClocks;
use crate::encoding::schema::{RemoteClockSync, clock_snapshot::Clock};
use crate::vocabulary::hash::{self, KeyMap};

/// The machine of the packets that name none. Its clock is the trace's.
pub const HOST: u32 = 0;

/// An id that the same id on another machine does not equal.
#[inline(always)]
pub fn scoped(machine: u32, id: u64) -> u64 {
    if machine == HOST { id } else { hash::combine(id, machine.into()) }
}

/// The boot clocks of the host and of the client, if a round of a sync has both.
pub fn boot_clocks(round: &SyncedClocks) -> Option<(&Clock, &Clock)> {
    let [host, client] = [&round.host_clocks, &round.client_clocks]
        .map(|side| side.as_ref()?.clocks.iter().find(|it| it.clock_id() == TRACE_CLOCK));
    host.zip(client)
}

#[derive(Default)]
struct Remote {
    clocks: Clocks,
    /// What the host's boot clock is ahead of its own, where the trace states that.
    synced: Option<i64>,
    /// What to add to its times. As in Perfetto, its first event decides that.
    shift: Option<u64>,
}

#[derive(Default)]
pub struct Machines {
    host: Clocks,
    remote: KeyMap<Remote>,
}

impl Machines {
    pub fn clocks(&mut self, machine: u32) -> &mut Clocks {
        match machine {
            HOST => &mut self.host,
            _ => &mut self.remote.entry(machine.into()).or_default().clocks,
        }
    }

    /// Averages over the rounds, in each of which both machines read their clocks.
    pub fn add_sync(&mut self, machine: u32, sync: &RemoteClockSync) {
        let time = |clock: &Clock| i128::from(clock.timestamp());
        let rounds = sync.synced_clocks.iter().filter_map(boot_clocks);
        let rounds: Vec<_> = rounds.map(|(host, client)| (time(host), time(client))).collect();
        // The host reads its clock between two readings of the client, and the other way round.
        let trips =
            rounds.iter().zip(rounds.iter().skip(1)).filter(|(a, b)| b.1 - a.1 < ROUND_NANOS);
        let leads: Vec<_> =
            trips.flat_map(|(a, b)| [a.0 - (a.1 + b.1) / 2, (a.0 + b.0) / 2 - b.1]).collect();
        let remote = self.remote.entry(machine.into()).or_default();
        for clocks in sync.synced_clocks.iter().filter_map(|it| it.client_clocks.as_ref()) {
            remote.clocks.add_snapshot(clocks, &mut OwnClocks::default());
        }
        if let Some(lead) = leads.iter().sum::<i128>().checked_div(leads.len() as i128) {
            (remote.synced, remote.shift) = (Some(lead as i64), None);
        }
    }

    /// See [`Remote::synced`].
    pub fn synced(&self, machine: u32) -> Option<i64> {
        self.remote.get(&machine.into())?.synced
    }

    /// As [`Clocks::read`], but on the host's clock.
    #[inline(always)]
    pub fn read(&mut self, machine: u32, id: u32, time: u64, own: &mut OwnClocks) -> Option<u64> {
        match machine {
            HOST => self.host.read(id, time, own),
            _ => self.read_remote(machine, id, time, own),
        }
    }

    #[inline(never)]
    fn read_remote(
        &mut self,
        machine: u32,
        id: u32,
        time: u64,
        own: &mut OwnClocks,
    ) -> Option<u64> {
        let Remote { clocks, synced, shift } = self.remote.entry(machine.into()).or_default();
        let time = clocks.read(id, time, own)?;
        let through = |id| Some(self.host.offset(id)?.wrapping_sub(clocks.offset(id)?));
        let shift = shift.get_or_insert_with(|| match *synced {
            Some(lead) => through(TRACE_CLOCK).unwrap_or(0).wrapping_add_signed(lead),
            None => through(WALL_CLOCK).unwrap_or(0),
        });
        Some(time.wrapping_add(*shift))
    }
}

/// Readings that are further apart belong to different exchanges.
const ROUND_NANOS: i128 = 30_000_000_000;
