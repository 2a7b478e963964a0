//! How threads meet in [`decision`](super::decision) and [`epochs`](super::epochs). `tests/loom/` compiles
//! those two against loom's versions.

pub use crate::os::PerProcess as Lock;
pub use std::sync::atomic::{AtomicU64, fence};
