//! The text of the JSON file.

use crate::read::escape::terminal_safe;
use crate::read::event::Data;
use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

/// One element of `traceEvents`, with the format's own names.
#[derive(Default, Serialize)]
pub struct Record<'a> {
    pub ph: &'a str,
    pub name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub cat: &'a str,
    pub ts: Micros,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dur: Option<Micros>,
    /// The thread's CPU time in microseconds, and for a whole slice how much of that it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tts: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tdur: Option<u64>,
    pub pid: u32,
    pub tid: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// An instant's scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s: Option<&'a str>,
    /// What the head of an arrow binds to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bp: Option<&'a str>,
    #[serde(skip_serializing_if = "Args::is_empty")]
    pub args: Args<'a>,
}

/// Nanoseconds, written as exact microseconds. A float would round large ones.
#[derive(Clone, Copy, Default)]
pub struct Micros(pub u64);

impl Serialize for Micros {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let text = format!("{}.{:03}", self.0 / 1000, self.0 % 1000);
        RawValue::from_string(text).map_err(S::Error::custom)?.serialize(out)
    }
}

#[derive(Clone, Copy, Default)]
pub enum Args<'a> {
    #[default]
    None,
    Entries(&'a [(Arc<str>, Data)]),
    Value(f64),
    Name(&'a str),
}

impl Args<'_> {
    fn is_empty(&self) -> bool {
        matches!(self, Self::None | Self::Entries([]))
    }
}

impl Serialize for Args<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::None => out.serialize_none(),
            Self::Value(value) => out.collect_map([("value", Value(&Data::Float(value)))]),
            Self::Name(name) => out.collect_map([("name", name)]),
            // As in Perfetto, the last value of a key stands.
            Self::Entries(entries) => {
                let last: HashMap<_, _> =
                    entries.iter().zip(0..).map(|(it, at)| (&it.0, at)).collect();
                let kept = entries.iter().zip(0..).filter(|((key, _), at)| last[key] == *at);
                out.collect_map(kept.map(|((key, value), _)| (&**key, Value(value))))
            }
        }
    }
}

pub struct Value<'a>(pub &'a Data);

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Data::Bool(value) => value.serialize(out),
            Data::Int(value) => value.serialize(out),
            Data::Uint(value) => value.serialize(out),
            Data::Float(value) if value.is_finite() => value.serialize(out),
            // JSON has no such numbers. These are the spellings that Chrome uses.
            Data::Float(value) if value.is_nan() => "NaN".serialize(out),
            Data::Float(value) => {
                if *value > 0.0 { "Infinity" } else { "-Infinity" }.serialize(out)
            }
            Data::Text(text) => text.serialize(out),
            Data::Pointer(address) => out.collect_str(&format_args!("{address:#x}")),
            Data::Json(text) => match serde_json::from_str::<serde_json::Value>(text) {
                Ok(value) => value.serialize(out),
                Err(_) => text.serialize(out),
            },
            Data::Array(values) => out.collect_seq(values.iter().map(Value)),
            Data::Dict(entries) => Args::Entries(entries).serialize(out),
        }
    }
}

/// Streams the file, with a record on each line.
pub struct Records<W: Write> {
    out: BufWriter<W>,
    separator: &'static str,
}

impl<W: Write> Records<W> {
    pub fn open(out: W) -> io::Result<Self> {
        let mut out = BufWriter::with_capacity(64 << 10, out);
        out.write_all(br#"{"traceEvents":["#)?;
        Ok(Self { out, separator: "\n" })
    }

    pub fn write(&mut self, record: &Record<'_>) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        self.out.write_all(terminal_safe(&serde_json::to_string(record)?).as_bytes())
    }

    pub fn close(mut self) -> io::Result<()> {
        self.out.write_all(b"\n],\"displayTimeUnit\":\"ns\"}\n")?;
        self.out.flush()
    }
}
