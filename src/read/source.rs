//! The packets of any file that the reader takes, in the order that the decoder needs them.
//!
//! An archive reads as the merge of its traces. A packet comes a second time if the decoder asks.

use super::archive;
use super::decode::Decoded;
use super::decode::framing::{Frames, Opened};
use super::decode::legacy::Legacy;
use super::decode::packet::{Packet, Revisit};
use super::merge::{self, Failure};
use super::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};

/// Events that wait for a clock snapshot take this much at most. Any more are skipped.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// What each is charged beyond its bytes.
const WAITING_OVERHEAD_BYTES: usize = 48;

enum Source<R> {
    Given(R),
    Merged(File),
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Given(source) => source.read(buffer),
            Self::Merged(source) => source.read(buffer),
        }
    }
}

pub struct Packets<R> {
    frames: Frames<Source<R>>,
    legacy: Legacy,
    revisits: Revisits,
    has_ended: bool,
    archive_warnings: Vec<Warning>,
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
        let (frames, archive_warnings) = match Frames::open(Source::Given(file))? {
            Opened::Trace(frames) => (frames, Vec::new()),
            Opened::Archive(kind, bytes) => {
                let (members, mut warnings) = archive::unpack(kind, bytes)?;
                let mut merged = tempfile::tempfile().map_err(Error::Read)?;
                let options = merge::Options::default();
                let outcome = merge::merge(&members, &options, &mut |it| merged.write_all(it))
                    .map_err(|Failure(at, error)| members[at].blame(error))?;
                warnings.extend(outcome.warnings.into_iter().flatten());
                merged.rewind().map_err(Error::Read)?;
                (Frames::new(Source::Merged(merged))?, warnings)
            }
        };
        let revisits = Revisits::default();
        Ok(Self { frames, legacy: Legacy::All, revisits, has_ended: false, archive_warnings })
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
        if self.revisits.next.is_none() && !self.has_ended {
            let visited = self.frames.next(
                #[inline(always)]
                |packet| {
                    packet.legacy = self.legacy;
                    packet.can_retry = self.revisits.waiting_bytes < MAX_WAITING_BYTES;
                    let visited = visit(packet);
                    self.revisits.note(packet);
                    visited
                },
            )?;
            if visited.is_some() {
                return Ok(visited);
            }
            self.has_ended = true;
        }
        self.revisit(&mut visit)
    }

    #[cold]
    fn revisit<T>(
        &mut self,
        visit: &mut dyn FnMut(&Packet<'_>) -> Decoded<T>,
    ) -> Result<Option<T>> {
        let Revisits { next, at_the_end, .. } = &mut self.revisits;
        let next = next.take().or_else(|| Some((Revisit::Retry, at_the_end.pop_front()?)));
        let Some((revisit, bytes)) = next else { return Ok(None) };
        let visited = Packet::parse(&bytes).and_then(|packet| {
            let packet = Packet { legacy: self.legacy, revisit: Some(revisit), ..packet };
            visit(&packet).inspect(|_| self.revisits.note(&packet))
        });
        visited.map(Some).map_err(|cause| self.frames.fault(cause))
    }

    /// Once the end is reached, says if the trace was cut, and what an archive had besides traces.
    pub fn warnings(&self) -> Vec<Warning> {
        self.archive_warnings.iter().cloned().chain(self.frames.warning()).collect()
    }
}
