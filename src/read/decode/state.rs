//! What a sequence has interned, and its defaults: all that a clear forgets.

use super::Decoded;
use super::fields::{Payload::*, each_field, find_varint, message, text};
use super::packet::Packet;
use crate::encoding::schema::field::{event_name, interned_data::*, source_location, trace_packet};
use crate::encoding::schema::{TracePacketDefaults, TrackEventDefaults};
use crate::encoding::wire::Out;
use crate::read::symbols::SharedText;
use crate::vocabulary::hash::KeyMap;
use prost::Message;

#[derive(Default)]
pub struct State {
    pub categories: KeyMap<SharedText>,
    pub names: KeyMap<SharedText>,
    pub keys: KeyMap<SharedText>,
    pub values: KeyMap<SharedText>,
    pub value_types: KeyMap<SharedText>,
    pub correlation_ids: KeyMap<SharedText>,
    pub log_bodies: KeyMap<SharedText>,
    /// Still encoded, since few passes want them.
    pub locations: KeyMap<Box<[u8]>>,
    pub default_clock: u32,
    pub defaults: TrackEventDefaults,
}

impl State {
    /// A packet from which [`update`](Self::update) makes this state again.
    pub fn into_packet(self) -> Box<[u8]> {
        let mut interned = Vec::new();
        for (field, table) in [
            (EVENT_CATEGORIES, self.categories),
            (EVENT_NAMES, self.names),
            (DEBUG_ANNOTATION_NAMES, self.keys),
            (DEBUG_ANNOTATION_STRING_VALUES, self.values),
            (DEBUG_ANNOTATION_VALUE_TYPE_NAMES, self.value_types),
            (CORRELATION_ID_STR, self.correlation_ids),
            (LOG_MESSAGE_BODY, self.log_bodies),
        ] {
            for (iid, shared) in table {
                let entry = interned.open(field);
                interned.varint_field(event_name::IID, iid);
                interned.bytes_field(event_name::NAME, shared.text.as_bytes());
                interned.close(entry);
            }
        }
        self.locations.values().for_each(|entry| interned.bytes_field(SOURCE_LOCATIONS, entry));
        let defaults = TracePacketDefaults {
            timestamp_clock_id: Some(self.default_clock),
            track_event_defaults: Some(self.defaults),
            ..TracePacketDefaults::default()
        };
        let mut packet = Vec::new();
        packet.bytes_field(trace_packet::INTERNED_DATA, &interned);
        packet.bytes_field(trace_packet::TRACE_PACKET_DEFAULTS, &defaults.encode_to_vec());
        packet.as_slice().into()
    }

    pub fn update(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        if let Some(defaults) = packet.defaults {
            let defaults: TracePacketDefaults = message(defaults)?;
            self.default_clock = defaults.timestamp_clock_id();
            self.defaults = defaults.track_event_defaults.unwrap_or_default();
        }
        each_field(packet.interned.unwrap_or_default(), |number, payload| {
            let Bytes(entry) = payload else { return Ok(()) };
            match number {
                EVENT_CATEGORIES => intern(&mut self.categories, entry),
                EVENT_NAMES => intern(&mut self.names, entry),
                DEBUG_ANNOTATION_NAMES => intern(&mut self.keys, entry),
                DEBUG_ANNOTATION_STRING_VALUES => intern(&mut self.values, entry),
                DEBUG_ANNOTATION_VALUE_TYPE_NAMES => intern(&mut self.value_types, entry),
                CORRELATION_ID_STR => intern(&mut self.correlation_ids, entry),
                LOG_MESSAGE_BODY => intern(&mut self.log_bodies, entry),
                SOURCE_LOCATIONS => find_varint(entry, source_location::IID).map(|iid| {
                    self.locations.entry(iid.unwrap_or(0)).or_insert_with(|| entry.into());
                }),
                _ => Ok(()),
            }
        })
    }
}

/// All tables of text have entries of this shape. The first definition of an id stands.
fn intern(table: &mut KeyMap<SharedText>, entry: &[u8]) -> Decoded<()> {
    let (mut iid, mut name) = (0, &[][..]);
    each_field(entry, |number, payload| {
        match (number, payload) {
            (event_name::IID, Varint(id)) => iid = id,
            (event_name::NAME, Bytes(bytes)) => name = bytes,
            _ => {}
        }
        Ok(())
    })?;
    table.entry(iid).or_insert_with(|| SharedText::new(&text(name)));
    Ok(())
}
