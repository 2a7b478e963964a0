//! The attribute, captures, and whole requests. These tests run side by side, as a user's do.

mod attribute;
mod capture;
mod requests;
mod shapes;
#[path = "../support/mod.rs"]
mod support;
mod unchanged;

use std::task::{Context, Poll, Waker};
use support::{Imported, Scratch};
use trackevent::Captured;
use trackevent::read::Row;

fn import(captured: &Captured) -> Imported {
    let scratch = Scratch::new();
    captured.save(&scratch.path).unwrap();
    scratch.import()
}

/// Each row with its count, indented by its depth, and sorted by name.
fn tree(rows: &[Row]) -> Vec<String> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| row.name());
    let lines = |row: &Row| {
        let inside = tree(row.children()).into_iter().map(|line| format!(" {line}"));
        [format!("{} {}", row.name(), row.count())].into_iter().chain(inside).collect::<Vec<_>>()
    };
    rows.into_iter().flat_map(lines).collect()
}

fn complete<T>(task: impl Future<Output = T>) -> T {
    let mut task = std::pin::pin!(task);
    loop {
        if let Poll::Ready(value) = task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return value;
        }
    }
}

/// Needs two polls.
async fn pause() {
    let mut is_ready = false;
    std::future::poll_fn(|_| {
        if std::mem::replace(&mut is_ready, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}
