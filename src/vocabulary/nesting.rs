//! Which slice an end closes, for all code that follows the begins and ends of a trace.
//!
//! An end names no slice. Perfetto sorts a track's events by time, so an end closes the innermost slice
//! that had begun by then. In the order of a file that is nearly always the last one. It is an earlier
//! one when the end was written late, with an earlier time.
#![cfg(any(feature = "record", feature = "read"))]

use super::limits::MAX_OPEN_SLICES;

/// The index of the slice that an end at `time` closes. `open` is in the order of the begins.
///
/// The search stops at a depth that no trace of ours reaches, so that a damaged one cannot make it slow.
#[inline]
pub fn closed_by<S>(open: &[S], time: u64, start_of: impl Fn(&S) -> u64) -> Option<usize> {
    let mut innermost_first = open.iter().rev().take(MAX_OPEN_SLICES);
    let depth_from_top = innermost_first.position(|slice| start_of(slice) <= time)?;
    Some(open.len() - 1 - depth_from_top)
}

/// Removes the slice that an end at `time` [closes](closed_by).
#[inline]
pub fn close<S>(open: &mut Vec<S>, time: u64, start_of: impl Fn(&S) -> u64) -> Option<S> {
    let index = closed_by(open, time, start_of)?;
    if index + 1 == open.len() { open.pop() } else { Some(open.remove(index)) }
}
