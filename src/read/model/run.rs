//! Reads a stored trace for an analysis, and again if the first pass was misled by the file's order.

use super::analysis::{Analysis, Facts};
use super::pass::{self, Answer, Hindsight, Pass, Question};
use super::selection::Selection;
use super::usage::Timelines;
use crate::read::decode::profile::{Finding, What};
use crate::read::source::Packets;
use crate::vocabulary::error::{Error, Result};
use std::io::{Read, Seek, SeekFrom};

/// What is known of one trace. It holds no file, so that a command can keep many.
pub struct Model {
    pub question: Question,
    hindsight: Hindsight,
    /// Where the trace starts in its source, once it has been read.
    start: Option<u64>,
    /// How many bytes the first whole pass found. A file that is being written has more by the next.
    bytes: u64,
}

impl Model {
    pub fn new(question: Question) -> Self {
        let selection = Selection::new(question.name.as_deref(), question.means_polls);
        let hindsight = Hindsight { selection, ..Hindsight::default() };
        Self { question, hindsight, start: None, bytes: u64::MAX }
    }

    /// After a run, these cover the whole trace.
    pub fn facts(&mut self) -> &mut Facts {
        &mut self.hindsight.facts
    }

    /// Gives the trace to a new analysis, until one has seen it exactly. That is nearly always the
    /// first. A later run must be given the same trace, and its edges have the same indices.
    pub fn run<A: Analysis>(
        &mut self,
        trace: &mut (impl Read + Seek),
        mut new_analysis: impl FnMut() -> A,
    ) -> Result<Answer<A>> {
        // Each cause for another pass is gone once the hindsight has it, so this ends.
        loop {
            self.rewind(trace)?;
            if let Some(answer) = self.pass(trace, new_analysis())? {
                return Ok(answer);
            }
        }
    }

    /// Whether the source of a run can be given to another, as a pipe cannot.
    pub fn can_read_again(&mut self, trace: &mut impl Seek) -> bool {
        self.rewind(trace).is_ok()
    }

    fn rewind(&mut self, trace: &mut impl Seek) -> Result<()> {
        match self.start {
            // A pipe cannot say where it is, and may need only one pass.
            None => self.start = Some(trace.stream_position().unwrap_or(0)),
            Some(start) => _ = trace.seek(SeekFrom::Start(start)).map_err(Error::Read)?,
        }
        Ok(())
    }

    /// `None` if the answer may be wrong.
    fn pass<A: Analysis>(
        &mut self,
        trace: &mut (impl Read + Seek),
        analysis: A,
    ) -> Result<Option<Answer<A>>> {
        let mut hindsight = std::mem::take(&mut self.hindsight);
        let held = hindsight.disordered.clone();
        hindsight.selection.restart();
        hindsight.facts.timelines.restart();
        hindsight.facts.samples.restart();
        hindsight.facts.waits.restart();

        let mut packets = Packets::new(trace.take(self.bytes))?;
        let mut decoder = pass::decoder();
        let mut pass = Pass::new(analysis, &self.question, hindsight);
        while !pass.has_selected_wrongly()
            && packets.next(|packet| pass.add(&mut decoder, packet))?.is_some()
        {}
        let mut answer;
        (answer, self.hindsight) = pass.finish_with_hindsight();
        answer.warnings.splice(..0, packets.warnings().into_iter().chain(decoder.skips.warnings()));
        drop(packets);

        let was_in_order = self.hindsight.disordered.is_subset(&held);
        self.hindsight.disordered.extend(held);
        if self.hindsight.selection.was_wrong() {
            return Ok(None);
        }
        if let (Some(start), Ok(end)) = (self.start, trace.stream_position()) {
            self.bytes = end.saturating_sub(start);
        }
        let had_samples = self.facts().samples.complete().map_err(Error::Read)?;
        let had_waits = self.facts().waits.complete(answer.end).map_err(Error::Read)?;
        let had_states = !self.facts().timelines.needs_completing();
        if !had_states {
            self.rewind(trace)?;
            self.facts().timelines = all_states(trace.take(self.bytes))?;
        }
        Ok((was_in_order && had_samples && had_waits && had_states).then_some(answer))
    }
}

fn all_states(trace: impl Read) -> Result<Timelines> {
    let (mut packets, mut decoder) = (Packets::new(trace)?, pass::decoder());
    let mut changes = Vec::new();
    while packets.next(|packet| decoder.decode(packet).map(drop))?.is_some() {
        if let Some(Finding { time, tid, what: What::State(state) }) = decoder.take_finding() {
            changes.push((time, tid, state));
        }
    }
    Ok(Timelines::complete(changes))
}
