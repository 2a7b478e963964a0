//! The source of the marks that every recording writes itself: triggers, and the total of what was lost.

use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::marks;
use crate::outputs::triggers::{self, Trigger};
use crate::recording::channel::Channel;
use crate::recording::extension::{Given, Occasion, Source};
use crate::recording::outbox::Outbox;
use crate::recording::tap::{Next, Pairing, Tap};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use std::sync::Arc;

pub struct OwnMarks {
    channel: Arc<Channel>,
    /// A trigger's name is the program's text, so it passes the taps as any event does.
    taps: Box<[Box<dyn Tap>]>,
    out: Outbox,
    triggers: triggers::Reader,
}

impl OwnMarks {
    pub fn new(channel: Arc<Channel>) -> Self {
        Self {
            taps: channel.taps(&Track::new(marks::CATEGORY)),
            out: Outbox::new(channel.new_sequence()),
            triggers: triggers::Reader::new(),
            channel,
        }
    }

    fn write_trigger(&mut self, Trigger { name, is_cut, time, tid }: &Trigger) {
        if !self.channel.settings.takes_given_times {
            return self.channel.tally.dropped.add(1);
        }
        self.channel.tally.truncated.add(u64::from(*is_cut));
        let named = Content::named(Text::Fixed(marks::CATEGORY), Text::Chosen(name));
        let content = Content { args: &[Arg::fixed("tid", tid)], ..named };
        self.write_instant(*time, Place::Track(&Track::new(marks::TRIGGERS)), &content);
    }

    fn write_total_loss(&mut self) {
        let count = self.channel.tally.dropped.get();
        if count > 0 && self.channel.settings.takes_packets {
            let args = &[Arg::fixed("count", &count)];
            let content = Content { args, ..Content::mark(marks::GAP_TOTAL) };
            self.write_instant(clock::now(), Place::Default, &content);
        }
    }

    fn write_instant(&mut self, time: u64, place: Place<'_>, content: &Content<'_>) {
        let chain = Next { taps: &mut self.taps, encoder: &mut self.out };
        chain.pass(&Event::new(Kind::Instant, time, place, content), Pairing::Unpaired);
    }
}

impl Source for OwnMarks {
    fn name(&self) -> &'static str {
        "the marks of triggers"
    }

    /// The sink may lose events of this very visit, and a small ring keeps what came last.
    fn goes_first(&self) -> bool {
        false
    }

    fn give(&mut self, occasion: Occasion, out: &mut Given) {
        let (triggers, missed) = self.triggers.take(occasion == Occasion::Last);
        if missed > 0 {
            self.channel.tally.dropped.add(missed);
        }
        for trigger in triggers {
            self.write_trigger(&trigger);
            out.triggers.push(trigger.time);
        }
        if occasion == Occasion::Last {
            self.write_total_loss();
        }
        self.out.take(&mut out.pieces);
    }
}
