//! Writes the events that come through the table.

use super::incoming::{self, Options, PlainValues};
use super::sites::Counterpart;
use super::tracks;
use super::unwinding::contained;
use crate::abi::few_values::FewValues;
use crate::abi::table::KEYS_NOT_KNOWN;
use crate::abi::types::{Event, Field, Scope, SitePlace, Text, Value};
use crate::abi::types::{event_flag, event_kind, slice_at};
use crate::clock;
use crate::encoding::event::{Content, Place};
use crate::recording::emit::served::{self, OpenScope, Opening, Position};
use crate::recording::emit::{self, LaneRequest, LaneSlice};
use crate::recording::recipients::Recipients;
use crate::recording::tap::SliceKey;
use crate::recording::{registry, thread};
use crate::vocabulary::annotation::Plain;
use crate::vocabulary::counter::Counter;
use crate::vocabulary::counter::sealed::{Number, Sealed};
use crate::vocabulary::track::{Role, Track};
use std::cell::Cell;
use std::ffi::c_void;

pub unsafe extern "C" fn open(counterpart: *const c_void) -> u64 {
    // SAFETY: the caller passes what the site's place holds.
    let site = unsafe { Counterpart::at(counterpart) };
    contained(
        #[inline(always)]
        || open_empty(site, clock::now_unordered()),
    )
}

pub unsafe extern "C" fn open_at(counterpart: *const c_void, tick: u64) -> u64 {
    // SAFETY: as above.
    let site = unsafe { Counterpart::at(counterpart) };
    contained(
        #[inline(always)]
        || open_empty(site, clock::at_tick(tick)),
    )
}

#[inline(always)]
fn open_empty(site: Option<&'static Counterpart>, now: SliceKey) -> u64 {
    let Some(site) = site else { return 0 };
    served::open_empty(&site.fixed, &site.texts.name, now).map_or(0, SliceKey::get)
}

pub extern "C" fn close(opened: u64) {
    if let Some(slice) = SliceKey::new(opened) {
        contained(
            #[inline(always)]
            || served::close_here(slice, clock::now_unordered()),
        );
    }
}

pub extern "C" fn close_at(opened: u64, tick: u64) {
    if let Some(slice) = SliceKey::new(opened) {
        contained(
            #[inline(always)]
            || served::close_here(slice, clock::at_tick(tick)),
        );
    }
}

pub unsafe extern "C" fn emit_values(
    counterpart: *const c_void,
    kind: u32,
    values: *const Value<'_>,
    value_count: usize,
    tick: u64,
) -> u64 {
    // SAFETY: the follower passes what the site's place holds, and a slice.
    let (site, values) = unsafe { (Counterpart::at(counterpart), slice_at(values, value_count)) };
    let site = site.filter(|site| site.texts.keys.is_some_and(|keys| keys.len() == values.len()));
    let (Some(site), Some(mut opening)) = (site, opening_of(kind)) else { return KEYS_NOT_KNOWN };
    contained(
        #[inline(always)]
        || {
            let now = clock::at_tick(tick);
            match served::try_at_site(&mut opening, &site.fixed, &PlainValues(values), now) {
                true => now.get(),
                false => values_as_event(site, kind, opening, values, now),
            }
        },
    )
}

