//! Perfetto's daemon and the kernel's markers. `SYSTEM_TOOLS` names a folder that
//! `tests/system/unpack-tools` has filled.

use crate::harness::{Case, Run, case};
use crate::ours::empty_scope;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use trackevent::{Output, Recording};

/// The policy is the default one, under which a full shared buffer drops events. perfetto-sdk records
/// no category unless the config enables it.
const CONFIG: &str = r#"buffers { size_kb: 262144 }
    data_sources { config { name: "track_event" track_event_config { enabled_categories: "*" } } }"#;
const MARKER: &str = "/sys/kernel/tracing/trace_marker";

pub fn cases() -> Vec<Case> {
    if std::env::var_os("SYSTEM_TOOLS").is_none() {
        return Vec::new();
    }
    let mut all = vec![
        case("daemon: trackevent", 0, |run| ours(run, |_| empty_scope())),
        #[cfg(feature = "sdk")]
        case("daemon: perfetto-sdk", 0, |run| in_session(run, crate::sdk::scopes_for_daemon)),
        case("marker: two bare writes", 0, |run| {
            let mut marker = std::fs::File::options().write(true).open(MARKER).unwrap();
            // While the kernel is not tracing, it refuses each marker, for both cases alike.
            run.time(|_| {
                [&b"B|1|work\n"[..], b"E|1\n"].iter().for_each(|line| _ = marker.write(line))
            });
        })
        .times(200_000),
        case("marker: atrace", 0, |run| {
            let _recording = Recording::start(Output::atrace()).unwrap();
            run.time(|_| empty_scope());
        })
        .times(200_000),
    ];
    for millions in [5, 10] {
        let paced = move |run: &mut Run| {
            let mut started = None;
            ours(run, |index| {
                empty_scope();
                if index % 64 == 0 {
                    let (started, due) = (
                        *started.get_or_insert_with(Instant::now),
                        Duration::from_nanos(index * 2_000 / millions),
                    );
                    while started.elapsed() < due {}
                }
            })
        };
        all.push(
            case(format!("daemon: {millions} million events a second"), 0, paced).times(2_500_000),
        );
    }
    all
}

/// Losses show in the column of events.
fn ours(run: &mut Run, work: impl FnMut(u64)) {
    in_session(run, |run| {
        let recording = Recording::start(Output::system()).unwrap();
        assert!(recording.wait_for_session(Duration::from_secs(60)));
        run.time(work);
        recording.finish().unwrap();
    });
}

fn in_session(run: &mut Run, work: impl FnOnce(&mut Run)) {
    let sockets = tempfile::tempdir().unwrap();
    for (name, socket) in
        [("PERFETTO_PRODUCER_SOCK_NAME", "producer"), ("PERFETTO_CONSUMER_SOCK_NAME", "consumer")]
    {
        // SAFETY: the process has one thread so far.
        unsafe { std::env::set_var(name, sockets.path().join(socket)) };
    }
    let mut daemon = tool("sbin/traced").spawn().unwrap();
    while !tool("bin/perfetto").arg("--query").status().unwrap().success() {}
    let mut session = tool("bin/perfetto")
        .args(["--txt", "-c", "-", "-o"])
        .arg(run.path())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    session.stdin.take().unwrap().write_all(CONFIG.as_bytes()).unwrap();
    work(run);
    interrupt(session);
    // It has no handler for SIGINT, which a shell's background jobs ignore.
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
}

fn interrupt(mut child: Child) {
    // SAFETY: the call takes any numbers, and the child has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    child.wait().unwrap();
}

/// The programs come with a C library of their own.
fn tool(path: &str) -> Command {
    let usr = PathBuf::from(std::env::var_os("SYSTEM_TOOLS").unwrap()).join("usr");
    let libraries = [usr.join("lib/x86_64-linux-gnu"), usr.join("lib/perfetto")];
    let mut command = Command::new(libraries[0].join("ld-linux-x86-64.so.2"));
    command
        .arg("--library-path")
        .arg(std::env::join_paths(&libraries).unwrap())
        .arg(usr.join(path));
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}
