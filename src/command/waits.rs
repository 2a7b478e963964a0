//! What `trackevent slowest` and `trackevent top --waits` say of waits.

use super::functions::{percent, short_name, short_path};
use crate::encoding::marks::STACK_CUT;
use crate::encoding::waits::NOT_SEEN;
use crate::read::slowest::waits::{Blocked, Waker};
use crate::read::summary::table::{Table, readable};
use crate::read::top::paths::{Path, Paths, crate_of};
use crate::read::top::waits::{Place, Places, Sums, is_library, place_of};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

/// The text leaves out a place with less of a slice's time, and names no work of a waker
/// that had less of the wait.
const MIN_PERCENT: f64 = 5.0;
const IDLE_PLACES_IN_TEXT: usize = 3;
const PATHS_IN_JSON: usize = 3;

fn time(nanos: u64) -> String {
    readable(Duration::from_nanos(nanos))
}

fn names(path: &[Arc<str>]) -> Vec<&str> {
    path.iter().map(|name| &**name).collect()
}

/// Gives `line` each label and its text, for a slice of this duration.
pub fn write_lines(waits: &[Blocked], duration: u64, line: &mut impl FnMut(&str, String)) {
    for first in waits.iter().filter(|it| percent(it.nanos, duration) >= MIN_PERCENT) {
        line("wait", blocked_text(first));
        let mut next = first.waker.as_ref();
        while let Some(waker) = next {
            if let Some(blocked) = &waker.blocked {
                line("waker", blocked_text(blocked));
            } else if let Some(text) = activity_text(waker) {
                line("waker", text);
            }
            next = waker.blocked.as_ref().and_then(|blocked| blocked.waker.as_ref());
        }
    }
}

fn blocked_text(blocked: &Blocked) -> String {
    let at_least = if blocked.is_finished { "" } else { "at least " };
    let times = if blocked.count > 1 { format!(" {} times", blocked.count) } else { String::new() };
    let place = match &*blocked.path {
        [only] if **only == *NOT_SEEN => ", but the profiler did not see where".to_owned(),
        path => format!(" in {}", short_path(&place_of(path))),
    };
    let slice = in_slice(blocked.slice.as_deref());
    let mut text = format!("{at_least}{} blocked{times}{place}{slice}", time(blocked.nanos));
    if let Some(waker) = &blocked.waker {
        let longest = if blocked.count > 1 { "the longest " } else { "" };
        let doubt = if waker.is_certain { "" } else { "probably " };
        text += &format!("; {longest}{doubt}woken by {}", waker_text(waker));
    }
    text
}

fn in_slice(slice: Option<&str>) -> String {
    slice.map_or(String::new(), |name| format!(", in {name}"))
}

fn waker_text(waker: &Waker) -> String {
    let mut text = format!("\"{}\"", waker.name);
    let work = work_before_wake(waker);
    // Beside the work, the closure that a thread starts in says nothing.
    let function = waker.path.iter().rfind(|it| is_the_programs(it));
    let function = function.filter(|it| work.is_none() || !it.ends_with("{{closure}}"));
    if waker.path.is_empty() {
        text += " as it exited";
    } else if let Some(place) = waker.slices.first().or(function) {
        text += &format!(" in {}", short_name(place));
    }
    if let Some(work) = work {
        text += &format!(", after {}", short_name(&work));
    }
    text
}

fn work_before_wake(waker: &Waker) -> Option<Arc<str>> {
    waker.after_slice.clone().or_else(|| function_that_returned(waker))
}

/// What a waker ran during the wait, and its wait for a CPU if that was most of the time.
fn activity_text(waker: &Waker) -> Option<String> {
    // Without optimization, the standard library's small functions would split the time of one loop.
    let mut own = Paths::default();
    for (path, nanos) in waker.ran.all() {
        let end = path.iter().rposition(|it| is_the_programs(it)).map_or(path.len(), |at| at + 1);
        own.add_path(path[..end].to_vec(), nanos);
    }
    let ran = own.hottest(1).pop();
    let ran = ran.map(|(path, nanos)| format!("{} running in {}", time(nanos), short_path(&path)));
    let preempted = waker.preempted.filter(|&nanos| nanos > length_of_wait(waker) / 2);
    let preempted = preempted.map(|nanos| format!("{} preempted", time(nanos)));
    preempted.into_iter().chain(ran).reduce(|preempted, ran| format!("{preempted}, {ran}"))
}

fn length_of_wait(waker: &Waker) -> u64 {
    waker.times.end - waker.times.start
}

