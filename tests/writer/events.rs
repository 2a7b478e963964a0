use crate::imported;
use std::time::Duration;
use trackevent::{Counter, Flow, Track, Unit};

#[test]
fn slices_and_instants_nest() {
    let trace = imported(|t| {
        t.begin("io", "load").at(0).emit()?;
        t.begin("cpu", "parse").at(100).emit()?;
        t.instant("io", "miss").at(150).emit()?;
        t.end().at(1_000_000).emit()?;
        t.begin("cpu", "empty").at(1_000_000).emit()?;
        t.end().at(1_000_000).emit()?;
        t.end().at(2_000_000).emit()?;
        t.instant("io", "earlier").at(50).emit()?;
        t.begin("io", "unfinished").at(i64::MAX as u64).emit()
    });
    assert_eq!(
        trace.rows("select ts, dur, depth, category, name from slice order by ts"),
        [
            "0|2000000|0|io|load",
            "50|0|1|io|earlier",
            "100|999900|1|cpu|parse",
            "150|0|2|io|miss",
            "1000000|0|1|cpu|empty",
            "9223372036854775807|-1|0|io|unfinished",
        ]
    );
}

#[test]
fn instants_past_perfettos_depth_limit_all_arrive() {
    let trace = imported(|t| {
        (0..1200).try_for_each(|_| t.instant("", "burst").at(5).emit())?;
        (0..512).try_for_each(|depth| t.begin("", "deep").at(10 + depth).emit())?;
        t.instant("", "at the bottom").at(900).emit()?;
        (0..512).try_for_each(|_| t.end().at(1000).emit())
    });
    assert_eq!(
        trace.rows("select name, count(*), min(dur), max(dur) from slice group by name"),
        ["at the bottom|1|0|0", "burst|1200|0|0", "deep|512|479|990"]
    );
}

#[test]
fn counters_keep_their_values_units_and_scale() {
    let heap = Counter::new("heap").unit(Unit::Bytes).multiplier(1024).share_y_axis("memory");
    let trace = imported(|t| {
        t.counter(&Counter::new("depth").unit(Unit::Count), -3).at(20).emit()?;
        t.counter(&Counter::new("depth"), 0_usize).at(10).emit()?;
        t.counter(&heap, 2).at(30).emit()?;
        t.counter(&Counter::new("heap"), 2).at(35).emit()?;
        t.counter(&Counter::new("load").unit_name("%"), 0.25).at(40).emit()?;
        t.counter(&Counter::new("wait").unit(Unit::Nanoseconds), Duration::from_micros(2))
            .at(50)
            .emit()?;
        t.counter(&Counter::new("huge"), u64::MAX).at(60).emit()
    });
    assert_eq!(
        trace.rows(
            "select ts, name, unit, value, extract_arg(source_arg_set_id, 'y_axis_share_key')
             from counter join process_counter_track t on t.id = track_id where ts < 60 order by ts"
        ),
        [
            "10|depth|count|0.0|null",
            "20|depth|count|-3.0|null",
            "30|heap|bytes|2048.0|memory",
            "35|heap|null|2.0|null",
            "40|load|%|0.25|null",
            "50|wait|ns|2000.0|null",
        ]
    );
    assert_eq!(trace.int("select value > 1.8e19 from counter where ts = 60"), 1);
}

#[test]
fn flows_start_step_and_end() {
    let (job, reply, other) = (Flow::new(), Flow::from_id(0), Track::new("other"));
    let trace = imported(|t| {
        t.instant("", "start").at(10).flow(job).flow(reply).flow(None).emit()?;
        t.slice("", "step", 20..30).on(&other).flow(job).emit()?;
        t.begin("", "end").at(40).flow_end(job).emit()?;
        t.end().at(50).emit()?;
        t.instant("", "replied").at(60).flow_end(Some(reply)).emit()?;
        t.instant("", "after the end").at(70).flow(job).emit()
    });
    assert_eq!(trace.flows(), ["start|step", "start|replied", "step|end"]);
}

#[test]
fn source_locations_and_correlation_ids_arrive() {
    let line = line!() + 2;
    let trace = imported(|t| {
        t.instant("", "here").here().correlation(7).emit()?;
        t.instant("", "there").location("shader.wgsl", 12).emit()?;
        t.instant("", "nowhere").arg("n", 1).emit()
    });
    assert_eq!(
        trace.rows(
            "select extract_arg(arg_set_id, 'source_location.file_name'),
                extract_arg(arg_set_id, 'source_location.line_number'),
                extract_arg(arg_set_id, 'correlation_id') from slice order by ts"
        ),
        [&format!("{}|{line}|tp:#7", file!()), "shader.wgsl|12|null", "null|null|null"]
    );
}

#[test]
fn names_stay_right_while_the_intern_table_starts_afresh() {
    let trace = imported(|t| {
        t.begin("outer", "outer").at(0).emit()?;
        for i in 1..=30_000 {
            let name = format!("{i}");
            t.instant(&format!("c{}", i % 300), &name).at(i).arg(&name, true).emit()?;
        }
        t.end().at(40_000).emit()
    });
    let right = "name = '' || ts and category = 'c' || (ts % 300) and depth = 1
        and extract_arg(arg_set_id, 'debug.' || ts)";
    assert_eq!(trace.count(right), 30_000);
    assert_eq!(trace.count("name = 'outer' and dur = 40000"), 1);
}
