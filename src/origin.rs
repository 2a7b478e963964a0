//! Ties a new trace to this process and this moment.

use crate::clock::offsets;
use crate::encoding::header::{self, WallClock};
use crate::encoding::{Process, TraceIds};
use crate::os;
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::track::Track;
use std::time::UNIX_EPOCH;

/// The ids of a trace that no other shares, and the bytes that open its file.
pub fn new_trace(label: &ProcessLabel) -> (TraceIds, Vec<u8>) {
    let (pid, is_named) = (os::process_id(), label.name.is_some());
    let track = Track::process(pid, label.name.clone().unwrap_or_else(os::process_name))
        .edit(|track| track.rank = label.rank);
    let process = Process { pid, track, identity: os::identity::process_identity(), is_named };
    let ids = TraceIds::new(os::random(), Some(process));
    let wall = os::wall_time().and_then(|now| {
        let unix_nanos = now.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64;
        Some(WallClock { time: offsets::from_system_time(now) as u64, unix_nanos })
    });
    let header = header::file_header(&ids, wall);
    (ids, header)
}
