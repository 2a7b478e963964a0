use crate::imported;
use fastrand::Rng;
use std::ops::Range;
use trackevent::Track;

/// Writes each list on a track of its own. Checks every time, and returns the import.
fn check_exact(cases: &[Vec<Range<u64>>]) -> crate::Imported {
    let mut expected = Vec::new();
    let trace = imported(|t| {
        for (case, intervals) in cases.iter().enumerate() {
            let id = case as u32 + 1;
            let track =
                [Track::new("t").id(id.into()), Track::thread(1, id, "t")][case % 2].clone();
            for (index, times) in intervals.iter().enumerate() {
                let name = format!("{case}/{index}");
                t.slice("", &name, times.clone()).on(&track).emit()?;
                expected.push(format!("{name}|{}|{}", times.start, times.end - times.start));
            }
        }
        Ok(())
    });
    let mut found = trace.rows("select name, ts, dur from slice");
    found.sort();
    expected.sort();
    assert_eq!(found.len(), expected.len());
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    trace
}

#[test]
fn overlaps_and_ties_keep_their_lengths() {
    check_exact(&[
        vec![200..300, 280..350],
        vec![300..350, 200..300],
        vec![5..6, 5..9, 5..5, 9..9],
    ]);
}

#[test]
fn intervals_leave_begun_slices_alone() {
    let trace = imported(|t| {
        t.begin("", "begun").at(100).emit()?;
        t.slice("", "interval", 150..300).emit()?;
        t.slice("", "moved", 0..60).at(50).emit()?;
        t.end().at(200).emit()
    });
    assert_eq!(
        trace.rows("select name, ts, dur from slice order by ts"),
        ["moved|50|60", "begun|100|100", "interval|150|150"]
    );
}

#[test]
fn random_intervals_are_exact() {
    let cases = (0..400).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        // Narrow ranges make ties. Long runs pass what lanes remember.
        let (count, range) = if seed < 4 { (5_000, 50_000) } else { (40, 4 + seed % 40) };
        let longest = rng.u64(1..range.min(600));
        let mut interval = || {
            let start = rng.u64(..range);
            start..start + rng.u64(..=longest)
        };
        let mut intervals: Vec<_> = (0..count).map(|_| interval()).collect();
        match seed % 4 {
            0 => intervals.sort_by_key(|it| it.start),
            1 => intervals.sort_by_key(|it| it.end),
            2 => intervals.sort_by_key(|it| !it.start),
            _ => {}
        }
        intervals
    });
    check_exact(&cases.collect::<Vec<_>>());
}

#[test]
fn nesting_deeper_than_perfetto_allows_takes_another_lane() {
    let outer_first: Vec<_> = (0..1500).map(|depth| depth..4000 - depth).collect();
    check_exact(&[outer_first.iter().rev().cloned().collect(), outer_first, vec![1..2; 600]]);
}

/// A random tree in start order, with each node's depth. Children may end with their parent.
fn tree(rng: &mut Rng, times: Range<u64>, depth: u32, out: &mut Vec<(Range<u64>, u32)>) {
    out.push((times.clone(), depth));
    let mut start = times.start + 1;
    while depth < 4 && start + 2 < times.end {
        let end = (start + rng.u64(2..=(times.end - times.start) / 2 + 2)).min(times.end);
        tree(rng, start..end, depth + 1, out);
        start = end + rng.u64(..3);
    }
}

#[test]
fn nested_intervals_nest_in_start_order_and_in_end_order() {
    let (mut rng, mut by_start) = (Rng::with_seed(3), Vec::new());
    (0..10).for_each(|root| tree(&mut rng, root * 50_000..(root + 1) * 50_000, 0, &mut by_start));
    assert!(by_start.len() > 3_000);
    let mut by_end = by_start.clone();
    by_end.sort_by_key(|(times, depth)| (times.end, !depth));

    let orders = [by_start, by_end];
    let times = |order: &Vec<(Range<u64>, u32)>| order.iter().map(|it| it.0.clone()).collect();
    let trace = check_exact(&orders.each_ref().map(times));
    for (case, order) in orders.iter().enumerate() {
        let depths = trace.rows(&format!(
            "select depth from slice where name glob '{case}/*' order by cast(substr(name, 3) as int)"
        ));
        assert!(depths.into_iter().eq(order.iter().map(|it| it.1.to_string())), "order {case}");
    }
}
