//! The fast encoder against prost's decoder, on seeded random events.

use super::arg_list::ArgList;
use super::event::{Content, Event, Extras, Kind, Place};
use super::header::{DELTA_CLOCK, TRACE_CLOCK};
use super::schema::trace_packet::Data;
use super::schema::track_event::Type;
use super::schema::{DebugAnnotation, SourceLocation, Trace, TrackEvent, debug_annotation};
use super::sequence::{NoRoom, PacketStart, Sequence, StampBuffer};
use super::tracks::TraceIds;
use crate::vocabulary::annotation::{Annotate, Arg, Plain, Value};
use crate::vocabulary::counter::Counter;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::site_id::{SiteId, SiteInfo};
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
    let mut locations = HashMap::new();
    for packet in Trace::decode(bytes).unwrap().packet {
        if let Some(defaults) = &packet.trace_packet_defaults {
            assert_eq!((packet.sequence_flags(), defaults.timestamp_clock_id()), (1, DELTA_CLOCK));
            (strings, tracks, locations) = Default::default();
        }
        let data = packet.interned_data.unwrap_or_default();
        locations.extend(
            data.source_locations
                .into_iter()
                .map(|it| (it.iid, SourceLocation { iid: None, ..it })),
        );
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
                if let iid @ Some(_) = event.source_location_iid.take() {
                    event.source_location = Some(locations[&iid].clone());
                }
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

/// A call site, whose texts are fixed or else chosen anew for each event.
struct Site {
    id: SiteId,
    category: Option<&'static str>,
    name: Option<&'static str>,
    keys: Vec<&'static str>,
    is_counter: bool,
}

impl Site {
    fn new(rng: &mut Rng, count: u32) -> Self {
        let fixed = |rng: &mut Rng| &*text(rng).leak();
        Self {
            id: SiteInfo::nth(count, None),
            category: (rng.u32(..4) > 0).then(|| fixed(rng)),
            name: (rng.u32(..4) > 0).then(|| fixed(rng)),
            keys: (0..12).map(|_| fixed(rng)).collect(),
            is_counter: rng.u32(..5) == 0,
        }
    }
}

/// Writes events as a stream does, and keeps what a reader should find.
struct Output {
    sequence: Sequence,
    bytes: Vec<u8>,
    expected: Vec<(u64, TrackEvent)>,
    takes_stamps: bool,
    stamps: usize,
}

impl Output {
    fn new(ids: TraceIds, budget_bytes: usize) -> Self {
        let mut sequence = Sequence::new(ids, 1, budget_bytes);
        sequence.set_default_track(Track::thread(1, 2, "default"));
        Self { sequence, bytes: Vec::new(), expected: Vec::new(), takes_stamps: false, stamps: 0 }
    }

    fn stamp(
        &mut self,
        write: impl FnOnce(&mut Sequence, &mut StampBuffer) -> Option<PacketStart>,
    ) -> bool {
        let mut rest = [0xFF; _];
        let Some(head) = self.takes_stamps.then(|| write(&mut self.sequence, &mut rest)).flatten()
        else {
            return false;
        };
        self.bytes.extend(super::sequence::start_bytes(head).iter().chain(&rest).take(2 + head.0));
        self.stamps += 1;
        true
    }

    /// Offers no more room than is asked for, and gives some events up halfway.
    fn encode(&mut self, event: &Event<'_>, rng: &mut Rng) -> bool {
        let mut out = vec![0xFF; rng.usize(..400)];
        for _ in 0..if rng.u32(..8) == 0 { 2 } else { usize::MAX } {
            let written = self.sequence.encode(event, &mut out);
            self.takes_stamps = written.is_ok();
            match written {
                Ok(len) => {
                    self.bytes.extend(&out[..len]);
                    return true;
                }
                Err(NoRoom(needed)) => out = vec![0xFF; needed],
            }
        }
        false
    }

    /// Returns how many events were stamped.
    fn check(self, seed: u64) -> usize {
        let found = decode(&self.bytes);
        assert_eq!(found.len(), self.expected.len(), "seed {seed}");
        for (found, expected) in found.iter().zip(&self.expected) {
            assert_eq!(found, expected, "seed {seed}");
        }
        self.stamps
    }
}

fn next_time(rng: &mut Rng, time: u64, goes_back: bool) -> u64 {
    match rng.u32(..20) {
        0 => number(rng) >> 2,
        1 => (time + (number(rng) >> 24)) % (1 << 62),
        _ if goes_back => time.saturating_sub(rng.u64(..100)),
        _ => time + rng.u64(..20_000),
    }
}

fn any_events(seed: u64) -> usize {
    let rng = &mut Rng::with_seed(seed);
    let ids = TraceIds::new(seed, None);
    let mut output = Output::new(ids.clone(), 1 << rng.u32(6..19));
    let sites: Vec<_> = (1..rng.u32(2..40)).map(|count| Site::new(rng, count)).collect();
    let mut time = 0;

    for _ in 0..600 {
        time = next_time(rng, time, seed.is_multiple_of(5));
        let site = rng.choice(&sites).filter(|_| rng.u32(..4) > 0);
        let is_counter = site.map_or(rng.u32(..4) == 0, |site| site.is_counter);
        let (kind, kind_id) = match rng.u32(..4) {
            0 | 1 if is_counter => (Kind::Sample(Number::Int(number(rng) as i64)), Type::Counter),
            _ if is_counter => (Kind::Sample(Number::Float(rng.f64())), Type::Counter),
            0 => (Kind::Begin, Type::SliceBegin),
            1 => (Kind::End, Type::SliceEnd),
            2 => (Kind::Instant, Type::Instant),
            _ => (Kind::Interval { end: time + (number(rng) >> 2) }, Type::SliceBegin),
        };
        let site = site.filter(|_| kind_id != Type::SliceEnd);
        let (category, name, file) = (text(rng), text(rng), text(rng));
        let category = site.and_then(|it| it.category).map_or(Text::Chosen(&category), Text::Fixed);
        let fixed_name = site.and_then(|it| it.name).filter(|_| rng.u32(..8) > 0);
        let name = fixed_name.map_or(Text::Chosen(&name), Text::Fixed);

        let track = (!is_counter && rng.bool()).then(|| Track::new(text(rng)));
        let mut place = track.as_ref().map_or(Place::Default, Place::Track);
        let mut want = TrackEvent::default();
        want.set_type(kind_id);
        want.track_uuid = track.as_ref().map(|track| ids.uuid(track));
        match kind {
            Kind::End => {}
            Kind::Sample(Number::Int(value)) => want.counter_value = Some(value),
            Kind::Sample(Number::Float(value)) => want.double_counter_value = Some(value),
            _ => {
                (want.categories, want.name) =
                    (vec![category.as_str().into()], Some(name.as_str().into()))
            }
        }
        if is_counter {
            place = Place::NamedCounter;
            want.track_uuid = Some(ids.uuid(&Counter::new(name.as_str()).0));
        }

        // A site's annotations are either all in a list or all plain, and any may be absent.
        let (is_listed, count) = (rng.bool(), [0, 1, 3, 12][rng.usize(..4)]);
        let values: Vec<_> = (0..count)
            .map(|index| {
                let fixed = site.map(|site| site.keys[index]).filter(|_| index % 3 != 2);
                let (key, depth) =
                    (fixed.map_or(text(rng), str::to_owned), if is_listed { 2 } else { 0 });
                (fixed, (rng.u32(..count as u32) < 2).then(|| annotation(rng, Some(key), depth)))
            })
            .collect();
        let mut args: Vec<_> = (values.iter())
            .map(|(fixed, value)| {
                let chosen = Text::Chosen(value.as_ref().map_or("", DebugAnnotation::name));
                Arg::new(fixed.map_or(chosen, Text::Fixed), value)
            })
            .collect();
        let mut list = ArgList::default();
        if is_listed {
            args.drain(..).enumerate().for_each(|(index, arg)| list.push_nth(index, arg));
        }
        want.debug_annotations = values.iter().filter_map(|(_, value)| value.clone()).collect();

        want.flow_ids = (0..rng.usize(..3)).map(|_| number(rng)).collect();
        want.terminating_flow_ids = (0..rng.usize(..2)).map(|_| number(rng)).collect();
        let steps = |ids: &[u64], is_last| -> Vec<_> {
            ids.iter().map(|&id| FlowStep::new(Flow::from_id(id), is_last)).collect()
        };
        let flows =
            [steps(&want.flow_ids, false), steps(&want.terminating_flow_ids, true)].concat();
        let extras = (site.is_none() && rng.bool()).then(|| Extras {
            sample: None,
            file,
            line: rng.bool().then(|| rng.u32(..)),
        });
        if let Some(Extras { file, line, .. }) = &extras {
            let at = |line| SourceLocation {
                iid: None,
                file_name: Some(file.clone()),
                line_number: Some(line),
                function_name: None,
            };
            want.source_location = line.map(at);
        }

        let correlation = (rng.u8(..4) == 0).then(|| number(rng));
        want.correlation_id = correlation;
        let (site, extras) = (site.map(|site| site.id), extras.as_ref());
        let content = Content {
            site,
            category,
            name,
            list: Some(&list),
            args: &args,
            flows: &flows,
            correlation,
            extras,
            log: None,
        };
        let event = Event::new(kind, time, place, &content);
        let is_stamped = output.stamp(|sequence, out| sequence.stamp(&event, out));
        if is_stamped || output.encode(&event, rng) {
            let track_uuid = want.track_uuid;
            output.expected.push((time, want));
            // A stamp writes only an interval's begin.
            if let (Kind::Interval { end }, false) = (kind, is_stamped) {
                let r#type = Some(Type::SliceEnd.into());
                output
                    .expected
                    .push((end, TrackEvent { r#type, track_uuid, ..Default::default() }));
            }
        }
    }
    output.check(seed)
}

#[test]
fn prost_reads_back_what_was_encoded_or_stamped() {
    let stamps: usize = (0..60).map(any_events).sum();
    assert!(stamps > 2_000, "only {stamps} events were stamped");
}

/// With enough sites that some ids take two bytes, and budgets that make the sequence start afresh.
#[cfg(feature = "record")]
#[test]
fn prost_reads_back_what_sites_stamped_from_their_templates() {
    use super::sequence::{Annotations, SiteKind};
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let mut output = Output::new(TraceIds::new(seed, None), 1 << rng.u32(14..19));
        let texts = |count| {
            ["category", "name", "first", "second"].map(|it| &*format!("{it} {count}").leak())
        };
        let sites: Vec<_> = (1..rng.u32(2..300))
            .map(|it| (SiteInfo::nth(it, Some(("src/main.rs", it))), texts(it)))
            .collect();
        let mut time = 0;
        for _ in 0..5_000 {
            time = next_time(rng, time, false);
            let &(id, [category, name, keys @ ..]) = rng.choice(&sites).unwrap();
            let values =
                keys.map(|key| (rng.u32(..4) > 0).then(|| annotation(rng, Some(key.into()), 0)));
            let (site_kind, kind) =
                [(SiteKind::Begin, Kind::Begin), (SiteKind::Instant, Kind::Instant)]
                    [rng.usize(..2)];
            let args = [Arg::fixed(keys[0], &values[0]), Arg::fixed(keys[1], &values[1])];
            let named = Content::named(Text::Fixed(category), Text::Fixed(name));
            let content = Content { site: Some(id), args: &args, ..named };
            let typed = (&values[0], (&values[1], ()));
            if output.stamp(|sequence, out| {
                sequence.stamp_site(id, site_kind, time, Place::Default, Annotations(&typed), out)
            }) || output.encode(&Event::new(kind, time, Place::Default, &content), rng)
            {
                let want = TrackEvent {
                    r#type: Some(kind.as_type().into()),
                    categories: vec![category.into()],
                    name: Some(name.into()),
                    debug_annotations: values.into_iter().flatten().collect(),
                    source_location: id.location.map(|(file, line)| SourceLocation {
                        iid: None,
                        file_name: Some(file.into()),
                        line_number: Some(line),
                        function_name: None,
                    }),
                    ..Default::default()
                };
                output.expected.push((time, want));
            }
        }
        assert!(output.check(seed) > 1_000, "seed {seed}");
    }
}

#[cfg(feature = "record")]
#[test]
fn the_usual_stamps_take_each_length_of_step_up_to_a_quarter_of_a_second() {
    let (rng, id) = (&mut Rng::with_seed(0), SiteInfo::nth(1, None));
    let mut output = Output::new(TraceIds::new(0, None), 1 << 20);
    let content = Content { site: Some(id), ..Content::named(Text::Fixed("c"), Text::Fixed("n")) };
    while !output.encode(&Event::new(Kind::Begin, 0, Place::Default, &content), rng) {}
    let (mut time, mut expected) = (0, vec![(0, Type::SliceBegin)]);
    for step in (0..28).flat_map(|bits| [1 << bits, (2 << bits) - 1]) {
        let (begin, end) = (Type::SliceBegin, Type::SliceEnd);
        for kinds in [&[begin][..], &[end, begin], &[end]] {
            time += step;
            let (sequence, out) = (&mut output.sequence, &mut [0xFF; _]);
            let len = match kinds {
                [kind] => sequence.stamp_usual((*kind == begin).then_some(id), time, out),
                _ => sequence.stamp_usual_stage(id, time, out),
            };
            output.bytes.extend(&out[..len.unwrap()]);
            expected.extend(kinds.iter().map(|kind| (time, *kind)));
        }
    }
    for refused in [time - 1, time + (1 << 28)] {
        assert_eq!(output.sequence.stamp_usual(None, refused, &mut [0; _]), None);
    }
    let found = decode(&output.bytes);
    assert_eq!(Vec::from_iter(found.iter().map(|it| (it.0, it.1.r#type()))), expected);
    assert!(found.iter().all(|(_, it)| (it.name() == "n") == (it.r#type() == Type::SliceBegin)));
}
