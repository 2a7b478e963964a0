//! Uses each variable only in a macro. Each name, category and key starts with `telltale`.
#![deny(warnings)]

use trackevent::*;

fn telltale_function(job: Flow) {
    function!();
    function!(flow: job);
}

fn main() {
    if let Err(error) = Recording::start("every.perfetto-trace") {
        print!("{error}");
    }
    let (number, mode, text, job, started) = (1, 1.cmp(&2), "text", Flow::new(), now());
    scope!("telltale scope");
    scope!(cat: "telltale category", format_args!("telltale {number}"), telltale_key = ?mode);
    begin!(track: &Track::new("telltale track"), "telltale begin", "telltale-key" = %text);
    next!("telltale stage");
    end!(track: &Track::new("telltale track"), telltale_end = 1);
    instant!("telltale instant");
    counter!("telltale counter", 1);
    slice!("telltale slice", started..now());
    span!("telltale span").end();
    if enabled!(cat: "telltale check") {
        instant!("telltale costly");
    }
    telltale_function(job);
}
