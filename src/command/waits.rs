//! What `trackevent slowest` and `trackevent top --waits` say of waits.

use super::functions::{percent, short_name, short_path};
use crate::encoding::marks::STACK_CUT;
use crate::encoding::waits::NOT_SEEN;
use crate::read::slowest::waits::{Blocked, Waker};
use crate::read::summary::table::{Table, readable};
use crate::read::top::paths::Path;
use crate::read::top::waits::{Place, Places, Sums, is_library, place_of};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

/// The text leaves out a place with less of a slice's time, and a waker's path with less of the wait.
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
            } else if let Some((path, nanos)) = hottest_path(waker) {
                line("waker", format!("{} running in {}", time(nanos), short_path(&path)));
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

fn hottest_path(waker: &Waker) -> Option<(Path, u64)> {
    let wait = waker.times.end - waker.times.start;
    waker.ran.hottest(1).pop().filter(|(_, nanos)| percent(*nanos, wait) >= MIN_PERCENT)
}

/// The outermost function that the waker spent the wait in, and had left when it woke the waiter.
fn function_that_returned(waker: &Waker) -> Option<Arc<str>> {
    let path = match &waker.blocked {
        Some(blocked) => blocked.path.split_last()?.1.to_vec(),
        None => hottest_path(waker).filter(|(_, nanos)| *nanos > waker.ran.total() / 2)?.0,
    };
    // Without their roots, two stacks cannot be compared.
    if !waker.path.first().is_some_and(|root| **root != *STACK_CUT && path.first() == Some(root)) {
        return None;
    }
    let shared = path.iter().zip(&waker.path).take_while(|(a, b)| a == b).count();
    path.into_iter().skip(shared).find(|function| is_the_programs(function))
}

/// A name in brackets is made up, or is that of a file.
fn is_the_programs(function: &str) -> bool {
    !is_library(function) && !function.starts_with('[')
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
