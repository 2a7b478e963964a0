//! One sequence, the chunk that it writes to, and what happens when there is no room.

use super::drain::Request;
use super::templates::Templates;
use crate::buffer::chunk::Filler;
use crate::buffer::exchange::{Account, Exchange, Refusal};
use crate::clock;
use crate::encoding::arg_list::ArgList;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::intervals::Intervals;
use crate::encoding::sequence::{NoRoom, Sequence, Template};
use crate::encoding::{TraceIds, marks};
use crate::outputs::sinks::ChunkSource;
use crate::recording::site::Site;
use crate::vocabulary::annotation::{Arg, Values};
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Chunks start small and grow, so that a short-lived thread costs little.
const FIRST_CHUNK_BYTES: usize = 1 << 10;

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
    Starved {
        dropped: u64,
    },
    /// The recording has ended. Keeping any later event could leave a hole in the sequence.
    Closed,
}

pub struct Producer {
    chunk: Filler,
    sequence: Sequence,
    end: Template,
    templates: Templates,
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
            templates: Templates::default(),
            templates_restarts: 0,
            state: State::Flowing,
            account: Account::new(index),
            intervals: Intervals::default(),
            channel,
        }
    }

    #[inline(always)]
    pub fn has_template(&self, site: &Site) -> bool {
        self.templates.get(site).is_some()
    }

    /// Writes the site's begin or instant from its template, if it has one and all is well.
    #[inline(always)]
    pub fn stamp_site(&mut self, site: &Site, now: u64) -> bool {
        let Some(template) = self.templates.get(site) else { return false };
        self.sequence.stamp(
            template,
            now,
            #[inline(always)]
            |words, len| self.chunk.push(words, len),
        )
    }

    /// The same, for a site with annotations.
    #[inline(always)]
    pub fn stamp_site_with(&mut self, site: &Site, now: u64, values: &impl Values) -> bool {
        let Some(template) = self.templates.get(site) else { return false };
        let written = self.sequence.stamp_with(template, now, values, self.chunk.spare());
        written.map(|len| self.chunk.commit(len)).is_some()
    }

    #[inline(always)]
    pub fn stamp_end(&mut self, now: u64) -> bool {
        self.sequence.stamp(
            &self.end,
            now,
            #[inline(always)]
            |words, len| self.chunk.push(words, len),
        )
    }

    /// Makes a template of the event that the site has just emitted.
    pub fn remember(&mut self, site: &Site, kind: Kind, content: &Content<'_>) {
        if self.templates.get(site).is_none_or(|template| !template.covers(content.args))
            && self.state == State::Flowing
            && let Some(template) = self.sequence.template(kind, content)
        {
            self.templates.set(site, template);
        }
    }

    /// Writes the event if it is small, soon after the last, and all is well. See [`Sequence::encode_small`].
    #[inline(always)]
    pub fn emit_small(&mut self, event: &Event<'_>) -> bool {
        if self.state != State::Flowing
            || event.content.is_cut()
            || !self.sequence.is_close(event.time)
        {
            return false;
        }
        let Some(len) = self.sequence.encode_small(event, self.chunk.spare()) else { return false };
        self.chunk.commit(len);
        true
    }

    /// Returns whether the event was written. If it was dropped, that has been counted.
    #[inline(never)]
    pub fn emit(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        if event.content.is_cut() {
            self.channel.tally.cut.fetch_add(1, Relaxed);
        }
        self.state == State::Flowing && self.try_write(event).is_ok()
            || self.emit_slowly(event, priority)
    }

    /// Emits one of our own instants, whatever the backlog.
    pub fn mark(&mut self, name: &'static str, args: &[Arg<'_>]) {
        let content =
            Content { args, ..Content::named(Text::fixed(marks::CATEGORY), Text::fixed(name)) };
        self.emit_slowly(
            &Event::new(Kind::Instant, clock::now(), Place::Default, &content),
            Priority::Urgent,
        );
    }

    pub fn count_dropped(&self, kind: Kind) {
        self.channel.tally.dropped.fetch_add(kind.events(), Relaxed);
    }

    #[inline(always)]
    fn try_write(&mut self, event: &Event<'_>) -> Result<(), NoRoom> {
        let written = self.sequence.encode(event, self.chunk.spare());
        if self.templates_restarts != self.sequence.restarts() {
            self.forget_templates();
        }
        written.map(|len| self.chunk.commit(len))
    }

    #[cold]
    fn forget_templates(&mut self) {
        self.templates.clear();
        self.templates_restarts = self.sequence.restarts();
    }

    #[cold]
    fn emit_slowly(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        if event.content.is_too_large() {
            return self.emit_cut(event, priority);
        }
        if let State::Starved { dropped } = self.state
            && priority == Priority::Ordinary
            && !self.channel.exchange.is_backlogged(&self.account)
            && self.channel.exchange.admit(&self.account, false).is_ok()
        {
            self.state = State::Flowing;
            self.mark(marks::GAP_END, &[Arg::fixed("count", &dropped)]);
        }

        let mark = [Arg::fixed("annotations", &marks::NO_ROOM)];
        let stripped =
            Content { args: &mark, ..Content::named(event.content.category, event.content.name) };
        let (mut event, mut may_strip) =
            (*event, event.content.size_bound() > FIRST_CHUNK_BYTES / 2);
        loop {
            match (&mut self.state, priority) {
                (State::Closed, _) => return false,
                (State::Starved { dropped }, Priority::Ordinary) => {
                    *dropped += event.kind.events();
                    self.count_dropped(event.kind);
                    return false;
                }
                (State::Starved { .. }, Priority::Owed) if may_strip => {
                    self.channel.tally.cut.fetch_add(1, Relaxed);
                    (event.content, may_strip) = (&stripped, false);
                }
                _ => {}
            }
            let Err(NoRoom(needed)) = self.try_write(&event) else {
                // A large chunk should not stay with a thread that may now go idle.
                if self.chunk.capacity()
                    > 2 * self.channel.exchange.limits.chunk_bytes.max(FIRST_CHUNK_BYTES)
                {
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
            self.mark(marks::GAP_START, &[]);
        }
    }

    fn close(&mut self) {
        (self.state, self.chunk) = (State::Closed, Filler::on_heap(0));
    }

    /// Keeps the start of each long text, and as many annotations as fit.
    fn emit_cut(&mut self, event: &Event<'_>, priority: Priority) -> bool {
        let shorten = |text: Text<'_>| match text.string.char_indices().nth(1000) {
            Some((end, _)) => format!("{} {}", &text.string[..end], marks::TOO_LARGE),
            None => text.string.to_owned(),
        };
        let Content { category, name, list, args, flows, .. } = *event.content;
        let (mut kept, mut marks_left) = (ArgList::default(), 1000_u32);
        let mut keep = |arg: Arg<'_>| {
            if kept.size() + ArgList::size_of(&arg) <= MAX_EVENT_BYTES / 2 {
                kept.push(arg);
            } else if marks_left > 0 {
                marks_left -= 1;
                kept.push(Arg::new(Text::new(&shorten(arg.key)), &marks::TOO_LARGE));
            }
        };
        list.inspect(|list| list.for_each(|key, value| keep(Arg::plain(key, *value))));
        args.iter().copied().for_each(keep);
        if !event.content.is_cut() {
            self.channel.tally.cut.fetch_add(1, Relaxed);
        }
        let (category, name, flows) =
            (shorten(category), shorten(name), &flows[..flows.len().min(1000)]);
        let content = Content {
            list: Some(&kept),
            flows,
            ..Content::named(Text::new(&category), Text::new(&name))
        };
        self.emit_slowly(&Event { content: &content, ..*event }, priority)
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.chunk = Filler::on_heap(0);
        self.channel.exchange.leave(&self.account);
    }
}
