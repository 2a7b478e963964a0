//! Names, ranks, state tracks and source locations.

use crate::support::{Imported, Scratch, on_thread, recorded, turn};
use trackevent::{
    Output, Recording, RecordingBuilder, StateTrack, TraceWriter, Track, begin, end, instant,
    scope, set_thread_name, set_thread_rank, slice, span, state,
};

fn record(builder: RecordingBuilder, work: impl FnOnce()) -> Vec<u8> {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = builder.start(&scratch.path).unwrap();
    work();
    recording.finish().unwrap();
    std::fs::read(&scratch.path).unwrap()
}

const LOCATIONS: &str = "select name,
    coalesce(extract_arg(arg_set_id, 'source.file_name'), extract_arg(arg_set_id, 'source_location.file_name')),
    coalesce(extract_arg(arg_set_id, 'source.line_number'), extract_arg(arg_set_id, 'source_location.line_number'))
    from slice where category != 'trackevent' order by ts";

#[test]
fn a_process_keeps_the_name_that_it_chose() {
    let bytes = record(Recording::builder().process_name("shard 7"), || {
        instant!("first");
        instant!(track: &Track::current_process(), "second");
    });
    let names = Imported::bytes(&bytes).rows("select name from process where pid > 0");
    assert_eq!(names, ["shard 7"]);
}

#[test]
fn a_thread_has_the_last_name_that_it_was_given() {
    let trace = recorded(|_| {
        on_thread("spawned", || {
            set_thread_name("a name that is longer than the system allows");
            instant!("early");
        });
        on_thread("spawned", || {
            scope!("around");
            for name in ["one", "two", "one"] {
                instant!("inside", n = 1);
                set_thread_name(name);
            }
        });
        on_thread("spawned", || {
            instant!("late");
            set_thread_name("after its events");
        });
    });
    assert_eq!(trace.threads_of("early"), ["a name that is longer than the system allows"]);
    assert_eq!(trace.threads_of("inside"), ["one"; 3]);
    assert_eq!(trace.threads_of("late"), ["after its events"]);
    assert_eq!(trace.outline(), ["early", "around", " inside", " inside", " inside", "late"]);
}

#[test]
fn ranks_order_threads_and_processes() {
    let mut writer = TraceWriter::new(Vec::new());
    let other = Track::process(77, "other").rank(5);
    writer
        .instant("c", "there")
        .on(&Track::thread(77, 78, "far").rank(6).child_of(&other))
        .emit()
        .unwrap();
    let own = record(Recording::builder().process_rank(-3), || {
        on_thread("ui", || (set_thread_rank(-4), instant!("here")));
    });
    let trace = Imported::bytes(&[own, writer.finish().unwrap()].concat());
    assert_eq!([trace.threads_of("here"), trace.threads_of("there")], [["ui"], ["far"]]);
    let ranks = trace.rows("select int_value from args where key glob '*sort_index*' order by 1");
    let expected: &[&str] = if trace.has_state_tracks() { &["-3", "-4", "5", "6"] } else { &[] };
    assert_eq!(
        std::collections::BTreeSet::from_iter(ranks.iter().map(|it| &**it)),
        expected.iter().copied().collect()
    );
}

#[test]
fn states_last_until_the_next_and_older_perfettos_open_the_rest() {
    let door = StateTrack::new("door");
    let mut writer = TraceWriter::new(Vec::new());
    writer.state(&StateTrack::new("written"), "only").at(50).emit().unwrap();
    let own = record(Recording::builder(), || {
        scope!("rest");
        state!(at: 100, &door, "open", by = "wind");
        state!(at: 300, "door", format_args!("shut {}", 2));
        state!(at: 600, &door, "");
    });
    let trace = Imported::lenient(&[own, writer.finish().unwrap()].concat());
    assert_eq!(trace.outline(), ["rest"]);
    let errors = "select name from stats where value > 0 and severity in ('error', 'data_loss')";
    assert_eq!(trace.rows(errors), [""; 0]);
    if trace.has_state_tracks() {
        let states =
            "select t.name, value, ts, dur from state join track t on t.id = track_id order by ts";
        assert_eq!(
            trace.rows(states),
            ["written|only|50|-1", "door|open|100|200", "door|shut 2|300|300"]
        );
    } else {
        assert_eq!(
            trace.int("select value from stats where name = 'track_event_parser_errors'"),
            4
        );
    }
}

#[test]
fn every_macro_says_where_it_stands() {
    let (first, name) = (line!() + 4, String::from("chosen"));
    let work = || {
        // The second round takes the fast path.
        for _ in 0..2 {
            scope!("scope");
            instant!(cat: &name, &name);
            begin!("begin", n = 1);
            span!("span").end();
            slice!("slice", trackevent::now()..trackevent::now());
            end!();
        }
    };
    let trace = Imported::bytes(&record(Recording::builder(), work));
    let names = ["scope", "chosen", "begin", "span", "slice"].into_iter().zip(first..);
    let expected: Vec<_> = names.map(|(name, line)| format!("{name}|{}|{line}", file!())).collect();
    assert_eq!(trace.rows(LOCATIONS), [&expected[..], &expected].concat());

    let bare = record(Recording::builder().without_locations(), work);
    assert!(!bare.windows(9).any(|bytes| bytes == b"labels.rs"));
    assert_eq!(Imported::bytes(&bare).count("true"), 10);
}

#[test]
fn a_slice_that_a_ring_carries_keeps_its_location() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(Output::ring(64 << 10)).unwrap();
    let line = line!() + 1;
    scope!("long");
    (0..20_000).for_each(|index| instant!(format_args!("filler {index}")));
    recording.snapshot(&scratch.path).unwrap();
    assert_eq!(scratch.import().rows(LOCATIONS)[0], format!("long|{}|{line}", file!()));
}

#[test]
fn a_scope_takes_at_most_36_bytes() {
    let bytes = record(Recording::builder(), || {
        for _ in 0..100_000 {
            scope!("empty");
        }
    });
    assert!(bytes.len() <= 3_600_000, "{}", bytes.len());
}
