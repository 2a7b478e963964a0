//! Shows events in other viewers' formats.
//!
//! A mirror takes each event on the thread that emits it, in place of our own encoder. Kernel markers
//! are written there and then, since the kernel adds the time and the thread. Sysprof's frames go
//! through chunks to a sink, as packets do.

mod atrace;
mod format;
mod gpuvis;
mod marker;
mod pairing;
pub mod sysprof;

pub use pairing::{Mirror, Pairing};
