//! A stream of bytes to packets: compression, padding and a cut tail.

use super::Decoded;
use super::chrome;
use super::compression::{Decompressed, Rejoined};
use super::fields::{Payload, take_field};
use super::file_kind::{self, Archive};
use super::packet::Packet;
use crate::encoding::schema::field::trace;
use crate::encoding::wire::{PADDING_FIELD, WireType::Delimited, short_key, take_varint};
use crate::read::warning::Warning;
use crate::vocabulary::error::BadTrace::{self, Damaged};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::limits::MAX_PACKET_BYTES;
use std::io::{self, Cursor, ErrorKind, Read};
use std::ops::Range;
use tempfile::SpooledTempFile;

const PACKET_KEY: u8 = short_key(trace::PACKET, Delimited);
const PADDING_KEY: u8 = short_key(PADDING_FIELD, Delimited);
pub const NESTED_ARCHIVE: &str = "an archive within another";
const READ_BYTES: u64 = 128 << 10;
const MAX_VARINT_BYTES: usize = 10;

/// The packets of one file, each once and in order.
pub struct Frames<R> {
    source: Decompressed<R>,
    /// The bytes before `taken` are done with. The first of all was at `buffer_offset`.
    buffer: Vec<u8>,
    taken: usize,
    buffer_offset: u64,
    packet_offset: u64,
    /// What the last compressed packet held.
    inflated: Vec<u8>,
    inflated_taken: usize,
    is_cut: bool,
}

/// What a file turns out to be.
pub enum Opened<R> {
    Trace(Frames<R>),
    /// With all its bytes, decompressed.
    Archive(Archive, Rejoined<Decompressed<R>>),
    Json(Json<R>),
}

/// A file that starts as JSON.
pub struct Json<R>(Rejoined<Decompressed<R>>);

impl<R: Read> Json<R> {
    /// Returns a protobuf trace that says the same, and what was left out.
    pub fn translate(self) -> Result<(SpooledTempFile, Vec<Warning>)> {
        let corruption = self.0.get_ref().1.corruption();
        chrome::translate(self.0, corruption)
    }
}

impl<R: Read> Frames<R> {
    /// For a file that must be a protobuf trace.
    pub fn new(trace: R) -> Result<Self> {
        match Self::open(trace)? {
            Opened::Trace(frames) => Ok(frames),
            Opened::Archive(..) => Err(Error::NotATrace(NESTED_ARCHIVE)),
            Opened::Json(_) => Err(Error::NotATrace(file_kind::JSON)),
        }
    }

    pub fn open(file: R) -> Result<Opened<R>> {
        let mut frames = Self {
            source: Decompressed::new(file).map_err(Error::Read)?,
            buffer: Vec::new(),
            taken: 0,
            buffer_offset: 0,
            packet_offset: 0,
            inflated: Vec::new(),
            inflated_taken: 0,
            is_cut: false,
        };
        frames.is_cut |= !frames.read_more()?;
        let head = &frames.buffer[..frames.buffer.len().min(file_kind::HEAD_BYTES)];
        match (Archive::of_file(head), file_kind::other_than_trace(head)) {
            // It would have to be unpacked before its list of sizes could be read.
            (Some(Archive::Zip), _) if frames.source.corruption().is_some() => {
                Err(Error::NotATrace(NESTED_ARCHIVE))
            }
            (Some(kind), _) => {
                Ok(Opened::Archive(kind, Cursor::new(frames.buffer).chain(frames.source)))
            }
            (None, Some(file_kind::JSON)) => {
                Ok(Opened::Json(Json(Cursor::new(frames.buffer).chain(frames.source))))
            }
            (None, Some(what)) => Err(Error::NotATrace(what)),
            (None, None) => Ok(Opened::Trace(frames)),
        }
    }

