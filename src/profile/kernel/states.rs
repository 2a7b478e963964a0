//! Writes the threads' states, and says to which processes the threads belong and what all are called.

use super::threads::{Change, Process, Threads, Updates};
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
        writer.start_afresh(&Threads::default());
        writer
    }

    pub fn write_loss(&mut self, time: u64, cpu: u32, count: u64) {
        let loss =
            PerfSample { cpu: Some(cpu), kernel_records_lost: Some(count), ..Default::default() };
        self.out.write(time, trace_packet::PERF_SAMPLE, &loss.encode_to_vec());
    }

    /// `threads` are as they stand after these updates.
    pub fn write(&mut self, updates: Updates, threads: &Threads) {
        for Change { time, tid, cpu, state, .. } in updates.changes {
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
        // Names come after the states, which may have freed an id for its new owner.
        self.declare(
            updates.processes.iter().map(|(pid, process)| (*pid, process)),
            updates.thread_names.iter().map(|(pid, tid, name)| (*pid, *tid, &**name)),
        );
        if self.out.declared_bytes()
            > self.out.to.declaration_budget + 2 * self.first_declared_bytes
        {
            self.start_afresh(threads);
        }
    }

    fn start_afresh(&mut self, threads: &Threads) {
        self.out.start();
        if self.is_own_process {
            let data =
                Some(Data::TrackDescriptor(self.out.to.ids.describe(&Track::current_process())));
            self.out.declare(TracePacket { data, ..Default::default() });
        }
        let shown = threads.by_tid.iter().filter(|(_, thread)| !thread.is_ours);
        self.declare(
            threads.processes.iter().map(|(pid, process)| (*pid as u32, process)),
            shown.map(|(tid, thread)| (thread.pid, *tid as u32, &*thread.name)),
        );
        self.first_declared_bytes = self.out.declared_bytes();
    }

    /// Perfetto prefers the name that a thread's own track has.
    fn declare<'a>(
        &mut self,
        processes: impl Iterator<Item = (u32, &'a Process)>,
        threads: impl Iterator<Item = (u32, u32, &'a str)>,
    ) {
        let processes = processes.filter(|(_, it)| !it.command_line.is_empty());
        let describe_process = |(pid, process): (u32, &Process)| process_tree::Process {
            pid: Some(pid as i32),
            ppid: process.parent.map(|it| it as i32),
            cmdline: process.command_line.clone(),
        };
        let describe_thread = |(pid, tid, name): (u32, u32, &str)| process_tree::Thread {
            tid: Some(tid as i32),
            name: Some(name.to_owned()),
            tgid: Some(pid as i32),
        };
        let tree = ProcessTree {
            processes: processes.map(describe_process).collect(),
            threads: threads.map(describe_thread).collect(),
        };
        if tree != ProcessTree::default() {
            self.out
                .declare(TracePacket { data: Some(Data::ProcessTree(tree)), ..Default::default() });
        }
    }
}
