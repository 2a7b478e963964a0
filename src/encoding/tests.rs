//! The fast encoder against prost's decoder, on seeded random events.

use super::TraceIds;
use super::arg_list::ArgList;
use super::event::{Content, Event, Extras, Kind, Place};
use super::header::{DELTA_CLOCK, TRACE_CLOCK};
use super::schema::trace_packet::Data;
use super::schema::track_event::Type;
use super::schema::{DebugAnnotation, SourceLocation, Trace, TrackEvent, debug_annotation};
use super::sequence::{NoRoom, Sequence};
use crate::vocabulary::annotation::{Annotate, Arg, Plain, Value};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use fastrand::Rng;
use prost::Message;
use std::collections::{HashMap, HashSet};

/// Numbers of every varint length, most of them at a boundary.
fn number(rng: &mut Rng) -> u64 {
    let power = 1_u64 << rng.u32(..64);
    [power, power - 1, rng.u64(..power), power.wrapping_neg()][rng.usize(..4)]
}

/// Texts that often differ in only one byte, with lengths around each threshold.
fn text(rng: &mut Rng) -> String {
    let lengths = [0, 1, 4, 7, 14, 30, 120, 1020];
    let longest = if rng.u32(..4) == 0 { 8 } else { 5 };
    let mut text = vec!['a'; lengths[rng.usize(..longest)] + rng.usize(..6)];
    if !text.is_empty() {
        let at = rng.usize(..text.len());
        text[at] = ['a', 'b', '\0', 'é'][rng.usize(..4)];
    }
    text.into_iter().collect()
}

/// Static where it can be, at one address for all lengths.
fn label<'a>(rng: &mut Rng, text: &'a str) -> Text<'a> {
    let fixed =
        "aaaaaaaaaaaaaaaaaaaa".get(..text.len()).filter(|&fixed| fixed == text && rng.bool());
    fixed.map_or(Text::new(text), Text::fixed)
}

fn annotation(rng: &mut Rng, name: Option<String>, depth: u32) -> DebugAnnotation {
    use debug_annotation::Value::*;
    let mut it = DebugAnnotation { name, ..Default::default() };
    let children = 0..rng.usize(1..4);
    match rng.u32(..if depth == 0 { 6 } else { 8 }) {
        0 => it.value = Some(BoolValue(rng.bool())),
        1 => it.value = Some(UintValue(number(rng))),
        2 => it.value = Some(IntValue(number(rng) as i64)),
        3 => it.value = Some(DoubleValue(rng.f64())),
        4 => it.value = Some(StringValue(text(rng))),
        5 => it.value = Some(PointerValue(number(rng))),
        6 => it.array_values = children.map(|_| annotation(rng, None, depth - 1)).collect(),
        _ => it.dict_entries = children.map(|_| named_annotation(rng, depth - 1)).collect(),
    }
    it
}

fn named_annotation(rng: &mut Rng, depth: u32) -> DebugAnnotation {
    let name = text(rng);
    annotation(rng, Some(name), depth)
}

impl Annotate for DebugAnnotation {
    fn annotate(&self, value: Value<'_>) {
        match self.plain() {
            Some(Plain::Text(text)) => value.set(format_args!("{}", str::from_utf8(text).unwrap())),
            Some(plain) => value.sink.plain(plain),
            None if self.dict_entries.is_empty() => value.array(&self.array_values),
            None => value.dict(|dict| {
                self.dict_entries.iter().for_each(|entry| _ = dict.entry(entry.name(), entry));
            }),
        }
    }

    fn plain(&self) -> Option<Plain<'_>> {
        use debug_annotation::Value::*;
        Some(match self.value.as_ref()? {
            BoolValue(value) => Plain::Bool(*value),
            UintValue(value) => Plain::Uint(*value),
            IntValue(value) => Plain::Int(*value),
            DoubleValue(value) => Plain::Float(*value),
            StringValue(value) => Plain::Text(value.as_bytes()),
            PointerValue(value) => Plain::Pointer(*value),
            #[allow(unreachable_patterns, reason = "the schema may hold values that we only read")]
            _ => return None,
        })
    }
}

