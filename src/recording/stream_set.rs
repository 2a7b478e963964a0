//! The streams of one thread or shard: one for each recording that it has written to.

use super::recipients::{Recipients, RecordingId, Slot};
use super::registry;
use super::stream::{Backlog, Stream};
use crate::vocabulary::track::Track;

/// A stream, and in `T` the slices that are open in it.
#[repr(C)]
pub struct Member<T> {
    pub id: RecordingId,
    pub open: T,
    pub stream: Stream,
}

/// A single stream stands in place, which saves a rare event a cache miss.
#[expect(clippy::large_enum_variant, reason = "that is its purpose")]
enum Members<T> {
    One(Member<T>),
    Other(Vec<Member<T>>),
}

pub struct StreamSet<T> {
    /// The recordings of the members, as of the epoch in which they were last looked up.
    joined: Recipients,
    members: Members<T>,
}

impl<T> Default for StreamSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> StreamSet<T> {
    pub const fn new() -> Self {
        Self { joined: Recipients::NONE, members: Members::Other(Vec::new()) }
    }

    /// The only member, if there is exactly one. Its recording may have ended.
    #[inline(always)]
    pub fn only(&mut self) -> Option<&mut Member<T>> {
        match &mut self.members {
            Members::One(member) if !member.stream.has_taps() => Some(member),
            _ => None,
        }
    }

    /// The only member, if it is also the only one of `recipients`.
    #[inline(always)]
    pub fn only_for(&mut self, recipients: Recipients) -> Option<&mut Member<T>> {
        if self.joined == recipients { self.only() } else { None }
    }

    #[inline(always)]
    pub fn all(&mut self) -> &mut [Member<T>] {
        match &mut self.members {
            Members::One(member) => std::slice::from_mut(member),
            Members::Other(members) => members,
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
        match &self.members {
            Members::One(only) => self.joined == recipients && only.stream.needs_no_wait(),
            Members::Other(all) => {
                self.joined.covers(recipients) && all.iter().all(|it| it.stream.needs_no_wait())
            }
        }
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
        let mut members = match std::mem::take(self).members {
            Members::One(member) => vec![member],
            Members::Other(members) => members,
        };
        members.retain(|member| registry.entries.iter().any(|entry| entry.id == member.id));
        for entry in registry.included_in(recipients) {
            if members.iter().all(|member| member.id != entry.id) {
                let stream = Stream::new(entry.session.channel.clone(), default_track());
                members.reserve_exact(1);
                members.push(Member { id: entry.id, open: T::default(), stream });
            }
        }
        // The slot of captures stands for other recordings on each thread, so it is never settled.
        let settled = members.iter().map(|member| member.id).filter(|id| id.slot != Slot::CAPTURES);
        self.joined = Recipients::new(registry.epoch, settled);
        self.members = match members.len() {
            1 => Members::One(members.swap_remove(0)),
            _ => Members::Other(members),
        };
    }
}
