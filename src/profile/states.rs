//! Follows the kernel's records of our threads: it writes their states, and passes their samples on.

use super::watch::{self, Found, News, Watch};
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum as State;
use crate::encoding::schema::{
    GenericKernelTaskStateEvent, PerfSample, ProcessTree, TracePacket, process_tree,
    trace_packet::Data,
};
use crate::os::perf::{Record, Ring, What};
use crate::os::{self, stack::StackCopy};
use crate::recording::outbox::{Destination, Outbox};
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::track::Track;
use prost::Message;
use std::time::Instant;

/// The UI calls any other priority real-time.
const ORDINARY_PRIORITY: i32 = 120;
/// Bounds the copies of stacks that wait to be unwound.
const MAX_WAITING_SAMPLES: usize = 512;

pub struct Sample {
    pub time: u64,
    pub tid: u32,
    pub cpu: u32,
    pub stack: StackCopy,
}

/// What the records held besides states.
#[derive(Default)]
pub struct Others {
    pub samples: Vec<Sample>,
    pub has_mapped_code: bool,
    pub lost: u64,
    pub refusal: Option<String>,
}

#[derive(Default)]
struct Thread {
    name: String,
    state: Option<State>,
    /// When it got that state.
    since: u64,
    /// Each CPU, and the event that we listen to there. A thread can have inherited one, and got another.
    events: Vec<(u32, u64)>,
}

pub struct States {
    pub out: Outbox,
    pub others: Others,
    watch: Watch,
    writes_states: bool,
    rings: Vec<(u32, Ring)>,
    /// Each with its CPU.
    records: Vec<(u32, Record)>,
    found: Vec<Found>,
    threads: KeyMap<Thread>,
    /// By CPU, the thread that was last said to run there.
    on_cpu: KeyMap<u32>,
    /// A bit for the id of each thread that has exited, in words of 64.
    exited: KeyMap<u64>,
    /// What the sequence had declared when it had started afresh.
    first_declared_bytes: usize,
}

impl States {
    pub fn new(to: Destination, watch: Watch, writes_states: bool) -> Self {
        let (others, rings, records, found, threads, on_cpu, exited) = Default::default();
        let mut states = Self {
            out: Outbox::new(to),
            others,
            watch,
            writes_states,
            rings,
            records,
            found,
            threads,
            on_cpu,
            exited,
            first_declared_bytes: 0,
        };
        states.start_afresh();
        states
    }

    /// Returns when all threads are watched, or else at the deadline.
    pub fn wait_for_threads(&mut self, deadline: Instant) {
        while let Ok(news) =
            self.watch.news.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            && !matches!(news, News::Done)
        {
            self.take(news);
            if Instant::now() >= deadline {
                return;
            }
        }
    }

    fn take(&mut self, news: News) {
        match news {
            News::Ring(cpu, ring) => self.rings.push((cpu, ring)),
            News::Found(found) => self.found.push(found),
            News::Refused(error) => {
                self.others.refusal = Some(format!("{error}; {}", watch::advice(&error)))
            }
            News::Done => {}
        }
    }

    pub fn poll(&mut self) {
        while let Ok(news) = self.watch.news.try_recv() {
            self.take(news);
        }
        // A thread's earlier records were all finished before a later one got its time. So none of
        // those up to this moment can be missing from a ring that we have read already.
        let now = os::boot_time();
        for (cpu, ring) in &mut self.rings {
            ring.read(|record| self.records.push((*cpu, record)));
        }
        self.records.sort_by_key(|(_, record)| record.time);
        let later = self.records.split_off(self.records.partition_point(|(_, it)| it.time <= now));
        let records = std::mem::replace(&mut self.records, later);

        // `/proc` does not tell running from waiting for a CPU, but the next switch does.
        let found = std::mem::take(&mut self.found).into_iter().map(|mut found| {
            let is_switch = |it: &&(u32, Record)| {
                it.1.tid == found.tid
                    && matches!(it.1.what, What::SwitchedIn | What::SwitchedOut { .. })
            };
            let state = match (!found.is_asleep).then(|| records.iter().find(is_switch)) {
                None => State::TaskStateInterruptibleSleep,
                Some(Some((_, Record { what: What::SwitchedIn, .. }))) => State::TaskStateRunnable,
                Some(switch_out) => {
                    found.cpu = switch_out.map_or(found.cpu, |it| it.0);
                    State::TaskStateRunning
                }
            };
            (found, state)
        });
        let mut found = found.collect::<Vec<_>>().into_iter().peekable();
        for (cpu, record) in records {
            while let Some((thread, state)) = found.next_if(|(it, _)| it.time <= record.time) {
                self.add_found(thread, state);
            }
            self.follow(cpu, record);
        }
        found.for_each(|(thread, state)| self.add_found(thread, state));
        if self.out.declared_bytes()
            > self.out.to.declaration_budget + 2 * self.first_declared_bytes
        {
            self.start_afresh();
        }
    }

    fn add_found(&mut self, Found { time, tid, name, cpu, .. }: Found, state: State) {
        if !self.has_exited(tid) {
            self.rename(tid, name);
            if self.threads[&tid.into()].state.is_none() {
                let must_wait =
                    state == State::TaskStateRunning && self.on_cpu.contains_key(&cpu.into());
                self.set_state(
                    time,
                    tid,
                    cpu,
                    if must_wait { State::TaskStateRunnable } else { state },
                );
            }
        }
    }

