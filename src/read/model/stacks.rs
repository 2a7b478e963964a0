//! The call stacks of a trace, with one id for each, whichever sequences declare it.

use crate::encoding::schema::field::interned_data;
use crate::encoding::schema::{self, Callstack, InternedString, Mapping};
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload::Bytes, each_field, message, text};
use crate::read::decode::packet::Packet;
use crate::vocabulary::hash::KeyMap;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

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
}

/// A return address, or the address at which a thread was stopped.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Frame {
    /// Empty if the trace gives none.
    function: Arc<str>,
    /// The name of the program or library, without its folders.
    module: Arc<str>,
    /// In the module.
    address: u64,
}

impl Frame {
    /// The functions that are running at this address, the outermost first.
    fn calls(&self) -> Vec<Call> {
        let Self { function, module, address } = self;
        vec![match (&**function, &**module) {
            // The second is how the first releases wrote a stack that they could not take.
            ("", "") | ("(unknown)", _) => Call { function: UNKNOWN.into(), place: None },
            ("", _) => Call {
                function: format!("[{module}]").into(),
                place: Some(format!("{module}+{address:#x}").into()),
            },
            _ => Call { function: function.clone(), place: None },
        }]
    }
}

/// Numbers things from zero, giving equal things one number.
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

    pub fn get(&self, number: usize) -> &T {
        &self.things[number]
    }
}

/// What one sequence has declared, by its own ids.
#[derive(Default)]
struct Declared {
    functions: KeyMap<Arc<str>>,
    paths: KeyMap<Arc<str>>,
    mappings: KeyMap<Mapping>,
    frames: KeyMap<schema::Frame>,
    stacks: KeyMap<Vec<u64>>,
    /// The frames and stacks that have been used.
    frame_numbers: KeyMap<u32>,
    stack_ids: KeyMap<StackId>,
}

impl Declared {
    fn frame(&self, iid: u64) -> Frame {
        let Some(frame) = self.frames.get(&iid) else { return Frame::default() };
        let mapping = self.mappings.get(&frame.mapping_id());
        let path = mapping.and_then(|it| self.paths.get(it.path_string_ids.last()?));
        Frame {
            function: self.functions.get(&frame.function_name_id()).cloned().unwrap_or_default(),
            module: path.and_then(|path| path.rsplit('/').next()).unwrap_or_default().into(),
            address: frame.rel_pc(),
        }
    }
}

#[derive(Default)]
pub struct Stacks {
    /// By the key of the sequence.
    declared: KeyMap<Declared>,
    frames: Numbered<Frame>,
    /// The numbers of their frames, the outermost first.
    stacks: Numbered<Arc<[u32]>>,
}

impl Stacks {
    /// Takes what a packet declares.
    pub fn follow(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        use interned_data::{CALLSTACKS, FRAMES, FUNCTION_NAMES, MAPPING_PATHS, MAPPINGS};
        if packet.clears_state {
            self.declared.remove(&packet.sequence_key());
        }
        each_field(packet.interned.unwrap_or_default(), |number, payload| {
            let (FUNCTION_NAMES | MAPPING_PATHS | FRAMES | MAPPINGS | CALLSTACKS, Bytes(entry)) =
                (number, payload)
            else {
                return Ok(());
            };
            let declared = self.declared.entry(packet.sequence_key()).or_default();
            let string =
                || message(entry).map(|it: InternedString| (it.iid(), text(it.str()).into()));
            match number {
                FUNCTION_NAMES => declared.functions.extend([string()?]),
                MAPPING_PATHS => declared.paths.extend([string()?]),
                FRAMES => {
                    let frame: schema::Frame = message(entry)?;
                    declared.frames.insert(frame.iid(), frame);
                }
                MAPPINGS => {
                    let mapping: Mapping = message(entry)?;
                    declared.mappings.insert(mapping.iid(), mapping);
                }
                _ => {
                    let stack: Callstack = message(entry)?;
                    declared.stacks.insert(stack.iid(), stack.frame_ids);
                }
            }
            Ok(())
        })
    }

    /// The stack that a sequence means by `iid`.
    pub fn resolve(&mut self, sequence: u64, iid: u64) -> StackId {
        let declared = self.declared.entry(sequence).or_default();
        if let Some(&known) = declared.stack_ids.get(&iid) {
            return known;
        }
        let mut frames = Vec::new();
        for frame in declared.stacks.remove(&iid).unwrap_or_default() {
            let known = declared.frame_numbers.get(&frame).copied();
            let number = known.unwrap_or_else(|| self.frames.number(declared.frame(frame)) as u32);
            declared.frame_numbers.insert(frame, number);
            frames.push(number);
        }
        let is_declared = !frames.is_empty();
        let id = StackId(self.stacks.number(frames.into()) as u64);
        declared.stack_ids.extend(is_declared.then_some((iid, id)));
        id
    }

    /// Drops what is needed only while packets are read. The ids stay valid.
    pub fn forget_declarations(&mut self) {
        self.declared = KeyMap::default();
    }

    /// The functions of a stack, the outermost first. There is at least one.
    pub fn calls(&self, StackId(id): StackId) -> Vec<Call> {
        match &**self.stacks.get(id as usize) {
            [] => Frame::default().calls(),
            frames => frames.iter().flat_map(|&it| self.frames.get(it as usize).calls()).collect(),
        }
    }
}
