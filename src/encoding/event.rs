//! One event, as the encoder takes it.

use super::arg_list::ArgList;
use super::marks;
pub use super::schema::log_message::Priority as LogPriority;
use super::schema::track_event::Type;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::text::Text;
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
    /// The name is the new state of the event's track.
    State,
}

impl Kind {
    /// How many events are lost with this one: a begin takes its end along.
    #[inline]
    pub fn events(self) -> u64 {
        if let Self::Begin = self { 2 } else { 1 }
    }

    /// The type of its first packet.
    #[inline(always)]
    pub fn as_type(self) -> Type {
        match self {
            Self::Begin | Self::Interval { .. } => Type::SliceBegin,
            Self::End => Type::SliceEnd,
            Self::Instant => Type::Instant,
            Self::Sample(_) => Type::Counter,
            Self::State => Type::State,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    /// The sequence's default track, which takes no bytes.
    Default,
    Track(&'a Track),
    /// A lane of the given track, or else of the default one.
    Lane(Option<&'a Track>, u64),
    /// The counter that has the event's name.
    NamedCounter,
}

/// A lane is a child track that the UI shows as one more row of its parent. Slices that overlap
/// without nesting each need a lane of their own.
///
/// Lane 0 is for instants that their track has no depth left for. The rest are numbered from here.
pub const FIRST_LANE: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub kind: Kind,
    /// At most `i64::MAX`.
    pub time: u64,
    pub place: Place<'a>,
    pub content: &'a Content<'a>,
}

impl<'a> Event<'a> {
    #[inline(always)]
    pub fn new(kind: Kind, time: u64, place: Place<'a>, content: &'a Content<'a>) -> Self {
        Self { kind, time, place, content }
    }
}

/// What an event says. Ends and samples do not use the category and the name.
#[derive(Clone, Copy, Debug)]
pub struct Content<'a> {
    /// The events of one site have a fixed category always or never, and the same
    /// fixed key at each place among their annotations.
    pub site: Option<SiteId>,
    pub category: Text<'a>,
    pub name: Text<'a>,
    pub list: Option<&'a ArgList>,
    /// All of them plain.
    pub args: &'a [Arg<'a>],
    pub flows: &'a [FlowStep],
    /// Events with the same id belong together, as do the life of a task and its polls.
    pub correlation: Option<u64>,
    pub extras: Option<&'a Extras>,
    /// Makes the name a line of the log too. Only for a name that is not fixed, on a thread's track.
    pub log: Option<LogPriority>,
}

/// What few events have, and no stamp writes.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub file: String,
    /// Without a line, `file` is left over from an earlier event.
    pub line: Option<u32>,
    /// A counter's track, and a value that rides on the event.
    pub sample: Option<(Track, u64)>,
}

/// Covers two packets' fixed fields, and the cursor's slack.
const FRAME_BYTES: usize = 184;
const EXTRAS_BYTES: usize = 24;
const FLOW_BYTES: usize = 10;

impl<'a> Content<'a> {
    pub const EMPTY: &'static Content<'static> = &Content::named(Text::Fixed(""), Text::Fixed(""));

    #[inline(always)]
    pub const fn named(category: Text<'a>, name: Text<'a>) -> Self {
        Self {
            site: None,
            category,
            name,
            list: None,
            args: &[],
            flows: &[],
            correlation: None,
            extras: None,
            log: None,
        }
    }

    /// For one of our own events.
    pub const fn mark(name: &'static str) -> Self {
        Self::named(Text::Fixed(marks::CATEGORY), Text::Fixed(name))
    }

    /// Whether it has annotations or flows.
    #[inline(always)]
    pub fn has_details(&self) -> bool {
        !(self.list.is_none_or(ArgList::is_empty) && self.args.is_empty() && self.flows.is_empty())
    }

    /// Whether it has nothing but a category and a name.
    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        !self.has_details() && self.correlation.is_none() && self.extras.is_none()
    }

    /// Its site, if that alone says everything.
    #[inline(always)]
    pub fn bare_site(&self) -> Option<SiteId> {
        let is_fixed = self.category.is_fixed() && self.name.is_fixed();
        if is_fixed && self.is_bare() { self.site } else { None }
    }

    /// Whether a mark stands in place of one of its values.
    #[inline(always)]
    pub fn is_truncated(&self) -> bool {
        self.list.is_some_and(|list| list.truncation().is_some())
    }

    /// The keys that a template may hold, each with its place.
    pub fn fixed_keys(&self) -> impl Iterator<Item = (usize, &str)> {
        let listed = self.list.into_iter().flat_map(ArgList::keys);
        let plain = self.args.iter().enumerate().filter(|(_, arg)| arg.key.is_fixed());
        let plain = plain.map(|(index, arg)| (index, arg.key.as_str()));
        listed.filter_map(|key| Some((key.index?, key.text))).chain(plain)
    }

    /// At least the bytes that an event with this takes, leaving out what it declares.
    pub fn size_bound(&self) -> usize {
        FRAME_BYTES + self.size()
    }

    pub fn is_too_large(&self) -> bool {
        self.size() > MAX_EVENT_BYTES
    }

    fn size(&self) -> usize {
        let args = self.args.iter().map(ArgList::size_of).sum::<usize>();
        let file = self.extras.filter(|extras| extras.line.is_some()).map_or(0, |it| it.file.len());
        let file = file + self.extras.and_then(|it| it.sample.as_ref()).map_or(0, |_| EXTRAS_BYTES);
        let texts = self.category.as_str().len() + self.name.as_str().len() + file;
        texts + args + self.list.map_or(0, ArgList::size) + FLOW_BYTES * self.flows.len()
    }
}
