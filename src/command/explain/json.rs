//! An explanation as JSON. Times are in nanoseconds, and those of a group are means for one slice.

use crate::read::explain::{Difference, Explanation, Group, Kind, SharedValue, Subject, Trait};
use crate::read::top::paths::Path;
use serde_json::{Value, json};

pub fn of(explanation: &Explanation, name: &str, files: &[String]) -> Value {
    let buckets = explanation.distribution.iter();
    let buckets = buckets.map(|bucket| json!({ "up_to_ns": bucket.up_to, "count": bucket.count }));
    json!({
        "name": name,
        "count": explanation.count,
        "p50_ns": explanation.median,
        "max_ns": explanation.longest,
        "over_ns": explanation.over,
        "slow": explanation.slow,
        "typical": explanation.typical,
        "typical_mean_ns": (explanation.typical > 0).then(|| nanos(explanation.typical_mean)),
        "distribution": Vec::from_iter(buckets),
        "groups": Vec::from_iter(explanation.groups.iter().map(|it| group(it, files))),
    })
}

fn nanos(mean: f64) -> i64 {
    mean.round() as i64
}

fn names(path: &Path) -> Vec<&str> {
    path.iter().map(|name| &**name).collect()
}

fn group(group: &Group, files: &[String]) -> Value {
    let (cause, function) = match &group.kind {
        Kind::MoreOften => ("more_often", None),
        Kind::Blocked => ("blocked", None),
        Kind::BlockedIn(call) => ("blocked", call.last().map(|name| &**name)),
        Kind::Preempted => ("preempted", None),
        Kind::Ready => ("ready", None),
        Kind::Waiting => ("waiting", None),
        Kind::NotPolled => ("not_polled", None),
        Kind::Function(name) => ("function", Some(&**name)),
        Kind::Longer => ("longer", None),
        Kind::Spread => ("spread", None),
        Kind::Various => ("various", None),
    };
    let example = &group.example;
    json!({
        "count": group.count,
        "mean_ns": nanos(group.mean),
        "extra_ns": nanos(group.extra),
        "cause": cause,
        "place": names(&group.place),
        "function": function,
        "differences": Vec::from_iter(group.differences.iter().map(difference)),
        "annotations": Vec::from_iter(group.values.iter().map(annotation)),
        "example": {
            "file": files[example.trace],
            "start_ns": example.start,
            "duration_ns": example.duration,
            "finished": example.is_finished,
            "track": example.track.name(),
            "pid": example.track.pid(),
            "tid": example.track.tid(),
        },
    })
}

fn difference(difference: &Difference) -> Value {
    let mut object = match &difference.subject {
        Subject::Slices { names: place, slow_count, typical_count } => json!({
            "kind": "slices",
            "place": names(place),
            "slow_count": slow_count,
            "typical_count": typical_count,
        }),
        Subject::OwnTime(place) => json!({ "kind": "self", "place": names(place) }),
        Subject::State(state) => json!({ "kind": "state", "state": state }),
        Subject::Calls(path) => json!({ "kind": "path", "path": names(path) }),
        Subject::Waits { call, waker } => {
            json!({ "kind": "wait", "path": names(call), "woken_by": waker.as_deref() })
        }
    };
    object["slow_ns"] = nanos(difference.slow).into();
    object["typical_ns"] = nanos(difference.typical).into();
    object
}

fn annotation(SharedValue { key, what }: &SharedValue) -> Value {
    match what {
        Trait::Value { value, slow, typical } => {
            json!({ "key": key, "value": value, "slow_share": slow, "typical_share": typical })
        }
        Trait::Size { slow, typical } => {
            json!({ "key": key, "slow_mean": slow, "typical_mean": typical })
        }
    }
}
