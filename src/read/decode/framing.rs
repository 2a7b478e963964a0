//! A stream of bytes to packets: gzip, padding, compressed packets and a cut tail.

use super::fields::{Payload, take_field};
use super::packet::Packet;
use super::{Decoded, file_kind};
use crate::encoding::schema::field::trace;
use crate::encoding::wire::{PADDING_FIELD, WireType::Delimited, short_key, take_varint};
use crate::read::warning::Warning;
use crate::vocabulary::error::BadTrace::{self, Damaged};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::limits::MAX_PACKET_BYTES;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use std::io::{self, Chain, Cursor, ErrorKind, Read};
use std::ops::Range;

const PACKET_KEY: u8 = short_key(trace::PACKET, Delimited);
const PADDING_KEY: u8 = short_key(PADDING_FIELD, Delimited);
const READ_BYTES: u64 = 128 << 10;
const MAX_VARINT_BYTES: usize = 10;

type Rejoined<R> = Chain<Cursor<Vec<u8>>, R>;

enum Source<R> {
    Plain(Rejoined<R>),
    Gzip(Box<MultiGzDecoder<Rejoined<R>>>),
}

pub struct Packets<R> {
    source: Source<R>,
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

impl<R: Read> Packets<R> {
    pub fn new(mut trace: R) -> Result<Self> {
        let mut head = Vec::new();
        trace.by_ref().take(2).read_to_end(&mut head).map_err(Error::Read)?;
        let is_gzip = file_kind::is_gzip(&head);
        let whole = Cursor::new(head).chain(trace);
        let mut packets = Self {
            source: match is_gzip {
                true => Source::Gzip(Box::new(MultiGzDecoder::new(whole))),
                false => Source::Plain(whole),
            },
            buffer: Vec::new(),
            taken: 0,
            buffer_offset: 0,
            packet_offset: 0,
            inflated: Vec::new(),
            inflated_taken: 0,
            is_cut: false,
        };
        packets.is_cut |= !packets.read_more()?;
        let head = &packets.buffer[..packets.buffer.len().min(file_kind::HEAD_BYTES)];
        file_kind::other_than_trace(head).map(Error::NotATrace).map_or(Ok(packets), Err)
    }

    /// Gives the next packet to `visit`. `None` at the end.
    #[inline(always)]
    pub fn next<T>(&mut self, visit: impl FnOnce(&Packet<'_>) -> Decoded<T>) -> Result<Option<T>> {
        loop {
            let is_inner = self.inflated_taken < self.inflated.len();
            let bytes = if is_inner {
                let range = self.next_inner().map_err(|cause| self.fault(cause))?;
                &self.inflated[range]
            } else {
                let Some(range) = self.next_outer()? else { return Ok(None) };
                &self.buffer[range]
            };
            let packet = Packet::parse(bytes).map_err(|cause| self.fault(cause))?;
            match packet.compressed {
                None => return visit(&packet).map(Some).map_err(|cause| self.fault(cause)),
                Some(_) if is_inner => {
                    return Err(self.fault(Damaged("a compressed packet holds another")));
                }
                Some(stream) => {
                    let inflated = inflate(stream).map_err(|cause| self.fault(cause))?;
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
    fn fault(&self, cause: BadTrace) -> Error {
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
        let (source, is_gzip): (&mut dyn Read, _) = match &mut self.source {
            Source::Plain(source) => (source, false),
            Source::Gzip(source) => (source, true),
        };
        let read = source.take(READ_BYTES).read_to_end(&mut self.buffer);
        match read.as_ref().map_err(io::Error::kind) {
            Err(ErrorKind::UnexpectedEof) if is_gzip => self.is_cut = true,
            Err(ErrorKind::InvalidInput | ErrorKind::InvalidData) if is_gzip => {
                self.packet_offset = self.buffer_offset + self.buffer.len() as u64;
                return Err(self.fault(Damaged("its gzip stream is corrupt")));
            }
            _ => _ = read.map_err(Error::Read)?,
        }
        Ok(self.buffer.len() > before)
    }
}

fn inflate(stream: &[u8]) -> Decoded<Vec<u8>> {
    let (mut packets, limit) = (Vec::new(), MAX_PACKET_BYTES as u64 + 1);
    let read = match file_kind::is_gzip(stream) {
        true => MultiGzDecoder::new(stream).take(limit).read_to_end(&mut packets),
        false => ZlibDecoder::new(stream).take(limit).read_to_end(&mut packets),
    };
    match read {
        Ok(..=MAX_PACKET_BYTES) => Ok(packets),
        Ok(_) => Err(BadTrace::DecompressesTooLarge),
        Err(_) => Err(Damaged("a compressed packet is corrupt")),
    }
}
