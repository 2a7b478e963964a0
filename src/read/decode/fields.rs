//! The fields of a protobuf message.

use super::Decoded;
use crate::encoding::wire::take_varint;
use crate::vocabulary::error::BadTrace::Damaged;
use std::borrow::Cow;

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32,
    Bytes(&'a [u8]),
}

/// Takes a field's number and payload from the front of `message`.
#[inline(always)]
pub fn take_field<'a>(message: &mut &'a [u8]) -> Decoded<(u32, Payload<'a>)> {
    let overrun = Damaged("a field runs past the end of its message");
    let key = varint(message).ok_or(overrun)?;
    let payload = match key & 7 {
        0 => varint(message).map(Payload::Varint),
        1 => take(message, 8)
            .and_then(<[u8]>::first_chunk)
            .map(|bytes| Payload::Fixed64(u64::from_le_bytes(*bytes))),
        2 => varint(message).and_then(|len| take(message, len)).map(Payload::Bytes),
        5 => take(message, 4).map(|_| Payload::Fixed32),
        _ => return Err(Damaged("a field has an unknown wire type")),
    };
    match u32::try_from(key >> 3) {
        Ok(number @ 1..) => Ok((number, payload.ok_or(overrun)?)),
        _ => Err(Damaged("a field has an impossible number")),
    }
}

#[inline(always)]
pub fn each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u32, Payload<'a>) -> Decoded<()>,
) -> Decoded<()> {
    while !message.is_empty() {
        let (number, payload) = take_field(&mut message)?;
        visit(number, payload)?;
    }
    Ok(())
}

/// The last value of one varint field.
pub fn find_varint(message: &[u8], wanted: u32) -> Decoded<Option<u64>> {
    let mut found = None;
    each_field(message, |number, payload| {
        if let (true, Payload::Varint(value)) = (number == wanted, payload) {
            found = Some(value);
        }
        Ok(())
    })?;
    Ok(found)
}

/// The last value of one field that is a string or a message.
pub fn find_bytes(message: &[u8], wanted: u32) -> Decoded<Option<&[u8]>> {
    let mut found = None;
    each_field(message, |number, payload| {
        if let (true, Payload::Bytes(bytes)) = (number == wanted, payload) {
            found = Some(bytes);
        }
        Ok(())
    })?;
    Ok(found)
}

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// For the rare messages that hold no text.
pub fn message<M: prost::Message + Default>(bytes: &[u8]) -> Decoded<M> {
    M::decode(bytes).map_err(|_| Damaged("a message does not fit its schema"))
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    if let [byte @ 0..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Some((*byte).into());
    }
    take_varint(bytes)
}

#[inline(always)]
fn take<'a>(bytes: &mut &'a [u8], len: u64) -> Option<&'a [u8]> {
    bytes.split_off(..usize::try_from(len).ok()?)
}
