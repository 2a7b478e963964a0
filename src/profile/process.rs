//! Counters of whole processes, and the marks of what a profile has lost.

use super::allocations;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::marks;
use crate::os::{
    self,
    procfs::{self, Procfs},
};
use crate::recording::outbox::{Destination, Outbox};
use crate::recording::tap::Encoder;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::counter::{Counter, sealed::Number};
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::scale::Unit;
use crate::vocabulary::track::Track;
use std::collections::BTreeMap;

const PERIOD_NANOS: u64 = 50_000_000;
/// With more processes than this, each is read less often.
const PROCESSES_PER_PERIOD: u64 = 16;

/// The fields of `stat`, as `man proc_pid_stat` numbers them.
const MINOR_FAULTS: usize = 10;
const MAJOR_FAULTS: usize = 12;
const THREADS: usize = 20;
const RESIDENT_PAGES: usize = 24;

pub struct ProcessCounters {
    pub out: Outbox,
    profile: Profile,
    procfs: Procfs,
    by_pid: KeyMap<Counted>,
    next_reading: u64,
}

/// The counters of one process.
#[derive(Default)]
struct Counted {
    /// `None` for our own process, under which counters stand anyway.
    parent: Option<Track>,
    /// Each by name, with its last value.
    counters: BTreeMap<&'static str, (Counter, i64)>,
    /// When the process was last read, and its CPU time then.
    last: Option<(u64, u64)>,
}

impl ProcessCounters {
    pub fn new(to: Destination, profile: Profile, procfs: Procfs) -> Self {
        Self { out: Outbox::new(to), profile, procfs, by_pid: KeyMap::default(), next_reading: 0 }
    }

    pub fn mark_loss(&mut self, count: u64) {
        let content =
            Content { args: &[Arg::fixed("count", &count)], ..Content::mark(marks::PROFILE_GAP) };
        self.out.write_event(&Event::new(Kind::Instant, os::boot_time(), Place::Default, &content));
    }

    /// `pids` gives the processes that are alive. Returns false if our own cannot be read in `/proc`.
    pub fn poll(&mut self, must_write: bool, pids: impl FnOnce() -> Vec<u32>) -> bool {
        let (now, own_pid) = (os::boot_time(), os::process_id());
        if self.profile.has_allocations {
            let own = self.by_pid.entry(own_pid.into()).or_default();
            own.set(
                &mut self.out,
                now,
                "heap live bytes",
                Some(Unit::Bytes),
                allocations::live_bytes(),
            );
        }
        if !self.profile.has_process || (now < self.next_reading && !must_write) {
            return true;
        }
        let pids = pids();
        self.next_reading = now + PERIOD_NANOS * (1 + pids.len() as u64 / PROCESSES_PER_PERIOD);
        let mut before = std::mem::take(&mut self.by_pid);
        let mut is_readable = true;
        for pid in pids {
            let parent = (pid != own_pid).then(|| Track::process(pid, ""));
            let mut counted =
                before.remove(&pid.into()).unwrap_or(Counted { parent, ..Counted::default() });
            is_readable &=
                counted.read(&mut self.out, self.procfs, pid, now).is_some() || pid != own_pid;
            self.by_pid.insert(pid.into(), counted);
        }
        is_readable
    }
}

impl Counted {
    fn read(&mut self, out: &mut Outbox, procfs: Procfs, pid: u32, now: u64) -> Option<()> {
        let cpu_time = procfs::cpu_time(pid)?;
        if let Some((then, before)) = self.last.replace((now, cpu_time)) {
            // A value holds until the next, so it stands at the start of the time that it is about.
            let percent = 100 * cpu_time.saturating_sub(before) / (now - then).max(1);
            self.set(out, then, "CPU use", None, percent as i64);
        }
        let folder = procfs.process(pid)?;
        let stat = folder.stat()?;
        let major_faults = stat.number(MAJOR_FAULTS)?;
        let mut set = |name, unit, value| self.set(out, now, name, Some(unit), value);
        set("page faults", Unit::Count, stat.number(MINOR_FAULTS)? + major_faults);
        set("page faults from disk", Unit::Count, major_faults);
        set("threads", Unit::Count, stat.number(THREADS)?);
        set("mem.rss", Unit::Bytes, stat.number(RESIDENT_PAGES)? * os::perf::page_bytes() as i64);
        // Some kernels do not count this.
        let io = std::fs::read_to_string(folder.file("io")).unwrap_or_default();
        for (key, name) in [("rchar: ", "I/O read"), ("wchar: ", "I/O written")] {
            if let Some(bytes) = io.lines().find_map(|line| line.strip_prefix(key)?.parse().ok()) {
                set(name, Unit::Bytes, bytes);
            }
        }
        Some(())
    }

    /// With no unit, the value is a percentage. A counter that stays at zero gets no row.
    fn set(
        &mut self,
        out: &mut Outbox,
        time: u64,
        name: &'static str,
        unit: Option<Unit>,
        value: i64,
    ) {
        let (counter, last) = self.counters.entry(name).or_insert_with(|| {
            let counter = match unit {
                Some(unit) => Counter::new(name).unit(unit),
                None => Counter::new(name).unit_name("%"),
            };
            match &self.parent {
                Some(parent) => (counter.child_of(parent), 0),
                None => (counter, 0),
            }
        });
        if std::mem::replace(last, value) != value {
            let kind = Kind::Sample(Number::Int(value));
            out.write_event(&Event::new(kind, time, Place::Track(&counter.0), Content::EMPTY));
        }
    }
}
