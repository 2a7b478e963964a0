//! Imports traces with Perfetto's real trace processor.
//!
//! By default that is the WebAssembly build, run by Node and fetched with pip on first use. Set
//! `TRACE_PROCESSOR_SHELL` to the path of a native `trace_processor_shell` to use that instead.

use super::{Scratch, repository, run};
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

const NEEDS: &str = "these tests need `node` and `python3` with pip, or TRACE_PROCESSOR_SHELL";

/// v52 counts most dropped track events under severity `info`, hence the names.
const PROBLEMS: &str = "select name, value from stats
    where value > 0 and (severity in ('error', 'data_loss') or name in (
        'track_event_tokenizer_errors', 'track_event_parser_errors',
        'interned_data_tokenizer_errors', 'tokenizer_skipped_packets'))";

enum Engine {
    /// `None` once it is being dropped.
    Wasm(Option<Node>),
    Native(PathBuf),
}

/// A process that runs `serve.mjs`. It ends when its input is closed.
struct Node {
    process: Child,
    answers: BufReader<ChildStdout>,
    /// Whether it may serve another trace, which takes a fifth of the time that starting does.
    is_reusable: bool,
}

static IDLE_NODES: Mutex<Vec<Node>> = Mutex::new(Vec::new());

impl Node {
    fn for_trace_of(bytes: usize) -> Self {
        // An empty trace would not replace the one before it, and a process keeps the memory of a large one.
        let is_reusable = (1..16 << 20).contains(&bytes);
        if is_reusable && let Some(idle) = IDLE_NODES.lock().unwrap().pop() {
            return idle;
        }
        let mut node = Command::new("node");
        // Below a million events, the optimizing compiler takes longer than it saves.
        node.args(is_reusable.then_some("--liftoff-only"));
        node.arg(repository().join("tests/perfetto/serve.mjs"));
        let mut process = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect(NEEDS);
        let answers = BufReader::new(process.stdout.take().unwrap());
        Self { process, answers, is_reusable }
    }
}

pub struct Imported {
    engine: RefCell<Engine>,
    copy: Scratch,
    has_answered: Cell<bool>,
}

impl Imported {
    /// Fails if Perfetto counts any error or loss.
    #[track_caller]
    pub fn bytes(trace: &[u8]) -> Self {
        let imported = Self::lenient(trace);
        assert_eq!(imported.rows(PROBLEMS), [""; 0], "Perfetto found problems");
        imported
    }

    #[track_caller]
    pub fn file(path: &Path) -> Self {
        Self::bytes(&std::fs::read(path).unwrap())
    }

    pub fn lenient(trace: &[u8]) -> Self {
        let copy = Scratch::new();
        std::fs::write(&copy.path, trace).unwrap();
        let engine = match std::env::var_os("TRACE_PROCESSOR_SHELL") {
            Some(shell) => Engine::Native(shell.into()),
            None => {
                let node = Node::for_trace_of(trace.len());
                writeln!(node.process.stdin.as_ref().unwrap(), "import {}", copy.path.display())
                    .expect(NEEDS);
                Engine::Wasm(Some(node))
            }
        };
        Self { engine: RefCell::new(engine), copy, has_answered: Cell::new(false) }
    }

    /// Runs `select COLUMNS from ...`, where the columns have no aliases or subqueries.
    pub fn cells(&self, sql: &str) -> Vec<Vec<Value>> {
        let sql = sql.split_whitespace().collect::<Vec<_>>().join(" ");
        let (columns, rest) = sql.strip_prefix("select ").unwrap().split_once(" from ").unwrap();
        // One cell of hex a row is the same from both engines, whatever the text holds.
        let lines = self.ask(&format!("select hex(json_array({columns})) from {rest}"));
        self.has_answered.set(true);
        let decode = |hex: &String| {
            let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
            serde_json::from_slice(&(0..hex.len()).step_by(2).map(byte).collect::<Vec<_>>())
                .unwrap()
        };
        lines.iter().map(decode).collect()
    }

    /// Each row with `|` between its cells.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let text = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
        let line = |row: &Vec<Value>| row.iter().map(text).collect::<Vec<_>>().join("|");
        self.cells(sql).iter().map(line).collect()
    }

    #[track_caller]
    pub fn int(&self, sql: &str) -> i64 {
        let rows = self.rows(sql);
        assert_eq!(rows.len(), 1, "{sql}");
        rows[0].parse().unwrap_or_else(|_| panic!("{sql} gave {}", rows[0]))
    }

    pub fn count(&self, slices_where: &str) -> i64 {
        self.int(&format!("select count(*) from slice where {slices_where}"))
    }

    /// The annotations of the slices with this name, as `key|type|value`, sorted by key.
    pub fn args(&self, name: &str) -> Vec<String> {
        self.rows(&format!(
            "select substr(key, 7), value_type, coalesce(int_value, real_value, string_value)
             from slice join args using (arg_set_id)
             where name = '{name}' and key glob 'debug.*' order by ts, key"
        ))
    }

    /// Each arrow, as `from|to`.
    pub fn flows(&self) -> Vec<String> {
        self.rows(
            "select a.name, b.name from flow
             join slice a on a.id = slice_out join slice b on b.id = slice_in order by a.ts, b.ts",
        )
    }

    fn ask(&self, sql: &str) -> Vec<String> {
        match &mut *self.engine.borrow_mut() {
            Engine::Wasm(node) => {
                let Node { process: node, answers, .. } = node.as_mut().unwrap();
                let failed = || panic!("the trace processor stopped ({NEEDS}) at: {sql}");
                writeln!(node.stdin.as_ref().unwrap(), "{sql}").unwrap_or_else(|_| failed());
                let mut lines = answers.lines();
                let mut next = || lines.next().map(Result::unwrap).ok_or_else(failed).ok();
                std::iter::from_fn(|| next().filter(|line| !line.is_empty())).collect()
            }
            Engine::Native(shell) => {
                let query = self.copy.join("query.sql");
                std::fs::write(&query, sql).unwrap();
                let csv = run(Command::new(shell).arg("-q").arg(query).arg(&self.copy.path)).stdout;
                let csv = String::from_utf8(csv).unwrap();
                let rows = csv.lines().filter(|line| !line.is_empty()).skip(1);
                rows.map(|row| row.trim_matches('"').to_owned()).collect()
            }
        }
    }
}

impl Drop for Imported {
    fn drop(&mut self) {
        let Engine::Wasm(node) = self.engine.get_mut() else { return };
        let Some(mut node) = node.take() else { return };
        // Until it has answered a query, it may still be reading the file that is about to go.
        if node.is_reusable && self.has_answered.get() && !std::thread::panicking() {
            IDLE_NODES.lock().unwrap().push(node);
        } else {
            let _ = node.process.kill();
            let _ = node.process.wait();
        }
    }
}

/// A Python that can import Perfetto's own package.
pub fn upstream_python() -> Command {
    let folder = run(Command::new("node").arg(repository().join("tests/perfetto/upstream.mjs")));
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", String::from_utf8(folder.stdout).unwrap());
    python
}
