//! The tracks that the events of a JSON trace are on.

use super::event::Event;
use super::syntax::Value;
use crate::read::decode::translation::{Emitter, Home};
use crate::vocabulary::hash::{self, KeyMap};
use std::io;

/// Above the pids and tids of Linux, and within what Perfetto takes.
const FIRST_MADE_UP_ID: u32 = 1 << 30;

struct Track {
    uuid: u64,
    home: Home,
    name: String,
}

/// Names may come last in a file, so no track is described before all of it has been read.
#[derive(Default)]
pub struct Tracks {
    /// Each comes after the one that it belongs to.
    all: Vec<Track>,
    places: KeyMap<usize>,
}

impl Tracks {
    pub fn process(&mut self, event: &Event<'_>) -> u64 {
        let (pid, name) = id(event.pid);
        self.add(hash::text(pid.into(), b"process"), Home::Process { pid }, name)
    }

    pub fn thread(&mut self, event: &Event<'_>) -> u64 {
        let (process, (pid, _), (tid, name)) = (self.process(event), id(event.pid), id(event.tid));
        let tid = if tid == 0 { pid } else { tid };
        self.add(hash::combine(process, tid.into()), Home::Thread { pid, tid }, name)
    }

    /// Async events with one id and category share a track, which is named after the first.
    pub fn of_async(&mut self, event: &Event<'_>, id: Value<'_>) -> u64 {
        let process = self.process(event);
        let group =
            hash::text(if event.is_id_local { process } else { 0 }, event.category.as_bytes());
        self.add(hash::text(group, id.0.as_bytes()), Home::SlicesUnder(process), &event.name)
    }

    pub fn of_instant(&mut self, event: &Event<'_>) -> u64 {
        match event.scope {
            "g" => self.add(hash::text(0, b"instants"), Home::Global, "Global instants"),
            "p" => self.process(event),
            _ => self.thread(event),
        }
    }

    /// Each argument of a counter event is a counter, under the name that Perfetto gives it.
    pub fn of_counter(&mut self, event: &Event<'_>, key: &str) -> u64 {
        let name = match event.id.and_then(Value::string) {
            Some(id) => format!("{} id: {id} {key}", event.name),
            None => format!("{} {key}", event.name),
        };
        let process = self.process(event);
        let uuid = hash::text(hash::text(process, b"counter"), name.as_bytes());
        self.add(uuid, Home::CounterUnder(process), &name)
    }

    /// Takes a metadata event. Those that do not name a thread or a process only concern viewers.
    pub fn rename(&mut self, event: &Event<'_>) {
        let Some(name) = event.args.member("name").and_then(Value::string) else { return };
        let uuid = match &*event.name {
            "thread_name" => self.thread(event),
            "process_name" => self.process(event),
            _ => return,
        };
        self.all[self.places[&uuid]].name = name.into_owned();
    }

    pub fn is_thread(&self, uuid: u64) -> bool {
        matches!(self.all[self.places[&uuid]].home, Home::Thread { .. })
    }

    pub fn describe(&self, out: &mut Emitter) -> io::Result<()> {
        self.all.iter().try_for_each(|track| out.describe(track.uuid, track.home, &track.name))
    }

    fn add(&mut self, uuid: u64, home: Home, name: &str) -> u64 {
        self.places.entry(uuid).or_insert_with(|| {
            self.all.push(Track { uuid, home, name: name.to_owned() });
            self.all.len() - 1
        });
        uuid
    }
}

/// A pid or a tid. One that is a text, or is too large, gets a made-up number and becomes the name.
fn id(value: Value<'_>) -> (u32, &str) {
    match value.unquoted() {
        "" | "null" => (0, ""),
        text => match text.trim_end_matches(".0").parse::<i32>() {
            Ok(number @ 0..) => (number as u32, ""),
            _ => {
                (FIRST_MADE_UP_ID + hash::text(0, text.as_bytes()) as u32 % FIRST_MADE_UP_ID, text)
            }
        },
    }
}
