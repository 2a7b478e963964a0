//! The watched threads and processes that are alive, and what each thread is doing.

use super::watch::is_ours;
use crate::vocabulary::hash::KeyMap;

pub use crate::encoding::schema::generic_kernel_task_state_event::TaskStateEnum as State;

pub const RUNNING: State = State::TaskStateRunning;
pub const RUNNABLE: State = State::TaskStateRunnable;
pub const ASLEEP: State = State::TaskStateInterruptibleSleep;
pub const DEAD: State = State::TaskStateDead;

/// A thread is in this state from this time on.
#[derive(Clone, Copy)]
pub struct Change {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub state: State,
}

#[derive(Default)]
pub struct Thread {
    pub pid: u32,
    pub name: String,
    /// The latest. A thread seems asleep until it gets a CPU, since the kernel reports no wake-ups.
    pub last: Option<Change>,
    /// Whether it is one of the library's own, of which nothing is written.
    pub is_ours: bool,
    /// A new thread gets its name when it first runs. Until then we write nothing, as it may be ours.
    is_yet_to_run: bool,
    /// Each CPU, and the event that we listen to there. A thread can have inherited one, and got another.
    events: Vec<(u32, u64)>,
}

#[derive(Clone, Default)]
pub struct Process {
    pub parent: Option<u32>,
    /// Empty for our own process, whose recording decides whether to give it.
    pub command_line: Vec<String>,
    thread_count: usize,
    has_lost_first_thread: bool,
}

/// A name, and a time at which it held.
pub struct Naming {
    pub time: u64,
    pub pid: u32,
    pub what: Named,
}

pub enum Named {
    Thread { tid: u32, name: String },
    Process(Process),
}

impl Naming {
    fn is_of_thread(&self, thread: u32) -> bool {
        matches!(self.what, Named::Thread { tid, .. } if tid == thread)
    }
}

/// What is to be written about the last batch of records.
#[derive(Default)]
pub struct Updates {
    pub changes: Vec<Change>,
    pub names: Vec<Naming>,
}

#[derive(Default)]
pub struct Threads {
    pub updates: Updates,
    pub by_tid: KeyMap<Thread>,
    pub processes: KeyMap<Process>,
    /// By CPU, the thread that was last said to run there.
    on_cpu: KeyMap<u32>,
    /// A bit for the id of each thread that has exited, in words of 64. Records can follow an exit.
    exited: KeyMap<u64>,
}

impl Threads {
    pub fn get(&self, tid: u32) -> Option<&Thread> {
        self.by_tid.get(&tid.into())
    }

    /// Adds the thread if it is new, as when its start was lost.
    fn entry(&mut self, pid: u32, tid: u32) -> &mut Thread {
        self.by_tid.entry(tid.into()).or_insert_with(|| {
            self.processes.entry(pid.into()).or_default().thread_count += 1;
            Thread { pid, ..Thread::default() }
        })
    }

    pub fn has_exited(&self, tid: u32) -> bool {
        self.exited.get(&(tid / 64).into()).is_some_and(|word| word & 1 << (tid % 64) != 0)
    }

    fn flip_exited(&mut self, tid: u32) {
        *self.exited.entry((tid / 64).into()).or_default() ^= 1 << (tid % 64);
    }

    pub fn is_busy(&self, cpu: u32) -> bool {
        self.on_cpu.contains_key(&cpu.into())
    }

    /// Whether another event reports the same as this one.
    pub fn is_repeat(&mut self, pid: u32, tid: u32, cpu: u32, event: u64) -> bool {
        let events = &mut self.entry(pid, tid).events;
        match events.binary_search_by_key(&cpu, |(cpu, _)| *cpu) {
            Ok(place) => events[place].1 != event,
            Err(place) => {
                events.insert(place, (cpu, event));
                false
            }
        }
    }

