//! The work of a recording's own thread: taking chunks to the output.

use super::own_events::OwnEvents;
use super::profiling::Profiling;
use crate::buffer::exchange::Delivery;
use crate::outputs::sinks::Sink;
use crate::recording::channel::{Channel, Request};
use crate::recording::report::Report;
use crate::vocabulary::error::{Error, Result};
use crate::{clock, os};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How often partly filled chunks are written out.
const TICK: Duration = Duration::from_millis(50);
/// While chunks fill quickly, the drain polls: waking it would cost the threads a system call each.
const POLL: Duration = Duration::from_micros(50);
const POLLS_BEFORE_LONG_PAUSE: u32 = 4;
/// After this many visits that found no full chunk, which take a second, spare chunks are freed.
const VISITS_BEFORE_TRIM: u32 = 24;

/// Holds the output between two visits. `None` once it is being finished.
pub struct Drain(Mutex<Option<GuardedSink>>);

impl Drain {
    pub fn new(sink: Box<dyn Sink>, own: OwnEvents, profiling: Profiling) -> Self {
        Self(Mutex::new(Some(GuardedSink { sink, own, profiling, failure: None })))
    }

    /// Returns once the channel's exchange is closed and the output is finished. That is `None` if
    /// another thread has done it.
    pub fn run(&self, channel: &Channel) -> Option<Result<Report>> {
        let (mut next_tick, mut empty_visits) = (Instant::now(), POLLS_BEFORE_LONG_PAUSE);
        loop {
            let now = Instant::now();
            let is_tick = now >= next_tick;
            if is_tick {
                next_tick = now + TICK;
                clock::plan_ahead();
            }
            let mut output = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            match visit(channel, output.as_mut()?, is_tick) {
                Visit::Last => return Some(output.take()?.finish(channel)),
                Visit::FoundFullChunks => empty_visits = 0,
                Visit::FoundNone => empty_visits = empty_visits.saturating_add(1),
            }
            drop(output);
            if empty_visits == VISITS_BEFORE_TRIM {
                channel.exchange.trim();
            }
            if empty_visits < POLLS_BEFORE_LONG_PAUSE {
                channel.exchange.pause(POLL, false);
            } else {
                channel.exchange.pause(next_tick.saturating_duration_since(Instant::now()), true);
            }
        }
    }

    /// For when all other threads have been killed. Returns `None` if one of them held a lock, and
    /// so may have left its work half done.
    #[cfg(windows)]
    pub fn finish_alone(&self, channel: &Channel) -> Option<Result<Report>> {
        let mut output =
            self.0.try_lock().ok().filter(|_| !channel.exchange.is_locked())?.take()?;
        channel.exchange.close();
        visit(channel, &mut output, true);
        Some(output.finish(channel))
    }
}

enum Visit {
    FoundFullChunks,
    FoundNone,
    Last,
}

/// Writes what is waiting, and answers the requests.
fn visit(channel: &Channel, output: &mut GuardedSink, is_tick: bool) -> Visit {
    // All that came before a trigger is then in the batch.
    let (mut triggers, now) = (output.own.write_triggers(channel), os::boot_time());
    let takes_all =
        is_tick || !triggers.is_empty() || output.sink.awaits_flush() && output.failure.is_none();
    let mut batch = channel.exchange.collect(takes_all);
    let is_awaited = batch.is_last || !batch.requests.is_empty();
    if is_awaited {
        // The caller may have set one off just before it asked.
        triggers.extend(output.own.write_triggers(channel));
    }
    let now = triggers.iter().copied().fold(now, u64::max);
    for (sequence, packets) in output.profiling.take(is_awaited) {
        output.write(|sink| sink.append(sequence, &packets));
    }
    channel.exchange.deliver(&mut batch, |sequence, delivery| match delivery {
        Delivery::Packets(packets) => output.write(|sink| sink.write(sequence, packets)),
        Delivery::Left => output.write(|sink| {
            sink.sequence_ended(sequence);
            Ok(())
        }),
    });
    if batch.is_last {
        output.own.write_total_loss(channel);
    }
    if !output.own.packets.is_empty() {
        let (index, packets) = (output.own.index, std::mem::take(&mut output.own.packets));
        output.write(|sink| sink.append(index, &packets));
    }
    if takes_all || is_awaited {
        output.write(|sink| sink.flush().map(|()| sink.caught_up(now, &triggers)));
    }
    channel.last_visit.store(clock::now(), Relaxed);
    for request in batch.requests {
        // The asker may have stopped waiting.
        match request {
            Request::Flush(reply) => _ = reply.send(output.call(|_| Ok(()))),
            Request::Snapshot(reply) => {
                _ = reply.send(output.call(|sink| Ok(sink.snapshot())).unwrap_or(None))
            }
            Request::Panic(reply) => _ = reply.send(output.call(|sink| sink.panicked())),
        }
    }
    match (batch.is_last, batch.has_full_chunks) {
        (true, _) => Visit::Last,
        (false, true) => Visit::FoundFullChunks,
        (false, false) => Visit::FoundNone,
    }
}

/// Once the sink has failed or panicked, chunks are discarded, so that the program carries on.
struct GuardedSink {
    sink: Box<dyn Sink>,
    own: OwnEvents,
    profiling: Profiling,
    failure: Option<Error>,
}

impl GuardedSink {
    fn call<T>(&mut self, work: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.copy());
        }
        catch_panic(|| work(&mut *self.sink))?
    }

    fn write(&mut self, work: impl FnOnce(&mut dyn Sink) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = self.call(|sink| work(sink).map_err(Error::Io)).err();
        }
    }

    fn finish(mut self, channel: &Channel) -> Result<Report> {
        let finished = self.call(|sink| sink.finish());
        #[cfg(feature = "read")]
        let summary = self.call(|sink| Ok(sink.summarize())).unwrap_or(None).map(Into::into);
        finished.and(catch_panic(|| drop(self.sink)))?;
        let report = Report::of(&channel.tally);
        #[cfg(feature = "read")]
        let report = Report { summary, ..report };
        Ok(report)
    }
}

fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Error::Io(io::Error::other("the output's writer panicked")))
}
