//! The summary of a stored trace.

use super::Summary;
use super::tally::Summarizer;
use crate::read::decode::framing::Packets;
use crate::read::decode::sequences::Decoder;
use crate::read::pairing;
use crate::vocabulary::error::{Error, Result};
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

impl Summary {
    /// Summarizes a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(File::open(path).map_err(Error::Read)?)
    }

    /// Summarizes any source. It is read a second time only if events are far out of order.
    pub fn read(mut trace: impl Read + Seek) -> Result<Self> {
        pairing::exactly(&mut trace, |trace, disordered| {
            let (mut packets, mut decoder) = (Packets::new(trace)?, Decoder::default());
            let mut summarizer = Summarizer::new(disordered);
            while packets.next(|packet| summarizer.add(&mut decoder, packet))?.is_some() {}
            let mut summary;
            (summary, *disordered) = summarizer.finish();
            summary
                .warnings
                .splice(..0, packets.warning().into_iter().chain(decoder.skips.warnings()));
            Ok(summary)
        })
    }
}
