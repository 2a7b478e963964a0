//! Writes a ring's snapshot to a file.

use super::codec::Codec;
use super::plain::Plain;
use super::sink::{Sink, Snapshot};
use crate::os;
use crate::vocabulary::error::{Error, Result};
use std::path::Path;

impl Snapshot {
    pub fn write(self, path: &Path) -> Result<()> {
        let (file, claim) = os::file::create(path).map_err(Error::creating(path))?;
        let codec = Codec::new(self.is_compressed)?;
        let mut out = Plain::new(Box::new(file), Some(claim), self.header, codec);
        let written = self.pieces.into_iter().try_for_each(|piece| out.write(0, &piece));
        written.and_then(|()| out.flush()).map_err(Error::Io)
    }
}
