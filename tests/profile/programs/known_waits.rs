//! A program that has never heard of us, and waits in many ways whose stacks and wakers are known.
//!
//! Each case is a module. A thread named after it blocks in `wait`, under `inner` and `outer`. A thread
//! named `waker` ends that in `wake`. Meanwhile two other threads keep waking each other.
//! The argument is the number of rounds.

use std::hint::black_box;
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Barrier, Condvar, Mutex, Once, OnceLock, RwLock};
use std::thread::{self, Thread};
use std::time::Duration;

const LENGTH: Duration = Duration::from_millis(25);

struct Shared {
    may_wait: AtomicBool,
    is_waiting: AtomicBool,
    waiter: OnceLock<Thread>,
    mutex: Mutex<()>,
    rwlock: RwLock<()>,
    condvar: Condvar,
    barrier: Barrier,
    once: Once,
    sender: SyncSender<()>,
    receiver: Mutex<Receiver<()>>,
    pipe: (PipeReader, PipeWriter),
    listener: TcpListener,
    lot_mutex: parking_lot::Mutex<()>,
    lot_rwlock: parking_lot::RwLock<()>,
    lot_condvar: parking_lot::Condvar,
}

impl Shared {
    fn new() -> Self {
        let (sender, receiver) = sync_channel(1);
        Self {
            may_wait: false.into(),
            is_waiting: false.into(),
            waiter: OnceLock::new(),
            mutex: Mutex::default(),
            rwlock: RwLock::default(),
            condvar: Condvar::new(),
            barrier: Barrier::new(2),
            once: Once::new(),
            sender,
            receiver: receiver.into(),
            pipe: std::io::pipe().unwrap(),
            listener: TcpListener::bind("127.0.0.1:0").unwrap(),
            lot_mutex: parking_lot::Mutex::default(),
            lot_rwlock: parking_lot::RwLock::default(),
            lot_condvar: parking_lot::Condvar::new(),
        }
    }

    /// Lets the waiter start, and drops `held` when it has waited long enough.
    #[inline(always)]
    fn hold<T>(&self, held: T) {
        self.may_wait.store(true, SeqCst);
        spin_until(&self.is_waiting);
        thread::sleep(LENGTH);
        drop(held);
    }
}

/// It must not block, so that the waiter has only the one wait.
fn spin_until(flag: &AtomicBool) {
    while !flag.load(SeqCst) {
        thread::yield_now();
    }
}

type Step = fn(&Shared);

/// The `black_box` after each body keeps the compiler from making a tail call, or merging two functions.
macro_rules! cases {
    ($shared:ident; $($name:ident: $wait:expr, $wake:expr;)*) => {
        $(#[allow(unused_variables)] mod $name {
            use super::*;
            #[inline(never)]
            pub fn wait($shared: &Shared) {
                black_box(&$wait);
                black_box(stringify!($name));
            }
            #[inline(never)]
            pub fn wake($shared: &Shared) {
                black_box(&$wake);
                black_box(concat!(stringify!($name), " is woken"));
            }
        })*
        const CASES: &[(&str, Step, Step)] = &[$((stringify!($name), $name::wait, $name::wake)),*];
    };
}

cases! { s;
    mutex: s.mutex.lock(), s.hold(s.mutex.lock());
    rwlock_read: s.rwlock.read(), s.hold(s.rwlock.write());
    rwlock_write: s.rwlock.write(), s.hold(s.rwlock.read());
    condvar: s.condvar.wait(s.mutex.lock().unwrap()), { s.hold(()); s.condvar.notify_one() };
    condvar_timed: s.condvar.wait_timeout(s.mutex.lock().unwrap(), 400 * LENGTH), { s.hold(()); s.condvar.notify_all() };
    timeout: s.condvar.wait_timeout(s.mutex.lock().unwrap(), LENGTH), s.hold(());
    barrier: s.barrier.wait(), { s.hold(()); s.barrier.wait() };
    once: s.once.call_once(|| ()), s.once.call_once(|| s.hold(()));
    receive: s.receiver.lock().unwrap().recv(), { s.hold(()); s.sender.send(()) };
    send: [s.sender.send(()), s.sender.send(())], { s.hold(()); s.receiver.lock().unwrap().recv() };
    park: thread::park(), { s.hold(()); s.waiter.wait().unpark() };
    join: start_sleeper().join(), s.hold(());
    lot_mutex: s.lot_mutex.lock(), s.hold(s.lot_mutex.lock());
    lot_read: s.lot_rwlock.read(), s.hold(s.lot_rwlock.write());
    lot_write: s.lot_rwlock.write(), s.hold(s.lot_rwlock.read());
    lot_condvar: s.lot_condvar.wait(&mut s.lot_mutex.lock()), { s.hold(()); s.lot_condvar.notify_one() };
    sleep: thread::sleep(LENGTH), s.hold(());
    pipe: (&s.pipe.0).read(&mut [0]), { s.hold(()); (&s.pipe.1).write(&[0]) };
    accept: s.listener.accept(), { s.hold(()); TcpStream::connect(s.listener.local_addr().unwrap()) };
    child: std::process::Command::new("sleep").arg("0.05").status(), s.hold(());
}

fn named(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.to_owned())
}

fn start_sleeper() -> thread::JoinHandle<()> {
    named("waker").spawn(|| thread::sleep(LENGTH)).unwrap()
}

/// Leaves return addresses on the stack, which are stale by the time of the wait.
#[inline(never)]
fn decoy(depth: u32) {
    if depth > 0 {
        decoy(depth - 1);
    }
    black_box(depth);
}

#[inline(never)]
fn inner(wait: Step, shared: &Shared) {
    decoy(black_box(100));
    shared.is_waiting.store(true, SeqCst);
    wait(shared);
    black_box("inner");
}

#[inline(never)]
fn outer(wait: Step, shared: &Shared) {
    shared.waiter.get_or_init(thread::current);
    spin_until(&shared.may_wait);
    inner(wait, shared);
    black_box("outer");
}

fn start_bystanders() {
    let (sender, receiver) = sync_channel(0);
    let keep_sending = move || {
        while sender.send(()).is_ok() {
            thread::sleep(LENGTH / 5);
        }
    };
    named("bystander").spawn(keep_sending).unwrap();
    named("bystander").spawn(move || receiver.iter().count()).unwrap();
}

fn main() {
    start_bystanders();
    thread::sleep(4 * LENGTH);
    for _ in 0..std::env::args().nth(1).unwrap().parse().unwrap() {
        for &(name, wait, wake) in CASES {
            let shared = Shared::new();
            thread::scope(|threads| {
                named(name).spawn_scoped(threads, || outer(wait, &shared)).unwrap();
                named("waker").spawn_scoped(threads, || wake(&shared)).unwrap();
            });
        }
    }
}
