//! Hears which threads wake others, through hardware breakpoints that send no signal.
//!
//! A hit costs the program some microseconds, and so, less, does each switch to a thread that has
//! breakpoints. Both are paid from an allowance. While that is low the breakpoints are off, and waits
//! get no waker. Half of it is kept for the times when a thread waits long for a lock.

use super::allowance::Allowance;
use super::futex;
use super::holder::{self, Order, Reply};
use super::wake_sites::{Site, SiteCode};
use super::wakers::Wake;
use crate::os::perf::{Happened, Record, Ring};
use crate::os::{self, procfs::Procfs};
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::io;
use std::sync::mpsc::{Receiver, Sender};

const HITS_PER_SECOND: u32 = 4_000;
/// What a switch costs, as a part of a hit.
const COST_OF_SWITCH: f64 = 0.5;
/// The level of the allowance below which only a wait for a lock keeps the breakpoints on.
const RESERVE: f64 = 0.5;
/// They come on again only this far above the level at which they go off, so that this is rare.
const MARGIN: f64 = 0.1;
/// Switching them on takes a moment, so hits may be missing for this long after the order.
const ENABLING_NANOS: u64 = 2_000_000;
const CONDITION_VARIABLE_BYTES: u64 = size_of::<libc::pthread_cond_t>() as u64;

#[derive(Default)]
struct Process {
    /// The addresses at which its threads have been found waiting.
    waiting_places: KeySet,
    sites: Vec<Site>,
    /// When the last of its breakpoints was set. `None` while that is being done.
    set_at: Option<u64>,
}

pub struct Breakpoints {
    procfs: Procfs,
    /// It is started when the first breakpoint is needed.
    holder: Option<(Sender<Order>, Receiver<Reply>)>,
    rings: Vec<Ring>,
    /// What to add to a record's time to get our monotonic clock's. It is zero except in a time namespace.
    namespace_offset: i64,
    /// By pid.
    processes: KeyMap<Process>,
    allowance: Allowance,
    is_enabled: bool,
    /// The last time at which hits may have been lost, or the breakpoints were off.
    last_gap: u64,
    /// The last hit's thread, CPU and address, and the event that reported it.
    last_hit: Option<((u32, u32, u64), u64)>,
    /// Why a breakpoint could not be set, until somebody takes it.
    pub refusal: Option<io::Error>,
}

impl Breakpoints {
    pub fn new(procfs: Procfs) -> Self {
        Self {
            procfs,
            holder: None,
            rings: Vec::new(),
            namespace_offset: 0,
            processes: KeyMap::default(),
            allowance: Allowance::new(HITS_PER_SECOND),
            is_enabled: true,
            last_gap: 0,
            last_hit: None,
            refusal: None,
        }
    }

    fn order(&self, order: Order) {
        // A holder that has failed has said why.
        if let Some((orders, _)) = &self.holder {
            let _ = orders.send(order);
        }
    }

    /// Listens for those who may wake a thread that waits at this address.
    pub fn listen(&mut self, pid: u32, waiting_at: u64) {
        let process = self.processes.entry(pid.into()).or_default();
        if !cfg!(target_arch = "x86_64") || !process.waiting_places.insert(waiting_at) {
            return;
        }
        if self.holder.is_none() {
            match holder::start(self.procfs, self.is_enabled) {
                Ok(holder) => self.holder = Some(holder),
                Err(error) => self.refusal = Some(error),
            }
        }
        self.order(Order::FindWakers { pid, waiting_at });
    }

    /// For a process that has exited, or has executed another program.
    pub fn forget(&mut self, pid: u32) {
        if self.processes.remove(&pid.into()).is_some() {
            self.order(Order::Forget { pid });
        }
    }

    pub fn count_switch(&mut self, pid: u32) {
        if self.is_enabled && self.processes.contains_key(&pid.into()) {
            self.allowance.spend(COST_OF_SWITCH);
        }
    }

    /// Whether all wakes in a process have been heard from this time on.
    pub fn has_heard_since(&self, pid: u32, time: u64) -> bool {
        let set_at = self.processes.get(&pid.into()).and_then(|process| process.set_at);
        self.is_enabled && set_at.is_some_and(|set_at| set_at.max(self.last_gap) <= time)
    }

