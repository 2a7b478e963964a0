//! Collects the fields of a span or an event. This runs the user's `Debug` code, under no lock.

use crate::recording::engine::Notes;
use crate::vocabulary::annotation::{Annotate, display};
use crate::vocabulary::counter::CounterValue;
use crate::vocabulary::counter::sealed::Number;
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
    pub notes: Notes,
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
        self.notes.args.clear();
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
        let mut all = Self { name: named.name.clone(), has_name: named.has_name, track, ..Self::default() };
        let kept = self.notes.args.iter().filter(|old| later.notes.args.iter().all(|new| new.0 != old.0));
        kept.chain(later.notes.args.iter()).for_each(|(key, body)| all.notes.args.push_record(key, body));
        all
    }

    #[inline]
    fn add(&mut self, field: &Field, value: &(impl Annotate + ?Sized), text: fmt::Arguments<'_>) {
        match (field.name(), self.source) {
            (NAME, _) => self.set_name(text),
            ("message", Source::Event | Source::LogRecord) if !self.has_name => self.set_name(text),
            (TRACK, _) => self.track = Some(Track::new(to_string(text))),
            ("log.target", Source::LogRecord) => self.log_target = Some(to_string(text)),
            ("log.module_path" | "log.file" | "log.line", Source::LogRecord) => {}
            (key, _) => {
                self.has_level |= key == "level";
                self.notes.args.push(key, value);
            }
        }
    }

    fn set_name(&mut self, text: fmt::Arguments<'_>) {
        if std::mem::replace(&mut self.has_name, true) {
            // The message came first, and is kept.
            self.notes.args.push("message", &self.name);
        }
        self.name.clear();
        let _ = self.name.write_fmt(text);
    }

    #[inline]
    fn add_number(&mut self, field: &Field, value: impl Annotate + CounterValue + fmt::Display) {
        match field.name().strip_prefix(COUNTER_PREFIX) {
            Some(counter) if self.source == Source::Event => self.samples.push((counter, value.number())),
            _ => self.add(field, &value, format_args!("{value}")),
        }
    }
}

/// Unlike `ToString`, this does not panic if formatting fails.
fn to_string(text: fmt::Arguments<'_>) -> String {
    let mut string = String::new();
    let _ = string.write_fmt(text);
    string
}

macro_rules! record_numbers {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(&mut self, field: &Field, value: $type) {
            self.add_number(field, value);
        }
    )+};
}

impl Visit for Fields {
    record_numbers!(record_i64: i64, record_u64: u64, record_i128: i128, record_u128: u128, record_f64: f64);

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, &value, format_args!("{value}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value, format_args!("{value}"));
    }

    fn record_error(&mut self, field: &Field, value: &(dyn std::error::Error + 'static)) {
        self.add(field, &display(value), format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = format_args!("{value:?}");
        self.add(field, &text, text);
    }
}
