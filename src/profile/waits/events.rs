//! Encodes the events of waits, on a sequence that also declares call stacks.
//!
//! `encoding::sequence` cannot serve here: it would start the sequence afresh without a word to the
//! table of stacks, and it does not intern the texts of annotations, which are long and repeat.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::schema::field::{debug_annotation, trace_packet, track_event};
use crate::encoding::schema::trace_packet::Data;
use crate::encoding::schema::track_event::Type;
use crate::encoding::schema::{
    DebugAnnotationName, EventCategory, EventName, InternedData, InternedString, TracePacket,
};
use crate::encoding::waits;
use crate::encoding::wire::Out;
use crate::os;
use crate::profile::code::frame::Frame;
use crate::profile::stack_table::StackTable;
use crate::recording::outbox::{Destination, Outbox};
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use crate::vocabulary::track::Track;

pub enum Value<'a> {
    Text(&'a str),
    Number(u64),
    True,
    /// It is written as its id.
    Stack(&'a [Frame]),
}

#[derive(Clone, Copy)]
pub enum Arrow {
    From(u64),
    To(u64),
}

/// An event on the track of one thread's waits.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub kind: Type,
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    /// An end has none.
    pub name: Option<&'a str>,
    pub annotations: &'a [(&'a str, Value<'a>)],
    pub arrow: Option<Arrow>,
}

#[derive(Clone, Copy)]
enum Table {
    Categories,
    Names,
    Keys,
    Values,
}

/// What the sequence has declared since it last started.
#[derive(Default)]
struct Declared {
    stacks: StackTable,
    /// The ids of texts, by a hash of the table and the text.
    texts: KeyMap<u64>,
    /// The uuids of tracks.
    tracks: KeySet,
}

pub struct EventWriter {
    pub out: Outbox,
    declared: Declared,
}

impl EventWriter {
    pub fn new(to: Destination) -> Self {
        Self { out: Outbox::new(to), declared: Declared::default() }
    }

    pub fn write(&mut self, event: &Event<'_>) {
        let declared_bytes = self.out.declared_bytes();
        if declared_bytes == 0 || declared_bytes > self.out.to.declaration_budget {
            self.out.start();
            self.declared = Declared::default();
        }
        // `encoding::scan` expects these two fields first.
        let mut body = Vec::<u8>::new();
        body.varint_field(track_event::TYPE, event.kind as u64);
        body.varint_field(track_event::TRACK_UUID, self.track(event));

        let category = self.intern(Table::Categories, waits::CATEGORY);
        body.varint_field(track_event::CATEGORY_IIDS, category);
        if let Some(name) = event.name {
            body.varint_field(track_event::NAME_IID, self.intern(Table::Names, name));
        }
        for (key, value) in event.annotations {
            let (field, number) = match value {
                Value::Text(text) => {
                    (debug_annotation::STRING_VALUE_IID, self.intern(Table::Values, text))
                }
                Value::Number(number) => (debug_annotation::UINT_VALUE, *number),
                Value::True => (debug_annotation::BOOL_VALUE, 1),
                Value::Stack(frames) => {
                    (debug_annotation::UINT_VALUE, self.declared.stacks.id(frames, &mut self.out))
                }
            };
            let annotation = body.open(track_event::DEBUG_ANNOTATIONS);
            body.varint_field(debug_annotation::NAME_IID, self.intern(Table::Keys, key));
            body.varint_field(field, number);
            body.close(annotation);
        }
        match event.arrow {
            Some(Arrow::From(flow)) => body.fixed64_field(track_event::FLOW_IDS, flow),
            Some(Arrow::To(flow)) => body.fixed64_field(track_event::TERMINATING_FLOW_IDS, flow),
            None => {}
        }
        self.out.write(event.time, trace_packet::TRACK_EVENT, &body);
    }

    /// The uuid of the event's track.
    fn track(&mut self, &Event { pid, tid, time, .. }: &Event<'_>) -> u64 {
        let thread = Track::thread(pid, tid, "");
        let track = Track::new(waits::TRACK).child_of(&thread);
        let uuid = self.out.to.ids.uuid(&track);
        if self.declared.tracks.contains(&uuid) {
            return uuid;
        }
        let process = (pid == os::process_id()).then(Track::current_process);
        for track in process.iter().chain([&thread, &track]) {
            let descriptor = self.out.to.ids.describe(track);
            if self.declared.tracks.insert(descriptor.uuid()) {
                // Without a time it could be sorted after the thread's end, and describe a new thread.
                self.out.declare(TracePacket {
                    timestamp: Some(time),
                    timestamp_clock_id: Some(TRACE_CLOCK),
                    data: Some(Data::TrackDescriptor(descriptor)),
                    ..Default::default()
                });
            }
        }
        uuid
    }

    fn intern(&mut self, table: Table, text: &str) -> u64 {
        let texts = &mut self.declared.texts;
        let next_id = texts.len() as u64 + 1;
        let id = *texts.entry(hash::text(table as u64, text.as_bytes())).or_insert(next_id);
        if id == next_id {
            let (mut new, iid, name) = (InternedData::default(), Some(id), Some(text.to_owned()));
            match table {
                Table::Categories => new.event_categories.push(EventCategory { iid, name }),
                Table::Names => new.event_names.push(EventName { iid, name }),
                Table::Keys => new.debug_annotation_names.push(DebugAnnotationName { iid, name }),
                Table::Values => {
                    let value = InternedString { iid, str: name.map(Into::into) };
                    new.debug_annotation_string_values.push(value);
                }
            }
            self.out.declare(TracePacket { interned_data: Some(new), ..Default::default() });
        }
        id
    }
}
