//! Gives call stacks their ids in one sequence, and declares each with its frames and their names.

use super::code::frame::Frame;
use crate::encoding::schema::{
    self, Callstack, InternedData, InternedString, Mapping, TracePacket,
};
use crate::recording::outbox::Outbox;
use crate::vocabulary::hash::{self, KeyMap, KeySet};

#[derive(Default)]
pub struct StackTable {
    modules: KeySet,
    /// By hash, as are the stacks.
    frames: KeyMap<u64>,
    stacks: KeyMap<u64>,
}

fn key_of(frame: &Frame) -> u64 {
    match frame {
        Frame::Code { module, address } => hash::combine(module.number, *address),
        Frame::MadeUp(name) => hash::text(0, name.as_bytes()),
    }
}

fn text(iid: u64, bytes: impl Into<Vec<u8>>) -> InternedString {
    InternedString { iid: Some(iid), str: Some(bytes.into().into()) }
}

impl StackTable {
    pub fn known(&self, frames: &[Frame]) -> Option<u64> {
        self.stacks.get(&Self::key(frames)).copied()
    }

    fn key(frames: &[Frame]) -> u64 {
        frames.iter().map(key_of).fold(0, hash::combine)
    }

    /// `frames` start with the innermost. With none, the stack is one frame named `(unknown)`.
    pub fn id(&mut self, frames: &[Frame], out: &mut Outbox) -> u64 {
        if let Some(id) = self.known(frames) {
            return id;
        }
        let (id, mut data) = (self.stacks.len() as u64 + 1, InternedData::default());
        let mut frame_ids: Vec<_> =
            frames.iter().rev().map(|it| self.frame_id(it, &mut data)).collect();
        if frames.is_empty() {
            frame_ids.push(self.frame_id(&Frame::MadeUp("(unknown)"), &mut data));
        }
        data.callstacks.push(Callstack { iid: Some(id), frame_ids });
        out.declare(TracePacket { interned_data: Some(data), ..Default::default() });
        self.stacks.insert(Self::key(frames), id);
        id
    }

    fn frame_id(&mut self, frame: &Frame, data: &mut InternedData) -> u64 {
        let new = self.frames.len() as u64 + 1;
        let id = *self.frames.entry(key_of(frame)).or_insert(new);
        if id != new {
            return id;
        }
        let (code, address, name) = match frame {
            Frame::Code { module, address } => {
                (Some(module), *address, module.function_name(*address))
            }
            Frame::MadeUp(name) => (None, 0, Some((*name).to_owned())),
        };
        let module = code.map_or(0, |it| it.number) + 1;
        if self.modules.insert(module) {
            data.mapping_paths
                .push(text(3 * module, code.map_or("", |it| it.path.trim_start_matches('/'))));
            data.build_ids.push(text(3 * module + 1, code.map_or(&[][..], |it| &it.build_id)));
            // With no addresses, Perfetto knows the module again when it is declared once more.
            data.mappings.push(Mapping {
                iid: Some(module),
                build_id: Some(3 * module + 1),
                path_string_ids: vec![3 * module],
                ..Default::default()
            });
        }
        data.function_names.push(text(3 * id + 2, name.unwrap_or_default()));
        let rel_pc = Some(address);
        data.frames.push(schema::Frame {
            iid: Some(id),
            function_name_id: Some(3 * id + 2),
            mapping_id: Some(module),
            rel_pc,
        });
        id
    }
}
