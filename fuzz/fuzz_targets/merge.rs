//! Any files merge into whole packets, or give an error. The bytes `|||` end a file.
#![no_main]

libfuzzer_sys::fuzz_target!(|_bytes: &[u8]| {
    #[cfg(fuzzing)]
    trackevent::__merge(_bytes);
});
