//! Every interleaving of the hand-over between the threads that record and the one that drains, and
//! in `sites` of the call sites and the registry.
#![allow(dead_code, reason = "the modules under test have other users")]

#[path = "../../src/buffer/chunk.rs"]
mod chunk;
#[path = "../../src/recording/decision.rs"]
mod decision;
#[path = "../../src/recording/epochs.rs"]
mod epochs;
#[path = "../../src/buffer/exchange.rs"]
mod exchange;
#[path = "../../src/buffer/padding.rs"]
mod padding;

mod sites;

mod sync {
    use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, fence};
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
    use std::ops::Range;
    use std::sync::Arc;

    #[derive(Default)]
    pub struct Lock<T>(Mutex<T>);

    impl<T> Lock<T> {
        pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
            work(&mut self.0.lock().unwrap())
        }
    }

    /// Shows loom the bytes of a chunk, so that it fails any read that could miss an earlier write.
    /// One cell stands for each packet's bytes.
    #[derive(Clone)]
    pub struct AccessLog(Arc<[UnsafeCell<()>]>);

    impl AccessLog {
        pub const IS_KEPT: bool = true;

        pub fn new(capacity: usize) -> Self {
            Self((0..capacity / crate::PACKET_BYTES).map(|_| UnsafeCell::new(())).collect())
        }

        pub fn read(&self, bytes: Range<usize>) {
            self.cells(bytes).iter().for_each(|cell| cell.with(|_| ()));
        }

        pub fn write(&self, bytes: Range<usize>) {
            self.cells(bytes).iter().for_each(|cell| cell.with_mut(|_| ()));
        }

        fn cells(&self, bytes: Range<usize>) -> &[UnsafeCell<()>] {
            &self.0[bytes.start / crate::PACKET_BYTES..bytes.end / crate::PACKET_BYTES]
        }
    }
}

use chunk::ChunkWriter;
use exchange::{Delivery, Exchange, Limits, ProducerQuota};
use loom::thread;
use std::sync::Arc;
use std::time::Duration;

const PACKET_BYTES: usize = 8;
/// Two packets a chunk, and one full chunk waiting.
const LIMITS: Limits =
    Limits { chunk_bytes: 16, backlog_bytes: 16, shared_bytes: 0, orphan_bytes: 16 };

fn model(scenario: impl Fn(Arc<Exchange<()>>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || scenario(Arc::new(Exchange::new(LIMITS))));
}

/// Writes packets numbered from zero, until it has `count` or is refused.
fn produce(exchange: &Exchange<()>, id: u64, count: u8) -> (ProducerQuota, ChunkWriter) {
    let (mut quota, mut writer) = (ProducerQuota::new(id), ChunkWriter::default());
    for number in 0..count {
        if writer.spare().len() < PACKET_BYTES {
            assert!(exchange.wait_for_room(&quota, Duration::MAX));
            let next = exchange.heap_chunk(LIMITS.chunk_bytes);
            if exchange.hand_over(&mut quota, &mut writer, next).is_err() {
                break;
            }
        }
        writer.spare()[..PACKET_BYTES].fill(number);
        writer.commit(PACKET_BYTES);
    }
    (quota, writer)
}

/// Drains until a request or the end, checks the order, and returns each producer's count. Loom's
/// timed waits never time out, so a missed wake-up shows as a deadlock.
fn drain(exchange: &Exchange<()>, mut is_tick: bool) -> [u8; 2] {
    let mut counts = [0; 2];
    loop {
        let mut batch = exchange.collect(std::mem::take(&mut is_tick));
        exchange.deliver(&mut batch, |id, delivery| {
            let Delivery::Packets(packets) = delivery else { return };
            for packet in packets.chunks(PACKET_BYTES) {
                assert_eq!(packet, [counts[id as usize]; PACKET_BYTES]);
                counts[id as usize] += 1;
            }
        });
        if batch.is_last || !batch.requests.is_empty() {
            return counts;
        }
        exchange.pause(Duration::MAX, true);
    }
}

#[test]
fn a_flush_sees_all_that_came_before_it() {
    model(|exchange| {
        let shared = exchange.clone();
        let producer = thread::spawn(move || {
            let _still_open = produce(&shared, 0, 7);
            shared.request(());
        });
        assert_eq!(drain(&exchange, true), [7, 0]);
        producer.join().unwrap();
    });
}

/// Only the published address orders these reads after the writes: the producer takes no lock.
#[test]
fn a_tick_sees_the_bytes_of_a_chunk_that_is_being_filled() {
    model(|exchange| {
        let (_quota, mut writer) = produce(&exchange, 0, 1);
        let producer = thread::spawn(move || {
            writer.spare()[..PACKET_BYTES].fill(1);
            writer.commit(PACKET_BYTES);
        });
        exchange.request(());
        assert!(matches!(drain(&exchange, true), [1 | 2, 0]));
        producer.join().unwrap();
    });
}

#[test]
fn threads_that_leave_lose_nothing() {
    model(|exchange| {
        let shared = exchange.clone();
        let producers = thread::spawn(move || {
            for id in 0..2 {
                let (quota, mut writer) = produce(&shared, id, 3);
                shared.leave(&quota, &mut writer);
            }
            shared.close();
        });
        assert_eq!(drain(&exchange, true), [3, 3]);
        producers.join().unwrap();
    });
}

#[test]
fn closing_releases_a_producer_and_leaves_no_hole() {
    model(|exchange| {
        let (first, second) = (exchange.clone(), exchange.clone());
        let producer = thread::spawn(move || drop(produce(&first, 0, 5)));
        let closer = thread::spawn(move || second.close());
        drain(&exchange, false);
        producer.join().unwrap();
        closer.join().unwrap();
    });
}
