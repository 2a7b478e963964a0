//! What the decoder remembers of each sequence.
//!
//! A trace does not say when a sequence has ended, so none can be forgotten. But a program with many
//! short threads leaves a sequence for each, and the tables of one take over a kilobyte. So when
//! many are in use, all are packed into bytes, and one is unpacked only if it has another packet.

use super::clocks::OwnClocks;
use super::legacy::LegacyTimes;
use super::packet::Packet;
use super::state::State;
use crate::vocabulary::hash::KeyMap;

const MAX_IN_USE: usize = 1_024;

/// One sequence. Its state `S` is in tables while it is in use, and else in bytes.
#[derive(Default)]
pub struct Sequence<S = State> {
    pub id: u32,
    pub machine: u32,
    pub state: S,
    /// Incremental counters start from zero whenever this changes.
    pub clears: u64,
    pub(super) has_valid_state: bool,
    pub(super) clocks: OwnClocks,
    /// Where an event goes if nothing names its track.
    pub(super) default_track: u64,
    /// The uuid and pid of the thread that it described last.
    pub(super) last_thread: (u64, u32),
    pub(super) legacy_times: LegacyTimes,
}

impl<S> Sequence<S> {
    fn map_state<T>(self, convert: impl FnOnce(S) -> T) -> Sequence<T> {
        Sequence {
            id: self.id,
            machine: self.machine,
            state: convert(self.state),
            clears: self.clears,
            has_valid_state: self.has_valid_state,
            clocks: self.clocks,
            default_track: self.default_track,
            last_thread: self.last_thread,
            legacy_times: self.legacy_times,
        }
    }
}

/// By [`Packet::sequence_key`].
#[derive(Default)]
pub struct SequenceTable {
    in_use: KeyMap<Sequence>,
    packed: KeyMap<Box<Sequence<Box<[u8]>>>>,
    /// How often a sequence was unpacked. Each makes room for one more in use, so that a trace with
    /// many live threads is not packed again and again.
    unpacked: usize,
}

impl SequenceTable {
    /// The sequence of a packet, which is new if this is its first.
    #[inline(always)]
    pub fn of(&mut self, packet: &Packet<'_>) -> &mut Sequence {
        if self.in_use.len() > MAX_IN_USE + self.unpacked {
            self.pack_all();
        }
        let key = packet.sequence_key();
        self.in_use.entry(key).or_insert_with(|| match self.packed.remove(&key) {
            Some(packed) => {
                self.unpacked += 1;
                packed.map_state(unpack)
            }
            None => {
                Sequence { id: packet.sequence, machine: packet.machine, ..Sequence::default() }
            }
        })
    }

    /// The sequence of the packet that was decoded last.
    pub fn in_use(&self, packet: &Packet<'_>) -> Option<&Sequence> {
        self.in_use.get(&packet.sequence_key())
    }

    #[cold]
    fn pack_all(&mut self) {
        for (key, mut sequence) in self.in_use.drain() {
            sequence.clocks.shrink_to_fit();
            self.packed.insert(key, Box::new(sequence.map_state(State::into_packet)));
        }
    }
}

#[cold]
fn unpack(packet: Box<[u8]>) -> State {
    let mut state = State::default();
    let updated = Packet::parse(&packet).and_then(|packet| state.update(&packet));
    debug_assert!(updated.is_ok(), "the bytes came from `State::into_packet`");
    state
}
