//! The sampled stacks of a trace, and its heap profiles.
//!
//! The first whole pass gathers them, and any later one finds them complete from its start.

use super::heaps::Heaps;
use super::moments::{Moment, Moments};
use super::period::{self, Estimator};
use super::stacks::{StackId, Stacks};
use crate::encoding::schema::field::{perf_sample, trace_packet};
use crate::read::decode::Decoded;
use crate::read::decode::fields::find_varint;
use crate::read::decode::machines::scoped;
use crate::read::decode::packet::Packet;
use crate::vocabulary::hash::KeyMap;
use std::io;
use std::ops::Range;

/// The `nanos` of a moment whose sequence states no period.
const UNSTATED: u64 = 0;

#[derive(Default)]
pub struct Samples {
    pub stacks: Stacks,
    pub heaps: Heaps,
    /// Their subjects are the ids of stacks.
    pub moments: Moments,
    /// In nanoseconds, by the key of the sequence that states it.
    periods: KeyMap<u64>,
    estimator: Estimator,
    /// The period of the other sequences, once a whole pass has shown it.
    estimated_period: Option<u64>,
    /// Whether an answer has assumed the default period for them before that.
    has_assumed_period: bool,
}

impl Samples {
    fn is_complete(&self) -> bool {
        self.estimated_period.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.moments.threads().next().is_none()
    }

    /// Visits the samples of a thread in a range of time, each with the nanoseconds that it stands for.
    pub fn each(&mut self, thread: u64, times: Range<u64>, mut visit: impl FnMut(StackId, u64)) {
        self.moments.each(thread, times, |Moment { nanos, subject, .. }| {
            self.has_assumed_period |= nanos == UNSTATED && self.estimated_period.is_none();
            let nanos = match nanos {
                UNSTATED => self.estimated_period.unwrap_or(period::DEFAULT_NANOS),
                stated => stated,
            };
            visit(StackId(subject), nanos);
        });
    }

    /// Whether the trace says how much time a sample stands for, as those of the first releases do not.
    pub fn has_stated_period(&self) -> bool {
        !self.periods.is_empty()
    }

    /// Takes what a packet declares.
    #[inline(never)]
    pub(super) fn follow(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        if self.is_complete() || packet.revisit.is_some() {
            return Ok(());
        }
        if let Some(period) = packet.defaults.map(period::stated).transpose()?.flatten() {
            self.periods.insert(packet.sequence_key(), period);
        }
        self.stacks.follow(packet)
    }

    /// Takes any packet, with its time. Returns whether it is a sample.
    pub(super) fn take(&mut self, packet: &Packet<'_>, time: u64) -> Decoded<bool> {
        let body = match packet.profile {
            Some((trace_packet::PERF_SAMPLE, body)) => body,
            _ => return Ok(false),
        };
        let Some(tid) = find_varint(body, perf_sample::TID)? else { return Ok(false) };
        let Some(iid) = find_varint(body, perf_sample::CALLSTACK_IID)? else { return Ok(false) };
        if !self.is_complete() {
            let (sequence, thread) = (packet.sequence_key(), scoped(packet.machine, tid));
            let nanos = self.periods.get(&sequence).copied().unwrap_or(UNSTATED);
            if nanos == UNSTATED {
                self.estimator.add(thread, time);
            }
            let StackId(subject) = self.stacks.resolve(sequence, iid);
            self.moments.add(thread, Moment { time, nanos, subject });
        }
        Ok(true)
    }

    /// Takes a packet without a track event, with its time. Keeps its heap profile or its symbols.
    pub(super) fn take_other(&mut self, packet: &Packet<'_>, time: Option<u64>) -> Decoded<()> {
        if self.is_complete() {
            return Ok(());
        }
        if let Some((trace_packet::PROFILE_PACKET, body)) = packet.profile {
            self.heaps.add(packet, body, &mut self.stacks)?;
        }
        self.stacks.take_other(packet, time)
    }

    /// Before a pass: forgets what an earlier one gathered, unless that read the whole trace.
    pub(super) fn restart(&mut self) {
        if !self.is_complete() {
            *self = Self::default();
        }
    }

    /// After a whole pass. Returns whether all the answers during that pass were right.
    pub(super) fn complete(&mut self) -> io::Result<bool> {
        self.check()?;
        if self.is_complete() {
            return Ok(true);
        }
        let period = self.estimator.period();
        self.estimated_period = Some(period);
        self.stacks.forget_declarations();
        let has_assumed_wrongly = self.has_assumed_period && period != period::DEFAULT_NANOS;
        Ok(!self.moments.is_inexact && !has_assumed_wrongly)
    }

    /// Fails if an answer has lacked samples, because their temporary file failed.
    pub fn check(&mut self) -> io::Result<()> {
        let explain = |error: io::Error| {
            io::Error::new(error.kind(), format!("its samples need a temporary file: {error}"))
        };
        self.moments.error.take().map(explain).map_or(Ok(()), Err)
    }
}
