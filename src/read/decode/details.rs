//! An event's flows and counter samples.

use super::Decoded;
use super::fields::{Payload::*, each_field};
use super::legacy::{LegacyEvent, Link};
use super::machines::scoped;
use super::sequences::{Kind, RawEvent, Sequence};
use super::tracks::Tracks;
use crate::encoding::schema::field::track_event::*;
use crate::encoding::schema::track_event::legacy_event::FlowDirection;
use crate::read::warning::Skips;
use crate::vocabulary::flow::Flow;
use std::collections::HashMap;

/// A value as the trace gives it, before its track's scale is applied.
#[derive(Clone, Copy)]
pub struct Sample {
    pub track: Option<u64>,
    pub value: f64,
}

#[derive(Default)]
pub struct Details {
    pub flows: Vec<Flow>,
    pub ending_flows: Vec<Flow>,
    /// A legacy flow that has an arrow to here, and can still have more from where it was.
    pub arriving_flow: Option<Flow>,
    pub link: Option<Link>,
    /// A counter event's own.
    pub sample: Option<Sample>,
    /// Those that ride on the event: the integers, then the floats.
    pub extra_samples: [Vec<Sample>; 2],
}

impl RawEvent<'_> {
    pub fn details(&self) -> Decoded<Details> {
        let mut details = Details::default();
        let (mut value, mut tracks) = (None, [Vec::new(), Vec::new()]);
        each_field(self.body, |number, payload| {
            let mut ride = |list: usize, value| {
                details.extra_samples[list].push(Sample { track: None, value });
            };
            match (number, payload) {
                (FLOW_IDS, Fixed64(id)) | (FLOW_IDS_OLD, Varint(id)) => {
                    details.flows.push(Flow::from_id(id));
                }
                (TERMINATING_FLOW_IDS, Fixed64(id)) | (TERMINATING_FLOW_IDS_OLD, Varint(id)) => {
                    details.ending_flows.push(Flow::from_id(id));
                }
                (LEGACY_EVENT, Bytes(legacy)) => {
                    let legacy = LegacyEvent::parse(legacy)?;
                    let flow = legacy.flow.map(Flow::from_id);
                    details.link = legacy.link();
                    match legacy.direction {
                        FlowDirection::FlowOut | FlowDirection::FlowInout => {
                            details.flows.extend(flow)
                        }
                        FlowDirection::FlowIn => details.arriving_flow = flow,
                        FlowDirection::FlowUnspecified => {}
                    }
                }
                (COUNTER_VALUE, Varint(it)) => value = Some(it as i64 as f64),
                (DOUBLE_COUNTER_VALUE, Fixed64(it)) => value = Some(f64::from_bits(it)),
                (EXTRA_COUNTER_VALUES, Varint(it)) => ride(0, it as i64 as f64),
                (EXTRA_DOUBLE_COUNTER_VALUES, Fixed64(it)) => ride(1, f64::from_bits(it)),
                (EXTRA_COUNTER_TRACK_UUIDS, Varint(uuid)) => tracks[0].push(uuid),
                (EXTRA_DOUBLE_COUNTER_TRACK_UUIDS, Varint(uuid)) => tracks[1].push(uuid),
                _ => {}
            }
            Ok(())
        })?;
        let defaults = &self.sequence.state.defaults;
        let defaults =
            [&defaults.extra_counter_track_uuids, &defaults.extra_double_counter_track_uuids];
        for ((samples, given), default) in
            details.extra_samples.iter_mut().zip(&tracks).zip(defaults)
        {
            let tracks = if given.is_empty() { default } else { given };
            let tracks = tracks.iter().map(|&uuid| scoped(self.sequence.machine, uuid));
            samples.iter_mut().zip(tracks).for_each(|(sample, uuid)| sample.track = Some(uuid));
        }
        details.sample = (self.kind == Kind::Counter)
            .then_some(Sample { track: value.and(Some(self.track)), value: value.unwrap_or(0.0) });
        Ok(details)
    }
}

/// The sums of incremental counters, by sequence and track, each with its sequence's clears.
#[derive(Default)]
pub struct Counters(HashMap<(u32, u64), (u64, f64)>);

impl Counters {
    /// The sample's track and true value.
    pub fn resolve(
        &mut self,
        sample: Sample,
        sequence: &Sequence,
        tracks: &Tracks,
        skips: &mut Skips,
    ) -> Option<(u64, f64)> {
        let counter = sample.track.and_then(|uuid| Some((uuid, tracks.get(uuid)?.counter()?)));
        let Some((uuid, scale)) = counter else {
            skips.count("samples with no value or no counter track");
            return None;
        };
        let mut value = sample.value * scale.multiplier;
        if scale.is_incremental {
            let (clears, sum) = self.0.entry((sequence.id, uuid)).or_default();
            value += if *clears == sequence.clears { *sum } else { 0.0 };
            (*clears, *sum) = (sequence.clears, value);
        }
        Some((uuid, value))
    }
}
