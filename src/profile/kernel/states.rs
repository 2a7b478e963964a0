//! Writes the threads' states, and says to which processes the threads belong and what all are called.

use super::threads::{Change, Named, Naming, Threads, Updates};
use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::{
    GenericKernelTaskStateEvent, PerfSample, ProcessTree, TracePacket, process_tree,
    trace_packet::Data,
};
use crate::recording::outbox::{Destination, Outbox};
use crate::vocabulary::track::Track;
use prost::Message;

/// The UI calls any other priority real-time.
const ORDINARY_PRIORITY: i32 = 120;

pub struct StateWriter {
    pub out: Outbox,
    is_own_process: bool,
    /// What the sequence had declared when it had started afresh.
    first_declared_bytes: usize,
}

impl StateWriter {
    pub fn new(to: Destination, is_own_process: bool) -> Self {
        let mut writer = Self { out: Outbox::new(to), is_own_process, first_declared_bytes: 0 };
        writer.start_afresh(&Threads::default(), 0);
        writer
    }

    pub fn write_loss(&mut self, time: u64, cpu: u32, count: u64) {
        let loss =
            PerfSample { cpu: Some(cpu), kernel_records_lost: Some(count), ..Default::default() };
        self.out.write(time, trace_packet::PERF_SAMPLE, &loss.encode_to_vec());
    }

    /// `threads` are as they stand `now`, after these updates.
    pub fn write(&mut self, updates: Updates, threads: &Threads, now: u64) {
        updates.names.into_iter().for_each(|naming| self.declare(naming));
        for Change { time, pid, tid, cpu, state } in updates.changes {
            let event = GenericKernelTaskStateEvent {
                cpu: Some(cpu as i32),
                tid: Some(self.out.to.ids.shown_id(pid, tid).into()),
                state: Some(state.into()),
                prio: Some(ORDINARY_PRIORITY),
            };
            self.out.write(
                time,
                trace_packet::GENERIC_KERNEL_TASK_STATE_EVENT,
                &event.encode_to_vec(),
            );
        }
        if self.out.declared_bytes()
            > self.out.to.declaration_budget + 2 * self.first_declared_bytes
        {
            self.start_afresh(threads, now);
        }
    }

    fn start_afresh(&mut self, threads: &Threads, time: u64) {
        self.out.start();
        if self.is_own_process {
            let data =
                Some(Data::TrackDescriptor(self.out.to.ids.describe(&Track::current_process())));
            self.out.declare(TracePacket { data, ..Default::default() });
        }
        for (&pid, process) in &threads.processes {
            self.declare(Naming { time, pid: pid as u32, what: Named::Process(process.clone()) });
        }
        for (&tid, thread) in threads.by_tid.iter().filter(|(_, thread)| !thread.is_ours) {
            let what = Named::Thread { tid: tid as u32, name: thread.name.clone() };
            self.declare(Naming { time, pid: thread.pid, what });
        }
        self.first_declared_bytes = self.out.declared_bytes();
    }

    /// Perfetto prefers the name that a thread's own track has.
    fn declare(&mut self, Naming { time, pid, what }: Naming) {
        let shown = |id| Some(self.out.to.ids.shown_id(pid, id) as i32);
        let (mut tree, pid) = (ProcessTree::default(), shown(pid));
        match what {
            Named::Thread { tid, name } => tree.threads.push(process_tree::Thread {
                tid: shown(tid),
                name: Some(name),
                tgid: pid,
            }),
            Named::Process(process) if process.command_line.is_empty() => return,
            Named::Process(process) => {
                let ppid = process.parent.map(|it| it as i32);
                tree.processes.push(process_tree::Process {
                    pid,
                    ppid,
                    cmdline: process.command_line,
                })
            }
        }
        // Without a time it could be sorted after the thread's end, and would then be about a new thread.
        self.out.declare(TracePacket {
            timestamp: Some(time),
            timestamp_clock_id: Some(TRACE_CLOCK),
            data: Some(Data::ProcessTree(tree)),
            ..Default::default()
        });
    }
}
