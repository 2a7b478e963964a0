//! Passes a follower's event to the leader, as C types on the stack.

use super::few_values::FewValues;
use super::table::Table;
use super::types::{self, Event, Field, Scope, Slice, Value};
use super::types::{event_flag, track_role, value_kind};
use crate::encoding::arg_list::ArgList;
use crate::encoding::event::Content;
use crate::vocabulary::annotation::Plain;
use crate::vocabulary::scale::Unit;
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::{ChildOrder, Role, Track};
use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;

/// Perfetto takes no longer chain of tracks.
pub const MAX_TRACK_CHAIN: usize = 100;

/// An event, as a follower has it.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    /// One of [`types::event_kind`].
    pub kind: u32,
    /// The bits of its `Recipients`.
    pub recipients: u64,
    pub content: &'a Content<'a>,
    pub track: Option<&'a Track>,
    pub time: Option<Timestamp>,
    /// The clock's reading, if that has been taken.
    pub now: Option<NonZeroU64>,
    /// Any further options, or a sample's value.
    pub more: &'a [Value<'a>],
    pub slice: Option<&'a Cell<Slice>>,
}

impl<'a> Outgoing<'a> {
    #[inline(always)]
    pub fn new(kind: u32, recipients: u64, content: &'a Content<'a>) -> Self {
        Self {
            kind,
            recipients,
            content,
            track: None,
            time: None,
            now: None,
            more: &[],
            slice: None,
        }
    }

    #[inline(never)]
    pub fn send(&self, leader: &Table) -> Scope {
        introduce_site(leader, self.content);
        let mut answer = Scope::default();
        with_track(self.track, MAX_TRACK_CHAIN, &mut |track| {
            answer = self.with_event(track, |event| (leader.emit)(event));
        });
        answer
    }

    /// For an end. Given its `begin` again, a slice that ends before those inside it leaves them whole.
    #[inline(never)]
    pub fn send_end(&self, leader: &Table, begin: Option<&Content<'_>>) {
        match begin {
            None => self.send(leader),
            Some(begin) => Outgoing::new(0, 0, begin).with_event(None, |begin| {
                Outgoing { more: &[Value::pointing_to(value_kind::BEGIN, begin)], ..*self }
                    .send(leader)
            }),
        };
    }

