//! Has the kernel watch every thread of a [`Target`].
//!
//! That takes a descriptor for each CPU and each thread that exists already; later threads inherit
//! theirs. So many could leave the program without any. They are therefore held by threads that have
//! tables of their own, where the program can neither miss them nor close them.

use crate::os::perf::{self, Inheritance, Kind, Ring, Sampling};
use crate::os::procfs::{Folder, Procfs, Region};
use crate::os::{self, stack::STACK_BYTES};
use crate::recording::thread::{OWN_NAME, spawn_own};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A ring has room for this many bytes, if the system lets it.
const STACKS_RING_BYTES: usize = 2 << 20;
const STATES_RING_BYTES: usize = 512 << 10;
const MIN_RING_BYTES: usize = 64 << 10;
/// Beyond the 512 KiB a CPU that any user may lock, rings together take at most this.
const ALL_RINGS_BYTES: usize = 8 << 20;
/// A small ring gets shorter copies of stacks, so that it holds this many. But none is below the least.
const SAMPLES_IN_RING: usize = 16;
const MIN_STACK_BYTES: usize = MIN_RING_BYTES / 8;
/// A thread that is started while we go through the others may be missed, so we look again.
const ROUNDS: usize = 3;
/// For reading `/proc`.
const SPARE_DESCRIPTORS: usize = 4;

/// What a profile is about.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub enum Target {
    /// This process, without those that it forks.
    Own,
    /// Another process, with its descendants of now and of later.
    Running(u32),
    /// The programs that the calling thread runs from now on, with their descendants.
    Launched,
}

/// What is wanted besides the threads' starts and ends, and the code that they map.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub switches: bool,
    pub period_nanos: Option<u64>,
}

pub enum Discovery {
    Rings(Rings),
    Process(FoundProcess),
    Thread(FoundThread),
    /// No more threads will be watched.
    Done(io::Result<()>),
}

pub struct Rings {
    pub rings: Vec<Ring>,
    pub sampling: Option<Sampling>,
    /// How long a busy CPU takes to fill its ring with samples.
    pub time_to_fill: Duration,
    /// What to add to a record's time to get ours. It is zero except in a time namespace.
    pub clock_offset: i64,
}

/// A process that was there before it was watched.
pub struct FoundProcess {
    pub time: u64,
    pub pid: u32,
    pub parent: Option<u32>,
    pub regions: Vec<Region>,
}

/// A thread that was there before it was watched.
pub struct FoundThread {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub is_asleep: bool,
    pub cpu: u32,
    pub run_delay: Option<u64>,
}

/// The threads are watched until this is dropped.
pub struct Watch {
    pub discoveries: Receiver<Discovery>,
    ended: Arc<OnceLock<()>>,
}

/// The work of opening events. It moves to a new thread whenever a table of descriptors is full.
struct Opener {
    target: Target,
    wanted: Wanted,
    procfs: Procfs,
    discoveries: Sender<Discovery>,
    ended: Arc<OnceLock<()>>,
    /// Each thread gets one event of each kind for each CPU.
    kinds: Vec<Kind>,
    /// Each CPU, and the descriptor of the event that owns its ring.
    ring_owners: Vec<(u32, i32)>,
    /// The pid and tid of each thread that is yet to be watched.
    waiting: Vec<(u32, u32, Option<Folder>)>,
    /// The threads that have been in that list.
    seen: BTreeSet<u32>,
    rounds_left: usize,
}

impl Watch {
    pub fn start(target: Target, wanted: Wanted, procfs: Procfs) -> io::Result<Self> {
        let (sender, discoveries) = mpsc::channel();
        let ended = Arc::<OnceLock<()>>::default();
        // The calling thread comes first, unless it is not watched at all.
        let caller = (os::process_id(), os::thread_id(), None);
        let waiting = if matches!(target, Target::Running(_)) { vec![] } else { vec![caller] };
        let opener = Opener {
            target,
            wanted,
            procfs,
            discoveries: sender,
            ended: ended.clone(),
            kinds: Vec::new(),
            ring_owners: Vec::new(),
            seen: waiting.iter().map(|(_, tid, _)| *tid).collect(),
            waiting,
            rounds_left: ROUNDS,
        };
        opener.spawn()?;
        Ok(Self { discoveries, ended })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.ended.get_or_init(|| ());
    }
}

