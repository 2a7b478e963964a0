//! What a sequence has interned, and its defaults: all that a clear forgets.

use super::Decoded;
use super::fields::{Payload::*, each_field, find_varint, message, text};
use super::packet::Packet;
use crate::encoding::schema::field::{event_name, interned_data::*, source_location};
use crate::encoding::schema::{TracePacketDefaults, TrackEventDefaults};
use crate::read::symbols::SharedText;
use crate::vocabulary::hash::KeyMap;

#[derive(Default)]
pub struct State {
    pub categories: KeyMap<SharedText>,
    pub names: KeyMap<SharedText>,
    pub keys: KeyMap<SharedText>,
    pub values: KeyMap<SharedText>,
    pub correlation_ids: KeyMap<SharedText>,
    pub log_bodies: KeyMap<SharedText>,
    /// Still encoded, since few passes want them.
    pub locations: KeyMap<Box<[u8]>>,
    pub default_clock: u32,
    pub defaults: TrackEventDefaults,
}

impl State {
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
