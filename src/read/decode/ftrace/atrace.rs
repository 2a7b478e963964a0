//! Turns atrace's lines into track events.
//!
//! | Line | Means |
//! |---|---|
//! | `B\|pid\|name`, `E`, `I\|pid\|name` | A begin, an end and an instant on the writer's thread |
//! | `S\|pid\|name\|cookie`, `F\|pid\|name\|cookie` | A slice that any thread may end |
//! | `G\|pid\|track\|name\|cookie`, `H\|pid\|track\|cookie` | The same, on a named track |
//! | `N\|pid\|track\|name` | An instant on a named track |
//! | `C\|pid\|name\|value` | A counter's sample |

use super::directory::Directory;
use crate::encoding::schema::field::track_event;
use crate::encoding::schema::track_event::Type;
use crate::encoding::wire::Out;
use crate::read::decode::translation::{Emitter, Home};
use crate::vocabulary::hash::{self, KeySet};
use std::io;

pub struct Marker<'a> {
    kind: Type,
    pid: Option<u32>,
    place: Place<'a>,
    /// Empty for an end or a sample.
    name: &'a str,
}

enum Place<'a> {
    Thread,
    /// `nests` is false for `S` and `F`: Android repeats an `S`, and means only the first.
    Named {
        track: &'a str,
        cookie: Option<i64>,
        nests: bool,
    },
    Counter {
        name: &'a str,
        value: i64,
    },
}

impl<'a> Marker<'a> {
    /// `None` for any other text.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut head = line.trim_end_matches(['\n', '\0']).splitn(3, '|');
        let (phase, pid) = (head.next()?, head.next().and_then(|it| it.parse().ok()));
        let rest = head.next().unwrap_or_default();
        let field = |at| rest.split('|').nth(at).filter(|it| !it.is_empty());
        let number = |at| field(at)?.parse::<i64>().ok();
        let named = |cookie, nests| Some(Place::Named { track: field(0)?, cookie, nests });
        let (kind, place, name) = match phase {
            "E" => {
                return Some(Self {
                    kind: Type::SliceEnd,
                    pid: None,
                    place: Place::Thread,
                    name: "",
                });
            }
            "B" if rest.is_empty() => (Type::SliceBegin, Place::Thread, "[empty slice name]"),
            "B" => (Type::SliceBegin, Place::Thread, rest),
            "I" => (Type::Instant, Place::Thread, field(0)?),
            "S" => (Type::SliceBegin, named(Some(number(1)?), false)?, field(0)?),
            "F" => (Type::SliceEnd, named(Some(number(1)?), false)?, ""),
            "G" => (Type::SliceBegin, named(Some(number(2)?), true)?, field(1)?),
            // An older form has the slice's name ahead of the cookie.
            "H" => (Type::SliceEnd, named(Some(number(2).or(number(1))?), true)?, ""),
            "N" => (Type::Instant, named(None, true)?, field(1)?),
            "C" => (Type::Counter, Place::Counter { name: field(0)?, value: number(1)? }, ""),
            _ => return None,
        };
        Some(Self { kind, pid: Some(pid?), place, name })
    }
}

/// Takes the markers of one machine in order of time.
#[derive(Default)]
pub struct Atrace {
    /// The tracks that have a slice open from an `S`.
    started: KeySet,
}

impl Atrace {
    pub fn write(
        &mut self,
        out: &mut Emitter,
        directory: &Directory,
        time: u64,
        thread: u32,
        Marker { kind, pid, place, name }: Marker<'_>,
    ) -> io::Result<()> {
        let mut fields = Vec::new();
        if !name.is_empty() {
            fields.bytes_field(track_event::NAME, name.as_bytes());
        }
        let track = match place {
            Place::Thread => directory.thread(out, pid, thread)?,
            Place::Named { track, cookie, nests } => {
                let process = directory.process(out, pid.unwrap_or(0))?;
                let group = hash::text(hash::combine(process, nests.into()), track.as_bytes());
                let uuid = cookie.map_or(group, |cookie| hash::combine(group, cookie as u64));
                if kind == Type::SliceEnd {
                    self.started.remove(&uuid);
                } else if !nests && !self.started.insert(uuid) {
                    return Ok(());
                }
                out.describe(uuid, Home::SlicesUnder(process), track)?;
                uuid
            }
            Place::Counter { name, value } => {
                let process = directory.process(out, pid.unwrap_or(0))?;
                let uuid = hash::text(hash::text(process, b"counter"), name.as_bytes());
                out.describe(uuid, Home::CounterUnder(process), name)?;
                fields.varint_field(track_event::COUNTER_VALUE, value as u64);
                uuid
            }
        };
        out.event(time, track, kind, &fields)
    }
}
