//! Ties a new trace to this process and this moment.

use crate::clock::offsets;
use crate::encoding::header::{self, WallClock};
use crate::encoding::{Process, TraceIds};
use crate::os;
use crate::vocabulary::hash;
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::track::Track;
use std::time::UNIX_EPOCH;

/// The ids of a trace that no other shares, and the bytes that open its file.
pub fn new_trace(label: &ProcessLabel) -> (TraceIds, Vec<u8>) {
    let (pid, is_named) = (os::process_id(), label.name.is_some());
    let track = Track::process(pid, label.name.clone().unwrap_or_else(os::process_name))
        .edit(|track| track.rank = label.rank);
    let process = Process {
        pid,
        track,
        identity: os::identity::process_identity(),
        is_named,
        id_offset: label.id_offset,
    };
    let ids = TraceIds::new(os::random(), Some(process));
    let wall = os::wall_time().and_then(|now| {
        let unix_nanos = now.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64;
        Some(WallClock { time: offsets::from_system_time(now) as u64, unix_nanos })
    });
    let known = os::machine::machine();
    let machine = known.as_ref().map(|it| header::Machine {
        boot_id: hash::text(0, it.boot.as_bytes()),
        system: "Linux",
        kernel_release: &it.kernel_release,
        architecture: std::env::consts::ARCH,
    });
    let header = header::header_on(machine, &ids, wall);
    (ids, header)
}

/// Adds this process's parent and command line to a header.
#[cfg(feature = "record")]
pub fn add_command_line(header: &mut Vec<u8>, name: Option<String>) {
    /// Every rotated file and every dump repeats the header.
    const MAX_BYTES: usize = 4 << 10;
    let (mut words, mut bytes) = (vec![name.unwrap_or_else(os::process_name)], 0);
    for argument in std::env::args_os().skip(1) {
        bytes += argument.len() + 1;
        if bytes > MAX_BYTES {
            words.push(crate::encoding::marks::TOO_LARGE.to_owned());
            break;
        }
        words.push(argument.to_string_lossy().into_owned());
    }
    #[cfg(unix)]
    let parent = Some(std::os::unix::process::parent_id());
    #[cfg(not(unix))]
    let parent = None;
    header::append_command_line(header, os::process_id(), parent, words);
}
