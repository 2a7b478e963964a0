//! A trace from each output, as format version 1 wrote it, still opens whole.
//!
//! Each has a slice `session` around 150 numbered slices `work`, and one sample of a counter.

use crate::run_of;
use crate::support::{Imported, fixture};

#[test]
fn every_outputs_fixture_opens() {
    for kind in ["file", "compressed", "durable", "ring", "rotating"] {
        let trace = Imported::bytes(&fixture(&format!("v1/{kind}.perfetto-trace")));
        let (count, last) = run_of(&trace, "work");
        assert_eq!((last, count < 150), (149, matches!(kind, "ring" | "rotating")), "{kind}");
        assert_eq!((trace.count("depth = 1 and dur > 0"), trace.mispaired()), (count, 0), "{kind}");
        assert_eq!(trace.rows("select value from counter"), ["3.0"], "{kind}");
    }
}
