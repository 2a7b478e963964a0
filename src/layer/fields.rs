//! Collects the fields of a span or an event. This runs the user's `Debug` code, under no lock.

use super::callsites::{COUNTER_PREFIX, Callsite, Meaning};
use crate::os::spare::{Spare, SpareSlot};
use crate::recording::emit::ArgList;
use crate::vocabulary::annotation::{Annotate, Arg, ArgValue};
use crate::vocabulary::counter::CounterValue;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use std::fmt::{self, Write};
use std::thread::LocalKey;
use tracing_core::Event;
use tracing_core::field::{Field, Visit};

const KEPT_NAME_BYTES: usize = 4 << 10;
/// An error may give itself as its source.
const MAX_ERROR_SOURCES: usize = 64;

#[derive(Clone, Default)]
pub struct Fields {
    /// What each field of the call site that is being visited stands for.
    meanings: &'static [Meaning],
    pub args: ArgList,
    /// It is left over from an earlier event while `naming` is `Site`, so that its memory is reused.
    name: String,
    pub naming: Naming,
    /// Few call sites have any, so the others pay for one test.
    pub rare: Option<Box<RareFields>>,
}

/// Where the name comes from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    Site,
    Message,
    Field,
}

#[derive(Clone, Default)]
pub struct RareFields {
    pub track: Option<Track>,
    pub samples: Vec<(&'static str, Number)>,
    pub log_target: Option<String>,
}

impl RareFields {
    #[cold]
    fn clear(&mut self) {
        self.samples.clear();
        (self.track, self.log_target) = (None, None);
    }
}

/// Visits an event with the thread's spare `Fields`, or with fresh ones while those are in use.
#[inline(always)]
pub fn of_event(event: &Event<'_>, callsite: &'static Callsite, emit: impl FnOnce(&mut Fields)) {
    let mut fields = Box::<Fields>::take_spare().unwrap_or_default();
    fields.start(callsite);
    event.record(&mut *fields);
    emit(&mut fields);
    fields.keep_as_spare();
}

thread_local!(static SPARE: SpareSlot<Box<Fields>> = const { SpareSlot::new() });

impl Spare for Box<Fields> {
    const SLOT: &'static LocalKey<SpareSlot<Self>> = &SPARE;
}

impl Fields {
    /// Forgets the last visit.
    #[inline(always)]
    pub fn start(&mut self, callsite: &'static Callsite) {
        self.meanings = callsite.meanings;
        self.args.clear();
        self.args.set_site_keys(callsite.keys);
        self.naming = Naming::Site;
        if let Some(rare) = &mut self.rare {
            rare.clear();
        }
        if self.name.capacity() > KEPT_NAME_BYTES {
            self.name = String::new();
        }
    }

    /// These fields, with those that were recorded later in place of their earlier values.
    pub fn amended(&self, later: &Self) -> Self {
        let named = if later.naming != Naming::Site { later } else { self };
        let track = later.track().or(self.track()).cloned();
        let rare = track.is_some().then(|| Box::new(RareFields { track, ..RareFields::default() }));
        let mut all =
            Self { name: named.name.clone(), naming: named.naming, rare, ..Self::default() };
        let is_replaced = |key| later.args.keys().any(|later| later.text == key);
        let kept = self.args.iter().filter(|(key, _)| !is_replaced(key.text));
        for (key, value) in kept.chain(later.args.iter()) {
            all.args.push(Arg::plain(Text::Chosen(key.text), value));
        }
        all
    }

    #[inline(always)]
    pub fn track(&self) -> Option<&Track> {
        self.rare.as_ref()?.track.as_ref()
    }

    pub fn set_track(&mut self, track: Track) {
        self.rare.get_or_insert_default().track = Some(track);
    }

    /// Takes the name from the first of these fields that `record` gives, unless there is a name.
    #[inline(never)]
    pub fn name_from(&mut self, names: &[String], record: impl FnOnce(&mut dyn Visit)) {
        struct Finder<'a>(&'a [String], &'a mut Fields);

        impl Visit for Finder<'_> {
            fn record_str(&mut self, field: &Field, value: &str) {
                self.record_debug(field, &format_args!("{value}"));
            }

            fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
                if self.1.naming == Naming::Site && self.0.iter().any(|name| name == field.name()) {
                    self.1.set_name(Naming::Field, format_args!("{value:?}"));
                }
            }
        }
        record(&mut Finder(names, self));
    }

    #[inline]
    pub fn name_or(&self, default: &'static str) -> Text<'_> {
        if self.naming == Naming::Site { Text::Fixed(default) } else { Text::Chosen(&self.name) }
    }

    #[inline(always)]
    fn meaning(&self, field: &Field) -> Meaning {
        self.meanings.get(field.index()).copied().unwrap_or(Meaning::Annotation)
    }

    /// Does nothing unless the field is an annotation, and is quick to add.
    #[inline(always)]
    fn try_add(&mut self, field: &Field, value: impl Annotate) -> bool {
        matches!(self.meaning(field), Meaning::Annotation)
            && value.plain().is_some_and(
                #[inline(always)]
                |value| self.args.try_push_site_key(field.index() as u16, value),
            )
    }

    #[inline(never)]
    fn add(&mut self, field: &Field, value: impl Annotate + fmt::Display) {
        match self.meaning(field) {
            Meaning::Message if self.naming == Naming::Site => {
                self.set_name(Naming::Message, format_args!("{value}"))
            }
            Meaning::Name => self.set_name(Naming::Field, format_args!("{value}")),
            Meaning::Track => self.set_track(Track::new(to_string(&value))),
            Meaning::LogTarget => {
                self.rare.get_or_insert_default().log_target = Some(to_string(&value))
            }
            Meaning::LogDetail => {}
            Meaning::Annotation | Meaning::Message | Meaning::Counter => {
                self.args.push_site_key(field.index() as u16, ArgValue::of(&value));
            }
        }
    }

    #[inline(never)]
    fn add_number(&mut self, field: &Field, value: impl Annotate + CounterValue + fmt::Display) {
        match self.meaning(field) {
            Meaning::Counter => {
                let sample = (&field.name()[COUNTER_PREFIX.len()..], value.number());
                self.rare.get_or_insert_default().samples.push(sample);
            }
            _ => self.add(field, value),
        }
    }

    #[inline]
    fn set_name(&mut self, naming: Naming, text: fmt::Arguments<'_>) {
        if std::mem::replace(&mut self.naming, naming) == Naming::Message {
            // The message came first, and is kept.
            self.args.push(Arg::fixed("message", &self.name));
        }
        self.name.clear();
        let _ = self.name.write_fmt(text);
    }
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
        let sources = std::iter::successors(value.source(), |error| error.source());
        let sources: Vec<_> =
            sources.take(MAX_ERROR_SOURCES).map(|error| to_string(&error)).collect();
        if !sources.is_empty() {
            self.args.push(Arg::new(Text::Chosen(&format!("{field}.sources")), &sources));
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match self.meaning(field) {
            Meaning::Message if self.naming == Naming::Site => {
                self.set_name(Naming::Message, format_args!("{value:?}"))
            }
            _ => self.add(field, format_args!("{value:?}")),
        }
    }
}
