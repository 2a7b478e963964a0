//! The attribute changes nothing but the trace, and finds the future wherever a function has one.

use crate::{complete, import, pause, shapes, tree};
use async_trait::async_trait;
use std::pin::Pin;
use trackevent::{capture, trace};

#[test]
fn every_shape_behaves_as_it_does_without_the_attribute() {
    shapes::compare();
    let ((), captured) = capture(shapes::compare);
    // Each async one is cancelled once, and runs once. One that is never polled has made no task.
    for name in ["in_order", "patterns", "Both::one_field", "trimmer"] {
        assert_eq!(captured.count(name), 2, "{name}");
    }
}

#[async_trait]
trait Store {
    async fn get(&self);
    async fn put(&self, key: u32);
}

struct Above;

#[trace]
#[async_trait]
impl Store for Above {
    async fn get(&self) {
        pause().await;
    }

    #[trace(args(key))]
    async fn put(&self, key: u32) {
        pause().await;
        assert_eq!(key, 1);
    }
}

struct Below;

#[async_trait]
#[trace]
impl Store for Below {
    async fn get(&self) {
        pause().await;
    }

    #[trace(name = "store")]
    async fn put(&self, _: u32) {
        pause().await;
    }
}

type Answer = Pin<Box<dyn Future<Output = ()> + Send>>;

#[trace]
fn behind_an_alias() -> Answer {
    Box::pin(async { pause().await })
}

#[trace]
fn boxed_elsewhere(inner: Answer) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    inner
}

#[trace]
fn opaque() -> impl Future<Output = ()> {
    pause()
}

#[test]
fn a_returned_future_is_the_task() {
    let ((), captured) = capture(|| {
        let boxed = [Above.get(), Above.put(1), Below.get(), Below.put(1), behind_an_alias()];
        boxed.into_iter().for_each(complete);
        complete(boxed_elsewhere(Box::pin(pause())));
        complete(opaque());
    });
    // The last two also show the call that makes the future.
    let polls = [
        ("Above::get", 2),
        ("Above::put", 2),
        ("Below::get", 2),
        ("behind_an_alias", 2),
        ("boxed_elsewhere", 3),
        ("opaque", 3),
        ("store", 2),
    ];
    let rows = polls.map(|(name, count)| [format!("{name} 1"), format!("{name} (poll) {count}")]);
    assert_eq!(tree(captured.summary().by_name()), rows.concat());
    assert_eq!(import(&captured).args("Above::put")[0], "key|uint|1");
}

mod facade {
    pub use trackevent as inner;
}

#[trace(cat = "block", crate = crate::unchanged::facade::inner)]
mod wrapped {
    use trackevent::trace as renamed;

    #[cfg_attr(test, trackevent::trace(skip))]
    pub fn skipped() {}

    #[cfg_attr(not(test), trackevent::trace(skip))]
    pub fn kept() {}

    #[cfg_attr(test, inline, cfg_attr(test, renamed(name = "own name")))]
    pub fn named() {}

    #[tracing::instrument(skip(left))]
    pub async fn beside_another((left, _): (u8, u8)) -> u8 {
        left
    }
}

#[test]
fn a_methods_own_options_count_however_they_are_written() {
    let ((), captured) = capture(|| {
        wrapped::skipped();
        wrapped::kept();
        wrapped::named();
        assert_eq!(complete(wrapped::beside_another((1, 2))), 1);
    });
    assert_eq!(
        import(&captured).rows("select category, name from slice order by ts"),
        ["block|kept", "block|own name", "block|beside_another", "block::poll|beside_another"]
    );
}

#[test]
fn a_future_grows_no_more_than_under_tracings_attribute() {
    macro_rules! sizes {
        (#[$attribute:meta]) => {{
            #[$attribute]
            async fn moves<F: Future>(inner: F) -> F::Output {
                inner.await
            }
            #[$attribute]
            async fn borrows(data: [u8; 1024]) -> u8 {
                pause().await;
                std::hint::black_box(&data)[9]
            }
            #[$attribute]
            async fn small() {
                pause().await;
            }
            let nested = moves(moves(moves(borrows([0; 1024]))));
            [size_of_val(&nested), size_of_val(&borrows([0; 1024])), size_of_val(&small())]
        }};
    }
    let (ours, theirs) = (sizes!(#[trace]), sizes!(#[tracing::instrument(skip_all)]));
    assert!(ours.iter().zip(theirs).all(|(&ours, theirs)| ours <= theirs), "{ours:?} {theirs:?}");
}

/// With Rust 1.95, `tracing`'s attribute passes the limit at twelve.
#[test]
fn fifteen_traced_calls_stay_within_the_compilers_limit() {
    macro_rules! chain {
        ($last:ident) => { async fn $last() {} };
        ($name:ident $next:ident $($rest:ident)*) => {
            #[trace]
            async fn $name() {
                $next().await
            }
            chain!($next $($rest)*);
        };
    }
    chain!(a b c d e f g h i j k l m n o p);
    let ((), captured) = capture(|| complete(a()));
    assert_eq!(captured.summary().by_name().len(), 30);
}
