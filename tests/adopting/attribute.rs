use crate::{complete, import, pause, tree};
use std::cell::Cell;
use std::fmt::{self, Display};
use trackevent::{capture, trace};

const LOAD_LINE: u32 = line!() + 2;
#[trace(name = "load", cat = "io", args(path, bytes = data.len(), ?mode))]
fn read(path: &str, data: Vec<u8>, mode: Option<u8>) -> usize {
    lone() + data.len()
}

#[trace]
fn lone() -> usize {
    1
}

struct Queue<T>(Vec<T>);

#[trace(cat = "queue")]
impl<T> Queue<T> {
    const fn new() -> Self {
        Self(Vec::new())
    }

    fn push(&mut self, item: T) -> &mut Self {
        self.0.push(item);
        self.check();
        self
    }

    #[trace(skip)]
    fn check(&self) {}

    #[trackevent::trace(args(len = self.0.len()))]
    fn first(&self) -> Option<&T> {
        self.0.first()
    }
}

impl<T> Display for Queue<T> {
    #[trace]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("queue")
    }
}

#[trace]
mod whole {
    pub fn free() {
        inner::deep();
        super::Queue::<u8>::new().far();
        7_u8.greet();
    }

    impl<T> super::Queue<T> {
        fn far(&self) {}
    }

    trait Greet {
        fn greet(&self) {}
    }

    impl Greet for u8 {}

    mod inner {
        pub fn deep() {}
    }
}

#[test]
fn a_function_gets_a_scope_with_its_options_and_its_line() {
    let (size, captured) = capture(|| read("a.txt", vec![0; 3], Some(1)));
    let trace = import(&captured);
    assert_eq!((size, trace.outline()), (4, vec!["load".into(), " lone".into()]));
    assert_eq!(trace.args("load"), ["bytes|uint|3", "mode|string|Some(1)", "path|string|a.txt"]);
    let places =
        "select category, extract_arg(arg_set_id, 'source.line_number') from slice order by ts";
    assert_eq!(
        trace.rows(places),
        [format!("io|{LOAD_LINE}"), format!("adopting::attribute|{}", LOAD_LINE + 5)]
    );
}

#[test]
fn blocks_and_modules_name_methods_after_their_type() {
    let ((), captured) = capture(|| {
        let mut queue = Queue::new();
        assert_eq!(queue.push(5).first(), Some(&5));
        assert_eq!(queue.to_string(), "queue");
        whole::free();
    });
    let trace = import(&captured);
    let names = [
        "Queue::push",
        "Queue::first",
        "Queue::fmt",
        "free",
        " deep",
        " Queue::far",
        " Greet::greet",
    ];
    assert_eq!(trace.outline(), names);
    assert_eq!(
        (trace.count("category = 'queue'"), trace.args("Queue::first")),
        (2, vec!["len|uint|1".into()])
    );
    assert_eq!(
        trace.int("select count(distinct int_value) from args where key = 'source.line_number'"),
        7
    );
}

struct Client(Cell<u32>);

#[trace]
impl Client {
    /// `Cell` is not `Sync`, so this is `Send` only while it holds no shared reference.
    #[trace(args(text, shown = %format_args!("{}", self.0.get())))]
    async fn fetch(
        &mut self,
        text: String,
    ) -> Result<Box<dyn Display + Send>, Box<dyn std::error::Error + Send + Sync>> {
        pause().await;
        if text.is_empty() {
            return Ok(Box::new("nothing"));
        }
        let number: u32 = text.parse()?;
        Ok(Box::new(digits(number).await.count()))
    }
}

#[trace(cat = "math")]
async fn digits(number: u32) -> impl Iterator<Item = u8> {
    number.to_string().into_bytes().into_iter()
}

#[trace]
#[expect(dead_code, reason = "it only has to compile")]
async fn forever() -> ! {
    loop {
        pause().await;
    }
}

#[test]
fn an_async_function_is_a_task_that_keeps_its_types() {
    fn send<T: Send>(future: T) -> T {
        future
    }
    let mut client = Client(Cell::new(9));
    let (count, captured) =
        capture(|| complete(send(client.fetch("123".into()))).unwrap().to_string());
    assert_eq!(count, "3");
    let rows = ["Client::fetch 1", " digits 1", "Client::fetch (poll) 2", " digits (poll) 1"];
    assert_eq!(tree(captured.summary().tree()), rows);
    let trace = import(&captured);
    let annotations = ["shown|string|9", "text|string|123", "trackevent_ready_ns|uint|0"];
    assert_eq!(trace.args("Client::fetch"), annotations);
    assert_eq!(
        trace.rows("select category from slice group by category order by category"),
        ["math", "math::poll", "task", "task::poll"]
    );
    assert_eq!(trace.count("extract_arg(arg_set_id, 'source.file_name') glob '*attribute.rs'"), 5);
}
