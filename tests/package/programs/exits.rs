//! Ends as its argument says, while another thread is inside a scope.

use trackevent::{Recording, scope};

fn main() {
    let recording = Recording::from_env().unwrap();
    scope!("main");
    let (done, finished) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        scope!("still running");
        for _ in 0..3_000 {
            scope!("work");
        }
        done.send(()).unwrap();
        loop {
            std::thread::park();
        }
    });
    finished.recv().unwrap();
    match std::env::args().nth(1).unwrap().as_str() {
        "leaked" => std::mem::forget(recording),
        "panics" => panic!("as asked"),
        _ => {}
    }
}
