//! Gets the general path to the streams of an event: it makes them, waits for slow outputs, takes a
//! shard's lock, and reads the clock once for all.

use crate::clock;
use crate::encoding::event::{Content, Kind};
use crate::encoding::marks;
use crate::os;
use crate::recording::recipients::{Recipients, RecordingId};
use crate::recording::registry;
use crate::recording::shard::{Shard, ShardState};
use crate::recording::slices::{LanePreference, SliceKey, Slices};
use crate::recording::stream::{Backlog, Stream};
use crate::recording::stream_set::Member;
use crate::recording::thread::{self, Thread};
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::{Role, Track};

/// One track in one recording, and the time of the event that is being written.
pub struct TrackAccess<'a> {
    pub slices: &'a mut Slices,
    pub stream: &'a mut Stream,
    /// Later than any other that was read for this track.
    pub now: SliceKey,
}

impl TrackAccess<'_> {
    /// `None`, and counted, if the given time is impossible.
    #[inline(always)]
    pub fn time_of(&self, kind: Kind, given: Option<Timestamp>) -> Option<u64> {
        let time = given.map_or(Some(self.now.get()), |it| given_time(self.stream, it));
        if time.is_none() {
            self.stream.count_dropped(kind);
        }
        time
    }

    /// A slice must get its end, so an impossible time becomes now.
    #[inline(always)]
    pub fn time_of_end(&self, given: Option<Timestamp>) -> u64 {
        given.map_or(Some(self.now.get()), |it| given_time(self.stream, it)).unwrap_or_else(|| {
            self.stream.channel().tally.adjusted.add(1);
            self.now.get()
        })
    }
}

/// `None` if the time is impossible, or the stream has no way to give it.
#[inline(always)]
pub fn given_time(stream: &Stream, time: Timestamp) -> Option<u64> {
    time.nanos().filter(|_| stream.takes_given_times())
}

/// An arrow must point forward, so its event may not read the clock ahead of its cause.
#[inline(always)]
pub fn now_for(content: &Content<'_>) -> SliceKey {
    order_clock_for(content, None);
    clock::now_unordered()
}

/// A given time may have been read on another thread, and must not seem to lie in the future.
#[inline(always)]
pub fn order_clock_for(content: &Content<'_>, given: Option<Timestamp>) {
    if !content.flows.is_empty() || given.is_some() {
        clock::wait_for_earlier_loads();
    }
}

/// The track, unless it is the calling thread's own.
#[inline(always)]
pub fn other_track(track: Option<&Track>) -> Option<&Track> {
    track.filter(|track| match track.0.role {
        Role::Thread { pid, tid } => tid != os::thread_id() || pid != std::process::id(),
        _ => true,
    })
}

/// For an event that is no end. If `work` cannot run or gives `None`, the event counts as dropped.
#[inline(always)]
pub fn in_thread<R>(
    recipients: Recipients,
    kind: Kind,
    work: impl FnOnce(&mut Thread) -> Option<R>,
) -> Option<R> {
    let result = thread::with(work).flatten();
    if result.is_none() {
        registry::count_dropped(recipients, kind.events());
    }
    result
}

/// Makes the thread's own streams ready for an event that is no end, and returns the event's time.
/// That is `read_before`, if the fast way has read the clock and the streams were ready.
#[inline(always)]
pub fn ready_thread(
    thread: &mut Thread,
    recipients: Recipients,
    read_before: Option<SliceKey>,
) -> Option<LazyNow> {
    if thread.streams.is_ready_for(recipients) {
        return Some(LazyNow(read_before));
    }
    prepare_thread(thread, recipients)?;
    Some(LazyNow(None))
}

/// The present, which is read when it is first needed.
pub struct LazyNow(Option<SliceKey>);

impl LazyNow {
    #[inline(always)]
    pub fn get(&mut self) -> SliceKey {
        *self.0.get_or_insert_with(clock::now_unordered)
    }
}

#[cold]
fn prepare_thread(thread: &mut Thread, recipients: Recipients) -> Option<()> {
    let backlogs = thread.prepare(recipients)?;
    wait(thread, recipients, backlogs);
    Some(())
}

