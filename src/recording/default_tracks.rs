//! Where slices on lanes go unless they name a track.

use crate::vocabulary::track::{self, Track};
use std::sync::LazyLock;

pub static SPANS: LazyLock<Track> = LazyLock::new(|| Track::new("Spans"));
pub static TASKS: LazyLock<Track> = LazyLock::new(|| Track::new(track::TASKS));
/// For the lives of spans that are also entered. It is apart from `SPANS`, so that a reader can tell a
/// life from its entries.
pub static LIVES: LazyLock<Track> =
    LazyLock::new(|| Track::new("Spans").id(1).description(track::SPAN_LIVES));

/// Call this before any site is enabled. Making a track allocates, and an allocator that opens a span
/// would then wait for the very track that is being made.
pub fn make() {
    LazyLock::force(&SPANS);
    LazyLock::force(&TASKS);
    LazyLock::force(&LIVES);
}
