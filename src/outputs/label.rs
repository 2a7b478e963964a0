//! Says in a file's header whether the next trace at its path may replace it.
//!
//! The label is one of Perfetto's trace attributes. A file starts out as an [incident](Label::Incident), so
//! that is what a crash leaves. All labels have one length, and a clean finish overwrites it in place.

use crate::encoding::schema::trace_attributes::Attribute;
use crate::encoding::schema::trace_packet::Data;
use crate::encoding::schema::{TraceAttributes, TracePacket};
use crate::os::file::CheckedFile;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

const KEY: &str = "trackevent.keep";
/// More than any header takes.
const SEARCHED_BYTES: u64 = 32 << 10;

/// Stored traces hold these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Finished = 0,
    /// It was never finished, or it holds a panic.
    Incident = 1,
    /// What a ring held at the end of its recording.
    LastDump = 2,
}

impl Label {
    pub fn packet(self) -> Vec<u8> {
        let label = Attribute { key: Some(KEY.to_owned()), long_value: Some(self as i64) };
        let data = Data::TraceAttributes(TraceAttributes { attribute: vec![label] });
        let mut packet = Vec::new();
        TracePacket { data: Some(data), ..TracePacket::default() }.append_to(&mut packet);
        packet
    }

    /// A file that has no label counts as finished.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut start = Vec::new();
        File::open(path)?.take(SEARCHED_BYTES).read_to_end(&mut start)?;
        let is_there = |label: &Self| {
            let packet = label.packet();
            start.windows(packet.len()).any(|bytes| bytes == packet)
        };
        Ok([Self::Incident, Self::LastDump].into_iter().find(is_there).unwrap_or(Self::Finished))
    }
}

/// The place of the label in a file that is being written.
pub struct OpenLabel(u64);

impl OpenLabel {
    pub fn append_to(header: &mut Vec<u8>) -> Self {
        let place = Self(header.len() as u64);
        header.extend(Label::Incident.packet());
        place
    }

    pub fn set_finished(self, file: &mut CheckedFile) -> io::Result<()> {
        file.seek(SeekFrom::Start(self.0))?;
        file.write_all(&Label::Finished.packet())
    }
}
