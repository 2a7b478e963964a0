//! Lets a trace start in the middle of a recording.
//!
//! It follows the packets up to some point, and can then say what a file that starts there lacks: the
//! begins of the open slices, the last value of each counter and state track, the profile's latest, and each sequence's
//! declarations and clock. Doing that on the drain's thread costs the recording threads nothing.

mod declared;
mod profile;

use crate::encoding::scan::{self, Skimmed};
use crate::encoding::schema::TracePacket;
use crate::vocabulary::hash::KeyMap;
use declared::{Alone, Declared, decode};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

/// The last values of counters take this much at most. Those that were set longest ago go first.
pub const MAX_COUNTER_BYTES: usize = 1 << 20;

#[derive(Clone)]
struct Timed<P> {
    time: u64,
    packet: P,
}

#[derive(Clone)]
enum Begin {
    /// As it was written, so it depends on the sequence's current declarations.
    Original(Vec<u8>),
    Alone(Alone),
}

#[derive(Clone, Default)]
struct SequenceState {
    id: Option<u32>,
    /// The packet that last started the sequence afresh, and all it has declared since.
    declarations: Vec<u8>,
    clock: u64,
    /// By uuid, with `None` for the default track.
    open: BTreeMap<Option<u64>, Vec<Timed<Begin>>>,
    /// The last of each counter, as it was written.
    samples: KeyMap<Timed<Vec<u8>>>,
    profile: profile::Latest,
}

#[derive(Clone)]
struct Counters {
    last: KeyMap<Timed<Alone>>,
    max_bytes: usize,
    /// At least what they take.
    bytes: usize,
}

#[derive(Clone)]
pub struct ResumeState {
    sequences: BTreeMap<u64, SequenceState>,
    counters: Counters,
}

/// The sequences that have been resumed in one file, each with the heap profiles that the file lacks.
#[derive(Default)]
pub struct Resumed(KeyMap<u64>);

impl Resumed {
    pub fn contains(&self, sequence: u64) -> bool {
        self.0.contains_key(&sequence)
    }

    /// The next packets of a resumed sequence, as they go in the file.
    pub fn adapt<'a>(&self, sequence: u64, packets: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
        profile::renumbered(packets, self.0.get(&sequence).copied().unwrap_or(0))
    }
}

impl ResumeState {
    pub fn new(max_counter_bytes: usize) -> Self {
        let counters = Counters { last: KeyMap::default(), max_bytes: max_counter_bytes, bytes: 0 };
        Self { sequences: BTreeMap::new(), counters }
    }

    /// Returns the latest time in the packets.
    pub fn follow(&mut self, sequence: u64, packets: &[u8]) -> u64 {
        self.sequences.entry(sequence).or_default().follow(packets, &mut self.counters)
    }

    /// Slices that a thread left open when it ended are not carried, which bounds the memory.
    pub fn forget(&mut self, sequence: u64) {
        if let Some(mut state) = self.sequences.remove(&sequence) {
            state.open.clear();
            state.make_independent(&mut self.counters);
        }
    }

    /// For scanning the sequence's next packets.
    pub fn clock(&self, sequence: u64) -> u64 {
        self.sequences.get(&sequence).map_or(0, |state| state.clock)
    }

    /// About what [`resume`](Self::resume) would write.
    pub fn resumption_bytes(&self, sequence: u64) -> usize {
        const STEP_BYTES: usize = 20;
        self.sequences.get(&sequence).map_or(0, |state| state.declarations.len() + STEP_BYTES)
    }

    /// Appends all that still holds, which goes at the start of a file.
    pub fn write_carried(&mut self, out: &mut Vec<u8>) -> Resumed {
        self.sequences.values_mut().for_each(|state| state.make_independent(&mut self.counters));
        self.counters.trim();
        let (mut described, mut resumed) = (HashSet::new(), Resumed::default());
        for begin in self.sequences.values().flat_map(|state| state.open.values()).flatten() {
            if let Begin::Alone(begin) = &begin.packet {
                begin.write(&mut described, out);
            }
        }
        self.counters.last.values().for_each(|sample| sample.packet.write(&mut described, out));
        for (&sequence, state) in self.sequences.iter().filter(|(_, it)| !it.profile.is_empty()) {
            self.resume(sequence, &mut resumed, out);
            resumed.0.insert(sequence, state.profile.write(state.id.unwrap_or_default(), out));
        }
        resumed
    }

