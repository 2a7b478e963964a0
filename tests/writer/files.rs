use crate::support::{self, Imported, Scratch, TestSink};
use crate::written;
use trackevent::{Counter, Flow, TraceWriter, Track};

#[test]
fn dropping_flushes() {
    let file = Scratch::new();
    std::fs::write(&file.path, vec![0xFF; 10_000]).unwrap();
    TraceWriter::create(&file.path).unwrap().instant("", "kept").emit().unwrap();
    assert_eq!(file.import().rows("select name from slice"), ["kept"]);
}

#[test]
fn flush_reaches_a_sink_that_takes_a_few_bytes_at_a_time() {
    let sink = TestSink::trickling(3);
    let mut trace = TraceWriter::new(sink.clone());
    trace.begin("", "open").emit().unwrap();
    trace.flush().unwrap();
    assert_eq!(Imported::bytes(&sink.bytes()).rows("select name, dur from slice"), ["open|-1"]);
}

#[test]
fn a_trace_with_no_events_opens() {
    assert_eq!(crate::imported(|_| Ok(())).count("true"), 0);
}

#[test]
fn names_that_look_like_other_formats_do_not_mislead_perfetto() {
    for padding in 0..300 {
        let name = "x".repeat(padding) + "ustar # tracer TRACE:\n";
        let bytes = written(|t| t.instant(&name, &name).on(&Track::process(1, &name)).emit());
        assert!(!bytes[..264].windows(5).any(|it| it == b"ustar" || it == b"xxxxx"));
    }
}

#[test]
fn joined_traces_keep_their_times_tracks_and_a_flow_between_them() {
    let (flow, queue) = (Flow::from_id(42), Track::new("queue"));
    let part = |name, start: u64| {
        written(|t| {
            t.begin("", name).on(&queue).at(start).flow(flow).emit()?;
            t.end().on(&queue).at(start + 100).emit()?;
            t.slice("", name, start..start + 200).emit()
        })
    };
    let (first, second) = (part("first", 1_000), part("second", 1_050));
    let trace = Imported::bytes(&[second, first].concat());
    assert_eq!(
        trace.rows("select name, ts, dur from slice order by ts, dur"),
        ["first|1000|100", "first|1000|200", "second|1050|100", "second|1050|200"]
    );
    assert_eq!(trace.flows(), ["first|second"]);
}

fn seeded(seed: u64) -> Vec<u8> {
    let (worker, gpu, flow) = (Track::thread(7, 8, "worker"), Track::new("GPU"), Flow::from_id(1));
    let mut t = TraceWriter::with_seed(Vec::new(), seed);
    t.begin("app", "submit").on(&worker).at(100).arg("n", [1, 2]).flow(flow).emit().unwrap();
    t.end().on(&worker).at(200).emit().unwrap();
    t.slice("gpu", "draw", 150..400).on(&gpu).flow_end(flow).emit().unwrap();
    t.counter(&Counter::new("depth"), 3).at(120).emit().unwrap();
    t.finish().unwrap()
}

#[test]
fn a_seed_gives_the_same_bytes_in_every_process() {
    let fixture = support::fixture("v1/writer.perfetto-trace");
    assert_eq!(seeded(1), fixture);
    assert_ne!(seeded(2), fixture);
    let trace = Imported::bytes(&fixture);
    assert_eq!(trace.rows("select name, ts, dur from slice"), ["submit|100|100", "draw|150|250"]);
}

#[test]
fn a_slice_takes_at_most_33_bytes_even_after_time_starts_over() {
    let bytes = written(|t| {
        t.instant("app", "far ahead").at(1 << 60).emit()?;
        (0..10_000).try_for_each(|i| {
            t.begin("app", "work").at((1 << 40) + i * 32_000).emit()?;
            t.end().at((1 << 40) + i * 32_000 + 16_000).emit()
        })
    });
    assert!(bytes.len() <= 33 * 10_000, "{} bytes", bytes.len());
    assert_eq!(
        Imported::bytes(&bytes).count("dur = 16000 and (ts - (1 << 40)) % 32000 = 0"),
        10_000
    );
}

#[test]
fn a_compressed_slice_takes_at_most_8_bytes() {
    let (mut trace, mut rng) =
        (TraceWriter::new(Vec::new()).compressed(), fastrand::Rng::with_seed(1));
    let (mut time, mut total) = (0, 0);
    for _ in 0..50_000 {
        let (gap, length) = (rng.u64(..16_000), rng.u64(..16_000));
        trace.begin("app", "work").at(time + gap).emit().unwrap();
        (time, total) = (time + gap + length, total + length);
        trace.end().at(time).emit().unwrap();
    }
    let bytes = trace.finish().unwrap();
    assert!(bytes.len() <= 8 * 50_000, "{} bytes", bytes.len());
    let rows = Imported::bytes(&bytes).rows("select count(*), sum(dur) from slice");
    assert_eq!(rows, [format!("50000|{total}")]);
}