    /// The wakes since the last call, in the order of their times.
    pub fn read(&mut self) -> Vec<Wake> {
        self.take_replies();
        let mut records = Vec::new();
        self.rings.iter_mut().for_each(|ring| ring.read(&mut records));
        if records.is_empty() {
            return Vec::new();
        }
        let clock_offset = self.namespace_offset + boot_clocks_lead();
        let wakes = records.into_iter().filter_map(|record| self.take(record, clock_offset));
        let mut wakes: Vec<Wake> = wakes.collect();
        wakes.sort_by_key(|wake| wake.time);
        wakes
    }

    fn take_replies(&mut self) {
        for reply in self.holder.iter().flat_map(|(_, replies)| replies.try_iter()) {
            match reply {
                Reply::Rings(rings, offset) => {
                    (self.rings, self.namespace_offset) = (rings, offset)
                }
                Reply::Site { pid, site, set_at } => {
                    if let Some(process) = self.processes.get_mut(&pid.into()) {
                        process.sites.extend(set_at.is_none().then_some(site));
                        process.set_at = set_at;
                    }
                }
                Reply::Refused(error) => self.refusal = Some(error),
            }
        }
    }

    fn take(&mut self, record: Record, clock_offset: i64) -> Option<Wake> {
        let Record { time, cpu, pid, tid, event, what, .. } = record;
        let (stack, [number, address, operation, count]) = match what {
            Happened::Sampled { stack, call_registers, .. } => (stack?, call_registers),
            Happened::Lost(hits) => {
                self.allowance.spend(hits as f64);
                return None;
            }
            Happened::RingWasFull | Happened::Throttled(_) => {
                self.last_gap = self.last_gap.max(os::boot_time());
                return None;
            }
            _ => return None,
        };
        self.allowance.spend(1.0);
        // A thread can have inherited a breakpoint, and got another at the same address.
        let hit = (tid, cpu, stack.instruction);
        if self.last_hit.is_some_and(|(last, its_event)| last == hit && its_event != event) {
            return None;
        }
        self.last_hit = Some((hit, event));
        let sites = &self.processes.get(&pid.into())?.sites;
        let (bytes, wakes_one) = match sites.iter().find(|it| it.address == stack.instruction)?.code
        {
            SiteCode::SystemCall if futex::is_wake(number, operation) => (1, count as u32 == 1),
            SiteCode::SystemCall => return None,
            SiteCode::Signal => (CONDITION_VARIABLE_BYTES, true),
            SiteCode::Broadcast => (CONDITION_VARIABLE_BYTES, false),
        };
        let time = time.saturating_add_signed(clock_offset);
        Some(Wake::new(time, pid, tid, address..address.saturating_add(bytes), wakes_one, stack))
    }

    /// Switches the breakpoints off or on, as the allowance asks.
    pub fn regulate(&mut self, now: u64, is_lock_awaited: bool) {
        self.allowance.fill(now);
        let floor = if is_lock_awaited { 0.0 } else { RESERVE };
        let needed = if self.is_enabled { floor } else { floor + MARGIN };
        if self.is_enabled != (self.allowance.level() > needed) {
            self.is_enabled = !self.is_enabled;
            self.last_gap = now + ENABLING_NANOS;
            self.order(Order::Enable(self.is_enabled));
        }
    }
}

/// How far the trace's clock is ahead of the monotonic one, which stands still while the machine is
/// suspended. A delay between the two readings can only make a try too low.
fn boot_clocks_lead() -> i64 {
    let [first, second] =
        [(); 2].map(|()| os::boot_time().wrapping_sub(os::monotonic_time()) as i64);
    first.max(second)
}

/// Why there are no breakpoints, and what would allow them.
pub fn explain(error: &io::Error) -> String {
    let remedy = match error.raw_os_error() {
        Some(libc::ENOSPC) => "a debugger or another profile has the hardware breakpoints: end it",
        Some(libc::EMFILE) => "raise `ulimit -n`",
        None if error.kind() == io::ErrorKind::OutOfMemory => "raise `ulimit -l`",
        _ => "it takes a machine with hardware breakpoints, and the right to trace the process",
    };
    format!("{error}; {remedy}")
}
