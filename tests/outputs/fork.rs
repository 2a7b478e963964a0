//! Forking while other threads record.

use crate::support::{Imported, Scratch, program, run};
use crate::{numbered, run_of};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trackevent::*;

const CHILDREN: u64 = 30;

#[test]
fn children_leave_the_parents_trace_alone_and_can_start_their_own() {
    let program = program(|folder| {
        let mut recording = Some(Recording::from_env().unwrap());
        let stop = AtomicBool::new(false);
        std::thread::scope(|threads| {
            threads.spawn(|| {
                for id in (0..).take_while(|_| !stop.load(Relaxed)) {
                    numbered("busy", id);
                    span!("span").end();
                }
            });
            for id in 0..CHILDREN {
                let job = Flow::new();
                begin!(flow: job, "fork", id);
                // SAFETY: the child only traces and exits.
                let pid = unsafe { libc::fork() };
                if pid == 0 {
                    instant!("abandoned");
                    let own = Recording::start(folder.join(id.to_string())).unwrap();
                    drop(recording.take());
                    instant!(flow_end: job, flow: Flow::new(), "child");
                    span!("own span").end();
                    end!();
                    if id % 2 == 0 {
                        own.finish().unwrap();
                    }
                    std::process::exit(0);
                }
                let mut status = -1;
                // SAFETY: the pointer is to a live integer.
                unsafe { libc::waitpid(pid, &mut status, 0) };
                assert_eq!(status, 0);
                end!(end_id = id);
            }
            stop.store(true, Relaxed);
        });
        recording.unwrap().finish().unwrap();
    });
    for output in ["file", "durable"] {
        let scratch = Scratch::new();
        run(program
            .with(scratch.dir.path())
            .env("TRACKEVENT", &scratch.path)
            .env("TRACKEVENT_OUTPUT", output));
        let joined: Vec<_> =
            scratch.files().iter().flat_map(|file| std::fs::read(file).unwrap()).collect();
        let trace = Imported::bytes(&joined);
        let (busy, last) = run_of(&trace, "busy");
        assert_eq!(busy, last + 1);
        assert_eq!(trace.flows(), ["fork|child"; CHILDREN as usize]);
        assert_eq!((trace.count("name = 'abandoned' or dur < 0"), trace.mispaired()), (0, 0));
        let processes =
            "select count(distinct upid) from slice s join thread_track t on t.id = track_id
            join thread using (utid) where s.name = 'child'";
        assert_eq!(trace.int(processes), CHILDREN as i64);
        let inside = "select count(*) from flow join slice a on a.id = slice_out
            join slice b on b.id = slice_in where b.ts between a.ts and a.ts + a.dur";
        assert_eq!(trace.int(inside), CHILDREN as i64);
    }
}
