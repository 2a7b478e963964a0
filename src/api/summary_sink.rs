//! Adds up the slices on their way to another sink, or to none.

use super::report::SummarySlot;
use crate::encoding::schema::field::trace;
use crate::outputs::sink::{OpenOutput, Sink};
use crate::outputs::snapshot::Snapshot;
use crate::outputs::tally::Tally;
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload, each_field};
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::Decoder;
use crate::read::summary::summarizer::Summarizer;
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::KeyMap;
use std::io;
use std::sync::Arc;

/// At the end the summary is left in `slot`. If there is a tally, it gets the table to print.
pub fn add_to(output: OpenOutput, slot: SummarySlot, printed_by: Option<Arc<Tally>>) -> OpenOutput {
    let sink = Summarizing {
        next: output.sink,
        decoders: KeyMap::default(),
        summarizer: Summarizer::live(),
        slot,
        printed_by,
    };
    OpenOutput { sink: Box::new(sink), ..output }
}

struct Summarizing {
    next: Box<dyn Sink>,
    /// One for each sequence, so that a thread's strings go when it does.
    decoders: KeyMap<Decoder>,
    summarizer: Summarizer,
    slot: SummarySlot,
    printed_by: Option<Arc<Tally>>,
}

impl Summarizing {
    fn add(&mut self, sequence: u64, packets: &[u8]) -> Decoded<()> {
        let decoder = self.decoders.entry(sequence).or_insert_with(Summarizer::decoder);
        each_field(packets, |field, payload| match (field, payload) {
            (trace::PACKET, Payload::Bytes(packet)) => {
                self.summarizer.add(decoder, &Packet::parse(packet)?)
            }
            _ => Ok(()),
        })
    }
}

impl Sink for Summarizing {
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.next.write(sequence, packets)?;
        self.add(sequence, packets).map_err(io::Error::other)
    }

    fn sequence_ended(&mut self, sequence: u64) {
        self.decoders.remove(&sequence);
        self.next.sequence_ended(sequence);
    }

    fn flush(&mut self) -> io::Result<()> {
        self.next.flush()
    }

    fn awaits_flush(&self) -> bool {
        self.next.awaits_flush()
    }

    fn caught_up(&mut self, time: u64, triggers: &[u64]) {
        self.next.caught_up(time, triggers);
    }

    fn snapshot(&mut self) -> Option<Snapshot> {
        self.next.snapshot()
    }

    fn panicked(&mut self) -> bool {
        self.next.panicked()
    }

    fn may_end(&mut self) -> bool {
        self.next.may_end()
    }

    fn finish(&mut self) -> Result<()> {
        self.next.finish()?;
        let summary = std::mem::replace(&mut self.summarizer, Summarizer::live()).finish();
        if let Some(tally) = &self.printed_by {
            tally.closing_text.get_or_init(|| summary.to_string());
        }
        self.slot.get_or_init(|| summary);
        Ok(())
    }
}