    /// Adds a thread that has just been made, and waits for a CPU.
    pub fn start(&mut self, change: Change, name: String) {
        if self.has_exited(change.tid) {
            self.flip_exited(change.tid);
            let time = change.time - 1;
            self.updates.changes.push(Change { time, state: State::TaskStateDestroyed, ..change });
        }
        let thread = self.entry(change.pid, change.tid);
        (thread.name, thread.last, thread.is_yet_to_run) = (name, Some(change), true);
    }

    /// Returns whether it was the last thread of its process.
    pub fn end(&mut self, change: Change) -> bool {
        let Change { time, pid, tid, .. } = change;
        let process = self.processes.entry(pid.into()).or_default();
        process.thread_count = process.thread_count.saturating_sub(1);
        let is_last = process.thread_count == 0;
        // Perfetto ends a process with its first thread, so that one seems to sleep until the others end.
        let is_held = tid == pid && !is_last;
        let ends_first_thread = is_last && tid != pid && process.has_lost_first_thread;
        process.has_lost_first_thread |= is_held;

        self.set_state(Change { state: if is_held { ASLEEP } else { DEAD }, ..change });
        if ends_first_thread {
            self.updates.changes.push(Change { time: time + 1, tid: pid, ..change });
        }
        self.by_tid.remove(&tid.into());
        self.flip_exited(tid);
        is_last && self.processes.remove(&pid.into()).is_some()
    }

    pub fn describe_process(
        &mut self,
        time: u64,
        pid: u32,
        parent: Option<u32>,
        command_line: Vec<String>,
    ) {
        let process = self.processes.entry(pid.into()).or_default();
        (process.parent, process.command_line) = (parent, command_line);
        self.updates.names.push(Naming { time, pid, what: Named::Process(process.clone()) });
    }

    pub fn rename(&mut self, time: u64, pid: u32, tid: u32, name: String) {
        let thread = self.entry(pid, tid);
        let (was_ours, last) = (thread.is_ours, thread.last.filter(|_| !thread.is_yet_to_run));
        thread.name.clone_from(&name);
        if !was_ours && !is_ours(pid, tid, &name) {
            self.updates.names.push(Naming { time, pid, what: Named::Thread { tid, name } });
            return;
        }
        // If an earlier batch had its start, the trace must not leave it running for ever.
        let is_written = !self.updates.names.iter().any(|it| it.is_of_thread(tid));
        if let Some(last) = last {
            self.set_state(Change { time, state: ASLEEP, ..last });
        }
        self.entry(pid, tid).is_ours = true;
        if !is_written {
            self.updates.changes.retain(|it| it.tid != tid);
            self.updates.names.retain(|it| !it.is_of_thread(tid));
        }
    }

    pub fn set_state(&mut self, mut change: Change) {
        let Change { pid, tid, cpu, .. } = change;
        let thread = self.entry(pid, tid);
        if thread.is_ours {
            return;
        }
        let last = thread.last;
        if std::mem::take(&mut thread.is_yet_to_run) {
            let what = Named::Thread { tid, name: thread.name.clone() };
            self.updates.names.push(Naming { time: change.time - 1, pid, what });
            self.updates.changes.extend(last);
        }
        // After a loss or a wrong guess, the thread or the CPU may seem to be running already. Perfetto
        // would take the first for an error, and leave a hole in the other thread's states for the second.
        if change.state == RUNNING {
            let other = self.on_cpu.get(&cpu.into()).copied().filter(|&it| it != tid);
            for stale in other.into_iter().chain([tid]) {
                let running =
                    self.get(stale).and_then(|it| it.last).filter(|it| it.state == RUNNING);
                running.inspect(|it| {
                    self.set_state(Change { time: change.time, state: RUNNABLE, ..*it })
                });
            }
            self.on_cpu.insert(cpu.into(), tid);
        } else if let Some(running) = last.filter(|it| it.state == RUNNING) {
            self.on_cpu.remove(&running.cpu.into());
        }
        // From v58 on, Perfetto takes two states of one thread at one time for an error.
        let thread = self.entry(pid, tid);
        change.time = change.time.max(thread.last.map_or(0, |it| it.time + 1));
        thread.last = Some(change);
        self.updates.changes.push(change);
    }
}
