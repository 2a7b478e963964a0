//! Runs the user's formatting code, once for all recordings and before the thread is muted.

use crate::encoding::arg_list::ArgList;
use crate::encoding::event::{Content, Kind};
use crate::os::spare::{Spare, SpareSlot};
use crate::recording::call::{Call, Category, Label};
use crate::recording::recipients::Recipients;
use crate::recording::{registry, thread};
use crate::vocabulary::limits::MAX_EVENT_BYTES;
use crate::vocabulary::text::Text;
use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::Mutex;

/// Formatting may trace, and that may format. An allocator that traces could go on for ever.
const MAX_NESTING: u8 = 8;
const KEPT_TEXT_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Scratch {
    text: String,
    args: ArgList,
    /// While this is spare: another that was in use at the same time, by formatting that traced.
    next: Option<Box<Scratch>>,
}

thread_local! {
    static SPARE: SpareSlot<Box<Scratch>> = const { SpareSlot::new() };
    static NESTING: Cell<u8> = const { Cell::new(0) };
}

impl Spare for Box<Scratch> {
    const SLOT: &'static std::thread::LocalKey<SpareSlot<Self>> = &SPARE;

    #[cold]
    fn refused(mut self) {
        if self.next.is_none()
            && crate::os::can_be_unloaded()
            && let Ok(mut shared) = SHARED_SPARES.try_lock()
        {
            self.next = shared.take();
            *shared = Some(self);
        }
    }
}

/// In a library that can be unloaded, which could not free those of other threads, all threads share their
/// spares. Nobody waits for the lock.
static SHARED_SPARES: Mutex<Option<Box<Scratch>>> = Mutex::new(None);

#[cold]
fn shared_or_new_scratch() -> Box<Scratch> {
    let shared = SHARED_SPARES.try_lock().ok().and_then(|mut shared| {
        let mut first = shared.take()?;
        *shared = first.next.take();
        Some(first)
    });
    shared.unwrap_or_default()
}

/// Call this when the library is unloaded.
pub(super) fn free_shared_spares() {
    drop(SHARED_SPARES.try_lock().ok().and_then(|mut shared| shared.take()));
}

/// Gives `emit` what the call says. This is inlined into the macros, where the compiler knows
/// whether there is anything to format. `None`, and counted, if formatting is nested too deep.
#[inline(always)]
pub fn content<R>(kind: Kind, call: &Call<'_>, emit: impl FnOnce(&Content<'_>) -> R) -> Option<R> {
    let Call { category, args, flows, .. } = *call;
    let unnamed =
        Content { site: category.site, category: category.text, flows, ..*Content::EMPTY };
    let is_plain = args.iter().all(|arg| arg.value.plain().is_some());
    if let (Label::Text(name), true) = (call.name, is_plain) {
        return Some(emit(&Content { name, args, ..unnamed }));
    }
    let mut guard = ScratchGuard::take(category.recipients, kind)?;
    let Scratch { text, args: list, .. } = guard.0.as_deref_mut()?;
    let name = text_of(call.name, text);
    if is_plain {
        return Some(emit(&Content { name, args, ..unnamed }));
    }
    format_all(list, call);
    Some(emit(&Content { name, list: Some(list), ..unnamed }))
}

#[inline(never)]
fn format_all(list: &mut ArgList, call: &Call<'_>) {
    call.args.iter().enumerate().for_each(|(index, arg)| list.push_nth(index, *arg));
}

/// A category that a call has chosen at run time, and that some recording wants.
#[doc(hidden)]
#[derive(Debug)]
pub struct ChosenCategory<'a> {
    category: Category<'a>,
    /// Has the text, if that was formatted.
    formatted: Option<ScratchGuard>,
}

impl ChosenCategory<'_> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn get(&self) -> Category<'_> {
        let formatted = self.formatted.as_ref().and_then(|guard| guard.0.as_deref());
        let text = formatted.map_or(self.category.text, |scratch| Text::Chosen(&scratch.text));
        Category { text, ..self.category }
    }
}

/// `of_site` is what the call's site gave, which has no category of its own.
#[doc(hidden)]
#[inline]
pub fn choose_category<'a>(of_site: Category<'a>, label: Label<'a>) -> Option<ChosenCategory<'a>> {
    let mut chosen = ChosenCategory { category: of_site, formatted: None };
    match label {
        Label::Text(text) => chosen.category.text = Text::Chosen(text.as_str()),
        Label::Formatted(_) => {
            let guard =
                chosen.formatted.insert(ScratchGuard::take(of_site.recipients, Kind::Instant)?);
            text_of(label, &mut guard.0.as_deref_mut()?.text);
        }
    }
    chosen.category.recipients = thread::narrow(of_site.recipients, chosen.get().text.as_str());
    Some(chosen).filter(|it| !it.category.recipients.is_empty())
}

/// One of the thread's spare scratches, or a fresh one. `drop` empties the option, and
/// `ManuallyDrop` saves a call to find that out.
struct ScratchGuard(ManuallyDrop<Option<Box<Scratch>>>);

impl ScratchGuard {
    fn take(recipients: Recipients, kind: Kind) -> Option<Self> {
        if NESTING.get() == MAX_NESTING {
            registry::count_dropped(recipients, kind.events());
            return None;
        }
        NESTING.set(NESTING.get() + 1);
        let mut scratch = Box::<Scratch>::take_spare().unwrap_or_else(shared_or_new_scratch);
        if let Some(next) = scratch.next.take() {
            next.keep_as_spare();
        }
        Some(Self(ManuallyDrop::new(Some(scratch))))
    }
}

impl Drop for ScratchGuard {
    fn drop(&mut self) {
        if let Some(mut scratch) = self.0.take()
            && scratch.text.capacity() <= KEPT_TEXT_BYTES
        {
            scratch.args.clear();
            scratch.next = Box::<Scratch>::take_spare();
            scratch.keep_as_spare();
        }
        NESTING.set(NESTING.get() - 1);
    }
}

impl fmt::Debug for ScratchGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScratchGuard").finish_non_exhaustive()
    }
}

#[inline(always)]
fn text_of<'a>(label: Label<'a>, scratch: &'a mut String) -> Text<'a> {
    /// Stops once the event is sure to be truncated.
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
            Text::Chosen(scratch)
        }
    }
}
