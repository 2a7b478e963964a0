//! What an output asks of the streams that write to it.

use crate::buffer::chunk::Chunk;
use crate::buffer::exchange::Limits;
use crate::encoding::sequence::DECLARATION_BUDGET_BYTES;
use std::sync::Arc;

/// An output that provides the memory which threads write to.
pub trait ChunkSource: Send + Sync {
    /// Each chunk lies after the one before. `None` once the output has failed or finished.
    fn chunk(&self, needed: usize, wanted: usize) -> Option<Chunk>;
}

/// What a thread does when the output is behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenBehind {
    Wait,
    /// For an output that is another process, which must not be able to stop this one.
    WaitUnlessHung,
    Drop,
}

pub struct StreamSettings {
    pub source: Option<Arc<dyn ChunkSource>>,
    pub limits: Limits,
    pub declaration_budget: usize,
    pub when_behind: WhenBehind,
    pub omits_locations: bool,
    /// False if the output has a format of its own, to which a tap converts each event.
    pub takes_packets: bool,
    /// False if each event gets the time at which it is written, as a kernel marker does.
    pub takes_given_times: bool,
}

impl StreamSettings {
    /// For a rotated file or a ring of this many bytes. It starts and ends between two chunks, and repeats
    /// the declarations that it needs, so a small one gets small chunks and few declarations.
    pub fn for_window(bytes: u64, when_behind: WhenBehind) -> Self {
        let eighth = usize::try_from(bytes / 8).unwrap_or(usize::MAX);
        Self {
            source: None,
            limits: Limits {
                chunk_bytes: eighth.min(64 << 10),
                backlog_bytes: 448 << 10,
                shared_bytes: 1536 << 10,
                orphan_bytes: 1 << 20,
            },
            declaration_budget: eighth.min(DECLARATION_BUDGET_BYTES),
            when_behind,
            omits_locations: false,
            takes_packets: true,
            takes_given_times: true,
        }
    }
}
