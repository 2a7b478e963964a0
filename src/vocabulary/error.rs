//! The one error type.

use super::limits::{MAX_ANNOTATION_DEPTH, MAX_EVENT_BYTES, MAX_OPEN_SLICES, MAX_RECORDINGS};
#[cfg(feature = "read")]
use super::limits::{MAX_PACKET_BYTES, MAX_READ_DEPTH};
use super::track::Track;
use std::io;
use std::path::PathBuf;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An event was refused. Nothing was written, and the writer is still usable.
    #[error("{cause}, on {track:?}")]
    #[non_exhaustive]
    BadEvent {
        /// What was wrong with it.
        cause: BadEvent,
        /// Where it was meant to go.
        track: Track,
    },
    /// A trace file could not be created.
    #[error("cannot create {}: {cause}", path.display())]
    #[non_exhaustive]
    Create {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The output failed. What it had taken still opens, and all later calls fail the same way.
    #[error("cannot write the trace: {0}")]
    Io(io::Error),
    /// A recording was started while another was running, and neither is
    /// [concurrent](crate::RecordingBuilder::concurrent).
    #[error("a recording is already running in this process")]
    AlreadyRecording,
    /// A recording was started while eight were running.
    #[error("{MAX_RECORDINGS} recordings are already running in this process, which is the limit")]
    TooManyRecordings,
    /// The recording belongs to the process that this one was forked from.
    #[error(
        "the recording belongs to the parent of this forked process, and has none of its events"
    )]
    Forked,
    /// This build of the crate lacks the named Cargo feature.
    #[error("trackevent was built without its `{0}` feature")]
    MissingFeature(&'static str),
    /// A filter, an output or an environment variable cannot work as given. The text says why.
    #[error("{0}")]
    BadSetting(String),
    /// A trace could not be opened or read.
    #[cfg(feature = "read")]
    #[error("cannot read the trace: {0}")]
    Read(io::Error),
    /// What was given to read is some other kind of file, which the text names.
    #[cfg(feature = "read")]
    #[error("this is {0}, and not a Perfetto protobuf trace")]
    NotATrace(&'static str),
    /// Not one event of a trace could be read. The text says why.
    #[cfg(feature = "read")]
    #[error("nothing in the trace could be read: {0}")]
    NothingRead(String),
    /// A trace is damaged, or passes one of the reader's limits.
    #[cfg(feature = "read")]
    #[error("at byte {offset}: {cause}")]
    #[non_exhaustive]
    BadTrace {
        /// What is wrong with it.
        cause: BadTrace,
        /// Where the packet starts. In a gzip file, this counts decompressed bytes.
        offset: u64,
    },
}

/// Why a packet cannot be read.
#[cfg(feature = "read")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadTrace {
    /// The bytes break the format, in the way that the text says.
    #[error("the trace is damaged: {0}")]
    Damaged(&'static str),
    /// A packet is larger than 64 MiB.
    #[error("a packet is larger than the limit of {} MiB, or damaged", MAX_PACKET_BYTES >> 20)]
    TooLarge,
    /// A compressed packet holds more than 64 MiB.
    #[error("a packet decompresses to more than the limit of {} MiB", MAX_PACKET_BYTES >> 20)]
    DecompressesTooLarge,
    /// Annotations are nested more than 128 deep.
    #[error("annotations are nested deeper than the limit of {MAX_READ_DEPTH}")]
    NestedTooDeep,
}

/// Why an event was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadEvent {
    /// An end came when no slice was open.
    #[error("an end with no open slice")]
    NothingOpen,
    /// A begin or end was earlier than the one before it on its track.
    #[error("time goes backwards, from {previous} ns to {time} ns")]
    #[non_exhaustive]
    TimeGoesBackwards {
        /// The event's time.
        time: u64,
        /// The time of the track's last begin or end.
        previous: u64,
    },
    /// An interval ended before it started.
    #[error("an interval ends at {end} ns, before it starts at {start} ns")]
    #[non_exhaustive]
    EndsBeforeStart {
        /// The interval's start.
        start: u64,
        /// The interval's end.
        end: u64,
    },
    /// A time was above `i64::MAX`, or before the clock's zero.
    #[error("the time {time} ns is out of range (0 to i64::MAX)")]
    #[non_exhaustive]
    TimeOutOfRange {
        /// The time, on the trace's clock.
        time: i128,
    },
    /// A track had 512 open slices already.
    #[error("more than {MAX_OPEN_SLICES} open slices")]
    TooManyOpenSlices,
    /// An event was larger than 16 MiB.
    #[error("an event is larger than {} MiB", MAX_EVENT_BYTES >> 20)]
    TooLarge,
    /// Arrays and dictionaries were nested more than 64 deep.
    #[error("annotations are nested deeper than {MAX_ANNOTATION_DEPTH}")]
    NestedTooDeep,
}

impl Error {
    /// An output's failure is reported many times, and `io::Error` is not `Clone`.
    pub(crate) fn copy(&self) -> Self {
        match self {
            Self::Io(cause) => Self::Io(copy(cause)),
            Self::Create { path, cause } => Self::Create { path: path.clone(), cause: copy(cause) },
            other => Self::Io(io::Error::other(other.to_string())),
        }
    }

    pub(crate) fn creating(path: &std::path::Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Create { path: path.to_owned(), cause }
    }
}

pub(crate) fn copy(error: &io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code),
        None => io::Error::new(error.kind(), error.to_string()),
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Io(cause) | Error::Create { cause, .. } => cause.kind(),
            #[cfg(feature = "read")]
            Error::Read(cause) => cause.kind(),
            #[cfg(feature = "read")]
            Error::NotATrace(_) | Error::NothingRead(_) | Error::BadTrace { .. } => {
                io::ErrorKind::InvalidData
            }
            _ => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}
