//! Runs the user's formatting code, before the thread's state is borrowed.

use super::local;
use crate::encoding::arg_list::ArgList;
use crate::encoding::event::{Content, Kind};
use crate::recording::call::{Call, Label};
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::text::Text;
use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;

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

/// Gives `emit` what the call says. This is inlined into the macros, where the compiler knows
/// whether there is anything to format.
#[inline(always)]
pub fn content<R>(kind: Kind, call: &Call<'_>, emit: impl FnOnce(&Content<'_>) -> R) -> Option<R> {
    let Call { args, flows, .. } = *call;
    let is_plain = args.iter().all(|arg| arg.value.is_ok());
    if let (Label::Text(category), Label::Text(name), true) = (call.category, call.name, is_plain) {
        return Some(emit(&Content { args, flows, ..Content::named(category, name) }));
    }
    Loan::take(kind)?.format(call, is_plain).as_ref().map(emit)
}

/// The thread's scratch memory, or fresh memory while that is in use or gone.
/// `drop` empties it, and `ManuallyDrop` saves a call to find that out.
struct Loan(ManuallyDrop<Option<Box<Scratch>>>);

impl Loan {
    fn take(kind: Kind) -> Option<Self> {
        if NESTING.get() == MAX_NESTING {
            local::count_unreached(kind.events());
            return None;
        }
        NESTING.set(NESTING.get() + 1);
        let scratch = SCRATCH.try_with(Cell::take).ok().flatten().unwrap_or_default();
        Some(Self(ManuallyDrop::new(Some(scratch))))
    }

    fn format<'a>(&'a mut self, call: &Call<'a>, is_plain: bool) -> Option<Content<'a>> {
        let Scratch { category, name, args } = self.0.as_deref_mut()?;
        let named = Content::named(text(call.category, category), text(call.name, name));
        if is_plain {
            return Some(Content { args: call.args, flows: call.flows, ..named });
        }
        call.args.iter().for_each(|arg| args.push(*arg));
        Some(Content { list: Some(args), flows: call.flows, ..named })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(mut scratch) = self.0.take()
            && scratch.category.capacity() + scratch.name.capacity() <= KEPT_TEXT_BYTES
        {
            scratch.args.clear();
            let _ = SCRATCH.try_with(|spare| spare.replace(Some(scratch)).map(drop));
        }
        NESTING.set(NESTING.get() - 1);
    }
}

#[inline(always)]
fn text<'a>(label: Label<'a>, scratch: &'a mut String) -> Text<'a> {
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
            Text::new(scratch)
        }
    }
}
