//! Has the kernel watch every thread of the process.
//!
//! That takes a descriptor for each CPU and each thread that exists already; later threads inherit
//! theirs. So many could leave the program without any. They are therefore held by threads that have
//! tables of their own, where the program can neither miss them nor close them.

use super::process::{FIRST_STAT_FIELD, read_stat};
use crate::os::{self, perf};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};

/// A ring has room for this many bytes, if the system lets it.
const STACKS_RING_BYTES: usize = 2 << 20;
const STATES_RING_BYTES: usize = 512 << 10;
const MIN_RING_BYTES: usize = 64 << 10;
/// Beyond the 512 KiB a CPU that any user may have, rings together take at most this.
const ALL_RINGS_BYTES: usize = 8 << 20;
/// A thread that is started while we go through the others may be missed, so we look again.
const ROUNDS: usize = 3;
/// For reading `/proc`.
const SPARE_DESCRIPTORS: usize = 4;

/// A thread that was there before it was watched.
pub struct Found {
    pub time: u64,
    pub tid: u32,
    pub name: String,
    pub is_asleep: bool,
    pub cpu: u32,
}

pub enum News {
    Ring(u32, perf::Ring),
    Found(Found),
    Refused(io::Error),
    Done,
}

/// The threads are watched until this is dropped.
pub struct Watch {
    pub news: Receiver<News>,
    ended: Arc<OnceLock<()>>,
}

struct Job {
    wanted: perf::Wanted,
    news: Sender<News>,
    ended: Arc<OnceLock<()>>,
    ring_bytes: usize,
    /// Each CPU, and the descriptor of the event that has its ring.
    rings: Vec<(usize, i32)>,
    waiting: Vec<u32>,
    seen: BTreeSet<u32>,
    rounds_left: usize,
}

impl Watch {
    /// The calling thread is the first to be watched.
    pub fn start(wanted: perf::Wanted) -> io::Result<Self> {
        let ((sender, news), ended) = (mpsc::channel(), Arc::<OnceLock<()>>::default());
        let largest =
            if wanted.samples_per_second.is_some() { STACKS_RING_BYTES } else { STATES_RING_BYTES };
        let ring_bytes = (ALL_RINGS_BYTES / perf::cpu_count().next_power_of_two())
            .clamp(STATES_RING_BYTES, largest);
        let (rings, waiting, seen) =
            (Vec::new(), vec![os::thread_id()], BTreeSet::from([os::thread_id()]));
        Job {
            wanted,
            news: sender,
            ended: ended.clone(),
            ring_bytes,
            rings,
            waiting,
            seen,
            rounds_left: ROUNDS,
        }
        .spawn()?;
        Ok(Self { news, ended })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.ended.get_or_init(|| ());
    }
}

impl Job {
    fn spawn(self) -> io::Result<()> {
        crate::recording::thread::spawn_own(move || {
            let (news, ended, mut events) = (self.news.clone(), self.ended.clone(), Vec::new());
            if let Err(error) = self.run(&mut events) {
                let _ = (news.send(News::Refused(error)), news.send(News::Done));
            }
            ended.wait();
        })
    }

    fn run(mut self, events: &mut Vec<File>) -> io::Result<()> {
        let kept = self.rings.iter().map(|(_, descriptor)| *descriptor as u32 + 1).max();
        let capacity = perf::own_descriptor_table(kept.unwrap_or(0))?;
        if self.rings.is_empty() {
            self.make_rings(events)?;
        }
        let mut threads_left = (capacity.saturating_sub(SPARE_DESCRIPTORS) / self.rings.len())
            .saturating_sub(1)
            .max(1);
        while let Some(tid) = self.next_thread()? {
            match self.watch(tid, events) {
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                watched => watched?,
            }
            threads_left -= 1;
            if threads_left == 0 {
                return self.spawn();
            }
        }
        let _ = self.news.send(News::Done);
        Ok(())
    }

    /// The events of this very thread get the rings.
    fn make_rings(&mut self, events: &mut Vec<File>) -> io::Result<()> {
        let rings = loop {
            let open = |cpu| match perf::open(self.wanted, os::thread_id(), cpu, self.ring_bytes) {
                Err(error) if error.raw_os_error() == Some(libc::ENODEV) => None,
                event => Some(event.map(|event| (cpu, event))),
            };
            let opened: Vec<_> =
                (0..perf::cpu_count()).filter_map(open).collect::<io::Result<_>>()?;
            let mapped = opened
                .into_iter()
                .map(|(cpu, event)| Ok((cpu, perf::Ring::new(&event, self.ring_bytes)?, event)));
            match mapped.collect::<io::Result<Vec<_>>>() {
                Ok(rings) => break rings,
                Err(_) if self.ring_bytes > MIN_RING_BYTES => self.ring_bytes /= 2,
                Err(_) => return Err(io::ErrorKind::OutOfMemory.into()),
            }
        };
        for (cpu, ring, event) in rings {
            self.rings.push((cpu, event.as_raw_fd()));
            events.push(event);
            let _ = self.news.send(News::Ring(cpu as u32, ring));
        }
        self.seen.insert(os::thread_id());
        self.describe(os::thread_id());
        if self.rings.is_empty() { Err(io::ErrorKind::Unsupported.into()) } else { Ok(()) }
    }

    fn next_thread(&mut self) -> io::Result<Option<u32>> {
        if self.waiting.is_empty() && self.rounds_left > 0 {
            self.rounds_left -= 1;
            let tids = std::fs::read_dir("/proc/self/task")?
                .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
            self.waiting = tids.filter(|tid| self.seen.insert(*tid)).collect();
        }
        Ok(self.waiting.pop().filter(|_| self.ended.get().is_none()))
    }

    fn watch(&self, tid: u32, events: &mut Vec<File>) -> io::Result<()> {
        for &(cpu, ring) in &self.rings {
            let event = perf::open(self.wanted, tid, cpu, self.ring_bytes)?;
            perf::redirect(&event, ring)?;
            events.push(event);
        }
        self.describe(tid);
        Ok(())
    }

    fn describe(&self, tid: u32) -> Option<()> {
        let (time, (name, fields)) =
            (os::boot_time(), read_stat(&format!("/proc/self/task/{tid}/stat"))?);
        let (is_asleep, cpu) =
            (fields.first()? != "R", fields.get(39 - FIRST_STAT_FIELD)?.parse().ok()?);
        self.news.send(News::Found(Found { time, tid, name, is_asleep, cpu })).ok()
    }
}

/// What would let the kernel watch our threads.
pub fn advice(error: &io::Error) -> &'static str {
    match error.raw_os_error() {
        Some(libc::EACCES) => "as root, run `sysctl kernel.perf_event_paranoid=2`",
        Some(libc::EPERM) => "let the container call perf_event_open, as with `--cap-add PERFMON`",
        Some(libc::EMFILE) => "raise `ulimit -n`",
        None if error.kind() == io::ErrorKind::OutOfMemory => "raise `ulimit -l`",
        _ => {
            "it takes Linux 5.13 or later with perf events, `/proc`, and no seccomp rule against perf_event_open"
        }
    }
}
