//! Gives a format each event of a stream, and each end together with its begin.

use super::format::{Format, Slice, Written};
use crate::encoding::event::{Event, Kind, Place};
use crate::outputs::tally::Tally;
use crate::recording::extension::{Context, Extension, Given, Occasion, Source};
use crate::recording::tap::{Next, Pairing, SliceKey, Tap};
use crate::vocabulary::track::Track;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// The extension that makes a recording a mirror.
pub struct Mirror(Arc<Viewing>);

/// What all the streams of one mirror share.
struct Viewing {
    format: Box<dyn Format>,
    slices_begun: AtomicU32,
    /// How many slices are open that will not show unless they end.
    unshown: AtomicU64,
}

impl Mirror {
    pub fn new(format: Box<dyn Format>) -> Self {
        Self(Arc::new(Viewing { format, slices_begun: 0.into(), unshown: 0.into() }))
    }

    fn converter(&self, recording: &Context) -> Box<Converter> {
        let (viewing, tally) = (self.0.clone(), recording.tally.clone());
        Box::new(Converter { viewing, tally, open: BTreeMap::new() })
    }
}

impl Extension for Mirror {
    fn tap(&self, recording: &Context, _: &Track) -> Option<Box<dyn Tap>> {
        Some(self.converter(recording))
    }

    fn source(&self, recording: &Context) -> Option<Box<dyn Source>> {
        Some(self.converter(recording))
    }
}

struct Open {
    slice: Slice,
    is_shown: bool,
}

/// The tap of one stream.
struct Converter {
    viewing: Arc<Viewing>,
    tally: Arc<Tally>,
    /// In the order in which they began.
    open: BTreeMap<SliceKey, Open>,
}

impl Tap for Converter {
    fn pass(&mut self, event: &Event<'_>, pairing: Pairing, next: Next<'_>) -> bool {
        let mut written = Written::default();
        self.convert(event, pairing, &mut written);
        if written.is_dropped {
            self.tally.dropped.add(1);
        } else if written.is_cut {
            self.tally.truncated.add(1);
        }
        next.encoder.write_bytes(&written.bytes);
        true
    }
}

/// It gives no packets, and only counts at the end the slices that never showed.
impl Source for Converter {
    fn name(&self) -> &'static str {
        "the count of unfinished slices"
    }

    fn goes_first(&self) -> bool {
        false
    }

    fn give(&mut self, occasion: Occasion, _: &mut Given) {
        if occasion == Occasion::Last {
            self.tally.dropped.add(self.viewing.unshown.load(Relaxed));
        }
    }
}

impl Converter {
    fn convert(&mut self, event: &Event<'_>, pairing: Pairing, out: &mut Written) {
        let viewing = &*self.viewing;
        match pairing {
            Pairing::Begins(key) => _ = self.open.insert(key, viewing.begin(event, out)),
            Pairing::Ends(key) => {
                if let Some(mut open) = self.open.remove(&key) {
                    viewing.format.describe(event.content, &mut open.slice.message, out);
                    viewing.end(&open, event.time, out);
                }
            }
            Pairing::Moves { slice, end } => self.end_before_inner_slices(slice, end, out),
            // These formats need no lanes, so the slice has had its true end.
            Pairing::Repeats(_) => {}
            Pairing::Unpaired => viewing.unpaired(event, out),
        }
    }

    fn end_before_inner_slices(&mut self, key: SliceKey, time: u64, out: &mut Written) {
        let Some(open) = self.open.remove(&key) else { return };
        let format = &*self.viewing.format;
        if !format.is_live() || open.slice.track.is_some() {
            return self.viewing.end(&open, time, out);
        }
        // An end closes the thread's innermost slice, so those inside this one are split in two.
        let later = self.open.range(key..).map(|(_, it)| &it.slice);
        let inner = later.filter(|it| it.track.is_none());
        inner.clone().for_each(|it| format.end(it, time, out));
        self.viewing.end(&open, time, out);
        inner.for_each(|it| _ = format.begin(it, out));
        out.is_cut = true;
    }
}

impl Viewing {
    fn unpaired(&self, event: &Event<'_>, out: &mut Written) {
        match event.kind {
            Kind::Interval { end } if end != event.time => {
                self.end(&self.begin(event, out), end, out);
            }
            Kind::Sample(value) => {
                let name = match event.place {
                    Place::Track(counter) => &counter.0.name,
                    _ => event.content.name.as_str(),
                };
                self.format.sample(name, event.time, value, out);
            }
            _ => self.format.instant(&self.slice(event, out), out),
        }
    }

    fn slice(&self, event: &Event<'_>, out: &mut Written) -> Slice {
        let mut message = String::new();
        self.format.describe(event.content, &mut message, out);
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
            number: self.slices_begun.fetch_add(1, Relaxed) % i32::MAX as u32,
        }
    }

    fn begin(&self, event: &Event<'_>, out: &mut Written) -> Open {
        let slice = self.slice(event, out);
        let is_shown = self.format.begin(&slice, out);
        if !is_shown {
            self.unshown.fetch_add(1, Relaxed);
        }
        Open { slice, is_shown }
    }

    fn end(&self, open: &Open, time: u64, out: &mut Written) {
        if !open.is_shown {
            self.unshown.fetch_sub(1, Relaxed);
        }
        self.format.end(&open.slice, time, out);
    }
}