/// Each event with its time and strings in full, checking that all it refers to was declared.
fn decode(bytes: &[u8]) -> Vec<(u64, TrackEvent)> {
    let (mut events, mut clock) = (Vec::new(), 0);
    let (mut strings, mut tracks) = (HashMap::new(), HashSet::new());
    for packet in Trace::decode(bytes).unwrap().packet {
        if let Some(defaults) = &packet.trace_packet_defaults {
            assert_eq!((packet.sequence_flags(), defaults.timestamp_clock_id()), (1, DELTA_CLOCK));
            (strings, tracks) = Default::default();
        }
        let data = packet.interned_data.unwrap_or_default();
        let categories = data.event_categories.into_iter().map(|it| ((0, it.iid), it.name));
        let names = data.event_names.into_iter().map(|it| ((1, it.iid), it.name));
        let keys = data.debug_annotation_names.into_iter().map(|it| ((2, it.iid), it.name));
        for (iid, text) in categories.chain(names).chain(keys) {
            assert_eq!(strings.insert(iid, text.unwrap()), None);
        }
        match packet.data {
            Some(Data::ClockSnapshot(_)) => clock = 0,
            Some(Data::TrackDescriptor(track)) => _ = tracks.insert(track.uuid),
            Some(Data::TrackEvent(mut event)) => {
                let mut time = packet.timestamp.unwrap();
                if packet.timestamp_clock_id != Some(TRACE_CLOCK) {
                    clock += time;
                    time = clock;
                }
                let text = |table, iid: Option<u64>| iid.map(|_| strings[&(table, iid)].clone());
                event.categories.extend(text(0, event.category_iids.pop()));
                event.name = event.name.or(text(1, event.name_iid.take()));
                for it in &mut event.debug_annotations {
                    it.name = it.name.take().or(text(2, it.name_iid.take()));
                }
                assert!(event.track_uuid.is_none() || tracks.contains(&event.track_uuid));
                events.push((time, event));
            }
            _ => {}
        }
    }
    events
}

