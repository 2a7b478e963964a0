//! Ties a new trace to this process and this moment.

use crate::clock::offsets;
use crate::encoding::header::{self, WallClock};
use crate::encoding::{Process, TraceIds};
use crate::os;
use crate::vocabulary::track::Track;
use std::time::{SystemTime, UNIX_EPOCH};

/// The ids of a trace that no other shares, and the bytes that open its file.
pub fn new_trace() -> (TraceIds, Vec<u8>) {
    let process = Process { pid: std::process::id(), track: Track::current_process() };
    let ids = TraceIds::new(os::random(), Some(process));
    let now = SystemTime::now();
    let wall = now.duration_since(UNIX_EPOCH).ok().map(|since| WallClock {
        time: offsets::from_system_time(now) as u64,
        unix_nanos: since.as_nanos() as u64,
    });
    let header = header::file_header(&ids, wall);
    (ids, header)
}
