//! Starts one of our sequences again in its middle, for a reader that may lack its earlier packets.
//!
//! A packet leans on those before it: on the sequence's start, on what was declared since, and on a
//! clock of steps. A ring's dump and a rotated file begin without them, and Perfetto's daemon may
//! overwrite them at any time. A [`sequence::Restart`] follows a sequence, and writes what such a reader
//! needs. `merge` has the opposite task: it joins files that each restart the same sequence.
//!
//! What a restart repeats depends on the kind of sequence, and on what the reader has already:
//!
//! | Kind | A new file has nothing | The daemon may have all, or nothing | `merge` has all |
//! |---|---|---|---|
//! | Events, stack samples | The start, the declarations and the clock | The same | The restart does no harm |
//! | [Thread states](thread_states) | Those, and each thread's last state | As for events | The repeated states go |
//! | [Heap profiles](heap) | Those, and the last profile | No restart: each profile stands alone | The restart is undone |
//!
//! Open slices and the values of counters belong to tracks, and not to sequences. `outputs::resume`
//! carries those into a new file.

pub mod heap;
#[cfg(feature = "record")]
pub mod sequence;
#[cfg(feature = "record")]
mod thread_states;
