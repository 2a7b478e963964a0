//! `trackevent explain`, on traces with planted causes.

use crate::profiles::{MS, PID, PREEMPTED, Profile, RUNNING, SLEEPING};
use crate::{folder_of, printed, refusal, written};
use serde_json::{Value, json};
use trackevent::{Result, TraceWriter, Track};

const US: u64 = 1_000;

/// Writes slices one after another on one thread, with some jitter in their lengths.
struct Program<'a> {
    trace: &'a mut TraceWriter<Vec<u8>>,
    thread: Track,
    now: u64,
    random: fastrand::Rng,
}

impl<'a> Program<'a> {
    fn new(trace: &'a mut TraceWriter<Vec<u8>>) -> Self {
        let (thread, random) = (Track::thread(PID, PID, "main"), fastrand::Rng::with_seed(3));
        Self { trace, thread, now: 0, random }
    }

    fn begin(&mut self, name: &str) -> Result<()> {
        self.trace.begin("", name).on(&self.thread).at(self.now).emit()
    }

    fn end(&mut self) -> Result<()> {
        self.trace.end().on(&self.thread).at(self.now).emit()
    }

    fn work(&mut self, name: &str, nanos: u64) -> Result<()> {
        self.begin(name)?;
        self.now += self.random.u64(nanos * 9 / 10..=nanos * 11 / 10);
        self.end()
    }
}

/// Of each hundred frames, two find too many paths, one draws a large scene, and one saves the game.
fn game(frames: u64, has_causes: bool) -> Vec<u8> {
    written(|trace| {
        let mut game = Program::new(trace);
        for frame in 0..frames {
            let cause = if has_causes { frame % 100 } else { 99 };
            let (level, sprites) =
                if cause == 7 { ("boss", 9_000) } else { ("cave", 100 + frame % 50) };
            game.trace
                .begin("", "frame")
                .on(&game.thread)
                .at(game.now)
                .arg("frame", frame)
                .arg("level", level)
                .emit()?;
            game.begin("ai")?;
            for _ in 0..if cause < 2 { 200 } else { 4 } {
                game.begin("pathfind")?;
                game.work("expand", 70 * US)?;
                game.end()?;
            }
            game.end()?;
            game.begin("render")?;
            game.work("draw", if cause == 7 { 22 * MS } else { 4 * MS })?;
            game.end()?;
            if cause == 50 {
                game.work("autosave", 15 * MS)?;
            }
            game.trace
                .end()
                .on(&game.thread)
                .at(game.now)
                .arg("sprites", sprites + frame)
                .emit()?;
        }
        Ok(())
    })
}

fn explained(trace: &[u8], options: &str) -> Value {
    let line = format!("explain trace {options} --format json");
    serde_json::from_str(&printed(&folder_of(&[("trace", trace)]), &line)).unwrap()
}

fn causes(explanation: &Value) -> Value {
    let groups = explanation["groups"].as_array().unwrap().iter();
    groups.map(|it| json!([it["count"], it["cause"], it["place"], it["function"]])).collect()
}

#[test]
fn three_causes_of_missed_frames_make_three_groups() {
    let trace = game(500, true);
    let expected = json!([
        [10, "more_often", ["ai", "pathfind"], null],
        [5, "longer", ["render", "draw"], null],
        [5, "more_often", ["autosave"], null],
    ]);
    assert_eq!(causes(&explained(&trace, "frame")), expected);
    let found = explained(&trace, "frame --over 16ms");
    assert_eq!(causes(&found), expected);
    assert_eq!([&found["count"], &found["slow"], &found["typical"]], [500, 20, 480]);
    let buckets = found["distribution"].as_array().unwrap();
    assert_eq!(buckets.iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(), 500);

    let [paths, boss, save] = [0, 1, 2].map(|at| &found["groups"][at]);
    assert_eq!((&paths["annotations"], &save["annotations"]), (&json!([]), &json!([])));
    assert_eq!(
        [&boss["annotations"][0]["value"], &boss["annotations"][1]["key"]],
        ["boss", "sprites"]
    );
    let scratch = folder_of(&[("trace", &trace), ("more", &game(100, true))]);
    let longest: Value =
        serde_json::from_str(&printed(&scratch, "slowest trace frame --format json")).unwrap();
    assert_eq!(boss["example"]["start_ns"], longest[0]["start_ns"]);

    let text = printed(&scratch, "explain trace more frame --over 16ms");
    assert!(text.starts_with("frame: 24 of 600 slices took over 16.0 ms."), "{text}");
    assert!(text.contains("\nai > pathfind ran 200 times, typically 4\n  12 slices"), "{text}");
    assert!(text.contains("level = boss in 100% of them, and in 0% of the typical"), "{text}");
}

#[test]
fn with_no_difference_it_says_so() {
    let bare = written(|trace| {
        let mut program = Program::new(trace);
        (0..100).try_for_each(|at| program.work("frame", if at == 9 { 50 * MS } else { MS }))
    });
    let scratch = folder_of(&[("even", &game(300, false)), ("bare", &bare)]);
    for (file, start) in [("even", "frame: 0 of 300"), ("bare", "frame: 1 of 100")] {
        let text = printed(&scratch, &format!("explain {file} frame"));
        assert!(text.starts_with(start) && text.contains("No difference to be found"), "{text}");
    }
    let text = printed(&scratch, "explain even frame");
    assert!(
        text.contains("Typical ones averaged") && text.contains("`trackevent slowest`"),
        "{text}"
    );
    assert!(printed(&scratch, "explain even frame --over 1us").contains("no typical slice"));
    assert!(refusal(&scratch, "explain even nothing").contains("no slice is named \"nothing\""));
}

