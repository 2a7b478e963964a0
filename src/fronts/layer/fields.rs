//! Collects the fields of a span or an event. This runs the user's `Debug` code, under no lock.

use crate::recording::engine::ArgList;
use crate::vocabulary::annotation::{Annotate, Arg};
use crate::vocabulary::counter::CounterValue;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use std::cell::Cell;
use std::fmt::{self, Write};
use tracing_core::Event;
use tracing_core::field::{Field, Visit};

const NAME: &str = "trackevent.name";
const TRACK: &str = "trackevent.track";
const COUNTER_PREFIX: &str = "counter.";
const KEPT_NAME_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Source {
    #[default]
    Span,
    Event,
    LogRecord,
}

#[derive(Clone, Default)]
pub struct Fields {
    pub args: ArgList,
    /// Kept as a string even when unused, for its memory.
    pub name: String,
    pub has_name: bool,
    pub track: Option<Track>,
    pub samples: Vec<(&'static str, Number)>,
    pub log_target: Option<String>,
    /// Whether the user has a field called `level`.
    pub has_level: bool,
    source: Source,
}

/// Visits an event with the thread's spare `Fields`, or with fresh ones while those are in use.
pub fn of_event(event: &Event<'_>, is_bridged: bool, emit: impl FnOnce(&Fields)) {
    thread_local!(static SPARE: Cell<Option<Box<Fields>>> = const { Cell::new(None) });
    let mut fields = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    fields.source = if is_bridged { Source::LogRecord } else { Source::Event };
    event.record(&mut *fields);
    emit(&fields);
    fields.clear();
    let _ = SPARE.try_with(|spare| spare.set(Some(fields)));
}

impl Fields {
    #[inline]
    pub fn clear(&mut self) {
        self.args.clear();
        self.samples.clear();
        (self.has_name, self.has_level, self.track, self.log_target) = (false, false, None, None);
        if self.name.capacity() > KEPT_NAME_BYTES {
            self.name = String::new();
        }
    }

    /// These fields, with those that were recorded later in place of their earlier values.
    pub fn amended(&self, later: &Self) -> Self {
        let named = if later.has_name { later } else { self };
        let track = later.track.clone().or(self.track.clone());
        let mut all =
            Self { name: named.name.clone(), has_name: named.has_name, track, ..Self::default() };
        let mut replaced = Vec::new();
        later.args.for_each(|key, _| replaced.push(key.string));
        self.args.for_each(|key, value| {
            if !replaced.contains(&key.string) {
                all.args.push(Arg::plain(key, *value));
            }
        });
        later.args.for_each(|key, value| all.args.push(Arg::plain(key, *value)));
        all
    }

    #[inline]
    pub fn name_or(&self, default: &'static str) -> Text<'_> {
        if self.has_name { Text::new(&self.name) } else { Text::fixed(default) }
    }

    #[inline(always)]
    fn add(&mut self, key: &'static str, value: impl Annotate + fmt::Display) {
        // Every field with a meaning starts with one of these, so most skip the comparisons.
        if !matches!(key.as_bytes(), [b't', b'r', ..] | [b'm', b'e', ..] | [b'l', ..])
            || !self.take(key, &value)
        {
            self.args.push_static(key, &value);
        }
    }

    /// Returns whether the field means something other than an annotation.
    #[inline(never)]
    fn take(&mut self, key: &str, value: &dyn fmt::Display) -> bool {
        match (key, self.source) {
            ("message", Source::Event | Source::LogRecord) if !self.has_name => {
                self.set_name(format_args!("{value}"))
            }
            (NAME, _) => self.set_name(format_args!("{value}")),
            (TRACK, _) => self.track = Some(Track::new(to_string(value))),
            ("log.target", Source::LogRecord) => self.log_target = Some(to_string(value)),
            ("log.module_path" | "log.file" | "log.line", Source::LogRecord) => {}
            _ => {
                self.has_level |= key == "level";
                return false;
            }
        }
        true
    }

    #[inline]
    fn set_name(&mut self, text: fmt::Arguments<'_>) {
        if std::mem::replace(&mut self.has_name, true) {
            // The message came first, and is kept.
            self.args.push_static("message", &self.name);
        }
        self.name.clear();
        let _ = self.name.write_fmt(text);
    }

    #[inline(always)]
    fn add_number(
        &mut self,
        key: &'static str,
        value: impl Annotate + CounterValue + fmt::Display,
    ) {
        match key.strip_prefix(COUNTER_PREFIX) {
            Some(counter) if self.source == Source::Event => {
                self.samples.push((counter, value.number()))
            }
            _ => self.add(key, value),
        }
    }
}

/// Unlike `ToString`, this does not panic if formatting fails.
fn to_string(value: &dyn fmt::Display) -> String {
    let mut string = String::new();
    let _ = write!(string, "{value}");
    string
}

macro_rules! record_numbers {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(&mut self, field: &Field, value: $type) {
            self.add_number(field.name(), value);
        }
    )+};
}

impl Visit for Fields {
    record_numbers!(record_i64: i64, record_u64: u64, record_i128: i128, record_u128: u128, record_f64: f64);

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field.name(), value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field.name(), value);
    }

    fn record_error(&mut self, field: &Field, value: &(dyn std::error::Error + 'static)) {
        self.add(field.name(), format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" if self.source == Source::Event && !self.has_name => {
                self.set_name(format_args!("{value:?}"))
            }
            key => self.add(key, format_args!("{value:?}")),
        }
    }
}
