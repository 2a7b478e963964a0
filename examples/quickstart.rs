//! Indexes the words of a folder's files on several threads, and traces the work.
//!
//! `cargo run -p quickstart [FOLDER] [TRACE]`

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Instant;
use std::{env, fs, io, thread};
use trackevent::{Counter, Flow, Recording, Unit, counter, dict, function, instant, scope};

const WORKERS: usize = 3;

type Index = HashMap<String, usize>;

struct Job {
    path: PathBuf,
    queued: Instant,
    flow: Flow,
}

fn main() -> io::Result<()> {
    let mut args = env::args_os().skip(1).map(PathBuf::from);
    // This file is also built from `quickstart/`, which is one level below the library's sources.
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|it| it.join("src"));
    let folder = args.next().or(sources.take(2).find(|it| it.is_dir())).unwrap_or(".".into());
    let trace = args.next().unwrap_or("quickstart.perfetto-trace".into());

    let recording = Recording::start(&trace)?;
    let words = index_folder(&folder)?.len();
    recording.finish()?;

    println!("Found {words} different words in {}.", folder.display());
    println!("Open https://ui.perfetto.dev and drag in {}", trace.display());
    Ok(())
}

fn index_folder(folder: &Path) -> io::Result<Index> {
    function!(folder, workers = WORKERS);
    let (queue, jobs) = mpsc::sync_channel(WORKERS);
    let (jobs, index, bytes) = (Mutex::new(jobs), Mutex::default(), AtomicUsize::new(0));
    let next_job = || jobs.lock().unwrap().recv().ok();
    thread::scope(|threads| {
        for number in 1..=WORKERS {
            let work =
                || std::iter::from_fn(next_job).for_each(|job| index_file(job, &index, &bytes));
            thread::Builder::new().name(format!("worker {number}")).spawn_scoped(threads, work)?;
        }
        walk(folder, &{ queue })
    })?;
    Ok(index.into_inner().unwrap())
}

fn walk(folder: &Path, queue: &mpsc::SyncSender<Job>) -> io::Result<()> {
    function!(folder);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() {
            walk(&path, queue)?;
        } else if kind.is_file() {
            // A flow draws an arrow from here to the worker that takes the job.
            let flow = Flow::new();
            instant!(flow: flow, "found", name = %entry.file_name().display(), ?kind);
            queue.send(Job { path, queued: Instant::now(), flow }).map_err(io::Error::other)?;
        }
    }
    Ok(())
}

fn index_file(job: Job, index: &Mutex<Index>, total_bytes: &AtomicUsize) {
    scope!(flow_end: job.flow, "index file", path = job.path, waited = job.queued.elapsed());
    let text = match read(&job.path) {
        Ok(text) => text,
        Err(error) => return instant!("skipped", %error),
    };
    let total = total_bytes.fetch_add(text.len(), Relaxed) + text.len();
    counter!(&Counter::new("bytes read").unit(Unit::Bytes), total);

    let counts = count_words(&text);
    scope!("merge");
    let mut index = index.lock().unwrap();
    for (word, count) in counts {
        *index.entry(word.to_owned()).or_default() += count;
    }
    counter!("different words", index.len());
}

fn read(path: &Path) -> io::Result<String> {
    function!();
    fs::read_to_string(path)
}

fn count_words(text: &str) -> HashMap<&str, usize> {
    function!(buffer = text.as_ptr(), bytes = text.len(), ascii = text.is_ascii());
    let mut counts = HashMap::new();
    for word in text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    let commonest = counts.iter().max_by_key(|(_, count)| **count);
    instant!(
        "counted",
        first_char = text.chars().next(),
        first_words = text.split_whitespace().take(3).collect::<Vec<_>>(),
        words_per_line = counts.values().sum::<usize>() as f64 / text.lines().count().max(1) as f64,
        brace_balance = text.matches('{').count() as i64 - text.matches('}').count() as i64,
        commonest = commonest.map(|(word, count)| dict(move |it| {
            it.entry("word", word).entry("count", count);
        })),
    );
    counts
}
