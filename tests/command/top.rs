//! `trackevent top`, and the call paths of `slowest`.

use crate::profiles::{MS, PID, Profile, RUNNING, SLEEPING};
use crate::support::{Imported, fixture, run};
use crate::{command, folder_of, printed, refusal, written};
use serde_json::{Value, json};
use trackevent::Track;

fn json_of(text: String) -> Value {
    serde_json::from_str(&text).unwrap()
}

/// On each of two threads, 100 ms of `load` that gave samples for a tenth, a sleep, and 40 ms of `parse`.
fn load_and_parse(period: u64, is_stated: bool) -> (Vec<u8>, Vec<u8>) {
    let mut profile = Profile::new(is_stated.then_some(period));
    let events = written(|trace| {
        for tid in [11, 12] {
            let thread = Track::thread(PID, tid as u32, "worker");
            trace.begin("", "load").on(&thread).at(0).emit()?;
            trace.slice("", "load", MS..99 * MS).on(&thread).emit()?;
            trace.end().on(&thread).at(100 * MS).emit()?;
            trace.slice("", "parse", 200 * MS..240 * MS).on(&thread).emit()?;
            for (time, state) in [(0, RUNNING), (100, SLEEPING), (200, RUNNING), (240, SLEEPING)] {
                profile.state(tid, time * MS, state);
            }
            for time in (0..100 * MS).step_by(10 * period as usize) {
                profile.sample(tid, time, "main;load;checksum");
            }
            for (index, time) in (200 * MS..240 * MS).step_by(period as usize).enumerate() {
                let stack = ["main;parse;parse;lex", "main;parse"][usize::from(index % 4 == 0)];
                profile.sample(tid, time, stack);
            }
        }
        Ok(())
    });
    (profile.bytes, events)
}

#[test]
fn shares_are_of_the_running_time_at_any_rate_and_in_any_order() {
    let all = "[not sampled] 180000\nmain;load;checksum 20000\nmain;parse 20000\nmain;parse;parse;lex 60000\n";
    for (period, is_stated) in
        [(MS, true), (MS / 4, true), (MS, false), (MS / 4, false), (2 * MS, false)]
    {
        let (profile, events) = load_and_parse(period, is_stated);
        let (ahead, behind) = ([&profile[..], &events].concat(), [&events[..], &profile].concat());
        let scratch = folder_of(&[("ahead", &ahead), ("behind", &behind)]);
        for file in ["ahead", "behind"] {
            let case = format!("{file}, {period} ns, stated: {is_stated}");
            assert_eq!(printed(&scratch, &format!("top {file} --format folded")), all, "{case}");
            let in_load = printed(&scratch, &format!("top {file} --in load --format folded"));
            assert_eq!(in_load, "[not sampled] 180000\nmain;load;checksum 20000\n", "{case}");
        }
    }
}

#[test]
fn it_ranks_functions_and_paths() {
    let (profile, events) = load_and_parse(MS, true);
    let scratch = folder_of(&[("trace", &[profile, events].concat())]);
    let expected = "\
80.0 ms running in 2 slices named parse, from 80 samples

 self            total           function
75.0%  60.0 ms   75.0%  60.0 ms  lex
25.0%  20.0 ms  100.0%  80.0 ms  parse
 0.0%     0 ns  100.0%  80.0 ms  main

total           hottest paths
75.0%  60.0 ms  lex ← parse ← main
25.0%  20.0 ms  parse ← main
";
    assert_eq!(printed(&scratch, "top trace --in parse"), expected);
    let top = json_of(printed(&scratch, "top trace --format json --sort total --limit 2"));
    assert_eq!((&top["total_ns"], &top["samples"]), (&json!(280 * MS), &json!(100)));
    let main = json!({ "name": "main", "self_ns": 0, "total_ns": 100 * MS, "source": null });
    assert_eq!((&top["functions"][1], &top["functions"][2]), (&main, &Value::Null));

    let slowest = printed(&scratch, "slowest trace load -n 1");
    let paths = "path         90%  [not sampled]\n  path         10%  checksum ← load ← main\n";
    assert!(slowest.ends_with(paths), "{slowest}");
    assert!(refusal(&scratch, "top trace --in nothing").contains("no slice is named \"nothing\""));
    assert!(refusal(&scratch, "top trace --allocations").contains("profile `allocations`"));
}

#[test]
fn calls_within_a_file_without_names_are_one_frame() {
    let mut profile = Profile::new(Some(MS));
    profile.sample(11, MS, "main;[libz.so];[libz.so]");
    profile.sample(11, 2 * MS, "main;[libz.so];[libz.so];[libz.so]");
    let scratch = folder_of(&[("trace", &profile.bytes)]);
    let said = run(&mut command(&scratch, "top trace --format folded"));
    assert_eq!(String::from_utf8(said.stdout).unwrap(), "main;[libz.so] 2000\n");
    // Samples that state their period add up to the running time, also without states.
    assert_eq!(String::from_utf8(said.stderr).unwrap(), "");
}

#[test]
fn a_later_heap_profile_replaces_an_earlier_one() {
    let mut profile = Profile::new(None);
    profile.heap(MS, &[("main;read", 100), ("main;grow", 7)]);
    profile.heap(2 * MS, &[("main;read", 300)]);
    let scratch = folder_of(&[("trace", &profile.bytes)]);
    let folded = printed(&scratch, "top trace --allocations --format folded");
    assert_eq!(folded, "main;grow 7\nmain;read 300\n");
    assert!(refusal(&scratch, "top trace").contains("profile `states,stacks`"));
}

#[test]
fn a_released_trace_gives_what_perfetto_counts() {
    let trace = fixture("v2/profile.perfetto-trace");
    let (scratch, perfetto) = (folder_of(&[("trace", &trace)]), Imported::bytes(&trace));
    let top =
        |options: &str| json_of(printed(&scratch, &format!("top trace --format json{options}")));

    let all = top("");
    assert_eq!(
        all["samples"],
        perfetto.int("select count(*) from perf_sample where callsite_id is not null")
    );
    let running = perfetto.int(
        "select sum(iif(dur < 0, trace_end() - ts, dur)) from thread_state where state = 'Running'",
    );
    assert!(all["total_ns"].as_i64().unwrap().abs_diff(running) < running as u64 / 100, "{all}");

    let spin = top(" --in spin");
    let inside =
        "select count(*) from perf_sample p join slice s on p.ts between s.ts and s.ts + s.dur
        join thread_track t on t.id = s.track_id where s.name = 'spin' and t.utid = p.utid";
    assert_eq!(spin["samples"], perfetto.int(inside));
    assert!(
        spin["paths"][0]["path"].as_array().unwrap().contains(&json!("fixture::spin")),
        "{spin}"
    );

    let allocated = perfetto.int("select sum(size) from heap_profile_allocation where size > 0");
    assert_eq!(top(" --allocations")["total_bytes"], allocated);
    let in_slice = "select extract_arg(arg_set_id, 'debug.trackevent_allocated_bytes') from slice where name = 'allocate'";
    assert_eq!(top(" --allocations --in allocate")["total_bytes"], perfetto.int(in_slice));
}
