//! The ratios that we hold ourselves to.

use crate::Figures;
use std::collections::BTreeMap;

enum Bound {
    AtMost(f64),
    AtLeast(f64),
    /// Reported, with no target.
    Any,
}
use Bound::{Any, AtLeast, AtMost};

type ByCase<'a> = BTreeMap<&'a str, Figures>;

/// Only the medians decide whether a target is met. The fastest rounds show how much is noise.
pub fn print(medians: &ByCase, fastest: &ByCase) {
    println!("\n| Ratio | Of medians | Of fastest rounds | Target |\n|---|--:|--:|---|");
    let rows = ratios(medians).into_iter().zip(ratios(fastest));
    for ((name, ratio, bound), (_, of_fastest, _)) in rows.filter(|(row, _)| !row.1.is_nan()) {
        let (target, is_met) = match bound {
            AtMost(limit) => (format!("at most {limit}"), ratio <= limit),
            AtLeast(limit) => (format!("at least {limit}"), ratio >= limit),
            Any => (String::new(), true),
        };
        let verdict = if is_met { "" } else { ": **missed**" };
        println!("| {name} | {ratio:.2} | {of_fastest:.2} | {target}{verdict} |");
    }
}

fn ratios(cases: &ByCase) -> Vec<(&'static str, f64, Bound)> {
    // A case that was not run makes its ratios NaN, and those are left out.
    let figure = |name: &str, pick: fn(&Figures) -> f64| cases.get(name).map_or(f64::NAN, pick);
    let caller = |name: &str| figure(name, |it| it.caller_ns);
    let disk = |name: &str| figure(name, |it| it.on_disk_ns);
    let lead = |work: &str, peer: &str| {
        caller(&format!("{work}: {peer}")) / caller(&format!("{work}: trackevent"))
    };
    let layer_lead = |work: &str, empty: &str| {
        let added = |who| {
            caller(&format!("tracing {work}: {who}"))
                - caller(&format!("tracing {empty}: empty layer"))
        };
        added("tracing-perfetto-file") / added("trackevent")
    };
    let scopes = |name: &str| caller(name) / caller("scope: trackevent");
    let best_on_disk = ["perfetto-recorder", "tracing-perfetto-file", "perfetto-sdk"]
        .map(|peer| disk(&format!("scope: {peer}")))
        .into_iter()
        .fold(f64::NAN, f64::min);

    [
        ("Scope / two rdtsc", 1.0 / scopes("scope: two bare rdtsc"), AtMost(2.0)),
        ("Scope: perfetto-recorder / ours", lead("scope", "perfetto-recorder"), AtLeast(2.5)),
        (
            "Scope until on disk: best peer / ours",
            best_on_disk / disk("scope: trackevent"),
            AtLeast(10.0),
        ),
        (
            "Arguments: perfetto-recorder / ours",
            lead("arguments", "perfetto-recorder"),
            AtLeast(4.0),
        ),
        ("Instant: perfetto-sdk / ours", lead("instant", "perfetto-sdk"), AtLeast(5.0)),
        ("Counter: perfetto-sdk / ours", lead("counter", "perfetto-sdk"), AtLeast(5.0)),
        ("Formatted name: perfetto-sdk / ours", lead("formatted", "perfetto-sdk"), AtLeast(5.0)),
        ("Not recording: puffin / ours", lead("off", "puffin"), AtLeast(1.0)),
        (
            "Writer: perfetto-recorder until on disk / ours",
            disk("scope: perfetto-recorder") / disk("writer: trackevent"),
            AtLeast(20.0),
        ),
        (
            "Two threads / one",
            caller("scale: two threads") / caller("scale: 10 million events"),
            Any,
        ),
        (
            "Two threads / one, no disk",
            caller("scale: two threads, no disk") / caller("scale: one thread, no disk"),
            Any,
        ),
        (
            "100 million events / 10 million",
            caller("scale: 100 million events") / caller("scale: 10 million events"),
            Any,
        ),
        ("Durable / file", scopes("output: durable"), AtMost(2.0)),
        ("Ring / file", scopes("output: ring"), AtMost(1.0)),
        ("Busy: compressed / file", caller("busy: compressed") / caller("busy: file"), Any),
        ("Busy: summary / file", caller("busy: summary") / caller("busy: file"), Any),
        ("Traced poll / scope", scopes("other: traced poll"), AtMost(2.0)),
        ("Span above an empty layer: peer / ours", layer_lead("span", "span"), AtLeast(3.0)),
        ("The same, with lifetimes", layer_lead("life", "span"), AtLeast(3.0)),
        ("Event above an empty layer: peer / ours", layer_lead("event", "event"), AtLeast(3.0)),
    ]
    .into()
}
