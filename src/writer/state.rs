//! What the writer knows of its tracks, and the checks that keep Perfetto from mispairing slices.

use super::buffered::BufferedOutput;
use crate::encoding::TraceIds;
use crate::encoding::arg_list::ArgList;
use crate::encoding::event::{Content, Event, Extras, Kind, Place};
use crate::encoding::intervals::{InstantRun, Intervals};
use crate::encoding::sequence::{DECLARATION_BUDGET_BYTES, PacketStart, Sequence, StampBuffer};
use crate::vocabulary::error::{BadEvent, Error, Result};
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use crate::vocabulary::state_track::StateTrack;
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use crate::{clock, os};
use std::io::Write;

#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    Begin,
    End,
    Instant,
    Interval { start: Timestamp, end: Timestamp },
    State(&'a StateTrack),
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub shape: Shape<'a>,
    pub category: &'a str,
    pub name: &'a str,
    pub track: Option<&'a Track>,
    pub time: Option<Timestamp>,
    /// Whether the writer's draft belongs to this event.
    pub has_details: bool,
}

#[derive(Default)]
struct Nesting {
    open: usize,
    /// The time of the last begin or end.
    last: u64,
    instants: InstantRun,
}

/// The details of the event that is being built. Their memory serves again for the next.
#[derive(Default)]
pub struct Draft {
    pub args: ArgList,
    pub flows: Vec<FlowStep>,
    pub correlation: Option<u64>,
    pub extras: Extras,
}

impl Draft {
    pub fn clear(&mut self) {
        self.args.clear();
        self.flows.clear();
        self.extras.line = None;
        self.correlation = None;
    }
}

#[derive(Clone, Copy)]
struct DefaultThread {
    tid: u32,
    track_key: u64,
}

pub struct State {
    pub sequence: Sequence,
    pub draft: Draft,
    /// The first thread to use its own track. That track is the sequence's default.
    default_thread: Option<DefaultThread>,
    default_nesting: Nesting,
    /// The latest other thread to use its own.
    other_thread: Option<(u32, Track)>,
    nestings: KeyMap<Nesting>,
    intervals: Intervals,
}

impl State {
    pub fn new(ids: TraceIds) -> Self {
        Self {
            sequence: Sequence::new(ids, 1, DECLARATION_BUDGET_BYTES),
            draft: Draft::default(),
            default_thread: None,
            default_nesting: Nesting::default(),
            other_thread: None,
            nestings: KeyMap::default(),
            intervals: Intervals::default(),
        }
    }

    /// The common case, with all that is known of it compiled in: a begin with no details, on the
    /// default track, that is in order. See [`Sequence::stamp`].
    #[inline(never)]
    pub fn stamp_begin(
        &mut self,
        category: &str,
        name: &str,
        time: u64,
        out: &mut StampBuffer,
    ) -> Option<PacketStart> {
        let open = Some(self.default_nesting.open + 1).filter(|&open| open <= MAX_OPEN_SLICES)?;
        self.stamp_edge(
            Kind::Begin,
            &Content::named(Text::Chosen(category), Text::Chosen(name)),
            time,
            open,
            out,
        )
    }

    #[inline(never)]
    pub fn stamp_end(&mut self, time: u64, out: &mut StampBuffer) -> Option<PacketStart> {
        self.stamp_edge(
            Kind::End,
            Content::EMPTY,
            time,
            self.default_nesting.open.checked_sub(1)?,
            out,
        )
    }

    #[inline(always)]
    fn stamp_edge(
        &mut self,
        kind: Kind,
        content: &Content<'_>,
        time: u64,
        open: usize,
        out: &mut StampBuffer,
    ) -> Option<PacketStart> {
        if time < self.default_nesting.last || self.default_thread?.tid != os::thread_id() {
            return None;
        }
        let head = self.sequence.stamp(&Event::new(kind, time, Place::Default, content), out)?;
        (self.default_nesting.open, self.default_nesting.last) = (open, time);
        Some(head)
    }

