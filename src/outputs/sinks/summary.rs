//! Adds up the slices on their way to another sink, or to none.

use super::sink::Sink;
use super::snapshot::Snapshot;
use crate::encoding::schema::field::trace;
use crate::read::Summary;
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload, each_field};
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::Decoder;
use crate::read::summary::summarizer::Summarizer;
use crate::vocabulary::error::Result;
use crate::vocabulary::hash::KeyMap;
use std::io;

pub struct Summarizing {
    next: Box<dyn Sink>,
    /// One for each sequence, so that a thread's strings go when it does.
    decoders: KeyMap<Decoder>,
    summarizer: Summarizer,
}

impl Summarizing {
    pub fn new(next: Box<dyn Sink>) -> Self {
        Self { next, decoders: KeyMap::default(), summarizer: Summarizer::live() }
    }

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

    fn append(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.next.append(sequence, packets)?;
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

    fn panicked(&mut self) -> Result<()> {
        self.next.panicked()
    }

    fn finish(&mut self) -> Result<()> {
        self.next.finish()
    }

    fn summarize(&mut self) -> Option<Summary> {
        Some(std::mem::replace(&mut self.summarizer, Summarizer::live()).finish().0)
    }
}
