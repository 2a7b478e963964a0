//! Finds the callers that lie past the end of a sample's copy, as under a large buffer on the stack.
//!
//! They are read from the thread's real stack, some milliseconds after the sample. By then the thread
//! may be somewhere else. So the result counts only if the first return address follows a call of the
//! function where the copy ended, the rest leads to the root, and earlier readings for that thread and
//! function have given the same callers. Otherwise the stack stays cut.

use super::calls;
use super::frame::Frame;
use super::walk::{Code, Stop, Walk};
use crate::os::procfs::Procfs;
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use std::fs::File;
use std::os::unix::fs::FileExt;

/// The real stack says nothing about an older sample.
const MAX_AGE_NANOS: u64 = 100_000_000;
/// How many readings in a row must agree: at first, and once two have differed.
const READINGS_AT_FIRST: u32 = 3;
const READINGS_AFTER_CHANGE: u32 = 16;
const MAX_FUNCTIONS: usize = 4096;
const PAGE_BYTES: u64 = 4096;
/// Bounds the work and the memory of one round.
const MAX_PAGES: usize = 1024;

/// What the readings have said of one function's callers in one thread.
struct Agreement {
    callers: u64,
    readings_needed: u32,
    last_round: u64,
}

pub struct LiveStacks {
    procfs: Procfs,
    round: u64,
    /// The memory of the process that was read last in this round, with its pid.
    memory: Option<(u32, Option<File>)>,
    /// What was read in this round, by a hash of the pid and the address. An empty one is not mapped.
    pages: KeyMap<Vec<u8>>,
    agreements: KeyMap<Agreement>,
}

impl LiveStacks {
    pub fn new(procfs: Procfs) -> Self {
        Self {
            procfs,
            round: 0,
            memory: None,
            pages: KeyMap::default(),
            agreements: KeyMap::default(),
        }
    }

    /// All samples of a round see the same reading of a stack.
    pub fn end_round(&mut self) {
        self.round += 1;
        self.memory = None;
        self.pages.clear();
        if self.agreements.len() > MAX_FUNCTIONS {
            self.agreements.clear();
        }
    }

    /// Takes a walk to the root. Returns false if it cannot, and the walk then has the frames it had.
    pub fn complete(&mut self, pid: u32, tid: u32, walk: &mut Walk, code: &mut Code<'_>) -> bool {
        let known = walk.frames.len();
        let is_fresh = crate::os::boot_time() < code.time + MAX_AGE_NANOS;
        let function = walk.function_start().filter(|_| is_fresh);
        let is_trusted = function.is_some_and(|function| {
            self.read_callers(pid, function, walk, code).is_some()
                && self.agrees(hash::combine(tid.into(), function), &walk.frames[known - 1..])
        });
        if !is_trusted {
            walk.frames.truncate(known);
        }
        is_trusted
    }

    fn read_callers(
        &mut self,
        pid: u32,
        function: u64,
        walk: &mut Walk,
        code: &mut Code<'_>,
    ) -> Option<()> {
        self.memory.take_if(|(owner, _)| *owner != pid);
        let open = || (pid, self.procfs.process(pid).and_then(|it| it.memory().ok()));
        let memory = self.memory.get_or_insert_with(open).1.as_ref()?;
        let mut read = |address: u64| {
            let start = address - address % PAGE_BYTES;
            let has_room = self.pages.len() < MAX_PAGES;
            let page = self.pages.entry(hash::combine(pid.into(), start)).or_insert_with(|| {
                let mut page = vec![0; PAGE_BYTES as usize];
                let is_read = has_room && memory.read_exact_at(&mut page, start).is_ok();
                if is_read { page } else { Vec::new() }
            });
            Some(u64::from_ne_bytes(*page.get((address - start) as usize..)?.first_chunk()?))
        };
        walk.step(code, &mut read).ok()?;
        let is_caller = calls::callee(memory, walk.address()) == Some(function);
        (is_caller && walk.finish(code, &mut read) == Stop::Root).then_some(())
    }

    fn agrees(&mut self, key: u64, frames: &[Frame]) -> bool {
        // Each function counts once, so that a recursion is the same at any depth.
        let mut seen = KeySet::default();
        let functions = frames.iter().rev().filter_map(Frame::function);
        let functions = functions.map(|(module, address)| hash::combine(module, address));
        let callers = functions.filter(|it| seen.insert(*it)).fold(0, hash::combine);

        let round = self.round;
        let first =
            Agreement { callers, readings_needed: READINGS_AT_FIRST - 1, last_round: round };
        let agreement = self.agreements.entry(key).or_insert(first);
        if agreement.callers != callers {
            *agreement =
                Agreement { callers, readings_needed: READINGS_AFTER_CHANGE, last_round: round };
        } else if agreement.last_round != round {
            agreement.last_round = round;
            agreement.readings_needed = agreement.readings_needed.saturating_sub(1);
        }
        agreement.readings_needed == 0
    }
}
