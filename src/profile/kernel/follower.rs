//! Takes the kernel's records in order: it writes the threads' states, and queues their samples.

use super::feed::Batch;
use super::queue::{Queue, Sample};
use super::states::StateWriter;
use super::threads::{ASLEEP, Change, DEAD, RUNNABLE, RUNNING, State, Threads};
use super::ticks::{Moment, Ticks};
use super::wake_ups::WakeUps;
use super::watch::{FoundProcess, FoundThread, Target};
use crate::encoding::marks;
use crate::os;
use crate::os::perf::{Happened, Record};
use crate::os::procfs::Procfs;
use crate::profile::code::unwinder::CodeChange;
use crate::profile::waits::sleepers::Sleepers;
use crate::recording::outbox::{Destination, Outbox};

const MAX_COMMAND_LINE_BYTES: usize = 4 << 10;
/// While records are being lost, `/proc` is compared with what we know this often.
const RECOVERY_PAUSE_NANOS: u64 = 200_000_000;

pub struct Follower {
    pub threads: Threads,
    pub queue: Queue,
    /// `None` unless waits are wanted.
    pub sleepers: Option<Sleepers>,
    target: Target,
    procfs: Procfs,
    writer: StateWriter,
    /// `None` unless states are wanted.
    wake_ups: Option<WakeUps>,
    /// `None` unless stacks are wanted.
    ticks: Option<Ticks>,
    has_lost_records: bool,
    next_recovery: u64,
}

fn change(Moment { time, pid, tid, cpu }: Moment, state: State) -> Change {
    Change { time, pid, tid, cpu, state }
}

impl Follower {
    pub fn new(
        to: Destination,
        target: Target,
        procfs: Procfs,
        has_states: bool,
        period_nanos: Option<u64>,
    ) -> Self {
        Self {
            threads: Threads::default(),
            queue: Queue::default(),
            sleepers: None,
            target,
            procfs,
            writer: StateWriter::new(to, target == Target::Own),
            wake_ups: has_states.then(|| WakeUps::new(procfs)),
            ticks: period_nanos.map(Ticks::new),
            has_lost_records: false,
            next_recovery: 0,
        }
    }

    pub fn outbox(&mut self) -> &mut Outbox {
        &mut self.writer.out
    }

    /// `is_last` if the profile ends with this batch.
    pub fn follow(&mut self, batch: Batch, is_last: bool) {
        let Batch { now, records, processes, threads, samples_kernel } = batch;
        let batch_start = self.queue.work.len();
        if let Some(ticks) = &mut self.ticks {
            ticks.samples_kernel = samples_kernel;
        }
        let found: Vec<_> = threads.into_iter().map(|it| with_state(it, &records)).collect();
        let (mut found, mut processes) =
            (found.into_iter().peekable(), processes.into_iter().peekable());
        for record in records {
            // A listing also holds for a little while before its time, so it goes ahead of a sample.
            let is_sample = matches!(record.what, Happened::Sampled { .. });
            while let Some(process) = processes.next_if(|it| is_sample || it.time <= record.time) {
                self.add_process(process);
            }
            while let Some((thread, state)) = found.next_if(|(it, _)| it.time <= record.time) {
                self.add_thread(thread, state);
            }
            self.follow_record(record);
        }
        processes.for_each(|process| self.add_process(process));
        found.for_each(|(thread, state)| self.add_thread(thread, state));
        if self.has_lost_records && now >= self.next_recovery {
            self.recover(now);
        }

        if let Some(ticks) = &mut self.ticks {
            ticks.catch_up(now, is_last);
            for (at, name) in std::mem::take(&mut ticks.missed) {
                self.add_sample(Sample { at, innermost: Some(name), stack: None });
            }
        }
        let mut updates = std::mem::take(&mut self.threads.updates);
        match &mut self.wake_ups {
            Some(wake_ups) => {
                wake_ups.insert_into(&mut updates.changes, now);
                if is_last {
                    updates.changes.extend(wake_ups.still_waiting().filter(|it| it.time < now));
                }
            }
            None => updates.changes.clear(),
        }
        if let Some(sleepers) = &mut self.sleepers {
            sleepers.follow(&updates, &self.threads, now);
            if is_last {
                sleepers.end_all(now);
            }
            sleepers.hand_over(&mut self.queue, batch_start);
        }
        self.writer.write(updates, &self.threads, now);
    }