/// For the values that the fast way has given up. `opening` is what is left to do.
#[inline(never)]
fn values_as_event(
    site: &'static Counterpart,
    kind: u32,
    opening: Opening,
    values: &[Value<'_>],
    now: SliceKey,
) -> u64 {
    let mut fields = FewValues::new();
    values.iter().for_each(|&value| fields.push(Field { key: Text::NONE, value }));
    let event = Event {
        kind,
        flags: event_flag::IS_FIXED,
        site: Some(&SitePlace::new(site.address())),
        recipients: 0,
        now: now.get(),
        category: Text::NONE,
        name: Text::NONE,
        fields: fields.as_slice().as_ptr(),
        field_count: values.len(),
        slice: None,
    };
    emit_any(&event, Some(opening), Some(now)).opened
}

pub extern "C" fn emit(event: &Event<'_>) -> Scope {
    contained(|| {
        // A reading that is not the thread's latest could be earlier than an event that is written already.
        let mut now = SliceKey::new(event.now).filter(|&now| clock::is_latest(now));
        let mut opening = opening_of(event.kind);
        if try_fast_way(event, &mut opening, &mut now) {
            return Scope { opened: opening.and(now).map_or(0, SliceKey::get), track_key: 0 };
        }
        emit_any(event, opening, now)
    })
}

/// For the events that have a fast way when a macro gives them. If one is tried, `now` gets its time.
#[inline(always)]
fn try_fast_way(
    event: &Event<'_>,
    opening: &mut Option<Opening>,
    now: &mut Option<SliceKey>,
) -> bool {
    let (fields, mut now) = (event.fields(), || *now.get_or_insert_with(clock::now_unordered));
    if event.kind == event_kind::END {
        return fields.is_empty() && served::try_end(Content::EMPTY, now());
    }
    let site = event.site.and_then(Counterpart::kept_in);
    let Some(site) = site.filter(|site| site.texts.category.is_some()) else { return false };
    let is_fixed =
        event.flags & (event_flag::IS_FIXED | event_flag::IS_CUT) == event_flag::IS_FIXED;
    let has_sites_keys = is_fixed && site.texts.keys.is_some_and(|keys| keys.len() == fields.len());
    match (opening, fields) {
        (Some(opening), _) if has_sites_keys => {
            served::try_at_site(opening, &site.fixed, &PlainValues(fields), now())
        }
        (Some(opening), []) if !is_fixed => (event.name.bytes().and_then(incoming::as_str))
            .is_some_and(|name| served::try_chosen_name(opening, &site.loose, name, now())),
        (None, [sample]) if has_sites_keys && site.texts.is_counter => {
            incoming::annotation(sample.value, |_| None)
                .and_then(number)
                .is_some_and(|value| served::try_sample(&site.fixed, site.texts.name, value, now()))
        }
        _ => false,
    }
}

#[inline(always)]
fn number(value: Plain<'_>) -> Option<Number> {
    match value {
        Plain::Int(value) => Some(value.number()),
        Plain::Uint(value) => Some(value.number()),
        Plain::Bool(value) => Some(u8::from(value).number()),
        Plain::Float(value) => Some(value.number()),
        _ => None,
    }
}

fn opening_of(kind: u32) -> Option<Opening> {
    match kind {
        event_kind::SCOPE => Some(Opening::Scope),
        event_kind::BEGIN => Some(Opening::Begin),
        event_kind::NEXT => Some(Opening::Next),
        event_kind::INSTANT => Some(Opening::Instant),
        _ => None,
    }
}

/// `opening` is what is left to do, for an event that is a begin or an instant.
#[inline(never)]
fn emit_any(event: &Event<'_>, opening: Option<Opening>, now: Option<SliceKey>) -> Scope {
    let recipients = recipients_of(event);
    if thread::is_muted() {
        registry::count_dropped(recipients, events_lost_with(event.kind));
        return Scope::default();
    }
    if event.flags & event_flag::IS_CUT != 0 {
        registry::count_truncated(recipients);
    }
    let mut answer = Scope::default();
    incoming::read(event, &mut |content, options| {
        let track = options.track.map(tracks::track);
        let position = match (now, &track, options.time) {
            (Some(now), None, None) => Position::missed(now),
            _ => Position::given(track.as_ref(), options.time),
        };
        match opening {
            Some(opening) => answer = open_any(opening, recipients, content, &position, now),
            None => {
                let parts =
                    Parts { event, recipients, content, options, track: track.as_ref(), position };
                answer.opened = parts.emit().into();
            }
        }
    });
    answer
}

fn recipients_of(event: &Event<'_>) -> Recipients {
    use event_kind::{CLOSE, CLOSE_LANE, END};
    match (event.recipients, event.site.and_then(Counterpart::kept_in)) {
        (1.., _) => Recipients::from_bits(event.recipients),
        _ if matches!(event.kind, CLOSE | CLOSE_LANE | END) => Recipients::ANY,
        (_, Some(site)) if site.texts.category.is_some() => {
            site.fixed.recipients().unwrap_or_default()
        }
        _ => {
            let category = event.category.lossy().unwrap_or(incoming::NULL_TEXT.into());
            thread::narrow(emit::running(), &category)
        }
    }
}

/// As the macros count them: a begin takes its end along.
fn events_lost_with(kind: u32) -> u64 {
    use event_kind::*;
    match kind {
        SCOPE | BEGIN | NEXT | OPEN_LANE => 2,
        CLOSE | CLOSE_LANE | INSTANT | INTERVAL | SAMPLE | STATE => 1,
        _ => 0,
    }
}

fn open_any(
    opening: Opening,
    recipients: Recipients,
    content: &Content<'_>,
    position: &Position<'_>,
    now: Option<SliceKey>,
) -> Scope {
    let opened = if position.track.is_none() && position.time.is_none() {
        let now = now.unwrap_or_else(|| served::now_for(content));
        served::open_here(opening, recipients, content, now)
    } else {
        served::open_anywhere(opening, recipients, content, position)
    };
    Scope {
        opened: opened.map_or(0, SliceKey::get),
        track_key: position.track.map_or(0, Track::key),
    }
}

/// An event that is neither a begin nor an instant on a track itself.
struct Parts<'a> {
    event: &'a Event<'a>,
    recipients: Recipients,
    content: &'a Content<'a>,
    options: &'a Options<'a>,
    /// As it was given, even if it is the thread's own.
    track: Option<&'a Track>,
    position: Position<'a>,
}

