//! The strings, mappings, frames and stacks that one sequence has declared, by its own ids.

use crate::encoding::schema::field::interned_data;
use crate::encoding::schema::{self, Callstack, InternedString, Mapping, ProfilePacket};
use crate::read::decode::Decoded;
use crate::read::decode::fields::{message, text};
use crate::read::names::{Frame, Module};
use crate::vocabulary::hash::KeyMap;
use bytes::Bytes;
use std::sync::Arc;

#[derive(Default)]
pub struct StackTables {
    functions: KeyMap<Arc<str>>,
    paths: KeyMap<Bytes>,
    build_ids: KeyMap<Bytes>,
    mappings: KeyMap<Mapping>,
    frames: KeyMap<schema::Frame>,
    /// The ids of their frames, the outermost first.
    pub stacks: KeyMap<Vec<u64>>,
    /// The mappings that frames have used.
    modules: KeyMap<Arc<Module>>,
}

impl StackTables {
    /// Whether [`add`](Self::add) has a use for this field of `InternedData`.
    pub fn takes(field: u32) -> bool {
        use interned_data::*;
        matches!(field, FUNCTION_NAMES | MAPPING_PATHS | BUILD_IDS | MAPPINGS | FRAMES | CALLSTACKS)
    }

    /// Takes one entry of `InternedData`.
    pub fn add(&mut self, field: u32, entry: &[u8]) -> Decoded<()> {
        match field {
            interned_data::FUNCTION_NAMES => self.add_function(&message(entry)?),
            interned_data::MAPPING_PATHS => add_string(&mut self.paths, &message(entry)?),
            interned_data::BUILD_IDS => add_string(&mut self.build_ids, &message(entry)?),
            interned_data::MAPPINGS => self.add_mapping(message(entry)?),
            interned_data::FRAMES => self.add_frame(message(entry)?),
            interned_data::CALLSTACKS => self.add_stack(message(entry)?),
            _ => {}
        }
        Ok(())
    }

    /// The tables that a heap profile carries for itself, in which all strings share one.
    pub fn of_profile(profile: &ProfilePacket) -> Self {
        let mut tables = Self::default();
        for string in &profile.strings {
            tables.add_function(string);
            add_string(&mut tables.paths, string);
            add_string(&mut tables.build_ids, string);
        }
        profile.mappings.iter().for_each(|mapping| tables.add_mapping(mapping.clone()));
        profile.frames.iter().for_each(|frame| tables.add_frame(*frame));
        profile.callstacks.iter().for_each(|stack| tables.add_stack(stack.clone()));
        tables
    }

    fn add_function(&mut self, name: &InternedString) {
        self.functions.insert(name.iid(), text(name.str()).into());
    }

    fn add_mapping(&mut self, mapping: Mapping) {
        self.mappings.insert(mapping.iid(), mapping);
    }

    fn add_frame(&mut self, frame: schema::Frame) {
        self.frames.insert(frame.iid(), frame);
    }

    fn add_stack(&mut self, stack: Callstack) {
        self.stacks.insert(stack.iid(), stack.frame_ids);
    }

    /// What is not declared is empty.
    pub fn frame(&mut self, iid: u64, machine: u32) -> Frame {
        let Some(frame) = self.frames.get(&iid) else { return Frame::default() };
        let name = self.functions.get(&frame.function_name_id()).cloned().unwrap_or_default();
        let mapping = self.mappings.get(&frame.mapping_id());
        let is_exact = name.is_empty() || mapping.is_some_and(|it| it.exact_offset.is_some());
        let module = self.modules.entry(frame.mapping_id()).or_insert_with(|| {
            let Some(mapping) = mapping else { return Arc::default() };
            let parts = mapping.path_string_ids.iter().map_while(|id| self.paths.get(id));
            let build_id = self.build_ids.get(&mapping.build_id()).cloned().unwrap_or_default();
            Arc::new(Module { machine, path: joined_path(parts), build_id: build_id.into() })
        });
        Frame { name, module: module.clone(), address: frame.rel_pc(), is_exact }
    }
}

fn add_string(table: &mut KeyMap<Bytes>, string: &InternedString) {
    table.insert(string.iid(), string.str.clone().unwrap_or_default());
}

/// As Perfetto does it: each part gets a slash in front, but the whole never starts with two.
fn joined_path<'a>(parts: impl Iterator<Item = &'a Bytes>) -> Vec<u8> {
    let mut path = Vec::new();
    for part in parts {
        path.push(b'/');
        path.extend_from_slice(part);
    }
    if path.starts_with(b"//") {
        path.remove(0);
    }
    path
}
