//! Any file, in any format and wrapping.
#![no_main]

mod checks;

libfuzzer_sys::fuzz_target!(|trace: &[u8]| checks::read_in_every_way(trace));
