//! Counters of the whole process, and the marks of what a profile has lost.

use super::allocations;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::marks;
use crate::os;
use crate::recording::outbox::{Destination, Outbox};
use crate::recording::tap::Encoder;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::counter::{Counter, sealed::Number};
use crate::vocabulary::profile::Profile;
use crate::vocabulary::scale::Unit;
use std::collections::BTreeMap;

const PERIOD_NANOS: u64 = 50_000_000;

pub struct Process {
    pub out: Outbox,
    profile: Profile,
    /// Each counter by name, with its last value.
    counters: BTreeMap<&'static str, (Counter, i64)>,
    /// When `/proc` was last read, and the CPU time then.
    last: Option<(u64, u64)>,
}

impl Process {
    pub fn new(to: Destination, profile: Profile) -> Self {
        Self { out: Outbox::new(to), profile, counters: BTreeMap::new(), last: None }
    }

    pub fn mark_loss(&mut self, count: u64) {
        let content =
            Content { args: &[Arg::fixed("count", &count)], ..Content::mark(marks::PROFILE_GAP) };
        self.out.write_event(&Event::new(Kind::Instant, os::boot_time(), Place::Default, &content));
    }

    /// Returns false if `/proc` cannot be read.
    pub fn poll(&mut self, must_write: bool) -> bool {
        let now = os::boot_time();
        if self.profile.has_allocations {
            self.set(now, "heap live bytes", Some(Unit::Bytes), allocations::live_bytes());
        }
        let is_due = must_write || self.last.is_none_or(|(time, _)| now >= time + PERIOD_NANOS);
        !(self.profile.has_process && is_due) || self.read_proc(now).is_some()
    }

    fn read_proc(&mut self, now: u64) -> Option<()> {
        let cpu_time = os::process_cpu_time();
        if let Some((then, before)) = self.last.replace((now, cpu_time)) {
            // A value holds until the next, so it stands at the start of the time that it is about.
            self.set(
                then,
                "CPU use",
                None,
                (100 * (cpu_time - before) / (now - then).max(1)) as i64,
            );
        }
        let status = read_stat("/proc/self/stat")?.1;
        let field = |number: usize| status.get(number - FIRST_STAT_FIELD)?.parse::<i64>().ok();
        self.set(now, "page faults", Some(Unit::Count), field(10)? + field(12)?);
        self.set(now, "page faults from disk", Some(Unit::Count), field(12)?);
        self.set(now, "threads", Some(Unit::Count), field(20)?);
        self.set(now, "mem.rss", Some(Unit::Bytes), field(24)? * os::perf::page_bytes() as i64);
        // Some kernels do not count this.
        let io = std::fs::read_to_string("/proc/self/io").unwrap_or_default();
        for (key, name) in [("rchar: ", "I/O read"), ("wchar: ", "I/O written")] {
            if let Some(bytes) = io.lines().find_map(|line| line.strip_prefix(key)?.parse().ok()) {
                self.set(now, name, Some(Unit::Bytes), bytes);
            }
        }
        Some(())
    }

    /// With no unit, the value is a percentage.
    fn set(&mut self, time: u64, name: &'static str, unit: Option<Unit>, value: i64) {
        let new = || {
            (
                unit.map_or(Counter::new(name).unit_name("%"), |unit| {
                    Counter::new(name).unit(unit)
                }),
                !value,
            )
        };
        let (counter, last) = self.counters.entry(name).or_insert_with(new);
        if std::mem::replace(last, value) != value {
            let event = Event::new(
                Kind::Sample(Number::Int(value)),
                time,
                Place::Track(&counter.0),
                Content::EMPTY,
            );
            self.out.write_event(&event);
        }
    }
}

/// As `man proc_pid_stat` counts them.
pub const FIRST_STAT_FIELD: usize = 3;

/// The name in a `stat` file, which may hold anything, and the fields after it.
pub fn read_stat(path: &str) -> Option<(String, Vec<String>)> {
    let bytes = std::fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let (name, fields) = text.split_once('(')?.1.rsplit_once(')')?;
    Some((name.to_owned(), fields.split_whitespace().map(str::to_owned).collect()))
}
