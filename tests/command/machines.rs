//! `merge` on traces from several boots. A time namespace stands in for another machine.
#![cfg(target_os = "linux")]

use crate::merging::{merge, on_threads, unshared};
use crate::support::*;
use crate::{printed, refusal};
use trackevent::*;

const MS: i64 = 1_000_000;

/// Records `a`, then `b` on a boot clock that is a day ahead, then `c`. Each has the wall clock's time.
fn three_traces(flow: Option<Flow>) -> Scratch {
    let program = program(|path| {
        let recording = Recording::start(path).unwrap();
        let (name, now) =
            (path.file_name().unwrap().to_str().unwrap(), std::time::SystemTime::now());
        let wall = now.duration_since(std::time::UNIX_EPOCH).unwrap().as_nanos() as u64;
        instant!(at: now, flow: flow, name, wall);
        recording.finish().unwrap();
    });
    let scratch = Scratch::new();
    run(&mut program.with(scratch.join("a")));
    run(&mut unshared("--time --boottime 86400", program.with(scratch.join("b"))));
    run(&mut program.with(scratch.join("c")));
    scratch
}

/// How much later an event stands than its wall clock and `a` say, to the nearest 10 ms.
fn lateness_of(name: &str, trace: &Imported) -> i64 {
    let lead = |name| {
        trace.int(&format!(
            "select ts - extract_arg(arg_set_id, 'debug.wall') from slice where name = '{name}'"
        ))
    };
    (lead(name) - lead("a") + 5 * MS).div_euclid(10 * MS) * 10
}

/// Of `b`, where `a` and `c` must agree.
fn lateness(trace: &Imported) -> i64 {
    assert_eq!(lateness_of("c", trace), 0);
    lateness_of("b", trace)
}

fn machines(trace: &Imported) -> usize {
    on_threads(trace, "process.machine_id")
        .into_iter()
        .collect::<std::collections::HashSet<_>>()
        .len()
}

#[test]
fn each_boot_is_a_machine_at_its_wall_clocks_time() {
    let scratch = three_traces(None);
    for order in ["a b c", "b c a --compress"] {
        let (trace, said) = merge(&scratch, order);
        assert_eq!((lateness(&trace), machines(&trace), &*said), (0, 2, ""));
    }
    let events = read::Reader::open(scratch.join("merged"))
        .unwrap()
        .map(|it| it.unwrap().time().to_string());
    let (mut ours, mut perfettos) =
        (Vec::from_iter(events), merge(&scratch, "a b c").0.rows("select ts from slice"));
    ours.sort();
    perfettos.sort();
    assert_eq!(ours, perfettos);

    printed(&scratch, "merge a b -o two");
    assert_eq!(lateness(&merge(&scratch, "two c").0), 0);
}

#[test]
fn an_offset_moves_a_whole_machine() {
    let scratch = three_traces(None);
    assert_eq!(lateness(&merge(&scratch, "a b c --offset b=-250ms").0), -250);
    assert_eq!(lateness(&merge(&scratch, "a b c --offset ./c=2s").0), -2_000);
    for (flags, cause) in [
        ("a c --offset a=1s", "needs a trace from another machine"),
        ("a b --offset c=1s", "not one of the traces"),
        ("a b c --offset a=1s --offset c=2s", "another offset"),
        ("a b --offset b", "give a trace and a time"),
    ] {
        assert!(refusal(&scratch, &format!("merge -o out {flags}")).contains(cause), "{flags}");
    }
}

#[test]
fn a_machine_can_come_again_with_another_offset() {
    let scratch = three_traces(None);
    printed(&scratch, "merge a b -o two");
    for millis in [-250, 250] {
        let trace = merge(&scratch, &format!("two c --offset c={millis}ms")).0;
        assert_eq!((lateness_of("b", &trace), lateness_of("c", &trace)), (0, millis));
    }
}

#[test]
fn flows_between_machines_keep_their_arrows() {
    let scratch = three_traces(Some(Flow::from_id(77)));
    let (trace, said) = merge(&scratch, "c b a");
    assert_eq!((lateness(&trace), trace.flows()), (0, vec!["a|b".to_owned(), "b|c".to_owned()]));
    assert!(said.contains("--separate-machines"), "{said}");
    assert_eq!(
        on_threads(&trace, "extract_arg(process.arg_set_id, 'chrome.process_label[0]')"),
        ["a", "b", "a"]
    );

    let trace = merge(&scratch, "a b c --separate-machines").0;
    assert_eq!((lateness(&trace), machines(&trace), trace.flows()), (0, 2, vec!["a|c".to_owned()]));
}

#[test]
fn perfetto_merges_an_archive_of_our_traces_itself() {
    let scratch = three_traces(None);
    let [a, b, c] = ["a", "b", "c"].map(|name| std::fs::read(scratch.join(name)).unwrap());
    let trace = Imported::bytes(&zip_of(&[("a", &a), ("c", &c)]));
    assert_eq!(on_threads(&trace, "slice.name"), ["a", "c"]);
    assert_eq!(trace.rows("select str_value from metadata where name = 'system_name'")[0], "Linux");

    // Perfetto has manifests from v58 on.
    if trace.int("select count(*) from stats where name glob 'clock_sync_unrelatable*'") > 0 {
        let manifest = br#"{"perfetto_manifest": {"version": 1, "files": [
            {"path": "a", "machine": {"name": "one"}}, {"path": "c", "machine": {"name": "one"}},
            {"path": "b", "machine": {"name": "two"}}]}}"#;
        let files = [("perfetto_manifest.json", &manifest[..]), ("a", &a), ("b", &b), ("c", &c)];
        let trace = Imported::bytes(&tar_of(&files));
        assert_eq!((lateness(&trace), machines(&trace)), (0, 2));
        let names = merge(&scratch, "a b c").0.rows("select name from machine order by name");
        assert_eq!(names, ["a", "b"]);
    }
}
