//! The streams of one thread or shard: one for each recording that it has written to.

use super::recipients::{Recipients, RecordingId, Slot};
use super::registry;
use super::stream::{Backlog, Stream};
use crate::vocabulary::track::Track;

/// A stream, and in `T` the slices that are open in it. The fields that each event needs lie together.
#[repr(C)]
pub struct Member<T> {
    pub id: RecordingId,
    pub open: T,
    /// For the [sole](StreamSet::sole) member: the recipients of an event that goes to it alone.
    pub as_recipients: Recipients,
    /// The same if the stream has no taps, and otherwise a word that no event has. So one test asks both.
    pub untapped_for: Recipients,
    pub stream: Stream,
}

pub struct StreamSet<T> {
    /// The recordings of the members, as of the epoch in which they were last looked up.
    joined: Recipients,
    /// The member that the fast way may write to: there is no other. Its recording may have ended.
    pub sole: Option<Box<Member<T>>>,
    /// The members, if there is no sole one.
    others: Vec<Member<T>>,
}

impl<T> Default for StreamSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> StreamSet<T> {
    pub const fn new() -> Self {
        Self { joined: Recipients::NONE, sole: None, others: Vec::new() }
    }

    /// The sole member, if it has no taps and is also the only one of `recipients`.
    #[inline(always)]
    pub fn sole_for(&mut self, recipients: Recipients) -> Option<&mut Member<T>> {
        self.sole.as_deref_mut().filter(|member| member.untapped_for == recipients)
    }

    /// The sole member, if it has no taps.
    #[inline(always)]
    pub fn untapped_sole(&mut self) -> Option<&mut Member<T>> {
        self.sole.as_deref_mut().filter(|member| !member.stream.has_taps())
    }

    #[inline(always)]
    pub fn all(&mut self) -> &mut [Member<T>] {
        match &mut self.sole {
            Some(member) => std::slice::from_mut(member),
            None => &mut self.others,
        }
    }

    #[inline(always)]
    pub fn included_in(&mut self, recipients: Recipients) -> impl Iterator<Item = &mut Member<T>> {
        self.all().iter_mut().filter(move |member| recipients.includes(member.id))
    }

    /// All but the captures of other threads.
    #[inline(always)]
    pub fn open_to_thread(&mut self) -> impl Iterator<Item = &mut Member<T>> {
        self.all().iter_mut().filter(|member| member.id.is_open_to_thread())
    }

    /// Whether an ordinary event can be written for `recipients` with no more ado.
    #[inline(always)]
    pub fn is_ready_for(&mut self, recipients: Recipients) -> bool {
        self.joined.covers(recipients) && self.all().iter().all(|it| it.stream.needs_no_wait())
    }
}

impl<T: Default> StreamSet<T> {
    /// Gives each of `recipients` a member, and returns what has to be waited for before writing.
    pub fn prepare(
        &mut self,
        recipients: Recipients,
        default_track: fn() -> Track,
    ) -> Vec<Backlog> {
        if !self.joined.covers(recipients) {
            self.join(recipients, default_track);
        }
        self.included_in(recipients).filter_map(|member| member.stream.backlog()).collect()
    }

    /// Frees the streams of the recordings that have ended.
    pub fn forget_ended(&mut self) {
        self.join(Recipients::NONE, || unreachable!("no stream is made"));
    }

    fn join(&mut self, recipients: Recipients, default_track: fn() -> Track) {
        let Some(registry) = registry::current() else { return };
        let Self { sole, others: mut members, .. } = std::mem::take(self);
        if let Some(member) = sole {
            members = vec![*member];
        }
        members.retain(|member| registry.entries.iter().any(|entry| entry.id == member.id));
        for entry in registry.included_in(recipients) {
            if members.iter().all(|member| member.id != entry.id) {
                members.reserve_exact(1);
                members.push(Member {
                    id: entry.id,
                    open: T::default(),
                    as_recipients: Recipients::UNUSED,
                    untapped_for: Recipients::UNUSED,
                    stream: Stream::new(entry.session.channel.clone(), default_track()),
                });
            }
        }
        // The slot of captures stands for other recordings on each thread, so it is never settled.
        let settled = members.iter().map(|member| member.id).filter(|id| id.slot != Slot::CAPTURES);
        self.joined = Recipients::new(registry.epoch, settled);
        match <[_; 1]>::try_from(members) {
            Ok([mut sole]) => {
                sole.as_recipients = self.joined;
                sole.untapped_for =
                    if sole.stream.has_taps() { Recipients::UNUSED } else { self.joined };
                self.sole = Some(Box::new(sole));
            }
            Err(members) => self.others = members,
        }
    }
}
