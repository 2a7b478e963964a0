//! Joins the tracks of a profile that was taken from outside with the program's own.
//!
//! Such a profile knows a process or thread only by its ids. The program gives it another uuid, which
//! Perfetto would take for a second process with the same pid.

use super::recording::{Recording, is_observed};
use crate::read::decode::tracks::Descriptor;
use std::collections::HashMap;

/// The observers must stand after the other recordings, which then describe the joined tracks first.
pub fn join(recordings: &mut [Recording<'_>]) {
    // By boot, pid and tid.
    let mut uuids = HashMap::new();
    for recording in recordings.iter_mut().filter(|it| it.header.is_some()) {
        let Recording { identities, renaming, described_ahead, .. } = recording;
        identities.retain(|identity| {
            let track: &Descriptor = &identity.track;
            let ids = (renaming.boot, track.machine, track.pid(), track.tid());
            if !is_observed(track) {
                uuids.insert(ids, renaming.tracks.get(&track.uuid).copied().unwrap_or(track.uuid));
            } else if let Some(&own) = uuids.get(&ids) {
                renaming.tracks.insert(track.uuid, own);
                described_ahead.insert(track.uuid);
                return false;
            }
            true
        });
    }
}
