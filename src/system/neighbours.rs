//! Fits a profile in with what the rest of the system writes to the same session.
//!
//! Perfetto takes our threads' states beside ftrace's for errors. The daemon tells a producer only of the
//! sources that it offers, so to hear which sessions have ftrace we offer a source of that name too. It
//! never writes anything.

use crate::encoding::schema::{DataSourceConfig, DataSourceDescriptor};
use crate::os;
use crate::vocabulary::profile::Profile;
use std::collections::BTreeMap;

const FTRACE: &str = "linux.ftrace";

/// Which sessions have the kernel record each switch of threads.
#[derive(Default)]
pub struct SchedulerSessions {
    /// By the id of each instance of our source: that of its session, if that is one of these.
    by_instance: BTreeMap<u64, Option<u64>>,
}

impl SchedulerSessions {
    pub fn source() -> DataSourceDescriptor {
        DataSourceDescriptor {
            name: Some(FTRACE.to_owned()),
            no_flush: Some(true),
            id: Some(2),
            ..Default::default()
        }
    }

    pub fn is_our_source(config: &DataSourceConfig) -> bool {
        config.name() == FTRACE
    }

    pub fn set_up(&mut self, instance: u64, config: &DataSourceConfig) {
        if !Self::is_our_source(config) {
            return;
        }
        let ftrace = config.ftrace_config.clone().unwrap_or_default();
        let is_switch =
            |event: &String| matches!(&**event, "sched_switch" | "sched/sched_switch" | "sched/*");
        let has_switches = ftrace.ftrace_events.iter().any(is_switch)
            || ftrace.atrace_categories.iter().any(|it| it == "sched");
        self.by_instance.insert(instance, config.tracing_session_id.filter(|_| has_switches));
    }

    /// Returns whether the instance was one of this source.
    pub fn stop(&mut self, instance: u64) -> bool {
        self.by_instance.remove(&instance).is_some()
    }

    /// The parts of a profile that the session of this config does not have already.
    pub fn narrow(&self, profile: Profile, config: &DataSourceConfig) -> Profile {
        let has_switches =
            self.by_instance.values().flatten().any(|&it| it == config.tracing_session_id());
        Profile { has_states: profile.has_states && !has_switches, ..profile }
    }
}

/// What to add to our pid and tids if the daemon is outside our container.
///
/// Perfetto can translate a container's ids in the descriptors of tracks, but not in a profile, which would
/// land on the host's processes of those numbers. So we then use ids that no process of the host has.
pub fn id_offset_in_container(profile: Profile) -> u32 {
    /// Above any pid of Linux.
    const LOWEST: u32 = 10_000_000;
    /// Round, so that the true id can still be read in the last digits.
    const STEP: u32 = 100_000;
    let names_threads =
        Profile { has_cpu_time: false, has_process: false, ..profile } != Profile::new();
    let choices = (i32::MAX as u32 - 2 * LOWEST) / STEP;
    if names_threads {
        LOWEST + STEP * (os::identity::process_identity() as u32 % choices)
    } else {
        0
    }
}
