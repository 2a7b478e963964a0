//! The threads that set breakpoints, and hold their descriptors.
//!
//! A breakpoint takes a descriptor for each CPU and each thread that exists; later threads inherit
//! theirs. As in `kernel::watch`, a holder keeps them in a table of its own, so that the program cannot
//! run short. When that is full, it passes the rest on to another holder.

use super::wake_sites::{self, Site};
use crate::os;
use crate::os::perf::{self, Inheritance, Kind, Ring};
use crate::os::procfs::{Folder, Procfs};
use crate::profile::kernel::watch::{clock_offset, is_ours};
use crate::recording::thread::spawn_own;
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, Receiver, Sender};

/// The rings together take this much if the system lets them, and each is within the range.
const ALL_RINGS_BYTES: usize = 2 << 20;
const MAX_RING_BYTES: usize = 1 << 20;
const MIN_RING_BYTES: usize = 64 << 10;
/// A small ring gets shorter copies of stacks, so that it holds this many.
const HITS_IN_RING: usize = 16;
const MAX_STACK_BYTES: usize = 16 << 10;
/// For reading `/proc` and a library.
const SPARE_DESCRIPTORS: usize = 4;
/// A CPU has no more.
const MAX_SITES: usize = 4;

pub enum Order {
    /// A thread of the process waits at this address.
    FindWakers {
        pid: u32,
        waiting_at: u64,
    },
    /// Only one holder gives this to the next.
    Set {
        pid: u32,
        tid: u32,
        address: u64,
    },
    Enable(bool),
    Forget {
        pid: u32,
    },
}

pub enum Reply {
    /// With what to add to a record's time to get our monotonic clock's.
    Rings(Vec<Ring>, i64),
    /// It comes once before the first hit, and again with the time from which all threads have it.
    Site {
        pid: u32,
        site: Site,
        set_at: Option<u64>,
    },
    Refused(io::Error),
}

/// What all holders have in common.
#[derive(Clone)]
struct Setup {
    procfs: Procfs,
    replies: Sender<Reply>,
    /// Each CPU, and the descriptor of the event that owns its ring.
    ring_owners: Vec<(u32, i32)>,
    stack_bytes: usize,
    is_enabled: bool,
}

#[derive(Default)]
struct Held {
    sites: Vec<Site>,
    events: Vec<File>,
}

struct Holder {
    setup: Setup,
    /// By pid.
    held: KeyMap<Held>,
    /// How many more descriptors fit.
    room: usize,
    next: Option<Sender<Order>>,
}

/// The breakpoints go when the sender is dropped.
pub fn start(procfs: Procfs, is_enabled: bool) -> io::Result<(Sender<Order>, Receiver<Reply>)> {
    let (replies, receiver) = mpsc::channel();
    let setup = Setup { procfs, replies, ring_owners: Vec::new(), stack_bytes: 0, is_enabled };
    Ok((spawn(setup)?, receiver))
}

fn spawn(setup: Setup) -> io::Result<Sender<Order>> {
    let (sender, orders) = mpsc::channel();
    spawn_own(move || {
        let mut holder = Holder { setup, held: KeyMap::default(), room: 0, next: None };
        match holder.prepare() {
            Ok(_ring_owners) => {
                for order in orders {
                    if let Err(error) = holder.obey(order) {
                        holder.reply(Reply::Refused(error));
                    }
                }
            }
            Err(error) => holder.reply(Reply::Refused(error)),
        }
    })?;
    Ok(sender)
}

impl Holder {
    /// Nobody listens once the profile has ended.
    fn reply(&self, reply: Reply) {
        let _ = self.setup.replies.send(reply);
    }

    /// The first holder makes the rings, and gets the events that own them.
    fn prepare(&mut self) -> io::Result<Vec<File>> {
        let kept = self.setup.ring_owners.iter().map(|(_, it)| *it as u32 + 1).max();
        let capacity = perf::own_descriptor_table(kept.unwrap_or(0))?;
        let owners = if kept.is_none() { self.make_rings()? } else { Vec::new() };
        let cpus = self.setup.ring_owners.len();
        self.room = capacity.saturating_sub(cpus + SPARE_DESCRIPTORS).max(cpus);
        Ok(owners)
    }

