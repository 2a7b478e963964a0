//! The profile of one recording, on any system and in any build.

use crate::recording::channel::Channel;
use crate::vocabulary::profile::Profile;
#[cfg(has_profiler)]
use {crate::profile::outbox::Destination, crate::profile::profiler::Profiler, std::sync::Arc};

#[derive(Clone, Default)]
pub struct Profiling(#[cfg(has_profiler)] Option<Arc<Profiler>>);

impl Profiling {
    /// Warns of the parts that cannot work.
    pub fn start(channel: &Channel) -> Self {
        let profile = channel.settings.profile;
        #[cfg(has_mirrors)]
        if channel.settings.mirror.is_some() {
            return Self::refuse(channel, profile, "a mirror has no form for a profile");
        }
        #[cfg(has_profiler)]
        {
            let new_sequence = || Destination {
                ids: channel.ids.clone(),
                index: channel.next_own_sequence(),
                piece_bytes: channel.settings.limits.chunk_bytes,
                declaration_budget: channel.settings.declaration_budget,
            };
            Self(Profiler::start(profile, new_sequence, channel.tally.clone()).map(Arc::new))
        }
        #[cfg(all(has_meter, not(has_profiler)))]
        return Self::refuse(
            channel,
            Profile { has_cpu_time: false, ..profile },
            "a profile has only `cpu-time`, except on Linux for x86-64 and 64-bit Arm",
        );
        #[cfg(not(has_meter))]
        Self::refuse(
            channel,
            profile,
            "there is no profile: trackevent was built without its `profile` feature",
        )
    }

    #[cfg_attr(all(has_profiler, not(has_mirrors)), expect(dead_code))]
    fn refuse(channel: &Channel, refused: Profile, reason: &str) -> Self {
        if refused != Profile::new() {
            channel.tally.warn(reason.to_owned());
        }
        Self::default()
    }

    /// The work for a thread of its own, if there is any.
    pub fn work(&self) -> Option<impl FnOnce() + Send + 'static> {
        #[cfg(has_profiler)]
        return self.0.clone().map(|profiler| move || profiler.run());
        #[cfg(not(has_profiler))]
        None::<fn()>
    }

    /// See `Profiler::take`.
    pub fn take(&self, _must_be_complete: bool) -> Vec<(u64, Vec<u8>)> {
        #[cfg(has_profiler)]
        if let Some(profiler) = &self.0 {
            return profiler.take(_must_be_complete);
        }
        Vec::new()
    }

    pub fn end(&self) {
        #[cfg(has_profiler)]
        self.0.as_ref().inspect(|profiler| profiler.end());
    }
}
