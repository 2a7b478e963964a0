//! The writer's buffer, and the `Write` behind it.

#[cfg(feature = "compress")]
use crate::encoding::compress::Compressor;
use crate::encoding::event::Event;
use crate::encoding::sequence::{NoRoom, PacketStart, Sequence, StampBuffer, start_bytes};
use crate::os::signals::without_write_signals;
use crate::vocabulary::error::{self, Error, Result};
use bytes::BytesMut;
use std::io::{self, Write};

const BUFFER_BYTES: usize = 128 << 10;

pub struct BufferedOutput<W: Write> {
    /// Emptied by a failure, so that every later event takes the slow path and learns of it.
    buffer: BytesMut,
    filled: usize,
    takes_stamps: bool,
    /// Goes out first, and never compressed.
    header: Vec<u8>,
    /// Once a write has failed the file may end in half a packet, so nothing more can follow.
    out: io::Result<W>,
    #[cfg(feature = "compress")]
    compressor: Option<Compressor>,
}

impl<W: Write> BufferedOutput<W> {
    pub fn new(out: W, header: Vec<u8>) -> Self {
        Self {
            buffer: BytesMut::zeroed(BUFFER_BYTES),
            filled: 0,
            takes_stamps: false,
            header,
            out: Ok(out),
            #[cfg(feature = "compress")]
            compressor: None,
        }
    }

    #[cfg(feature = "compress")]
    pub fn compress(&mut self) {
        self.compressor = Some(Compressor::new());
    }

    pub fn check(&self) -> Result<()> {
        self.out.as_ref().map(drop).map_err(|cause| Error::Io(error::copy(cause)))
    }

    /// Keeps the packet that `write` stamps, if it does. See [`Sequence::stamp`].
    #[inline(always)]
    pub fn stamp(&mut self, write: impl FnOnce(&mut StampBuffer) -> Option<PacketStart>) -> bool {
        let spare = self.buffer.get_mut(self.filled..).filter(|_| self.takes_stamps);
        let Some((first, rest)) = spare.and_then(|it| it.split_first_chunk_mut()) else {
            return false;
        };
        let Some(start) = rest.first_chunk_mut().and_then(write) else { return false };
        *first = start_bytes(start);
        self.filled += 2 + start.0;
        true
    }

    /// Until the next event is encoded, which brings the sequence's new defaults along.
    pub fn refuse_stamps(&mut self) {
        self.takes_stamps = false;
    }

    #[inline]
    pub fn write(&mut self, sequence: &mut Sequence, event: &Event<'_>) -> Result<()> {
        loop {
            match sequence.encode(event, &mut self.buffer[self.filled..]) {
                Ok(len) => {
                    (self.filled, self.takes_stamps) = (self.filled + len, true);
                    return Ok(());
                }
                Err(NoRoom(needed)) => self.make_room(needed)?,
            }
        }
    }

    #[cold]
    fn make_room(&mut self, needed: usize) -> Result<()> {
        self.drain(|_| Ok(()))?;
        if self.buffer.len() != needed.max(BUFFER_BYTES) {
            self.buffer = BytesMut::zeroed(needed.max(BUFFER_BYTES));
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.drain(W::flush)
    }

    pub fn finish(mut self) -> Result<W> {
        self.flush()?;
        self.take_out().map_err(Error::Io)
    }

    /// What this leaves behind is seen only if the sink panics.
    fn take_out(&mut self) -> io::Result<W> {
        std::mem::replace(&mut self.out, Err(io::ErrorKind::BrokenPipe.into()))
    }

    fn drain(&mut self, then: impl FnOnce(&mut W) -> io::Result<()>) -> Result<()> {
        let buffer = std::mem::take(&mut self.buffer);
        let packets = &buffer[..std::mem::take(&mut self.filled)];
        self.out = self.take_out().and_then(|mut out| {
            without_write_signals(|| {
                out.write_all(&std::mem::take(&mut self.header))?;
                self.write_packets(&mut out, packets)?;
                then(&mut out)
            })?;
            Ok(out)
        });
        self.check()?;
        self.buffer = buffer;
        Ok(())
    }

    fn write_packets(&mut self, out: &mut W, packets: &[u8]) -> io::Result<()> {
        #[cfg(feature = "compress")]
        if let Some(compressor) = self.compressor.as_mut().filter(|_| !packets.is_empty()) {
            return out.write_all(&compressor.compress(packets)?);
        }
        out.write_all(packets)
    }
}

impl<W: Write> Drop for BufferedOutput<W> {
    fn drop(&mut self) {
        if self.out.is_ok() {
            let _ = self.flush();
        }
    }
}
