//! Takes the bundles of one machine apart, and keeps the events that we read.

use super::happening::Happening;
use crate::encoding::schema::field::{
    compact_sched, ftrace_event, ftrace_event_bundle, print_ftrace_event,
    sched_switch_ftrace_event, sched_waking_ftrace_event, task_newtask_ftrace_event,
};
use crate::encoding::wire::take_varint;
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload::*, each_field, find_bytes, find_varint, text};
use crate::read::decode::translation::{SortKey, Sorter};
use crate::read::warning::Skips;
use crate::vocabulary::hash::{KeyMap, KeySet};

#[derive(Default)]
pub struct Bundles {
    pub happenings: Sorter,
    /// Before this time some CPU's events are missing, as when a ring has wrapped.
    pub complete_from: u64,
    pub has_switches: bool,
    /// The threads that have written a marker.
    pub writers: KeySet,
    /// What the scheduler calls each thread.
    pub thread_names: KeyMap<String>,
    cpus: KeyMap<Cpu>,
    count: u64,
}

#[derive(Clone, Copy)]
struct Cpu {
    last_time: u64,
    /// Whether bundles may have been lost since its last one.
    follows_loss: bool,
}

/// The bundle that is being read.
struct Bundle {
    cpu: u32,
    /// What to add to its times to get those of the boot clock.
    offset: u64,
    first_time: Option<u64>,
    last_time: u64,
}

impl Bundles {
    /// Says that packets were lost, which may have been bundles of any CPU.
    pub fn note_loss(&mut self) {
        self.cpus.values_mut().for_each(|cpu| cpu.follows_loss = true);
    }

    pub fn add(&mut self, bytes: &[u8], skips: &mut Skips) -> Decoded<()> {
        use ftrace_event_bundle::*;
        let mut numbers = [None; PREVIOUS_BUNDLE_END_TIMESTAMP as usize + 1];
        each_field(bytes, |field, payload| {
            if let (Some(number), Varint(value)) = (numbers.get_mut(field as usize), payload) {
                *number = Some(value);
            }
            Ok(())
        })?;
        let number = |field: u32| numbers[field as usize];
        let offset = match (number(FTRACE_CLOCK), number(FTRACE_TIMESTAMP), number(BOOT_TIMESTAMP))
        {
            (None | Some(0), ..) => 0,
            (_, Some(own), Some(boot)) => boot.wrapping_sub(own),
            _ => {
                skips.count("bundles of kernel events on a clock that no snapshot gives");
                return Ok(());
            }
        };
        let cpu = number(CPU).unwrap_or(0) as u32;
        let mut bundle = Bundle { cpu, offset, first_time: None, last_time: 0 };
        each_field(bytes, |field, payload| match (field, payload) {
            (EVENT, Bytes(event)) => self.add_event(&mut bundle, event, skips),
            (COMPACT_SCHED, Bytes(lists)) => self.add_compact(&mut bundle, lists),
            _ => Ok(()),
        })?;

        let since = number(PREVIOUS_BUNDLE_END_TIMESTAMP).or(number(LAST_READ_EVENT_TIMESTAMP));
        let since = since.filter(|&time| time > 0).map(|time| time.wrapping_add(offset));
        let has_lost = number(LOST_EVENTS).is_some_and(|it| it != 0);
        self.follow_cpu(&bundle, since, has_lost);
        Ok(())
    }

    /// Notes what is missing between the CPU's last bundle and this one.
    fn follow_cpu(&mut self, bundle: &Bundle, since: Option<u64>, has_lost: bool) {
        let Some(cpu) = self.cpus.get_mut(&bundle.cpu.into()) else {
            let start = if has_lost { bundle.first_time.or(since) } else { since };
            self.complete_from = self.complete_from.max(start.unwrap_or(0));
            let last_time = bundle.last_time.max(self.complete_from);
            self.cpus.insert(bundle.cpu.into(), Cpu { last_time, follows_loss: false });
            return;
        };
        cpu.follows_loss |= has_lost;
        let Some(first_time) = bundle.first_time else { return };
        let before =
            std::mem::replace(cpu, Cpu { last_time: bundle.last_time, follows_loss: false });
        if before.follows_loss {
            // One mark stands behind the last event before the gap, and one ahead of the first after it.
            for (time, index) in [(before.last_time, u64::MAX), (first_time, 0)] {
                let key = SortKey { time, rank: 0, index };
                self.happenings.add(key, |out| Happening::Loss.write(bundle.cpu, out));
            }
        }
    }

