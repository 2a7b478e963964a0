//! Rebuilds the tracks that callers describe.
//!
//! Each event describes its track in full. A thread keeps the tracks that it has used lately, by a hash
//! of that description, so that it seldom allocates.

use crate::abi::send::MAX_TRACK_CHAIN;
use crate::abi::types::{self, Text, track_role};
use crate::os::spare::{Spare, SpareSlot};
use crate::recording::thread;
use crate::vocabulary::hash;
use crate::vocabulary::scale::{Scale, Unit};
use crate::vocabulary::track::{ChildOrder, Role, Track};

const RECENT_TRACKS: usize = 64;

struct Recent([Option<(u64, Track)>; RECENT_TRACKS]);

thread_local!(static RECENT: SpareSlot<Box<Recent>> = const { SpareSlot::new() });

impl Spare for Box<Recent> {
    const SLOT: &'static std::thread::LocalKey<SpareSlot<Self>> = &RECENT;
}

pub fn track(described: &types::Track<'_>) -> Track {
    let hash = chain(described).fold(0, add_to_hash);
    // An allocator's own events could otherwise come back here without end.
    thread::muted(|| {
        let mut recent = Box::<Recent>::take_spare()
            .unwrap_or_else(|| Box::new(Recent([const { None }; RECENT_TRACKS])));
        let track = match &mut recent.0[hash as usize % RECENT_TRACKS] {
            Some((known, track)) if *known == hash => track.clone(),
            place => place.insert((hash, build_chain(described))).1.clone(),
        };
        recent.keep_as_spare();
        track
    })
}

/// The track and its parents. The limit also ends a chain that C has closed to a circle.
fn chain<'a>(track: &'a types::Track<'a>) -> impl Iterator<Item = &'a types::Track<'a>> {
    std::iter::successors(Some(track), |track| track.parent).take(MAX_TRACK_CHAIN)
}

fn add_to_hash(state: u64, track: &types::Track<'_>) -> u64 {
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let numbers = [
        track.id,
        pair(track.role, track.child_order),
        pair(track.pid, track.tid),
        pair(track.has_rank, track.rank as u32),
        pair(track.unit, track.multiplier),
    ];
    let texts = [track.name, track.description, track.unit_name, track.y_axis];
    texts.into_iter().fold(numbers.into_iter().fold(state, hash::mix), |state, text| {
        text.bytes().map_or(hash::mix(state, 0), |bytes| hash::text(state, bytes))
    })
}

#[cold]
fn build_chain(track: &types::Track<'_>) -> Track {
    let parents: Vec<&types::Track<'_>> = chain(track).skip(1).collect();
    build(track, parents.into_iter().rfold(None, |parent, track| Some(build(track, parent))))
}

fn build(track: &types::Track<'_>, parent: Option<Track>) -> Track {
    let owned = |text: Text<'_>| text.lossy().map(String::from);
    let role = match track.role {
        track_role::PROCESS => Role::Process { pid: track.pid },
        track_role::THREAD => Role::Thread { pid: track.pid, tid: track.tid },
        track_role::STATE => Role::State,
        track_role::COUNTER => Role::Counter(Scale {
            unit: match track.unit {
                1 => Some(Unit::Count),
                2 => Some(Unit::Bytes),
                3 => Some(Unit::Nanoseconds),
                _ => None,
            },
            unit_name: owned(track.unit_name),
            multiplier: Some(track.multiplier).filter(|&factor| factor > 1),
            y_axis: owned(track.y_axis),
            is_thread_time: false,
        }),
        _ => Role::Custom,
    };
    Track::with_role(role, owned(track.name).unwrap_or_default()).edit(|own| {
        own.id = track.id;
        own.parent = parent;
        own.rank = (track.has_rank != 0).then_some(track.rank);
        own.description = owned(track.description);
        own.child_order = match track.child_order {
            1 => Some(ChildOrder::ByName),
            2 => Some(ChildOrder::ByFirstEvent),
            3 => Some(ChildOrder::ByRank),
            _ => None,
        };
    })
}
