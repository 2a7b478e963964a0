//! What cannot work is refused at the start, with the reason.

use crate::support::{Scratch, program, run, turn};
use trackevent::*;

#[test]
fn impossible_combinations_create_nothing() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let path = &scratch.path;
    for (output, reason) in [
        (Output::durable(path).compressed(), "cannot be compressed"),
        (Output::durable(path).never_block(), "never to block"),
        (Output::durable("/dev/null"), "regular file"),
        (Output::file(path).dump_on_panic(path), "only a ring"),
        (Output::ring(100), "at least 4 KiB"),
        (Output::ring(1 << 20).dump_on_panic(scratch.join("missing/dump")), "missing"),
        (Output::rotating(path, 100, 2), "at least 4 KiB"),
        (Output::rotating(path, 1 << 20, 0), "at least one file"),
    ] {
        let error = Recording::start(output).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    let recording = Recording::start(Output::writer(std::io::sink())).unwrap();
    assert!(recording.snapshot(path).unwrap_err().to_string().contains("ring"));
    assert_eq!(scratch.files().len(), 0);
}

#[test]
fn a_bad_output_in_the_environment_shows_the_syntax() {
    let program = program(|_| print!("{}", Recording::from_env().unwrap_err()));
    let scratch = Scratch::new();
    for output in ["durabel", "ring", "ring=1Q", "rotating=1M", "durable,ring=1M"] {
        let said =
            run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        assert!(
            String::from_utf8_lossy(&said.stdout).contains("`rotating=64Mx8,compressed`"),
            "{output}"
        );
    }
}