/// The outermost function that the waker spent the wait in, and had left when it woke the waiter.
fn function_that_returned(waker: &Waker) -> Option<Arc<str>> {
    // Without their roots, two stacks cannot be compared.
    let root = waker.path.first().filter(|root| ***root != *STACK_CUT)?;
    let returned = |path: &[Arc<str>]| {
        let shared = path.iter().zip(&waker.path).take_while(|(a, b)| a == b).count();
        let function = path[shared..].iter().find(|function| is_the_programs(function));
        function.filter(|_| path.first() == Some(root)).cloned()
    };
    if let Some(blocked) = &waker.blocked {
        return returned(blocked.path.split_last()?.1);
    }
    let mut times = Paths::default();
    waker
        .ran
        .all()
        .for_each(|(path, nanos)| times.add_path(Path::from_iter(returned(path)), nanos));
    let (function, nanos) = times.all().find(|(_, nanos)| *nanos > times.total() / 2)?;
    let busy = nanos.saturating_add(waker.preempted.unwrap_or(0));
    function.first().filter(|_| percent(busy, length_of_wait(waker)) >= MIN_PERCENT).cloned()
}

/// A name in brackets is made up, or is that of a file.
fn is_the_programs(function: &str) -> bool {
    // As in `<u64>::pow` and `<i32 as core::cmp::Ord>::cmp`.
    let is_of_primitive =
        function.starts_with('<') && matches!(crate_of(function), Some("" | "core"));
    !is_library(function) && !is_of_primitive && !function.starts_with('[')
}

pub fn blocked_to_json(blocked: &Blocked) -> Value {
    let waker = blocked.waker.as_ref().map(|waker| {
        let paths = waker.ran.hottest(PATHS_IN_JSON);
        let paths =
            paths.iter().map(|(path, nanos)| json!({ "path": names(path), "total_ns": nanos }));
        json!({
            "thread": *waker.name,
            "tid": waker.tid,
            "certain": waker.is_certain,
            "path": names(&waker.path),
            "slices": names(&waker.slices),
            "after": work_before_wake(waker).as_deref(),
            "paths": Vec::from_iter(paths),
            "preempted_ns": waker.preempted,
            "wait": waker.blocked.as_deref().map(blocked_to_json),
        })
    });
    json!({
        "kind": *blocked.kind,
        "total_ns": blocked.nanos,
        "count": blocked.count,
        "finished": blocked.is_finished,
        "path": names(&blocked.path),
        "slice": blocked.slice.as_deref(),
        "woken_by": waker,
    })
}

/// The longest first.
fn ranked(places: &BTreeMap<Place, Sums>) -> Vec<(&Place, &Sums)> {
    let mut ranked = Vec::from_iter(places);
    ranked.sort_by_key(|(_, sums)| Reverse(sums.nanos));
    ranked
}

fn total(places: &BTreeMap<Place, Sums>) -> u64 {
    places.values().map(|sums| sums.nanos).fold(0, u64::saturating_add)
}

pub fn write_places(places: &Places, limit: usize, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}", table(&places.busy, limit))?;
    if !places.idle.is_empty() {
        writeln!(out, "\nNot counted: {} in which threads were idle\n", time(total(&places.idle)))?;
        write!(out, "{}", table(&places.idle, limit.min(IDLE_PLACES_IN_TEXT)))?;
    }
    Ok(())
}

fn table(places: &BTreeMap<Place, Sums>, limit: usize) -> Table {
    let mut table = Table::new(&["total", "", "waits", "longest"], "place");
    for (place, sums) in ranked(places).into_iter().take(limit) {
        let mut text = short_path(&place.calls) + &in_slice(place.slice.as_deref());
        if let Some((name, nanos)) = sums.wakers().first() {
            text += &format!("; {:.0}% woken by \"{name}\"", percent(*nanos, sums.nanos));
        }
        let share = format!("{:.1}%", percent(sums.nanos, total(places)));
        table.push(
            vec![share, time(sums.nanos), sums.count.to_string(), time(sums.longest)],
            0,
            &text,
        );
    }
    table
}

pub fn places_to_json(places: &BTreeMap<Place, Sums>) -> Value {
    let to_json = |(place, sums): (&Place, &Sums)| {
        let wakers = sums.wakers().into_iter();
        let wakers = wakers.map(|(name, nanos)| json!({ "thread": name, "total_ns": nanos }));
        json!({
            "path": names(&place.calls),
            "slice": place.slice.as_deref(),
            "kind": *sums.kind,
            "count": sums.count,
            "total_ns": sums.nanos,
            "longest_ns": sums.longest,
            "woken_by": Vec::from_iter(wakers),
        })
    };
    ranked(places).into_iter().map(to_json).collect()
}
