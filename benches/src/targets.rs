//! The ratios that we hold ourselves to.

use crate::rare::{LONG_GAPS, SHORT_GAPS};
use crate::results::{Results, Round};

#[derive(Clone, Copy)]
enum Bound {
    AtMost(f64),
    AtLeast(f64),
    /// Reported, with no target.
    Any,
}
use Bound::{Any, AtLeast, AtMost};

/// Only the medians decide whether a target is met. The fastest rounds show how much is noise.
pub fn print(results: &Results) {
    println!("| Ratio | Of medians | Of fastest rounds | Target |\n|---|--:|--:|---|");
    let rows = ratios(results, Round::Median).into_iter().zip(ratios(results, Round::Fastest));
    // A case that was not run makes its ratios NaN, and those are left out.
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

fn ratios(results: &Results, round: Round) -> Vec<(String, f64, Bound)> {
    let caller = |name: &str| results.get(name, "caller", round);
    let disk = |name: &str| results.get(name, "on disk", round);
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
    let over = |name: &str, base: &str| caller(name) / caller(base);
    let scopes = |name: &str| over(name, "scope: trackevent");
    let best_on_disk = ["perfetto-recorder", "tracing-perfetto-file", "perfetto-sdk"]
        .map(|peer| disk(&format!("scope: {peer}")))
        .into_iter()
        .fold(f64::NAN, f64::min);
    let thread_kib = |who: &str| results.get(&format!("a thread: {who}"), "KiB", round);

    let mut all = Vec::new();
    let mut add = |name: &str, ratio, bound| all.push((name.to_owned(), ratio, bound));
    add("Scope / two rdtsc", 1.0 / scopes("scope: two bare rdtsc"), AtMost(1.5));
    add("Scope: perfetto-recorder / ours", lead("scope", "perfetto-recorder"), Any);
    add(
        "Scope until on disk: best peer / ours",
        best_on_disk / disk("scope: trackevent"),
        AtLeast(10.0),
    );
    add(
        "The same, with ours held to one core",
        best_on_disk / disk("scale: one core"),
        AtLeast(10.0),
    );
    add(
        "Arguments: perfetto-recorder / ours",
        lead("arguments", "perfetto-recorder"),
        AtLeast(4.0),
    );
    add("Instant: perfetto-sdk / ours", lead("instant", "perfetto-sdk"), AtLeast(5.0));
    add("Counter: perfetto-sdk / ours", lead("counter", "perfetto-sdk"), AtLeast(5.0));
    add("Formatted name: perfetto-sdk / ours", lead("formatted", "perfetto-sdk"), AtLeast(5.0));
    add("Not recording: puffin / ours", lead("off", "puffin"), Any);
    add("Filtered out / not recording", over("off: filtered out", "off: trackevent"), Any);
    add("1,024 sites / 64", over("sites: 1,024", "sites: 64") / 16.0, AtMost(1.5));
    add("Attribute / scope", scopes("other: attribute"), Any);
    add("`span!` / scope", scopes("other: span!"), AtMost(2.0));
    add("Scope on a named track / scope", scopes("other: named track"), AtMost(2.0));
    add("`slice!` / scope", scopes("other: slice!"), AtMost(2.0));
    add("Flow / scope", scopes("other: flow"), AtMost(1.4));
    add("Name chosen at run time / scope", scopes("other: chosen name"), AtMost(1.4));
    add("`Counter` / scope", scopes("other: Counter"), AtMost(1.0));
    add("Traced poll / scope", scopes("other: traced poll"), AtMost(2.0));
    add("Two recordings / one", scopes("recordings: two"), AtMost(2.2));
    add("Beside a stalled recording / alone", scopes("recordings: one stalled"), AtMost(2.2));
    add("Two threads / one", over("scale: two threads", "scale: 10 million events"), Any);
    add(
        "Two threads / one, no disk",
        over("scale: two threads, no disk", "scale: one thread, no disk"),
        Any,
    );
    add(
        "Spans on two threads / on one, no disk",
        over("spans: two threads", "spans: one thread"),
        Any,
    );
    add(
        "100 million events / 10 million",
        over("scale: 100 million events", "scale: 10 million events"),
        Any,
    );
    add("Durable / file", scopes("output: durable"), AtMost(2.0));
    add("Ring / file", scopes("output: ring"), Any);
    add("Busy: compressed / file", over("busy: compressed", "busy: file"), Any);
    add("Busy: summary / file", over("busy: summary", "busy: file"), Any);
    add("Span above an empty layer: peer / ours", layer_lead("span", "span"), AtLeast(3.0));
    add("The same, with lifetimes", layer_lead("life", "span"), AtLeast(3.0));
    add("Event above an empty layer: peer / ours", layer_lead("event", "event"), AtLeast(3.0));
    add(
        "Writer until on disk: perfetto-recorder / ours",
        disk("scope: perfetto-recorder") / disk("writer: trackevent"),
        Any,
    );
    add(
        "KiB that one event adds to a thread",
        thread_kib("trackevent") - thread_kib("untraced"),
        AtMost(16.0),
    );
    add("Daemon / file", scopes("daemon: trackevent"), AtMost(1.5));
    add("Daemon: perfetto-sdk / ours", lead("daemon", "perfetto-sdk"), AtLeast(10.0));
    add("atrace / two bare writes", over("marker: atrace", "marker: two bare writes"), Any);
    add("Scope with states and stacks / without", scopes("profile: scope, states and stacks"), Any);
    for (program, slowdown) in [
        ("parsing", AtMost(1.03)),
        ("parsing beside 1,000 threads", Any),
        ("switching threads", Any),
    ] {
        let [with, without] = ["profiled", "untraced"].map(|who| format!("{program}: {who}"));
        add(&format!("Profiled / untraced, {program}"), over(&with, &without), slowdown);
        let peak = |name: &str| results.get(name, "peak", round);
        add(
            &format!("MiB that the profile adds, {program}"),
            peak(&with) - peak(&without),
            AtMost(64.0),
        );
    }
    for (state, limit) in [("not recording", 2.0), ("recording", 10.0)] {
        let added = caller(&format!("allocator: {state}")) - caller("allocator: bare");
        add(&format!("ns that `Allocator` adds, {state}"), added, AtMost(limit));
    }
    for work in ["starting", "starting beside 1,000 threads"] {
        add(
            &format!("ms for a profile's {work}"),
            caller(&format!("profile: {work}")) / 1e6,
            AtMost(20.0),
        );
    }
    for who in [
        "trackevent, not recording",
        "trackevent",
        "perfetto-recorder",
        "puffin, no file",
        "tracing-perfetto-file",
        "perfetto-sdk",
    ] {
        add(
            &format!("Parser with {who} / untraced"),
            over(&format!("parser: {who}"), "parser: untraced"),
            Any,
        );
    }

    for word in ["after", "around"] {
        let short = SHORT_GAPS.map(|micros| (format!("{word} {micros} µs"), AtMost(1.0)));
        let long = LONG_GAPS.map(|micros| (format!("{word} {} ms", micros / 1000), AtMost(1.5)));
        for (work, bound) in
            short.into_iter().chain(long).chain([(format!("{word} reading 4 MiB"), Any)])
        {
            let typical = |who: &str| results.get(&format!("{work}: {who}"), "typical", round);
            let net = |who| typical(who) - typical("the timer alone");
            add(
                &format!("Scope {work}: ours / perfetto-recorder"),
                net("trackevent") / net("perfetto-recorder"),
                bound,
            );
        }
    }
    all
}
