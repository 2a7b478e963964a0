//! Makes tasks of what Tokio tells `tracing` when it is built with `tokio_unstable`.
//!
//! Tokio has a span for each task, which it enters for each poll and once more to drop the future. An
//! event with the span's id reports each use of the task's waker. These become the same
//! [timelines](crate::tasks) as traced futures have. The spans of its timers, locks and channels would
//! bury the program's own, and are left out.

use super::callsites::TOKIO_TASKS;
use super::span::{Key, SHARDS};
use super::spans;
use crate::os::PerProcess;
use crate::recording::emit;
use crate::recording::recipients::Epoch;
use crate::tasks::wakes::Wakes;
use crate::tasks::{Name, Timeline};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::text::Text;
use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracing_core::Event;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id};

static TASKS: [PerProcess<KeyMap<Slot>>; SHARDS] = [const { PerProcess::new() }; SHARDS];

/// Whether any event of a waker has come. A filter may let the spans through and not those.
static HEARS_WAKERS: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The innermost task that this thread is polling. It is `None` between polls, and so needs no destructor.
    static POLLING: Cell<ManuallyDrop<Option<Box<Task>>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

struct Slot {
    layer: u32,
    /// `None` while a thread polls it.
    task: Option<Box<Task>>,
    wakes: Option<Arc<Wakes>>,
}

struct Task {
    key: Key,
    timeline: Timeline,
    /// False for the future of a `block_on`, whose waker Tokio does not report.
    has_reported_waker: bool,
    /// The task inside whose poll the last one ran, as a local task runs inside `block_on`.
    /// The outer `None` stands before the first poll.
    surrounding: Option<Option<Key>>,
    /// That of the last poll.
    epoch: Epoch,
    poll: Option<Poll>,
}

struct Poll {
    outer: Option<Box<Task>>,
    /// How often the task has entered its own span again, through `Span::current`.
    entered_again: u32,
}

fn with_table<R>(key: Key, work: impl FnOnce(&mut KeyMap<Slot>) -> R) -> Option<R> {
    let mut table = spans::lock_unless_allocating(&TASKS[key.shard_index()])?;
    Some(work(&mut table))
}

fn replace_polling(task: Option<Box<Task>>) -> Option<Box<Task>> {
    ManuallyDrop::into_inner(POLLING.replace(ManuallyDrop::new(task)))
}

pub fn spawn(key: Key, attributes: &Attributes<'_>) {
    let task = spans::allocating(|| {
        let mut spawn = Spawn::default();
        attributes.record(&mut spawn);
        spawn.into_task(key)
    });
    let Some(mut task) = task else { return };
    task.timeline.announce();
    let slot = Slot { layer: key.layer, task: Some(task), wakes: None };
    with_table(key, |table| spans::allocating(|| table.insert(key.word(), slot)));
}

/// Begins a poll, unless the span is only entered to give other code its context.
pub fn enter(key: Key) {
    let mut outer = replace_polling(None);
    if let Some(Task { key: own, poll: Some(poll), .. }) = outer.as_deref_mut()
        && *own == key
    {
        poll.entered_again += 1;
        replace_polling(outer);
        return;
    }
    // An executor always polls a task from the same place. `in_current_span` enters it from another task.
    let surrounding = outer.as_ref().map(|outer| outer.key);
    let is_poll = |task: &mut Box<Task>| {
        surrounding.is_none() || task.surrounding.is_none_or(|before| before == surrounding)
    };
    let task = with_table(key, |table| table.get_mut(&key.word())?.task.take_if(is_poll));
    let Some(mut task) = task.flatten() else {
        replace_polling(outer);
        return;
    };
    // Polls and wake-ups may have gone unseen while nothing recorded.
    let epoch = emit::running().epoch();
    if std::mem::replace(&mut task.epoch, epoch) != epoch || !HEARS_WAKERS.load(Relaxed) {
        task.timeline.skip_poll();
    }
    let had_wakes = task.timeline.wakes().is_some();
    task.timeline.begin_poll(task.has_reported_waker);
    if !had_wakes && let Some(wakes) = task.timeline.wakes() {
        with_table(key, |table| {
            let slot = table.get_mut(&key.word())?;
            spans::allocating(|| slot.wakes = Some(wakes.clone()));
            Some(())
        });
    }
    task.surrounding = Some(surrounding);
    task.poll = Some(Poll { outer, entered_again: 0 });
    replace_polling(Some(task));
}

