//! The public stream of events.

use super::decode::Decoded;
use super::decode::details::Counters;
use super::decode::legacy::Legacy;
use super::decode::packet::Packet;
use super::decode::sequences::{Decoder, Kind};
use super::decode::tracks::Tracks;
use super::event::{Event, EventKind};
use super::source::Packets;
use super::warning::{Skips, Warning};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::flow::Flow;
use std::collections::VecDeque;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

/// The events of a trace, in the order of the file, which need not be the order of time.
///
/// It streams: memory grows with the trace's tracks and interned strings, and not with its events.
/// After an error it gives nothing more.
///
/// ```
/// use trackevent::TraceWriter;
/// use trackevent::read::{Data, EventKind, Reader};
///
/// let mut trace = TraceWriter::new(Vec::new());
/// trace.instant("cache", "miss").at(1_000).arg("retry", true).emit()?;
/// let bytes = trace.finish()?;
///
/// let mut reader = Reader::new(bytes.as_slice())?;
/// let events = reader.by_ref().collect::<Result<Vec<_>, _>>()?;
/// assert_eq!((events[0].kind(), events[0].name()), (EventKind::Instant, "miss"));
/// assert_eq!(events[0].annotation("retry"), Some(&Data::Bool(true)));
/// assert_eq!(reader.warnings(), []);
/// # Ok::<(), trackevent::Error>(())
/// ```
pub struct Reader<R = File> {
    packets: Packets<R>,
    resolver: Resolver,
    has_ended: bool,
}

impl Reader {
    /// Reads a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(File::open(path).map_err(Error::Read)?)
    }
}

impl<R: Read> Reader<R> {
    /// Reads any source, which needs no buffer of its own. It fails if that is not a trace.
    pub fn new(trace: R) -> Result<Self> {
        let packets = Packets::new(trace)?.taking(Legacy::None).even_if_nothing_is_read();
        Ok(Self { packets, resolver: Resolver::default(), has_ended: false })
    }

    /// Also gives the events that Chromium writes in the style of its JSON format, which are
    /// otherwise counted as skipped. A complete event comes as a begin and then an end.
    ///
    /// ```no_run
    /// let reader = trackevent::read::Reader::open("chrome.pftrace")?.with_legacy_events();
    /// # Ok::<(), trackevent::Error>(())
    /// ```
    #[must_use]
    pub fn with_legacy_events(self) -> Self {
        Self { packets: self.packets.taking(Legacy::All), ..self }
    }

    /// For a second pass, which knows the tracks. It puts each event's context among its annotations.
    pub(super) fn for_export(packets: Packets<R>, tracks: Tracks) -> Self {
        let resolver = Resolver { tracks, adds_context: true, ..Resolver::default() };
        Self { packets, resolver, has_ended: false }
    }

    /// What has been left out so far. Ask after the last event.
    pub fn warnings(&self) -> Vec<Warning> {
        let Resolver { decoder, skips, .. } = &self.resolver;
        let skipped = decoder.skips.warnings().chain(skips.warnings());
        self.packets.warnings().into_iter().chain(skipped).collect()
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Result<Event>> {
        while self.resolver.ready.is_empty() && !self.has_ended {
            let step = self.packets.next(|packet| self.resolver.take(packet));
            self.has_ended = !matches!(step, Ok(Some(())));
            if let Err(error) = step {
                return Some(Err(error));
            }
        }
        self.resolver.ready.pop_front().map(Ok)
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Resolver {
    decoder: Decoder,
    tracks: Tracks,
    counters: Counters,
    skips: Skips,
    adds_context: bool,
    /// One packet can hold an event and several samples.
    ready: VecDeque<Event>,
}

impl Resolver {
    fn take(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        let Self { decoder, tracks, counters, skips, adds_context, ready } = self;
        packet.descriptor.map(|it| tracks.describe(it)).transpose()?;
        let Some(raw) = decoder.decode(packet)? else { return Ok(()) };
        let (mut details, mut annotations) = (raw.details()?, raw.annotations()?);
        if *adds_context {
            annotations.splice(..0, raw.context(skips)?);
        }
        details.ending_flows.extend(details.arriving_flow);
        if let Some(link) = details.link {
            let flows =
                if link.phase == "f" { &mut details.ending_flows } else { &mut details.flows };
            flows.push(Flow::from_id(link.id));
        }
        let mut resolve =
            |sample, tracks: &Tracks| counters.resolve(sample, raw.sequence, tracks, skips);
        let event = |kind, uuid, tracks: &mut Tracks| {
            let track = tracks.resolve(uuid);
            let name = match kind {
                EventKind::Counter(_) => track.name.clone().unwrap_or_default(),
                _ => raw.name.to_shared(),
            };
            Event {
                kind,
                time: raw.time,
                track,
                name,
                category: Arc::default(),
                annotations: Vec::new(),
                flows: Vec::new(),
                ending_flows: Vec::new(),
                link: None,
                thread_micros: raw.thread_micros,
            }
        };
        let kind = match raw.kind {
            Kind::Begin => Some(EventKind::Begin),
            Kind::End => Some(EventKind::End),
            Kind::Instant => Some(EventKind::Instant),
            Kind::State => Some(EventKind::State),
            Kind::Link => Some(EventKind::Flow),
            Kind::Counter | Kind::Skipped => {
                details.sample.and_then(|it| resolve(it, tracks)).map(|it| EventKind::Counter(it.1))
            }
        };
        ready.extend(kind.map(|kind| Event {
            category: raw.category.to_shared(),
            annotations,
            flows: details.flows,
            ending_flows: details.ending_flows,
            link: details.link,
            ..event(kind, raw.track, tracks)
        }));
        for sample in details.extra_samples.into_iter().flatten() {
            if let Some((uuid, value)) = resolve(sample, tracks) {
                ready.push_back(event(EventKind::Counter(value), uuid, tracks));
            }
        }
        Ok(())
    }
}
