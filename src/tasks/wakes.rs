//! Records the wake-up of a task, and hands it to the task's next poll.

use super::site::TaskSite;
use crate::clock;
use crate::encoding::marks;
use crate::recording::emit::{self, Content};
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

thread_local! {
    /// The wake-up that this thread is passing on from a task to the one around it.
    static PASSED_ON: Cell<Option<WakeUp>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Debug)]
pub struct WakeUp {
    /// From when the task counts as ready.
    pub time: u64,
    /// Starts at the instant that marks the wake-up. Polls inside each other all end it, and Perfetto
    /// draws the arrow to the first.
    pub flow: Flow,
}

/// What a poll knows of the time before it.
#[derive(Clone, Copy, Debug)]
pub enum Readiness {
    /// It is the first poll, or nothing listened for wake-ups.
    Unknown,
    /// The task is polled for the sake of another future.
    NotWoken,
    Woken(WakeUp),
}

/// The first wake-up of one task since its last poll began. Any thread may report one.
///
/// This takes no lock and waits for nobody. Two threads that wake the task at the same moment may both
/// write an instant, and then the arrow comes from one of them.
#[derive(Debug)]
pub struct Wakes {
    site: &'static TaskSite,
    /// Zero until the task is woken.
    time: AtomicU64,
    flow: AtomicU64,
}

impl Wakes {
    pub fn new(site: &'static TaskSite) -> Self {
        Self { site, time: AtomicU64::new(0), flow: AtomicU64::new(0) }
    }

    /// Records a wake-up, unless the task is ready already, and returns it for [`pass_on`].
    #[inline]
    pub fn report(&self) -> Option<WakeUp> {
        let mut wake_up = PASSED_ON.take();
        if !self.is_woken() {
            let WakeUp { time, flow } = *wake_up.get_or_insert_with(|| self.write_instant());
            self.flow.store(flow.id(), Relaxed);
            self.time.store(time, Release);
        }
        wake_up
    }

    #[inline]
    fn write_instant(&self) -> WakeUp {
        let flow = Flow::new();
        let written = self.site.wake.category().and_then(|category| {
            let named = Content::named(category.text, Text::Fixed(marks::WAKE));
            let flows = &[FlowStep::new(flow, false)];
            let instant = Content { site: category.site, flows, ..named };
            emit::write_instant_inline(category.recipients, &instant)
        });
        WakeUp { time: written.unwrap_or_else(clock::now_unordered).get(), flow }
    }

    #[inline]
    pub fn is_woken(&self) -> bool {
        self.time.load(Relaxed) != 0
    }

    /// For the poll that is about to begin.
    #[inline]
    pub fn take(&self) -> Option<WakeUp> {
        let time = Some(self.time.load(Acquire)).filter(|&time| time != 0)?;
        let flow = Flow::from_id(self.flow.load(Relaxed));
        self.time.store(0, Relaxed);
        Some(WakeUp { time, flow })
    }
}

/// Calls `wake_executor`. If that wakes a traced task around the one that has reported `wake_up`, the
/// two share its instant.
#[inline]
pub fn pass_on(wake_up: Option<WakeUp>, wake_executor: impl FnOnce()) {
    PASSED_ON.set(wake_up);
    wake_executor();
    PASSED_ON.set(None);
}
