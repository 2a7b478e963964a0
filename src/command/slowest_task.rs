//! What `trackevent slowest` says of a task, beyond what it says of any slice.

use super::functions::{percent, short_path};
use crate::read::TrackInfo;
use crate::read::slowest::task::{Ready, TaskTimes, Wait};
use crate::read::summary::table::readable;
use serde_json::{Value, json};
use std::time::Duration;

const PATHS_SHOWN: usize = 3;
/// The text leaves out a gap that is less of the life, and a slice or a path that is less of its gap.
const MIN_PERCENT: f64 = 5.0;

fn time(nanos: u64) -> String {
    readable(Duration::from_nanos(nanos))
}

fn thread(track: &TrackInfo) -> String {
    let tid = track.tid().map(|tid| format!(" (tid {tid})")).unwrap_or_default();
    format!("{}{tid}", track.name())
}

/// Gives `line` each label and its text. `life` is the task's duration.
pub fn write_text(task: &TaskTimes, life: u64, line: &mut impl FnMut(&str, String)) {
    let polls = if task.polls == 1 { "1 poll".to_owned() } else { format!("{} polls", task.polls) };
    let matters = |nanos: u64| percent(nanos, life) >= MIN_PERCENT;
    let [polling, waiting, rest] =
        [task.polling, task.waiting.saturating_sub(task.without_wake_up), task.without_wake_up]
            .map(time);
    let between_polls = match task.ready.map(time) {
        Some(ready) if matters(task.without_wake_up) => {
            format!("{waiting} waiting, {ready} ready, {rest} with no wake-up")
        }
        Some(ready) => format!("{waiting} waiting, {ready} ready"),
        None => format!("{} waiting or ready", time(task.waiting)),
    };
    line("life", format!("{polling} in {polls}, {between_polls}"));

    if let Some(wait) = task.longest_wait.as_ref().filter(|wait| matters(wait.nanos)) {
        line(if wait.waker.is_some() { "waited" } else { "not polled" }, wait_text(wait));
    }
    if let Some(ready) = task.longest_ready.as_ref().filter(|ready| matters(ready.nanos)) {
        write_ready(ready, line);
    }
}

fn wait_text(Wait { nanos, waker }: &Wait) -> String {
    let length = time(*nanos);
    match waker {
        None => format!("{length}, and no wake-up was recorded"),
        Some(waker) if waker.slices.is_empty() => {
            format!("{length}, until {} woke it from outside any slice", thread(&waker.thread))
        }
        Some(waker) => {
            let slices = waker.slices.join(" ← ");
            format!("{length}, until {slices} woke it, on {}", thread(&waker.thread))
        }
    }
}

fn write_ready(ready: &Ready, line: &mut impl FnMut(&str, String)) {
    let states = ready.split.map(|split| {
        let [running, sleeping, preempted] =
            [split.running, split.sleeping, split.preempted].map(time);
        format!(": {running} running, {sleeping} sleeping, {preempted} preempted")
    });
    let (length, worker) = (time(ready.nanos), thread(&ready.worker));
    line("ready", format!("{length}, for {worker}{}", states.unwrap_or_default()));
    let matters = |nanos: u64| percent(nanos, ready.nanos) >= MIN_PERCENT;
    for (name, nanos) in ready.slices.iter().filter(|(_, nanos)| matters(*nanos)) {
        line("worker in", format!("{:>7}  {name}", time(*nanos)));
    }
    let running = ready.paths.total();
    for (index, (path, nanos)) in ready.paths.hottest(PATHS_SHOWN).into_iter().enumerate() {
        if matters(running) && (index == 0 || percent(nanos, running) >= MIN_PERCENT) {
            line("worker ran", format!("{:>7}  {}", time(nanos), short_path(&path)));
        }
    }
}

pub fn to_json(task: &TaskTimes) -> Value {
    let wait = task.longest_wait.as_ref().map(|Wait { nanos, waker }| {
        let waker = waker.as_ref().map(|waker| {
            let slices = Vec::from_iter(waker.slices.iter().map(|name| &**name));
            json!({ "thread": waker.thread.name(), "tid": waker.thread.tid(), "slices": slices })
        });
        json!({ "duration_ns": nanos, "woken_by": waker })
    });
    let ready = task.longest_ready.as_ref().map(|ready| {
        let slices =
            ready.slices.iter().map(|(name, nanos)| json!({ "name": **name, "total_ns": nanos }));
        let paths = ready.paths.hottest(PATHS_SHOWN).into_iter().map(|(path, nanos)| {
            json!({ "path": Vec::from_iter(path.iter().map(|it| &**it)), "total_ns": nanos })
        });
        json!({
            "duration_ns": ready.nanos,
            "thread": ready.worker.name(),
            "tid": ready.worker.tid(),
            "running_ns": ready.split.map(|it| it.running),
            "sleeping_ns": ready.split.map(|it| it.sleeping),
            "preempted_ns": ready.split.map(|it| it.preempted),
            "slices": Vec::from_iter(slices),
            "paths": Vec::from_iter(paths),
        })
    });
    json!({
        "polls": task.polls,
        "polling_ns": task.polling,
        "waiting_ns": task.waiting,
        "without_wake_up_ns": task.without_wake_up,
        "ready_ns": task.ready,
        "longest_wait": wait,
        "longest_ready": ready,
    })
}
