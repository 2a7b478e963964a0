//! Everything, in order, to one file or writer.

use super::label::{Label, OpenLabel};
use super::set_aside;
use super::sink::Sink;
use super::tally::Tally;
use crate::encoding::codec::Codec;
use crate::os::file::{self, CheckedFile, Claim};
use crate::vocabulary::error::{Error, Result};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

/// Smaller pieces are gathered first, which saves system calls and compresses better.
const BATCH_BYTES: usize = 48 << 10;

pub struct Plain {
    out: Watched,
    /// Empty once it has been written.
    header: Vec<u8>,
    /// `None` once the file has its last label, and for a writer or a pipe.
    label: Option<OpenLabel>,
    batch: Vec<u8>,
    codec: Codec,
    is_flushed: bool,
}

enum Destination {
    File { file: CheckedFile, _claim: Claim },
    Writer(Box<dyn Write + Send>),
}

/// Notes each write as progress, since a slow writer may take a batch in many.
struct Watched {
    destination: Destination,
    tally: Arc<Tally>,
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match &mut self.destination {
            Destination::File { file, .. } => file.write(bytes)?,
            Destination::Writer(writer) => writer.write(bytes)?,
        };
        self.tally.progress.note();
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.destination {
            Destination::File { file, .. } => file.flush(),
            Destination::Writer(writer) => writer.flush(),
        }
    }
}

impl Plain {
    fn new(destination: Destination, header: Vec<u8>, codec: Codec, tally: Arc<Tally>) -> Self {
        let out = Watched { destination, tally };
        Self { out, header, label: None, batch: Vec::new(), codec, is_flushed: false }
    }

    pub fn to_writer(
        writer: Box<dyn Write + Send>,
        header: Vec<u8>,
        codec: Codec,
        tally: Arc<Tally>,
    ) -> Self {
        Self::new(Destination::Writer(writer), header, codec, tally)
    }

    pub fn create(
        path: &Path,
        mut header: Vec<u8>,
        codec: Codec,
        tally: Arc<Tally>,
    ) -> io::Result<Self> {
        let (file, claim) = file::create_with(path, file::options(set_aside::make_way(path)?))?;
        claim.keep_from_children();
        let label = file.metadata()?.is_file().then(|| OpenLabel::append_to(&mut header));
        let destination = Destination::File { file: CheckedFile::new(file)?, _claim: claim };
        Ok(Self { label, ..Self::new(destination, header, codec, tally) })
    }

    fn set_last_label(&mut self, label: Label) -> io::Result<()> {
        match (self.label.take(), &mut self.out.destination) {
            (Some(place), Destination::File { file, .. }) => place.set(label, file),
            _ => Ok(()),
        }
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
        let has_written = !self.is_flushed;
        if has_written {
            self.is_flushed = true;
            self.write_batch()?;
        }
        // A file's flush finds out whether it is still there, so it gets one even when idle.
        if has_written || matches!(self.out.destination, Destination::File { .. }) {
            self.out.flush()?;
        }
        Ok(())
    }

    fn panicked(&mut self) -> bool {
        // A file that stays labelled as unfinished is evidence too.
        let _ = self.set_last_label(Label::Panic);
        false
    }

    fn finish(&mut self) -> Result<()> {
        self.set_last_label(Label::Finished).map_err(Error::Io)
    }
}
