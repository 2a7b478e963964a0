//! Waiting for a slow output.

use crate::buffer::exchange::ProducerQuota;
use crate::clock;
use crate::recording::channel::Channel;
use crate::recording::deadline::Deadline;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// The events of one stream that the output has yet to take. It does not borrow the stream, so a
/// thread can let go of the stream's lock before it waits.
pub struct Backlog {
    channel: Arc<Channel>,
    quota: ProducerQuota,
}

impl Backlog {
    #[cold]
    pub(super) fn new(channel: Arc<Channel>, quota: ProducerQuota) -> Self {
        Self { channel, quota }
    }

    /// Waits until the stream may write again, and returns when that began and ended. A thread gives up
    /// and gets `None` if it is panicking, or the output has hung.
    pub fn wait(self) -> Option<Range<u64>> {
        let (deadline, start) = (std::thread::panicking().then(Deadline::start), clock::now());
        let timeout = deadline.as_ref().map_or(Duration::MAX, |it| it.left_for(&self.channel));
        let timeout = timeout.min(self.channel.longest_wait());
        let has_room = self.channel.exchange.wait_for_room(&self.quota, timeout);
        let end = clock::now();
        self.channel.tally.waited_nanos.add(end - start);
        has_room.then_some(start..end)
    }
}
