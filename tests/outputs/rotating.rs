//! Numbered files of a capped size.

use crate::support::{Imported, Scratch, program, run, turn};
use crate::{has_text, numbered, run_of};
use trackevent::*;

#[test]
fn each_file_opens_alone_with_the_slices_that_were_open() {
    for is_compressed in [false, true] {
        let (_turn, scratch) = (turn(), Scratch::new());
        let output = Output::rotating(&scratch.path, 32 << 10, 3);
        let recording =
            Recording::start(if is_compressed { output.compressed() } else { output }).unwrap();
        let started = now();
        begin!(at: started, "session", id = 7);
        (0..30_000).for_each(|id| numbered("work", id));
        end!(end_id = 7);
        recording.finish().unwrap();

        let (files, mut next) = (scratch.files(), None);
        assert_eq!(files.len(), 3);
        for file in &files {
            assert!(file.metadata().unwrap().len() <= 32 << 10);
            let trace = Imported::file(file);
            let (count, last) = run_of(&trace, "work");
            // A slice that spans two files is in both.
            assert!(
                next.replace(last + 1)
                    .is_none_or(|next| (0..=1).contains(&(next - (last + 1 - count))))
            );
            assert_eq!(trace.times("session").start, started);
            assert_eq!((trace.count("depth = 1"), trace.mispaired()), (count, 0));
        }
        assert_eq!(next, Some(30_000));
    }
}

#[test]
fn only_its_own_files_are_deleted() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let name = |number: u32| scratch.join(&format!("test.{number:06}.perfetto-trace"));
    let foreign = [scratch.path.clone(), name(2), name(5)];
    foreign[..2].iter().for_each(|path| std::fs::write(path, "theirs").unwrap());
    let recording = Recording::start(Output::rotating(&scratch.path, 4 << 10, 2)).unwrap();
    std::fs::write(&foreign[2], "theirs").unwrap();
    (0..5_000).for_each(|id| numbered("work", id));
    recording.finish().unwrap();
    assert_eq!(scratch.files().len(), foreign.len() + 2);
    foreign.iter().for_each(|path| assert_eq!(std::fs::read(path).unwrap(), b"theirs"));
}

#[test]
fn it_carries_on_when_its_file_is_deleted_or_emptied() {
    type Harm = fn(&Scratch);
    let harms: [Harm; 3] = [
        |scratch| std::fs::remove_file(&scratch.files()[0]).unwrap(),
        |scratch| std::fs::remove_dir_all(&scratch.dir).unwrap(),
        |scratch| std::fs::write(&scratch.files()[0], "").unwrap(),
    ];
    for harm in harms {
        let (_turn, scratch) = (turn(), Scratch::new());
        let recording = Recording::start(Output::rotating(&scratch.path, 1 << 20, 3)).unwrap();
        begin!("session");
        numbered("work", 0);
        recording.flush().unwrap();
        harm(&scratch);
        (1..=100).for_each(|id| numbered("work", id));
        end!();
        let report = recording.finish().unwrap();
        assert!(report.warnings()[0].contains("goes on in a new file"), "{report:?}");
        let trace = Imported::file(scratch.files().last().unwrap());
        assert_eq!(
            (run_of(&trace, "work"), trace.count("name = 'session' and dur > 0")),
            ((100, 100), 1)
        );
    }
}

#[test]
fn a_sibling_that_counts_files_leaves_the_one_that_is_being_written() {
    let output = |path: &std::path::Path| Output::rotating(path, 1 << 20, 2).count_earlier_files();
    let program = program(|path| {
        let _recording = Recording::start(output(path)).unwrap();
        instant!("sibling");
    });
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(output(&scratch.path)).unwrap();
    instant!("early");
    recording.flush().unwrap();
    (0..4).for_each(|_| _ = run(&mut program.with(&scratch.path)));
    instant!("later");
    assert_eq!(recording.finish().unwrap().warnings(), [""; 0]);
    let files = scratch.files();
    assert!(files.len() == 3 && has_text(&files[0], "early") && has_text(&files[0], "later"));
}
