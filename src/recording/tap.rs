//! A tap sees the events of one stream after they are paired, on the thread that emits them.
//!
//! It may add to an event, take from it, or write it in another format. The taps of a stream form a
//! chain, whose last link is the stream's own encoder. An event that a tap wants to see goes the
//! general way, which costs some times as much, so a tap may let a scope by.

use crate::encoding::event::Event;
use std::num::NonZeroU64;

/// Names a slice among all those of its stream. It is the clock's reading when the slice was opened,
/// which is also the slice's start unless the caller gave a time.
pub type SliceKey = NonZeroU64;

/// What an event does to the open slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// Nothing: it is an instant, a sample, a state or a finished interval.
    Unpaired,
    Begins(SliceKey),
    /// The slice is the innermost on its track or lane.
    Ends(SliceKey),
    /// The slice has ended, at the time `end`, before those inside it. The event is an end at the
    /// slice's own start, which leaves a placeholder of no length. A `Repeats` follows.
    Moves {
        slice: SliceKey,
        end: u64,
    },
    /// The event is the interval on a lane that stands for a slice which has moved.
    Repeats(SliceKey),
}

pub trait Tap: Send {
    /// Gives `next` what is to become of the event, and returns whether it counts as written. After
    /// a begin that does not, no end comes.
    ///
    /// The thread is muted meanwhile, and may hold a shard's lock, so this must not wait.
    fn pass(&mut self, event: &Event<'_>, pairing: Pairing, next: Next<'_>) -> bool;

    /// Whether a scope may begin or end as it is, now and on the default track, with no call of
    /// [`pass`](Self::pass). Neither this nor [`went_by`](Self::went_by) may allocate.
    fn lets_by(&self, _pairing: Pairing) -> bool {
        false
    }

    /// An event that every tap let by has been written.
    fn went_by(&mut self, _pairing: Pairing) {}
}

/// The last link of a chain of taps.
pub trait Encoder {
    /// Returns whether the event was written.
    fn write_event(&mut self, event: &Event<'_>) -> bool;

    /// For an output that has a format of its own. The bytes reach its sink whole.
    fn write_bytes(&mut self, bytes: &[u8]);
}

/// The rest of a chain.
pub struct Next<'a> {
    pub taps: &'a mut [Box<dyn Tap>],
    pub encoder: &'a mut dyn Encoder,
}

impl Next<'_> {
    #[inline]
    pub fn pass(self, event: &Event<'_>, pairing: Pairing) -> bool {
        match self.taps.split_first_mut() {
            Some((tap, taps)) => tap.pass(event, pairing, Next { taps, encoder: self.encoder }),
            None => self.encoder.write_event(event),
        }
    }
}
