//! Follows the threads that are asleep, looks at each once, and reports the waits that are long enough.

use super::allowance::Allowance;
use super::breakpoints::{self, Breakpoints};
use super::futex::FutexWait;
use super::report::{Look, Report, Step, Waker};
use super::wakers::{self, Ending, Wake};
use crate::os::{self, blocked, procfs::Procfs};
use crate::outputs::tally::Tally;
use crate::profile::code::unwinder::CodeChange;
use crate::profile::kernel::queue::{Queue, Work};
use crate::profile::kernel::threads::{ASLEEP, Change, DEAD, Named, RUNNABLE, RUNNING};
use crate::profile::kernel::threads::{Threads, Updates};
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// A shorter wait is not reported.
const SHORTEST_NANOS: u64 = 3_000_000;
/// With this pause between rounds and this age at a look, the shortest wait is seen in time.
pub const PAUSE: Duration = Duration::from_millis(2);
const AGE_AT_LOOK_NANOS: u64 = 600_000;
/// The oldest sleeps get their looks first, so it is the short ones that go without.
const LOOKS_PER_SECOND: u32 = 2_000;
const LOOKS_PER_ROUND: usize = 64;
/// How many of the wakes on its futex a sleeper keeps.
const MAX_WAKES: usize = 8;

struct Sleeper {
    pid: u32,
    since: u64,
    /// The estimate of when it became runnable.
    woken: Option<u64>,
    /// When a look found that it was no longer blocked. The estimate can be later, or missing.
    seen_awake: Option<u64>,
    /// Until it is reported.
    look: Option<Look>,
    is_reported: bool,
    /// After a loss of records, only a look shows that the thread is asleep at all.
    needs_proof: bool,
    awaited: Awaited,
}

enum Awaited {
    Unknown,
    Futex(FutexWait, Vec<Arc<Wake>>),
    Exit { tid: u32 },
}

/// The name of a thread, and when it exited. A waker can be gone before its waiter runs.
struct Identity {
    name: String,
    exited: Option<u64>,
}

pub struct Sleepers {
    procfs: Procfs,
    tally: Arc<Tally>,
    /// By tid.
    asleep: KeyMap<Sleeper>,
    /// Sleeps that are yet to be looked at, and to be reported, as the tid and the start. The oldest
    /// come first, and many will have ended.
    to_look_at: VecDeque<(u32, u64)>,
    to_report: VecDeque<(u32, u64)>,
    /// The tids of those that seem to wait for a lock.
    on_locks: KeySet,
    identities: KeyMap<Identity>,
    /// The tids in `identities` that have exited, with the time, the oldest first.
    exits: VecDeque<(u32, u64)>,
    looks: Allowance,
    breakpoints: Breakpoints,
    /// The time from which records are missing in the present batch.
    lost_from: Option<u64>,
    reports: Vec<Report>,
}

impl Sleepers {
    pub fn new(procfs: Procfs, tally: Arc<Tally>) -> Self {
        Self {
            procfs,
            tally,
            asleep: KeyMap::default(),
            to_look_at: VecDeque::new(),
            to_report: VecDeque::new(),
            on_locks: KeySet::default(),
            identities: KeyMap::default(),
            exits: VecDeque::new(),
            looks: Allowance::new(LOOKS_PER_SECOND),
            breakpoints: Breakpoints::new(procfs),
            lost_from: None,
            reports: Vec::new(),
        }
    }

    pub fn note_loss(&mut self, time: u64) {
        self.lost_from.get_or_insert(time);
    }

    /// Takes a batch that ends `now`. `threads` are as they stand after its updates.
    pub fn follow(&mut self, updates: &Updates, threads: &Threads, now: u64) {
        self.follow_identities(updates, now);
        let mut wakes = self.breakpoints.read().into_iter().peekable();
        let known_until = self.lost_from.unwrap_or(u64::MAX);
        for change in updates.changes.iter().take_while(|it| it.time <= known_until) {
            while let Some(wake) = wakes.next_if(|wake| wake.time <= change.time) {
                self.hear(wake);
            }
            self.follow_change(change);
        }
        wakes.for_each(|wake| self.hear(wake));

        if let Some(time) = self.lost_from.take() {
            self.end_all(time);
            let states = threads.by_tid.values().filter_map(|thread| thread.last);
            for Change { pid, tid, .. } in states.filter(|last| last.state == ASLEEP) {
                self.fall_asleep(pid, tid, now).needs_proof = true;
            }
        }
        while let Some((tid, since)) = pop_older(&mut self.to_report, now, SHORTEST_NANOS) {
            match self.asleep.get_mut(&tid.into()).filter(|it| it.since == since) {
                // Only a batch that ends after the look shows that the thread did not run during it.
                Some(Sleeper { look: Some(look), .. }) if look.time > now => {
                    self.to_report.push_front((tid, since));
                    break;
                }
                Some(sleeper) => sleeper.report_begin(tid, &mut self.reports),
                None => {}
            }
        }
        self.look_at_sleepers(threads, now);
        self.breakpoints.regulate(now, !self.on_locks.is_empty());
        if let Some(error) = self.breakpoints.refusal.take() {
            let reason = breakpoints::explain(&error);
            self.tally.warn(format!("the profile's `waits` lack wakers: {reason}"));
        }
    }

