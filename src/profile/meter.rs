//! Measures a thread's CPU time and allocations from each begin on its own track to the end.

use crate::encoding::event::{Content, Event, Extras, Place};
use crate::encoding::marks;
use crate::os;
use crate::recording::emit::Site;
use crate::recording::tap::{Next, Pairing, SliceKey, Tap};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::scale::Scale;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::{Role, Track};

/// Bytes and calls.
type Allocated = [u64; 2];

struct Open {
    key: SliceKey,
    /// `None` if the slice was given a time, at which we could not measure.
    readings: Option<(u64, Allocated)>,
}

pub struct Meter {
    /// Has the track for CPU times, if they are wanted.
    extras: Extras,
    has_allocations: bool,
    open: Vec<Open>,
}

impl Meter {
    pub fn is_needed(profile: &Profile) -> bool {
        profile.has_cpu_time || profile.has_allocations
    }

    pub fn new(profile: &Profile, thread: &Track) -> Self {
        let role = Role::Counter(Scale { is_thread_time: true, ..Scale::default() });
        let track = || Track::with_role(role, "thread_time".to_owned()).child_of(thread);
        let sample = profile.has_cpu_time.then(|| (track(), 0));
        Self {
            extras: Extras { sample, ..Extras::default() },
            has_allocations: profile.has_allocations,
            open: Vec::new(),
        }
    }

    /// The readings at the begin of a slice that now ends.
    fn take_readings(&mut self, key: SliceKey) -> Option<(u64, Allocated)> {
        let open = self.open.pop_if(|open| open.key == key).or_else(|| {
            Some(self.open.remove(self.open.iter().rposition(|open| open.key == key)?))
        });
        open?.readings
    }

    fn cpu_time(&self) -> u64 {
        if self.extras.sample.is_some() { os::thread_cpu_time() } else { 0 }
    }

    #[inline]
    fn allocated(&self) -> Allocated {
        match self.has_allocations {
            #[cfg(has_profiler)]
            true => super::allocations::of_this_thread(),
            _ => [0; 2],
        }
    }
}

impl Tap for Meter {
    fn pass(&mut self, event: &Event<'_>, pairing: Pairing, next: Next<'_>) -> bool {
        let (mut cpu_time, mut since_begin) = (None, [0; 2]);
        match (pairing, event.place) {
            (Pairing::Begins(key), Place::Default) => {
                let is_now = event.time == key.get();
                let readings = is_now.then(|| (self.cpu_time(), self.allocated()));
                self.open.push(Open { key, readings });
                cpu_time = readings.map(|(cpu_time, _)| cpu_time);
            }
            (Pairing::Ends(key), Place::Default) => {
                if let Some((_, before)) = self.take_readings(key) {
                    let now = self.allocated();
                    since_begin = [now[0].wrapping_sub(before[0]), now[1].wrapping_sub(before[1])];
                    cpu_time = Some(self.cpu_time());
                }
            }
            // What stays on the thread is a placeholder, which took no time.
            (Pairing::Moves { slice, .. }, Place::Default) => {
                cpu_time = self.take_readings(slice).map(|(cpu_time, _)| cpu_time);
            }
            _ => {}
        }
        let extras = match (&mut self.extras.sample, cpu_time) {
            (Some((_, value)), Some(cpu_time)) => {
                *value = cpu_time;
                Some(&self.extras)
            }
            _ => None,
        };
        let is_written = pass_with(event, pairing, extras, since_begin, next);
        if let (Pairing::Begins(key), false) = (pairing, is_written) {
            self.take_readings(key);
        }
        is_written
    }

    /// Without CPU times there is nothing to add to a begin, or to the end of a scope that did not allocate.
    fn lets_by(&self, pairing: Pairing) -> bool {
        match (pairing, self.open.last()) {
            _ if self.extras.sample.is_some() => false,
            (Pairing::Begins(_), _) => self.open.len() < self.open.capacity(),
            (Pairing::Ends(slice), Some(&Open { key, readings: Some((_, before)) })) => {
                key == slice && before == self.allocated()
            }
            _ => false,
        }
    }

    fn went_by(&mut self, pairing: Pairing) {
        match pairing {
            Pairing::Begins(key) => {
                self.open.push(Open { key, readings: Some((0, self.allocated())) })
            }
            _ => _ = self.open.pop(),
        }
    }
}

/// Passes the event on, with the CPU time in `extras` and with what was allocated, if there is any.
fn pass_with(
    event: &Event<'_>,
    pairing: Pairing,
    extras: Option<&Extras>,
    [bytes, calls]: Allocated,
    next: Next<'_>,
) -> bool {
    if extras.is_none() && calls == 0 {
        return next.pass(event, pairing);
    }
    let added = [
        Arg::new(Text::Static(marks::ALLOCATED_BYTES), &bytes),
        Arg::new(Text::Static(marks::ALLOCATIONS), &calls),
    ];
    if extras.is_none() && event.content.is_bare() {
        // With a site, the stream keeps the ids of the two keys in a template, and looks no text up.
        static SITE: Site = Site::new(None, None);
        let args =
            &[Arg::fixed(marks::ALLOCATED_BYTES, &bytes), Arg::fixed(marks::ALLOCATIONS, &calls)];
        let content =
            &Content { site: SITE.is_enabled().then(|| SITE.id()), args, ..*Content::EMPTY };
        return next.pass(&Event { content, ..*event }, pairing);
    }
    let joined;
    let args = match (calls, event.content.args) {
        (0, own) => own,
        (_, []) => &added[..],
        (_, own) => {
            joined = [own, &added].concat();
            &joined
        }
    };
    let content = Content { args, extras: extras.or(event.content.extras), ..*event.content };
    next.pass(&Event { content: &content, ..*event }, pairing)
}
