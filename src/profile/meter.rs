//! Measures a thread's CPU time and allocations from each begin on its own track to the end.

use crate::clock;
use crate::encoding::event::{Content, Event, Extras, Kind, Place};
use crate::encoding::marks;
use crate::os;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::scale::Scale;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::{Role, Track};

/// Bytes and calls.
type Allocated = [u64; 2];

struct Open {
    start: u64,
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

    /// Calls `write` with the event's content, and whatever there is to add to it.
    pub fn measure(&mut self, event: &Event<'_>, write: impl FnOnce(&Content<'_>) -> bool) -> bool {
        let (cpu_time, since_begin) = match (event.kind, event.place) {
            (Kind::Begin, Place::Default) => {
                let readings = (event.time >= clock::last_reading())
                    .then(|| (self.cpu_time(), self.allocated()));
                self.open.push(Open { start: event.time, readings });
                (readings.map(|it| it.0), [0; 2])
            }
            (Kind::End, Place::Default) => {
                let position = self.open.iter().rposition(|open| open.start <= event.time);
                match position.map(|at| self.open.remove(at)) {
                    Some(Open { start, readings: Some((cpu_time, _)) }) if start == event.time => {
                        (Some(cpu_time), [0; 2])
                    }
                    Some(Open { readings: Some((_, before)), .. }) => {
                        let now = self.allocated();
                        (Some(self.cpu_time()), [0, 1].map(|it| now[it].wrapping_sub(before[it])))
                    }
                    _ => (None, [0; 2]),
                }
            }
            _ => (None, [0; 2]),
        };
        let mut content = *event.content;
        if let (Some((_, value)), Some(cpu_time)) = (&mut self.extras.sample, cpu_time) {
            *value = cpu_time;
            content.extras = Some(&self.extras);
        }
        let [bytes, calls] = &since_begin;
        let added = [
            Arg::new(Text::Static(marks::ALLOCATED_BYTES), bytes),
            Arg::new(Text::Static(marks::ALLOCATIONS), calls),
        ];
        match (calls, content.args) {
            (0, _) => write(&content),
            (_, []) => write(&Content { args: &added, ..content }),
            (_, own) => write(&Content { args: &[own, &added].concat(), ..content }),
        }
    }

    fn cpu_time(&self) -> u64 {
        if self.extras.sample.is_some() { os::thread_cpu_time() } else { 0 }
    }

    fn allocated(&self) -> Allocated {
        match self.has_allocations {
            #[cfg(has_profiler)]
            true => super::allocations::of_this_thread(),
            _ => [0; 2],
        }
    }
}
