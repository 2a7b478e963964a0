//! Where each track goes in a format that has only processes, threads and async ids.

use super::plan::Plan;
use super::record::{Args, Micros, Record, Records};
use crate::read::decode::tracks::{Role, Tracks};
use crate::read::event::TrackInfo;
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use crate::vocabulary::limits::MAX_READ_DEPTH;
use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

/// Above the pids and tids of Linux.
const FIRST_MADE_UP_ID: u32 = 1 << 30;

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

#[derive(Default)]
pub struct Rows {
    /// By the uuids of processes and threads. Processes that share a pid get different ones here.
    pids: KeyMap<u32>,
    tids: KeyMap<u64>,
    /// The counters whose process has another of the same name.
    ambiguous: KeySet,
}

impl Rows {
    pub fn new(plan: &Plan) -> Self {
        let (mut rows, tracks) = (Self::default(), &plan.tracks);
        rows.number_processes(tracks);

        // An arrow attaches only to a thread's slice, so any track that has one becomes a thread.
        let (mut taken, mut homeless) = (HashSet::new(), plan.tracks_with_flows.clone());
        let mut counters = KeyMap::default();
        for track in tracks.all() {
            match track.role {
                Role::Thread { tid, .. } if taken.insert((rows.pids[&track.uuid], tid)) => {
                    _ = rows.tids.insert(track.uuid, tid)
                }
                Role::Thread { .. } => _ = homeless.insert(track.uuid),
                Role::Counter { .. } => {
                    let name = track.name.as_deref().unwrap_or_default().as_bytes();
                    let key = hash::text(rows.pid_in(tracks, track.uuid).into(), name);
                    let namesake = counters.insert(key, track.uuid);
                    rows.ambiguous.extend(namesake.into_iter().flat_map(|it| [it, track.uuid]));
                }
                Role::Process { .. } | Role::Other => {}
            }
        }
        for (uuid, tid) in homeless.into_iter().zip(u64::from(FIRST_MADE_UP_ID)..) {
            rows.tids.entry(uuid).or_insert(tid);
        }
        rows
    }

    /// A thread belongs to its parent, or else to the last process before it that has its pid.
    fn number_processes(&mut self, tracks: &Tracks) {
        let (mut taken, mut made_up) = (HashSet::new(), FIRST_MADE_UP_ID..);
        let mut number = |pid| if taken.insert(pid) { pid } else { made_up.next().unwrap_or(pid) };
        // By machine and pid: the number, and whether a process's own track has claimed it.
        let mut latest = HashMap::new();
        for track in tracks.all() {
            let Some(pid) = track.pid() else { continue };
            let (given, is_claimed) =
                latest.entry((track.machine, pid)).or_insert_with(|| (number(pid), false));
            if track.tid().is_none() && std::mem::replace(is_claimed, true) {
                *given = number(pid);
            }
            let parent = track.tid().and(track.parent()).and_then(|it| self.pids.get(&it));
            self.pids.insert(track.uuid, *parent.unwrap_or(given));
        }
    }

    pub fn place(&self, track: &TrackInfo) -> Place {
        let chain = std::iter::successors(Some(track), |track| track.parent());
        self.place_in(self.pid(chain.map(TrackInfo::uuid)), track.uuid)
    }

    fn place_in(&self, pid: u32, uuid: u64) -> Place {
        self.tids.get(&uuid).map_or(Place::Async { pid, uuid }, |&tid| Place::Thread { pid, tid })
    }

    /// `None` if its name is enough to tell it from the others.
    pub fn counter_id(&self, track: &TrackInfo) -> Option<String> {
        self.ambiguous.contains(&track.uuid).then(|| format!("{:#x}", track.uuid))
    }

    pub fn write_names(&self, tracks: &Tracks, out: &mut Records<impl Write>) -> io::Result<()> {
        for track in tracks.all() {
            let Some(args) = track.name.as_deref().filter(|it| !it.is_empty()).map(Args::Name)
            else {
                continue;
            };
            if self.tids.contains_key(&track.uuid) {
                let thread = self.place_in(self.pid_in(tracks, track.uuid), track.uuid);
                out.write(&Record { name: "thread_name", args, ..thread.record("M", 0) })?;
            }
            if let Role::Process { .. } = track.role {
                let pid = self.pids[&track.uuid];
                let process = Place::Thread { pid, tid: pid.into() };
                out.write(&Record { name: "process_name", args, ..process.record("M", 0) })?;
            }
        }
        Ok(())
    }

    fn pid_in(&self, tracks: &Tracks, uuid: u64) -> u32 {
        self.pid(std::iter::successors(Some(uuid), |&uuid| tracks.get(uuid)?.parent()))
    }

    /// Takes a track and its ancestors. Zero if none of them is a process or thread.
    fn pid(&self, chain: impl Iterator<Item = u64>) -> u32 {
        let mut chain = chain.take(MAX_READ_DEPTH as usize);
        chain.find_map(|uuid| self.pids.get(&uuid).copied()).unwrap_or(0)
    }
}

/// The names from the outermost custom track down to this one, such as `GPU/Queue 0`.
pub fn path(track: &TrackInfo) -> Option<String> {
    let is_custom = |it: &&TrackInfo| {
        (it.pid, it.tid) == it.parent().map_or((None, None), |parent| (parent.pid, parent.tid))
    };
    let chain = std::iter::successors(Some(track), |track| track.parent()).take_while(is_custom);
    let mut names: Vec<_> = chain.map(TrackInfo::name).filter(|name| !name.is_empty()).collect();
    names.reverse();
    (!names.is_empty()).then(|| names.join("/"))
}
