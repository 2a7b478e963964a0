//! What the rest of a trace says about the threads and processes of one machine.

use crate::encoding::schema::field::{process, process_tree, thread};
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload::*, each_field, find_varint, text};
use crate::read::decode::tracks::{Descriptor, Role};
use crate::read::decode::translation::{Emitter, Home};
use crate::vocabulary::hash::{self, KeyMap};
use std::io;

#[derive(Default)]
pub struct Directory {
    /// The uuids of the tracks that track events use, by tid and by pid. As in Perfetto, markers go on
    /// the same tracks, so that the two kinds of slices nest.
    threads: KeyMap<u64>,
    processes: KeyMap<u64>,
    pub thread_names: KeyMap<String>,
    process_names: KeyMap<String>,
}

impl Directory {
    /// `uuid` is the track's as it is written.
    pub fn add_track(&mut self, track: &Descriptor, uuid: u64) {
        match track.role {
            Role::Thread { tid, .. } => _ = self.threads.insert(tid, uuid),
            Role::Process { pid } => _ = self.processes.insert(pid.into(), uuid),
            Role::Other | Role::Counter { .. } => {}
        }
    }

    pub fn add_process_tree(&mut self, tree: &[u8]) -> Decoded<()> {
        each_field(tree, |field, payload| {
            let (names, entry, id_field, name_field) = match (field, payload) {
                (process_tree::PROCESSES, Bytes(entry)) => {
                    (&mut self.process_names, entry, process::PID, process::CMDLINE)
                }
                (process_tree::THREADS, Bytes(entry)) => {
                    (&mut self.thread_names, entry, thread::TID, thread::NAME)
                }
                _ => return Ok(()),
            };
            // Of a command line, the first word is the name.
            let mut name = None;
            each_field(entry, |field, payload| {
                if let (true, Bytes(word)) = (field == name_field, payload) {
                    name.get_or_insert_with(|| text(word).into_owned());
                }
                Ok(())
            })?;
            names.extend(find_varint(entry, id_field)?.zip(name));
            Ok(())
        })
    }

    pub fn has_track(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid.into())
    }

    /// The uuid of a process's track, which is described first if need be.
    pub fn process(&self, out: &mut Emitter, pid: u32) -> io::Result<u64> {
        if let Some(&uuid) = self.processes.get(&pid.into()) {
            return Ok(uuid);
        }
        let uuid = hash::text(pid.into(), b"ftrace process");
        out.describe(uuid, Home::Process { pid }, name(&self.process_names, pid))?;
        Ok(uuid)
    }

    /// The same for a thread. An end need not say its `pid`, and so describes nothing.
    pub fn thread(&self, out: &mut Emitter, pid: Option<u32>, tid: u32) -> io::Result<u64> {
        if let Some(&uuid) = self.threads.get(&tid.into()) {
            return Ok(uuid);
        }
        let uuid = hash::text(tid.into(), b"ftrace thread");
        if let Some(pid) = pid {
            self.process(out, pid)?;
            out.describe(uuid, Home::Thread { pid, tid }, name(&self.thread_names, tid))?;
        }
        Ok(uuid)
    }
}

fn name(names: &KeyMap<String>, id: u32) -> &str {
    names.get(&id.into()).map_or("", String::as_str)
}
