//! The packets of any file that the reader takes, in the order that the decoder needs them.
//!
//! An archive reads as the merge of its traces, and JSON as its translation. The kernel's events are
//! translated too, and follow all the other packets. A packet comes a second time if the decoder asks.

use super::archive;
use super::decode::Decoded;
use super::decode::file_kind::Archive;
use super::decode::framing::{Frames, Opened};
use super::decode::ftrace::Ftrace;
use super::decode::legacy::Legacy;
use super::decode::packet::{Packet, Revisit};
use super::merge::{self, Failure};
use super::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use std::collections::VecDeque;
use std::io::{self, Read, Seek, Write};
use tempfile::SpooledTempFile;

/// Events that wait for a clock snapshot take this much at most. Any more are skipped.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// What each is charged beyond its bytes.
const WAITING_OVERHEAD_BYTES: usize = 48;

enum Source<R> {
    Given(R),
    /// Packets that we have made of it.
    Made(SpooledTempFile),
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Given(source) => source.read(buffer),
            Self::Made(source) => source.read(buffer),
        }
    }
}

pub struct Packets<R> {
    frames: Frames<Source<R>>,
    legacy: Legacy,
    revisits: Revisits,
    has_ended: bool,
    ftrace: Ftrace,
    /// What was left out on the way to the frames that are read now.
    earlier_warnings: Vec<Warning>,
    /// Whether the trace may end without an error.
    has_read_any: bool,
    /// Whether it has packets that could have been read.
    has_content: bool,
}

#[derive(Default)]
struct Revisits {
    next: Option<(Revisit, Box<[u8]>)>,
    at_the_end: VecDeque<Box<[u8]>>,
    waiting_bytes: usize,
}

impl Revisits {
    #[inline(always)]
    fn note(&mut self, packet: &Packet<'_>) {
        match packet.wanted_revisit.get() {
            None => {}
            Some(Revisit::Retry) => {
                self.waiting_bytes += packet.bytes.len() + WAITING_OVERHEAD_BYTES;
                self.at_the_end.push_back(packet.bytes.into());
            }
            Some(end) => self.next = Some((end, packet.bytes.into())),
        }
    }
}

impl<R: Read> Packets<R> {
    pub fn new(file: R) -> Result<Self> {
        let (frames, earlier_warnings) = match Frames::open(Source::Given(file))? {
            Opened::Trace(frames) => (frames, Vec::new()),
            Opened::Json(json) => {
                let (packets, warnings) = json.translate()?;
                (Frames::new(Source::Made(packets))?, warnings)
            }
            Opened::Archive(kind, bytes) => {
                let (packets, warnings) = merge_archive(kind, bytes)?;
                (Frames::new(Source::Made(packets))?, warnings)
            }
        };
        Ok(Self {
            frames,
            legacy: Legacy::All,
            revisits: Revisits::default(),
            has_ended: false,
            ftrace: Ftrace::default(),
            earlier_warnings,
            has_read_any: false,
            has_content: false,
        })
    }

    /// Without this, a trace of which the decoder could read nothing ends with an error.
    pub fn even_if_nothing_is_read(self) -> Self {
        Self { has_read_any: true, ..self }
    }

    /// Without this, it takes all legacy events.
    pub fn taking(self, legacy: Legacy) -> Self {
        Self { legacy, ..self }
    }

    /// Gives the next packet to `visit`. `None` at the end.
    #[inline(always)]
    pub fn next<T>(
        &mut self,
        mut visit: impl FnMut(&Packet<'_>) -> Decoded<T>,
    ) -> Result<Option<T>> {
        while self.revisits.next.is_none() && !self.has_ended {
            let visited = self.frames.next(
                #[inline(always)]
                |packet| {
                    packet.legacy = self.legacy;
                    packet.can_retry = self.revisits.waiting_bytes < MAX_WAITING_BYTES;
                    if packet.event.is_none() {
                        self.ftrace.follow(packet)?;
                    }
                    let visited = visit(packet);
                    self.revisits.note(packet);
                    if !self.has_read_any {
                        self.has_read_any = packet.was_read.get();
                        self.has_content |= packet.event.is_some() || packet.unread.is_some();
                    }
                    visited
                },
            )?;
            if visited.is_some() {
                return Ok(visited);
            }
            self.end_frames()?;
        }
        self.revisit(&mut visit)
    }

    /// Goes on to the kernel's events, if there are any.
    #[cold]
    fn end_frames(&mut self) -> Result<()> {
        self.has_ended = !std::mem::take(&mut self.ftrace.has_bundles);
        if !self.has_ended {
            self.has_content = true;
            self.earlier_warnings.extend(self.frames.warning());
            let packets = self.ftrace.translate().map_err(Error::Read)?;
            self.frames = Frames::new(Source::Made(packets))?;
        }
        Ok(())
    }

    /// A whole trace with no events is only empty, since a recording may have had none.
    fn check_that_any_was_read(&self) -> Result<()> {
        let mut reasons = Vec::from_iter(self.warnings().iter().map(Warning::to_string));
        if self.has_content {
            reasons.push("it has no slice, instant or counter with a known time".to_owned());
        }
        match self.has_read_any || reasons.is_empty() {
            true => Ok(()),
            false => Err(Error::NothingRead(reasons.join("; "))),
        }
    }

    #[cold]
    fn revisit<T>(
        &mut self,
        visit: &mut dyn FnMut(&Packet<'_>) -> Decoded<T>,
    ) -> Result<Option<T>> {
        let Revisits { next, at_the_end, .. } = &mut self.revisits;
        let next = next.take().or_else(|| Some((Revisit::Retry, at_the_end.pop_front()?)));
        let Some((revisit, bytes)) = next else {
            return self.check_that_any_was_read().map(|()| None);
        };
        let visited = Packet::parse(&bytes).and_then(|packet| {
            let packet = Packet { legacy: self.legacy, revisit: Some(revisit), ..packet };
            let visited = visit(&packet)?;
            self.revisits.note(&packet);
            self.has_read_any |= packet.was_read.get();
            Ok(visited)
        });
        visited.map(Some).map_err(|cause| self.frames.fault(cause))
    }

    /// Once the end is reached, says if the trace was cut, and what never came to the decoder.
    pub fn warnings(&self) -> Vec<Warning> {
        let earlier = self.earlier_warnings.iter().cloned();
        earlier.chain(self.frames.warning()).chain(self.ftrace.skips.warnings()).collect()
    }
}

fn merge_archive(kind: Archive, bytes: impl Read) -> Result<(SpooledTempFile, Vec<Warning>)> {
    let (members, mut warnings) = archive::unpack(kind, bytes)?;
    let mut merged = SpooledTempFile::new(0);
    let outcome =
        merge::merge(&members, &merge::Options::default(), &mut |it| merged.write_all(it))
            .map_err(|Failure(at, error)| members[at].blame(error))?;
    warnings.extend(outcome.warnings.into_iter().flatten());
    merged.rewind().map_err(Error::Read)?;
    Ok((merged, warnings))
}