/// Runs `work` under the shard's lock, with its streams ready for an event that is no end.
#[inline(always)]
pub fn in_ready_shard<R>(
    thread: &mut Thread,
    shard: &Shard,
    recipients: Recipients,
    work: impl FnOnce(&mut ShardState) -> R,
) -> R {
    let mut state = shard.state.lock();
    if !state.streams.is_ready_for(recipients) {
        let backlogs = state.streams.prepare(recipients, Shard::default_track);
        if !backlogs.is_empty() {
            drop(state);
            wait(thread, recipients, backlogs);
            state = shard.state.lock();
        }
    }
    work(&mut state)
}

/// A wait delays all that the thread does, so it shows in each recording that the thread writes to.
#[cold]
fn wait(thread: &mut Thread, recipients: Recipients, backlogs: Vec<Backlog>) {
    for waited in backlogs.into_iter().filter_map(Backlog::wait) {
        thread.prepare(recipients);
        let (now, mark) = (now_for(Content::EMPTY), Content::mark(marks::WAIT));
        let members = thread.streams.all().iter_mut().filter(|it| it.stream.takes_given_times());
        for Member { open, stream, .. } in members {
            let preference = if open.has_depth_left() {
                LanePreference::OnTrack
            } else {
                LanePreference::OwnLane
            };
            if let Some(slice) = open.open(stream, now, waited.start, &mark, preference) {
                open.close(stream, slice, waited.end, Content::EMPTY, None);
            }
        }
    }
}

/// Runs `work` on the track in each recording that the thread or the track's shard writes to, and
/// says whether the recording is one of `recipients`. The track is [not the thread's own](other_track).
#[inline(always)]
pub fn each_ready(
    recipients: Recipients,
    kind: Kind,
    track: Option<&Track>,
    read_before: Option<SliceKey>,
    mut work: impl FnMut(TrackAccess<'_>, bool),
) {
    in_thread(
        recipients,
        kind,
        #[inline(always)]
        |thread| {
            let Some(track) = track else {
                let now = ready_thread(thread, recipients, read_before)?.get();
                for Member { id, open, stream, .. } in thread.streams.open_to_thread() {
                    work(TrackAccess { slices: open, stream, now }, recipients.includes(*id));
                }
                return Some(());
            };
            in_ready_shard(
                thread,
                Shard::of_track(track.key()),
                recipients,
                #[inline(always)]
                |state| {
                    let now = state.clock.now();
                    for Member { id, open, stream, .. } in state.streams.open_to_thread() {
                        work(
                            TrackAccess { slices: open.of(track), stream, now },
                            recipients.includes(*id),
                        );
                    }
                },
            );
            Some(())
        },
    );
}

/// Runs `work` in each recording that knows of the track with this key, or else on the thread's own.
/// That suits an end: it never waits, and makes no stream. Returns false if the thread is muted.
#[inline(always)]
pub fn each_known(
    track_key: Option<u64>,
    read_before: Option<SliceKey>,
    mut work: impl FnMut(TrackAccess<'_>, RecordingId),
) -> bool {
    let done = thread::with(
        #[inline(always)]
        |thread| {
            let Some(key) = track_key else {
                let now = LazyNow(read_before).get();
                for Member { id, open, stream, .. } in thread.streams.all() {
                    work(TrackAccess { slices: open, stream, now }, *id);
                }
                return;
            };
            let state = &mut *Shard::of_track(key).state.lock();
            let now = state.clock.now();
            for Member { id, open, stream, .. } in state.streams.all() {
                if let Some(slices) = open.known(key) {
                    work(TrackAccess { slices, stream, now }, *id);
                }
            }
        },
    );
    done.is_some()
}

/// As [`each_known`], for work that writes nothing and so needs no time.
#[inline(always)]
pub fn each_slices(track: Option<&Track>, mut work: impl FnMut(&mut Slices)) {
    match other_track(track) {
        None => {
            _ = thread::with(|it| it.streams.open_to_thread().for_each(|it| work(&mut it.open)))
        }
        Some(track) => {
            _ = each_known(Some(track.key()), None, |access, id| {
                if id.is_open_to_thread() {
                    work(access.slices);
                }
            })
        }
    }
}