    /// Gives the next packet to `visit`. `None` at the end.
    #[inline(always)]
    pub fn next<T>(
        &mut self,
        visit: impl FnOnce(&mut Packet<'_>) -> Decoded<T>,
    ) -> Result<Option<T>> {
        loop {
            let is_inner = self.inflated_taken < self.inflated.len();
            let bytes = if is_inner {
                let range = self.next_inner().map_err(|cause| self.fault(cause))?;
                &self.inflated[range]
            } else {
                let Some(range) = self.next_outer()? else { return Ok(None) };
                &self.buffer[range]
            };
            let mut packet = Packet::parse(bytes).map_err(|cause| self.fault(cause))?;
            match packet.compressed {
                None => return visit(&mut packet).map(Some).map_err(|cause| self.fault(cause)),
                Some(_) if is_inner => {
                    return Err(self.fault(Damaged("a compressed packet holds another")));
                }
                Some((codec, stream)) => {
                    let inflated = codec.inflate(stream).map_err(|cause| self.fault(cause))?;
                    (self.inflated, self.inflated_taken) = (inflated, 0);
                }
            }
        }
    }

    /// Once the end is reached, says if the trace was cut.
    pub fn warning(&self) -> Option<Warning> {
        self.is_cut.then_some(Warning::Cut { offset: self.buffer_offset + self.taken as u64 })
    }

    #[cold]
    pub fn fault(&self, cause: BadTrace) -> Error {
        Error::BadTrace { cause, offset: self.packet_offset }
    }

    #[inline(always)]
    fn next_inner(&mut self) -> Decoded<Range<usize>> {
        let mut rest = &self.inflated[self.inflated_taken..];
        let (trace::PACKET, Payload::Bytes(body)) = take_field(&mut rest)? else {
            return Err(Damaged("a compressed packet holds something other than packets"));
        };
        self.inflated_taken = self.inflated.len() - rest.len();
        Ok(self.inflated_taken - body.len()..self.inflated_taken)
    }

    #[inline(always)]
    fn next_outer(&mut self) -> Result<Option<Range<usize>>> {
        loop {
            self.packet_offset = self.buffer_offset + self.taken as u64;
            match self.buffer[self.taken..].split_first() {
                // A durable file has zeros where it had not grown yet.
                Some((0, _)) => {
                    self.taken += 1;
                    continue;
                }
                Some((&key @ (PACKET_KEY | PADDING_KEY), mut rest)) => match take_varint(&mut rest)
                {
                    Some(len) if len > MAX_PACKET_BYTES as u64 => {
                        return Err(self.fault(BadTrace::TooLarge));
                    }
                    Some(len) if len as usize <= rest.len() => {
                        let start = self.buffer.len() - rest.len();
                        self.taken = start + len as usize;
                        if key == PACKET_KEY {
                            return Ok(Some(start..self.taken));
                        }
                        continue;
                    }
                    None if rest.len() >= MAX_VARINT_BYTES => {
                        return Err(self.fault(Damaged("a packet's length never ends")));
                    }
                    _ => {}
                },
                Some(_) => return Err(self.fault(Damaged("no packet starts here"))),
                None => {}
            }
            if !self.read_more()? {
                self.is_cut |= !self.buffer.is_empty();
                return Ok(None);
            }
        }
    }

    /// Returns whether there was more.
    #[inline(never)]
    fn read_more(&mut self) -> Result<bool> {
        self.buffer.drain(..self.taken);
        self.buffer_offset += std::mem::take(&mut self.taken) as u64;
        let before = self.buffer.len();
        let read = self.source.by_ref().take(READ_BYTES).read_to_end(&mut self.buffer);
        match (read.as_ref().map_err(io::Error::kind), self.source.corruption()) {
            (Err(ErrorKind::UnexpectedEof), Some(_)) => self.is_cut = true,
            (Err(ErrorKind::InvalidInput | ErrorKind::InvalidData), Some(cause)) => {
                self.packet_offset = self.buffer_offset + self.buffer.len() as u64;
                return Err(self.fault(cause));
            }
            _ => _ = read.map_err(Error::Read)?,
        }
        Ok(self.buffer.len() > before)
    }
}
