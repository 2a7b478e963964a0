//! Attaches a profile to a recording, and says which parts cannot work there.

use super::meter::Meter;
use crate::recording::extension::{Context, Extension, Source};
use crate::recording::tap::Tap;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::track::{Role, Track};

pub struct Profiling(pub Profile);

impl Extension for Profiling {
    fn tap(&self, recording: &Context, default_track: &Track) -> Option<Box<dyn Tap>> {
        let is_thread = matches!(default_track.0.role, Role::Thread { .. });
        (is_thread && recording.settings.takes_packets && Meter::is_needed(&self.0))
            .then(|| Box::new(Meter::new(&self.0, default_track)) as Box<dyn Tap>)
    }

    fn source(&self, recording: &Context) -> Option<Box<dyn Source>> {
        if !recording.settings.takes_packets {
            recording.tally.warn("a mirror has no form for a profile".to_owned());
            return None;
        }
        start_profiler(self.0, recording)
    }
}

#[cfg(has_profiler)]
use super::profiler::start as start_profiler;

#[cfg(not(has_profiler))]
fn start_profiler(profile: Profile, recording: &Context) -> Option<Box<dyn Source>> {
    if (Profile { has_cpu_time: false, ..profile }) != Profile::new() {
        let reason = "a profile has only `cpu-time`, except on Linux for x86-64 and 64-bit Arm";
        recording.tally.warn(reason.to_owned());
    }
    None
}
