//! The waits of a trace: where a thread was blocked, and who woke it.
//!
//! They are slices in the trace, as `encoding::waits` describes. A pass takes their events out before
//! it pairs any, so no analysis sees them as slices. The first whole pass gathers them, and any later
//! one finds them complete from its start.

use super::moments::{Moment, Moments};
use super::stacks::{Numbered, StackId, Stacks};
use crate::encoding::{marks, waits};
use crate::read::decode::Decoded;
use crate::read::decode::machines::scoped;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Kind, RawEvent};
use crate::read::event::Data;
use crate::vocabulary::hash::KeyMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

/// One wait of one thread. If it has a waker, it ends at the wake.
#[derive(Clone)]
pub struct Wait {
    pub thread: u64,
    pub times: Range<u64>,
    pub cause: Arc<Cause>,
}

/// What many waits have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cause {
    /// One of [`waits::kind`].
    pub kind: Arc<str>,
    pub stack: WaitStack,
    pub waker: Option<Waker>,
    /// Otherwise the wait took at least its time.
    pub is_finished: bool,
}

/// Its innermost function is the call that blocked, such as `Mutex::lock`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum WaitStack {
    Declared(StackId),
    /// A wait that began before its file and ends after it has only the text of its stack.
    Text(Arc<str>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Waker {
    pub thread: u64,
    pub tid: u64,
    pub name: Arc<str>,
    /// `None` if it ended the wait by exiting.
    pub stack: Option<StackId>,
    pub is_certain: bool,
}

impl Wait {
    pub fn nanos(&self) -> u64 {
        self.times.end - self.times.start
    }

    /// The part of it in a range that it overlaps.
    pub fn cut_to(self, times: &Range<u64>) -> Self {
        Self { times: self.times.start.max(times.start)..self.times.end.min(times.end), ..self }
    }
}

impl WaitStack {
    /// The functions, the outermost first. Ask only after a whole pass.
    pub fn path(&self, stacks: &Stacks) -> Vec<Arc<str>> {
        match self {
            Self::Declared(id) => stacks.calls(*id).into_iter().map(|it| it.function).collect(),
            Self::Text(text) => {
                text.lines().chain([marks::STACK_CUT]).rev().map(Arc::from).collect()
            }
        }
    }
}

struct Begun {
    thread: u64,
    start: u64,
    cause: Cause,
}

#[derive(Default)]
pub struct Waits {
    /// Each stands at the start of its wait. Their subjects are the numbers of causes.
    moments: Moments,
    causes: Numbered<Arc<Cause>>,
    /// By track.
    begun: KeyMap<Begun>,
    earliest: Option<u64>,
    is_complete: bool,
}

impl Waits {
    pub fn is_empty(&self) -> bool {
        self.earliest.is_none()
    }

    /// When the first began.
    pub fn earliest(&self) -> Option<u64> {
        self.earliest
    }

    /// The threads that have waits.
    pub fn threads(&self) -> impl Iterator<Item = u64> {
        self.moments.threads()
    }

    /// The waits in a slice's `stretches()`: its thread's while it was open, or those of a task's polls.
    pub fn inside(&mut self, stretches: impl Iterator<Item = (u64, Range<u64>)>) -> Vec<Wait> {
        let mut found = Vec::new();
        for (thread, times) in stretches {
            self.each(thread, times.clone(), |wait| found.push(wait.cut_to(&times)));
        }
        found
    }

    /// Visits the waits of a thread that start in a range of time.
    pub fn each(&mut self, thread: u64, times: Range<u64>, mut visit: impl FnMut(Wait)) {
        self.moments.each(thread, times, |Moment { time, nanos, subject }| {
            let cause = self.causes.get(subject as usize).clone();
            visit(Wait { thread, times: time..time + nanos, cause });
        });
    }

    /// Takes an event that has the category of waits.
    #[inline(never)]
    pub(super) fn take(
        &mut self,
        event: &RawEvent<'_>,
        packet: &Packet<'_>,
        stacks: &mut Stacks,
    ) -> Decoded<()> {
        let thread = event.profile.and_then(|profile| profile.thread_of(event.track));
        let Some(thread) = thread.filter(|_| !self.is_complete && event.kind != Kind::Instant)
        else {
            return Ok(());
        };
        let annotations = event.annotations()?;
        let find = |key: &str| annotations.iter().find(|it| *it.0 == *key).map(|it| &it.1);
        let text = |key| match find(key) {
            Some(Data::Text(text)) => text.clone(),
            _ => Arc::default(),
        };
        let number = |key| match find(key) {
            Some(&Data::Uint(number)) => Some(number),
            _ => None,
        };
        let mut stack = |key| number(key).map(|iid| stacks.resolve(packet.sequence_key(), iid));
        let is_carried = find(marks::CARRIED).is_some();
        let own_stack = if is_carried { None } else { stack(waits::STACK_ID) };

        if event.kind == Kind::Begin {
            // Files that were joined as they are repeat the begin.
            if self.begun.get(&event.track).is_none_or(|begun| begun.start != event.time) {
                let stack =
                    own_stack.map_or(WaitStack::Text(text(waits::STACK)), WaitStack::Declared);
                let cause =
                    Cause { kind: text(waits::KIND), stack, waker: None, is_finished: false };
                self.begun.insert(event.track, Begun { thread, start: event.time, cause });
            }
        } else if let Some(mut begun) = self.begun.remove(&event.track) {
            begun.cause.stack = own_stack.map_or(begun.cause.stack, WaitStack::Declared);
            begun.cause.is_finished = find(waits::UNFINISHED).is_none();
            begun.cause.waker = number(waits::WAKER_TID).map(|tid| Waker {
                thread: scoped(packet.machine, tid),
                tid,
                name: text(waits::WAKER_NAME),
                stack: stack(waits::WAKER_STACK_ID),
                is_certain: find(waits::WAKER_UNCERTAIN).is_none(),
            });
            self.add(begun, event.time);
        }
        Ok(())
    }

    fn add(&mut self, Begun { thread, start, cause }: Begun, end: u64) {
        self.earliest = Some(self.earliest.map_or(start, |earliest| earliest.min(start)));
        let subject = self.causes.number(cause.into()) as u64;
        self.moments.add(thread, Moment { time: start, nanos: end.saturating_sub(start), subject });
    }

    pub(super) fn ask_for_another_pass(&mut self) {
        self.moments.is_inexact = true;
    }

    /// Before a pass: forgets what an earlier one gathered, unless that read the whole trace.
    pub(super) fn restart(&mut self) {
        if !self.is_complete {
            *self = Self::default();
        }
    }

    /// After a whole pass over a trace with this end. Returns whether all answers during it were right.
    pub(super) fn complete(&mut self, end: u64) -> io::Result<bool> {
        for begun in std::mem::take(&mut self.begun).into_values() {
            self.add(begun, end);
        }
        self.check()?;
        Ok(std::mem::replace(&mut self.is_complete, true) || !self.moments.is_inexact)
    }

    /// Fails if an answer has lacked waits, because their temporary file failed.
    pub fn check(&mut self) -> io::Result<()> {
        let explain = |error: io::Error| {
            io::Error::new(error.kind(), format!("its waits need a temporary file: {error}"))
        };
        self.moments.error.take().map(explain).map_or(Ok(()), Err)
    }
}
