//! The call stacks of a trace, with one id for each, whichever sequences declare it.

use super::stack_tables::StackTables;
use crate::encoding::header::{TRACE_CLOCK, WALL_CLOCK};
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::{ClockSnapshot, ProfilePacket};
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload::Bytes, each_field, message};
use crate::read::decode::packet::Packet;
use crate::read::names::recorded::RecordedSymbols;
use crate::read::names::{Frame, Function};
use crate::vocabulary::hash::KeyMap;
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Stands for a stack or a frame that the trace does not give.
pub const UNKNOWN: &str = "[unknown]";

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackId(pub u64);

/// One function of a stack.
#[derive(Clone)]
pub struct Call {
    /// Code without a name goes by its file, in brackets.
    pub function: Arc<str>,
    /// Where in the function: a file and a line, or for code without a name its address.
    pub place: Option<Arc<str>>,
    /// Whether the compiler has put its code into that of its caller.
    pub is_inlined: bool,
}

impl Call {
    /// For a frame of which nothing is known but what the profiler wrote.
    fn of_frame(frame: &Frame) -> Self {
        let (function, place) = match (&*frame.name, &*frame.module.file_name()) {
            // The second is how the first releases wrote a stack that they could not take.
            ("", "") | ("(unknown)", _) => (UNKNOWN.into(), None),
            ("", module) => {
                let place = format!("{module}+{:#x}", frame.address);
                (format!("[{module}]").into(), Some(place.into()))
            }
            _ => (frame.name.clone(), None),
        };
        Self { function, place, is_inlined: false }
    }

    fn of_function(function: &Function, is_inlined: bool) -> Self {
        let place = match (&function.file, function.line) {
            (Some(file), Some(line)) => Some(format!("{file}:{line}").into()),
            (file, _) => file.clone(),
        };
        Self { function: function.name.clone(), place, is_inlined }
    }
}

/// Numbers things from zero, giving equal things one number.
#[derive(Clone)]
pub struct Numbered<T> {
    things: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { things: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, thing: T) -> usize {
        *self.numbers.entry(thing).or_insert_with_key(|thing| {
            self.things.push(thing.clone());
            self.things.len() - 1
        })
    }

    /// `None` for a new thing, once there are `limit` things.
    pub fn number_below(&mut self, limit: usize, thing: T) -> Option<usize> {
        (self.things.len() < limit || self.numbers.contains_key(&thing)).then(|| self.number(thing))
    }

    pub fn get(&self, number: usize) -> &T {
        &self.things[number]
    }
}

#[derive(Default)]
struct Declared {
    tables: StackTables,
    /// The frames and stacks that have been used, by the sequence's own ids.
    frame_numbers: KeyMap<u32>,
    stack_ids: KeyMap<StackId>,
}

#[derive(Default)]
pub struct Stacks {
    /// By the key of the sequence.
    declared: KeyMap<Declared>,
    frames: Numbered<Frame>,
    /// The numbers of their frames, the outermost first.
    stacks: Numbered<Arc<[u32]>>,
    pub recorded: RecordedSymbols,
    /// The trace's clock and the wall clock in the first snapshot that has both, and the latest time since.
    start: Option<(u64, SystemTime)>,
    latest: u64,
    /// By the number of a frame, once it has been looked up.
    calls: RefCell<KeyMap<Vec<Call>>>,
}

impl Stacks {
    /// Takes what a packet declares.
    pub fn follow(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        if packet.clears_state {
            self.declared.remove(&packet.sequence_key());
        }
        each_field(packet.interned.unwrap_or_default(), |field, payload| match payload {
            Bytes(entry) if StackTables::takes(field) => {
                self.declared.entry(packet.sequence_key()).or_default().tables.add(field, entry)
            }
            _ => Ok(()),
        })
    }

