//! The records of the JSON export. `judge` imports whole exports into Perfetto.

use crate::support::Imported;
use crate::{exported, written};
use serde_json::{Value, json};
use trackevent::*;

fn records(trace: &[u8]) -> Vec<Value> {
    serde_json::from_slice::<Value>(&exported(trace)).unwrap()["traceEvents"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn each_kind_of_event_has_its_phase() {
    let (process, flow) = (Track::process(7, "renderer"), Flow::new());
    let (thread, gpu) = (Track::thread(7, 8, "worker"), Track::new("GPU").child_of(&process));
    let trace = written(|trace| {
        trace.begin("app", "annotated at its end").on(&thread).at(1).flow(flow).emit()?;
        trace.begin("app", "complete").on(&thread).at(2).emit()?;
        trace.end().on(&thread).at(3).emit()?;
        trace.instant("app", "instant").on(&thread).at(4).flow_end(flow).emit()?;
        trace.end().on(&thread).at(5).arg("status", 200).emit()?;
        trace.slice("gpu", "async", 6..7).on(&gpu).emit()?;
        trace.counter(&Counter::new("depth").child_of(&process), 3).at(8).emit()
    });
    let phases: String = records(&trace).iter().map(|it| it["ph"].as_str().unwrap()).collect();
    assert_eq!(phases, "MMBsXifEbeC");

    let json = Imported::bytes(&exported(&trace));
    assert_eq!(json.threads_of("complete"), ["worker"]);
    assert_eq!(json.rows("select name from process where pid = 7"), ["renderer"]);
    assert_eq!(json.rows("select int_value from args where key = 'args.status'"), ["200"]);
}

#[test]
fn values_keep_their_types_and_stay_valid() {
    let name = "\"quoted\"\n\x1B";
    let trace = written(|trace| {
        let event = trace.instant("app", name).arg("flag", true).arg("uint", u64::MAX);
        event.arg("floats", [0.5, f64::NAN, f64::NEG_INFINITY]).arg("flag", false).emit()?;
        trace.counter(&Counter::new("ratio"), f64::INFINITY).emit()
    });
    let [.., instant, sample] = &*records(&trace) else { panic!("expected two records") };
    let args = json!({"flag": false, "uint": u64::MAX, "floats": [0.5, "NaN", "-Infinity"]});
    assert_eq!((&instant["name"], &instant["args"]), (&json!(name), &args));
    assert_eq!(sample["args"], json!({"value": "Infinity"}));
}

#[test]
fn the_latest_time_keeps_its_nanoseconds() {
    let trace = written(|trace| trace.instant("app", "last").at(i64::MAX as u64).emit());
    assert!(String::from_utf8(exported(&trace)).unwrap().contains(r#""ts":9223372036854775.807,"#));
}
