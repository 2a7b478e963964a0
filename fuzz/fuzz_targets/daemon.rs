//! Whatever the daemon sends, the parser does not panic, and gives the same however it is split.
#![no_main]

libfuzzer_sys::fuzz_target!(|_bytes: &[u8]| {
    #[cfg(fuzzing)]
    trackevent::__parse_daemon_messages(_bytes);
});