    /// Takes a packet without a track event, with its time, for what it says of the frames' names.
    pub fn take_other(&mut self, packet: &Packet<'_>, time: Option<u64>) -> Decoded<()> {
        self.latest = self.latest.max(time.unwrap_or(0));
        if let (None, Some(snapshot)) = (self.start, packet.snapshot) {
            let snapshot: ClockSnapshot = message(snapshot)?;
            let reading = |id| snapshot.clocks.iter().find(|it| it.clock_id() == id)?.timestamp;
            let wall = reading(WALL_CLOCK).map(Duration::from_nanos);
            let wall = wall.and_then(|it| SystemTime::UNIX_EPOCH.checked_add(it));
            self.start = reading(TRACE_CLOCK).zip(wall);
        }
        match packet.note_in(trace_packet::MODULE_SYMBOLS) {
            Some(symbols) => self.recorded.add(packet.machine, symbols),
            None => Ok(()),
        }
    }

    /// From the trace's start to its last sample, by the wall clock.
    pub fn lifetime(&self) -> Option<RangeInclusive<SystemTime>> {
        let (time, wall) = self.start?;
        Some(wall..=wall.checked_add(Duration::from_nanos(self.latest.saturating_sub(time)))?)
    }

    /// The stack that a sequence means by `iid`.
    pub fn resolve(&mut self, sequence: u64, iid: u64) -> StackId {
        let declared = self.declared.entry(sequence).or_default();
        if let Some(&known) = declared.stack_ids.get(&iid) {
            return known;
        }
        let machine = (sequence >> 32) as u32;
        let mut frames = Vec::new();
        for frame in declared.tables.stacks.remove(&iid).unwrap_or_default() {
            let new = || self.frames.number(declared.tables.frame(frame, machine)) as u32;
            frames.push(*declared.frame_numbers.entry(frame).or_insert_with(new));
        }
        let is_declared = !frames.is_empty();
        let id = StackId(self.stacks.number(frames.into()) as u64);
        if is_declared {
            declared.stack_ids.insert(iid, id);
        }
        id
    }

    /// The stack of each of a heap profile's samples, in their order.
    pub fn resolve_heap(&mut self, sequence: u64, profile: &ProfilePacket) -> Vec<StackId> {
        // A profile that carries its own tables sets those of its sequence aside.
        let own = Declared { tables: StackTables::of_profile(profile), ..Declared::default() };
        let set_aside = match profile.callstacks.is_empty() {
            true => None,
            false => Some(self.declared.insert(sequence, own).unwrap_or_default()),
        };
        let samples = profile.process_dumps.iter().flat_map(|dump| &dump.samples);
        let stacks = samples.map(|sample| self.resolve(sequence, sample.callstack_id())).collect();
        if let Some(declared) = set_aside {
            self.declared.insert(sequence, declared);
        }
        stacks
    }

    /// Drops what is needed only while packets are read. The ids stay valid.
    pub fn forget_declarations(&mut self) {
        self.declared = KeyMap::default();
    }

    /// Each frame of the stacks that have been resolved.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.things.iter()
    }

    /// The functions of a stack, the outermost first. There is at least one. Ask only after a whole
    /// pass, since a trace has its symbols at its end.
    pub fn calls(&self, StackId(id): StackId) -> Vec<Call> {
        let (mut known, mut calls) = (self.calls.borrow_mut(), Vec::new());
        for &number in self.stacks.get(id as usize).iter() {
            let look_up = || self.calls_at(self.frames.get(number as usize));
            calls.extend_from_slice(known.entry(number.into()).or_insert_with(look_up));
        }
        if calls.is_empty() {
            calls.push(Call::of_frame(&Frame::default()));
        }
        calls
    }

    /// The functions that are running at one address, the outermost first.
    fn calls_at(&self, frame: &Frame) -> Vec<Call> {
        let functions = match self.recorded.at(frame) {
            Some(recorded) => recorded.to_vec(),
            #[cfg(feature = "cli")]
            None => {
                crate::read::names::symbolizer::functions_by_local_files(frame, &self.lifetime())
            }
            #[cfg(not(feature = "cli"))]
            None => Vec::new(),
        };
        if functions.is_empty() {
            return vec![Call::of_frame(frame)];
        }
        let outermost_first = functions.iter().rev().enumerate();
        outermost_first.map(|(depth, function)| Call::of_function(function, depth > 0)).collect()
    }
}
