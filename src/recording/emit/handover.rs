//! In a copy of the library that follows another: passes each event on to that leader.
//!
//! A follower has no streams, so the fast way misses all its events by itself, and needs no test for
//! this. The general way asks for a leader first thing, and comes here.

use super::opening::Opening;
use super::position::Position;
use crate::abi::leader;
use crate::abi::send::{self, Outgoing};
use crate::abi::table::{KEYS_NOT_KNOWN, Table};
use crate::abi::types::{Slice, Value, event_kind, value_kind};
use crate::clock::Missed;
use crate::encoding::event::{Content, Place};
use crate::os::copies;
use crate::recording::following;
use crate::recording::recipients::Recipients;
use crate::recording::site::Site;
use crate::recording::tap::SliceKey;
use crate::vocabulary::annotation::{Arg, Plain, Values};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use std::cell::Cell;
use std::sync::atomic::Ordering::Acquire;

pub use crate::abi::leader::followed as leader;

// These stand here because every macro leads to this file, which is thus sure to be linked.
copies::at_load_and_unload!(arrive, depart);

extern "C" fn arrive() {
    leader::arrive(following::listen);
}

extern "C" fn depart() {
    leader::depart();
    super::prepare::free_shared_spares();
}

impl Opening {
    #[inline(always)]
    pub(super) fn event_kind(self) -> u32 {
        match self {
            Self::Scope => event_kind::SCOPE,
            Self::Begin => event_kind::BEGIN,
            Self::Next => event_kind::NEXT,
            Self::Instant => event_kind::INSTANT,
        }
    }
}

/// Opens a scope without arguments. `None` unless there is a leader that knows the site, and otherwise
/// the scope's key if any recording has it.
#[inline(always)]
pub fn open_empty(site: &'static Site, Missed(tick): Missed) -> Option<Option<SliceKey>> {
    let leader = leader()?;
    let counterpart = std::ptr::NonNull::new(site.id().counterpart.load(Acquire))?;
    #[expect(unsafe_code, reason = "the leader cannot check an address")]
    // SAFETY: only the leader stores an address there.
    Some(SliceKey::new(unsafe { (leader.open_at)(counterpart.as_ptr(), tick) }))
}

/// As [`open_empty`], for any call that has only plain values under its site's keys.
#[inline(always)]
pub fn at_site<const N: usize>(
    opening: Opening,
    site: &'static Site,
    values: &impl Values,
    Missed(tick): Missed,
) -> Option<Option<SliceKey>> {
    let leader = leader()?;
    let mut sent = [send::plain(Plain::Nothing); N];
    values.try_each(0, |index, value| {
        *sent.get_mut(index)? = send::plain(value.plain()?);
        Some(())
    });
    let counterpart = site.id().counterpart.load(Acquire);
    #[expect(unsafe_code, reason = "the leader cannot check an address")]
    // SAFETY: only the leader stores an address there, and the values are an array.
    let key =
        unsafe { (leader.emit_values)(counterpart, opening.event_kind(), sent.as_ptr(), N, tick) };
    (key != KEYS_NOT_KNOWN).then_some(SliceKey::new(key))
}

/// Returns the key of a scope, or any key for a question whose answer is yes.
#[inline(never)]
pub fn emit(
    leader: &Table,
    kind: u32,
    recipients: Recipients,
    content: &Content<'_>,
    position: &Position<'_>,
) -> Option<SliceKey> {
    SliceKey::new(outgoing(kind, recipients, content, position).send(leader).opened)
}

#[inline(always)]
fn outgoing<'a>(
    kind: u32,
    recipients: Recipients,
    content: &'a Content<'a>,
    &Position { track, time, read_before }: &Position<'a>,
) -> Outgoing<'a> {
    Outgoing { track, time, now: read_before, ..Outgoing::new(kind, recipients.to_bits(), content) }
}

/// For a kind of event that has nothing but a track. Returns the leader's answer.
pub fn ask(leader: &Table, kind: u32, track: Option<&Track>) -> bool {
    emit(leader, kind, Recipients::ANY, Content::EMPTY, &Position::given(track, None)).is_some()
}

/// Ends a scope, or a slice on a lane.
#[inline(never)]
pub fn close(
    leader: &Table,
    recipients: Recipients,
    slice: Slice,
    position: &Position<'_>,
    end: &Content<'_>,
    begin: Option<&Content<'_>>,
) {
    let kind = if slice.shard == 0 { event_kind::CLOSE } else { event_kind::CLOSE_LANE };
    let slice = Cell::new(slice);
    Outgoing { slice: Some(&slice), ..outgoing(kind, recipients, end, position) }
        .send_end(leader, begin);
}

/// Returns the slice, which is `earlier` if no recording has been added to that.
#[inline(never)]
pub fn open_lane(
    leader: &Table,
    recipients: Recipients,
    content: &Content<'_>,
    position: &Position<'_>,
    earlier: Slice,
    parent: Slice,
    parent_name: Option<&str>,
) -> Slice {
    let slice = Cell::new(earlier);
    let name = Value::bytes(value_kind::PARENT_NAME, parent_name.unwrap_or_default().as_bytes());
    let more = [Value::pointing_to(value_kind::PARENT, &parent), name];
    let event = outgoing(event_kind::OPEN_LANE, recipients, content, position);
    Outgoing { slice: Some(&slice), more: &more[..1 + parent_name.iter().len()], ..event }
        .send(leader);
    slice.get()
}

#[inline(never)]
pub fn interval(
    leader: &Table,
    recipients: Recipients,
    content: &Content<'_>,
    track: Option<&Track>,
    [start, end]: [Timestamp; 2],
) {
    let position = Position { track, time: Some(start), read_before: None };
    let more = &[send::time(value_kind::END_TIME, end)];
    Outgoing { more, ..outgoing(event_kind::INTERVAL, recipients, content, &position) }
        .send(leader);
}

#[inline(never)]
pub fn sample(
    leader: &Table,
    recipients: Recipients,
    place: Place<'_>,
    content: &Content<'_>,
    position: Position<'_>,
    value: Number,
) {
    let value = match value {
        Number::Int(value) => Plain::Int(value),
        Number::Float(value) => Plain::Float(value),
    };
    let content = Content { args: &[Arg::plain(Text::Fixed(""), value)], list: None, ..*content };
    let track = if let Place::Track(counter) = place { Some(counter) } else { None };
    emit(leader, event_kind::SAMPLE, recipients, &content, &Position { track, ..position });
}
