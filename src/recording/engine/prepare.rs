//! Runs the user's formatting code, before the thread's state is borrowed.

use super::local;
use crate::encoding::arg_list::ArgList;
use crate::encoding::event::{Details, Event, Kind, Place};
use crate::recording::call::{Call, Label};
use crate::clock;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use std::cell::Cell;
use std::fmt;

/// Formatting may trace, and that may format. An allocator that traces could go on for ever.
const MAX_NESTING: u8 = 8;
const KEPT_TEXT_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Scratch {
    category: String,
    name: String,
    args: ArgList,
}

thread_local! {
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
    static NESTING: Cell<u8> = const { Cell::new(0) };
}

/// Gives `emit` the call as an event that still needs its time and place.
#[inline]
pub fn event<R>(kind: Kind, call: &Call<'_>, emit: impl FnOnce(&mut Event<'_>) -> Option<R>) -> Option<R> {
    let mut details = Details { args: call.args, flows: call.flows, ..Default::default() };
    let mut loan;
    let is_plain = call.args.iter().all(|arg| arg.value.is_ok());
    let (category, name) = match (call.category, call.name) {
        (Label::Text(category), Label::Text(name)) if is_plain => (category, name),
        _ => {
            loan = Loan::take(kind)?;
            let Scratch { category, name, args } = loan.0.as_deref_mut()?;
            if !is_plain {
                args.clear();
                call.args.iter().for_each(|arg| args.push_arg(arg));
                (details.args, details.list) = (&[], Some(&*args));
            }
            (text(call.category, category), text(call.name, name))
        }
    };
    let details = (!call.args.is_empty() || !call.flows.is_empty()).then_some(&details);
    order_for(call.flows);
    emit(&mut Event { kind, time: 0, place: Place::Default, category, name, details })
}

/// An arrow must point forward, so its event may not read the clock ahead of its cause.
#[inline]
pub fn order_for(flows: &[FlowStep]) {
    if !flows.is_empty() {
        clock::wait_for_earlier_loads();
    }
}

/// The thread's scratch memory, or fresh memory while that is in use or gone.
struct Loan(Option<Box<Scratch>>);

impl Loan {
    #[inline]
    fn take(kind: Kind) -> Option<Self> {
        if NESTING.get() == MAX_NESTING {
            local::count_unreached(kind.events());
            return None;
        }
        NESTING.set(NESTING.get() + 1);
        Some(Self(Some(SCRATCH.try_with(Cell::take).ok().flatten().unwrap_or_default())))
    }
}

impl Drop for Loan {
    #[inline]
    fn drop(&mut self) {
        let kept = self.0.take().filter(|it| it.category.capacity() + it.name.capacity() + it.args.len() <= KEPT_TEXT_BYTES);
        let _ = SCRATCH.try_with(|scratch| scratch.set(kept));
        NESTING.set(NESTING.get() - 1);
    }
}

#[inline]
fn text<'a>(label: Label<'a>, scratch: &'a mut String) -> &'a str {
    /// Stops once the event is sure to be cut.
    struct Bounded<'a>(&'a mut String);

    impl fmt::Write for Bounded<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            (self.0.len() <= MAX_EVENT_BYTES).then(|| self.0.push_str(text)).ok_or(fmt::Error)
        }
    }

    match label {
        Label::Text(text) => text,
        Label::Formatted(arguments) => {
            scratch.clear();
            // If formatting fails, the text so far is still the best we have.
            let _ = fmt::write(&mut Bounded(scratch), *arguments);
            scratch
        }
    }
}
