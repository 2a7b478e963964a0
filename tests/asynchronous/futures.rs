use crate::support::{Imported, Scratch, on_thread, recorded, turn};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use trackevent::*;

/// Needs one poll more than `count`.
async fn yields(mut count: u32) {
    let poll = |_: &mut Context<'_>| match count.checked_sub(1) {
        Some(left) => (count = left, Poll::Pending).1,
        None => Poll::Ready(()),
    };
    std::future::poll_fn(poll).await;
}

fn is_done(task: Pin<&mut impl Future>) -> bool {
    task.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

fn complete(task: impl Future) {
    let mut task = pin!(task);
    while !is_done(task.as_mut()) {}
}

fn lives(trace: &Imported) -> Vec<String> {
    trace.rows(
        "select s.name, p.name from slice s left join slice p on p.id = s.parent_id
         where s.category = 'task' and s.dur > 0 order by s.ts",
    )
}

#[test]
fn a_task_has_a_life_polls_and_a_flow() {
    let trace = recorded(|_| {
        let mut task = Box::pin(yields(1).traced(String::from("fetch")).arg("url", "/a"));
        assert!(!on_thread("first", || is_done(task.as_mut())));
        assert!(on_thread("second", || is_done(task.as_mut())));
    });
    assert_eq!(lives(&trace), ["fetch|null"]);
    assert_eq!(trace.threads_of("fetch"), ["first", "second"]);
    assert_eq!(trace.args("fetch"), ["url|string|/a", "trackevent_ready_ns|uint|0"]);
    assert_eq!(trace.flows(), ["new task|fetch"]);
    let covered = "select count(*) from slice life join slice poll where life.category = 'task'
        and poll.name = 'fetch' and poll.ts > life.ts and poll.ts + poll.dur < life.ts + life.dur";
    assert_eq!(trace.int(covered), 2);
}

#[test]
fn awaited_tasks_nest_and_joined_ones_keep_apart() {
    let trace = recorded(|_| {
        let work = async {
            yields(1).traced("first").await;
            tokio::join!(yields(1).traced("short"), yields(3).traced("long"));
            yields(1).traced("last").await;
        };
        complete(work.traced("outer"));
    });
    assert_eq!(
        lives(&trace),
        ["outer|null", "first|outer", "short|outer", "long|null", "last|outer"]
    );
    let ends = "select name from slice where category = 'task' order by ts + dur";
    assert_eq!(trace.rows(ends), ["first", "short", "long", "last", "outer"]);
}

#[test]
fn a_dropped_task_is_marked_as_cancelled() {
    let trace = recorded(|_| {
        assert!(!is_done(pin!(yields(1).traced("inner").traced("outer"))));
        drop(yields(0).traced("unpolled"));
        complete(yields(0).traced("finished"));
    });
    for name in ["inner", "outer", "unpolled"] {
        assert_eq!(trace.args(name), ["cancelled|bool|1"], "{name}");
    }
    assert_eq!((trace.args("finished").len(), trace.count("dur < 0")), (0, 0));
}

#[test]
fn lanes_are_reused() {
    let trace = recorded(|recording| {
        recording.set_filter("-task::poll").unwrap();
        let (mut running, mut random) = (Vec::new(), fastrand::Rng::with_seed(6));
        for _ in 0..100_000 {
            running.push(Box::pin(yields(1).traced("task")));
            assert!(!is_done(running.last_mut().unwrap().as_mut()));
            if running.len() == 50 {
                complete(running.swap_remove(random.usize(..50)));
            }
        }
    });
    assert_eq!(
        trace.rows("select count(*), count(distinct track_id) from slice where dur > 0"),
        ["100000|50"]
    );
}

#[test]
fn a_task_that_began_before_the_recording_shows_from_its_next_poll() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let mut task = pin!(yields(2).traced("early"));
    assert!(!is_done(task.as_mut()));
    let recording = Recording::start(&scratch.path).unwrap();
    complete(task);
    recording.finish().unwrap();
    assert_eq!(scratch.import().outline(), ["early"; 3]);
}
