//! Each macro, option and form of annotation.

use crate::support::recorded;
use std::time::{Duration, Instant};
use trackevent::*;

#[test]
fn every_macro_writes_its_event() {
    struct Queue;
    impl Queue {
        fn submit() {
            function!();
            instant!("inside");
        }
    }
    let trace = recorded(|_| {
        scope!("scope");
        Queue::submit();
        begin!("begin");
        end!(objects = 12);
        span!("span").end();
        slice!("slice", now()..now());
        counter!("depth", 3_usize);
        counter!(&Counter::new("heap").unit(Unit::Bytes), 0.5);
    });
    let submit = " every_macro_writes_its_event::Queue::submit";
    assert_eq!(trace.outline(), ["scope", submit, "  inside", " begin", "span", "slice"]);
    assert_eq!(trace.args("begin"), ["objects|int|12"]);
    assert_eq!(trace.rows("select category from slice group by category"), ["recording::grammar"]);
    let samples = "select name, unit, value from counter join counter_track t on t.id = track_id";
    assert_eq!(trace.rows(samples), ["depth|null|3.0", "heap|bytes|0.5"]);
}

#[test]
fn annotations_take_every_form() {
    let (path, mode, address, field) = ("a.txt", Some(1), std::net::Ipv4Addr::LOCALHOST, "age");
    let range = 3..5;
    let trace = recorded(|_| {
        instant!("forms", bytes = path.len(), path, ?mode, %address, range.end, r#type = true,);
        instant!("keys", "cache-key" = 1, (field) = 2, (format!("n{}", 1)) = ?"q", shown = %7);
        instant!("rich", none = None::<u8>, waited = Duration::from_millis(3), list = [1, 2]);
    });
    let forms = [
        "address|string|127.0.0.1",
        "bytes|uint|5",
        "mode|string|Some(1)",
        "path|string|a.txt",
        "range_end|int|5",
        "type|bool|1",
    ];
    assert_eq!(trace.args("forms"), forms);
    assert_eq!(
        trace.args("keys"),
        ["age|int|2", "cache-key|int|1", "n1|string|\"q\"", "shown|string|7"]
    );
    assert_eq!(trace.args("rich"), ["list[0]|int|1", "list[1]|int|2", "waited|uint|3000000"]);
}

#[test]
fn one_site_gives_as_many_names_as_it_is_given() {
    let trace = recorded(|_| {
        let mut reused = String::new();
        for (index, name) in ["a", "b", "c"].into_iter().enumerate() {
            reused.replace_range(.., &name.to_uppercase());
            scope!(cat: reused, name);
            instant!(cat: format_args!("c{index}"), reused);
            instant!(cat: "fixed", format_args!("stage {index}"));
        }
        instant!(cat: "fixed", "{index}");
    });
    assert_eq!(
        trace.rows("select category, name from slice order by ts").join(" "),
        "A|a c0|A fixed|stage 0 B|b c1|B fixed|stage 1 C|c c2|C fixed|stage 2 fixed|{index}"
    );
}

#[test]
fn options_come_in_any_order() {
    let (gpu, first, second) = (Track::new("GPU"), Flow::new(), Flow::new());
    let trace = recorded(|_| {
        instant!(at: 100, flow: first, flow: Some(second), flow: None, "submit");
        begin!(flow_end: first, at: 200, cat: "gpu", track: &gpu, "draw");
        end!(at: 300, track: &gpu);
        slice!(track: &gpu, flow_end: second, "present", 400..450, frame = 1);
        counter!(track: &gpu, at: 500, "load", 9);
    });
    assert_eq!(trace.flows(), ["submit|draw", "submit|present"]);
    let on_gpu = "select s.name, ts, dur from slice s join track t on t.id = track_id
        where t.name = 'GPU' order by ts";
    assert_eq!(trace.rows(on_gpu), ["draw|200|100", "present|400|50"]);
    assert_eq!(trace.rows("select ts, value from counter"), ["500|9.0"]);
}

#[test]
fn times_may_be_saved_or_on_another_clock() {
    let gpu = Clock::new(1_000, 50_000).nanos_per_tick(10.0);
    let started = Instant::now();
    let trace = recorded(|_| {
        slice!("ticks", gpu.at(1_100)..gpu.at(1_300));
        slice!("instants", started..started + Duration::from_millis(5));
        span!(at: 70_000, "span").end_at(gpu.at(4_000));
    });
    assert_eq!(trace.times("ticks"), 51_000..53_000);
    assert_eq!(trace.times("span"), 70_000..80_000);
    assert_eq!(trace.int("select dur from slice where name = 'instants'"), 5_000_000);
}

#[test]
fn nothing_is_evaluated_unless_it_is_recorded() {
    fn emit() {
        let never = || -> u64 { panic!("it was evaluated") };
        scope!(at: never(), format_args!("{}", never()), value = never());
        function!(value = never());
        begin!("begin", value = never());
        end!(value = never());
        instant!("instant", value = ?never());
        counter!("counter", never());
        slice!("slice", never()..never());
        span!("span", value = never()).arg("later", dict(|_| panic!("it was formatted")));
        assert!(!enabled!());
    }
    let trace = recorded(|recording| {
        recording.set_filter("other").unwrap();
        emit();
        assert!(enabled!(cat: "other") && enabled!(String::from("other::part")));
    });
    assert_eq!(trace.count("true"), 0);
    let _turn = crate::support::turn();
    emit();
}

#[test]
fn a_function_is_named_from_a_closure_or_a_future() {
    fn f() {
        function!();
    }
    async fn fetch() {
        function!(cat: "net", tries = 1);
    }
    let trace = recorded(|_| {
        function!();
        f();
        let context = &mut std::task::Context::from_waker(std::task::Waker::noop());
        assert!(std::pin::pin!(fetch()).poll(context).is_ready());
    });
    let test = "a_function_is_named_from_a_closure_or_a_future";
    assert_eq!(
        trace.outline(),
        [test.to_owned(), format!(" {test}::f"), format!(" {test}::fetch")]
    );
}

#[test]
fn a_site_that_is_used_again_writes_each_calls_own_values() {
    let long = "x".repeat(200);
    let trace = recorded(|_| {
        for round in 0..300_u32 {
            let (late, wide) = ((round > 100).then_some(round), u128::from(round % 2) << 64);
            let text = &long[..round as usize % 200];
            scope!("scope", round, late, text, wide);
            begin!("begin", round, half = f64::from(round) / 2.0);
            instant!("nine", round, a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, late);
            instant!("instant", round, late, down = -i64::from(round), odd = round % 2 == 1);
            end!(end_round = round);
        }
    });
    let arg = |key| format!("extract_arg(arg_set_id, 'debug.{key}')");
    let [round, late] = ["round", "late"].map(arg);
    let is_late = format!("{late} is iif({round} > 100, {round}, null)");
    for (name, holds) in [
        ("scope", format!("{is_late} and length({}) = {round} % 200", arg("text"))),
        ("scope", format!("{} = iif({round} % 2, '18446744073709551616', 0)", arg("wide"))),
        ("begin", format!("{} * 2 = {round} and {} = {round}", arg("half"), arg("end_round"))),
        ("nine", format!("{is_late} and {} = 7", arg("g"))),
        (
            "instant",
            format!("{is_late} and {} = -{round} and {} = {round} % 2", arg("down"), arg("odd")),
        ),
    ] {
        assert_eq!(trace.count(&format!("name = '{name}' and {holds}")), 300, "{holds}");
    }
}
