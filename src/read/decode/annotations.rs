//! An event's annotations.

use super::Decoded;
use super::fields::{Payload::*, each_field, text};
use super::sequences::RawEvent;
use super::state::State;
use crate::encoding::schema::field::{debug_annotation::*, nested_value, track_event};
use crate::read::event::{Data, Entries};
use crate::vocabulary::error::BadTrace;
use crate::vocabulary::limits::MAX_READ_DEPTH;
use std::sync::Arc;

impl RawEvent<'_> {
    /// As in Perfetto, an annotation with no value is left out.
    pub fn annotations(&self) -> Decoded<Entries> {
        let mut entries = Entries::new();
        let body = if self.has_annotations { self.body } else { &[] };
        each_field(body, |number, payload| {
            if let (track_event::DEBUG_ANNOTATIONS, Bytes(bytes)) = (number, payload) {
                entries.extend(annotation(bytes, &self.sequence.state, 0)?);
            }
            Ok(())
        })?;
        Ok(entries)
    }

    /// Whether it has one of our own marks.
    #[cold]
    pub fn is_marked(&self, mark: &str) -> Decoded<bool> {
        Ok(self.annotations()?.iter().any(|(key, _)| **key == *mark))
    }
}

fn annotation(bytes: &[u8], state: &State, depth: u32) -> Decoded<Option<(Arc<str>, Data)>> {
    let depth = deeper(depth)?;
    let (mut key, mut value, mut dict, mut array) = (None, None, Vec::new(), Vec::new());
    let (mut proto_type, mut proto) = (None, None);
    each_field(bytes, |number, payload| {
        match (number, payload) {
            (NAME_IID, Varint(iid)) => key = state.keys.get(&iid).map(|it| it.text.clone()),
            (NAME, Bytes(name)) => key = Some(text(name).into()),
            (BOOL_VALUE, Varint(it)) => value = Some(Data::Bool(it != 0)),
            (UINT_VALUE, Varint(it)) => value = Some(Data::Uint(it)),
            (INT_VALUE, Varint(it)) => value = Some(Data::Int(it as i64)),
            (DOUBLE_VALUE, Fixed64(it)) => value = Some(Data::Float(f64::from_bits(it))),
            (POINTER_VALUE, Varint(it)) => value = Some(Data::Pointer(it)),
            (STRING_VALUE, Bytes(it)) => value = Some(Data::Text(text(it).into())),
            (STRING_VALUE_IID, Varint(iid)) => {
                value = state.values.get(&iid).map(|it| Data::Text(it.text.clone()));
            }
            (LEGACY_JSON_VALUE, Bytes(it)) => value = Some(Data::Json(text(it).into())),
            (PROTO_TYPE_NAME, Bytes(name)) => proto_type = Some(text(name).into()),
            (PROTO_TYPE_NAME_IID, Varint(iid)) => {
                proto_type = state.value_types.get(&iid).map(|it| it.text.clone());
            }
            (PROTO_VALUE, Bytes(it)) => proto = Some(it),
            (NESTED_VALUE, Bytes(it)) => value = nested(it, depth)?,
            (DICT_ENTRIES, Bytes(it)) => dict.extend(annotation(it, state, depth)?),
            (ARRAY_VALUES, Bytes(it)) => array.extend(annotation(it, state, depth)?.map(|it| it.1)),
            _ => {}
        }
        Ok(())
    })?;
    let value = value.or_else(|| Some(encoded_message(proto_type, proto?)));
    Ok(value.or(container(dict, array)).map(|value| (key.unwrap_or_default(), value)))
}

/// Only its producer's schema could decode a message, so it is given as its type and its bytes.
fn encoded_message(type_name: Option<Arc<str>>, bytes: &[u8]) -> Data {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Data::Dict(vec![
        ("proto_type".into(), Data::Text(type_name.unwrap_or_default())),
        ("proto_hex".into(), Data::Text(hex.into())),
    ])
}

fn nested(bytes: &[u8], depth: u32) -> Decoded<Option<Data>> {
    use nested_value::*;
    let depth = deeper(depth)?;
    let (mut value, mut keys, mut values, mut array) = (None, Vec::new(), Vec::new(), Vec::new());
    each_field(bytes, |number, payload| {
        match (number, payload) {
            (DICT_KEYS, Bytes(it)) => keys.push(Arc::from(text(it))),
            (DICT_VALUES, Bytes(it)) => values.push(nested(it, depth)?),
            (ARRAY_VALUES, Bytes(it)) => array.extend(nested(it, depth)?),
            (INT_VALUE, Varint(it)) => value = Some(Data::Int(it as i64)),
            (DOUBLE_VALUE, Fixed64(it)) => value = Some(Data::Float(f64::from_bits(it))),
            (BOOL_VALUE, Varint(it)) => value = Some(Data::Bool(it != 0)),
            (STRING_VALUE, Bytes(it)) => value = Some(Data::Text(text(it).into())),
            _ => {}
        }
        Ok(())
    })?;
    let dict = keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?)));
    Ok(value.or(container(dict.collect(), array)))
}

fn container(dict: Entries, array: Vec<Data>) -> Option<Data> {
    match (dict.is_empty(), array.is_empty()) {
        (false, _) => Some(Data::Dict(dict)),
        (true, false) => Some(Data::Array(array)),
        (true, true) => None,
    }
}

fn deeper(depth: u32) -> Decoded<u32> {
    if depth > MAX_READ_DEPTH { Err(BadTrace::NestedTooDeep) } else { Ok(depth + 1) }
}
