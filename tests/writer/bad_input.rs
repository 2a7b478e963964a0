use crate::support::{Imported, TestSink};
use crate::{Writer, imported};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::UNIX_EPOCH;
use trackevent::{Annotate, Counter, Error, Result, TraceWriter, Track, Value};

struct Nested(u32);

impl Annotate for Nested {
    fn annotate(&self, value: Value<'_>) {
        if self.0 == 0 { value.set("leaf") } else { value.array([Nested(self.0 - 1)]) }
    }
}

struct Endless;

impl std::fmt::Display for Endless {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        loop {
            f.write_str(&"x".repeat(4096))?;
        }
    }
}

#[test]
fn a_bad_event_names_its_cause_and_track_and_writes_nothing() {
    type Attempt<'a> = &'a dyn Fn(&mut Writer, &Track) -> Result<()>;
    let huge = "x".repeat(16 << 20);
    let attempts: [(Attempt<'_>, &str); 12] = [
        (
            &|t, on| t.begin("", "bad").on(on).at(99).emit(),
            "time goes backwards, from 100 ns to 99 ns",
        ),
        (&|t, on| t.end().on(on).at(99).emit(), "time goes backwards, from 100 ns to 99 ns"),
        (
            &|t, on| t.slice("", "bad", std::ops::Range { start: 5, end: 4 }).on(on).emit(),
            "an interval ends at 4 ns, before it starts at 5 ns",
        ),
        (
            &|t, on| t.instant("", "bad").on(on).at(1 << 63).emit(),
            "9223372036854775808 ns is out of range",
        ),
        (&|t, on| t.slice("", "bad", 0..u64::MAX).on(on).emit(), "is out of range"),
        (
            &|t, on| {
                t.instant("", "bad")
                    .on(on)
                    .at(UNIX_EPOCH - std::time::Duration::from_secs(9))
                    .emit()
            },
            "is out of range",
        ),
        (&|t, on| t.begin("a", &huge).on(on).emit(), "larger than 16 MiB"),
        (&|t, on| t.end().on(on).arg("k", &huge).emit(), "larger than 16 MiB"),
        (&|t, on| t.end().on(on).arg(&huge, 1).emit(), "larger than 16 MiB"),
        (
            &|t, on| t.end().on(on).arg("k", trackevent::display(Endless)).emit(),
            "larger than 16 MiB",
        ),
        (&|t, on| t.end().on(on).arg("k", Nested(65)).emit(), "nested deeper than 64"),
        (&|t, on| t.end().on(on).arg("k", Nested(u32::MAX)).emit(), "nested deeper than 64"),
    ];
    let track = Track::new("disk");
    let trace = imported(|t| {
        let error = t.end().on(&track).emit().unwrap_err();
        assert_eq!(error.to_string(), "an end with no open slice, on track \"disk\"");
        t.begin("", "good").on(&track).at(100).emit()?;
        for (attempt, cause) in attempts {
            let message = attempt(t, &track).unwrap_err().to_string();
            assert!(message.contains(cause) && message.ends_with("track \"disk\""), "{message}");
        }
        let error = t.counter(&Counter::new("n"), 1).at(u64::MAX).emit().unwrap_err();
        assert!(error.to_string().ends_with("counter \"n\""));
        t.end().on(&track).at(200).arg("k", Nested(64)).emit()
    });
    assert_eq!(trace.rows("select name, ts, dur from slice"), ["good|100|100"]);
    assert_eq!(trace.args("good"), [format!("k{}|string|leaf", "[0]".repeat(64))]);
}

#[test]
fn a_track_holds_512_open_slices() {
    let trace = imported(|t| {
        (0..512).try_for_each(|_| t.begin("", "fits").emit())?;
        let message = t.begin("", "does not").emit().unwrap_err().to_string();
        assert!(
            message.starts_with("more than 512 open slices, on thread \"bad_input::"),
            "{message}"
        );
        (0..512).try_for_each(|_| t.end().emit())
    });
    assert_eq!(trace.rows("select name, count(*), min(dur) > 0 from slice"), ["fits|512|1"]);
}

#[test]
fn an_event_just_under_the_limit_arrives() {
    let text = "x".repeat((16 << 20) - 100);
    let trace = imported(|t| t.instant("", "large").arg("k", &text).emit());
    assert_eq!(trace.int("select max(length(string_value)) from args"), text.len() as i64);
}

#[test]
fn a_dropped_or_panicking_builder_leaves_no_trace() {
    let trace = imported(|t| {
        drop(t.begin("", "dropped").at(500).arg("stale", 1));
        let panics = trackevent::dict(|dict| {
            dict.entry("half", 1);
            panic!("in an annotation")
        });
        let attempt = AssertUnwindSafe(|| t.begin("", "panicked").arg("stale", panics).emit());
        assert!(catch_unwind(attempt).is_err());
        t.begin("", "kept").at(10).emit()?;
        t.end().at(20).arg("fresh", 1).emit()
    });
    assert_eq!(trace.rows("select name, ts, dur from slice"), ["kept|10|10"]);
    assert_eq!(trace.args("kept"), ["fresh|int|1"]);
}

#[test]
fn after_an_io_error_every_call_fails_and_the_file_still_opens() {
    let sink = TestSink::failing_after(100_001);
    let mut trace = TraceWriter::new(sink.clone());
    let first = (1..).find_map(|time| trace.instant("", "tick").at(time).emit().err()).unwrap();
    let later = [trace.instant("", "tick").emit(), trace.end().emit(), trace.flush()];
    for error in
        later.map(Result::unwrap_err).into_iter().chain([first, trace.finish().err().unwrap()])
    {
        assert!(matches!(&error, Error::Io(it) if it.kind() == std::io::ErrorKind::StorageFull));
        assert_eq!(error.to_string(), "cannot write the trace: the test sink is full");
    }
    let trace = Imported::bytes(&sink.bytes());
    assert!(trace.count("name = 'tick'") > 5_000);
    assert_eq!(trace.int("select max(ts) - count(*) from slice"), 0);
}

#[test]
fn a_file_that_cannot_be_created_is_named() {
    let error = TraceWriter::create("no/such/folder/x.perfetto-trace").unwrap_err();
    assert!(error.to_string().starts_with("cannot create no/such/folder/x.perfetto-trace: "));
}