    fn add_process(&mut self, FoundProcess { time, pid, parent, regions }: FoundProcess) {
        if self.threads.has_exited(pid) && !self.threads.processes.contains_key(&pid.into()) {
            return;
        }
        let is_known =
            self.threads.processes.get(&pid.into()).is_some_and(|it| !it.command_line.is_empty());
        if self.target != Target::Own && !is_known {
            self.threads.describe_process(time, pid, parent, self.command_line(pid, None));
        }
        self.queue.add_change(pid, CodeChange::Listed { time, regions });
    }

    fn add_thread(&mut self, found: FoundThread, mut state: State) {
        let FoundThread { time, pid, tid, name, cpu, run_delay, .. } = found;
        if self.threads.has_exited(tid) {
            return;
        }
        self.threads.rename(time, pid, tid, name);
        self.open_account(tid, run_delay);
        if self.threads.get(tid).is_some_and(|it| it.last.is_none()) {
            let at = Moment { time, pid, tid, cpu };
            if state == RUNNING && self.threads.is_busy(cpu) {
                state = RUNNABLE;
            }
            self.threads.set_state(change(at, state));
            if let (RUNNING, Some(ticks)) = (state, &mut self.ticks) {
                ticks.guess_running(at);
            }
        }
    }

    fn open_account(&mut self, tid: u32, run_delay: Option<u64>) {
        if let Some(wake_ups) = &mut self.wake_ups {
            wake_ups.open_account(tid, run_delay);
        }
    }

    fn follow_record(&mut self, record: Record) {
        let at = Moment::of(&record);
        let Moment { time, pid, tid, cpu } = at;
        if let (Happened::Lost(_) | Happened::RingWasFull, Some(sleepers)) =
            (&record.what, &mut self.sleepers)
        {
            sleepers.note_loss(time);
        }
        match &record.what {
            Happened::Lost(count) => {
                (self.queue.lost, self.has_lost_records) = (self.queue.lost + count, true);
                self.writer.write_loss(time, cpu, *count);
            }
            Happened::Executed(_) if self.threads.has_exited(tid) => self.replace_leader(at),
            _ => {}
        }
        // The events that own the rings are on a thread of ours, and a pid is 0 outside our namespace.
        let is_watched = pid != 0 && (pid == os::process_id()) == (self.target == Target::Own);
        if !is_watched
            || self.threads.has_exited(tid)
            || self.threads.is_repeat(pid, tid, cpu, record.event)
        {
            return;
        }
        if let Some(ticks) = &mut self.ticks {
            ticks.follow(&record);
        }
        match record.what {
            Happened::SwitchedIn => self.threads.set_state(change(at, RUNNING)),
            Happened::SwitchedOut { was_preempted } => {
                self.threads.set_state(change(at, if was_preempted { RUNNABLE } else { ASLEEP }))
            }
            Happened::Sampled { is_in_kernel, stack, .. } => self.add_sample(Sample {
                at,
                innermost: is_in_kernel.then_some(marks::KERNEL),
                stack,
            }),
            Happened::Started { pid, tid } => self.start_thread(at, Moment { pid, tid, ..at }),
            Happened::Renamed { tid, name } => self.threads.rename(time, pid, tid, name),
            Happened::Executed(name) => self.execute(at, name),
            Happened::Exited => self.end_thread(at),
            Happened::MappedCode(region) => {
                self.queue.add_change(pid, CodeChange::Mapped { time, region })
            }
            Happened::Throttled(_) | Happened::Lost(_) | Happened::RingWasFull => {}
        }
    }

    fn add_sample(&mut self, sample: Sample) {
        if !self.threads.get(sample.at.tid).is_some_and(|it| it.is_ours) {
            self.queue.add_sample(sample);
        }
    }

    fn start_thread(&mut self, parent: Moment, child: Moment) {
        let is_fork = child.pid != parent.pid;
        if self.threads.get(child.tid).is_some() || (is_fork && self.target == Target::Own) {
            return;
        }
        let name = self.threads.get(parent.tid).map(|it| it.name.clone()).unwrap_or_default();
        self.threads.start(change(child, RUNNABLE), name);
        self.open_account(child.tid, Some(0));
        if is_fork {
            let process =
                self.threads.processes.get(&parent.pid.into()).cloned().unwrap_or_default();
            // Most go on to execute another program, so the arguments are not worth repeating.
            let name = process.command_line.into_iter().take(1).collect();
            self.threads.describe_process(child.time, child.pid, Some(parent.pid), name);
            self.queue.add_change(child.pid, CodeChange::ForkedFrom(parent.pid));
        }
    }

