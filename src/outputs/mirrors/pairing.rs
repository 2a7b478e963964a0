//! Gives a format each end together with its begin.

use super::format::{Format, Slice, Written};
use super::{atrace::Atrace, gpuvis::Gpuvis, marker::Marker, sysprof::Frames};
use crate::encoding::event::{Event, Kind, Place};
use crate::encoding::marks;
use crate::outputs::Viewer;
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::{self, KeyMap};
use crate::vocabulary::track::Track;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// What all the streams of one mirror share.
pub struct Mirror {
    format: Box<dyn Format>,
    slices: AtomicU32,
    unshown: AtomicU64,
}

impl Mirror {
    pub fn open(viewer: &Viewer) -> Result<Self> {
        let format: Box<dyn Format> = match viewer {
            Viewer::Atrace => Box::new(Atrace::new(Marker::open()?)),
            Viewer::Gpuvis => Box::new(Gpuvis(Marker::open()?)),
            Viewer::Sysprof(_) => Box::new(Frames::new()),
        };
        Ok(Self { format, slices: AtomicU32::new(0), unshown: AtomicU64::new(0) })
    }

    pub fn takes_given_times(&self) -> bool {
        !self.format.is_live()
    }

    /// How many slices are open that will not show unless they end.
    pub fn unshown(&self) -> u64 {
        self.unshown.load(Relaxed)
    }
}

struct Open {
    slice: Slice,
    is_shown: bool,
}

/// A slice that ended before those inside it. An interval follows, which has its true end.
enum Moved {
    Waiting(Open),
    Ended,
}

/// The open slices of one stream.
#[derive(Default)]
pub struct Pairing {
    on_thread: Vec<Open>,
    /// By a hash of their track and lane.
    elsewhere: KeyMap<Vec<Open>>,
    moved: Option<Moved>,
}

impl Pairing {
    pub fn write(&mut self, mirror: &Mirror, event: &Event<'_>) -> Written {
        let (format, mut written) = (&*mirror.format, Written::default());
        let out = &mut written;
        match event.kind {
            Kind::Begin => {
                let open = begin(mirror, event, out);
                self.with_stack(event.place, |stack| stack.push(open));
            }
            Kind::End => self.with_end(mirror, event, out),
            Kind::Interval { end: time } => match self.moved.take() {
                Some(Moved::Waiting(moved)) => end(mirror, moved, time, out),
                Some(Moved::Ended) => {}
                None if time == event.time => format.instant(&slice(mirror, event, out), out),
                None => end(mirror, begin(mirror, event, out), time, out),
            },
            Kind::Instant | Kind::State => format.instant(&slice(mirror, event, out), out),
            Kind::Sample(value) => {
                let name = match event.place {
                    Place::Track(counter) => &counter.0.name,
                    _ => event.content.name.as_str(),
                };
                format.sample(name, event.time, value, out);
            }
        }
        written
    }

    fn with_end(&mut self, mirror: &Mirror, event: &Event<'_>, out: &mut Written) {
        let format = &*mirror.format;
        let is_moved = event.content.args.iter().any(|arg| arg.key.as_str() == marks::MOVED);
        self.moved = self.with_stack(event.place, |stack| {
            let position = stack.iter().rposition(|open| open.slice.start <= event.time)?;
            let mut open = stack.remove(position);
            if !is_moved {
                format.describe(event.content, &mut open.slice.message, out);
                end(mirror, open, event.time, out);
                return None;
            }
            if format.is_live() && open.slice.track.is_none() {
                // The slices inside it are split in two, so that each end closes its own.
                let inner = &stack[position..];
                inner.iter().chain([&open]).for_each(|it| format.end(&it.slice, event.time, out));
                inner.iter().for_each(|it| _ = format.begin(&it.slice, out));
                out.is_cut = true;
                return Some(Moved::Ended);
            }
            Some(Moved::Waiting(open))
        });
    }

    fn with_stack<R>(&mut self, place: Place<'_>, work: impl FnOnce(&mut Vec<Open>) -> R) -> R {
        let key = match place {
            Place::Default | Place::NamedCounter => return work(&mut self.on_thread),
            Place::Track(track) => track.key(),
            Place::Lane(track, lane) => hash::combine(track.map_or(0, Track::key), lane),
        };
        let mut stack = self.elsewhere.remove(&key).unwrap_or_default();
        let result = work(&mut stack);
        if !stack.is_empty() {
            self.elsewhere.insert(key, stack);
        }
        result
    }
}

fn slice(mirror: &Mirror, event: &Event<'_>, out: &mut Written) -> Slice {
    let mut message = String::new();
    mirror.format.describe(event.content, &mut message, out);
    Slice {
        category: event.content.category.as_str().to_owned(),
        name: event.content.name.as_str().to_owned(),
        message,
        start: event.time,
        track: match event.place {
            Place::Default | Place::NamedCounter => None,
            Place::Track(track) | Place::Lane(Some(track), _) => Some(track.clone()),
            Place::Lane(None, _) => Some(Track::current_thread()),
        },
        number: mirror.slices.fetch_add(1, Relaxed) % i32::MAX as u32,
    }
}

fn begin(mirror: &Mirror, event: &Event<'_>, out: &mut Written) -> Open {
    let slice = slice(mirror, event, out);
    let is_shown = mirror.format.begin(&slice, out);
    if !is_shown {
        mirror.unshown.fetch_add(1, Relaxed);
    }
    Open { slice, is_shown }
}

fn end(mirror: &Mirror, open: Open, time: u64, out: &mut Written) {
    if !open.is_shown {
        mirror.unshown.fetch_sub(1, Relaxed);
    }
    mirror.format.end(&open.slice, time, out);
}