/// Ends the thread's innermost poll, if that is of this span. A reload may have changed the layer.
pub fn exit(id: &Id) {
    let Some(mut task) = replace_polling(None) else { return };
    let is_own = task.key.id == id.into_u64();
    let Some(poll) = task.poll.take_if(|poll| is_own && poll.entered_again == 0) else {
        if let Some(poll) = task.poll.as_mut().filter(|_| is_own) {
            poll.entered_again -= 1;
        }
        replace_polling(Some(task));
        return;
    };
    task.timeline.end_poll();
    replace_polling(poll.outer);
    let (key, mut task) = (task.key, Some(task));
    with_table(key, |table| table.get_mut(&key.word()).map(|slot| slot.task = task.take()));
    if let Some(mut without_layer) = task {
        without_layer.timeline.end();
    }
}

pub fn close(key: Key) {
    let slot = with_table(key, |table| table.remove(&key.word())).flatten();
    if let Some(mut task) = slot.and_then(|slot| slot.task) {
        task.timeline.end();
    }
}

/// Ends the tasks of a layer that will hear no more of them.
pub fn close_all(layer: u32) {
    for table in &TASKS {
        let slots: Vec<_> = table.with(|table| {
            spans::allocating(|| table.extract_if(|_, slot| slot.layer == layer).collect())
        });
        slots.into_iter().filter_map(|(_, slot)| slot.task).for_each(|mut it| it.timeline.end());
    }
}

/// Takes one of the events that say what was done with a waker.
#[inline(never)]
pub fn waker_event(layer: u32, event: &Event<'_>) {
    if !HEARS_WAKERS.load(Relaxed) {
        HEARS_WAKERS.store(true, Relaxed);
    }
    let mut used = WakerUse::default();
    event.record(&mut used);
    if used.is_wake && used.span != 0 {
        let key = Key::new(layer, &Id::from_u64(used.span));
        if let Some(wakes) = with_table(key, |it| it.get(&key.word())?.wakes.clone()).flatten() {
            wakes.report();
        }
    }
}

#[derive(Default)]
struct WakerUse {
    is_wake: bool,
    span: u64,
}

impl Visit for WakerUse {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.is_wake |= field.name() == "op" && value.starts_with("waker.wake");
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        if field.name() == "task.id" {
            self.span = value;
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}

/// The fields of a task's span.
#[derive(Default)]
struct Spawn {
    kind: String,
    name: String,
    /// The type of a blocking task's closure.
    function: String,
    file: String,
    line: u64,
    id: u64,
}

impl Spawn {
    /// `None` for a worker thread, which Tokio starts as a blocking task that lasts for ever.
    fn into_task(self, key: Key) -> Option<Box<Task>> {
        let Self { kind, name, function, file, line, id } = self;
        if function.starts_with("tokio::runtime::scheduler::") {
            return None;
        }
        let name = if name.is_empty() { format!("{}:{line}", short_path(&file)) } else { name };
        let mut timeline = Timeline::new(&TOKIO_TASKS, Name::Shared(name.into()));
        timeline.args.push(Arg::new(Text::Static("kind"), &kind));
        timeline.args.push(Arg::new(Text::Static("task.id"), &id));
        let has_reported_waker = kind != "block_on";
        Some(Box::new(Task {
            key,
            timeline,
            has_reported_waker,
            surrounding: None,
            epoch: Epoch::default(),
            poll: None,
        }))
    }
}

impl Visit for Spawn {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "task.id" => self.id = value,
            "loc.line" => self.line = value,
            _ => {}
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = match field.name() {
            "kind" => &mut self.kind,
            "task.name" => &mut self.name,
            "fn" => &mut self.function,
            "loc.file" => &mut self.file,
            _ => return,
        };
        *text = format!("{value:?}");
    }
}

/// A file from a registry is named from its crate's folder on. Any other path may hold a home folder,
/// and is cut to the file's name.
fn short_path(file: &str) -> &str {
    match crate::vocabulary::site_id::without_cargo_home(file) {
        in_crate if in_crate.len() < file.len() => in_crate,
        _ => file.rsplit(['/', '\\']).next().unwrap_or(file),
    }
}
