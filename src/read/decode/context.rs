//! What an event says of itself besides its annotations: where it came from, and what it belongs to.

use super::Decoded;
use super::fields::{Payload::*, each_field, find_varint, text};
use super::sequences::RawEvent;
use crate::encoding::schema::field::{log_message, source_location, track_event::*};
use crate::read::event::{Data, Entries};
use crate::read::warning::Skips;

impl RawEvent<'_> {
    /// Under the names that Perfetto gives them. Fields that have no such form are counted.
    pub fn context(&self, skips: &mut Skips) -> Decoded<Entries> {
        let (mut entries, state) = (Entries::new(), &self.sequence.state);
        each_field(self.body, |number, payload| {
            let mut add = |key: &str, value: Option<Data>| {
                entries.extend(value.map(|value| (key.into(), value)));
            };
            match (number, payload) {
                (SOURCE_LOCATION, Bytes(it)) => add("source_location", Some(location(it))),
                (SOURCE_LOCATION_IID, Varint(iid)) => {
                    add("source_location", state.locations.get(&iid).map(|it| location(it)))
                }
                (CORRELATION_ID, Varint(id)) => add("correlation_id", Some(Data::Uint(id))),
                (CORRELATION_ID_STR, Bytes(id)) => {
                    add("correlation_id", Some(Data::Text(text(id).into())))
                }
                (CORRELATION_ID_STR_IID, Varint(iid)) => {
                    let id = state.correlation_ids.get(&iid);
                    add("correlation_id", id.map(|it| Data::Text(it.text.clone())))
                }
                (LOG_MESSAGE, Bytes(log)) => {
                    let iid = find_varint(log, log_message::BODY_IID).unwrap_or(None);
                    let body = iid.and_then(|iid| state.log_bodies.get(&iid));
                    add("log_message", body.map(|it| Data::Text(it.text.clone())))
                }
                (NAME | CATEGORIES | DEBUG_ANNOTATIONS | LEGACY_EVENT, _) => {}
                (_, Bytes(_)) | (CALLSTACK_IID, _) => skips.count("typed fields of events"),
                _ => {}
            }
            Ok(())
        })?;
        Ok(entries)
    }
}

/// A location that is damaged is given as far as it goes, since no other pass reads it.
fn location(bytes: &[u8]) -> Data {
    use source_location::*;
    let mut entries = Entries::new();
    let _ = each_field(bytes, |number, payload| {
        entries.push(match (number, payload) {
            (FILE_NAME, Bytes(it)) => ("file_name".into(), Data::Text(text(it).into())),
            (FUNCTION_NAME, Bytes(it)) => ("function_name".into(), Data::Text(text(it).into())),
            (LINE_NUMBER, Varint(it)) => ("line_number".into(), Data::Uint(it)),
            _ => return Ok(()),
        });
        Ok(())
    });
    Data::Dict(entries)
}
