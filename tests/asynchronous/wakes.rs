//! The wake-ups of traced futures.

use crate::support::{Imported, on_thread, recorded, turn};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use trackevent::{Output, Recording, Traced, now, scope};

/// Stands for an executor's task, and counts its wake-ups.
#[derive(Default)]
struct Executor(AtomicUsize);

impl Wake for Executor {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Executor {
    fn is_done(self: &Arc<Self>, task: Pin<&mut impl Future>) -> bool {
        task.poll(&mut Context::from_waker(&self.clone().into())).is_ready()
    }
}

/// Holds a future back until its waker is taken.
#[derive(Default)]
struct Gate(Mutex<Option<Waker>>);

impl Gate {
    async fn wait(&self) {
        let mut has_waited = false;
        let poll = |context: &mut Context<'_>| {
            let mut waker = self.0.lock().unwrap();
            if std::mem::replace(&mut has_waited, true) && waker.is_none() {
                return Poll::Ready(());
            }
            assert!(waker.as_ref().is_none_or(|before| before.will_wake(context.waker())));
            *waker = Some(context.waker().clone());
            Poll::Pending
        };
        poll_fn(poll).await;
    }

    fn open(&self) -> Waker {
        self.0.lock().unwrap().take().unwrap()
    }
}

/// What each poll with this name says that it was ready for.
fn ready_times(trace: &Imported, name: &str) -> Vec<Option<u64>> {
    let rows = trace.rows(&format!(
        "select extract_arg(arg_set_id, 'debug.trackevent_ready_ns') from slice
         where name = '{name}' and track_id in (select id from thread_track) order by ts"
    ));
    rows.iter().map(|row| row.parse().ok()).collect()
}

#[test]
fn a_wake_up_is_an_arrow_from_the_waker_to_the_next_poll() {
    let (executor, gate) = (Arc::<Executor>::default(), Gate::default());
    let mut bounds = 0..0;
    let trace = recorded(|_| {
        let mut task = pin!(gate.wait().traced("inner").traced("outer"));
        assert!(!executor.is_done(task.as_mut()));
        let before = now();
        let after = on_thread("waker", || {
            scope!("unlock");
            let waker = gate.open();
            waker.wake_by_ref();
            let after = now();
            waker.wake();
            after
        });
        let polled = now();
        assert!(executor.is_done(task.as_mut()));
        bounds = polled - after..now() - before;
    });
    assert_eq!(executor.0.load(Relaxed), 2);
    assert_eq!(trace.threads_of("wake"), ["waker"]);
    assert_eq!(trace.flows(), ["new task|inner", "new task|outer", "wake|outer"]);
    for name in ["outer", "inner"] {
        let [None, Some(ready)] = ready_times(&trace, name)[..] else { panic!("{name}") };
        assert!(bounds.contains(&ready), "{ready} {bounds:?}");
    }
    let ids =
        "select name, count(*) from slice where extract_arg(arg_set_id, 'correlation_id') not null
        group by extract_arg(arg_set_id, 'correlation_id') order by name";
    assert_eq!(trace.rows(ids), ["inner|3", "outer|3"]);
}

#[test]
fn of_two_joined_tasks_only_the_woken_one_is_ready() {
    let (executor, gates) = (Arc::<Executor>::default(), <[Gate; 2]>::default());
    let trace = recorded(|_| {
        let both = async { tokio::join!(gates[0].wait().traced("a"), gates[1].wait().traced("b")) };
        let mut both = pin!(both.traced("both"));
        for gate in &gates {
            assert!(!executor.is_done(both.as_mut()));
            gate.open().wake();
        }
        assert!(executor.is_done(both.as_mut()));
    });
    let was_ready =
        |name| Vec::from_iter(ready_times(&trace, name).iter().map(|it| it.map(|nanos| nanos > 0)));
    assert_eq!(was_ready("a"), [None, Some(true)]);
    assert_eq!(was_ready("b"), [None, Some(false), Some(true)]);
    assert_eq!(trace.flows().iter().filter(|flow| flow.starts_with("wake")).count(), 2);
}

#[test]
fn a_task_that_wakes_itself_is_not_ready_while_it_runs() {
    let mut has_yielded = false;
    let poll = |context: &mut Context<'_>| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        std::thread::sleep(std::time::Duration::from_millis(1));
        Poll::Pending
    };
    let trace = recorded(|_| {
        let (executor, mut task) = (Arc::<Executor>::default(), pin!(poll_fn(poll).traced("busy")));
        while !executor.is_done(task.as_mut()) {}
    });
    let gap =
        "select max(ts) - min(ts + dur) from slice where category = 'task::poll' and name = 'busy'";
    assert!(ready_times(&trace, "busy")[1].unwrap() <= trace.int(gap) as u64);
}

#[test]
fn a_filter_leaves_the_wake_ups_out() {
    let (executor, gate) = (Arc::<Executor>::default(), Gate::default());
    let trace = recorded(|recording| {
        recording.set_filter("-task::wake").unwrap();
        let mut task = pin!(gate.wait().traced("task"));
        assert!(!executor.is_done(task.as_mut()));
        let waker = gate.open();
        assert!(waker.will_wake(&executor.clone().into()));
        waker.wake();
        assert!(executor.is_done(task.as_mut()));
    });
    assert_eq!((ready_times(&trace, "task"), trace.count("name = 'wake'")), (vec![None; 2], 0));
}

#[test]
fn a_waker_outlives_the_task_and_the_recording_and_no_task_keeps_its_own() {
    let (executor, gate) = (Arc::<Executor>::default(), Gate::default());
    let mut waiting = pin!(std::future::pending::<()>().traced("waits for nothing"));
    recorded(|_| {
        assert!(!executor.is_done(waiting.as_mut()));
        assert_eq!(Arc::strong_count(&executor), 1);
        assert!(!executor.is_done(pin!(gate.wait().traced("dropped"))));
    });
    let _turn = turn();
    on_thread("late", || gate.open().wake());
    assert_eq!((executor.0.load(Relaxed), Arc::strong_count(&executor)), (1, 1));
}

#[test]
fn wakers_on_other_threads_race_with_the_polls_and_none_is_lost_or_leaked() {
    const POLLS: usize = 20_000;
    let executors = <[Arc<Executor>; 2]>::default();
    let (_turn, _recording) = (turn(), Recording::start(Output::writer(std::io::sink())).unwrap());
    std::thread::scope(|scope| {
        let (sender, receiver) = std::sync::mpsc::channel::<Waker>();
        scope.spawn(move || {
            for (number, waker) in receiver.iter().enumerate() {
                if number % 3 == 0 { waker.wake_by_ref() } else { waker.wake() }
            }
        });
        let mut polls = 0;
        let poll = move |context: &mut Context<'_>| {
            polls += 1;
            match polls % 2 {
                0 => sender.send(context.waker().clone()).unwrap(),
                _ => drop(context.waker().clone()),
            }
            Poll::<()>::Pending
        };
        let mut task = pin!(poll_fn(poll).traced("racing"));
        for number in 0..POLLS {
            assert!(!executors[number / 10 % 2].is_done(task.as_mut()));
        }
    });
    for executor in &executors {
        assert_eq!((executor.0.load(Relaxed), Arc::strong_count(executor)), (POLLS / 4, 1));
    }
}
