//! One pass over the packets of a trace, or of a recording while it runs.

use super::analysis::{Analysis, Facts};
use super::groups::{Grouping, Groups};
use super::remarks::{Losses, Remarks};
use super::selection::Selection;
use super::sequences::Sequences;
use super::slices::{Assembler, EdgeFacts};
use super::tasks::Tasks;
use super::usage::Known;
use crate::encoding::{marks, waits};
use crate::read::decode::Decoded;
use crate::read::decode::machines::scoped;
use crate::read::decode::packet::Packet;
use crate::read::decode::profile::{Finding, Profile, What};
use crate::read::decode::sequences::{Decoder, Kind, RawEvent};
use crate::read::decode::tracks::Descriptor;
use crate::read::pairing::{Edge, Pairer};
use crate::read::symbols::{Label, Symbols};
use crate::read::warning::Warning;
use crate::vocabulary::hash::{KeyMap, KeySet};

/// A pass keeps the texts of this many names, and as many categories.
pub const MAX_NAMES: usize = 10_000;
const MAX_NAME_BYTES: usize = 16 << 20;

/// What an analysis needs of a pass.
#[derive(Clone, Default)]
pub struct Question {
    /// The name of the slices whose begins are to be marked, as a summary prints it. `None` marks all.
    pub name: Option<String>,
    /// Whether the plain name of a task or a span means its polls or entries, and not its lives.
    pub means_polls: bool,
    pub grouping: Grouping,
    /// Whether sampled stacks and heap profiles are to be read.
    pub wants_stacks: bool,
    /// The [keys](Symbols::key) of the only names whose texts are to be kept, where there are too
    /// many. Otherwise the first are kept.
    pub kept_names: Option<KeySet>,
    pub kept_categories: Option<KeySet>,
}

/// What one pass over a trace leaves for the next.
#[derive(Default)]
pub(super) struct Hindsight {
    pub facts: Facts,
    pub selection: Selection,
    /// The tracks whose events are too far out of order for the pairer's window.
    pub disordered: KeySet,
}

/// An analysis that has seen a whole trace, and what it needs to give its result.
pub struct Answer<A> {
    pub analysis: A,
    pub names: Symbols,
    pub categories: Symbols,
    pub groups: Groups,
    /// What the trace has data on.
    pub known: Known,
    /// The times of its first slice, and of its last event, thread state or sample.
    pub start: u64,
    pub end: u64,
    pub warnings: Vec<Warning>,
}

pub struct Pass<A: Analysis> {
    pairer: Pairer<Assembler<A>>,
    groups: Groups,
    selection: Selection,
    /// `None` in a running recording, which may have any number of sequences.
    sequences: Option<Sequences>,
    losses: Losses,
    wants_stacks: bool,
    known: Known,
    /// Whether the trace has thread states or samples, so that a slice needs to know its thread.
    has_profile: bool,
    first_edge: u64,
    /// The time of the latest edge that came before the profile, and so has no thread.
    latest_before_profile: u64,
    latest_of_profile: u64,
}

fn symbols() -> Symbols {
    Symbols::limited(MAX_NAMES, MAX_NAME_BYTES)
}

fn symbols_of(kept: &Option<KeySet>) -> Symbols {
    match kept {
        None => symbols(),
        // A few other texts may have the keys of kept ones, and must not take their room.
        Some(kept) => Symbols::limited(2 * MAX_NAMES, MAX_NAME_BYTES).admitting(kept.clone()),
    }
}

/// A decoder for [`Pass::add`].
pub(super) fn decoder() -> Decoder {
    Decoder::with_profile(Profile::default())
}

impl<A: Analysis> Pass<A> {
    pub(super) fn new(analysis: A, question: &Question, hindsight: Hindsight) -> Self {
        let Hindsight { facts, selection, disordered } = hindsight;
        let mut pairer =
            Pairer::new(Self::assembler(analysis, facts, question), symbols, &disordered);
        pairer.names = symbols_of(&question.kept_names);
        pairer.categories = symbols_of(&question.kept_categories);
        Self { selection, sequences: Some(Sequences::default()), ..Self::of(pairer, question) }
    }

    /// For a running recording, which cannot be read again.
    #[cfg(feature = "record")]
    pub fn live(analysis: A) -> Self {
        let pairer = Pairer::live(
            Self::assembler(analysis, Facts::default(), &Question::default()),
            symbols,
        );
        Self::of(pairer, &Question::default())
    }

