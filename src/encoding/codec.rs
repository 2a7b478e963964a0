//! Compression, or the lack of it.

#[cfg(feature = "compress")]
use super::compress::Compressor;
use crate::vocabulary::error::Result;
use std::borrow::Cow;
use std::io;

pub enum Codec {
    Plain,
    #[cfg(feature = "compress")]
    Zlib(Box<Compressor>),
}

impl Codec {
    pub fn new(is_compressed: bool) -> Result<Self> {
        match is_compressed {
            false => Ok(Self::Plain),
            #[cfg(feature = "compress")]
            true => Ok(Self::Zlib(Box::new(Compressor::new()))),
            #[cfg(not(feature = "compress"))]
            true => Err(crate::vocabulary::error::Error::MissingFeature("compress")),
        }
    }

    /// Whole packets, as they go in the file.
    pub fn encode<'a>(&mut self, packets: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        match self {
            #[cfg(feature = "compress")]
            Self::Zlib(compressor) if !packets.is_empty() => {
                compressor.compress(packets).map(Cow::Owned)
            }
            _ => Ok(Cow::Borrowed(packets)),
        }
    }
}
