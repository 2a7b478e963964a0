//! What opens each of a recording's files.

use crate::encoding::TraceIds;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::sequence::{DECLARATION_BUDGET_BYTES, Sequence};
use crate::vocabulary::annotation::Arg;

/// The index of the sequence that has a file's own marks. No stream gets it.
pub const MARKS_SEQUENCE: u64 = 1;

#[derive(Clone)]
pub struct FileStart {
    pub ids: TraceIds,
    pub header: Vec<u8>,
}

impl FileStart {
    /// Appends one of our own instants, which needs nothing else from the file.
    pub fn mark(&self, name: &'static str, time: u64, args: &[Arg<'_>], out: &mut Vec<u8>) {
        let content = Content { args, ..Content::mark(name) };
        Sequence::for_marks(self.ids.clone(), MARKS_SEQUENCE, DECLARATION_BUDGET_BYTES)
            .append(&Event::new(Kind::Instant, time, Place::Default, &content), out);
    }
}