    fn follow(&mut self, cpu: u32, Record { time, tid, event, what }: Record) {
        match what {
            What::Lost(count) => {
                self.others.lost += count;
                let loss = PerfSample {
                    cpu: Some(cpu),
                    kernel_records_lost: Some(count),
                    ..Default::default()
                };
                self.out.write(time, trace_packet::PERF_SAMPLE, &loss.encode_to_vec());
            }
            What::MappedCode => self.others.has_mapped_code = true,
            What::Started { parent } if !self.threads.contains_key(&tid.into()) => {
                if self.has_exited(tid) {
                    self.flip_exited(tid);
                    self.write_state(time, tid, cpu, State::TaskStateDestroyed);
                }
                self.rename(
                    tid,
                    self.threads.get(&parent.into()).map(|it| it.name.clone()).unwrap_or_default(),
                );
                self.set_state(time, tid, cpu, State::TaskStateRunnable);
            }
            _ if self.has_exited(tid) => {}
            What::Started { .. } => {}
            What::Renamed(name) => self.rename(tid, name),
            What::Exited => {
                self.set_state(time, tid, cpu, State::TaskStateDead);
                self.threads.remove(&tid.into());
                self.flip_exited(tid);
            }
            _ if self.is_repeat(tid, cpu, event) => {}
            What::SwitchedIn => self.set_state(time, tid, cpu, State::TaskStateRunning),
            What::SwitchedOut { was_preempted: true } => {
                self.set_state(time, tid, cpu, State::TaskStateRunnable)
            }
            What::SwitchedOut { .. } => {
                self.set_state(time, tid, cpu, State::TaskStateInterruptibleSleep)
            }
            What::Sample(_) if self.others.samples.len() >= MAX_WAITING_SAMPLES => {
                self.others.lost += 1
            }
            What::Sample(stack) => self.others.samples.push(Sample { time, tid, cpu, stack }),
        }
    }

    fn is_repeat(&mut self, tid: u32, cpu: u32, event: u64) -> bool {
        let events = &mut self.threads.entry(tid.into()).or_default().events;
        let first = events.iter().find(|it| it.0 == cpu).map(|it| it.1);
        events.extend(first.is_none().then_some((cpu, event)));
        first.is_some_and(|first| first != event)
    }

    fn has_exited(&self, tid: u32) -> bool {
        self.exited.get(&(tid / 64).into()).is_some_and(|word| word & 1 << (tid % 64) != 0)
    }

    fn flip_exited(&mut self, tid: u32) {
        *self.exited.entry((tid / 64).into()).or_default() ^= 1 << (tid % 64);
    }

    fn set_state(&mut self, time: u64, tid: u32, cpu: u32, state: State) {
        // After a loss or a wrong guess, the thread or the CPU may seem to be running already. Perfetto
        // would take the first for an error, and leave a hole in the other thread's states for the second.
        if state == State::TaskStateRunning {
            let stale =
                self.on_cpu.iter().filter(|&(&at, &thread)| at == u64::from(cpu) || thread == tid);
            for (at, thread) in stale.map(|(&at, &thread)| (at as u32, thread)).collect::<Vec<_>>()
            {
                self.set_state(time, thread, at, State::TaskStateRunnable);
            }
            self.on_cpu.insert(cpu.into(), tid);
        } else {
            self.on_cpu.retain(|_, thread| *thread != tid);
        }
        // From v58 on, Perfetto takes two states of one thread at one time for an error.
        let thread = self.threads.entry(tid.into()).or_default();
        let time = time.max(thread.since + 1);
        (thread.state, thread.since) = (Some(state), time);
        self.write_state(time, tid, cpu, state);
    }

    fn write_state(&mut self, time: u64, tid: u32, cpu: u32, state: State) {
        if self.writes_states {
            let event = GenericKernelTaskStateEvent {
                cpu: Some(cpu as i32),
                tid: Some(tid.into()),
                state: Some(state.into()),
                prio: Some(ORDINARY_PRIORITY),
            };
            self.out.write(
                time,
                trace_packet::GENERIC_KERNEL_TASK_STATE_EVENT,
                &event.encode_to_vec(),
            );
        }
    }

    fn rename(&mut self, tid: u32, name: String) {
        declare_threads(&mut self.out, [(tid.into(), &*name)]);
        self.threads.entry(tid.into()).or_default().name = name;
    }

    fn start_afresh(&mut self) {
        self.out.start();
        let data = Some(Data::TrackDescriptor(self.out.to.ids.describe(&Track::current_process())));
        self.out.declare(TracePacket { data, ..Default::default() });
        declare_threads(&mut self.out, self.threads.iter().map(|(tid, it)| (*tid, &*it.name)));
        self.first_declared_bytes = self.out.declared_bytes();
    }
}

/// Perfetto prefers the name that a thread's own track has.
fn declare_threads<'a>(out: &mut Outbox, threads: impl IntoIterator<Item = (u64, &'a str)>) {
    let tgid = Some(os::process_id() as i32);
    let describe = |(tid, name): (u64, &str)| process_tree::Thread {
        tid: Some(tid as i32),
        name: Some(name.to_owned()),
        tgid,
    };
    let tree =
        ProcessTree { processes: Vec::new(), threads: threads.into_iter().map(describe).collect() };
    out.declare(TracePacket { data: Some(Data::ProcessTree(tree)), ..Default::default() });
}
