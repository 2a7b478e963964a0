//! The events that the drain writes itself: triggers, and the total of what was lost.

use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::marks;
use crate::encoding::sequence::Sequence;
use crate::outputs::triggers::{self, Trigger};
use crate::recording::channel::Channel;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;

pub struct OwnEvents {
    pub index: u64,
    /// What the sink has yet to get.
    pub packets: Vec<u8>,
    sequence: Sequence,
    triggers: triggers::Reader,
}

impl OwnEvents {
    pub fn new(channel: &Channel) -> Self {
        let index = channel.next_own_sequence();
        let mut sequence =
            Sequence::new(channel.ids.clone(), index, channel.settings.declaration_budget);
        sequence.set_default_track(Track::new(marks::CATEGORY));
        Self { index, packets: Vec::new(), sequence, triggers: triggers::Reader::new() }
    }

    /// Returns the times of the new ones.
    pub fn write_triggers(&mut self, channel: &Channel) -> Vec<u64> {
        let (triggers, missed) = self.triggers.take();
        if missed > 0 {
            channel.tally.dropped.add(missed);
        }
        for Trigger { name, is_cut, time, tid } in &triggers {
            channel.tally.truncated.add(u64::from(*is_cut));
            let named = Content::named(Text::Fixed(marks::CATEGORY), Text::Chosen(name));
            let (track, content) =
                (Track::new(marks::TRIGGERS), Content { args: &[Arg::fixed("tid", tid)], ..named });
            self.write(channel, &Event::new(Kind::Instant, *time, Place::Track(&track), &content));
        }
        triggers.iter().map(|trigger| trigger.time).collect()
    }

    pub fn write_total_loss(&mut self, channel: &Channel) {
        #[cfg(has_mirrors)]
        if let Some(mirror) = &channel.settings.mirror {
            return channel.tally.dropped.add(mirror.unshown());
        }
        let count @ 1.. = channel.tally.dropped.get() else { return };
        let content =
            Content { args: &[Arg::fixed("count", &count)], ..Content::mark(marks::GAP_TOTAL) };
        self.write(channel, &Event::new(Kind::Instant, clock::now(), Place::Default, &content));
    }

    fn write(&mut self, channel: &Channel, event: &Event<'_>) {
        #[cfg(has_mirrors)]
        if let Some(mirror) = &channel.settings.mirror {
            return match mirror.takes_given_times() {
                true => self
                    .packets
                    .extend(crate::outputs::mirrors::Pairing::default().write(mirror, event).bytes),
                false => channel.tally.dropped.add(1),
            };
        }
        let content = &channel.settings.privacy.apply(event);
        self.sequence.append(&Event { content, ..*event }, &mut self.packets);
    }
}
