//! Everything, in order, to one file or writer.

use super::sink::Sink;
use crate::encoding::codec::Codec;
use crate::os::file::{self, CheckedFile, Claim};
use std::io::{self, Write};
use std::path::Path;

/// Smaller pieces are gathered first, which saves system calls and compresses better.
const BATCH_BYTES: usize = 48 << 10;

pub struct Plain {
    out: Box<dyn Write + Send>,
    /// Only for a file of our own.
    claim: Option<Claim>,
    header: Vec<u8>,
    batch: Vec<u8>,
    codec: Codec,
    is_flushed: bool,
}

impl Plain {
    pub fn new(out: Box<dyn Write + Send>, header: Vec<u8>, codec: Codec) -> Self {
        Self { out, claim: None, header, batch: Vec::new(), codec, is_flushed: false }
    }

    pub fn create(path: &Path, header: Vec<u8>, codec: Codec) -> io::Result<Self> {
        let (file, claim) = file::create(path)?;
        claim.keep_from_children();
        Ok(Self {
            claim: Some(claim),
            ..Self::new(Box::new(CheckedFile::new(file)?), header, codec)
        })
    }

    fn write_batch(&mut self) -> io::Result<()> {
        self.out.write_all(&std::mem::take(&mut self.header))?;
        self.out.write_all(&self.codec.encode(&self.batch)?)?;
        self.batch.clear();
        Ok(())
    }
}

impl Sink for Plain {
    fn write(&mut self, _sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.is_flushed = false;
        if self.batch.len() + packets.len() > BATCH_BYTES {
            self.write_batch()?;
        }
        if packets.len() > BATCH_BYTES {
            return self.out.write_all(&self.codec.encode(packets)?);
        }
        self.batch.extend_from_slice(packets);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_flushed, true) {
            self.write_batch()?;
        } else if self.claim.is_none() {
            return Ok(());
        }
        // For a file, this finds out whether it is still there.
        self.out.flush()
    }
}
