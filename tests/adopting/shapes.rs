//! Functions of the shapes that attributes like ours have been reported to break. Each is compiled with
//! the attribute and without it, and the one without says what is right.
//!
//! `tests/package` builds this file too: compiled out, with the crate renamed, and in edition 2021.
#![forbid(unreachable_code, unused_mut, unused_braces, unused_parens, unused_variables)]

use std::cell::RefCell;
use std::future::Future;
use std::task::{Context, Poll, Waker};

thread_local!(static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

fn say(what: impl std::fmt::Debug) {
    LOG.with_borrow_mut(|log| log.push(format!("{what:?}")));
}

/// Says when it is dropped.
struct Loud(&'static str);

impl Drop for Loud {
    fn drop(&mut self) {
        say(self.0);
    }
}

struct Pair {
    first: Loud,
    second: Loud,
}

fn pair() -> Pair {
    Pair { first: Loud("first field"), second: Loud("second field") }
}

/// Needs two polls.
async fn pause() {
    let mut was_polled = false;
    let poll = move |_: &mut Context<'_>| match std::mem::replace(&mut was_polled, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    };
    std::future::poll_fn(poll).await;
}

/// Drops one future before its first poll and one after it, and runs a third to its end.
fn exercise<F: Future>(name: &str, make: impl Fn() -> F) -> F::Output {
    let context = &mut Context::from_waker(Waker::noop());
    say(name);
    drop(make());
    drop(Box::pin(make()).as_mut().poll(context));
    let mut future = Box::pin(make());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(context) {
            say("ready");
            return output;
        }
    }
}

fn sendable<T: Send>(value: T) -> T {
    value
}

macro_rules! with_and_without {
    ($($item:tt)*) => {
        mod without { $($item)* }
        #[trackevent::trace]
        mod with { $($item)* }
    };
}

with_and_without! {
    use super::{Loud, Pair, exercise, pair, pause, say, sendable};
    use std::cell::Cell;
    use std::fmt::{Debug, Display};
    use std::future::Future;
    use std::pin::Pin;

    async fn in_order(lock: Loud, batch: Loud) {
        let _local = Loud("local");
        pause().await;
        say((lock.0, batch.0));
    }

    async fn unused(_lock: Loud, used: Loud, _: Loud, mut changed: Loud, _last: Loud) {
        changed.0 = used.0;
        pause().await;
    }

    async fn moved_in_one_branch(lock: Loud, batch: Loud, gives_up: bool) {
        pause().await;
        if gives_up {
            drop(batch);
        }
        say(lock.0);
    }

    async fn patterns(lock: Loud, (a, _, b): (Loud, Loud, Loud), Pair { second, .. }: Pair) {
        pause().await;
        say((lock.0, a.0, b.0, second.0));
    }

    #[allow(clippy::toplevel_ref_arg)]
    async fn by_reference(ref whole: Loud, &number: &u8, (mut a, b): (Loud, Loud)) {
        pause().await;
        a.0 = b.0;
        say((whole.0, number));
    }

    async fn conditional(#[cfg(any())] absent: Loud, #[cfg(not(any()))] present: Loud, last: Loud) {
        pause().await;
        say((present.0, last.0));
    }

    async fn temporary_in_tail(argument: Loud, _: Loud) -> usize {
        let _local = Loud("local");
        pause().await;
        Loud("temporary").0.len() + argument.0.len()
    }

    async fn shadowed_by_an_item(value: Loud, last: Loud) {
        #![allow(non_upper_case_globals)]
        const output: u8 = 1;
        const task: u8 = 2;
        pause().await;
        say((value.0, last.0, output + task));
    }

    struct Both(Loud, Loud);

    impl Both {
        async fn one_field(self, other: Loud) {
            pause().await;
            say((self.1.0, other.0));
        }
    }

    struct Counter(Cell<u8>, u8);

    impl Counter {
        async fn borrow(&mut self) -> &mut u8 {
            pause().await;
            self.0.set(1);
            &mut self.1
        }

        async fn pinned(self: Pin<&mut Self>) -> Option<Self> {
            Some(Self(self.0.clone(), self.1))
        }

        #[track_caller]
        fn callers_line() -> u32 {
            std::panic::Location::caller().line()
        }

        const fn constant() -> Self {
            Self(Cell::new(0), 5)
        }
    }

    trait Source {
        async fn provided(&self) -> u8 {
            7
        }

        fn boxed<'a, T>(&self, inner: Boxed<'a, T>) -> Pin<Box<dyn Future<Output = T> + 'a>> {
            inner
        }
    }

    impl Source for u8 {}

    type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

    async fn adder() -> impl Fn(u8) -> u8 {
        |x| x.wrapping_add(1)
    }

    async fn trimmer() -> impl Fn(&str) -> &str {
        |text| text.trim()
    }

    async fn in_a_tuple<T: Display>(owned: T) -> (impl FnOnce(&str) -> String, u8) {
        (move |text| format!("{}{owned}", text.trim()), 2)
    }

    async fn counter() -> impl FnMut(&[u8]) -> usize + Send {
        let mut total = 0;
        move |bytes| {
            total += bytes.len();
            total
        }
    }

    async fn async_closure() -> impl AsyncFn(&str) -> usize {
        async |text| text.len()
    }

    async fn coerced(text: &str) -> Result<Box<dyn Debug>, Box<dyn std::error::Error>> {
        if text.is_empty() {
            return Ok(Box::new("nothing"));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }

    async fn opaque(items: &[u8]) -> Option<impl Iterator<Item = &(impl Debug + ?Sized)>> {
        Some(items.iter())
    }

    async fn one_line() -> u8 { 42 }

    #[allow(unsafe_code)]
    async unsafe fn dangerous(pointer: *const u8) -> bool {
        pointer.is_null()
    }

    async fn never() -> ! {
        loop {
            pause().await;
        }
    }

    async fn impossible() -> std::convert::Infallible {
        never().await
    }

    async fn unwritten() -> u8 {
        todo!()
    }

    fn returns_block(lock: Loud, batch: Loud) -> impl Future<Output = usize> + Send {
        say(lock.0);
        async move {
            pause().await;
            batch.0.len()
        }
    }

    fn returns_early(number: u8) -> impl Future<Output = u8> + Unpin {
        if number == 0 {
            return std::future::ready(1);
        }
        std::future::ready(number)
    }

    fn returns_more_than_a_future() -> impl Future<Output = u8> + Clone {
        std::future::ready(3)
    }

    fn returns_boxed(number: u8) -> Pin<Box<dyn Future<Output = u8> + Send>> {
        match number {
            0 => Box::pin(async { 1 }),
            1 => Box::pin(std::future::ready(2)),
            2 => returns_boxed(0),
            _ => unimplemented!(),
        }
    }

    /// It only has the name of a boxed future.
    #[derive(Debug)]
    struct BoxFuture<T>(T);

    fn returns_a_namesake() -> BoxFuture<u8> {
        BoxFuture(1)
    }

    extern "C" fn foreign(number: u8) -> u8 {
        number
    }

    pub fn run() {
        exercise("in order", || in_order(Loud("lock"), Loud("batch")));
        exercise("unused", || unused(Loud("a"), Loud("b"), Loud("c"), Loud("d"), Loud("e")));
        for gives_up in [false, true] {
            exercise("moved", || moved_in_one_branch(Loud("lock"), Loud("batch"), gives_up));
        }
        exercise("patterns", || patterns(Loud("lock"), (Loud("a"), Loud("_"), Loud("b")), pair()));
        exercise("by reference", || by_reference(Loud("whole"), &1, (Loud("a"), Loud("b"))));
        exercise("conditional", || conditional(Loud("present"), Loud("last")));
        exercise("temporary", || temporary_in_tail(Loud("argument"), Loud("_")));
        exercise("items", || shadowed_by_an_item(Loud("value"), Loud("last")));
        exercise("one field", || Both(Loud("0"), Loud("1")).one_field(Loud("other")));
        say((pair().first.0, Both(Loud("0"), Loud("1")).0.0));

        say(exercise("not sync", || sendable(async { *Counter::constant().borrow().await })));
        let pinned = || async { Pin::new(&mut Counter::constant()).pinned().await.map(|it| it.1) };
        say(exercise("pinned", pinned));
        say(Counter::callers_line() == line!());
        say(exercise("provided", || 1.provided()));
        say(exercise("boxed again", || 1.boxed(Box::pin(async { "inner" }))));

        say(exercise("adder", adder)(1));
        say(exercise("trimmer", trimmer)(" a "));
        say(exercise("in a tuple", || in_a_tuple(5)).0(" a "));
        say(exercise("async closure", || async { async_closure().await("ab").await }));
        say(exercise("counter", counter)(b"abc"));
        say(["", "7", "x"].map(|text| exercise("coerced", || coerced(text))));
        say(exercise("opaque", || opaque(&[1, 2])).map(Vec::from_iter));
        say(exercise("one line", one_line));
        let _only_compiled = (dangerous, impossible, unwritten);

        say(exercise("block", || returns_block(Loud("lock"), Loud("batch"))));
        say([0, 2].map(|number| exercise("early", || returns_early(number))));
        say(exercise("more", || returns_more_than_a_future().clone()));
        say([0, 1, 2].map(|number| exercise("boxed", || returns_boxed(number))));
        say((returns_a_namesake().0, foreign(1)));
    }
}

/// The attribute must leave the grouping of a macro's expressions alone.
macro_rules! arithmetic {
    ($sum:expr, $negative:expr) => {
        #[trackevent::trace]
        fn plain_arithmetic() -> [i32; 4] {
            assert_eq!($sum * 2, 4);
            [$sum * 2, 10 - $sum, $negative.pow(2), $sum]
        }

        #[trackevent::trace]
        async fn async_arithmetic(factor: i32) -> i32 {
            $sum * factor
        }
    };
}

arithmetic!(1 + 1, -3_i32);

#[cfg(target_arch = "x86_64")]
#[trackevent::trace]
#[allow(dead_code, unsafe_code)]
mod assembly {
    #[unsafe(naked)]
    extern "C" fn naked() {
        std::arch::naked_asm!("ret")
    }
}

pub fn compare() {
    without::run();
    let right = LOG.take();
    with::run();
    assert_eq!(LOG.take(), right);
    assert!(right.len() > 100);
    assert_eq!((plain_arithmetic(), exercise("", || async_arithmetic(2))), ([4, 8, 9, 2], 4));
    LOG.take();
}