fn check(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let ids = TraceIds::new(seed, None);
    let mut sequence = Sequence::new(ids.clone(), 1, 1 << rng.u32(6..19));
    sequence.set_default_track(Track::thread(1, 2, "default"));
    let (mut bytes, mut expected, mut time) = (Vec::new(), Vec::new(), 0_u64);

    for _ in 0..600 {
        time = match rng.u32(..20) {
            0 => number(rng) >> 2,
            _ if seed.is_multiple_of(5) => time.saturating_sub(rng.u64(..100)),
            _ => time + rng.u64(..20_000),
        };
        let track = rng.bool().then(|| Track::new(text(rng)));
        let (category, name, file) = (text(rng), text(rng), text(rng));
        let mut want = TrackEvent::default();
        let (kind, kind_id) = match rng.u32(..6) {
            0 => (Kind::Begin, Type::SliceBegin),
            1 => (Kind::End, Type::SliceEnd),
            2 => (Kind::Instant, Type::Instant),
            3 => (Kind::Interval { end: time + (number(rng) >> 2) }, Type::SliceBegin),
            4 => (Kind::Sample(Number::Int(number(rng) as i64)), Type::Counter),
            _ => (Kind::Sample(Number::Float(rng.f64())), Type::Counter),
        };
        want.set_type(kind_id);
        want.track_uuid = track.as_ref().map(|track| ids.uuid(track));
        match kind {
            Kind::End => {}
            Kind::Sample(Number::Int(value)) => want.counter_value = Some(value),
            Kind::Sample(Number::Float(value)) => want.double_counter_value = Some(value),
            _ => (want.categories, want.name) = (vec![category.clone()], Some(name.clone())),
        }

        let listed: Vec<_> = (0..rng.usize(..3)).map(|_| named_annotation(rng, 3)).collect();
        let plain: Vec<_> = (0..rng.usize(..3)).map(|_| named_annotation(rng, 0)).collect();
        let mut list = ArgList::default();
        listed.iter().for_each(|it| list.push(Arg::new(Text::new(it.name()), it)));
        let args: Vec<_> = plain.iter().map(|it| Arg::new(label(rng, it.name()), it)).collect();
        want.debug_annotations = [&listed[..], &plain[..]].concat();
        want.flow_ids = (0..rng.usize(..3)).map(|_| number(rng)).collect();
        want.terminating_flow_ids = (0..rng.usize(..2)).map(|_| number(rng)).collect();
        let steps = |ids: &[u64], is_last| -> Vec<_> {
            ids.iter().map(|&id| FlowStep::new(Flow::from_id(id), is_last)).collect()
        };
        let flows =
            [steps(&want.flow_ids, false), steps(&want.terminating_flow_ids, true)].concat();
        let location = rng.bool().then(|| (&*file, rng.u32(..)));
        want.source_location = location.map(|(file, line)| SourceLocation {
            file_name: Some(file.to_owned()),
            line_number: Some(line),
        });
        want.correlation_id = rng.bool().then(|| number(rng));

        let (line, correlation) = (location.map(|it| it.1), want.correlation_id);
        let extras = Some(&Extras { file: file.clone(), line, correlation });
        let (category, name) = (label(rng, &category), label(rng, &name));
        let content =
            Content { category, name, list: Some(&list), args: &args, flows: &flows, extras };
        let place = track.as_ref().map_or(Place::Default, Place::Track);
        let event = Event::new(kind, time, place, &content);

        // Offer no more room than is asked for, and give some events up halfway.
        let mut out = vec![0xFF; rng.usize(..400)];
        let mut tries_left = if rng.u32(..8) == 0 { 2 } else { usize::MAX };
        while tries_left > 0 {
            match sequence.encode(&event, &mut out) {
                Ok(len) => {
                    bytes.extend(&out[..len]);
                    break;
                }
                Err(NoRoom(needed)) => (out, tries_left) = (vec![0xFF; needed], tries_left - 1),
            }
        }
        if tries_left > 0 {
            let track_uuid = want.track_uuid;
            expected.push((time, want));
            if let Kind::Interval { end } = kind {
                let r#type = Some(Type::SliceEnd.into());
                expected.push((end, TrackEvent { r#type, track_uuid, ..Default::default() }));
            }
        }
    }

    let found = decode(&bytes);
    assert_eq!(found.len(), expected.len(), "seed {seed}");
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn prost_reads_back_what_was_encoded() {
    (0..40).for_each(check);
}

/// With enough keys that some of their ids take two bytes.
#[cfg(feature = "tracing")]
#[test]
fn a_reused_list_gets_the_ids_of_its_static_keys() {
    let rng = &mut Rng::with_seed(1);
    let keys: Vec<&'static str> = (0..200).map(|number| &*format!("key {number}").leak()).collect();
    let mut sequence = Sequence::new(TraceIds::new(1, None), 1, 1 << 18);
    sequence.set_default_track(Track::thread(1, 2, "default"));
    let (mut list, mut out, mut bytes) = (ArgList::default(), vec![0; 1 << 16], Vec::new());
    let mut expected = Vec::new();
    for time in 0..20_000 {
        list.clear();
        let mut annotations = Vec::new();
        for _ in 0..rng.usize(..5) {
            let (key, depth) = (keys[rng.usize(..keys.len())], u32::from(rng.u32(..8) == 0));
            let value = annotation(rng, Some(key.to_owned()), depth);
            list.push_static(key, &value);
            annotations.push(value);
        }
        let content = Content { list: Some(&list), ..*Content::EMPTY };
        let event = Event::new(Kind::Instant, time, Place::Default, &content);
        let len = sequence.encode(&event, &mut out).unwrap();
        bytes.extend(&out[..len]);
        expected.push(annotations);
    }
    assert!(decode(&bytes).into_iter().map(|(_, event)| event.debug_annotations).eq(expected));
}
