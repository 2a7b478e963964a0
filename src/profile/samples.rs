//! Unwinds the sampled stacks, and writes them.

use super::code::frame::Frame;
use super::code::unwinder::Unwinder;
use super::kernel::queue::Sample;
use super::stack_table::StackTable;
use crate::encoding::marks;
use crate::encoding::schema::PerfSample;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::profiling::{CpuMode, StackUnwindError};
use crate::recording::outbox::{Destination, Outbox};
use prost::Message;

pub struct SampleWriter {
    pub out: Outbox,
    period_nanos: u64,
    /// `None` until the sequence has started.
    table: Option<StackTable>,
}

impl SampleWriter {
    pub fn new(to: Destination, period_nanos: u64) -> Self {
        Self { out: Outbox::new(to), period_nanos, table: None }
    }

    pub fn write(&mut self, Sample { at, innermost, stack }: Sample, unwinder: &mut Unwinder) {
        let mut frames = match &stack {
            // The queue has dropped the bytes because we are behind, so this is no time for extra work.
            Some(stack) if stack.bytes.is_empty() => unwinder.unwind(at.pid, at.time, stack),
            Some(stack) => unwinder.unwind_sample(at.pid, at.tid, at.time, stack),
            None => Vec::new(),
        };
        frames.splice(..0, innermost.map(Frame::MadeUp));
        if frames.is_empty() {
            frames.push(Frame::MadeUp(marks::STACK_CUT));
        }
        let is_cut = matches!(frames.last(), Some(Frame::MadeUp(marks::STACK_CUT)));
        let mode = match innermost {
            None => CpuMode::ModeUser,
            Some(marks::KERNEL) => CpuMode::ModeKernel,
            Some(_) => CpuMode::ModeUnknown,
        };

        let out = &mut self.out;
        self.table.take_if(|_| out.declared_bytes() > out.to.declaration_budget);
        let table = self.table.get_or_insert_with(|| {
            out.start_sampling(self.period_nanos);
            StackTable::default()
        });
        let packet = PerfSample {
            cpu: Some(at.cpu),
            pid: Some(out.to.ids.shown_id(at.pid, at.pid)),
            tid: Some(out.to.ids.shown_id(at.pid, at.tid)),
            callstack_iid: Some(table.id(&frames, out)),
            cpu_mode: Some(mode.into()),
            unwind_error: is_cut.then_some(StackUnwindError::UnwindErrorUnknown.into()),
            kernel_records_lost: None,
        };
        out.write(at.time, trace_packet::PERF_SAMPLE, &packet.encode_to_vec());
    }
}