    fn make_rings(&mut self) -> io::Result<Vec<File>> {
        let cpus = perf::cpus()?;
        let share = ALL_RINGS_BYTES / cpus.len().next_power_of_two();
        let ring_bytes = share.clamp(2 * MIN_RING_BYTES, MAX_RING_BYTES);
        let (owners, mut rings, ring_bytes) = largest_rings(&cpus, ring_bytes)?;
        let descriptors = owners.iter().map(AsRawFd::as_raw_fd);
        self.setup.ring_owners = cpus.into_iter().zip(descriptors).collect();
        self.setup.stack_bytes = (ring_bytes / HITS_IN_RING).min(MAX_STACK_BYTES);
        let clock_offset = clock_offset(&mut rings, os::monotonic_time);
        self.reply(Reply::Rings(rings, clock_offset));
        Ok(owners)
    }

    fn obey(&mut self, order: Order) -> io::Result<()> {
        match order {
            Order::FindWakers { pid, waiting_at } => return self.find_wakers(pid, waiting_at),
            Order::Set { pid, tid, address } => return self.set(pid, tid, address),
            Order::Enable(is_enabled) => {
                self.setup.is_enabled = is_enabled;
                for event in self.held.values().flat_map(|held| &held.events) {
                    perf::enable(event, is_enabled);
                }
            }
            Order::Forget { pid } => {
                self.room += self.held.remove(&pid.into()).map_or(0, |held| held.events.len());
            }
        }
        if let Some(next) = &self.next {
            let _ = next.send(order);
        }
        Ok(())
    }

    fn find_wakers(&mut self, pid: u32, waiting_at: u64) -> io::Result<()> {
        let Some(process) = self.setup.procfs.process(pid) else { return Ok(()) };
        for site in wake_sites::find(&process, waiting_at) {
            let sites = &mut self.held.entry(pid.into()).or_default().sites;
            if sites.contains(&site) || sites.len() == MAX_SITES {
                continue;
            }
            sites.push(site);
            self.reply(Reply::Site { pid, site, set_at: None });
            self.set_in_all_threads(pid, &process, site.address)?;
            self.reply(Reply::Site { pid, site, set_at: Some(os::boot_time()) });
        }
        Ok(())
    }

    /// A thread that starts meanwhile inherits the breakpoint only if its parent had it already. So
    /// the oldest threads, which start the most, come first, and a second round finds the new ones.
    fn set_in_all_threads(&mut self, pid: u32, process: &Folder, address: u64) -> io::Result<()> {
        let mut seen = KeySet::default();
        for is_first_round in [true, false] {
            let youngest_first = Vec::from_iter(process.threads().into_iter().flatten());
            for (tid, thread) in youngest_first.into_iter().rev() {
                let is_theirs = || thread.stat().is_some_and(|it| !is_ours(pid, tid, &it.name));
                if seen.insert(tid.into()) && is_theirs() {
                    match self.set(pid, tid, address) {
                        // It has inherited this one, and has no room for it a second time.
                        Err(error)
                            if error.raw_os_error() == Some(libc::ENOSPC) && !is_first_round => {}
                        outcome => outcome?,
                    }
                }
            }
        }
        Ok(())
    }

    fn set(&mut self, pid: u32, tid: u32, address: u64) -> io::Result<()> {
        let Setup { ring_owners, stack_bytes, is_enabled, .. } = &self.setup;
        if self.room < ring_owners.len() {
            let next = match &self.next {
                Some(next) => next,
                None => self.next.insert(spawn(self.setup.clone())?),
            };
            let _ = next.send(Order::Set { pid, tid, address });
            return Ok(());
        }
        let kind = Kind::Breakpoint { address, stack_bytes: *stack_bytes };
        for &(cpu, ring_owner) in ring_owners {
            let event = match perf::open(kind, Inheritance::Threads, tid, cpu) {
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => break,
                opened => opened?,
            };
            perf::redirect(&event, ring_owner)?;
            perf::enable(&event, *is_enabled);
            self.held.entry(pid.into()).or_default().events.push(event);
            self.room -= 1;
        }
        Ok(())
    }
}

/// Also returns the events that own the rings, and the size that each ring got.
fn largest_rings(cpus: &[u32], ring_bytes: usize) -> io::Result<(Vec<File>, Vec<Ring>, usize)> {
    let open = |&cpu| perf::open(Kind::QuietForBreakpoints, Inheritance::Nobody, 0, cpu);
    let owners: Vec<File> = cpus.iter().map(open).collect::<io::Result<_>>()?;
    let rings = owners.iter().zip(cpus).map(|(owner, &cpu)| Ring::new(owner, cpu, ring_bytes));
    match rings.collect() {
        Ok(rings) => Ok((owners, rings, ring_bytes)),
        Err(_) if ring_bytes > MIN_RING_BYTES => {
            drop(owners);
            largest_rings(cpus, ring_bytes / 2)
        }
        Err(_) => Err(io::ErrorKind::OutOfMemory.into()),
    }
}
