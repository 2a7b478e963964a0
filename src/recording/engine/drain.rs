//! The thread that takes chunks to the output.

use super::local;
use super::session::Session;
use crate::buffer::exchange::Delivery;
use crate::os;
use crate::outputs::sinks::{Sink, Snapshot};
use crate::recording::Report;
use crate::vocabulary::error::{Error, Result};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc::Sender};
use std::time::{Duration, Instant};

/// How often partly filled chunks are written out.
const TICK: Duration = Duration::from_millis(50);
/// While chunks fill quickly, the drain polls: waking it would cost the threads a system call each.
const POLL: Duration = Duration::from_micros(50);
const POLLS_BEFORE_DOZING: u32 = 4;

pub enum Request {
    Flush(Sender<Result<()>>),
    Snapshot(Sender<Option<Snapshot>>),
    Panic(Sender<Result<()>>),
}

pub fn spawn(session: Arc<Session>, sink: Box<dyn Sink>) -> io::Result<()> {
    let work = move || {
        session.drain_thread.store(os::thread_id(), Relaxed);
        let mut output = Guarded { sink, failure: None };
        run(&session, &mut output);
        session.end(output.finish(&session));
    };
    std::thread::Builder::new().name("trackevent".into()).spawn(|| local::muted(work)).map(drop)
}

fn run(session: &Session, output: &mut Guarded) {
    let exchange = &session.channel.exchange;
    let (mut next_tick, mut empty_polls) = (Instant::now(), POLLS_BEFORE_DOZING);
    loop {
        let now = Instant::now();
        let is_tick = now >= next_tick;
        let mut batch = exchange.collect(is_tick);
        exchange.deliver(&mut batch, |sequence, delivery| match delivery {
            Delivery::Packets(packets) => output.write(|sink| sink.write(sequence, packets)),
            Delivery::Left => output.write(|sink| {
                sink.sequence_ended(sequence);
                Ok(())
            }),
        });
        if is_tick || batch.is_last || !batch.requests.is_empty() {
            output.write(|sink| sink.flush());
        }
        session.is_stalled.store(false, Relaxed);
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
        if batch.is_last {
            return;
        }

        if is_tick {
            next_tick = now + TICK;
        }
        empty_polls = if batch.has_full_chunks { 0 } else { empty_polls.saturating_add(1) };
        if empty_polls < POLLS_BEFORE_DOZING {
            exchange.pause(POLL, false);
        } else {
            exchange.pause(next_tick.saturating_duration_since(Instant::now()), true);
        }
    }
}

/// Once the sink has failed or panicked, chunks are discarded, so that the program carries on.
struct Guarded {
    sink: Box<dyn Sink>,
    failure: Option<Error>,
}

impl Guarded {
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

    fn finish(mut self, session: &Session) -> Result<Report> {
        let finished = self.call(|sink| sink.finish());
        #[cfg(feature = "read")]
        let summary = self.call(|sink| Ok(sink.summarize())).unwrap_or(None).map(Arc::new);
        finished.and(catch_panic(|| drop(self.sink)))?;
        let report = session.counts();
        #[cfg(feature = "read")]
        let report = Report { summary, ..report };
        Ok(report)
    }
}

fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Error::Io(io::Error::other("the output's writer panicked")))
}
