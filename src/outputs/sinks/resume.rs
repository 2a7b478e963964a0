//! Lets a trace start in the middle of a recording.
//!
//! It follows the packets up to some point, and can then say what a file that starts there lacks:
//! the begins of the open slices, and each sequence's declarations and clock. Doing that on the
//! drain's thread costs the recording threads nothing.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::marks;
use crate::encoding::scan::{self, Skimmed};
use crate::encoding::schema::trace_packet::Data;
use crate::encoding::schema::{
    DebugAnnotation, Trace, TracePacket, TrackDescriptor, debug_annotation,
};
use crate::vocabulary::hash::KeyMap;
use prost::Message;
use std::collections::BTreeMap;

/// A larger begin is carried without its annotations.
const MAX_CARRIED_BYTES: usize = 1024;

struct Unended<P> {
    start: u64,
    packet: P,
}

enum Begin {
    /// As it was written, so it depends on the sequence's current declarations.
    Original(Vec<u8>),
    /// Complete in itself, and marked as carried.
    Alone(Vec<u8>),
}

#[derive(Default)]
struct OpenTrack {
    slices: Vec<Unended<Begin>>,
    /// Filled in when the first begin is made to stand alone.
    descriptors: Vec<u8>,
}

#[derive(Default)]
struct SequenceState {
    id: Option<u32>,
    /// The packet that last started the sequence afresh, and all it has declared since.
    declarations: Vec<u8>,
    clock: u64,
    /// By uuid, with `None` for the default track.
    tracks: BTreeMap<Option<u64>, OpenTrack>,
}

#[derive(Default)]
pub struct ResumeState(BTreeMap<u64, SequenceState>);

impl ResumeState {
    pub fn follow(&mut self, sequence: u64, packets: &[u8]) {
        self.0.entry(sequence).or_default().follow(packets);
    }

    /// Slices that a thread left open when it ended are not carried, which bounds the memory.
    pub fn forget(&mut self, sequence: u64) {
        self.0.remove(&sequence);
    }

    /// Appends the begins of all open slices, with their tracks.
    pub fn write_open_slices(&mut self, out: &mut Vec<u8>) {
        for state in self.0.values_mut() {
            state.make_begins_stand_alone();
            for track in state.tracks.values() {
                out.extend(&track.descriptors);
                for slice in &track.slices {
                    if let Begin::Alone(packet) = &slice.packet {
                        out.extend(packet);
                    }
                }
            }
        }
    }

    /// Appends what must come before the sequence's next packets.
    pub fn write_resumption(&self, sequence: u64, out: &mut Vec<u8>) {
        if let Some(state) = self.0.get(&sequence) {
            out.extend(&state.declarations);
            let step = TracePacket {
                timestamp: Some(state.clock),
                trusted_packet_sequence_id: state.id,
                ..Default::default()
            };
            step.append_to(out);
        }
    }
}

impl SequenceState {
    fn follow(&mut self, mut packets: &[u8]) {
        // Most slices end within the piece that they begin in, so those are not copied.
        let mut fresh: Vec<Unended<&[u8]>> = Vec::new();
        let mut clock = self.clock;
        while let Some((packet, skimmed)) = scan::take_packet(&mut packets, &mut clock) {
            match skimmed {
                Skimmed::Event { kind: scan::BEGIN, time, track: None } => {
                    fresh.push(Unended { start: time, packet });
                }
                Skimmed::Event { kind: scan::BEGIN, time, track } => self.open(track, time, packet),
                Skimmed::Event { kind: scan::END, time, track } => {
                    if track.is_some() || !close(&mut fresh, time) {
                        self.close(track, time);
                    }
                }
                Skimmed::Event { .. } | Skimmed::Profile { .. } => {}
                Skimmed::Declaration => self.declarations.extend(packet),
                Skimmed::Snapshot => {
                    if let Some(start) = decode(packet).find(|it| it.sequence_flags.is_some()) {
                        fresh
                            .drain(..)
                            .for_each(|slice| self.open(None, slice.start, slice.packet));
                        self.make_begins_stand_alone();
                        (self.id, self.declarations) =
                            (start.trusted_packet_sequence_id, packet.to_vec());
                    }
                }
            }
        }
        self.clock = clock;
        fresh.into_iter().for_each(|slice| self.open(None, slice.start, slice.packet));
    }

    fn open(&mut self, track: Option<u64>, start: u64, packet: &[u8]) {
        let packet = Begin::Original(packet.to_vec());
        self.tracks.entry(track).or_default().slices.push(Unended { start, packet });
    }

    fn close(&mut self, track: Option<u64>, time: u64) {
        if let Some(open) = self.tracks.get_mut(&track) {
            close(&mut open.slices, time);
            if open.slices.is_empty() {
                self.tracks.remove(&track);
            }
        }
    }

