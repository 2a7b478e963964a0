//! Kernel markers, as Perfetto's own probes record them from the real tracefs.

use crate::support::{Imported, counts, example, on_thread, program, run, wait_until};
use crate::traced::{Process, Session, Sockets};
use trackevent::*;

/// Returns when the kernel is tracing.
pub fn kernel_session(sockets: &Sockets, other_sources: &str) -> (Session, [Process; 2]) {
    let daemon = sockets.start_daemon();
    let probes = sockets.start_probes("linux.ftrace");
    let session = sockets.session_of(&format!(
        "buffers {{ size_kb: 65536 }} {other_sources} data_sources {{ config {{ name: 'linux.ftrace'
            ftrace_config {{ ftrace_events: 'ftrace/print' ftrace_events: 'sched/sched_switch' }} }} }}"
    ));
    let is_on =
        |file| std::fs::read_to_string(format!("/sys/kernel/tracing/{file}")).unwrap() == "1\n";
    wait_until(|| is_on("events/sched/sched_switch/enable") && is_on("tracing_on"));
    std::thread::sleep(std::time::Duration::from_millis(300));
    (session, [probes, daemon])
}

#[test]
#[ignore = "needs traced_probes, tracefs and root: run .ci/system"]
fn perfetto_shows_atrace_markers() {
    let sockets = Sockets::new();
    let (session, _daemons) = kernel_session(&sockets, "");
    let recording = Recording::start(Output::atrace()).unwrap();
    {
        scope!("a|b");
        instant!("c|d\ne");
        scope!("é".repeat(2_000));
        let span = span!("across|threads");
        on_thread("other", || span.end());
        counter!("level", 3);
        counter!("level", 1.6);
        instant!("annotated", id = 1);
        slice!("in the past", now()..now());
    }
    assert_eq!(counts(&recording.finish().unwrap()), [1, 5, 0]);
    let trace = Imported::lenient(&session.stop());
    let long = format!(" {}", "é".repeat(400));
    assert_eq!(trace.outline(), ["a|b", " c¦d e", &long, "across¦threads", "  annotated"]);
    assert_eq!(
        trace
            .rows("select value from counter join track t on t.id = track_id where name = 'level'"),
        ["3.0", "2.0"]
    );
}

#[test]
#[ignore = "needs traced_probes, tracefs and root: run .ci/system"]
fn the_kernel_gets_the_lines_that_gpuvis_reads() {
    let sockets = Sockets::new();
    let (session, _daemons) = kernel_session(&sockets, "");
    let recording = Recording::start(Output::gpuvis()).unwrap();
    {
        scope!("draw\nduration=5");
        slice!("past", 1_000..3_000_u64);
        counter!("level", 1.5);
    }
    assert_eq!(counts(&recording.finish().unwrap()), [0, 1, 0]);
    let trace = Imported::lenient(&session.stop());
    let lines = trace.rows(
        "select extract_arg(arg_set_id, 'buf') from ftrace_event where name = 'print' order by ts",
    );
    assert!(lines[1].contains("(offset=-"), "{lines:?}");
    let lines: Vec<_> =
        lines.iter().map(|it| it.split(" (offset").next().unwrap().trim_end()).collect();
    assert_eq!(
        lines,
        ["draw duration:5 (begin_ctx=0)", "past (lduration=-2000)", "level: 1.5", " (end_ctx=0)"]
    );
}

#[test]
#[ignore = "needs tracefs and root: run .ci/system"]
fn without_permission_or_tracefs_the_error_says_what_to_do() {
    let program = program(|without| {
        // SAFETY: the calls take any numbers, and the path ends in a zero.
        unsafe {
            match without.to_str().unwrap() {
                "permission" => libc::setuid(65534),
                _ => {
                    libc::unshare(libc::CLONE_NEWNS) | libc::umount(c"/sys/kernel/tracing".as_ptr())
                }
            }
        };
        print!("{}", Recording::start(Output::atrace()).unwrap_err());
    });
    for (without, advice) in [("permission", "chmod"), ("tracefs", "mount -t tracefs")] {
        let said = String::from_utf8(run(&mut program.with(without)).stdout).unwrap();
        assert!(said.contains(advice), "{said}");
    }
}

#[test]
#[ignore = "needs traced_probes, tracefs and root: run .ci/system"]
fn the_driver_example_stands_above_the_states_of_its_threads() {
    let sockets = Sockets::new();
    let (session, _daemons) =
        kernel_session(&sockets, "data_sources { config { name: 'track_event' } }");
    run(example("driver")
        .current_dir(sockets.scratch.dir.path())
        .env("TRACKEVENT_OUTPUT", "system"));
    let bytes = session.stop();
    std::env::var_os("KEEP_TRACE").inspect(|path| std::fs::write(path, &bytes).unwrap());
    let with_states = Imported::lenient(&bytes).int(
        "select count(distinct s.id) from slice s join thread_track t on t.id = s.track_id join thread_state state using (utid)
         where state.ts between s.ts and s.ts + s.dur",
    );
    assert!(with_states > 0);
}
