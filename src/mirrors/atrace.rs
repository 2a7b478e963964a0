//! Android's marker format, whose fields have bars between them.

use super::format::{Format, Slice, Written};
use super::marker::{MAX_NAME_BYTES, MAX_TRACK_BYTES, Marker, field};
use crate::os;
use crate::vocabulary::counter::sealed::Number;

pub struct Atrace {
    marker: Marker,
    pid: u32,
}

impl Atrace {
    pub fn new(marker: Marker) -> Self {
        Self { marker, pid: os::process_id() }
    }
}

/// Perfetto refuses most lines with an empty field.
fn text(text: &str, bytes: usize, may_have_bars: bool, out: &mut Written) -> String {
    field(if text.is_empty() { "?" } else { text }, bytes, may_have_bars, out)
}

fn track_of(slice: &Slice, out: &mut Written) -> Option<String> {
    slice.track.as_ref().map(|track| text(&track.0.name, MAX_TRACK_BYTES, false, out))
}

impl Format for Atrace {
    fn is_live(&self) -> bool {
        true
    }

    fn begin(&self, slice: &Slice, out: &mut Written) -> bool {
        let (Self { marker, pid }, cookie) = (self, slice.number);
        let name = text(&slice.name, MAX_NAME_BYTES, slice.track.is_none(), out);
        match track_of(slice, out) {
            None => marker.write(format_args!("B|{pid}|{name}"), out),
            Some(track) => marker.write(format_args!("G|{pid}|{track}|{name}|{cookie}"), out),
        }
        true
    }

    fn end(&self, slice: &Slice, _time: u64, out: &mut Written) {
        let (Self { marker, pid }, cookie) = (self, slice.number);
        match track_of(slice, &mut Written::default()) {
            None => marker.write(format_args!("E|{pid}"), out),
            Some(track) => marker.write(format_args!("H|{pid}|{track}|{cookie}"), out),
        }
    }

    fn instant(&self, instant: &Slice, out: &mut Written) {
        let (Self { marker, pid }, name) = (self, text(&instant.name, MAX_NAME_BYTES, false, out));
        match track_of(instant, out) {
            None => marker.write(format_args!("I|{pid}|{name}"), out),
            Some(track) => marker.write(format_args!("N|{pid}|{track}|{name}"), out),
        }
    }

    fn sample(&self, counter: &str, _time: u64, value: Number, out: &mut Written) {
        let (Self { marker, pid }, name) = (self, text(counter, MAX_NAME_BYTES, false, out));
        let value = match value {
            Number::Int(value) => value,
            Number::Float(value) if !value.is_finite() => return out.is_dropped = true,
            Number::Float(value) => {
                out.is_cut |= (value as i64) as f64 != value;
                value.round() as i64
            }
        };
        marker.write(format_args!("C|{pid}|{name}|{value}"), out);
    }
}