    fn make_begins_stand_alone(&mut self) {
        let mut declared = None;
        for (uuid, track) in &mut self.tracks {
            for slice in &mut track.slices {
                if let Begin::Original(original) = &slice.packet {
                    let declared =
                        declared.get_or_insert_with(|| Declared::new(&self.declarations));
                    let uuid = uuid.or(declared.default_track);
                    slice.packet = Begin::Alone(declared.stand_alone(original, slice.start, uuid));
                    track.descriptors = declared.descriptors_of(uuid);
                }
            }
        }
    }
}

/// Closes the innermost slice that had begun by `time`, as Perfetto will. That is the last one,
/// except for an end that is marked as moved.
#[inline]
fn close<P>(open: &mut Vec<Unended<P>>, time: u64) -> bool {
    if open.pop_if(|slice| slice.start <= time).is_some() {
        return true;
    }
    open.iter().rposition(|slice| slice.start <= time).map(|at| open.remove(at)).is_some()
}

/// We wrote these bytes ourselves, so they decode.
fn decode(packets: &[u8]) -> impl Iterator<Item = TracePacket> {
    Trace::decode(packets).unwrap_or_default().packet.into_iter()
}

/// A sequence's declarations, decoded.
#[derive(Default)]
struct Declared {
    default_track: Option<u64>,
    categories: KeyMap<String>,
    names: KeyMap<String>,
    keys: KeyMap<String>,
    tracks: KeyMap<TrackDescriptor>,
    /// The uuids of processes, by pid.
    processes: BTreeMap<i32, u64>,
}

impl Declared {
    fn new(declarations: &[u8]) -> Self {
        let mut all = Self::default();
        for packet in decode(declarations) {
            let defaults = packet.trace_packet_defaults.and_then(|it| it.track_event_defaults);
            all.default_track = all.default_track.or(defaults.and_then(|it| it.track_uuid));
            let strings = packet.interned_data.unwrap_or_default();
            all.categories
                .extend(strings.event_categories.into_iter().filter_map(|it| it.iid.zip(it.name)));
            all.names.extend(strings.event_names.into_iter().filter_map(|it| it.iid.zip(it.name)));
            all.keys.extend(
                strings.debug_annotation_names.into_iter().filter_map(|it| it.iid.zip(it.name)),
            );
            if let Some(Data::TrackDescriptor(track)) = packet.data {
                all.processes.extend(track.process.as_ref().map(|it| (it.pid(), track.uuid())));
                all.tracks.insert(track.uuid(), track);
            }
        }
        all
    }

    fn descriptors_of(&self, uuid: Option<u64>) -> Vec<u8> {
        let find = |uuid: Option<u64>| self.tracks.get(&uuid?);
        let process =
            |track: &TrackDescriptor| self.processes.get(&track.thread.as_ref()?.pid()).copied();
        let mut out = Vec::new();
        for track in std::iter::successors(find(uuid), |it| find(it.parent_uuid.or(process(it)))) {
            let data = Some(Data::TrackDescriptor(track.clone()));
            TracePacket { data, ..Default::default() }.append_to(&mut out);
        }
        out
    }

    fn stand_alone(&self, original: &[u8], start: u64, track: Option<u64>) -> Vec<u8> {
        let mut packet = decode(original).next().unwrap_or_default();
        (packet.timestamp, packet.timestamp_clock_id) = (Some(start), Some(TRACE_CLOCK));
        if let Some(Data::TrackEvent(event)) = &mut packet.data {
            let text = |table: &KeyMap<String>, iid: Option<u64>| table.get(&iid?).cloned();
            event.track_uuid = track;
            event.categories.extend(text(&self.categories, event.category_iids.pop()));
            event.name = text(&self.names, event.name_iid.take()).or(event.name.take());
            for it in &mut event.debug_annotations {
                it.name = text(&self.keys, it.name_iid.take()).or(it.name.take());
            }
            if original.len() > MAX_CARRIED_BYTES {
                let mark = debug_annotation::Value::StringValue(marks::TOO_LARGE.to_owned());
                let large = event.debug_annotations.iter_mut().filter(|it| it.encoded_len() > 64);
                large.for_each(|it| *it = annotation(it.name(), mark.clone()));
            }
            event
                .debug_annotations
                .push(annotation(marks::CARRIED, debug_annotation::Value::BoolValue(true)));
            // The steps in between are gone, so an arrow from here could skip some.
            (event.flow_ids, event.terminating_flow_ids) = Default::default();
        }
        let mut out = Vec::new();
        packet.append_to(&mut out);
        out
    }
}

fn annotation(key: &str, value: debug_annotation::Value) -> DebugAnnotation {
    DebugAnnotation { name: Some(key.to_owned()), value: Some(value), ..Default::default() }
}
