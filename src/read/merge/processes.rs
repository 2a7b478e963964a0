//! Makes Perfetto show processes that share a pid as the different ones that they are.
//!
//! It takes a new uuid for a known pid to mean that the pid was reused, and gives each thread and
//! each name to the latest process. So such processes are described one after another, with their
//! threads, before any event. A profile names threads by tid alone, so there the ids have to change.

use super::input::Failure;
use super::recording::Recording;
use super::rewrite::{Changes, rewrite_packet};
use crate::encoding::header;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::wire::Out;
use crate::read::decode::Decoded;
use crate::read::decode::machines::HOST;
use crate::read::decode::packet::Packet;
use crate::read::decode::tracks::Descriptor;
use crate::vocabulary::error::Error;
use std::collections::{HashMap, HashSet};

/// Above any pid of Linux, and round, so that the true id can still be read in the last digits.
const PID_STEP: u64 = 10_000_000;

/// Returns the packets that must open the merged trace.
pub fn keep_apart(
    recordings: &mut [Recording<'_>],
    notes: &mut Vec<String>,
) -> Result<Vec<u8>, Failure> {
    renumber_profiled(recordings, notes);
    let (mut uuids, mut shared) = (HashMap::new(), HashSet::new());
    for recording in &*recordings {
        for track in recording.identities.iter().map(|it| &it.track) {
            let (pid, uuid) =
                (merged_pid(recording, track), recording.renaming.merged_track(track.uuid));
            if *uuids.entry((pid, track.tid())).or_insert(uuid) != uuid {
                shared.insert(pid);
            }
        }
    }
    if shared.is_empty() {
        recordings.iter_mut().for_each(|it| it.command_line = None);
        return Ok(Vec::new());
    }

    // The traces of one process stand together, since its threads must directly follow it.
    let mut first_trace = HashMap::new();
    let mut order: Vec<_> = (0..recordings.len()).collect();
    order.sort_by_cached_key(|&at| {
        let process =
            recordings[at].writer().map(|it| recordings[at].renaming.merged_track(it.uuid));
        process.map_or(at, |uuid| *first_trace.entry(uuid).or_insert(at))
    });
    let mut opening = Vec::new();
    header::pad(&mut opening);
    for at in order {
        let recording = &mut recordings[at];
        describe_ahead(recording, &shared, &mut opening).map_err(|cause| {
            Failure(recording.pieces[0].file.index, Error::BadTrace { cause, offset: 0 })
        })?;
    }
    Ok(opening)
}

/// With its machine.
fn merged_pid(recording: &Recording<'_>, track: &Descriptor) -> (u32, u64) {
    let renaming = &recording.renaming;
    (renaming.machine(track.machine), u64::from(track.pid().unwrap_or(0)) + renaming.pid_offset)
}

fn describe_ahead(
    recording: &mut Recording<'_>,
    shared: &HashSet<(u32, u64)>,
    out: &mut Vec<u8>,
) -> Decoded<()> {
    let mut write = |packet: &[u8]| {
        rewrite_packet(out, &Packet::parse(packet)?, &recording.renaming, &Changes::default())
    };
    let (is_shared, mut ahead) =
        (|track| shared.contains(&merged_pid(recording, track)), Vec::new());
    for identity in recording.identities.iter().filter(|it| is_shared(&it.track)) {
        let mut packet = Vec::new();
        packet.bytes_field(trace_packet::TRACK_DESCRIPTOR, &identity.bytes);
        if identity.track.machine != HOST {
            packet.varint_field(trace_packet::MACHINE_ID, identity.track.machine.into());
        }
        write(&packet)?;
        // Another producer's descriptor may also say which thread its sequence belongs to.
        ahead.extend(recording.header.map(|_| identity.track.uuid));
    }
    if recording.writer().is_some_and(is_shared) {
        recording.command_line.as_deref().map(write).transpose()?;
    } else {
        recording.command_line = None;
    }
    recording.described_ahead.extend(ahead);
    Ok(())
}

fn renumber_profiled(recordings: &mut [Recording<'_>], notes: &mut Vec<String>) {
    // By machine and tid: the process that has it, and whether that has a profile.
    let (mut holders, mut offsets) = (HashMap::new(), HashMap::new());
    let mut free = (PID_STEP..i32::MAX as u64 - PID_STEP).step_by(PID_STEP as usize);
    let process_of = |it: &Recording<'_>| Some(it.renaming.merged_track(it.writer()?.uuid));
    for recording in &*recordings {
        let Some(process) = process_of(recording) else { continue };
        let ids = recording
            .identities
            .iter()
            .filter_map(|it| it.track.tid().or(it.track.pid().map(u64::from)));
        let mut clashes = false;
        for id in ids {
            let holder =
                holders.entry((recording.renaming.machine, id)).or_insert((process, false));
            holder.1 |= holder.0 == process && recording.has_profile;
            clashes |= holder.0 != process && (holder.1 || recording.has_profile);
        }
        if clashes && !offsets.contains_key(&process) {
            let (name, offset) = (recording.name(), free.next());
            offsets.insert(process, offset.unwrap_or(0));
            notes.push(match offset {
                Some(offset) => format!(
                    "{name} has {offset} added to its pid and tids, which another process has too"
                ),
                None => {
                    format!("{name} has the ids of another process, so their profiles are mixed")
                }
            });
        }
    }
    for recording in recordings {
        let offset = process_of(recording).and_then(|it| offsets.get(&it));
        recording.renaming.pid_offset = offset.copied().unwrap_or(0);
    }
}
