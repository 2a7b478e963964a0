//! Finds which recordings are of one boot of one machine, and lines the boots up by their wall clocks.
//!
//! Each boot becomes a machine in Perfetto, which then converts its times. But Perfetto draws no arrow
//! from one machine to another. So where flows cross, all go on one machine, and we convert the times.

use super::input::{Failure, Placement};
use super::recording::{Recording, machine_id};
use crate::read::decode::machines::HOST;
use crate::read::decode::sequences::Decoder;
use crate::vocabulary::error::Error;
use crate::vocabulary::hash::{self, KeyMap};

/// Traces with no id for their boot are of the same one if they agree this well on when it was.
const SAME_BOOT_NANOS: u64 = 100_000_000;

struct Boot {
    id: Option<i64>,
    /// On the wall clock. `None` for a trace that has none, and is only moved by an offset.
    time: Option<i64>,
    offset: Option<i64>,
    name: String,
    /// Whether the name is from a manifest.
    is_named: bool,
    is_host: bool,
}

impl Boot {
    fn has(&self, recording: &Recording<'_>) -> bool {
        if let Some(name) = recording.placement().machine {
            return self.is_named && self.name == name;
        }
        match (self.id.zip(recording.boot_id), self.time.zip(recording.boot_time)) {
            _ if self.is_named => false,
            (Some((a, b)), _) => a == b,
            (None, times) => times.is_some_and(|(a, b)| a.abs_diff(b) <= SAME_BOOT_NANOS),
        }
    }

    fn corrected_time(&self) -> Option<i64> {
        Some(self.time?.saturating_add(self.offset.unwrap_or(0)))
    }
}

pub fn place(
    recordings: &mut [Recording<'_>],
    offsets: &[(usize, i64)],
    keeps_machines_apart: bool,
    notes: &mut Vec<String>,
) -> Result<(), Failure> {
    let (boots, places) = find_boots(recordings, offsets)?;
    // With the clock of the earliest boot, no time is negative.
    let timed = boots.iter().enumerate().filter_map(|(at, it)| Some((it.corrected_time()?, at)));
    let host = boots.iter().position(|it| it.is_host).or(timed.min().map(|(_, at)| at));
    let host_time = host.and_then(|at| boots[at].corrected_time());
    if places.iter().all(|it| it.or(host) == places[0].or(host)) {
        let reason =
            "an offset needs a trace from another machine or boot, to move this one against";
        return offsets.first().map_or(Ok(()), |&(input, _)| Err(bad_offset(input, reason)));
    }
    for (recording, place) in recordings.iter_mut().zip(places) {
        let Some(at) = place.or(host) else { continue };
        let (boot, renaming) = (&boots[at], &mut recording.renaming);
        renaming.machine_name = Some(boot.name.clone());
        if Some(at) != host {
            let named = boot.is_named.then(|| hash::text(0, boot.name.as_bytes()) as i64);
            let identity = named.or(boot.id).or(boot.time).unwrap_or(at as i64);
            (renaming.boot, renaming.machine) =
                (at + 1, machine_id(hash::combine(identity as u64, 0)));
            let lead =
                boot.corrected_time().zip(host_time).map(|(own, host)| own.saturating_sub(host));
            renaming.lead = lead.or(boot.offset).unwrap_or(0);
        }
    }
    if keeps_machines_apart || boots.iter().any(|it| it.is_named) || !has_crossing_flow(recordings)?
    {
        return Ok(());
    }

    let is_fixed =
        |it: &&Recording<'_>| it.renaming.boot != 0 && (it.has_other_times || it.renaming.lead < 0);
    if let Some(fixed) = recordings.iter().find(is_fixed) {
        notes.push(format!(
            "Perfetto draws no arrows between machines, and {} has data that needs a machine of its own",
            fixed.name()
        ));
        return Ok(());
    }
    for Recording { renaming, .. } in recordings {
        (renaming.machine, renaming.labels_processes) = (HOST, true);
    }
    let note = "Perfetto draws no arrows between machines, so these show as one, with a label on each \
        process: --separate-machines keeps them apart, without those arrows";
    notes.push(note.to_owned());
    Ok(())
}

/// Also returns each recording's boot, which is `None` if nothing tells it.
fn find_boots(
    recordings: &mut [Recording<'_>],
    offsets: &[(usize, i64)],
) -> Result<(Vec<Boot>, Vec<Option<usize>>), Failure> {
    // Those with an id come first, so that the others can join them.
    recordings.sort_by_key(|it| it.boot_id.is_none());
    let (mut boots, mut places) = (Vec::<Boot>::new(), Vec::new());
    for recording in recordings {
        let is_own =
            |it: &&(usize, i64)| recording.pieces.iter().any(|piece| piece.file.index == it.0);
        let offsets: Vec<_> = offsets.iter().filter(is_own).collect();
        let Placement { machine, is_host, .. } = recording.placement();
        if recording.boot_time.is_none() && offsets.is_empty() && machine.is_none() {
            places.push(None);
            continue;
        }
        let at = boots.iter().position(|it| it.has(recording)).unwrap_or_else(|| {
            let name = std::path::Path::new(recording.name()).file_stem().unwrap_or_default();
            boots.push(Boot {
                id: recording.boot_id,
                time: None,
                offset: None,
                is_named: machine.is_some(),
                name: machine.unwrap_or_else(|| name.to_string_lossy().into()),
                is_host: false,
            });
            boots.len() - 1
        });
        boots[at].time = boots[at].time.or(recording.boot_time);
        boots[at].is_host |= is_host;
        for &(input, offset) in offsets {
            if *boots[at].offset.get_or_insert(offset) != offset {
                return Err(bad_offset(input, "its machine has been given another offset already"));
            }
        }
        places.push(Some(at));
    }
    Ok((boots, places))
}

fn bad_offset(input: usize, reason: &str) -> Failure {
    Failure(input, Error::BadSetting(reason.to_owned()))
}

fn has_crossing_flow(recordings: &[Recording<'_>]) -> Result<bool, Failure> {
    let (mut boots, mut crosses) = (KeyMap::default(), false);
    for recording in recordings {
        let boot = recording.renaming.boot;
        for piece in &recording.pieces {
            let mut decoder = Decoder::default();
            piece.file.each_packet(|_, packet| {
                let Some(event) = decoder.decode(packet)? else { return Ok(()) };
                let details = event.details()?;
                for flow in details.flows.iter().chain(&details.ending_flows) {
                    crosses |= *boots.entry(flow.id()).or_insert(boot) != boot;
                }
                Ok(())
            })?;
            if crosses {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
