//! Gives call stacks their ids in one sequence, and declares each with its frames, names and modules.
//!
//! A frame has its exact address in its module's file, so that debug files can later give its line and
//! the functions that were inlined there. Its name is that of the function in the symbol table.

use super::code::frame::Frame;
use super::code::module::Module;
use crate::encoding::perf_map;
use crate::encoding::schema::{
    self, Callstack, InternedData, InternedString, Mapping, TracePacket,
};
use crate::recording::outbox::Outbox;
use crate::vocabulary::hash::{self, KeyMap};

/// Perfetto adds up a heap wrongly if two ids stand for one stack. That could be so when a library is
/// loaded twice, so the ids go by what is declared. Each map's keys are hashes.
#[derive(Default)]
pub struct StackTable {
    mappings: KeyMap<u64>,
    names: KeyMap<u64>,
    frames: KeyMap<u64>,
    stacks: KeyMap<u64>,
    /// The same ids by what the unwinder gives, so that known frames and stacks need no look-up of names.
    seen_frames: KeyMap<u64>,
    seen_stacks: KeyMap<u64>,
    /// Strings of all kinds are numbered together, so that a heap profile can put them in one table.
    strings: u64,
}

/// Equal for equal frames.
pub fn key_of(frame: &Frame) -> u64 {
    match frame {
        Frame::Code { module, address } => hash::combine(module.number, *address),
        Frame::MadeUp(name) => hash::text(0, name.as_bytes()),
    }
}

fn key_of_stack(frames: &[Frame]) -> u64 {
    frames.iter().map(key_of).fold(0, hash::combine)
}

impl StackTable {
    pub fn has(&self, frames: &[Frame]) -> bool {
        self.seen_stacks.contains_key(&key_of_stack(frames))
    }

    /// `frames` start with the innermost, and there is at least one.
    pub fn id(&mut self, frames: &[Frame], out: &mut Outbox) -> u64 {
        let seen_key = key_of_stack(frames);
        if let Some(&id) = self.seen_stacks.get(&seen_key) {
            return id;
        }
        let mut new = InternedData::default();
        let frame_ids: Vec<u64> =
            frames.iter().rev().map(|it| self.frame_id(it, &mut new)).collect();
        let (key, next_id) =
            (frame_ids.iter().copied().fold(0, hash::combine), self.stacks.len() as u64 + 1);
        let id = *self.stacks.entry(key).or_insert(next_id);
        if id == next_id {
            new.callstacks.push(Callstack { iid: Some(id), frame_ids });
            out.declare(TracePacket { interned_data: Some(new), ..Default::default() });
        }
        self.seen_stacks.insert(seen_key, id);
        id
    }

    fn frame_id(&mut self, frame: &Frame, new: &mut InternedData) -> u64 {
        if let Some(&id) = self.seen_frames.get(&key_of(frame)) {
            return id;
        }
        let (module, address, name) = match frame {
            Frame::Code { module, address } => {
                (Some(&**module), *address, module.function_name(*address).unwrap_or_default())
            }
            Frame::MadeUp(name) => (None, 0, (*name).to_owned()),
        };
        let (name_id, mapping_id) = (self.name_id(name, new), self.mapping_id(module, new));
        let key = hash::combine(hash::combine(name_id, mapping_id), address);
        let next_id = self.frames.len() as u64 + 1;
        let id = *self.frames.entry(key).or_insert(next_id);
        if id == next_id {
            new.frames.push(schema::Frame {
                iid: Some(id),
                function_name_id: Some(name_id),
                mapping_id: Some(mapping_id),
                rel_pc: Some(address),
            });
        }
        self.seen_frames.insert(key_of(frame), id);
        id
    }

    fn name_id(&mut self, name: String, new: &mut InternedData) -> u64 {
        let key = hash::text(0, name.as_bytes());
        if let Some(&id) = self.names.get(&key) {
            return id;
        }
        let id = self.add_string(name.into_bytes(), &mut new.function_names);
        self.names.insert(key, id);
        id
    }

    /// A mapping has no addresses, so Perfetto takes it for the same in every process and every file.
    fn mapping_id(&mut self, module: Option<&Module>, new: &mut InternedData) -> u64 {
        let path = match module {
            Some(Module { jit_pid: Some(pid), .. }) => perf_map::path(*pid),
            Some(module) => module.path.clone(),
            None => String::new(),
        };
        let build_id = module.map(|it| it.build_id.clone()).unwrap_or_default();
        let text = module.map(|it| it.text).unwrap_or_default();
        let key = hash::text(hash::text(text.file_offset, path.as_bytes()), &build_id);
        if let Some(&id) = self.mappings.get(&key) {
            return id;
        }
        // Perfetto puts a slash before each part of a path.
        let path_id = self.add_string(path.trim_start_matches('/').into(), &mut new.mapping_paths);
        let id = self.mappings.len() as u64 + 1;
        let mapping = Mapping {
            iid: Some(id),
            build_id: Some(self.add_string(build_id, &mut new.build_ids)),
            exact_offset: Some(text.file_offset),
            load_bias: Some(text.address.saturating_sub(text.file_offset)),
            path_string_ids: vec![path_id],
        };
        new.mappings.push(mapping);
        self.mappings.insert(key, id);
        id
    }

    fn add_string(&mut self, text: Vec<u8>, table: &mut Vec<InternedString>) -> u64 {
        self.strings += 1;
        table.push(InternedString { iid: Some(self.strings), str: Some(text.into()) });
        self.strings
    }
}
