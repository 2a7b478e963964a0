//! Gathers the names, annotations, thread states and samples of the slices that were found.

use super::find::Found;
use crate::encoding::marks;
use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::profile::{Finding, Profile, ThreadState, What};
use crate::read::decode::sequences::Decoder;
use crate::read::decode::tracks::Tracks;
use crate::read::event::{Entries, TrackInfo};
use crate::read::source::Packets;
use crate::read::usage::{self, Usage};
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::KeyMap;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

const FUNCTIONS_SHOWN: usize = 5;

/// Times are in nanoseconds.
pub struct Slow {
    pub name: Arc<str>,
    pub category: Arc<str>,
    pub start: u64,
    /// From the trace's first event.
    pub offset: u64,
    pub duration: u64,
    pub track: Arc<TrackInfo>,
    pub annotations: Entries,
    pub child_count: u64,
    pub in_children: u64,
    /// The name, start and duration of the longest.
    pub children: Vec<(Arc<str>, u64, u64)>,
    pub split: Option<Usage>,
    pub allocated: Option<u64>,
    pub samples: u64,
    /// The innermost functions that have the most of those.
    pub functions: Vec<(String, u64)>,
}

#[derive(Clone, Default)]
struct EdgeText {
    name: Arc<str>,
    category: Arc<str>,
    annotations: Entries,
}

/// What one slice's thread did meanwhile.
#[derive(Default)]
struct Activity {
    before: Option<(u64, ThreadState)>,
    changes: Vec<(u64, ThreadState)>,
    samples: HashMap<String, u64>,
}

pub fn explain(trace: impl Read, found: &[Found]) -> Result<Vec<Slow>> {
    let edges_of = |it: &Found| {
        [it.slice.begin]
            .into_iter()
            .chain(it.slice.end)
            .chain(it.children.longest.iter().map(|it| it.begin))
            .collect::<Vec<_>>()
    };
    let mut edges: KeyMap<EdgeText> =
        found.iter().flat_map(edges_of).map(|it| (it as u64, EdgeText::default())).collect();
    let mut activities: Vec<_> = found.iter().map(|_| Activity::default()).collect();
    let (mut packets, mut decoder) =
        (Packets::new(trace)?, Decoder::with_profile(Profile::with_stacks()));
    let (mut tracks, mut index, mut first) = (Tracks::default(), 0, u64::MAX);
    let mut take = |packet: &Packet<'_>| -> Decoded<()> {
        packet.descriptor.map(|it| tracks.describe(it)).transpose()?;
        if let Some(event) = decoder.decode(packet)?.filter(|it| it.kind.is_edge()) {
            if let Some(edge) = edges.get_mut(&index) {
                *edge = EdgeText {
                    name: event.name.to_shared(),
                    category: event.category.to_shared(),
                    annotations: event.annotations()?,
                };
            }
            (index, first) = (index + 1, first.min(event.time));
        } else if let Some((finding, profile)) =
            decoder.take_finding().zip(decoder.profile.as_ref())
        {
            let on_thread =
                found.iter().zip(&mut activities).filter(|(it, _)| it.tid == Some(finding.tid));
            on_thread.for_each(|(found, activity)| activity.add(found, &finding, profile));
        }
        Ok(())
    };
    while packets.next(&mut take)?.is_some() {}

    let text = |index: usize| edges[&(index as u64)].clone();
    let explained =
        found.iter().zip(activities).map(|(Found { slice, children, .. }, mut activity)| {
            let (Reverse(start), EdgeText { name, category, mut annotations }) =
                (slice.start, text(slice.begin));
            annotations.extend(slice.end.into_iter().flat_map(|end| text(end).annotations));
            let allocated = usage::allocated(&annotations);
            annotations.retain(|(key, _)| {
                **key != *marks::ALLOCATED_BYTES && **key != *marks::ALLOCATIONS
            });
            let mut functions: Vec<_> = activity.samples.drain().collect();
            functions.sort_by_cached_key(|(name, count)| (Reverse(*count), name.clone()));
            Slow {
                name,
                category,
                start,
                offset: start.saturating_sub(first),
                duration: slice.duration,
                track: tracks.resolve(slice.track),
                annotations,
                child_count: children.count,
                in_children: children.nanos,
                children: children
                    .longest
                    .iter()
                    .map(|it| (text(it.begin).name, it.start.0, it.duration))
                    .collect(),
                split: activity.split(start, start + slice.duration),
                allocated,
                samples: functions.iter().map(|it| it.1).sum(),
                functions: functions.into_iter().take(FUNCTIONS_SHOWN).collect(),
            }
        });
    Ok(explained.collect())
}

impl Activity {
    fn add(
        &mut self,
        Found { slice, .. }: &Found,
        &Finding { time, ref what, .. }: &Finding,
        profile: &Profile,
    ) {
        let is_inside = (slice.start.0..slice.start.0 + slice.duration).contains(&time);
        match *what {
            What::State(state) if is_inside => self.changes.push((time, state)),
            What::State(state)
                if time < slice.start.0 && self.before.is_none_or(|it| it.0 <= time) =>
            {
                self.before = Some((time, state));
            }
            What::Sample(stack) if is_inside => {
                *self
                    .samples
                    .entry(profile.innermost_function(stack).unwrap_or("(unknown)".to_owned()))
                    .or_default() += 1;
            }
            _ => {}
        }
    }

    fn split(mut self, start: u64, end: u64) -> Option<Usage> {
        self.changes.splice(..0, self.before.map(|(_, state)| (start, state)));
        self.changes.sort_by_key(|change| change.0);
        let (mut split, ends) =
            (Usage::default(), self.changes.iter().skip(1).map(|it| it.0).chain([end]));
        self.changes
            .iter()
            .zip(ends)
            .for_each(|(&(from, state), to)| split.add_time(state, to - from));
        self.changes.first().map(|_| split)
    }
}