    /// Ends the waits that still go on, since no more is known of them.
    pub fn end_all(&mut self, time: u64) {
        for tid in Vec::from_iter(self.asleep.keys().map(|&tid| tid as u32)) {
            self.end(tid, time, false);
        }
        self.to_look_at.clear();
    }

    /// Queues the reports of a batch, whose other entries are those from `batch_start` on.
    pub fn hand_over(&mut self, queue: &mut Queue, batch_start: usize) {
        for work in &queue.work[batch_start..] {
            if let Work::Code(pid, CodeChange::Gone) = work {
                self.breakpoints.forget(*pid);
            }
        }
        for report in self.reports.drain(..) {
            queue.add_wait(report, batch_start);
        }
    }

    fn follow_identities(&mut self, updates: &Updates, now: u64) {
        const KEPT_NANOS: u64 = 1_000_000_000;
        while let Some((tid, time)) = pop_older(&mut self.exits, now, KEPT_NANOS) {
            if self.identities.get(&tid.into()).is_some_and(|it| it.exited == Some(time)) {
                self.identities.remove(&tid.into());
            }
        }
        for naming in &updates.names {
            if let Named::Thread { tid, name } = &naming.what {
                self.identities
                    .insert((*tid).into(), Identity { name: name.clone(), exited: None });
            }
        }
        for exit in updates.changes.iter().filter(|change| change.state == DEAD) {
            if let Some(identity) = self.identities.get_mut(&exit.tid.into()) {
                identity.exited = Some(exit.time);
                self.exits.push_back((exit.tid, exit.time));
            }
        }
    }

    fn hear(&mut self, wake: Wake) {
        let wake = Arc::new(wake);
        for sleeper in self.asleep.values_mut().filter(|it| it.pid == wake.pid) {
            let Awaited::Futex(futex, wakes) = &mut sleeper.awaited else { continue };
            // Once it is runnable, the wakes that matter are the earlier ones.
            let has_room = wakes.len() < MAX_WAKES || sleeper.woken.is_none();
            if has_room && wake.addresses.contains(&futex.address) {
                wakes.drain(..(wakes.len() + 1).saturating_sub(MAX_WAKES));
                wakes.push(wake.clone());
            }
        }
    }

    fn follow_change(&mut self, &Change { time, pid, tid, state, .. }: &Change) {
        if state == RUNNABLE {
            if let Some(sleeper) = self.asleep.get_mut(&tid.into()) {
                sleeper.woken.get_or_insert(time);
            }
            return;
        }
        self.end(tid, time, state == RUNNING);
        match state {
            ASLEEP => _ = self.fall_asleep(pid, tid, time),
            RUNNING => self.breakpoints.count_switch(pid),
            _ => {}
        }
    }

    fn fall_asleep(&mut self, pid: u32, tid: u32, since: u64) -> &mut Sleeper {
        self.to_look_at.push_back((tid, since));
        self.asleep.entry(tid.into()).or_insert(Sleeper {
            pid,
            since,
            woken: None,
            seen_awake: None,
            look: None,
            is_reported: false,
            needs_proof: false,
            awaited: Awaited::Unknown,
        })
    }

    fn look_at_sleepers(&mut self, threads: &Threads, now: u64) {
        self.looks.fill(now);
        let mut looks = 0;
        while let Some((tid, since)) = pop_older(&mut self.to_look_at, now, AGE_AT_LOOK_NANOS) {
            if self.asleep.get(&tid.into()).is_none_or(|it| it.since != since) {
                continue;
            }
            if looks == LOOKS_PER_ROUND || self.looks.level() <= 0.0 {
                self.to_look_at.push_front((tid, since));
                break;
            }
            // The states have one last sleep for these, which is no wait.
            if threads.get(tid).is_none_or(|thread| thread.is_ours) {
                self.asleep.remove(&tid.into());
                continue;
            }
            looks += 1;
            self.looks.spend(1.0);
            if let Err(error) = self.look_at(tid, threads) {
                self.report_refusal(&error);
            }
        }
    }

