//! Unwinds the stacks of waits and of their wakers, and writes them as events.

use super::events::{Arrow, Event, EventWriter, Value};
use super::frame_pointer::Recovery;
use super::kinds::{self, Blocker};
use super::report::{Look, Report, Step, Waker};
use crate::encoding::schema::track_event::Type;
use crate::encoding::waits;
use crate::os::{blocked::Blocked, procfs::Procfs};
use crate::profile::code::frame::Frame;
use crate::profile::code::unwinder::Unwinder;
use crate::profile::stack_table::key_of;
use crate::recording::outbox::{Destination, Outbox};
use crate::vocabulary::hash::{self, KeyMap};
use std::sync::Arc;

/// The text of a stack has the innermost functions up to these limits.
const FUNCTIONS_IN_TEXT: usize = 12;
const CHARS_OF_FUNCTION: usize = 120;
const MAX_KNOWN_PLACES: usize = 1024;

/// A stack as it is written.
struct Place {
    /// `None` for that of a waker.
    blocker: Option<Blocker>,
    frames: Vec<Frame>,
    text: String,
}

pub struct WaitWriter {
    events: EventWriter,
    recovery: Recovery,
    /// By a hash of the system call and the frames, since looking up names takes long.
    places: KeyMap<Arc<Place>>,
    /// Of the waits that have begun, by tid.
    open: KeyMap<Arc<Place>>,
}

impl WaitWriter {
    pub fn new(to: Destination, procfs: Procfs) -> Self {
        Self {
            events: EventWriter::new(to),
            recovery: Recovery::new(procfs),
            places: KeyMap::default(),
            open: KeyMap::default(),
        }
    }

    pub fn outbox(&mut self) -> &mut Outbox {
        &mut self.events.out
    }

    pub fn write(&mut self, Report { pid, tid, time, step }: Report, unwinder: &mut Unwinder) {
        let end = Event {
            kind: Type::SliceEnd,
            time,
            pid,
            tid,
            name: None,
            annotations: &[],
            arrow: None,
        };
        match step {
            Step::Began(look) => {
                self.begin(Event { kind: Type::SliceBegin, ..end }, look, unwinder)
            }
            Step::Ended(Some(waker)) => self.end_by_waker(end, waker, unwinder),
            Step::Ended(None) => self.end(end, Vec::new()),
            Step::Unfinished => self.end(end, vec![(waits::UNFINISHED, Value::True)]),
        }
    }

    fn begin(&mut self, begin: Event<'_>, look: Option<Look>, unwinder: &mut Unwinder) {
        let place = match look {
            Some(Look { blocked: Blocked { call, stack }, time, is_join }) => {
                let frames = self.recovery.unwind(unwinder, begin.pid, time, stack);
                let call = if is_join { kinds::JOINING } else { kinds::of_call(call.as_ref()) };
                self.place(Some(call), frames)
            }
            None => self.place(None, vec![Frame::MadeUp(waits::NOT_SEEN)]),
        };
        let unknown = Blocker { name: waits::NOT_SEEN, kind: waits::kind::UNKNOWN };
        let Blocker { name, kind } = place.blocker.unwrap_or(unknown);
        let annotations = &[
            (waits::KIND, Value::Text(kind)),
            (waits::STACK, Value::Text(&place.text)),
            (waits::STACK_ID, Value::Stack(&place.frames)),
        ];
        self.events.write(&Event { name: Some(name), annotations, ..begin });
        self.open.insert(begin.tid.into(), place);
    }

    fn end(&mut self, end: Event<'_>, annotations: Vec<(&str, Value<'_>)>) {
        let Some(place) = self.open.remove(&end.tid.into()) else { return };
        let mut annotations = annotations;
        annotations.push((waits::STACK_ID, Value::Stack(&place.frames)));
        self.events.write(&Event { annotations: &annotations, ..end });
    }

    fn end_by_waker(&mut self, end: Event<'_>, waker: Waker, unwinder: &mut Unwinder) {
        let frames = waker.stack.map(|stack| unwinder.unwind(end.pid, end.time, &stack));
        let place = frames.map(|frames| self.place(None, frames));
        let stack = place.as_ref().map_or("[thread exit]", |place| &place.text);
        let mut annotations = vec![
            (waits::WAKER_NAME, Value::Text(&waker.name)),
            (waits::WAKER_STACK, Value::Text(stack)),
            (waits::WAKER_TID, Value::Number(waker.tid.into())),
        ];
        if let Some(place) = &place {
            annotations.push((waits::WAKER_STACK_ID, Value::Stack(&place.frames)));
        }
        if !waker.is_certain {
            annotations.push((waits::WAKER_UNCERTAIN, Value::True));
        }
        self.end(end, annotations);

        let flow = hash::combine(self.events.out.to.ids.salted(end.tid.into()), end.time);
        let annotations = &[(waits::STACK, Value::Text(stack))];
        let instant = Event { kind: Type::Instant, annotations, ..end };
        self.events.write(&Event {
            tid: waker.tid,
            name: Some(waits::WAKE),
            arrow: Some(Arrow::From(flow)),
            ..instant
        });
        // An arrow leads to the start of a slice, so the wait itself cannot take it.
        let doubt = if waker.is_certain { "" } else { "probably " };
        self.events.write(&Event {
            time: waker.resumed.max(end.time + 1),
            name: Some(&format!("{doubt}woken by {}", waker.name)),
            annotations: &[(waits::WAKER_STACK, Value::Text(stack))],
            arrow: Some(Arrow::To(flow)),
            ..instant
        });
    }

    /// `call` is what the system call says of a wait.
    fn place(&mut self, call: Option<Blocker>, mut frames: Vec<Frame>) -> Arc<Place> {
        let call_key = hash::text(0, call.map_or("", |it| it.name).as_bytes());
        let key = frames.iter().map(key_of).fold(call_key, hash::combine);
        if self.places.len() == MAX_KNOWN_PLACES {
            self.places.clear();
        }
        let new = || {
            let blocker = call.map(|call| kinds::name_the_call(call, &mut frames));
            Arc::new(Place { blocker, text: text_of(&frames), frames })
        };
        self.places.entry(key).or_insert_with(new).clone()
    }
}

/// Leaves out the standard library and libc, unless there is nothing else.
fn text_of(frames: &[Frame]) -> String {
    let name_of = |frame: &Frame| match (kinds::function_name(frame), frame) {
        (None, Frame::Code { module, address }) => {
            format!("{}+{address:#x}", module.path.rsplit('/').next().unwrap_or_default())
        }
        (name, _) => name.unwrap_or_default().chars().take(CHARS_OF_FUNCTION).collect(),
    };
    let own = frames.iter().filter(|it| !kinds::is_in_libc(it)).map(name_of);
    let mut names: Vec<String> =
        own.filter(|name| !kinds::is_standard(name)).take(FUNCTIONS_IN_TEXT).collect();
    if names.is_empty() {
        names.extend(frames.iter().take(FUNCTIONS_IN_TEXT).map(name_of));
    }
    names.join("\n")
}
