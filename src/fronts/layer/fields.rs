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
    log_target: Option<String>,
    /// Whether the user has a field called `level`.
    pub has_level: bool,
    source: Source,
}

/// Visits an event with the thread's spare `Fields`, or with fresh ones while those are in use.
#[inline(always)]
pub fn of_event(event: &Event<'_>, is_bridged: bool, emit: impl FnOnce(&mut Fields)) {
    thread_local!(static SPARE: Cell<Option<Box<Fields>>> = const { Cell::new(None) });
    let mut fields = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    fields.source = if is_bridged { Source::LogRecord } else { Source::Event };
    event.record(&mut *fields);
    emit(&mut fields);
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
    pub fn category_or(&self, target: &'static str) -> Text<'_> {
        self.log_target.as_deref().map_or(Text::fixed(target), Text::new)
    }

    #[inline]
    pub fn name_or(&self, default: &'static str) -> Text<'_> {
        if self.has_name { Text::new(&self.name) } else { Text::fixed(default) }
    }

    /// Does nothing unless the field is sure to be an annotation, and is quick to add.
    #[inline(always)]
    fn try_add(&mut self, field: &Field, value: impl Annotate) -> bool {
        !may_be_special(field.name()) && self.args.try_push_static(field.name(), &value)
    }

    #[inline(never)]
    fn add(&mut self, field: &Field, value: impl Annotate + fmt::Display) {
        if !self.take(field.name(), &value) {
            self.args.push_static(field.name(), &value);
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

    #[inline(never)]
    fn add_number(&mut self, field: &Field, value: impl Annotate + CounterValue + fmt::Display) {
        match field.name().strip_prefix(COUNTER_PREFIX) {
            Some(counter) if self.source == Source::Event => {
                self.samples.push((counter, value.number()))
            }
            _ => self.add(field, value),
        }
    }
}

/// Every field with a meaning starts with one of these, so most skip the comparisons.
#[inline(always)]
fn may_be_special(key: &str) -> bool {
    let starts = [*b"coun", *b"leve", *b"log.", *b"mess", *b"trac"].map(u32::from_ne_bytes);
    key.as_bytes().first_chunk().is_some_and(|start| starts.contains(&u32::from_ne_bytes(*start)))
}

/// Unlike `ToString`, this does not panic if formatting fails.
fn to_string(value: &dyn fmt::Display) -> String {
    let mut string = String::new();
    let _ = write!(string, "{value}");
    string
}

macro_rules! record {
    ($add:ident; $($method:ident: $type:ty),+) => {$(
        fn $method(&mut self, field: &Field, value: $type) {
            if !self.try_add(field, value) {
                self.$add(field, value);
            }
        }
    )+};
}

impl Visit for Fields {
    record!(add_number; record_i64: i64, record_u64: u64, record_i128: i128, record_u128: u128, record_f64: f64);
    record!(add; record_bool: bool, record_str: &str);

    fn record_error(&mut self, field: &Field, value: &(dyn std::error::Error + 'static)) {
        self.add(field, format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" if self.source == Source::Event && !self.has_name => {
                self.set_name(format_args!("{value:?}"))
            }
            _ => self.add(field, format_args!("{value:?}")),
        }
    }
}