#[test]
fn a_profile_tells_a_rare_function_from_a_sleep_and_from_preemption() {
    let mut profile = Profile::new(Some(MS));
    let events = written(|trace| {
        let (mut server, tid) = (Program::new(trace), u64::from(PID));
        profile.state(tid, 0, RUNNING);
        for request in 0..3_000 {
            let start = server.now;
            match request % 1_000 {
                0 => {
                    // On a busy machine, it has the CPU for only a quarter of its time.
                    server.work("request", 60 * MS)?;
                    profile.state(tid, start + 15 * MS, PREEMPTED);
                    profile.state(tid, server.now, RUNNING);
                    for time in (start..start + 15 * MS).step_by(MS as usize) {
                        profile.sample(tid, time, "main;handle;core::call_once;recompile;burn");
                    }
                }
                kind @ 1..=3 => {
                    server.work("request", 20 * MS)?;
                    profile.state(tid, start + US, if kind == 1 { PREEMPTED } else { SLEEPING });
                    profile.state(tid, server.now - US, RUNNING);
                }
                _ => {
                    server.work("request", 30 * US)?;
                    if request % 33 == 0 {
                        profile.sample(tid, start, "main;handle;burn");
                    }
                }
            }
        }
        Ok(())
    });
    let found = explained(&[events, profile.bytes].concat(), "request");
    let expected = json!([
        [3, "function", [], "recompile"],
        [6, "blocked", [], null],
        [3, "preempted", [], null]
    ]);
    assert_eq!(causes(&found), expected);
    let differences = found["groups"][0]["differences"].as_array().unwrap();
    let path = differences.iter().find(|it| it["kind"] == "path").unwrap();
    assert_eq!((&path["path"][3], &path["typical_ns"]), (&json!("recompile"), &json!(0)));
}

#[test]
fn stacks_that_are_cut_at_different_depths_are_one_path() {
    let roots = ["start;app::main;tokio::run", "[stack cut];app::main;tokio::run", "[stack cut]"];
    let mut profile = Profile::new(Some(MS));
    let events = written(|trace| {
        let (mut server, tid) = (Program::new(trace), u64::from(PID));
        profile.state(tid, 0, RUNNING);
        (0..300).try_for_each(|request| {
            let (millis, work) =
                if request == 150 { (15, "app::rare;app::burn") } else { (1, "app::burn") };
            for at in 0..millis {
                let stack = match (request % 5, roots[(request + at) as usize % 3]) {
                    (1..=3, _) => "[stack cut];trackevent::emit".to_owned(),
                    (_, root) => format!("{root};tokio::poll;app::handle;{work}"),
                };
                profile.sample(tid, server.now + at * MS * 8 / 10, &stack);
            }
            server.work("request", millis * MS)
        })
    });
    let found = explained(&[events, profile.bytes].concat(), "request");
    assert_eq!(causes(&found), json!([[1, "function", [], "app::rare"]]));
    let differences = found["groups"][0]["differences"].as_array().unwrap().iter();
    let paths: Value = differences.filter_map(|it| it.get("path").cloned()).collect();
    assert_eq!(paths, json!([["app::handle", "app::rare"]]));
}

#[test]
fn a_busy_machine_does_not_push_a_rare_cause_out_of_the_text() {
    let mut profile = Profile::new(Some(MS));
    let events = written(|trace| {
        let (mut game, tid) = (Program::new(trace), u64::from(PID));
        profile.state(tid, 0, RUNNING);
        for frame in 0..500 {
            let start = game.now;
            let (nanos, state) = match frame {
                251 => (30 * MS, SLEEPING),
                _ if frame % 4 == 0 => (100 * MS, PREEMPTED),
                _ => (2 * MS, RUNNING),
            };
            game.work("frame", nanos)?;
            if state != RUNNING {
                profile.state(tid, start + 2 * MS, state);
                profile.state(tid, game.now - US, RUNNING);
            }
        }
        Ok(())
    });
    let scratch = folder_of(&[("trace", &[events, profile.bytes].concat())]);
    let text = printed(&scratch, "explain trace frame --over 16ms");
    assert!(text.contains("\nframe waited for a CPU\n  125 slices"), "{text}");
    assert!(text.contains("\nframe was blocked\n  1 slice"), "{text}");
}

#[test]
fn a_path_has_no_more_time_than_the_slices_that_its_samples_delayed() {
    let mut profile = Profile::new(Some(MS));
    let events = written(|trace| {
        let (mut server, tid) = (Program::new(trace), u64::from(PID));
        profile.state(tid, 0, RUNNING);
        (0..3_000).try_for_each(|request| {
            let is_sampled = request % 30 == 0;
            if is_sampled {
                profile.sample(tid, server.now + US, "main;handle");
            }
            server.work("request", if is_sampled { 70 * US } else { 30 * US })
        })
    });
    let found = explained(&[events, profile.bytes].concat(), "request");
    let differences = found["groups"][0]["differences"].as_array().unwrap();
    let path = differences.iter().find(|it| it["kind"] == "path").unwrap();
    assert!((68 * US..72 * US).contains(&path["slow_ns"].as_u64().unwrap()), "{path}");
}
