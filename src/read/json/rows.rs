//! Where each track goes in a format that has only processes, threads and async ids.

use super::plan::Plan;
use super::record::{Args, Micros, Record, Records};
use crate::read::decode::tracks::Descriptor;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::limits::MAX_READ_DEPTH;
use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

/// Above the tids of Linux.
const FIRST_MADE_UP_TID: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub enum Place {
    Thread { pid: u32, tid: u64 },
    Async { pid: u32, uuid: u64 },
}

impl Place {
    pub fn record<'a>(self, ph: &'a str, time: u64) -> Record<'a> {
        let (pid, tid, id) = match self {
            Self::Thread { pid, tid } => (pid, tid, None),
            Self::Async { pid, uuid } => (pid, pid.into(), Some(format!("{uuid:#x}"))),
        };
        Record { ph, ts: Micros(time), pid, tid, id, ..Record::default() }
    }
}

pub struct Rows<'a> {
    plan: &'a Plan,
    /// In order of uuid.
    described: Vec<&'a Descriptor>,
    threads: KeyMap<u64>,
    counters_named: HashMap<(u32, &'a str), usize>,
}

impl<'a> Rows<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut described: Vec<_> = plan.tracks.all().collect();
        described.sort_by_key(|track| track.uuid);
        let (threads, counters_named) = Default::default();
        let mut rows = Self { plan, described: Vec::new(), threads, counters_named };

        // An arrow attaches only to a thread's slice, so any track that has one becomes a thread.
        let (mut taken, mut homeless) = (HashSet::new(), plan.tracks_with_flows.clone());
        for track in &described {
            match track.tid {
                Some(tid) if taken.insert((track.pid, tid)) => {
                    _ = rows.threads.insert(track.uuid, tid)
                }
                Some(_) => _ = homeless.insert(track.uuid),
                None if track.counter.is_some() => {
                    let key = (rows.pid(track.uuid), rows.name(track.uuid));
                    *rows.counters_named.entry(key).or_default() += 1;
                }
                None => {}
            }
        }
        for (uuid, tid) in homeless.into_iter().zip(FIRST_MADE_UP_TID..) {
            rows.threads.entry(uuid).or_insert(tid);
        }
        Self { described, ..rows }
    }

    pub fn place(&self, uuid: u64) -> Place {
        let pid = self.pid(uuid);
        self.threads
            .get(&uuid)
            .map_or(Place::Async { pid, uuid }, |&tid| Place::Thread { pid, tid })
    }

    /// A counter's name, and an id if its process has another of that name.
    pub fn counter(&self, uuid: u64) -> (&'a str, Option<String>) {
        let name = self.name(uuid);
        let is_ambiguous = self.counters_named.get(&(self.pid(uuid), name)) > Some(&1);
        (name, is_ambiguous.then(|| format!("{uuid:#x}")))
    }

    pub fn write_names(&self, out: &mut Records<impl Write>) -> io::Result<()> {
        for &&Descriptor { uuid, pid, tid, .. } in &self.described {
            let args = match self.name(uuid) {
                "" => continue,
                name => Args::Name(name),
            };
            if self.threads.contains_key(&uuid) {
                out.write(&Record {
                    name: "thread_name",
                    args,
                    ..self.place(uuid).record("M", 0)
                })?;
            }
            if let (Some(pid), None) = (pid, tid) {
                let process = Place::Thread { pid, tid: pid.into() };
                out.write(&Record { name: "process_name", args, ..process.record("M", 0) })?;
            }
        }
        Ok(())
    }

    fn name(&self, uuid: u64) -> &'a str {
        self.plan.tracks.get(uuid).and_then(|track| track.name.as_deref()).unwrap_or_default()
    }

    /// Zero for a track that belongs to no process.
    fn pid(&self, uuid: u64) -> u32 {
        let tracks = &self.plan.tracks;
        let chain = std::iter::successors(tracks.get(uuid), |track| tracks.get(track.parent?));
        chain.take(MAX_READ_DEPTH as usize).find_map(|track| track.pid).unwrap_or(0)
    }
}
