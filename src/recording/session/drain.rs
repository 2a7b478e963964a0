//! The work of a recording's own thread: taking chunks, and the sources' packets, to the output.
//!
//! The program's threads may be waiting for this one, so it must outlive whatever it calls. Every
//! call into the sink or a source catches panics.

use crate::buffer::chunk::ChunkWriter;
use crate::buffer::exchange::Delivery;
use crate::outputs::sink::Sink;
use crate::outputs::tally::Tally;
use crate::recording::channel::{Channel, Request};
use crate::recording::extension::{Given, Occasion, Source};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::totals::Totals;
use crate::{clock, os};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How often partly filled chunks are written out.
const TICK: Duration = Duration::from_millis(50);
/// While chunks fill quickly, the drain polls: waking it would cost the threads a system call each.
const POLL: Duration = Duration::from_micros(50);
const POLLS_BEFORE_LONG_PAUSE: u32 = 4;
/// After this many visits that found no full chunk, which take a second, spare chunks are freed.
const VISITS_BEFORE_TRIM: u32 = 24;

/// Holds the work between two visits. `None` once the output is being finished.
pub struct Drain(Mutex<Option<Work>>);

struct Work {
    output: GuardedSink,
    sources: Vec<Box<dyn Source>>,
    /// The times of the triggers that the sink has not heard of yet.
    triggers: Vec<u64>,
}

impl Drain {
    pub fn new(sink: Box<dyn Sink>, sources: Vec<Box<dyn Source>>, tally: Arc<Tally>) -> Self {
        tally.progress.note();
        let output = GuardedSink { sink, failure: None, tally };
        Self(Mutex::new(Some(Work { output, sources, triggers: Vec::new() })))
    }

