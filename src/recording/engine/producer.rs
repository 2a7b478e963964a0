//! One sequence, the chunk that it writes to, and what happens when there is no room.

use super::drain::Request;
use crate::buffer::chunk::Filler;
use crate::buffer::exchange::{Account, Exchange, Refusal};
use crate::encoding::arg_list::ArgList;
use crate::encoding::event::{Details, Event, Kind, Place};
use crate::encoding::intervals::Intervals;
use crate::encoding::sequence::{NoRoom, Sequence, Template};
use crate::encoding::{TraceIds, marks};
use crate::outputs::sinks::ChunkSource;
use crate::recording::site::Site;
use crate::vocabulary::annotation::{Arg, Plain};
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::track::Track;
use crate::clock;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Chunks start small and grow, so that a short-lived thread costs little.
const FIRST_CHUNK_BYTES: usize = 1 << 10;
const TEMPLATES: usize = 256;

/// What all the producers of a recording share.
pub struct Channel {
    pub ids: TraceIds,
    pub exchange: Exchange<Request>,
    pub source: Option<Arc<dyn ChunkSource>>,
    pub declaration_budget: usize,
    pub never_blocks: bool,
    pub producers: AtomicU64,
    pub tally: Tally,
}

/// The counts of a [`Report`](crate::Report).
#[derive(Default)]
pub struct Tally {
    pub dropped: AtomicU64,
    pub cut: AtomicU64,
    pub adjusted: AtomicU64,
}

/// What to do with an event when the output is behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// Wait, or drop it if the output never blocks.
    Ordinary,
    /// Part of a slice that has begun. Wait, or go over the limit without its details. The number
    /// of open slices bounds the excess.
    Owed,
    /// Go over the limit.
    Urgent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Flowing,
    /// Dropping events until the backlog shrinks.
    Starved { dropped: u64 },
    /// The recording has ended. Keeping any later event could leave a hole in the sequence.
    Closed,
}

pub struct Producer {
    chunk: Filler,
    sequence: Sequence,
    end: Template,
    /// By the address of the call site, which is kept beside each.
    templates: [(usize, Template); TEMPLATES],
    /// The sequence's restarts when the templates were made.
    templates_restarts: u32,
    state: State,
    account: Account,
    pub intervals: Intervals,
    pub channel: Arc<Channel>,
}

impl Producer {
    pub fn new(channel: Arc<Channel>, default_track: Track) -> Self {
        let index = channel.producers.fetch_add(1, Relaxed) + 1;
        let mut sequence = Sequence::new(channel.ids.clone(), index, channel.declaration_budget);
        sequence.set_default_track(default_track);
        Self {
            chunk: Filler::on_heap(0),
            end: sequence.end_template(),
            sequence,
            templates: [Default::default(); TEMPLATES],
            templates_restarts: 0,
            state: State::Flowing,
            account: Account::new(index),
            intervals: Intervals::default(),
            channel,
        }
    }

    /// Writes the site's begin or instant from its template, if it has one and all is well.
    #[inline(always)]
    pub fn stamp_site(&mut self, site: &Site, now: u64) -> bool {
        let (address, index) = template_slot(site);
        let (owner, template) = &self.templates[index];
        *owner == address && self.sequence.stamp(template, now, |words, len| self.chunk.push(words, len))
    }

    #[inline(always)]
    pub fn stamp_end(&mut self, now: u64) -> bool {
        self.sequence.stamp(&self.end, now, |words, len| self.chunk.push(words, len))
    }

    /// Makes a template of the event that the site has just emitted.
    pub fn remember(&mut self, site: &Site, event: &Event<'_>) {
        let (address, index) = template_slot(site);
        if self.templates[index].0 != address
            && self.state == State::Flowing
            && let Some(template) = self.sequence.template(event)
        {
            self.templates[index] = (address, template);
        }
    }

    /// Returns whether the event was written. If it was dropped, that has been counted.
    #[inline]
    pub fn emit(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        if event.details.is_some_and(|details| details.list.is_some_and(|list| list.cut().is_some())) {
            self.channel.tally.cut.fetch_add(1, Relaxed);
        }
        self.state == State::Flowing && self.try_write(event).is_ok() || self.emit_slowly(event, priority)
    }