    fn end_thread(&mut self, at: Moment) {
        if let Some(ticks) = &mut self.ticks {
            ticks.thread_exited(at.tid);
        }
        if let (true, Some(wake_ups)) =
            (self.threads.get(at.tid).is_some_and(|it| it.is_ours), &mut self.wake_ups)
        {
            wake_ups.close_account(at.tid);
        }
        if self.threads.end(change(at, DEAD)) {
            self.queue.add_change(at.pid, CodeChange::Gone);
        }
    }

    fn execute(&mut self, at: Moment, name: String) {
        let mut parent = self.threads.processes.get(&at.pid.into()).and_then(|it| it.parent);
        // This is the first that we hear of a program that we have launched.
        if self.threads.get(at.tid).is_some_and(|it| it.last.is_none()) {
            parent = parent.or((self.target == Target::Launched).then(os::process_id));
            self.threads.set_state(change(at, RUNNING));
            self.open_account(at.tid, self.procfs.process(at.pid).and_then(|it| it.run_delay()));
        }
        self.threads.describe_process(
            at.time,
            at.pid,
            parent,
            self.command_line(at.pid, Some(&name)),
        );
        self.threads.rename(at.time, at.pid, at.tid, name);
        self.queue.add_change(at.pid, CodeChange::Gone);
    }

    /// A thread that executes a program takes over the id of its process's first, which has exited.
    fn replace_leader(&mut self, at: Moment) {
        let old =
            self.threads.by_tid.iter().find(|(_, it)| it.pid == at.pid).map(|(tid, _)| *tid as u32);
        self.threads.start(change(at, RUNNABLE), String::new());
        old.inspect(|&tid| self.end_thread(Moment { tid, ..at }));
        self.threads.set_state(change(at, RUNNING));
    }

    /// Only the name, if the process has gone or has been given another than this.
    fn command_line(&self, pid: u32, name: Option<&str>) -> Vec<String> {
        let process = self.procfs.process(pid);
        let mut words = process.as_ref().map(|it| it.command_line()).unwrap_or_default();
        let present_name = process.and_then(|it| it.stat()).map(|it| it.name);
        if words.is_empty() || name.is_some_and(|name| present_name.as_deref() != Some(name)) {
            return Vec::from_iter(name.map(str::to_owned).or(present_name));
        }
        let mut bytes = 0;
        let too_many = words.iter().position(|word| {
            bytes += word.len() + 1;
            bytes > MAX_COMMAND_LINE_BYTES
        });
        if let Some(count) = too_many {
            words.truncate(count);
            words.push(marks::TOO_LARGE.to_owned());
        }
        words
    }

    /// Makes up for the exits, names and mappings that lost records may have had.
    fn recover(&mut self, now: u64) {
        (self.has_lost_records, self.next_recovery) = (false, now + RECOVERY_PAUSE_NANOS);
        let threads = self.threads.by_tid.iter();
        let threads: Vec<_> =
            threads.map(|(tid, it)| (it.pid, *tid as u32, it.name.is_empty())).collect();
        for (pid, tid, lacks_name) in threads {
            match self.procfs.process(pid).and_then(|it| it.thread(tid)?.stat()) {
                Some(stat) if !stat.has_exited() => {
                    if lacks_name {
                        self.threads.rename(now, pid, tid, stat.name);
                    }
                }
                _ => self.end_thread(Moment { time: now, pid, tid, cpu: 0 }),
            }
        }
        for pid in Vec::from_iter(self.threads.processes.keys().map(|pid| *pid as u32)) {
            let regions = self.procfs.process(pid).map(|it| it.regions()).unwrap_or_default();
            self.add_process(FoundProcess { time: os::boot_time(), pid, parent: None, regions });
        }
    }
}

/// `/proc` does not tell running from waiting for a CPU, but the thread's next switch does.
fn with_state(mut thread: FoundThread, records: &[Record]) -> (FoundThread, State) {
    if thread.is_asleep {
        return (thread, ASLEEP);
    }
    let is_switch = |it: &&Record| {
        it.tid == thread.tid
            && matches!(it.what, Happened::SwitchedIn | Happened::SwitchedOut { .. })
    };
    match records.iter().find(is_switch) {
        Some(Record { what: Happened::SwitchedIn, .. }) => (thread, RUNNABLE),
        switch_out => {
            thread.cpu = switch_out.map_or(thread.cpu, |it| it.cpu);
            (thread, RUNNING)
        }
    }
}
