//! Shows events in other viewers' formats: atrace, gpuvis and sysprof.
//!
//! A mirror is a recording whose [`tap`] takes each event in place of our own encoder, and gives it to
//! a [`format`]. The two formats of kernel [`marker`]s write there and then, since the kernel adds the
//! time and the thread. Sysprof's frames go through chunks to a sink, as packets do.

mod atrace;
mod format;
mod gpuvis;
mod marker;
mod start;
mod sysprof;
mod sysprof_sink;
mod tap;

pub use start::start;