    /// Emits one of our own instants.
    pub fn mark(&mut self, name: &str, args: &[Arg<'_>], priority: Priority) {
        let details = Details { args, ..Default::default() };
        let event = Event::new(Kind::Instant, clock::now(), Place::Default);
        self.emit_slowly(&Event { category: marks::CATEGORY, name, details: Some(&details), ..event }, priority);
    }

    pub fn count_dropped(&self, kind: Kind) {
        self.channel.tally.dropped.fetch_add(kind.events(), Relaxed);
    }

    /// The one copy of the general encoder that the recorder has.
    #[inline(never)]
    fn try_write(&mut self, event: &Event<'_>) -> Result<(), NoRoom> {
        let written = self.sequence.encode(event, self.chunk.spare());
        if self.templates_restarts != self.sequence.restarts() {
            self.forget_templates();
        }
        written.map(|len| self.chunk.commit(len))
    }

    #[cold]
    fn forget_templates(&mut self) {
        self.templates.fill(Default::default());
        self.templates_restarts = self.sequence.restarts();
    }

    #[cold]
    fn emit_slowly(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        if event.is_too_large() {
            return self.emit_cut(event, priority);
        }
        if let State::Starved { dropped } = self.state
            && priority == Priority::Ordinary
            && !self.channel.exchange.is_backlogged(&self.account)
            && self.channel.exchange.admit(&self.account, false).is_ok()
        {
            self.state = State::Flowing;
            self.mark(marks::GAP_END, &[Arg::new("count", &dropped)], Priority::Urgent);
        }

        let mut event = *event;
        loop {
            match (&mut self.state, priority) {
                (State::Closed, _) => return false,
                (State::Starved { dropped }, Priority::Ordinary) => {
                    *dropped += event.kind.events();
                    self.count_dropped(event.kind);
                    return false;
                }
                (State::Starved { .. }, Priority::Owed) if event.size_bound() > FIRST_CHUNK_BYTES / 2 && event.details.is_some() => {
                    self.channel.tally.cut.fetch_add(1, Relaxed);
                    const MARK: [Arg<'static>; 1] = [Arg::plain("annotations", Plain::Text(marks::NO_ROOM))];
                    event.details = Some(&Details { list: None, args: &MARK, flows: &[], location: None, correlation: None });
                }
                _ => {}
            }
            let Err(NoRoom(needed)) = self.try_write(&event) else {
                // A large chunk should not stay with a thread that may now go idle.
                if self.chunk.capacity() > 2 * self.channel.exchange.limits.chunk_bytes.max(FIRST_CHUNK_BYTES) {
                    self.replace_chunk(0);
                }
                return true;
            };
            let admission = match self.state {
                State::Flowing if priority != Priority::Urgent => {
                    self.channel.exchange.admit(&self.account, !self.channel.never_blocks)
                }
                _ => Ok(()),
            };
            match admission {
                Ok(()) => self.replace_chunk(needed),
                Err(Refusal::Busy) => self.starve(),
                Err(Refusal::Closed) => self.close(),
            }
        }
    }

    fn replace_chunk(&mut self, needed: usize) {
        let Channel { exchange, source, .. } = &*self.channel;
        let grown = if self.state == State::Flowing { 4 * self.chunk.capacity() } else { 0 };
        let wanted = grown.max(FIRST_CHUNK_BYTES).min(exchange.limits.chunk_bytes).max(needed);
        let next = match source {
            Some(source) => source.chunk(needed, wanted),
            None => Some(exchange.heap_chunk(wanted)),
        };
        let Some(next) = next else { return self.close() };
        self.chunk = next;
        if exchange.hand_over(&mut self.account, &self.chunk).is_err() {
            self.close();
        }
    }

    fn starve(&mut self) {
        self.state = State::Starved { dropped: 0 };
        self.forget_templates();
        // A mark for each new thread would itself need memory without bound.
        if self.chunk.capacity() > 0 {
            self.mark(marks::GAP_START, &[], Priority::Urgent);
        }
    }

    fn close(&mut self) {
        (self.state, self.chunk) = (State::Closed, Filler::on_heap(0));
    }

    /// Keeps the start of each long text, and as many annotations as fit.
    fn emit_cut(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        let shorten = |text: &str| match text.char_indices().nth(1000) {
            Some((end, _)) => format!("{} {}", &text[..end], marks::TOO_LARGE),
            None => text.to_owned(),
        };
        let details = event.details.copied().unwrap_or_default();
        let mut list = ArgList::with_limit(MAX_EVENT_BYTES / 2);
        details.list.iter().flat_map(|it| it.iter()).for_each(|(key, body)| list.push_record(key, body));
        details.args.iter().for_each(|arg| list.push_arg(arg));
        if details.list.is_none_or(|original| original.cut().is_none()) {
            self.channel.tally.cut.fetch_add(1, Relaxed);
        }
        let flows = &details.flows[..details.flows.len().min(1000)];
        let details = Details { list: Some(&list), args: &[], flows, ..details };
        let (category, name) = (&*shorten(event.category), &*shorten(event.name));
        self.emit_slowly(&Event { category, name, details: Some(&details), ..*event }, priority)
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.chunk = Filler::on_heap(0);
        self.channel.exchange.leave(&self.account);
    }
}

#[inline(always)]
fn template_slot(site: &Site) -> (usize, usize) {
    let address = std::ptr::from_ref(site).addr();
    (address, address / size_of::<Site>() % TEMPLATES)
}