    /// Appends what must come before the sequence's next packets, unless the file has that.
    pub fn resume(&self, sequence: u64, resumed: &mut Resumed, out: &mut Vec<u8>) {
        if resumed.contains(sequence) {
            return;
        }
        resumed.0.insert(sequence, 0);
        if let Some(state) = self.sequences.get(&sequence) {
            out.extend(&state.declarations);
            TracePacket {
                timestamp: Some(state.clock),
                trusted_packet_sequence_id: state.id,
                ..Default::default()
            }
            .append_to(out);
        }
    }
}

impl SequenceState {
    fn follow(&mut self, mut packets: &[u8], counters: &mut Counters) -> u64 {
        // Most slices end within the piece that they begin in, so those are not copied.
        let mut fresh: Vec<Timed<&[u8]>> = Vec::new();
        let mut clock = self.clock;
        while let Some((packet, skimmed)) = scan::take_packet(&mut packets, &mut clock) {
            match skimmed {
                Skimmed::Event { kind: scan::BEGIN, time, track: None } => {
                    fresh.push(Timed { time, packet })
                }
                Skimmed::Event { kind: scan::BEGIN, time, track } => self.open(track, time, packet),
                Skimmed::Event { kind: scan::END, time, track } => {
                    if track.is_some() || !close(&mut fresh, time) {
                        self.close(track, time);
                    }
                }
                Skimmed::Event { kind: scan::SAMPLE | scan::STATE, time, track: Some(track) } => {
                    let last =
                        self.samples.entry(track).or_insert(Timed { time, packet: Vec::new() });
                    if time >= last.time {
                        last.time = time;
                        packet.clone_into(&mut last.packet);
                    }
                }
                Skimmed::Event { .. } => {}
                Skimmed::Profile { time, field, body } => self.profile.follow(time, field, body),
                Skimmed::Declaration => self.declarations.extend(packet),
                Skimmed::Snapshot => {
                    if let Some(start) = decode(packet).find(|it| it.sequence_flags.is_some()) {
                        fresh.drain(..).for_each(|slice| self.open(None, slice.time, slice.packet));
                        self.make_independent(counters);
                        (self.id, self.declarations) =
                            (start.trusted_packet_sequence_id, packet.to_vec());
                    }
                }
            }
        }
        self.clock = clock;
        fresh.into_iter().for_each(|slice| self.open(None, slice.time, slice.packet));
        clock
    }

    fn open(&mut self, track: Option<u64>, time: u64, packet: &[u8]) {
        self.open
            .entry(track)
            .or_default()
            .push(Timed { time, packet: Begin::Original(packet.to_vec()) });
    }

    fn close(&mut self, track: Option<u64>, time: u64) {
        if let Some(open) = self.open.get_mut(&track) {
            close(open, time);
            if open.is_empty() {
                self.open.remove(&track);
            }
        }
    }

    /// After this, what is carried no longer needs the declarations.
    fn make_independent(&mut self, counters: &mut Counters) {
        let declared = std::cell::LazyCell::new(|| Declared::new(&self.declarations));
        for (track, slices) in &mut self.open {
            for slice in slices {
                if let Begin::Original(original) = &slice.packet {
                    slice.packet = Begin::Alone(declared.stand_alone(original, slice.time, *track));
                }
            }
        }
        for (track, Timed { time, packet }) in self.samples.drain() {
            if counters.last.get(&track).is_none_or(|other| other.time <= time) {
                counters.set(
                    track,
                    Timed { time, packet: declared.stand_alone(&packet, time, Some(track)) },
                );
            }
        }
    }
}

impl Counters {
    fn set(&mut self, track: u64, sample: Timed<Alone>) {
        self.bytes += sample.packet.len();
        self.last.insert(track, sample);
        if self.bytes > 2 * self.max_bytes {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let mut all: Vec<_> = self.last.drain().collect();
        all.sort_by_key(|(_, sample)| Reverse(sample.time));
        self.bytes = 0;
        for (track, sample) in all {
            if self.bytes + sample.packet.len() <= self.max_bytes {
                self.bytes += sample.packet.len();
                self.last.insert(track, sample);
            }
        }
    }
}

/// Closes the innermost slice that had begun by `time`, as Perfetto will. That is the last one,
/// except for an end that is marked as moved.
#[inline]
fn close<P>(open: &mut Vec<Timed<P>>, time: u64) -> bool {
    if open.pop_if(|slice| slice.time <= time).is_some() {
        return true;
    }
    open.iter().rposition(|slice| slice.time <= time).map(|at| open.remove(at)).is_some()
}