    #[inline(always)]
    fn with_event<R>(
        &self,
        track: Option<&types::Track<'_>>,
        work: impl FnOnce(&Event<'_>) -> R,
    ) -> R {
        let content = self.content;
        let mut fields = FewValues::<Field<'_>>::new();
        for (key, value) in content.list.iter().flat_map(|list| list.iter()) {
            fields.push(Field { key: key.text.into(), value: plain(value) });
        }
        for arg in content.args {
            let value = plain(arg.value.plain().unwrap_or(Plain::Nothing));
            fields.push(Field { key: arg.key.as_str().into(), value });
        }
        let mut option = |value| fields.push(Field { key: types::Text::NONE, value });
        self.more.iter().copied().for_each(&mut option);
        if let Some(track) = track {
            option(Value::pointing_to(value_kind::TRACK, track));
        }
        if let Some(given) = self.time {
            option(time(value_kind::TIME, given));
        }
        for step in content.flows {
            let kind = if step.is_last { value_kind::FLOW_END } else { value_kind::FLOW };
            if let Some(flow) = step.flow {
                option(Value::number(kind, flow.id()));
            }
        }
        if let Some(id) = content.correlation {
            option(Value::number(value_kind::CORRELATION, id));
        }
        if let Some(priority) = content.log {
            option(Value::number(value_kind::LOG, priority as u64));
        }
        let fields = fields.as_slice();
        work(&Event {
            kind: self.kind,
            flags: flags(content),
            site: content.site.map(|site| &site.counterpart),
            recipients: self.recipients,
            now: self.now.map_or(0, NonZeroU64::get),
            category: content.category.as_str().into(),
            name: content.name.as_str().into(),
            fields: fields.as_ptr(),
            field_count: fields.len(),
            slice: self.slice,
        })
    }
}

/// Has the leader make a counterpart of the content's site, unless it has one.
#[inline(always)]
fn introduce_site(leader: &Table, content: &Content<'_>) {
    if let Some(site) = content.site.filter(|site| site.counterpart.load(Relaxed).is_null()) {
        let [category, name] = [content.category, content.name]
            .map(|text| text.is_fixed().then(|| text.as_str()).into());
        let (file, line) = site.location.unzip();
        let described = types::Site { category, name, file: file.into(), line: line.unwrap_or(0) };
        (leader.wants)(&site.counterpart, &described);
    }
}

#[inline(always)]
fn flags(content: &Content<'_>) -> u32 {
    // A list leaves out a key that has no value, which moves those after it.
    let keeps_places = |list: &ArgList| {
        list.is_empty()
            || content.args.is_empty()
                && list.gaps().enumerate().all(|(place, (index, _))| index == Some(place))
    };
    let is_fixed = content.name.is_fixed()
        && content.list.is_none_or(keeps_places)
        && content.args.iter().all(|arg| arg.key.is_fixed());
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    flag(is_fixed, event_flag::IS_FIXED)
        | flag(!matches!(content.name, Text::Chosen(_)), event_flag::HAS_PUBLIC_NAME)
        | flag(content.is_truncated(), event_flag::IS_CUT)
}

#[inline(always)]
pub fn plain(value: Plain<'_>) -> Value<'_> {
    match value {
        Plain::Nothing => Value::number(value_kind::NOTHING, 0),
        Plain::Bool(value) => Value::number(value_kind::BOOL, value.into()),
        Plain::Int(value) => Value::number(value_kind::INT, value as u64),
        Plain::Uint(value) => Value::number(value_kind::UINT, value),
        Plain::Float(value) => Value::number(value_kind::FLOAT, value.to_bits()),
        Plain::Pointer(value) => Value::number(value_kind::POINTER, value),
        Plain::Text(bytes) => Value::bytes(value_kind::TEXT, bytes),
        Plain::Encoded(bytes) => Value::bytes(value_kind::ENCODED, bytes),
    }
}

/// A time that is impossible stays so.
pub fn time(kind: u32, time: Timestamp) -> Value<'static> {
    Value::number(kind, time.nanos().unwrap_or(u64::MAX))
}

/// Gives `work` the track with its parents, up to a chain of `room`.
#[inline]
fn with_track(track: Option<&Track>, room: usize, work: &mut dyn FnMut(Option<&types::Track<'_>>)) {
    match track.filter(|_| room > 0) {
        None => work(None),
        Some(track) => with_track(track.0.parent.as_ref(), room - 1, &mut |parent| {
            work(Some(&describe(track, parent)))
        }),
    }
}

fn describe<'a>(track: &'a Track, parent: Option<&'a types::Track<'a>>) -> types::Track<'a> {
    let own = &*track.0;
    let (role, pid, tid, scale) = match &own.role {
        Role::Custom => (track_role::CUSTOM, 0, 0, None),
        Role::Process { pid } => (track_role::PROCESS, *pid, 0, None),
        Role::Thread { pid, tid } => (track_role::THREAD, *pid, *tid, None),
        Role::Counter(scale) => (track_role::COUNTER, 0, 0, Some(scale)),
        Role::State => (track_role::STATE, 0, 0, None),
    };
    types::Track {
        name: own.name.as_str().into(),
        id: own.id,
        parent,
        role,
        pid,
        tid,
        child_order: match own.child_order {
            None => 0,
            Some(ChildOrder::ByName) => 1,
            Some(ChildOrder::ByFirstEvent) => 2,
            Some(ChildOrder::ByRank) => 3,
        },
        has_rank: own.rank.is_some().into(),
        rank: own.rank.unwrap_or(0),
        unit: match scale.and_then(|scale| scale.unit) {
            None => 0,
            Some(Unit::Count) => 1,
            Some(Unit::Bytes) => 2,
            Some(Unit::Nanoseconds) => 3,
        },
        multiplier: scale.and_then(|scale| scale.multiplier).unwrap_or(0),
        description: own.description.as_deref().into(),
        unit_name: scale.and_then(|scale| scale.unit_name.as_deref()).into(),
        y_axis: scale.and_then(|scale| scale.y_axis.as_deref()).into(),
    }
}
