//! What the reader gives.

use super::decode::legacy::Link;
use crate::vocabulary::flow::Flow;
use std::sync::Arc;

/// Keys and values, in the order that they were written.
pub type Entries = Vec<(Arc<str>, Data)>;

/// One event of a trace, with all its references resolved. See [`Reader`](super::Reader).
#[derive(Clone, Debug)]
pub struct Event {
    pub(super) kind: EventKind,
    pub(super) time: u64,
    pub(super) track: Arc<TrackInfo>,
    pub(super) name: Arc<str>,
    pub(super) category: Arc<str>,
    pub(super) annotations: Entries,
    pub(super) flows: Vec<Flow>,
    pub(super) ending_flows: Vec<Flow>,
    pub(super) link: Option<Link>,
    /// The CPU time of its thread, where the event itself gives that.
    pub(super) thread_micros: Option<u64>,
}

/// What an [`Event`] does.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum EventKind {
    /// Opens a slice. A finished interval is a begin and an end.
    Begin,
    /// Closes the slice that is innermost on its track, once events are sorted by time.
    End,
    /// Marks a moment.
    Instant,
    /// Gives a counter a value, with any multiplier and increments applied.
    Counter(f64),
    /// Puts a state track in the state that the event names. With no name, it ends the last one.
    State,
    /// A step of a legacy flow, which belongs to a slice of its track. See
    /// [`Reader::with_legacy_events`](super::Reader::with_legacy_events).
    Flow,
}

/// The value of an annotation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Data {
    /// True or false.
    Bool(bool),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer, or a `Duration` in nanoseconds.
    Uint(u64),
    /// A floating-point number.
    Float(f64),
    /// A string. Bytes that are not UTF-8 read as U+FFFD.
    Text(Arc<str>),
    /// An address.
    Pointer(u64),
    /// A text of JSON, as Chromium writes some values. It is not checked.
    Json(Arc<str>),
    /// Values in order.
    Array(Vec<Data>),
    /// Keys and values, in the order that they were written.
    Dict(Vec<(Arc<str>, Data)>),
}

impl Event {
    /// What it does.
    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// Nanoseconds on the trace's clock, as in Perfetto's `ts` column.
    pub fn time(&self) -> u64 {
        self.time
    }

    /// Where it happens.
    pub fn track(&self) -> &TrackInfo {
        &self.track
    }

    /// Its name, which for a sample is its counter's. An end's is usually empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its categories with commas between, or an empty string.
    pub fn category(&self) -> &str {
        &self.category
    }

    /// Its keys and values, in the order that they were written.
    pub fn annotations(&self) -> impl ExactSizeIterator<Item = (&str, &Data)> {
        self.annotations.iter().map(|(key, value)| (&**key, value))
    }

    /// The last value with this key.
    pub fn annotation(&self, key: &str) -> Option<&Data> {
        self.annotations.iter().rfind(|(own, _)| **own == *key).map(|(_, value)| value)
    }

    /// The flows that start at it or pass through it.
    pub fn flows(&self) -> &[Flow] {
        &self.flows
    }

    /// The flows that end at it.
    pub fn ending_flows(&self) -> &[Flow] {
        &self.ending_flows
    }
}

/// A track, as the trace had described it by the time of an [`Event`].
#[derive(Debug)]
pub struct TrackInfo {
    pub(super) uuid: u64,
    pub(super) name: Option<Arc<str>>,
    pub(super) parent: Option<Arc<TrackInfo>>,
    pub(super) pid: Option<u32>,
    pub(super) tid: Option<u64>,
    pub(super) machine: u32,
    /// How many ancestors it has.
    pub(super) depth: u32,
}

impl TrackInfo {
    /// Its id in this trace. Begins and ends pair up within one id, and each lane has its own.
    pub fn uuid(&self) -> u64 {
        self.uuid
    }

    /// The name of the track, thread, process or counter, or an empty string.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// The track that it was made a child of.
    pub fn parent(&self) -> Option<&TrackInfo> {
        self.parent.as_deref()
    }

    /// The process that it is, or belongs to.
    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    /// The id of its machine, in a trace of several. It is 0 for the one whose clock the trace uses.
    pub fn machine(&self) -> u32 {
        self.machine
    }

    /// The thread that it is, or belongs to.
    pub fn tid(&self) -> Option<u64> {
        self.tid
    }
}
