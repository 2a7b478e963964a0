//! Any events in Chrome's JSON. The bytes are what follows the bracket that opens their list.
#![no_main]

mod checks;

libfuzzer_sys::fuzz_target!(|events: &[u8]| {
    let trace = [br#"{"traceEvents":["#, events].concat();
    checks::read_in_every_way(&trace);
    // Only the JSON itself can be damaged, and never its translation.
    if let Ok(reader) = trackevent::read::Reader::new(&*trace) {
        reader.for_each(|event| drop(event.unwrap()));
    }
});
