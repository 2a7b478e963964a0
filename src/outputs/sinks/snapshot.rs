//! Writes a ring's snapshot to a file.

use super::codec::Codec;
use super::plain::Plain;
use super::sink::{Sink, Snapshot};
use crate::vocabulary::error::{Error, Result};
use std::path::Path;

impl Snapshot {
    pub fn write(self, path: &Path) -> Result<()> {
        let codec = Codec::new(self.is_compressed)?;
        let mut out = Plain::create(path, self.header, codec).map_err(Error::creating(path))?;
        let written = self.pieces.into_iter().try_for_each(|piece| out.write(0, &piece));
        written.and_then(|()| out.flush()).map_err(Error::Io)
    }
}