impl Opener {
    fn spawn(self) -> io::Result<()> {
        spawn_own(move || {
            let (discoveries, ended) = (self.discoveries.clone(), self.ended.clone());
            let mut events = Vec::new();
            if let Err(error) = self.run(&mut events) {
                let _ = discoveries.send(Discovery::Done(Err(error)));
            }
            drop(discoveries);
            ended.wait();
        })
    }

    /// Nobody listens once the profile has ended.
    fn tell(&self, discovery: Discovery) {
        let _ = self.discoveries.send(discovery);
    }

    fn run(mut self, events: &mut Vec<File>) -> io::Result<()> {
        let kept = self.ring_owners.iter().map(|(_, descriptor)| *descriptor as u32 + 1).max();
        let capacity = perf::own_descriptor_table(kept.unwrap_or(0))?;
        if self.ring_owners.is_empty() {
            self.make_rings(events)?;
        }
        let spare = SPARE_DESCRIPTORS + self.ring_owners.len();
        let for_one_thread = self.ring_owners.len() * self.kinds.len();
        for _ in 0..(capacity.saturating_sub(spare) / for_one_thread).max(1) {
            let Some((pid, tid, folder)) = self.next_thread()? else {
                self.tell(Discovery::Done(Ok(())));
                return Ok(());
            };
            // A descendant may be another user's.
            let may_fail = matches!(self.target, Target::Running(root) if root != pid);
            match self.watch(pid, tid, folder, events) {
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && may_fail => {}
                watched => watched?,
            }
        }
        self.spawn()
    }

    /// Events on this very thread own the rings.
    fn make_rings(&mut self, events: &mut Vec<File>) -> io::Result<()> {
        let cpus = perf::cpus()?;
        let Wanted { switches, period_nanos } = self.wanted;
        let largest = if period_nanos.is_some() { STACKS_RING_BYTES } else { STATES_RING_BYTES };
        let mut ring_bytes =
            (ALL_RINGS_BYTES / cpus.len().next_power_of_two()).clamp(STATES_RING_BYTES, largest);
        let mut rings = loop {
            let open = |&cpu| perf::open(Kind::Quiet, Inheritance::Nobody, 0, cpu);
            *events = cpus.iter().map(open).collect::<io::Result<_>>()?;
            let mapped =
                events.iter().zip(&cpus).map(|(event, &cpu)| Ring::new(event, cpu, ring_bytes));
            match mapped.collect::<io::Result<Vec<_>>>() {
                Ok(rings) => break rings,
                Err(_) if ring_bytes > MIN_RING_BYTES => ring_bytes /= 2,
                Err(_) => return Err(io::ErrorKind::OutOfMemory.into()),
            }
        };
        self.ring_owners =
            cpus.iter().zip(&*events).map(|(&cpu, it)| (cpu, it.as_raw_fd())).collect();
        let first_cpu = *cpus.first().ok_or(io::ErrorKind::Unsupported)?;

        let stack_bytes = (ring_bytes / SAMPLES_IN_RING).clamp(MIN_STACK_BYTES, STACK_BYTES);
        let sampling = period_nanos.map(|period_nanos| {
            let whole = Sampling { period_nanos, stack_bytes, includes_kernel: true };
            let kind = Kind::Activity { switches: false, sampling: Some(whole) };
            let includes_kernel = perf::open(kind, Inheritance::Nobody, 0, first_cpu).is_ok();
            Sampling { includes_kernel, ..whole }
        });
        self.kinds.push(Kind::Activity { switches, sampling });
        let samples = (ring_bytes / stack_bytes) as u64;
        let time_to_fill =
            period_nanos.map_or(Duration::MAX, |it| Duration::from_nanos(it * samples));
        let clock_offset = clock_offset(&mut rings, os::boot_time);
        self.tell(Discovery::Rings(Rings { rings, sampling, time_to_fill, clock_offset }));
        Ok(())
    }

    fn next_thread(&mut self) -> io::Result<Option<(u32, u32, Option<Folder>)>> {
        if self.waiting.is_empty() && self.rounds_left > 0 {
            self.rounds_left -= 1;
            match self.target {
                Target::Own => self.list(os::process_id(), None)?,
                // It may well end during the later rounds.
                Target::Running(pid) => match self.list(pid, None) {
                    Err(error) if self.seen.is_empty() => return Err(error),
                    _ => {}
                },
                Target::Launched => {}
            }
        }
        Ok(self.waiting.pop().filter(|_| self.ended.get().is_none()))
    }

