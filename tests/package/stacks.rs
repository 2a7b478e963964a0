//! How much stack a call takes, which only a release build shows.
#![cfg(target_os = "linux")]

use crate::project::Project;
use crate::support::{Scratch, run};

#[test]
fn every_call_fits_in_16_kib() {
    let mut program = Project::released("small_stack", include_str!("programs/small_stack.rs"));
    for output in ["durable", "file"] {
        let scratch = Scratch::new();
        run(program.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        assert_eq!(scratch.import().count("name = 'done'"), 10_000);
    }
}
