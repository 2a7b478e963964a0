//! Rewrites an event so that a new file can repeat it without its sequence.
//!
//! Its time becomes absolute, its interned strings are spelled out, and its track's descriptors come along.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::marks;
use crate::encoding::scan;
use crate::encoding::schema::trace_packet::Data;
use crate::encoding::schema::{
    DebugAnnotation, SourceLocation, TracePacket, TrackDescriptor, debug_annotation,
};
use crate::vocabulary::hash::KeyMap;
use prost::Message;
use std::collections::{BTreeMap, HashSet};

/// A larger begin is carried with only its small annotations.
const MAX_CARRIED_BYTES: usize = 1024;
const MAX_SMALL_ANNOTATION_BYTES: usize = 64;

/// An event that is complete in itself, and marked as carried.
#[derive(Clone)]
pub struct CarriedEvent {
    descriptors: Vec<Vec<u8>>,
    packet: Vec<u8>,
}

impl CarriedEvent {
    pub fn len(&self) -> usize {
        self.packet.len() + self.descriptors.iter().map(Vec::len).sum::<usize>()
    }

    /// Leaves out the descriptors that are in `written`.
    pub fn write<'a>(&'a self, written: &mut HashSet<&'a [u8]>, out: &mut Vec<u8>) {
        for descriptor in &self.descriptors {
            if written.insert(descriptor) {
                out.extend(descriptor);
            }
        }
        out.extend(&self.packet);
    }
}

/// A sequence's declarations, decoded.
#[derive(Default)]
pub struct Declarations {
    default_track: Option<u64>,
    categories: KeyMap<String>,
    names: KeyMap<String>,
    keys: KeyMap<String>,
    values: KeyMap<String>,
    locations: KeyMap<SourceLocation>,
    tracks: KeyMap<Box<TrackDescriptor>>,
    /// The uuids of processes, by pid.
    processes: BTreeMap<i32, u64>,
}

impl Declarations {
    pub fn decode(declarations: &[u8]) -> Self {
        let mut all = Self::default();
        for packet in scan::decode(declarations) {
            let defaults = packet.trace_packet_defaults.and_then(|it| it.track_event_defaults);
            all.default_track = all.default_track.or(defaults.and_then(|it| it.track_uuid));
            let strings = packet.interned_data.unwrap_or_default();
            all.categories
                .extend(strings.event_categories.into_iter().filter_map(|it| it.iid.zip(it.name)));
            all.names.extend(strings.event_names.into_iter().filter_map(|it| it.iid.zip(it.name)));
            all.keys.extend(
                strings.debug_annotation_names.into_iter().filter_map(|it| it.iid.zip(it.name)),
            );
            for value in strings.debug_annotation_string_values {
                all.values.insert(value.iid(), String::from_utf8_lossy(value.str()).into_owned());
            }
            let locations = strings.source_locations.into_iter();
            all.locations
                .extend(locations.map(|it| (it.iid(), SourceLocation { iid: None, ..it })));
            if let Some(Data::TrackDescriptor(track)) = packet.data {
                all.processes.extend(track.process.as_ref().map(|it| (it.pid(), track.uuid())));
                all.tracks.insert(track.uuid(), Box::new(track));
            }
        }
        all
    }

    /// The packets that describe the track, from its furthest ancestor down.
    fn descriptors_of(&self, uuid: Option<u64>) -> Vec<Vec<u8>> {
        let find = |uuid: Option<u64>| self.tracks.get(&uuid?).map(Box::as_ref);
        let process =
            |track: &TrackDescriptor| self.processes.get(&track.thread.as_ref()?.pid()).copied();
        let chain = std::iter::successors(find(uuid), |it| find(it.parent_uuid.or(process(it))));
        let packet = |track: &TrackDescriptor| TracePacket {
            data: Some(Data::TrackDescriptor(track.clone())),
            ..Default::default()
        };
        let mut packets: Vec<_> = chain.map(|track| framed(&packet(track))).collect();
        packets.reverse();
        packets
    }

    /// `original` is the packet of a begin, a counter's value or a state. `None` is the default track.
    pub fn carry(&self, original: &[u8], time: u64, track: Option<u64>) -> CarriedEvent {
        let track = track.or(self.default_track);
        let mut descriptors = self.descriptors_of(track);
        let mut packet = scan::decode(original).next().unwrap_or_default();
        packet.timestamp = Some(time);
        packet.timestamp_clock_id = Some(TRACE_CLOCK);
        if let Some(Data::TrackEvent(event)) = &mut packet.data {
            let text = |table: &KeyMap<String>, iid: Option<u64>| table.get(&iid?).cloned();
            event.track_uuid = track;
            descriptors
                .extend(self.descriptors_of(event.extra_counter_track_uuids.first().copied()));
            event.categories.extend(text(&self.categories, event.category_iids.pop()));
            event.name = text(&self.names, event.name_iid.take()).or(event.name.take());
            event.source_location =
                event.source_location_iid.take().and_then(|iid| self.locations.get(&iid).cloned());
            for it in &mut event.debug_annotations {
                it.name = text(&self.keys, it.name_iid.take()).or(it.name.take());
                if let Some(debug_annotation::Value::StringValueIid(iid)) = it.value {
                    it.value =
                        text(&self.values, Some(iid)).map(debug_annotation::Value::StringValue);
                }
            }
            if original.len() > MAX_CARRIED_BYTES {
                let mark = debug_annotation::Value::StringValue(marks::TOO_LARGE.to_owned());
                let large = event
                    .debug_annotations
                    .iter_mut()
                    .filter(|it| it.encoded_len() > MAX_SMALL_ANNOTATION_BYTES);
                large.for_each(|it| *it = annotation(it.name(), mark.clone()));
            }
            event
                .debug_annotations
                .push(annotation(marks::CARRIED, debug_annotation::Value::BoolValue(true)));
            // The later steps of its flows may be in neither file, and an arrow would skip them.
            event.flow_ids.clear();
            event.terminating_flow_ids.clear();
        }
        CarriedEvent { descriptors, packet: framed(&packet) }
    }
}

fn framed(packet: &TracePacket) -> Vec<u8> {
    let mut out = Vec::new();
    packet.append_to(&mut out);
    out
}

fn annotation(key: &str, value: debug_annotation::Value) -> DebugAnnotation {
    DebugAnnotation { name: Some(key.to_owned()), value: Some(value), ..Default::default() }
}
