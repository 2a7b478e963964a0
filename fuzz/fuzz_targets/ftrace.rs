//! Any bundles of the kernel's events. The bytes `###` end a bundle.
#![no_main]

mod checks;

use prost::encoding::bytes::encode;

/// The number of `Trace.packet`, and also that of `TracePacket.ftrace_events`.
const FIELD: u32 = 1;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut trace, mut rest) = (Vec::new(), bytes);
    while !rest.is_empty() {
        let len = rest.windows(3).position(|it| it == b"###").unwrap_or(rest.len());
        let mut packet = Vec::new();
        encode(FIELD, &rest[..len].to_vec(), &mut packet);
        encode(FIELD, &packet, &mut trace);
        rest = rest.get(len + 3..).unwrap_or_default();
    }
    checks::read_in_every_way(&trace);
});
