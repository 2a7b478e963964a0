//! Says in a file's header what it holds, and so whether a later trace may replace it.
//!
//! The label is one of Perfetto's trace attributes. A file starts out as [unfinished](Label::Unfinished), so
//! that is what a crash leaves. All labels have one length, and a panic or a finish overwrites it in place.
//!
//! A file whose name we have made up also says which [`Run`] wrote it. By default, no file of such a name is
//! deleted without that proof that it is ours.

use crate::encoding::header::{KEEP_KEY, RUN_KEY};
use crate::encoding::schema::trace_attributes::Attribute;
use crate::encoding::schema::trace_packet::Data;
use crate::encoding::schema::{TraceAttributes, TracePacket};
use crate::os::{self, file::CheckedFile};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// More than any header takes.
const SEARCHED_BYTES: u64 = 32 << 10;

/// Stored traces hold these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Finished = 0,
    /// Its process was killed or has crashed, or is still writing it.
    Unfinished = 1,
    /// What a ring held at the end of its recording.
    LastDump = 2,
    /// It holds a panic.
    Panic = 3,
    TriggerDump = 4,
    /// It was merged from a run that ended well, though one of the processes never finished its part.
    PartlyFinished = 5,
}

fn attribute_packet(key: &str, value: i64) -> Vec<u8> {
    let attribute = vec![Attribute { key: Some(key.to_owned()), long_value: Some(value) }];
    let data = Data::TraceAttributes(TraceAttributes { attribute });
    let mut packet = Vec::new();
    TracePacket { data: Some(data), ..TracePacket::default() }.append_to(&mut packet);
    packet
}

impl Label {
    pub fn packet(self) -> Vec<u8> {
        attribute_packet(KEEP_KEY, self as i64)
    }

    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Header::of(path)?.label())
    }
}

/// A recording, together with those that continue it in forked children.
#[derive(Clone, Copy, Debug)]
pub struct Run(pub u64);

impl Run {
    pub fn new() -> Self {
        Self(os::random())
    }

    pub fn packet(self) -> Vec<u8> {
        attribute_packet(RUN_KEY, self.0 as i64)
    }
}

/// The start of a stored file.
pub struct Header(Vec<u8>);

impl Header {
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut start = Vec::new();
        File::open(path)?.take(SEARCHED_BYTES).read_to_end(&mut start)?;
        Ok(Self(start))
    }

    fn position_of(&self, part: &[u8]) -> Option<usize> {
        self.0.windows(part.len()).position(|bytes| bytes == part)
    }

    /// A file that has no label counts as finished. Of traces that `cat` has joined, the first counts.
    pub fn label(&self) -> Label {
        use Label::*;
        // A label's packet ends with its number, which takes one byte.
        let mut before_number = Finished.packet();
        before_number.pop();
        let at = self.position_of(&before_number);
        let number = at.and_then(|at| self.0.get(at + before_number.len()).copied());
        [Unfinished, LastDump, Panic, TriggerDump, PartlyFinished]
            .into_iter()
            .find(|&label| Some(label as u8) == number)
            .unwrap_or(Finished)
    }

    pub fn has_run(&self) -> bool {
        self.position_of(RUN_KEY.as_bytes()).is_some()
    }

    pub fn is_of(&self, run: Run) -> bool {
        self.position_of(&run.packet()).is_some()
    }
}

/// The place of the label in a file that is being written.
pub struct OpenLabel(u64);

impl OpenLabel {
    pub fn append_to(header: &mut Vec<u8>) -> Self {
        let place = Self(header.len() as u64);
        header.extend(Label::Unfinished.packet());
        place
    }

    /// The file's next write goes where it would have gone.
    pub fn set(self, label: Label, file: &mut CheckedFile) -> io::Result<()> {
        let end = file.stream_position()?;
        file.seek(SeekFrom::Start(self.0))?;
        let written = file.write_all(&label.packet());
        file.seek(SeekFrom::Start(end)).and(written)
    }
}