    fn add_event(&mut self, bundle: &mut Bundle, event: &[u8], skips: &mut Skips) -> Decoded<()> {
        use ftrace_event::*;
        let (mut time, mut thread, mut happening) = (None, 0, None);
        let id = |body, field| find_varint(body, field).map(|id| id.unwrap_or(0) as u32);
        let mut line = None;
        each_field(event, |field, payload| {
            match (field, payload) {
                (TIMESTAMP, Varint(nanos)) => time = Some(nanos),
                (PID, Varint(id)) => thread = id as u32,
                (PRINT, Bytes(body)) => line = find_bytes(body, print_ftrace_event::BUF)?,
                (SCHED_SWITCH, Bytes(body)) => {
                    use sched_switch_ftrace_event::*;
                    let (previous, next) = (Some(id(body, PREV_PID)?), id(body, NEXT_PID)?);
                    let state = find_varint(body, PREV_STATE)?.unwrap_or(0);
                    self.name_thread(next, find_bytes(body, NEXT_COMM)?);
                    happening = Some(Happening::Switch { previous, state, next });
                }
                (SCHED_WAKING, Bytes(body)) => {
                    happening = Some(Happening::Waking(id(body, sched_waking_ftrace_event::PID)?));
                }
                (TASK_NEWTASK, Bytes(body)) => {
                    happening = Some(Happening::Waking(id(body, task_newtask_ftrace_event::PID)?));
                }
                _ => {}
            }
            Ok(())
        })?;
        match time.zip(happening.or(line.map(|line| Happening::Marker { thread, line }))) {
            Some((time, happening)) => self.keep(bundle, time, happening),
            None => skips.count("kernel events that are not markers or thread states"),
        }
        Ok(())
    }

    fn add_compact(&mut self, bundle: &mut Bundle, message: &[u8]) -> Decoded<()> {
        use compact_sched::*;
        let mut names = Vec::new();
        each_field(message, |field, payload| {
            if let (INTERN_TABLE, Bytes(name)) = (field, payload) {
                names.push(name);
            }
            Ok(())
        })?;
        let list = |field| {
            let mut packed = find_bytes(message, field)?.unwrap_or_default();
            Decoded::Ok(std::iter::from_fn(move || take_varint(&mut packed)))
        };
        let times = |field| {
            let add_step = |time: &mut u64, step| {
                *time = time.wrapping_add(step);
                Some(*time)
            };
            Decoded::Ok(list(field)?.scan(0, add_step))
        };
        let mut name_indexes = list(SWITCH_NEXT_COMM_INDEX)?;
        let switches = list(SWITCH_PREV_STATE)?.zip(list(SWITCH_NEXT_PID)?);
        for (time, (state, next)) in times(SWITCH_TIMESTAMP)?.zip(switches) {
            let name = name_indexes.next().and_then(|at| names.get(at as usize).copied());
            self.name_thread(next as u32, name);
            self.keep(bundle, time, Happening::Switch { previous: None, state, next: next as u32 });
        }
        for (time, thread) in times(WAKING_TIMESTAMP)?.zip(list(WAKING_PID)?) {
            self.keep(bundle, time, Happening::Waking(thread as u32));
        }
        Ok(())
    }

    fn name_thread(&mut self, thread: u32, name: Option<&[u8]>) {
        /// The kernel's limit.
        const MAX_NAME_BYTES: usize = 16;
        if let Some(name) = name {
            let known = self.thread_names.entry(thread.into()).or_default();
            known.clear();
            known.push_str(&text(&name[..name.len().min(MAX_NAME_BYTES)]));
        }
    }

    fn keep(&mut self, bundle: &mut Bundle, time: u64, happening: Happening<'_>) {
        let time = time.wrapping_add(bundle.offset);
        bundle.first_time = Some(bundle.first_time.map_or(time, |first| first.min(time)));
        bundle.last_time = bundle.last_time.max(time);
        match happening {
            Happening::Marker { thread, .. } => _ = self.writers.insert(thread.into()),
            Happening::Switch { .. } => self.has_switches = true,
            Happening::Waking(_) | Happening::Loss => {}
        }
        self.count += 1;
        let key = SortKey { time, rank: 0, index: self.count };
        self.happenings.add(key, |out| happening.write(bundle.cpu, out));
    }
}
