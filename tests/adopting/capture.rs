use crate::support::{Scratch, on_thread, turn};
use crate::{import, tree};
use std::sync::Barrier;
use trackevent::read::{Data, EventKind};
use trackevent::{Capture, Recording, Track, begin, capture, counter, end, instant, scope, span};

#[test]
fn any_number_run_at_once_beside_a_recording() {
    const THREADS: usize = 40;
    // Another test's panic would show in the recording.
    let _turn = turn();
    let (scratch, barrier, shared) = (Scratch::new(), Barrier::new(THREADS), Track::new("shared"));
    let recording = Recording::builder().concurrent().filter("many").start(&scratch.path).unwrap();
    let test = |id: usize| {
        let ((), captured) = capture(|| {
            scope!(cat: "many", "outer", id);
            let _span = span!("span");
            begin!(track: &shared, "named", id);
            barrier.wait();
            (0..id).for_each(|_| instant!("token"));
            end!(track: &shared, id);
            counter!("level", id);
            barrier.wait();
        });
        let counts = ["outer", "span", "named", "token", "level"].map(|name| captured.count(name));
        assert_eq!((counts, captured.summary().unfinished()), ([1, 1, 1, id, 1], 0));
        let ids: Vec<_> =
            captured.events().iter().filter_map(|event| event.annotation("id")).collect();
        assert_eq!(ids, [&Data::Uint(id as u64); 3]);
    };
    std::thread::scope(|threads| (0..THREADS).for_each(|id| _ = threads.spawn(move || test(id))));
    recording.finish().unwrap();
    assert_eq!(scratch.import().outline(), ["outer"; THREADS]);
}

#[test]
fn only_threads_that_join_are_in_it() {
    let ((), captured) = capture(|| {
        let (capture, moved) = (Capture::current(), span!("moved").with_arg("bytes", 7));
        on_thread("joined", || {
            instant!("before");
            capture.join(|| instant!("inside"));
            instant!("after");
        });
        on_thread("stranger", || (instant!("apart"), moved.end()));
    });
    let trace = import(&captured);
    assert_eq!(trace.outline(), ["moved", "inside"]);
    assert_eq!(
        (trace.threads_of("inside"), trace.args("moved")),
        (vec!["joined".into()], vec!["bytes|int|7".into()])
    );
}

#[test]
fn captures_nest_and_survive_a_panic() {
    let _turn = turn();
    let (inner, outer) = capture(|| {
        scope!("outer");
        std::panic::catch_unwind(|| capture(|| panic!("as a failing test does"))).unwrap_err();
        capture(|| instant!("both")).1
    });
    assert_eq!(
        inner.events().iter().map(|it| (it.kind(), it.name())).collect::<Vec<_>>(),
        [(EventKind::Instant, "both")]
    );
    assert_eq!(tree(outer.summary().tree()), ["outer 1", " both 1", " panic 1"]);
    assert_eq!(capture(|| ()).1.events().len(), 0);
}