    fn look_at(&mut self, tid: u32, threads: &Threads) -> io::Result<()> {
        let Some(sleeper) = self.asleep.get_mut(&tid.into()) else { return Ok(()) };
        let pid = sleeper.pid;
        let Some(folder) = self.procfs.process(pid).and_then(|it| it.thread(tid)) else {
            return Ok(());
        };
        let (blocked, time) = (blocked::look(tid, &folder)?, os::boot_time());
        let Some(blocked) = blocked else {
            sleeper.seen_awake = Some(time);
            return Ok(());
        };
        if let Some(futex) = blocked.call.as_ref().and_then(FutexWait::of) {
            let is_sibling = |&tid: &u32| threads.get(tid).is_some_and(|it| it.pid == pid);
            if let Some(tid) = futex.joined_tid().filter(is_sibling) {
                sleeper.awaited = Awaited::Exit { tid };
            } else {
                sleeper.awaited = Awaited::Futex(futex, Vec::new());
                self.breakpoints.listen(pid, blocked.stack.instruction);
                self.on_locks.extend(futex.seems_a_lock().then_some(u64::from(tid)));
            }
        }
        let is_join = matches!(sleeper.awaited, Awaited::Exit { .. });
        sleeper.look = Some(Look { blocked, time, is_join });
        self.to_report.push_back((tid, sleeper.since));
        Ok(())
    }

    /// Any other error says only that the thread has gone.
    fn report_refusal(&self, error: &io::Error) {
        if matches!(error.raw_os_error(), Some(libc::EPERM | libc::EACCES | libc::ENOSYS)) {
            self.tally.warn(
                "the profile's `waits` lack stacks: they take the right to trace the process, as with \
                 `sysctl kernel.yama.ptrace_scope=0` or as root, and no seccomp rule against process_vm_readv"
                    .to_owned(),
            );
        }
    }

    /// `has_resumed` if the thread got a CPU at this time. Otherwise we only lose sight of it.
    fn end(&mut self, tid: u32, time: u64, has_resumed: bool) {
        let Some(mut sleeper) = self.asleep.remove(&tid.into()) else { return };
        self.on_locks.remove(&tid.into());
        if sleeper.look.take_if(|look| look.time > time).is_some() {
            sleeper.awaited = Awaited::Unknown;
        }
        let (pid, since, woken) = (sleeper.pid, sleeper.since, sleeper.woken.unwrap_or(time));
        let woken = sleeper.seen_awake.map_or(woken, |seen| seen.min(woken));
        let waker = if has_resumed { self.waker(&sleeper, woken, time) } else { None };
        let (end, step) = match waker {
            Some((wake_time, waker)) => (wake_time, Step::Ended(Some(waker))),
            None if has_resumed || sleeper.woken.is_some() => (woken, Step::Ended(None)),
            None => (time, Step::Unfinished),
        };
        let is_proven = sleeper.look.is_some() || has_resumed && !sleeper.needs_proof;
        if is_proven && end >= since + SHORTEST_NANOS {
            sleeper.report_begin(tid, &mut self.reports);
        }
        if sleeper.is_reported {
            self.reports.push(Report { pid, tid, time: end.max(since + 1), step });
        }
    }

    /// With the time at which it woke the sleeper.
    fn waker(&self, sleeper: &Sleeper, woken: u64, resumed: u64) -> Option<(u64, Waker)> {
        let (time, tid, stack, is_certain) = match &sleeper.awaited {
            Awaited::Unknown => return None,
            Awaited::Exit { tid } => {
                let exited = self.identities.get(&u64::from(*tid))?.exited;
                (exited.map_or(woken, |it| woken.min(it - 1)), *tid, None, exited.is_some())
            }
            Awaited::Futex(futex, wakes) => {
                let ending = Ending {
                    woken,
                    is_estimated: sleeper.woken.is_some(),
                    has_timeout: futex.has_timeout,
                };
                let has_heard_since = |time| self.breakpoints.has_heard_since(sleeper.pid, time);
                let in_time = &wakes[..wakes.partition_point(|wake| wake.time < resumed)];
                let (wake, is_certain) = wakers::choose(in_time, ending, has_heard_since)?;
                (wake.time, wake.tid, Some(wake.stack.clone()), is_certain)
            }
        };
        let name = self.identities.get(&tid.into())?.name.clone();
        Some((time, Waker { tid, name, stack, is_certain, resumed }))
    }
}

impl Sleeper {
    fn report_begin(&mut self, tid: u32, reports: &mut Vec<Report>) {
        if !std::mem::replace(&mut self.is_reported, true) {
            let step = Step::Began(self.look.take());
            reports.push(Report { pid: self.pid, tid, time: self.since, step });
        }
    }
}

/// Takes the first of some threads with times, if it has this age.
fn pop_older(queue: &mut VecDeque<(u32, u64)>, now: u64, age: u64) -> Option<(u32, u64)> {
    queue.front().filter(|(_, time)| time + age <= now)?;
    queue.pop_front()
}
