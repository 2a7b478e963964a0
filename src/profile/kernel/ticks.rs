//! Accounts for the running time that gave no sample, so that the samples add up to all of it.
//!
//! The kernel keeps a timer for each thread and CPU, which runs only while the thread does. The records
//! of switches let us run a copy of each timer. Where ours ticks and no sample comes, the thread was in
//! the kernel, which an ordinary user may not sample. And each timer starts from zero, so the time of a
//! short thread is left on it at the end. Both become samples of their own.

use crate::encoding::marks;
use crate::os::perf::{Happened, Record};
use crate::vocabulary::hash::{KeyMap, KeySet};

/// A tick that was due this shortly before a switch may still come after it.
const LATENESS_NANOS: i64 = 10_000;
/// Between two related threads, the kernel hands the timer on, and it runs through the switch.
const LONGEST_SWITCH_NANOS: u64 = 50_000;

/// A thread on a CPU at some time.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
}

impl Moment {
    pub fn of(record: &Record) -> Self {
        Self { time: record.time, pid: record.pid, tid: record.tid, cpu: record.cpu }
    }
}

struct Timer {
    /// The running time that is left until its next tick.
    nanos_to_tick: i64,
    is_throttled: bool,
    /// The middle of the last stretch of time in which it ran.
    last_run: Moment,
}

/// A timer that is running.
struct Run {
    timer: Timer,
    /// Its thread, and up to when we have advanced it.
    until: Moment,
    /// False if the thread may have left the CPU without our knowing.
    is_certain: bool,
}

pub struct Ticks {
    period: i64,
    /// Whether ticks in the kernel give samples, so that a missing one has another cause.
    pub samples_kernel: bool,
    /// The ticks without a sample, each with the name of its made-up frame.
    pub missed: Vec<(Moment, &'static str)>,
    /// By CPU.
    running: KeyMap<Run>,
    last_switch_out: KeyMap<(Moment, u64)>,
    /// By the id of the event's copy.
    stopped: KeyMap<Timer>,
    /// The threads whose timers are yet to be removed.
    exited: KeySet,
    /// Time that was left on removed timers, and is less than a period.
    leftover: i64,
}

impl Ticks {
    pub fn new(period_nanos: u64) -> Self {
        Self {
            period: period_nanos as i64,
            samples_kernel: false,
            missed: Vec::new(),
            running: KeyMap::default(),
            last_switch_out: KeyMap::default(),
            stopped: KeyMap::default(),
            exited: KeySet::default(),
            leftover: 0,
        }
    }

    fn new_timer(&self, now: Moment) -> Timer {
        Timer { nanos_to_tick: self.period, is_throttled: false, last_run: now }
    }

    /// For a thread that seemed to be running when its event was opened.
    pub fn guess_running(&mut self, now: Moment) {
        let run = Run { timer: self.new_timer(now), until: now, is_certain: false };
        self.running.entry(now.cpu.into()).or_insert(run);
    }

    pub fn follow(&mut self, record: &Record) {
        let (now, cpu) = (Moment::of(record), u64::from(record.cpu));
        let goes_on = !matches!(record.what, Happened::SwitchedIn | Happened::Lost(_));
        let known = self.running.remove(&cpu).filter(|run| goes_on && run.until.tid == now.tid);
        let mut run = known.unwrap_or_else(|| self.start_run(now, record.copy));
        run.is_certain = true;
        match record.what {
            Happened::Sampled { .. } => {
                self.advance(&mut run, now.time, self.period / 2);
                run.timer.nanos_to_tick = self.period;
            }
            Happened::Throttled(is_throttled) => {
                self.advance(&mut run, now.time, self.period / 2);
                run.timer.is_throttled = is_throttled;
            }
            Happened::SwitchedOut { .. } | Happened::Exited => {
                self.advance(&mut run, now.time, LATENESS_NANOS);
                self.stopped.insert(record.copy, run.timer);
                self.last_switch_out.insert(cpu, (now, record.copy));
                return;
            }
            Happened::RingWasFull => run.is_certain = false,
            _ => {}
        }
        self.running.insert(cpu, run);
    }

    fn start_run(&mut self, now: Moment, copy: u64) -> Run {
        let mut timer = self.stopped.remove(&copy).unwrap_or_else(|| self.new_timer(now));
        if let Some(&(out, last_copy)) = self.last_switch_out.get(&now.cpu.into())
            && last_copy == copy
            && out.tid != now.tid
            && let Some(gap @ ..LONGEST_SWITCH_NANOS) = now.time.checked_sub(out.time)
        {
            timer.nanos_to_tick -= gap as i64;
        }
        Run { timer, until: now, is_certain: true }
    }

    /// Runs the timer up to `time`. A tick counts as missed once it is more than `patience` overdue.
    fn advance(&mut self, Run { timer, until, .. }: &mut Run, time: u64, patience: i64) {
        let nanos = time.saturating_sub(until.time) as i64;
        let is_kernel = !self.samples_kernel && !timer.is_throttled;
        let name = if is_kernel { marks::KERNEL } else { marks::NOT_SAMPLED };
        while timer.nanos_to_tick + patience < nanos {
            let time = until.time + timer.nanos_to_tick.max(0) as u64;
            self.missed.push((Moment { time, ..*until }, name));
            timer.nanos_to_tick += self.period;
        }
        timer.nanos_to_tick -= nanos;
        timer.last_run = Moment { time: until.time + nanos as u64 / 2, ..*until };
        until.time += nanos as u64;
    }

    pub fn thread_exited(&mut self, tid: u32) {
        self.exited.insert(tid.into());
    }

    /// Comes after each batch of records. After the last, all timers are removed.
    pub fn catch_up(&mut self, now: u64, is_last: bool) {
        let mut running = std::mem::take(&mut self.running);
        for run in running.values_mut().filter(|run| run.is_certain) {
            self.advance(run, now, self.period / 2);
        }
        self.running = running;

        // This goes through all timers, so among many it waits until it is worth that.
        if !is_last && self.exited.len() * 256 <= self.stopped.len() {
            return;
        }
        let exited = std::mem::take(&mut self.exited);
        let has_ended =
            |_: &u64, timer: &mut Timer| is_last || exited.contains(&timer.last_run.tid.into());
        for (_, timer) in self.stopped.extract_if(has_ended) {
            self.leftover += self.period - timer.nanos_to_tick;
            while self.leftover >= self.period {
                self.missed.push((timer.last_run, marks::NOT_SAMPLED));
                self.leftover -= self.period;
            }
        }
    }
}
