//! What each example shows in Perfetto.

mod support;

use support::{Imported, Scratch, example, run};

fn trace_of(name: &str) -> Imported {
    let scratch = Scratch::new();
    run(example(name).env("TRACKEVENT", &scratch.path));
    let trace = scratch.import();
    assert_eq!(trace.count("dur < 0 or category = 'trackevent'"), 0);
    trace
}

#[test]
fn quickstart_shows_every_kind_of_event_and_annotation() {
    let (folder, scratch) = (Scratch::new(), Scratch::new());
    std::fs::write(folder.join("a.txt"), "to be or not to be, to {").unwrap();
    std::fs::write(folder.join("b.bin"), [0xFF]).unwrap();
    let said = run(example("quickstart").arg(folder.dir.path()).arg(&scratch.path)).stdout;
    assert!(String::from_utf8(said).unwrap().contains("ui.perfetto.dev"));

    let trace = scratch.import();
    assert_eq!(trace.flows(), ["found|index file"; 2]);
    assert!(trace.threads_of("index file").iter().all(|name| name.starts_with("worker ")));
    assert_eq!(trace.count("name = 'skipped'"), 1);
    assert_eq!(trace.rows("select value from counter order by ts"), ["24.0", "4.0"]);
    assert!(trace.args("counted").contains(&"commonest.word|string|to".to_owned()));
    let types = "select value_type from args where key glob 'debug.*' group by value_type";
    assert_eq!(trace.rows(types), ["bool", "int", "pointer", "real", "string", "uint"]);
}

#[test]
fn pipeline_numbers_its_stages() {
    let token = ["GenerateNextToken", " RunPipeline[0]", " RunPipeline[1]", " RunPipeline[2]"];
    assert_eq!(trace_of("pipeline").outline(), token.repeat(4));
}

#[test]
fn markers_keep_their_saved_times_and_payloads() {
    let trace = trace_of("markers");
    let markers = trace.rows("select category, name from slice order by ts");
    assert_eq!(markers, ["Network|Load", "Layout|Reflow", "DOM|click"]);
    let reflow = trace.times("Reflow");
    assert!(reflow.contains(&trace.times("click").start) && reflow.end < trace.times("Load").end);
    let blocked = format!("blocked|uint|{}", reflow.end - reflow.start);
    assert_eq!(trace.args("Load"), [&blocked, "url|string|/index.html"]);
    assert_eq!(trace.args("Reflow"), [""; 0]);
}

#[test]
fn driver_links_each_submit_to_the_gpu() {
    let trace = trace_of("driver");
    assert_eq!(trace.flows(), ["Queue::submit|render pass"; 6]);
    assert_eq!(trace.count("track_id in (select id from track where name = 'GPU')"), 6);
    assert_eq!(
        trace.rows("select value from counter order by ts"),
        ["1.0", "2.0", "1.0", "0.0"].repeat(3)
    );
}

#[test]
fn server_shows_tasks_spans_and_scopes_together() {
    let trace = trace_of("server");
    let mut lives = trace.rows("select name from slice where category = 'task' group by name");
    lives.sort();
    assert_eq!(lives, ["await reply", "client 1", "client 2", "client 3", "connect", "connection"]);
    let stacks = "select a.name, b.name from slice c join slice b on b.id = c.parent_id
        join slice a on a.id = b.parent_id where c.name = 'count primes'";
    assert_eq!(trace.rows(stacks), ["connection|respond"; 3]);
    assert!(trace.threads_of("count primes").iter().all(|name| name.starts_with("tokio-")));
    let flows = trace.flows();
    for expected in ["send|count primes", "new task|connection"] {
        assert_eq!(flows.iter().filter(|flow| *flow == expected).count(), 3, "{expected}");
    }
    assert_eq!(trace.count("name = 'answered'"), 3);
}

#[test]
fn server_dumps_its_one_slow_request_with_the_log_line_before_it() {
    let scratch = Scratch::new();
    let mut server = example("server");
    run(server
        .arg("10000")
        .env("TRACKEVENT", &scratch.path)
        .env("TRACKEVENT_OUTPUT", "ring=16M,window=60s+10ms"));
    // On a busy machine, another request may have been slow first.
    let mut dumps =
        scratch.files().into_iter().filter(|it| *it != scratch.path).map(|it| Imported::file(&it));
    let is_large =
        "name = 'respond' and extract_arg(arg_set_id, 'debug.limit') = 1000000 and dur > 5e7";
    let dump = dumps.find(|dump| dump.count(is_large) == 1).unwrap();
    assert!(
        dump.times("a large request").start
            < dump.int(&format!("select ts from slice where {is_large}")) as u64
    );
    assert!(dump.count("name = 'slow request'") > 0);
}
