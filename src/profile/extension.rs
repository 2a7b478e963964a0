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
fn start_profiler(profile: Profile, recording: &Context) -> Option<Box<dyn Source>> {
    use super::{kernel::watch::Target, profiler::Profiler};
    let new_sequence = || recording.new_sequence();
    Some(Box::new(Profiler::start(profile, Target::Own, new_sequence, recording.tally.clone())?))
}

#[cfg(not(has_profiler))]
fn start_profiler(profile: Profile, recording: &Context) -> Option<Box<dyn Source>> {
    if (Profile { has_cpu_time: false, ..profile }) != Profile::new() {
        let reason = "a profile has only `cpu-time`, except on Linux for x86-64 and 64-bit Arm";
        recording.tally.warn(reason.to_owned());
    }
    None
}
