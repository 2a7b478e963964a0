//! Other users cannot turn a recording against its owner.

use crate::support::{Scratch, program, run, turn};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, lchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use trackevent::*;

const OWNER: u32 = 12345;
const STRANGER: u32 = 12346;

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
#[ignore = "needs root: run .ci/system"]
fn a_setuid_program_ignores_the_variables() {
    let program = program(|_| {
        // SAFETY: the call cannot fail.
        assert_eq!(unsafe { libc::geteuid() }, OWNER, "the folder is mounted without setuid");
        let _recording = Recording::from_env().unwrap();
        assert!(!enabled!());
    });
    let (scratch, original) = (Scratch::new(), program.with(""));
    let tool = scratch.join("tool");
    // Another test's child could inherit a descriptor of ours, and the file would be too busy to run.
    run(Command::new("cp").arg(original.get_program()).arg(&tool));
    fs::write(&scratch.path, "keep me").unwrap();
    for (file, mode) in [(&tool, 0o4750), (&scratch.path, 0o600)] {
        chown(file, Some(OWNER), Some(STRANGER)).unwrap();
        set_mode(file, mode);
    }
    set_mode(scratch.dir.path(), 0o755);
    let mut command = Command::new(&tool);
    command.args(original.get_args()).env("TEST_CHILD_ARGUMENT", "").current_dir(&scratch.dir);
    run(command.uid(STRANGER).gid(STRANGER).env("TRACKEVENT", &scratch.path));
    assert_eq!(scratch.bytes(), b"keep me");
}

#[test]
#[ignore = "needs root: run .ci/system"]
fn a_strangers_link_in_a_shared_folder_is_refused() {
    let (_turn, shared, own) = (turn(), Scratch::new(), Scratch::new());
    set_mode(shared.dir.path(), 0o777);
    fs::write(&own.path, "keep me").unwrap();
    for (link, target) in [("to file", &*own.path), ("to folder", own.dir.path())] {
        symlink(target, shared.join(link)).unwrap();
        lchown(shared.join(link), Some(STRANGER), None).unwrap();
    }
    symlink("to file", shared.join("own link")).unwrap();
    for path in ["to file", "to folder/test.perfetto-trace", "own link"].map(|it| shared.join(it)) {
        let ring = || Output::ring(1 << 20);
        let outputs = [Output::file(&path), Output::durable(&path), ring().dump_on_panic(&path)];
        let mut errors: Vec<Error> = outputs.map(|it| Recording::start(it).unwrap_err()).into();
        errors.push(Recording::start(ring()).unwrap().snapshot(&path).unwrap_err());
        errors.push(TraceWriter::create(&path).unwrap_err());
        assert!(
            errors.iter().all(|it| it.to_string().contains("another user's link")),
            "{errors:?}"
        );
    }
    Recording::start(Output::rotating(shared.join("to folder/test"), 1 << 20, 2)).unwrap_err();
    assert_eq!((own.bytes(), own.files().len()), (b"keep me".to_vec(), 1));
}

#[test]
fn a_link_of_ones_own_is_followed_and_a_private_trace_stays_private() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let link = scratch.join("link");
    symlink("test.perfetto-trace", &link).unwrap();
    let ring = || Output::ring(1 << 20).dump_on_finish(&link);
    Recording::start(ring()).unwrap().finish().unwrap();
    set_mode(&scratch.path, 0o600);
    for output in [ring(), Output::file(&link)] {
        Recording::start(output).unwrap().finish().unwrap();
    }
    assert!(link.is_symlink() && scratch.files().len() == 4);
    assert!(
        scratch.files().iter().all(|it| it.metadata().unwrap().permissions().mode() & 0o077 == 0)
    );
}
