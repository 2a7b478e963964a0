//! Translates the kernel's events in a system trace into packets: atrace's slices, and thread states.
//!
//! The daemon writes each CPU's events in [bundles] of their own, and a thread moves between CPUs. So
//! each [happening] waits in a sorter until the whole trace has been read. Meanwhile the [directory]
//! gathers the tracks and names of the threads. In the end [atrace] turns the markers into track
//! events, and the [scheduler] finds the states of the threads that have slices.

mod atrace;
mod bundles;
mod directory;
mod happening;
mod scheduler;

use super::Decoded;
use super::fields::{find_varint, text};
use super::packet::Packet;
use super::tracks::{Descriptor, Form};
use super::translation::Emitter;
use crate::encoding::schema::field::{
    ftrace_stats, trace_packet, tracing_service_event, track_descriptor,
};
use crate::read::warning::Skips;
use atrace::{Atrace, Marker};
use bundles::Bundles;
use directory::Directory;
use happening::Happening;
use scheduler::Scheduler;
use std::collections::BTreeMap;
use std::io;
use tempfile::SpooledTempFile;

#[derive(Default)]
pub struct Ftrace {
    machines: BTreeMap<u32, Machine>,
    pub has_bundles: bool,
    pub skips: Skips,
}

#[derive(Default)]
struct Machine {
    bundles: Bundles,
    directory: Directory,
    /// When the session started. The kernel's buffers can hold events of an earlier one.
    started: Option<u64>,
    wants_earlier_events: bool,
    /// The sequence that has the bundles.
    sequence: Option<u32>,
}

impl Ftrace {
    /// Takes any packet that has no track event.
    #[inline(never)]
    pub fn follow(&mut self, packet: &mut Packet<'_>) -> Decoded<()> {
        let machine = self.machines.entry(packet.machine).or_default();
        if let Some(described) = packet.descriptor.filter(|it| it.form == Form::Track) {
            let uuid = find_varint(described.bytes, track_descriptor::UUID)?.unwrap_or(0);
            machine.directory.add_track(&Descriptor::parse(described)?, uuid);
        }
        if packet.follows_loss && machine.sequence == Some(packet.sequence) {
            machine.bundles.note_loss();
        }
        match packet.note {
            Some((trace_packet::FTRACE_EVENTS, bundle)) => {
                self.has_bundles = true;
                packet.unread = None;
                machine.sequence = Some(packet.sequence);
                machine.bundles.add(bundle, &mut self.skips)?;
            }
            Some((trace_packet::FTRACE_STATS, stats)) => {
                let preserves = find_varint(stats, ftrace_stats::PRESERVE_FTRACE_BUFFER)?;
                machine.wants_earlier_events |= preserves == Some(1);
            }
            Some((trace_packet::SERVICE_EVENT, event))
                if find_varint(event, tracing_service_event::TRACING_STARTED)?.is_some() =>
            {
                machine.started = machine.started.into_iter().chain(packet.timestamp).min();
            }
            Some((trace_packet::PROCESS_TREE, tree)) => machine.directory.add_process_tree(tree)?,
            _ => {}
        }
        Ok(())
    }

    /// The packets that the bundles so far come to.
    pub fn translate(&mut self) -> io::Result<SpooledTempFile> {
        let mut out = Emitter::new();
        for (id, machine) in std::mem::take(&mut self.machines) {
            out.machine = id;
            machine.translate(&mut out, &mut self.skips)?;
        }
        out.finish()
    }
}

impl Machine {
    fn translate(self, out: &mut Emitter, skips: &mut Skips) -> io::Result<()> {
        let Self { bundles, mut directory, started, wants_earlier_events, .. } = self;
        let Bundles { happenings, complete_from, has_switches, writers, thread_names, .. } =
            bundles;
        let start = complete_from.max(started.filter(|_| !wants_earlier_events).unwrap_or(0));
        directory.thread_names.extend(thread_names);
        let has_slices =
            |thread: u32| writers.contains(&thread.into()) || directory.has_track(thread);
        let (mut atrace, mut scheduler) = (Atrace::default(), Scheduler::default());
        out.start_sequence(false);
        happenings.each_in_order(|key, bytes| {
            let ((happening, cpu), time) = (Happening::read(bytes), key.time);
            if has_switches {
                for (thread, state) in scheduler.follow(cpu, happening) {
                    if has_slices(thread) {
                        out.state(time, thread, state)?;
                    }
                }
            }
            match happening {
                Happening::Marker { .. } if time < start => {
                    skips.count("markers from before all CPUs were traced");
                }
                Happening::Marker { thread, line } => match Marker::parse(&text(line)) {
                    Some(marker) => atrace.write(out, &directory, time, thread, marker)?,
                    None if line.starts_with(b"trace_event_clock_sync:") => {}
                    None => skips.count("markers that are not atrace's"),
                },
                Happening::Loss if time >= start => {
                    atrace = Atrace::default();
                    out.start_sequence(true);
                }
                _ => {}
            }
            Ok(())
        })
    }
}
