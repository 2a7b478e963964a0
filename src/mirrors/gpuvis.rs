//! The markers of gpuvis: free text, in which it looks for settings such as `begin_ctx=`.

use super::format::{Format, Slice, Written};
use super::marker::{MAX_NAME_BYTES, Marker, field};
use crate::clock;
use crate::vocabulary::counter::sealed::Number;
use std::fmt;

/// How those settings end, in any letter case.
const SETTINGS: [&str; 6] = ["ltime=", "duration=", "_ctx=", "_gctx=", "tid=", "offset="];
/// An event that is further than this from the present says how far.
const PRESENT_NANOS: i64 = 20_000;

pub struct Gpuvis(pub Marker);

impl Gpuvis {
    fn write(&self, name: &str, time: u64, rest: fmt::Arguments<'_>, out: &mut Written) {
        let mut name = field(name, MAX_NAME_BYTES, false, out);
        if name.contains('=') && SETTINGS.iter().any(|it| name.to_ascii_lowercase().contains(it)) {
            (name, out.is_cut) = (name.replace('=', ":"), true);
        }
        match time as i64 - clock::now() as i64 {
            offset if offset.abs() <= PRESENT_NANOS => {
                self.0.write(format_args!("{name}{rest}"), out)
            }
            offset => self.0.write(format_args!("{name}{rest} (offset={offset})"), out),
        }
    }
}

/// A context pairs only within a thread, so any other slice is one line at its end.
impl Format for Gpuvis {
    fn begin(&self, slice: &Slice, out: &mut Written) -> bool {
        if slice.track.is_none() {
            self.write(
                &slice.name,
                slice.start,
                format_args!(" (begin_ctx={})", slice.number),
                out,
            );
        }
        slice.track.is_none()
    }

    fn end(&self, slice: &Slice, time: u64, out: &mut Written) {
        match slice.track {
            None => self.write("", time, format_args!(" (end_ctx={})", slice.number), out),
            Some(_) => self.write(
                &slice.name,
                time,
                format_args!(" (lduration=-{})", time - slice.start),
                out,
            ),
        }
    }

    fn instant(&self, instant: &Slice, out: &mut Written) {
        self.write(&instant.name, instant.start, format_args!(""), out);
    }

    fn sample(&self, counter: &str, time: u64, value: Number, out: &mut Written) {
        match value {
            Number::Int(value) => self.write(counter, time, format_args!(": {value}"), out),
            Number::Float(value) => self.write(counter, time, format_args!(": {value:?}"), out),
        }
    }
}