    /// Returns once the channel's exchange is closed and the output is finished. That is `None` if
    /// another thread has done it.
    pub fn run(&self, channel: &Channel) -> Option<Result<Totals>> {
        let (mut next_tick, mut empty_visits) = (Instant::now(), POLLS_BEFORE_LONG_PAUSE);
        loop {
            let now = Instant::now();
            let is_tick = now >= next_tick;
            if is_tick {
                next_tick = now + TICK;
                clock::plan_ahead();
            }
            let mut work = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            match work.as_mut()?.visit(channel, is_tick) {
                Visit::Last => return Some(work.take()?.finish(channel)),
                Visit::FoundWork => empty_visits = 0,
                Visit::FoundNone => empty_visits = empty_visits.saturating_add(1),
            }
            drop(work);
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
    pub fn finish_alone(&self, channel: &Channel) -> Option<Result<Totals>> {
        let mut work = self.0.try_lock().ok().filter(|_| !channel.exchange.is_locked())?.take()?;
        channel.exchange.close();
        work.visit(channel, true);
        Some(work.finish(channel))
    }
}

enum Visit {
    /// Full chunks, or a trigger. More may follow soon.
    FoundWork,
    FoundNone,
    Last,
}

impl Work {
    /// Writes what is waiting, and answers the requests.
    fn visit(&mut self, channel: &Channel, is_tick: bool) -> Visit {
        let now = os::boot_time();
        // These came before this visit, so every event that led up to them is in its batch.
        let mut triggers = std::mem::take(&mut self.triggers);
        let takes_all = is_tick || !triggers.is_empty() || self.output.awaits_flush();
        let mut batch = channel.exchange.collect(takes_all);
        let occasion = match (batch.is_last, batch.requests.is_empty()) {
            (true, _) => Occasion::Last,
            (false, false) => Occasion::Awaited,
            (false, true) => Occasion::Routine,
        };

        self.ask_sources(channel, occasion, true);
        channel.exchange.deliver(&mut batch, |sequence, delivery| {
            self.output.write(|sink| match delivery {
                Delivery::Packets(packets) => sink.write(sequence, packets),
                Delivery::Left => {
                    sink.sequence_ended(sequence);
                    Ok(())
                }
            })
        });
        self.ask_sources(channel, occasion, false);

        if occasion != Occasion::Routine {
            // The caller may have set one off just before it asked.
            triggers.append(&mut self.triggers);
        }
        if takes_all || occasion != Occasion::Routine {
            let now = triggers.iter().copied().fold(now, u64::max);
            self.output.write(|sink| sink.flush().map(|()| sink.caught_up(now, &triggers)));
        }
        channel.last_visit.store(clock::now(), Relaxed);
        batch.requests.into_iter().for_each(|request| self.output.answer(request));
        match occasion {
            Occasion::Last => Visit::Last,
            _ if batch.has_full_chunks || !self.triggers.is_empty() => Visit::FoundWork,
            _ => Visit::FoundNone,
        }
    }

    /// Asks either the sources that go ahead of the threads' chunks, or the others.
    fn ask_sources(&mut self, channel: &Channel, occasion: Occasion, first: bool) {
        let mut given = Given::default();
        let panics = |source: &mut Box<dyn Source>| {
            source.goes_first() == first
                && catch_panic(|| source.give(occasion, &mut given)).is_err()
        };
        for source in self.sources.extract_if(.., panics) {
            channel
                .tally
                .warn(format!("the recording goes on without {}: it panicked", source.name()));
            let _ = catch_panic(|| drop(source));
        }
        self.triggers.append(&mut given.triggers);
        for (sequence, packets) in given.pieces.iter().filter(|(_, it)| !it.is_empty()) {
            self.output.write(|sink| match copy_to_output(channel, packets) {
                true => sink.write(*sequence, packets),
                // The flush gives the reason.
                false => sink.flush(),
            });
        }
    }

    fn finish(mut self, channel: &Channel) -> Result<Totals> {
        let finished = self.output.call(|sink| sink.finish());
        let dropped = catch_panic(|| drop(self.output));
        let _ = catch_panic(|| drop(self.sources));
        finished.and(dropped).map(|()| channel.tally.totals())
    }
}

/// If the output provides the memory that packets go in, this puts them there, as a thread would have.
/// Returns false if it has none left.
fn copy_to_output(channel: &Channel, packets: &[u8]) -> bool {
    let Some(source) = &channel.settings.source else { return true };
    let Some(chunk) = source.chunk(packets.len(), 0) else { return false };
    let mut writer = ChunkWriter::default();
    writer.switch_to(chunk);
    writer.spare()[..packets.len()].copy_from_slice(packets);
    writer.commit(packets.len());
    true
}

/// Once the sink has failed or panicked, chunks are discarded, so that the program carries on.
struct GuardedSink {
    sink: Box<dyn Sink>,
    failure: Option<Error>,
    tally: Arc<Tally>,
}

impl GuardedSink {
    fn call<T>(&mut self, work: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.copy());
        }
        catch_panic(|| work(&mut *self.sink))?
    }

    /// As [`call`](Self::call), for work whose error ends the output.
    fn write(&mut self, work: impl FnOnce(&mut dyn Sink) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = self.call(|sink| work(sink).map_err(Error::Io)).err();
        }
        self.tally.progress.note();
    }

    fn awaits_flush(&self) -> bool {
        self.failure.is_none() && self.sink.awaits_flush()
    }

    /// The asker may have stopped waiting.
    fn answer(&mut self, request: Request) {
        match request {
            Request::Flush(reply) => _ = reply.send(self.call(|_| Ok(()))),
            Request::Snapshot(reply) => {
                _ = reply.send(self.call(|sink| Ok(sink.snapshot())).unwrap_or(None))
            }
            Request::Panic(reply) => _ = reply.send(self.call(|sink| Ok(sink.panicked()))),
            Request::MayEnd(reply) => _ = reply.send(self.call(|sink| Ok(sink.may_end()))),
        }
    }
}

fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Error::Io(io::Error::other("the output's writer panicked")))
}
