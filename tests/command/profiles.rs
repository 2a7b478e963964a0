//! Writes profiles by hand, so that a test knows the right answer.

use prost::encoding::{bytes, uint64};
use std::ops::Range;

pub const PID: u32 = 10;
pub const MS: u64 = 1_000_000;

pub const PREEMPTED: u64 = 2;
pub const RUNNING: u64 = 3;
pub const SLEEPING: u64 = 4;

/// A protobuf message.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn number(mut self, field: u32, value: u64) -> Self {
        uint64::encode(field, &value, &mut self.0);
        self
    }

    pub fn text(self, field: u32, text: &str) -> Self {
        self.message(field, Self(text.into()))
    }

    pub fn message(mut self, field: u32, inner: Self) -> Self {
        bytes::encode(field, &inner.0, &mut self.0);
        self
    }
}

pub fn message() -> Message {
    Message::default()
}

/// One sequence of thread states and samples. It can go before or after the events of a trace.
pub struct Profile {
    pub bytes: Vec<u8>,
    stacks: Vec<String>,
    frames: u64,
}

impl Profile {
    /// With no period, it is as the first releases wrote it.
    pub fn new(period: Option<u64>) -> Self {
        let mut profile = Self { bytes: Vec::new(), stacks: Vec::new(), frames: 0 };
        let timebase = period.map_or(message(), |period| message().number(1, period));
        let defaults = message().message(12, message().message(1, timebase));
        profile.packet(message().number(13, 1).message(59, defaults));
        profile
    }

    fn packet(&mut self, packet: Message) {
        self.bytes.extend(message().message(1, packet.number(10, 7)).0);
    }

    pub fn state(&mut self, tid: u64, time: u64, state: u64) {
        let event = message().number(1, 0).number(3, tid).number(4, state);
        self.packet(message().number(8, time).message(117, event));
    }

    /// `stack` is as in `main;parse`.
    pub fn sample(&mut self, tid: u64, time: u64, stack: &str) {
        let sample = message().number(2, PID.into()).number(3, tid).number(4, self.stack_id(stack));
        self.packet(message().number(8, time).message(66, sample));
    }

    /// A wait that the thread `waker` ends. The stacks are those of the waiter and of the waker.
    pub fn wait(&mut self, tid: u64, times: Range<u64>, waker: u64, stacks: [&str; 2]) {
        let [stack, waker_stack] = stacks.map(|stack| self.stack_id(stack));
        let thread = message().number(1, PID.into()).number(2, tid);
        self.packet(message().message(60, message().number(1, tid).message(4, thread)));
        let event = |kind| message().number(9, kind).number(11, tid).text(22, "trackevent::wait");
        let number = |key, value| message().text(10, key).number(3, value);
        let begin = event(1).text(23, "wait").message(4, number("trackevent_stack", stack));
        let end = event(2)
            .message(4, message().text(10, "woken_by").text(6, "waker"))
            .message(4, number("waker_tid", waker))
            .message(4, number("trackevent_waker_stack", waker_stack));
        self.packet(message().number(8, times.start).message(11, begin));
        self.packet(message().number(8, times.end).message(11, end));
    }

    /// The bytes that have been allocated under each stack by this time.
    pub fn heap(&mut self, time: u64, totals: &[(&str, u64)]) {
        let mut dump = message().number(1, PID.into()).number(9, time);
        for &(stack, bytes) in totals {
            dump = dump.message(2, message().number(1, self.stack_id(stack)).number(2, bytes));
        }
        self.packet(message().number(8, time).message(37, message().message(5, dump)));
    }

    fn stack_id(&mut self, stack: &str) -> u64 {
        if let Some(index) = self.stacks.iter().position(|known| known == stack) {
            return index as u64 + 1;
        }
        self.stacks.push(stack.to_owned());
        let id = self.stacks.len() as u64;
        let (mut interned, mut callstack) = (message(), message().number(1, id));
        for function in stack.split(';') {
            self.frames += 1;
            interned = interned
                .message(5, message().number(1, self.frames).text(2, function))
                .message(6, message().number(1, self.frames).number(2, self.frames));
            callstack = callstack.number(2, self.frames);
        }
        self.packet(message().message(12, interned.message(7, callstack)));
        id
    }
}