impl Parts<'_> {
    /// Returns the answer, for an event that is a question.
    fn emit(&self) -> bool {
        let Self { recipients, content, options, track, position, .. } = *self;
        match (self.event.kind, track) {
            (event_kind::END, _) => served::end(content, position),
            (event_kind::WANTS_END, _) => return emit::wants_end(track),
            (event_kind::SKIP_BEGIN, _) => emit::skip_begin(track),
            (event_kind::SKIP_NEXT, _) => {
                served::end(Content::EMPTY, position);
                emit::skip_begin(track);
            }
            (event_kind::INTERVAL, _) => {
                if let Some(times) = options.time.zip(options.end_time) {
                    served::interval(recipients, content, track, times.into());
                }
            }
            (event_kind::SAMPLE, _) => self.sample(),
            (event_kind::STATE, Some(track)) => {
                served::state(recipients, content, track, options.time)
            }
            (event_kind::OPEN_LANE, Some(track)) => self.open_lane(track),
            (event_kind::CLOSE | event_kind::CLOSE_LANE, _) => match options.begin {
                Some(begin) => incoming::read(begin, &mut |begin, _| self.close(Some(begin))),
                None => self.close(None),
            },
            // It is from a later version.
            _ => registry::count_dropped(recipients, 1),
        }
        false
    }

    fn sample(&self) {
        let Some(value) = self.content.args.first().and_then(|arg| number(arg.value.plain()?))
        else {
            return registry::count_dropped(self.recipients, 1);
        };
        let write = |place: Place<'_>, content: &Content<'_>| {
            let position = match self.track {
                Some(_) => Position::given(None, self.options.time),
                None => self.position,
            };
            served::sample(self.recipients, place, content, position, value);
        };
        let name = self.content.name;
        match self.track {
            // Only a site whose name is fixed is known to be a counter's alone.
            None => {
                let site = self.content.site.filter(|_| name.is_fixed());
                write(Place::NamedCounter, &Content { site, name, ..*Content::EMPTY });
            }
            Some(counter) if matches!(counter.0.role, Role::Counter(_)) => {
                write(Place::Track(counter), Content::EMPTY);
            }
            Some(parent) => {
                let counter = thread::muted(|| Counter::new(name.as_str()).child_of(parent));
                write(Place::Track(&counter.0), Content::EMPTY);
            }
        }
    }

    fn open_lane(&self, track: &Track) {
        let Some(place) = self.event.slice else { return };
        let request = LaneRequest {
            track,
            time: self.options.time,
            parent: self.options.parent.and_then(LaneSlice::from_shared),
            parent_name: self.options.parent_name,
            earlier: LaneSlice::from_shared(place.get()),
        };
        if let Some(opened) = LaneSlice::open(self.recipients, self.content, &request) {
            place.set(opened.shared());
        }
    }

    fn close(&self, begin: Option<&Content<'_>>) {
        let slice = self.event.slice.map(Cell::get).unwrap_or_default();
        let Scope { opened, track_key } = slice.scope;
        if let Some(slice) = LaneSlice::from_shared(slice) {
            let is_bare = self.options.time.is_none() && !self.content.has_details();
            if !(is_bare && slice.end_at_once()) {
                slice.end(self.options.time, self.content, begin);
            }
        } else if let Some(key) = SliceKey::new(opened) {
            let track_key = Some(track_key).filter(|&key| key != 0);
            let scope = OpenScope { recipients: self.recipients, track_key, key };
            served::close(scope, None, self.content, begin);
        }
    }
}
