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
    for output in
        ["durabel", "ring", "ring=1Q", "ring=-1M", "ring=1e99", "rotating=1M", "durable,ring=1M"]
    {
        let said =
            run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        assert!(
            String::from_utf8_lossy(&said.stdout).contains("`rotating=64Mx8,compressed`"),
            "{output}"
        );
    }
}

#[test]
fn settings_work_as_a_unit_file_passes_them() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        instant!("started");
    });
    for (path, output) in [
        ("~/traces/", "ring=1.5G,window=1.5s+500ms"),
        ("$HOME/traces/", "rotating=0.5Mx2,rotate-every=1d"),
        ("${HOME}/traces/", "ring=64 KiB,window=2min+0"),
        ("~/traces/", "rotating=4096x2,rotate-every=1.5 h"),
    ] {
        let (home, directory) = (Scratch::new(), Scratch::new());
        let mut command = program.with("");
        command.env("HOME", home.dir.path()).current_dir(&directory.dir);
        run(command.env("TRACKEVENT", path).env("TRACKEVENT_OUTPUT", output));
        assert_eq!(
            (home.join("traces").read_dir().unwrap().count(), directory.files().len()),
            (1, 0)
        );
    }
}
