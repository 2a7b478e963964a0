//! What a recording finds out about the program, beyond its events.

use super::error::{Error, Result};
use std::str::FromStr;

const DEFAULT_SAMPLES_PER_SECOND: u32 = 1_000;
/// Each sample interrupts the program for some microseconds.
const MAX_SAMPLES_PER_SECOND: u32 = 20_000;

/// What to record so as to see why a slice was slow. This needs the `profile` feature.
///
/// It takes no privileges, signals or special build. All but [`cpu_time`](Self::cpu_time) need Linux on
/// x86-64 or 64-bit Arm. A recording goes on without a part that cannot work, and says so once, on
/// standard error and in [`Report::warnings`](crate::Report::warnings).
///
/// ```
/// use trackevent::{Output, Profile, Recording};
///
/// let profile = Profile::new().states().stacks();
/// assert_eq!("states, stacks".parse::<Profile>()?, profile);
/// let recording = Recording::builder().profile(profile).start(Output::ring(16 << 20))?;
/// # Ok::<(), trackevent::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use = "pass this to `RecordingBuilder::profile`"]
pub struct Profile {
    pub(crate) has_states: bool,
    pub(crate) samples_per_second: Option<u32>,
    pub(crate) has_waits: bool,
    pub(crate) has_cpu_time: bool,
    pub(crate) has_allocations: bool,
    pub(crate) has_process: bool,
}

impl Profile {
    /// None of the parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every part.
    pub fn all() -> Self {
        Self::new().states().stacks().waits().cpu_time().allocations().process()
    }

    /// When each thread ran, slept or was preempted. Selecting a slice in the UI shows its split.
    pub fn states(self) -> Self {
        Self { has_states: true, ..self }
    }

    /// Call stacks with their functions' names, 1,000 for each second that a thread runs.
    pub fn stacks(self) -> Self {
        self.stacks_per_second(self.samples_per_second.unwrap_or(DEFAULT_SAMPLES_PER_SECOND))
    }

    /// As [`stacks`](Self::stacks), at another rate from 1 to 20,000.
    pub fn stacks_per_second(self, rate: u32) -> Self {
        Self { samples_per_second: Some(rate.clamp(1, MAX_SAMPLES_PER_SECOND)), ..self }
    }

    /// Where each thread was blocked for 3 ms or more, and which thread woke it. It includes
    /// [`states`](Self::states).
    pub fn waits(self) -> Self {
        Self { has_waits: true, ..self }
    }

    /// The CPU time of each slice on a thread's own track. It costs two system calls a slice.
    pub fn cpu_time(self) -> Self {
        Self { has_cpu_time: true, ..self }
    }

    /// Live bytes, the bytes and calls within each slice, and a heap profile. The program's global
    /// allocator must be a `trackevent::Allocator`.
    pub fn allocations(self) -> Self {
        Self { has_allocations: true, ..self }
    }

    /// Counters of resident memory, CPU use, page faults, I/O and threads.
    pub fn process(self) -> Self {
        Self { has_process: true, ..self }
    }

    /// A text that parses to this profile.
    pub(crate) fn words(self) -> String {
        let Self {
            has_states,
            samples_per_second,
            has_waits,
            has_cpu_time,
            has_allocations,
            has_process,
        } = self;
        let parts = [
            (has_states, "states"),
            (has_waits, "waits"),
            (has_cpu_time, "cpu-time"),
            (has_allocations, "allocations"),
            (has_process, "process"),
        ];
        let words = parts.into_iter().filter(|(is_on, _)| *is_on).map(|(_, word)| word.to_owned());
        let stacks = samples_per_second.map(|rate| format!("stacks={rate}"));
        words.chain(stacks).collect::<Vec<_>>().join(",")
    }
}

/// Takes the words of `TRACKEVENT_PROFILE`, with commas between: `states`, `stacks` or `stacks=RATE`,
/// `waits`, `cpu-time`, `allocations`, `process` and `all`.
impl FromStr for Profile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_lowercase().replace('_', "-");
        text.split(',').map(str::trim).try_fold(Self::new(), |profile, word| {
            let rate = word.strip_prefix("stacks=").and_then(|rate| rate.trim().parse().ok());
            Ok(match (word, rate) {
                (_, Some(rate @ 1..=MAX_SAMPLES_PER_SECOND)) => profile.stacks_per_second(rate),
                ("" | "0" | "off" | "false" | "no" | "none", _) => profile,
                ("all" | "1" | "on" | "true" | "yes", _) => profile.states().stacks().waits().cpu_time().allocations().process(),
                ("states", _) => profile.states(),
                ("stacks", _) => profile.stacks(),
                ("waits", _) => profile.waits(),
                ("cpu-time", _) => profile.cpu_time(),
                ("allocations", _) => profile.allocations(),
                ("process", _) => profile.process(),
                _ => {
                    return Err(Error::BadSetting(format!(
                        "bad profile at `{word}`: give `all`, or any of `states`, `stacks`, `waits`, `cpu-time`, \
                         `allocations` and `process` with commas between; `stacks=RATE` takes 1 to {MAX_SAMPLES_PER_SECOND}"
                    )));
                }
            })
        })
    }
}
