//! One event, as the encoder takes it.

use super::arg_list::ArgList;
use crate::vocabulary::annotation::{Arg, Plain};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::track::Track;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Begin,
    End,
    Instant,
    /// A begin that carries everything, then a bare end.
    Interval {
        end: u64,
    },
    Sample(Number),
}

impl Kind {
    /// How many events are lost with this one: a begin takes its end along.
    #[inline]
    pub fn events(self) -> u64 {
        if let Self::Begin = self { 2 } else { 1 }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    /// The sequence's default track, which takes no bytes.
    Default,
    Track(&'a Track),
    /// A lane of the given track, or else of the default one.
    Lane(Option<&'a Track>, u64),
    CounterNamed(&'a str),
}

/// Lane 0 is for instants that their track has no depth left for. The rest are numbered from here.
pub const FIRST_LANE: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub kind: Kind,
    /// At most `i64::MAX`.
    pub time: u64,
    pub place: Place<'a>,
    /// Only begins, instants and intervals have a category and a name.
    pub category: &'a str,
    pub name: &'a str,
    pub details: Option<&'a Details<'a>>,
}

/// What most events go without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details<'a> {
    pub list: Option<&'a ArgList>,
    /// All of them plain.
    pub args: &'a [Arg<'a>],
    pub flows: &'a [FlowStep],
    pub location: Option<(&'a str, u32)>,
    pub correlation: Option<u64>,
}

/// Covers two packets' fixed fields, and the cursor's slack.
const FRAME_BYTES: usize = 160;
const ARG_BYTES: usize = 24;
const FLOW_BYTES: usize = 10;

impl<'a> Event<'a> {
    #[inline]
    pub fn new(kind: Kind, time: u64, place: Place<'a>) -> Self {
        Self { kind, time, place, category: "", name: "", details: None }
    }

    /// At least the bytes that this takes, leaving out what it declares.
    #[inline]
    pub fn size_bound(&self) -> usize {
        let details = self.details.map_or(0, |details| {
            details.list.map_or(0, ArgList::size_bound) + details.size_without_list()
        });
        FRAME_BYTES + self.category.len() + self.name.len() + details
    }

    pub fn is_too_large(&self) -> bool {
        let details = self.details.map_or(0, |details| {
            details.list.map_or(0, ArgList::len) + details.size_without_list()
        });
        self.category.len() + self.name.len() + details > MAX_EVENT_BYTES
    }
}

impl Details<'_> {
    #[inline]
    fn size_without_list(&self) -> usize {
        let args = self.args.iter().map(|Arg { key, value }| {
            ARG_BYTES + key.len() + if let Ok(Plain::Text(text)) = value { text.len() } else { 0 }
        });
        let location = self.location.map_or(0, |(file, _)| file.len());
        args.sum::<usize>() + FLOW_BYTES * self.flows.len() + location
    }
}
