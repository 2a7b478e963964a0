//! What a machine with two CPUs cannot be made to do: keep 128 busy, or have the profiler panic.

use super::code::unwinder::Unwinder;
use super::kernel::feed::Batch;
use super::kernel::follower::Follower;
use super::kernel::queue::Work;
use super::kernel::watch::{FoundProcess, Target};
use super::profiler::Profiler;
use super::samples::SampleWriter;
use crate::encoding::TraceIds;
use crate::encoding::schema::{PerfSample, Trace, trace_packet::Data};
use crate::os::perf::{Happened, Record};
use crate::os::{self, procfs::Procfs, stack::StackCopy};
use crate::outputs::tally::Tally;
use crate::recording::extension::{Given, Occasion, Source};
use crate::recording::outbox::Destination;
use crate::vocabulary::profile::Profile;
use prost::Message;
use std::sync::Arc;
use std::time::Duration;

const CPUS: u32 = 128;
const PERIOD_NANOS: u64 = 1_000_000;

fn sequence() -> Destination {
    Destination {
        ids: TraceIds::new(0, None),
        index: 1,
        piece_bytes: 1 << 16,
        declaration_budget: 1 << 20,
    }
}

/// Feeds the records of busy CPUs, in batches of 10 ms. Each fourth tick falls in the kernel. Prints
/// the CPU time of the reader's stage, with the copying of the stacks, and of the writer's.
fn samples_of_busy_cpus(batches: u64, batches_per_write: u64) -> Vec<PerfSample> {
    let (procfs, pid, start) = (Procfs::new(), os::process_id(), os::boot_time());
    let mut stack = None;
    os::stack::at_this_call(&mut stack, |position, stack| {
        position
            .append_stack(&mut stack.insert(position.registers().with_bytes(Vec::new())).bytes)
            .unwrap()
    });
    let mut stack = stack.unwrap();
    stack.bytes.resize(stack.bytes.len().max(16 << 10), 0);
    let mut follower = Follower::new(sequence(), Target::Own, procfs, true, Some(PERIOD_NANOS));
    let regions = procfs.process(pid).unwrap().regions();
    let processes = vec![FoundProcess { time: start, pid, parent: None, regions }];
    follower.follow(Batch { now: start, processes, ..Batch::default() }, false);

    let record = |tick: u64, cpu: u32| {
        let what = match tick {
            0 => Happened::SwitchedIn,
            _ if tick % 4 == 2 => return None,
            _ => Happened::Sampled {
                call_registers: [0; 4],
                is_in_kernel: false,
                stack: Some(StackCopy { bytes: stack.bytes.clone(), ..stack }),
            },
        };
        let (time, event) = (start + tick * PERIOD_NANOS, cpu.into());
        Some(Record { time, cpu, pid, tid: 10_000_000 + cpu, event, copy: event, what })
    };
    let (mut unwinder, mut writer) =
        (Unwinder::new(procfs), SampleWriter::new(sequence(), PERIOD_NANOS));
    let (mut reading_nanos, started) = (0, os::thread_cpu_time());
    for batch in 0..batches {
        let (ticks, before) = (10 * batch..10 * (batch + 1), os::thread_cpu_time());
        let records =
            ticks.clone().flat_map(|tick| (0..CPUS).filter_map(move |cpu| record(tick, cpu)));
        let now = start + (ticks.end - 1) * PERIOD_NANOS;
        follower.follow(Batch { now, records: records.collect(), ..Batch::default() }, false);
        reading_nanos += os::thread_cpu_time() - before;
        assert_eq!(follower.queue.lost, 0);
        if (batch + 1) % batches_per_write != 0 {
            continue;
        }
        for work in std::mem::take(&mut follower.queue).work {
            match work {
                Work::Code(pid, change) => unwinder.follow(pid, change),
                Work::Sample(sample) => writer.write(sample, &mut unwinder),
                Work::Wait(_) => unreachable!("no waits were asked for"),
            }
        }
    }
    let writing_nanos = os::thread_cpu_time() - started - reading_nanos;
    let [reading, writing] = [reading_nanos, writing_nanos].map(Duration::from_nanos);
    println!("{} ms of records took {reading:?} to read, and {writing:?} to write", 10 * batches);

    let mut pieces = Vec::new();
    writer.out.take(&mut pieces);
    let packets = pieces.into_iter().flat_map(|(_, bytes)| Trace::decode(&*bytes).unwrap().packet);
    let sample = |data| if let Some(Data::PerfSample(sample)) = data { Some(sample) } else { None };
    packets.filter_map(|packet| sample(packet.data)).collect()
}

#[test]
fn every_tick_of_128_busy_cpus_gives_a_whole_sample() {
    let samples = samples_of_busy_cpus(100, 2);
    assert_eq!(samples.len(), 999 * CPUS as usize);
    assert!(samples.iter().all(|sample| sample.unwind_error.is_none()));
}

#[test]
fn when_the_unwinder_falls_behind_stacks_are_cut_and_no_sample_is_lost() {
    let samples = samples_of_busy_cpus(10, 10);
    assert_eq!(samples.len(), 99 * CPUS as usize);
    assert!(samples.iter().any(|sample| sample.unwind_error.is_some()));
}

#[test]
fn a_panic_on_the_profilers_thread_is_reported_and_hangs_nothing() {
    let tally = Arc::<Tally>::default();
    let mut profiler =
        Profiler::start(Profile::new().process(), Target::Own, sequence, tally.clone()).unwrap();
    profiler.panic_in_writer();
    while tally.totals().warnings.is_empty() {
        profiler.give(Occasion::Awaited, &mut Given::default());
        std::thread::yield_now();
    }
    profiler.give(Occasion::Last, &mut Given::default());
    drop(profiler);
    assert_eq!(tally.totals().warnings, ["the recording goes on without its profile: it panicked"]);
}

#[test]
fn a_wait_for_symbols_at_the_end_is_no_stall() {
    let tally = Arc::<Tally>::default();
    let profiler =
        Profiler::start(Profile::new().process(), Target::Own, sequence, tally.clone()).unwrap();
    let mut of_drain = profiler.twin();
    std::thread::scope(|threads| {
        profiler.with_busy_writer(|| {
            threads.spawn(|| of_drain.give(Occasion::Last, &mut Given::default()));
            let is_moving = |_| {
                std::thread::sleep(Duration::from_millis(10));
                tally.progress.last() >= os::boot_time()
            };
            assert!((0..2_000).any(is_moving));
        });
    });
    assert!(tally.progress.last() <= os::boot_time());
}
