//! Streams the events out of a JSON trace, which is an array of them or an object with that array
//! under `traceEvents`.

use super::syntax::{EndFinder, Value, is_filler};
use crate::read::warning::{Skips, Warning};
use crate::vocabulary::error::BadTrace::{self, Damaged};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::limits::MAX_PACKET_BYTES;
use std::io::{BufRead, ErrorKind};

/// An event's packet can be a few times as large as its JSON.
const MAX_EVENT_BYTES: usize = MAX_PACKET_BYTES / 4;

pub struct Scanner<R> {
    source: R,
    /// What to say if the source's compression is corrupt.
    corruption: Option<BadTrace>,
    offset: u64,
    /// Where the last whole event ends.
    whole_until: u64,
    is_cut: bool,
    /// The value that was read last, as far as the limit.
    value: Vec<u8>,
    pub skips: Skips,
}

impl<R: BufRead> Scanner<R> {
    pub fn new(source: R, corruption: Option<BadTrace>) -> Self {
        let (value, skips) = (Vec::new(), Skips::default());
        Self { source, corruption, offset: 0, whole_until: 0, is_cut: false, value, skips }
    }

    /// Gives `visit` each event, and returns whether there was a list of them.
    pub fn each_event(&mut self, mut visit: impl FnMut(Value<'_>)) -> Result<bool> {
        let mut has_list = false;
        // Traces that were joined with `cat` follow one another.
        while let Some(opening) = self.peek()? {
            match opening {
                b'[' => {
                    has_list = true;
                    // The format lets a bare array stay open, so that its writer may be killed.
                    self.events(&mut visit)?;
                }
                b'{' => has_list |= self.object(&mut visit)?,
                _ => return Err(self.fault(Damaged("other text follows its JSON"))),
            }
        }
        Ok(has_list)
    }

    pub fn cut(&self) -> Option<Warning> {
        self.is_cut.then_some(Warning::Cut { offset: self.whole_until })
    }

    fn object(&mut self, visit: &mut impl FnMut(Value<'_>)) -> Result<bool> {
        let mut has_list = false;
        self.consume(1);
        while let Some(next) = self.peek()? {
            if next == b'}' {
                self.consume(1);
                return Ok(has_list);
            } else if next != b'"' {
                return Err(self.fault(Damaged("its JSON lacks a key here")));
            }
            self.read_value()?;
            let key = std::mem::take(&mut self.value);
            if self.peek()? == Some(b'[') && key == br#""traceEvents""# {
                has_list = true;
                self.events(visit)?;
                continue;
            }
            self.read_value()?;
            if matches!(&*key, br#""systemTraceEvents""# | br#""samples""#)
                && self.value.len() > "[]".len()
            {
                self.skips.count("lists of kernel events or samples in the JSON");
            }
        }
        self.is_cut = true;
        Ok(has_list)
    }

    fn events(&mut self, visit: &mut impl FnMut(Value<'_>)) -> Result<()> {
        self.consume(1);
        while let Some(next) = self.peek()? {
            if next == b']' {
                self.consume(1);
                break;
            } else if next != b'{' {
                return Err(self.fault(Damaged("no event starts here")));
            } else if !self.read_value()? {
                break;
            } else if self.value.len() > MAX_EVENT_BYTES {
                self.skips.count("events of more than 16 MiB");
            } else {
                visit(Value(&String::from_utf8_lossy(&self.value)));
            }
            self.whole_until = self.offset;
        }
        Ok(())
    }

    /// The first byte of whatever comes next.
    fn peek(&mut self) -> Result<Option<u8>> {
        while self.has_more()? {
            let piece = self.source.fill_buf().map_err(Error::Read)?;
            let filler = piece.iter().take_while(|&&byte| is_filler(byte)).count();
            let next = piece.get(filler).copied();
            self.consume(filler);
            if next.is_some() {
                return Ok(next);
            }
        }
        Ok(None)
    }

    /// Returns whether the value is whole.
    fn read_value(&mut self) -> Result<bool> {
        let mut finder = EndFinder::default();
        self.value.clear();
        while self.has_more()? {
            let piece = self.source.fill_buf().map_err(Error::Read)?;
            let end = finder.feed(piece);
            let len = end.unwrap_or(piece.len());
            if self.value.len() <= MAX_EVENT_BYTES {
                self.value.extend_from_slice(&piece[..len]);
            }
            self.consume(len);
            if end.is_some() {
                return Ok(true);
            }
        }
        self.is_cut = true;
        Ok(false)
    }

    fn has_more(&mut self) -> Result<bool> {
        if self.is_cut {
            return Ok(false);
        }
        match (self.source.fill_buf().map(|piece| !piece.is_empty()), self.corruption) {
            (Ok(has_more), _) => Ok(has_more),
            (Err(error), _) if error.kind() == ErrorKind::Interrupted => self.has_more(),
            (Err(error), Some(_)) if error.kind() == ErrorKind::UnexpectedEof => {
                self.is_cut = true;
                Ok(false)
            }
            (Err(error), Some(cause))
                if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidData) =>
            {
                Err(self.fault(cause))
            }
            (Err(error), _) => Err(Error::Read(error)),
        }
    }

    fn consume(&mut self, len: usize) {
        self.source.consume(len);
        self.offset += len as u64;
    }

    fn fault(&self, cause: BadTrace) -> Error {
        Error::BadTrace { cause, offset: self.offset }
    }
}
