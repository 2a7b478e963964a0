//! Hosts that take our files away.

use crate::OUTPUTS;
use crate::support::{Scratch, program, run, turn};
use std::fs::{self, File};
use std::io::Write;
use trackevent::*;

#[test]
fn closing_every_descriptor_is_reported_and_harms_no_file_of_the_program() {
    let program = program(|folder| {
        let recording = Recording::from_env().unwrap();
        instant!("before");
        recording.flush().unwrap();
        // SAFETY: this is what daemons do, and nothing else here uses those descriptors.
        (3..100).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        let create = |index| File::create(folder.join(format!("own {index}"))).unwrap();
        let own: Vec<_> = (0..5).map(create).collect();
        (0..200_000).for_each(|id| instant!("after", id));
        print!("{}", recording.finish().unwrap_err());
        for (index, mut file) in own.iter().enumerate() {
            file.write_all(b"mine").unwrap();
            assert_eq!(fs::read(folder.join(format!("own {index}"))).unwrap(), b"mine");
        }
    });
    for output in OUTPUTS {
        let scratch = Scratch::new();
        let mut command = program.with(scratch.dir.path());
        let said = run(command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        assert!(String::from_utf8_lossy(&said.stdout).contains("has closed the file"), "{output}");
    }
}

#[test]
fn a_deleted_or_truncated_trace_is_reported() {
    type Make = fn(&std::path::Path) -> Output;
    let outputs: [Make; 2] = [|it| Output::file(it), |it| Output::durable(it)];
    let _turn = turn();
    // A store into a mapped file that was truncated is a SIGBUS, as the limits page says.
    for (harm, outputs) in [("deleted", &outputs[..]), ("truncated", &outputs[..1])] {
        for output in outputs {
            let scratch = Scratch::new();
            let recording = Recording::start(output(&scratch.path)).unwrap();
            instant!("before");
            recording.flush().unwrap();
            match harm {
                "deleted" => fs::remove_file(&scratch.files()[0]).unwrap(),
                _ => drop(File::create(&scratch.files()[0]).unwrap()),
            }
            let error = recording.finish().unwrap_err().to_string();
            assert!(error.contains(harm), "{error}");
        }
    }
}

#[test]
fn a_forked_child_can_tell_that_the_recording_is_not_its_own() {
    let program = program(|path| {
        let recording = Recording::start(path).unwrap();
        // SAFETY: the child only traces and exits.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            instant!("in the child");
            let results = [recording.flush(), recording.finish().map(drop)];
            let can_tell = results.iter().all(|it| matches!(it, Err(Error::Forked)));
            std::process::exit(if can_tell { 0 } else { 1 });
        }
        let mut status = -1;
        // SAFETY: the pointer is to a live integer.
        unsafe { libc::waitpid(pid, &mut status, 0) };
        assert_eq!(status, 0);
        instant!("in the parent");
        recording.finish().unwrap();
    });
    let scratch = Scratch::new();
    run(&mut program.with(&scratch.path));
    assert_eq!(scratch.import().outline(), ["in the parent"]);
}
