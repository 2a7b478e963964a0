use crate::imported;
use trackevent::{ChildOrder, Counter, Track};

const ON_THREADS: &str = "select s.name, pid, tid, thread.name from slice s
    join thread_track t on t.id = track_id join thread using (utid) join process using (upid)
    order by ts";

#[test]
fn each_calling_thread_has_its_real_ids_and_name() {
    let trace = imported(|t| {
        for name in ["first", "a name longer than fifteen bytes"] {
            std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().name(name.into());
                let work = || {
                    // The default track and the same one given by hand are one track.
                    t.begin("", &own_ids()).emit()?;
                    t.end().on(&Track::current_thread()).emit()
                };
                thread.spawn_scoped(scope, work).unwrap().join().unwrap()
            })?;
        }
        Ok(())
    });
    let rows = trace.cells(ON_THREADS);
    assert_eq!([&rows[0][3], &rows[1][3]], ["first", "a name longer than fifteen bytes"]);
    for row in rows {
        assert_eq!(row[1], std::process::id());
        assert!(!cfg!(target_os = "linux") || row[0] == format!("{}/task/{}", row[1], row[2]));
    }
    assert_eq!(trace.count("dur > 0"), 2);
    assert_eq!(trace.int("select count(*) from process where name glob 'writer-*'"), 1);
}

fn own_ids() -> String {
    std::fs::read_link("/proc/thread-self").unwrap_or_default().display().to_string()
}

#[test]
fn any_thread_or_process_can_be_named_by_number() {
    let renderer = Track::process(7, "renderer");
    let trace = imported(|t| {
        t.begin("", "a").on(&Track::thread(7, 8, "old name")).at(10).emit()?;
        t.end().on(&Track::thread(7, 8, "worker")).at(20).emit()?;
        t.slice("", "b", 30..40).on(&Track::thread(7, 8, "worker")).emit()?;
        t.instant("", "c").on(&renderer).at(50).emit()?;
        t.slice("", "d", 60..70).on(&renderer).emit()?;
        t.slice("", "e", 80..90).on(&Track::new("GPU").child_of(&renderer)).emit()
    });
    assert_eq!(trace.rows(ON_THREADS), ["a|7|8|worker", "b|7|8|worker"]);
    assert_eq!(
        trace.rows(
            "select s.name, pid, process.name from slice s
             join process_track t on t.id = track_id join process using (upid) order by ts"
        ),
        ["c|7|renderer", "d|7|renderer", "e|7|renderer"]
    );
    assert_eq!(trace.int("select count(*) from thread where tid = 8"), 1);
}

#[test]
fn custom_tracks_form_an_ordered_hierarchy() {
    let gpu = Track::new("GPU").order_children(ChildOrder::ByRank);
    let queue = Track::new("queue").child_of(&gpu).rank(2).description("Submitted work");
    let trace = imported(|t| {
        t.instant("", "a").on(&queue).at(10).emit()?;
        t.slice("", "b", 20..30).on(&queue).emit()?;
        t.counter(&Counter::new("watts").child_of(&gpu).rank(-1).description("Power"), 1).emit()
    });
    assert_eq!(
        trace.rows(
            "select t.name, p.name, extract_arg(p.source_arg_set_id, 'child_ordering'),
                extract_arg(t.source_arg_set_id, 'sibling_order_rank'),
                extract_arg(t.source_arg_set_id, 'description')
             from track t join track p on p.id = t.parent_id order by t.name"
        ),
        ["queue|GPU|explicit|2|Submitted work", "watts|GPU|explicit|-1|Power"]
    );
}

#[test]
fn an_id_tells_same_named_tracks_apart() {
    let trace = imported(|t| {
        t.begin("", "one").on(&Track::new("socket").id(1)).at(10).emit()?;
        t.end().on(&Track::new("socket").id(1)).at(20).emit()?;
        t.slice("", "two", 30..40).on(&Track::new("socket").id(2)).emit()?;
        t.slice("", "one", 50..60).on(&Track::new("socket").id(1)).emit()
    });
    assert_eq!(
        trace.rows(
            "select t.name, group_concat(s.name) from slice s join track t on t.id = track_id
             group by track_id order by min(ts)"
        ),
        ["socket|one,one", "socket|two"]
    );
}
