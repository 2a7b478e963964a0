//! Finds out when sleeping threads were woken, which the kernel reports to no ordinary user.
//!
//! Its records make a thread seem asleep until it gets a CPU. But `schedstat` has the sum of all the
//! time that the thread has waited for one. So after a thread has woken, we read that sum, and take off
//! the waits that we know of. The rest lies at the end of the sleep. If there were several sleeps
//! between two readings, they share it.

use super::threads::{ASLEEP, Change, DEAD, RUNNABLE, RUNNING};
use crate::os;
use crate::os::procfs::{Folder, Procfs};
use crate::vocabulary::hash::KeyMap;
use std::cmp::Reverse;

/// A reading takes some microseconds. A thread that gets none now has its waits put on later sleeps.
const MAX_READINGS: usize = 32;
/// The most that is left over for later sleeps, or taken from them. A reading also counts the waits
/// that ended just after its batch.
const MAX_CARRIED_NANOS: u64 = 10_000_000;
/// A thread can exit before its reading. So we also look whether a few long sleepers are still asleep.
const MAX_LOOKS: usize = 2;
const FIRST_LOOK_NANOS: u64 = 20_000_000;

#[derive(Default)]
struct Account {
    folder: Option<Folder>,
    last: Option<Change>,
    /// The part of the kernel's sum that we have placed, or that is older than the profile.
    explained: Option<u64>,
    /// Those that have ended in this batch.
    sleeps: Vec<Sleep>,
    /// How long the thread has seemed asleep since its last reading, in sleeps that have ended.
    unread_nanos: u64,
    /// When a look found it awake during the present sleep, and when the next look is due.
    seen_awake: Option<u64>,
    next_look: u64,
}

struct Sleep {
    nanos: u64,
    /// The switch that ended it.
    end: Change,
    /// How much of it was really a wait for a CPU.
    waited: u64,
}

pub struct WakeUps {
    procfs: Procfs,
    accounts: KeyMap<Account>,
}

impl WakeUps {
    pub fn new(procfs: Procfs) -> Self {
        Self { procfs, accounts: KeyMap::default() }
    }

    /// Gives a thread's sum as of when the profile learned of it.
    pub fn open_account(&mut self, tid: u32, run_delay: Option<u64>) {
        self.accounts.insert(tid.into(), Account { explained: run_delay, ..Account::default() });
    }

    pub fn close_account(&mut self, tid: u32) {
        self.accounts.remove(&tid.into());
    }

    /// Adds a change to runnable before each wake-up among the changes, and sorts them by time.
    pub fn insert_into(&mut self, changes: &mut Vec<Change>, now: u64) {
        let (mut woken, mut dead) = (Vec::new(), Vec::new());
        for change in &*changes {
            let account = self.accounts.entry(change.tid.into()).or_default();
            let had_sleeps = !account.sleeps.is_empty();
            account.follow(*change);
            if !had_sleeps && !account.sleeps.is_empty() {
                woken.push(u64::from(change.tid));
            }
            if change.state == DEAD {
                dead.push(change.tid);
            }
        }
        woken.sort_by_key(|tid| Reverse(self.accounts[tid].unread_nanos));
        for (rank, tid) in woken.into_iter().enumerate() {
            let account = self.accounts.entry(tid).or_default();
            if rank < MAX_READINGS
                && let Some(run_delay) = account.folder(self.procfs).and_then(Folder::run_delay)
            {
                account.settle(run_delay);
            }
            for Sleep { end, waited, .. } in account.sleeps.drain(..).filter(|it| it.waited > 0) {
                account.explained = account.explained.map(|it| it + waited);
                changes.push(Change { time: end.time - waited, state: RUNNABLE, ..end });
            }
        }
        dead.into_iter().for_each(|tid| self.close_account(tid));
        changes.sort_by_key(|change| change.time);
        self.look_at_sleepers(now);
    }

    fn look_at_sleepers(&mut self, now: u64) {
        let due = self.accounts.values_mut().filter_map(|account| {
            let sleep = account.last.filter(|it| it.state == ASLEEP)?;
            (account.seen_awake.is_none() && account.next_look <= now)
                .then_some((sleep.time, account))
        });
        for (since, account) in due.take(MAX_LOOKS) {
            account.next_look = now + (now.saturating_sub(since) / 8).max(FIRST_LOOK_NANOS / 2);
            let stat = account.folder(self.procfs).and_then(Folder::stat);
            account.seen_awake = stat.is_some_and(|it| it.is_runnable()).then(os::boot_time);
        }
    }

    /// The threads that were seen awake and have not run since, for the end of a profile.
    pub fn still_waiting(&self) -> impl Iterator<Item = Change> {
        let change =
            |it: &Account| Some(Change { time: it.seen_awake?, state: RUNNABLE, ..it.last? });
        self.accounts.values().filter_map(change)
    }
}

impl Account {
    fn folder(&mut self, procfs: Procfs) -> Option<&Folder> {
        if self.folder.is_none() {
            let Change { pid, tid, .. } = self.last?;
            self.folder = procfs.process(pid)?.thread(tid);
        }
        self.folder.as_ref()
    }

    fn follow(&mut self, change: Change) {
        let seen_awake = self.seen_awake.take();
        self.next_look = change.time + FIRST_LOOK_NANOS;
        let Some(last) = self.last.replace(change) else { return };
        let nanos = change.time.saturating_sub(last.time);
        match (last.state, change.state) {
            (RUNNABLE, _) => self.explained = self.explained.map(|it| it + nanos),
            (ASLEEP, RUNNING) => {
                // The sleep keeps a nanosecond, so that no two states have one time.
                let nanos = nanos.saturating_sub(1);
                let waited = seen_awake.map_or(0, |it| change.time.saturating_sub(it)).min(nanos);
                self.sleeps.push(Sleep { nanos, end: change, waited });
                self.unread_nanos += nanos;
            }
            _ => {}
        }
    }

    /// Shares what the kernel's sum has more than we can explain evenly among the sleeps, as far as
    /// each has room.
    fn settle(&mut self, run_delay: u64) {
        self.unread_nanos = 0;
        let explained = *self.explained.get_or_insert(run_delay);
        let seen: u64 = self.sleeps.iter().map(|it| it.waited).sum();
        let mut left = run_delay.saturating_sub(explained + seen);
        self.sleeps.sort_by_key(|it| it.nanos - it.waited);
        let mut sharers = self.sleeps.len() as u64;
        for sleep in &mut self.sleeps {
            let share = (left / sharers).min(sleep.nanos - sleep.waited);
            sleep.waited += share;
            left -= share;
            sharers -= 1;
        }
        let explained = explained + left.saturating_sub(MAX_CARRIED_NANOS);
        self.explained = Some(explained.min(run_delay + MAX_CARRIED_NANOS));
    }
}
