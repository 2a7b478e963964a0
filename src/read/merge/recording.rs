//! What is known of the files of one recording, and what is to change in them.

use super::input::{File, PacketSet, Placement};
use crate::encoding::TraceIds;
use crate::read::decode::machines::{HOST, scoped};
use crate::read::decode::tracks::{Descriptor, Role};
use crate::read::warning::Warning;
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use crate::vocabulary::track::Track;

/// One trace of any producer. Only our own can have several files, from rotation or from a ring.
#[derive(Default)]
pub struct Recording<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// `None` unless this library wrote it.
    pub header: Option<Header>,
    /// Equal for the traces of one boot of one machine. Only our own have it, and not the oldest.
    pub boot_id: Option<i64>,
    /// What the wall clock read when the boot clock was at zero.
    pub boot_time: Option<i64>,
    /// Of all its events.
    pub span: Span,
    pub sequences: KeySet,
    /// By uuid. This and `identities` stay empty if there is no other recording to compare with.
    pub tracks: KeyMap<TrackFacts>,
    /// The last description of each process and thread, in the order of the first.
    pub identities: Vec<Identity>,
    /// The packet in which our own trace gives its parent and its command line. In the end, it is
    /// kept only if the merged trace has it at its start.
    pub command_line: Option<Vec<u8>>,
    pub has_carried_events: bool,
    pub has_profile: bool,
    /// Whether it has times that only Perfetto can convert, such as the kernel's or another clock's.
    pub has_other_times: bool,
    pub renaming: Renaming,
    /// The processes and threads that the merged trace describes at its start, and not here.
    pub described_ahead: KeySet,
}

impl Recording<'_> {
    pub fn name(&self) -> &str {
        self.pieces[0].file.input.name()
    }

    pub fn placement(&self) -> Placement {
        self.pieces[0].file.input.placement()
    }

    /// The process that wrote it, if it is our own.
    pub fn writer(&self) -> Option<&Descriptor> {
        self.header?.started?;
        self.identities.iter().map(|it| &it.track).find(|it| it.tid().is_none() && !is_observed(it))
    }

    /// Whether it knows all its processes only from outside, as the profile of `trackevent record` does.
    pub fn is_observer(&self) -> bool {
        self.header.is_some() && self.identities.iter().all(|it| is_observed(&it.track))
    }
}

/// Otherwise its uuid comes from its pid and tid alone, as all did in the first release.
pub fn has_identity(track: &Descriptor) -> bool {
    let plain = match track.role {
        Role::Process { pid } => Track::process(pid, ""),
        Role::Thread { pid, tid } => Track::thread(pid, tid as u32, ""),
        Role::Other | Role::Counter { .. } => return false,
    };
    track.uuid != TraceIds::new(0, None).uuid(&plain)
}

/// Whether all that is said of a process or thread is its ids.
pub fn is_observed(track: &Descriptor) -> bool {
    track.name.is_none() && !has_identity(track)
}

#[derive(Clone, Copy)]
pub struct Header {
    /// `None` for a trace with a seed, which says nothing of where or when it was written.
    pub started: Option<u64>,
}

pub struct Piece<'a> {
    pub file: File<'a>,
    pub warnings: Vec<Warning>,
    /// The mark that ends what the file carries over from earlier ones: its packet and its time.
    pub begins: Option<(usize, u64)>,
    /// By sequence.
    pub runs: KeyMap<Run>,
    pub left_out: PacketSet,
}

/// The events that one piece has of one sequence, apart from those that it carries over.
#[derive(Default)]
pub struct Run {
    pub len: usize,
    /// How many of its first events another piece has too.
    pub repeated: usize,
    /// `None` if no event moves the sequence's clock.
    pub landmark: Option<Landmark>,
    /// Of the events that move the clock.
    pub span: Span,
    /// The sequence's clock after the run's last event.
    pub clock_after: u64,
}

/// The first event of a run that moves its sequence's clock. No other has its time and its step.
#[derive(Clone, Copy)]
pub struct Landmark {
    pub key: u64,
    /// Its place in the run.
    pub index: usize,
    pub clock_before: u64,
}

/// The first and last of some times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub first: u64,
    pub last: u64,
}

impl Default for Span {
    /// Has no time, and overlaps nothing.
    fn default() -> Self {
        Self { first: u64::MAX, last: 0 }
    }
}

impl Span {
    pub fn is_empty(self) -> bool {
        self.first > self.last
    }

    pub fn add(&mut self, time: u64) {
        self.join(Self { first: time, last: time });
    }

    pub fn join(&mut self, other: Self) {
        *self = Self { first: self.first.min(other.first), last: self.last.max(other.last) };
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first < other.last && other.first < self.last
    }
}

/// A trace can have millions of these, so it holds no text.
#[derive(Clone, Copy, Default)]
pub struct TrackFacts {
    /// A hash of what its description says.
    pub shape: u64,
    /// Zero, as in the format, if it has none. A thread's is its process.
    pub parent: u64,
    /// Of its slices, samples and states.
    pub span: Span,
}

pub struct Identity {
    pub track: Descriptor,
    pub bytes: Vec<u8>,
}

/// What changes in every packet of a recording.
#[derive(Default)]
pub struct Renaming {
    /// Counts the boots in the merged trace, where 0 is the one whose clock it uses.
    pub boot: usize,
    /// The machine that Perfetto is to show it on.
    pub machine: u32,
    /// Nanoseconds to add to this recording's times. On the host, merging adds them; elsewhere, Perfetto does.
    pub lead: i64,
    /// `None` if all is of one boot.
    pub machine_name: Option<String>,
    /// Whether its processes need that name as a label, because other boots share its machine.
    pub labels_processes: bool,
    pub sequences: KeyMap<u64>,
    /// From [`scoped`] uuids.
    pub tracks: KeyMap<u64>,
    /// Added to each pid and tid.
    pub pid_offset: u64,
}

impl Renaming {
    /// The new uuid, as it is written.
    pub fn track(&self, machine: u32, uuid: u64) -> u64 {
        self.tracks.get(&scoped(machine, uuid)).copied().unwrap_or(uuid)
    }

    /// Equal for two tracks of any recordings only if they are one in the merged trace.
    pub fn merged_track(&self, scoped_uuid: u64) -> u64 {
        scoped(self.machine, self.track(HOST, scoped_uuid))
    }

    /// Takes the machine that a packet names.
    pub fn machine(&self, named: u32) -> u32 {
        match (named, self.machine) {
            (other, HOST) | (HOST, other) => other,
            _ => machine_id(hash::combine(named.into(), self.machine.into())),
        }
    }

    /// What merging has to add to the times itself.
    pub fn shift(&self) -> u64 {
        if self.machine == HOST { self.lead as u64 } else { 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.sequences.is_empty()
            && self.tracks.is_empty()
            && (self.machine, self.pid_offset, self.labels_processes) == (HOST, 0, false)
    }
}

/// It takes four bytes in every packet, and is never the host's.
pub fn machine_id(hash: u64) -> u32 {
    (hash % ((1 << 28) - 1)) as u32 + 1
}
