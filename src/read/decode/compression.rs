//! gzip, zlib and zstd, around a whole file or inside one packet.

use super::Decoded;
use crate::vocabulary::error::BadTrace::{self, Damaged};
use crate::vocabulary::limits::MAX_PACKET_BYTES;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use std::io::{self, BufRead, BufReader, Chain, Cursor, ErrorKind, Read};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Deflate,
    Zstd,
}

impl Codec {
    /// By the first bytes of a file.
    pub fn of_file(head: &[u8]) -> Option<Self> {
        match head {
            [0x1F, 0x8B, ..] => Some(Self::Deflate),
            // The second kind of frame holds no data. Parallel compressors start with one.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The packets that a compressed packet holds.
    pub fn inflate(self, stream: &[u8]) -> Decoded<Vec<u8>> {
        let (mut packets, limit) = (Vec::new(), MAX_PACKET_BYTES as u64 + 1);
        let read = match (self, Self::of_file(stream)) {
            (Self::Zstd, _) => Zstd::new(stream).take(limit).read_to_end(&mut packets),
            (_, Some(_)) => MultiGzDecoder::new(stream).take(limit).read_to_end(&mut packets),
            (_, None) => ZlibDecoder::new(stream).take(limit).read_to_end(&mut packets),
        };
        match read {
            Ok(..=MAX_PACKET_BYTES) => Ok(packets),
            Ok(_) => Err(BadTrace::DecompressesTooLarge),
            Err(_) => Err(Damaged("a compressed packet is corrupt")),
        }
    }
}

/// A source, with the bytes that were taken to look at it put back in front.
pub type Rejoined<R> = Chain<Cursor<Vec<u8>>, R>;

pub fn peek<R: Read>(mut source: R, len: usize) -> io::Result<Rejoined<R>> {
    let mut head = Vec::new();
    source.by_ref().take(len as u64).read_to_end(&mut head)?;
    Ok(Cursor::new(head).chain(source))
}

/// The bytes that [`peek`] has taken.
pub fn head<R>(source: &Rejoined<R>) -> &[u8] {
    source.get_ref().0.get_ref()
}

/// A file's content. A stream that is cut gives `UnexpectedEof`, and a corrupt one `InvalidData`
/// or `InvalidInput`.
pub enum Decompressed<R> {
    Plain(Rejoined<R>),
    Gzip(Box<MultiGzDecoder<Rejoined<R>>>),
    Zstd(Box<Zstd<BufReader<Rejoined<R>>>>),
}

impl<R: Read> Decompressed<R> {
    pub fn new(file: R) -> io::Result<Self> {
        let file = peek(file, 4)?;
        Ok(match Codec::of_file(head(&file)) {
            None => Self::Plain(file),
            Some(Codec::Deflate) => Self::Gzip(Box::new(MultiGzDecoder::new(file))),
            Some(Codec::Zstd) => Self::Zstd(Box::new(Zstd::new(BufReader::new(file)))),
        })
    }

    /// What to say if it is corrupt. `None` if it is not compressed.
    pub fn corruption(&self) -> Option<BadTrace> {
        match self {
            Self::Plain(_) => None,
            Self::Gzip(_) => Some(Damaged("its gzip stream is corrupt")),
            Self::Zstd(_) => {
                Some(Damaged("its zstd stream is corrupt, or has a window over 128 MiB"))
            }
        }
    }
}

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(source) => source.read(buffer),
            Self::Gzip(source) => source.read(buffer),
            Self::Zstd(source) => source.read(buffer),
        }
    }
}

/// Any number of frames. `ruzstd`'s own reader stops after the first, and checks no checksum.
pub struct Zstd<R> {
    source: R,
    frame: FrameDecoder,
    is_in_frame: bool,
    is_cut: bool,
}

/// An empty block that says it is the last, and room for a checksum.
const LAST_BLOCK: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

impl<R: BufRead> Zstd<R> {
    fn new(source: R) -> Self {
        Self { source, frame: FrameDecoder::new(), is_in_frame: false, is_cut: false }
    }

    fn start_frame(&mut self) -> io::Result<()> {
        use {FrameDecoderError::ReadFrameHeaderError as Header, ReadFrameHeaderError::SkipFrame};
        match self.frame.reset(&mut self.source) {
            Ok(()) => self.is_in_frame = true,
            Err(Header(SkipFrame { length, .. })) => {
                io::copy(&mut self.source.by_ref().take(length.into()), &mut io::sink())?;
            }
            Err(error) => self.fail_unless_cut(error)?,
        }
        Ok(())
    }

    fn decode_block(&mut self) -> io::Result<()> {
        let one = || BlockDecodingStrategy::UptoBlocks(1);
        if let Err(error) = self.frame.decode_blocks(&mut self.source, one()) {
            self.fail_unless_cut(error)?;
            // The decoder keeps its last window of output back until the frame ends.
            self.is_in_frame = self.frame.decode_blocks(&LAST_BLOCK[..], one()).is_ok();
        }
        Ok(())
    }

    fn end_frame(&mut self) -> io::Result<()> {
        self.is_in_frame = false;
        let stated = self.frame.get_checksum_from_data().filter(|_| !self.is_cut);
        match stated.is_none() || stated == self.frame.get_calculated_checksum() {
            true => Ok(()),
            false => Err(ErrorKind::InvalidData.into()),
        }
    }

    fn fail_unless_cut(&mut self, error: FrameDecoderError) -> io::Result<()> {
        self.is_cut = self.source.fill_buf()?.is_empty();
        if self.is_cut { Ok(()) } else { Err(io::Error::new(ErrorKind::InvalidData, error)) }
    }
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.is_in_frame {
                true if self.frame.can_collect() > 0 => return self.frame.read(buffer),
                true if self.frame.is_finished() => self.end_frame()?,
                _ if self.is_cut => return Err(ErrorKind::UnexpectedEof.into()),
                true => self.decode_block()?,
                false if self.source.fill_buf()?.is_empty() => return Ok(0),
                false => self.start_frame()?,
            }
        }
    }
}