    /// Adds the new threads of a process, and of its descendants if they are wanted, to those that wait.
    fn list(&mut self, pid: u32, parent: Option<u32>) -> io::Result<()> {
        let process = self.procfs.process(pid).ok_or(io::ErrorKind::NotFound)?;
        let threads: Vec<_> = process.threads()?.collect();
        let (time, regions) = (os::boot_time(), process.regions());
        self.tell(Discovery::Process(FoundProcess { time, pid, parent, regions }));
        for (tid, folder) in threads {
            let children = if self.target == Target::Own { Vec::new() } else { folder.children() };
            for child in children.into_iter().filter(|&it| it != os::process_id()) {
                // It may have ended since.
                let _ = self.list(child, Some(pid));
            }
            if self.seen.insert(tid) {
                self.waiting.push((pid, tid, Some(folder)));
            }
        }
        Ok(())
    }

    fn watch(
        &self,
        pid: u32,
        tid: u32,
        folder: Option<Folder>,
        events: &mut Vec<File>,
    ) -> io::Result<()> {
        let folder = folder.or_else(|| self.procfs.process(pid)?.thread(tid));
        let name = || Some(folder.as_ref()?.stat()?.name);
        let inheritance = match self.target {
            Target::Own if name().is_some_and(|name| is_ours(pid, tid, &name)) => return Ok(()),
            Target::Own => Inheritance::Threads,
            Target::Running(_) => Inheritance::Descendants,
            Target::Launched => Inheritance::DescendantsAfterExec,
        };
        for &(cpu, ring_owner) in &self.ring_owners {
            for &kind in &self.kinds {
                let event = perf::open(kind, inheritance, tid, cpu)?;
                perf::redirect(&event, ring_owner)?;
                events.push(event);
            }
        }
        let folder = folder.filter(|_| self.target != Target::Launched);
        if let Some(found) = folder.and_then(|folder| describe(pid, tid, &folder)) {
            self.tell(Discovery::Thread(found));
        }
        Ok(())
    }
}

/// Whether the thread is one of the library's own, which a profile leaves out.
pub fn is_ours(pid: u32, tid: u32, name: &str) -> bool {
    name == OWN_NAME && tid != pid
}

fn describe(pid: u32, tid: u32, folder: &Folder) -> Option<FoundThread> {
    const LAST_CPU: usize = 39;
    let (time, stat) = (os::boot_time(), folder.stat()?);
    let (is_asleep, cpu) = (!stat.is_runnable(), stat.number(LAST_CPU)? as u32);
    Some(FoundThread {
        time,
        pid,
        tid,
        name: stat.name,
        is_asleep,
        cpu,
        run_delay: folder.run_delay(),
    })
}

/// What to add to a record's time to get that of `clock`, for rings that the calling thread's events own.
/// It causes a few records between two readings of the clock, and takes the closest pair.
pub fn clock_offset(rings: &mut [Ring], clock: fn() -> u64) -> i64 {
    let mut measure = |_| {
        let before = clock();
        perf::cause_record();
        let after = clock();
        let mut records = Vec::new();
        rings.iter_mut().for_each(|ring| ring.read(&mut records));
        Some((before..=after, records.pop()?.time))
    };
    match (0..5).filter_map(&mut measure).min_by_key(|(ours, _)| ours.end() - ours.start()) {
        Some((ours, theirs)) if !ours.contains(&theirs) => {
            ours.start().midpoint(*ours.end()).wrapping_sub(theirs) as i64
        }
        _ => 0,
    }
}

/// Why the kernel does not watch the threads, and what would let it.
pub fn explain(error: &io::Error, target: Target) -> String {
    let remedy = match (error.raw_os_error(), target) {
        (_, Target::Running(pid)) if error.kind() == io::ErrorKind::NotFound => {
            return format!("there is no process {pid}");
        }
        (Some(libc::EACCES), Target::Running(_)) => {
            "the process must be this user's own, and `sysctl kernel.perf_event_paranoid` at most 2"
        }
        (Some(libc::EACCES), _) => "as root, run `sysctl kernel.perf_event_paranoid=2`",
        (Some(libc::EPERM), _) => {
            "let the container call perf_event_open, as with `--cap-add PERFMON`"
        }
        (Some(libc::EMFILE), _) => "raise `ulimit -n`",
        (None, _) if error.kind() == io::ErrorKind::OutOfMemory => "raise `ulimit -l`",
        _ => {
            "it takes Linux 5.13 or later with perf events, `/proc`, and no seccomp rule against perf_event_open"
        }
    };
    format!("{error}; {remedy}")
}
