//! Changes some fields of a packet, and keeps the others byte for byte.

use super::ids::Renaming;
use crate::encoding::schema::field::{
    trace, trace_packet, trace_packet_defaults, track_descriptor, track_event, track_event_defaults,
};
use crate::encoding::wire::Out;
use crate::read::decode::Decoded;
use crate::read::decode::details::Sample;
use crate::read::decode::fields::{Payload, take_field};

/// What changes in a packet, apart from its ids.
#[derive(Default)]
pub struct Changes {
    pub drops_event: bool,
    pub added_time: u64,
    pub extra_samples: Option<[Vec<Sample>; 2]>,
    pub snapshot: Option<Vec<u8>>,
}

pub fn rewrite_packet(
    out: &mut Vec<u8>,
    packet: &[u8],
    renaming: &Renaming,
    changes: &Changes,
) -> Decoded<()> {
    use Payload::{Bytes, Varint};
    use trace_packet::*;
    let rename = |out: &mut Vec<u8>, number, payload: Payload<'_>, fields: &[u32]| match payload {
        Varint(uuid) if fields.contains(&number) => {
            out.varint_field(number, renaming.track(uuid));
            true
        }
        _ => false,
    };
    rewrite(out, trace::PACKET, packet, |out, number, payload| {
        match (number, payload) {
            (TIMESTAMP, Varint(time)) => {
                out.varint_field(number, time.wrapping_add(changes.added_time))
            }
            (TRUSTED_PACKET_SEQUENCE_ID, Varint(id)) => {
                out.varint_field(number, renaming.sequence(id))
            }
            (CLOCK_SNAPSHOT, Bytes(old)) => {
                out.bytes_field(number, changes.snapshot.as_deref().unwrap_or(old))
            }
            (TRACK_EVENT, _) if changes.drops_event => {}
            (TRACK_EVENT, Bytes(event)) => {
                use track_event::*;
                let mut lists =
                    changes.extra_samples.as_ref().map(|it| it.each_ref().map(|it| it.iter()));
                rewrite(out, number, event, |out, number, payload| {
                    let mut next = |list: usize| Some(lists.as_mut()?[list].next()?.value);
                    let tracks =
                        [TRACK_UUID, EXTRA_COUNTER_TRACK_UUIDS, EXTRA_DOUBLE_COUNTER_TRACK_UUIDS];
                    Ok(match number {
                        EXTRA_COUNTER_VALUES => {
                            next(0).map(|it| out.varint_field(number, it as i64 as u64)).is_some()
                        }
                        EXTRA_DOUBLE_COUNTER_VALUES => {
                            next(1).map(|it| out.fixed64_field(number, it.to_bits())).is_some()
                        }
                        _ => rename(out, number, payload, &tracks),
                    })
                })?;
            }
            (TRACK_DESCRIPTOR, Bytes(descriptor)) => {
                let tracks = [track_descriptor::UUID, track_descriptor::PARENT_UUID];
                rewrite(out, number, descriptor, |out, number, it| {
                    Ok(rename(out, number, it, &tracks))
                })?;
            }
            (TRACE_PACKET_DEFAULTS, Bytes(defaults)) => {
                use track_event_defaults::*;
                let tracks =
                    [TRACK_UUID, EXTRA_COUNTER_TRACK_UUIDS, EXTRA_DOUBLE_COUNTER_TRACK_UUIDS];
                rewrite(out, number, defaults, |out, number, payload| match (number, payload) {
                    (trace_packet_defaults::TRACK_EVENT_DEFAULTS, Bytes(inner)) => {
                        rewrite(out, number, inner, |out, number, it| {
                            Ok(rename(out, number, it, &tracks))
                        })
                        .map(|()| true)
                    }
                    _ => Ok(false),
                })?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}

/// Writes `message` as a field. Each of its own fields is copied, unless `replace` deals with it.
fn rewrite<'a>(
    out: &mut Vec<u8>,
    field: u32,
    mut message: &'a [u8],
    mut replace: impl FnMut(&mut Vec<u8>, u32, Payload<'a>) -> Decoded<bool>,
) -> Decoded<()> {
    let nested = out.open(field);
    while !message.is_empty() {
        let before = message;
        let (number, payload) = take_field(&mut message)?;
        if !replace(out, number, payload)? {
            out.bytes(&before[..before.len() - message.len()]);
        }
    }
    out.close(nested);
    Ok(())
}