    #[inline(never)]
    pub fn emit(
        &mut self,
        request: &Request<'_>,
        output: &mut BufferedOutput<impl Write>,
    ) -> Result<()> {
        let is_default = |tid| self.default_thread.is_some_and(|thread| thread.tid == tid);
        let given = match request.shape {
            Shape::State(state) => Some(&state.0),
            _ => request.track,
        };
        let track = match given {
            None if is_default(os::thread_id()) => None,
            None => self
                .meet_thread(output)
                .then(|| self.other_thread.as_ref().map(|it| &it.1))
                .flatten(),
            given => given,
        };
        let default_key = self.default_thread.map(|thread| thread.track_key);
        let key = track.map(Track::key).filter(|&key| Some(key) != default_key);

        let refuse = |cause| refusal(output, cause, track.or(self.sequence.default_track()));
        let time = given_or_now(request.time).map_err(refuse)?;
        let mut content =
            Content::named(Text::Chosen(request.category), Text::Chosen(request.name));
        if request.has_details {
            let Draft { args, flows, correlation, extras } = &self.draft;
            content = Content {
                list: Some(args),
                flows,
                correlation: *correlation,
                extras: Some(extras),
                ..content
            };
        }
        if let Some(cause) = content.list.and_then(ArgList::truncation) {
            return Err(refuse(cause));
        } else if content.is_too_large() {
            return Err(refuse(BadEvent::TooLarge));
        }
        let mut event =
            Event::new(Kind::Instant, time, track.map_or(Place::Default, Place::Track), &content);

        if let Shape::State(_) = request.shape {
            return output.write(&mut self.sequence, &Event { kind: Kind::State, ..event });
        } else if let Shape::Interval { start, end } = request.shape {
            let end = in_range(Timestamp(end.0 + (i128::from(time) - start.0))).map_err(refuse)?;
            if end < time {
                return Err(refuse(BadEvent::EndsBeforeStart { start: time, end }));
            }
            let lane = self.intervals.place(key.or(default_key).unwrap_or_default(), time, end);
            (event.kind, event.place) = (Kind::Interval { end }, Place::Lane(track, lane));
            return output.write(&mut self.sequence, &event);
        }

        let nesting = match key {
            Some(key) => self.nestings.entry(key).or_default(),
            None => &mut self.default_nesting,
        };
        match request.shape {
            Shape::End if nesting.open == 0 => return Err(refuse(BadEvent::NothingOpen)),
            Shape::Begin if nesting.open == MAX_OPEN_SLICES => {
                return Err(refuse(BadEvent::TooManyOpenSlices));
            }
            Shape::Begin | Shape::End if time < nesting.last => {
                return Err(refuse(BadEvent::TimeGoesBackwards { time, previous: nesting.last }));
            }
            Shape::Begin => {
                (event.kind, nesting.open, nesting.last) = (Kind::Begin, nesting.open + 1, time)
            }
            Shape::End => {
                (event.kind, nesting.open, nesting.last) = (Kind::End, nesting.open - 1, time)
            }
            _ if nesting.instants.fits(time, nesting.open) => {}
            _ => {
                event.kind = Kind::Interval { end: time };
                event.place = Place::Lane(track, InstantRun::OVERFLOW_LANE);
            }
        }
        output.write(&mut self.sequence, &event)
    }

    /// Makes the calling thread the default one, or else `other_thread`, and then returns true.
    #[cold]
    fn meet_thread(&mut self, output: &mut BufferedOutput<impl Write>) -> bool {
        let tid = os::thread_id();
        if self.default_thread.is_none() {
            let track = Track::current_thread();
            self.default_thread = Some(DefaultThread { tid, track_key: track.key() });
            self.default_nesting = self.nestings.remove(&track.key()).unwrap_or_default();
            self.sequence.set_default_track(track);
            output.refuse_stamps();
            return false;
        }
        if self.other_thread.as_ref().is_none_or(|thread| thread.0 != tid) {
            self.other_thread = Some((tid, Track::current_thread()));
        }
        true
    }
}

#[inline]
pub fn given_or_now(time: Option<Timestamp>) -> Result<u64, BadEvent> {
    time.map_or_else(|| Ok(clock::now()), in_range)
}

#[inline]
fn in_range(time: Timestamp) -> Result<u64, BadEvent> {
    time.nanos().ok_or(BadEvent::TimeOutOfRange { time: time.0 })
}

/// A failed output comes first: the refusal may only be a result of the event that it lost.
#[cold]
pub fn refusal(
    output: &BufferedOutput<impl Write>,
    cause: BadEvent,
    track: Option<&Track>,
) -> Error {
    let track = track.cloned().unwrap_or_else(Track::current_thread);
    output.check().err().unwrap_or(Error::BadEvent { cause, track })
}