    /// A decoder for [`add`](Self::add).
    #[cfg(feature = "record")]
    pub fn decoder() -> Decoder {
        decoder()
    }

    fn assembler(analysis: A, facts: Facts, question: &Question) -> Assembler<A> {
        let tasks = Tasks::new(question.wants_stacks);
        Assembler { analysis, facts, edge_facts: KeyMap::default(), tasks, lost_slices: 0 }
    }

    fn of(pairer: Pairer<Assembler<A>>, question: &Question) -> Self {
        let Facts { timelines, samples, waits } = &pairer.observer.facts;
        Self {
            groups: Groups::new(question.grouping),
            selection: Selection::default(),
            sequences: None,
            losses: Losses::default(),
            wants_stacks: question.wants_stacks,
            known: Known { states: !timelines.is_empty(), ..Known::default() },
            has_profile: !timelines.is_empty() || !samples.is_empty() || !waits.is_empty(),
            first_edge: u64::MAX,
            latest_before_profile: 0,
            latest_of_profile: 0,
            pairer,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<()> {
        if packet.follows_loss || packet.descriptor.is_some() {
            self.follow_sequence(packet)?;
        }
        if self.wants_stacks && packet.has_state() {
            self.pairer.observer.facts.samples.follow(packet)?;
        }
        let Some(event) = decoder.decode(packet)? else { return self.add_other(decoder, packet) };
        if let Some(sequences) = &mut self.sequences {
            sequences.note_event(packet.sequence_key(), event.time);
        }
        match event.kind {
            Kind::Begin | Kind::End if !event.has_annotations => {
                self.add_edge(&event, &event.name, &Remarks::default())
            }
            kind if kind.is_edge() && event.category.text() == waits::CATEGORY => {
                self.add_of_wait(&event, packet)
            }
            kind if kind.is_edge() => self.add_with_remarks(&event),
            _ => Ok(()),
        }
    }

    /// Takes what a packet says of its sequence's losses, and of a track.
    #[inline(never)]
    fn follow_sequence(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        let key = packet.sequence_key();
        if let Some(described) = packet.descriptor {
            self.groups.describe(described);
            self.pairer.observer.analysis.see_track(described)?;
        }
        let (Some(sequences), None) = (&mut self.sequences, packet.revisit) else { return Ok(()) };
        if packet.follows_loss && sequences.note_loss(key) {
            self.losses.packet_losses += 1;
            self.pairer.note_loss(key);
        }
        if let Some(pid) =
            packet.descriptor.map(Descriptor::parse).transpose()?.and_then(|it| it.pid())
        {
            sequences.note_process(key, scoped(packet.machine, pid.into()));
        }
        Ok(())
    }

    /// Takes a packet that has no track event, such as part of a profile.
    #[inline(never)]
    fn add_other(&mut self, decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<()> {
        let Facts { timelines, samples, .. } = &mut self.pairer.observer.facts;
        let mut profile_time = None;
        if self.wants_stacks {
            samples.take_other(packet, decoder.profile_time)?;
        }
        if let Some(Finding { time, tid, what: What::State(state) }) = decoder.take_finding() {
            timelines.is_inexact |= time < self.latest_before_profile;
            timelines.add(time, tid, state);
            self.known.states = true;
            profile_time = Some(time);
        } else if let (true, Some(time)) = (self.wants_stacks, decoder.profile_time)
            && samples.take(packet, time)?
        {
            // A slice that began before the first sample has no thread, and may still be open.
            samples.moments.is_inexact |= self.latest_before_profile > 0 && !self.has_profile
                || time < self.latest_before_profile;
            profile_time = Some(time);
        }
        if let Some(time) = profile_time {
            self.has_profile = true;
            self.latest_of_profile = self.latest_of_profile.max(time);
        }
        Ok(())
    }

    #[inline(never)]
    fn add_of_wait(&mut self, event: &RawEvent<'_>, packet: &Packet<'_>) -> Decoded<()> {
        if !self.wants_stacks {
            return Ok(());
        }
        let Facts { waits, samples, .. } = &mut self.pairer.observer.facts;
        // A slice that came ahead of the profile, as one that a dump carries over does, has no thread.
        if self.latest_before_profile > 0 {
            waits.ask_for_another_pass();
        }
        waits.take(event, packet, &mut samples.stacks)
    }

    #[inline(never)]
    fn add_with_remarks(&mut self, event: &RawEvent<'_>) -> Decoded<()> {
        let remarks = Remarks::of(event)?;
        self.losses.adjusted += u64::from(remarks.is_adjusted);
        match (event.kind, remarks.log_priority) {
            (Kind::Instant, _) if remarks.is_note => {}
            (Kind::Instant, Some(priority)) => {
                self.add_edge(event, &Groups::log_name(priority), &remarks)?
            }
            _ => self.add_edge(event, &event.name, &remarks)?,
        }
        match event.kind == Kind::Instant && event.category.text() == marks::CATEGORY {
            true => self.losses.follow(event),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn add_edge(
        &mut self,
        event: &RawEvent<'_>,
        name: &Label<'_>,
        remarks: &Remarks,
    ) -> Decoded<()> {
        self.first_edge = self.first_edge.min(event.time);
        if !self.has_profile {
            self.latest_before_profile = self.latest_before_profile.max(event.time);
        }
        let life = (event.kind != Kind::End).then(|| self.groups.life_on(event.track)).flatten();
        let has_facts = self.has_profile
            || remarks.allocated.is_some()
            || remarks.parent.is_some()
            || life.is_some()
            || event.correlation.is_some();
        if has_facts && event.kind != Kind::Instant {
            self.note_edge_facts(event, remarks, life.is_some());
        }
        let index = self.pairer.next_index();
        let Pairer { names, categories, observer, .. } = &mut self.pairer;
        let (time, kind, text) = (event.time, event.kind, name.text());
        let (name, category) = (names.of(name), categories.of(&event.category));
        let mut edge = Edge { time, index, name, category, kind, group: name, is_marked: false };
        if kind == Kind::End {
            edge.is_marked = remarks.is_moved;
        } else {
            edge.group = self.groups.of(name, category, life, names);
            edge.is_marked = kind == Kind::Begin && self.selection.takes(text, life.is_some());
        }
        observer.analysis.see_edge(&edge, event, names)?;
        self.pairer.add_edge(event, edge);
        Ok(())
    }

    #[inline(never)]
    fn note_edge_facts(&mut self, edge: &RawEvent<'_>, remarks: &Remarks, is_life: bool) {
        let index = self.pairer.next_index() as u64;
        let Pairer { names, observer, lagging, .. } = &mut self.pairer;
        if let Some(id) = edge.correlation.filter(|_| is_life) {
            observer.tasks.expect_life(id);
            lagging.insert(edge.track);
        }
        let thread = edge.profile.and_then(|it| it.thread_of(edge.track));
        let thread = thread.filter(|_| self.has_profile);
        let parent = remarks.parent.as_deref().filter(|_| edge.kind == Kind::Begin);
        let facts = EdgeFacts {
            thread,
            totals: thread.and_then(|thread| observer.facts.timelines.total(thread, edge.time)),
            allocated: remarks.allocated,
            distant_parent: parent.map(|name| names.of(&Label::Inline(name.into()))),
            is_life,
            correlation: edge.correlation,
            wake_up: remarks.wake_up,
        };
        observer.edge_facts.insert(index, facts);
        self.known.allocations |= remarks.allocated.is_some();
        self.known.ready |= remarks.wake_up.ready.is_some();
    }

    /// Whether the pass is already known to be in vain.
    #[inline(always)]
    pub(super) fn has_selected_wrongly(&self) -> bool {
        self.selection.was_wrong()
    }

    /// Closes the slices that are left.
    #[cfg(feature = "record")]
    pub fn finish(self) -> Answer<A> {
        self.finish_with_hindsight().0
    }

    /// The hindsight has only those disordered tracks that this pass paired wrongly.
    pub(super) fn finish_with_hindsight(mut self) -> (Answer<A>, Hindsight) {
        let ends = self.sequences.unwrap_or_default().into_ends(self.latest_of_profile);
        let mut disordered = self.pairer.finish_at(|sequence| ends.of_sequence(sequence));
        let Pairer { observer, names, categories, skips, lagging, .. } = self.pairer;
        if observer.tasks.is_inexact {
            disordered.extend(lagging);
        }
        self.losses.lost_slices = observer.lost_slices;
        let answer = Answer {
            analysis: observer.analysis,
            names,
            categories,
            groups: self.groups,
            known: self.known,
            start: self.first_edge.min(ends.of_trace),
            end: ends.of_trace,
            warnings: skips.warnings().chain(self.losses.warnings()).collect(),
        };
        (answer, Hindsight { facts: observer.facts, selection: self.selection, disordered })
    }
}
