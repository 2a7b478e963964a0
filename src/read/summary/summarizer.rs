//! Turns packets into a summary.

use super::Summary;
use super::figures::Figures;
use super::groups::{Grouping, Groups};
use super::remarks::{Losses, Remarks};
use super::row::{Known, Row};
use super::tally::Tally;
use super::tree::MAX_ROWS;
use crate::encoding::marks;
use crate::read::decode::Decoded;
use crate::read::decode::packet::Packet;
use crate::read::decode::profile::{Finding, Profile, What};
use crate::read::decode::sequences::{Decoder, Kind, RawEvent};
use crate::read::pairing::Pairer;
use crate::read::symbols::{Label, Symbol, Symbols};
use crate::read::usage::{Timelines, Usage};
use crate::vocabulary::hash::KeySet;

const MAX_NAME_BYTES: usize = 16 << 20;

pub struct Summarizer {
    pairer: Pairer<Tally>,
    groups: Groups,
    losses: Losses,
    pub timelines: Timelines,
    /// The time of the latest edge that came before any thread state.
    latest_before_states: u64,
    has_states: bool,
    has_allocations: bool,
}

fn symbols() -> Symbols {
    Symbols::limited(MAX_ROWS, MAX_NAME_BYTES)
}

impl Summarizer {
    pub fn new(disordered: &KeySet, timelines: Timelines, grouping: Grouping) -> Self {
        Self::of(Pairer::new(Tally::new(), symbols, disordered), timelines, grouping)
    }

    #[cfg(feature = "record")]
    pub fn live() -> Self {
        Self::of(Pairer::live(Tally::new(), symbols), Timelines::default(), Grouping::ByName)
    }

    fn of(pairer: Pairer<Tally>, timelines: Timelines, grouping: Grouping) -> Self {
        Self {
            pairer,
            groups: Groups::new(grouping),
            losses: Losses::default(),
            has_states: !timelines.is_empty(),
            timelines,
            latest_before_states: 0,
            has_allocations: false,
        }
    }

    /// For [`add`](Self::add).
    pub fn decoder() -> Decoder {
        Decoder::with_profile(Profile::default())
    }

    #[inline(always)]
    pub fn add(&mut self, decoder: &mut Decoder, packet: &Packet<'_>) -> Decoded<()> {
        let Some(event) = decoder.decode(packet)? else {
            packet.descriptor.inspect(|&described| self.groups.describe(described));
            if let Some(Finding { time, tid, what: What::State(state) }) = decoder.take_finding() {
                self.timelines.is_inexact |= time < self.latest_before_states;
                self.timelines.add(time, tid, state);
                self.has_states = true;
            }
            return Ok(());
        };
        if !self.has_states {
            self.latest_before_states = self.latest_before_states.max(event.time);
        }
        match event.kind {
            Kind::Begin | Kind::End if !event.has_annotations => {
                self.add_edge(&event, &event.name, &Remarks::default())
            }
            kind if kind.is_edge() => self.add_with_remarks(&event)?,
            _ => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn add_with_remarks(&mut self, event: &RawEvent<'_>) -> Decoded<()> {
        let remarks = Remarks::of(event)?;
        self.losses.adjusted += u64::from(remarks.is_adjusted);
        if let Some(parent) = remarks.parent.as_deref().filter(|_| event.kind == Kind::Begin) {
            let (index, name) =
                (self.pairer.next_index(), self.pairer.names.of(&Label::Inline(parent.into())));
            self.pairer.observer.parents.insert(index as u64, name);
        }
        match (event.kind, remarks.log_priority) {
            (Kind::Instant, _) if remarks.is_note => {}
            (Kind::Instant, Some(priority)) => {
                self.add_edge(event, &Groups::log_name(priority), &remarks)
            }
            _ => self.add_edge(event, &event.name, &remarks),
        }
        match event.kind == Kind::Instant && event.category.text() == marks::CATEGORY {
            true => self.losses.follow(event),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn add_edge(&mut self, event: &RawEvent<'_>, name: &Label<'_>, remarks: &Remarks) {
        if (self.has_states || remarks.allocated.is_some()) && event.kind != Kind::Instant {
            self.measure(event, remarks.allocated);
        }
        let Pairer { names, categories, .. } = &mut self.pairer;
        let labels = [names.of(name), categories.of(&event.category)];
        let group = if event.kind == Kind::End {
            labels[0]
        } else {
            self.groups.of(labels, event.track, names)
        };
        self.pairer.add_in_group(event, labels, group, remarks.is_moved && event.kind == Kind::End);
    }

    #[inline(never)]
    fn measure(&mut self, edge: &RawEvent<'_>, allocated: Option<u64>) {
        let tid = edge.profile.and_then(|it| it.thread_of(edge.track)).filter(|_| self.has_states);
        let total = tid.map(|tid| self.timelines.total(tid, edge.time)).unwrap_or_default();
        self.has_allocations |= allocated.is_some();
        let index = self.pairer.next_index() as u64;
        self.pairer
            .observer
            .measured
            .insert(index, Usage { allocated: allocated.unwrap_or(0), ..total });
    }

    /// Also returns the tracks that were too disordered to pair exactly.
    pub fn finish(mut self) -> (Summary, KeySet) {
        let disordered = self.pairer.finish();
        let Pairer { observer: tally, names, categories, skips, .. } = self.pairer;
        let known = Known { states: self.has_states, allocations: self.has_allocations };
        let of_group = |group, figures: &Figures| {
            let (name, category) = self.groups.label(group, &names, &categories);
            Row { category, ..figures.row(name, known) }
        };
        let of_category =
            |category, figures: &Figures| figures.row(categories.text(category).clone(), known);
        let rows = |all: &[Figures], row: &dyn Fn(Symbol, &Figures) -> Row| {
            let used = (0..).zip(all).filter(|(_, figures)| figures.count > 0);
            Row::combine(used.map(|(at, figures)| row(Symbol(at), figures)).collect())
        };
        let summary = Summary {
            by_name: rows(&tally.groups, &of_group),
            by_category: rows(&tally.categories, &of_category),
            tree: tally.tree.into_rows(|group| self.groups.name_of(group), of_group),
            unfinished: tally.unfinished,
            warnings: skips.warnings().chain(self.losses.warnings()).collect(),
        };
        (summary, disordered)
    }
}
