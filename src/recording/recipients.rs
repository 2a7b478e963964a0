//! Which recordings an event goes to, in one word.

/// How many recordings the word can tell apart.
pub const SLOTS: usize = 25;

/// Counts the changes to the set of recordings and to their filters. No value comes twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub u64);

/// A recording's bit in [`Recipients`]. A later recording may get the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub u8);

/// Names one recording, and never another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordingId {
    pub slot: Slot,
    /// The first epoch in which it ran.
    pub started: Epoch,
}

impl Slot {
    /// All captures share the last one.
    pub const CAPTURES: Self = Self(SLOTS as u8 - 1);
}

impl RecordingId {
    /// False only for a capture that the calling thread does not belong to.
    #[inline(always)]
    pub fn is_open_to_thread(self) -> bool {
        if self.slot == Slot::CAPTURES {
            return super::membership::Membership::current().has(self.started.0);
        }
        true
    }
}

/// Some of the recordings that ran in one epoch: a bit for each slot, and above those the epoch.
/// The top bit is always clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recipients(u64);

impl Recipients {
    pub const NONE: Self = Self(0);
    /// Includes every recording, whenever it started.
    pub const ANY: Self = Self(u64::MAX >> 1);

    /// Equals the recipients of no event, since that epoch never comes.
    pub const UNUSED: Self = Self(Self::ANY.0 - 1);

    const SLOT_BITS: u64 = (1 << SLOTS) - 1;

    pub fn new(epoch: Epoch, recordings: impl IntoIterator<Item = RecordingId>) -> Self {
        Self(recordings.into_iter().fold(epoch.0 << SLOTS, |bits, id| bits | 1 << id.slot.0))
    }

    /// For keeping one in an atomic.
    #[inline(always)]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub fn epoch(self) -> Epoch {
        Epoch(self.0 >> SLOTS)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 & Self::SLOT_BITS == 0
    }

    /// Whether an event of the calling thread goes to the recording.
    #[inline(always)]
    pub fn includes(self, id: RecordingId) -> bool {
        self.names(id) && id.is_open_to_thread()
    }

    /// A recording that has taken over a slot since then is not named: its filter was not asked.
    #[inline(always)]
    pub fn names(self, id: RecordingId) -> bool {
        self.0 & 1 << id.slot.0 != 0 && id.started <= self.epoch()
    }

    /// Whether `other` is of the same epoch, and has no recording that this lacks.
    #[inline(always)]
    pub fn covers(self, other: Self) -> bool {
        self.0 == other.0 | self.0 & Self::SLOT_BITS
    }
}
