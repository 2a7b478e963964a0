//! Gives new ids to the sequences and tracks that an earlier recording has used for something else.

use super::recording::{Recording, Span, TrackFacts, has_identity};
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use crate::vocabulary::limits::MAX_READ_DEPTH;
use std::collections::HashMap;
use std::sync::Arc;

/// The recordings of one machine must stand together.
pub fn rename(recordings: &mut [Recording<'_>]) {
    let (mut sequences, mut salt) = (KeySet::default(), 0);
    // The uuid of a process with an identity is the same in all its traces, and in no other.
    let ours = recordings.iter().filter(|it| it.header.is_some()).flat_map(|it| &it.identities);
    let certain =
        ours.map(|it| &it.track).filter(|it| has_identity(it)).map(|it| it.uuid).collect();
    for machine in recordings.chunk_by_mut(|a, b| a.renaming.machine == b.renaming.machine) {
        let (mut used, count) = (UsedTracks::default(), machine.len());
        for (at, recording) in machine.iter_mut().enumerate() {
            salt += 1;
            rename_sequences(recording, &mut sequences, salt);
            used.rename(recording, &certain, salt);
            if at + 1 < count {
                used.add(recording);
            }
        }
    }
}

fn rename_sequences(recording: &mut Recording<'_>, used: &mut KeySet, salt: u64) {
    let Recording { sequences, renaming, .. } = recording;
    for &id in sequences.iter().filter(|&&id| id != 0) {
        let candidates = (0..).map(|step| hash::combine(id, salt).wrapping_add(step) % (1 << 28));
        let is_free = |new: &u64| *new == id || *new != 0 && !sequences.contains(new);
        let mut free = std::iter::once(id).chain(candidates).filter(is_free);
        let new = free.find(|&new| used.insert(new)).unwrap_or(id);
        renaming.sequences.extend((new != id).then_some((id, new)));
    }
}

/// What a trace of the first release tells of the process that wrote it.
struct Life {
    uuid: u64,
    name: Option<Arc<str>>,
    /// From the start of its recording. It is empty if no thread has a slice, as is usual for a
    /// writer that runs beside a recording.
    span: Span,
}

impl Life {
    fn of(recording: &Recording<'_>) -> Option<Self> {
        let process = recording.writer().filter(|it| !has_identity(it))?;
        let threads = recording.identities.iter().filter(|it| it.track.tid().is_some());
        let mut facts = threads.filter_map(|it| recording.tracks.get(&it.track.uuid));
        let span = match facts.any(|it| it.parent == process.uuid && !it.span.is_empty()) {
            true => Span { first: recording.header?.started?, ..recording.span },
            false => Span::default(),
        };
        Some(Self { uuid: process.uuid, name: process.name.clone(), span })
    }

    /// Such a process could run only one recording at a time.
    fn is_other_than(&self, other: &Self) -> bool {
        self.uuid == other.uuid && (self.name != other.name || self.span.overlaps(other.span))
    }
}

/// The tracks of one machine's recordings so far.
#[derive(Default)]
struct UsedTracks {
    by_boot: HashMap<usize, KeyMap<TrackFacts>>,
    lives: Vec<Life>,
}

impl UsedTracks {
    fn rename(&self, recording: &mut Recording<'_>, certain: &KeySet, salt: u64) {
        let life =
            Life::of(recording).filter(|it| self.lives.iter().any(|other| it.is_other_than(other)));
        let Recording { tracks, renaming, .. } = recording;
        let is_another = |uuid: u64| {
            let Some(own) = tracks.get(&uuid) else { return false };
            let mut used =
                self.by_boot.iter().filter_map(|(&boot, all)| Some((boot, all.get(&uuid)?)));
            life.as_ref().is_some_and(|it| it.uuid == uuid)
                || used.any(|(boot, used)| boot != renaming.boot || used.shape != own.shape)
        };
        // Slices from two traces would take each other's ends, unless one thread made them all.
        let would_mix = |uuid: u64, own: &TrackFacts| {
            let used = self.by_boot.get(&renaming.boot).and_then(|all| all.get(&uuid));
            used.is_some_and(|used| used.span.overlaps(own.span)) && !certain.contains(&uuid)
        };
        let mut fresh = KeyMap::default();
        for &uuid in tracks.keys().filter(|&&uuid| uuid != 0) {
            // A track whose ancestor is another track is another track too.
            let parent = |uuid: &u64| Some(tracks.get(uuid)?.parent).filter(|&it| it != 0);
            let mut chain = std::iter::successors(Some(uuid), parent).take(MAX_READ_DEPTH as usize);
            let is_used = self.by_boot.values().any(|all| all.contains_key(&uuid));
            if is_used
                && chain.any(|it| {
                    is_another(it) || tracks.get(&it).is_some_and(|own| would_mix(it, own))
                })
            {
                fresh.insert(uuid, hash::combine(uuid, salt));
            }
        }
        renaming.tracks = fresh;
    }

    fn add(&mut self, recording: &mut Recording<'_>) {
        let renamed = &recording.renaming.tracks;
        self.lives.extend(Life::of(recording).filter(|it| !renamed.contains_key(&it.uuid)));
        let mut tracks = std::mem::take(&mut recording.tracks);
        tracks.retain(|uuid, _| !renamed.contains_key(uuid));
        let used = self.by_boot.entry(recording.renaming.boot).or_default();
        if used.len() < tracks.len() {
            std::mem::swap(used, &mut tracks);
        }
        for (uuid, facts) in tracks {
            used.entry(uuid).or_insert(facts).span.join(facts.span);
        }
    }
}
