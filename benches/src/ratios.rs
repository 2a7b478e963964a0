//! Each figure beside its floor or its best peer, from the same run.

use crate::profiling;
use crate::rare::{LONG_GAPS, SHORT_GAPS};
use crate::results::{Results, Round};

/// The cases that are given in floors: the time of two bare readings of the CPU's counter.
const IN_FLOORS: &[&str] = &[
    "scope: trackevent",
    "scope: tracy-client",
    "arguments: trackevent",
    "arguments: tracy-client",
    "instant: trackevent",
    "counter: trackevent",
    "other: next!",
    "other: begin! and end!",
    "other: flow",
    "other: chosen name",
    "other: Counter",
    "other: named track",
    "other: slice!",
    "other: slice! with given times",
    "other: two calls of now()",
    "other: span!",
    "other: traced poll",
    "profile: scope, allocations",
    "profile: scope that allocates, allocations",
    "recordings: two",
];

/// The fastest rounds show how much of a ratio is noise.
pub fn print(results: &Results) {
    println!("| Ratio | Of medians | Of fastest rounds |\n|---|--:|--:|");
    let rows = ratios(results, Round::Median).into_iter().zip(ratios(results, Round::Fastest));
    // A case that was not run makes its ratios NaN, and those are left out.
    for ((name, ratio), (_, of_fastest)) in rows.filter(|(row, _)| !row.1.is_nan()) {
        println!("| {name} | {ratio:.3} | {of_fastest:.3} |");
    }
}

fn ratios(results: &Results, round: Round) -> Vec<(String, f64)> {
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
    let mut add = |name: &str, ratio| all.push((name.to_owned(), ratio));
    for name in IN_FLOORS {
        add(&format!("Floors, {name}"), over(name, "scope: two bare rdtsc"));
    }
    for work in ["scope", "arguments"] {
        for who in ["trackevent, C", "trackevent, C, shared", "Tracy, C", "Perfetto, C"] {
            let name = format!("{work}: {who}");
            add(&format!("{name} / ours in Rust"), over(&name, &format!("{work}: trackevent")));
        }
    }
    add("Wake and poll / traced poll", over("other: wake and poll", "other: traced poll"));
    add("Scope: perfetto-recorder / ours", lead("scope", "perfetto-recorder"));
    add("Scope until on disk: best peer / ours", best_on_disk / disk("scope: trackevent"));
    add("The same, with ours held to one core", best_on_disk / disk("scale: one core"));
    add("Arguments: perfetto-recorder / ours", lead("arguments", "perfetto-recorder"));
    add("Instant: perfetto-sdk / ours", lead("instant", "perfetto-sdk"));
    add("Counter: perfetto-sdk / ours", lead("counter", "perfetto-sdk"));
    add("Formatted name: perfetto-sdk / ours", lead("formatted", "perfetto-sdk"));
    add("Not recording: puffin / ours", lead("off", "puffin"));
    add("Filtered out / not recording", over("off: filtered out", "off: trackevent"));
    add("1,024 sites / 64", over("sites: 1,024", "sites: 64") / 16.0);
    add("Attribute / scope", scopes("other: attribute"));
    add("Two recordings / one", scopes("recordings: two"));
    add("Beside a stalled recording / alone", scopes("recordings: one stalled"));
    add("Two threads / one", over("scale: two threads", "scale: 10 million events"));
    add(
        "Two threads / one, no disk",
        over("scale: two threads, no disk", "scale: one thread, no disk"),
    );
    add("Spans on two threads / on one, no disk", over("spans: two threads", "spans: one thread"));
    add(
        "100 million events / 10 million",
        over("scale: 100 million events", "scale: 10 million events"),
    );
    add("Durable / file", scopes("output: durable"));
    add("Ring / file", scopes("output: ring"));
    add("Busy: compressed / file", over("busy: compressed", "busy: file"));
    add("Busy: summary / file", over("busy: summary", "busy: file"));
    add("Span above an empty layer: peer / ours", layer_lead("span", "span"));
    add("The same, with lifetimes", layer_lead("life", "span"));
    add("Event above an empty layer: peer / ours", layer_lead("event", "event"));
    add(
        "Writer until on disk: perfetto-recorder / ours",
        disk("scope: perfetto-recorder") / disk("writer: trackevent"),
    );
    add("KiB that one event adds to a thread", thread_kib("trackevent") - thread_kib("untraced"));
    add("Daemon / file", scopes("daemon: trackevent"));
    add("Daemon: perfetto-sdk / ours", lead("daemon", "perfetto-sdk"));
    add("atrace / two bare writes", over("marker: atrace", "marker: two bare writes"));
    add("Scope with states and stacks / without", scopes("profile: scope, states and stacks"));
    for name in profiling::COMPARISONS.map(profiling::name_of) {
        add(&format!("Time, {name}"), results.get(&name, "ratio", round));
        add(&format!("MiB added, {name}"), results.get(&name, "MiB", round));
    }
    for state in ["not recording", "recording"] {
        let added = caller(&format!("allocator: {state}")) - caller("allocator: bare");
        add(&format!("ns that `Allocator` adds, {state}"), added);
    }
    for work in ["starting", "starting beside 1,000 threads"] {
        add(&format!("ms for a profile's {work}"), caller(&format!("profile: {work}")) / 1e6);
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
        );
    }

    for word in ["after", "around"] {
        let short = SHORT_GAPS.map(|micros| format!("{word} {micros} µs"));
        let long = LONG_GAPS.map(|micros| format!("{word} {} ms", micros / 1000));
        for work in short.into_iter().chain(long).chain([format!("{word} reading 4 MiB")]) {
            let typical = |who: &str| results.get(&format!("{work}: {who}"), "typical", round);
            let net = |who| typical(who) - typical("the timer alone");
            add(
                &format!("Scope {work}: ours / perfetto-recorder"),
                net("trackevent") / net("perfetto-recorder"),
            );
        }
    }
    all
}
