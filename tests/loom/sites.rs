//! Once every change to the recordings has returned, a call site gives the answer of the last.

use crate::decision::{Decision, NEVER_REACHED, Reset};
use crate::epochs::Epochs;
use crate::sync::{AtomicBool, AtomicU64, Lock};
use loom::thread;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// A registry that has only a list of recordings, and one site.
struct World {
    registry: Epochs<Vec<u8>>,
    resets: AtomicU64,
    site: Decision,
    is_listed: AtomicBool,
}

impl World {
    /// As `lifecycle::change`.
    fn start(&self, recording: u8) {
        self.registry.change(|old, epoch| {
            let mut all = old.cloned().unwrap_or_default();
            all.push(recording);
            (all, epoch)
        });
        let reset = Reset::new(&self.resets);
        if self.is_listed.load(SeqCst) {
            self.site.reset(reset);
        }
    }

    /// As a macro. Returns the epoch that its event is for, or zero if it is off.
    fn call(&self) -> u64 {
        match self.site.word() as i64 {
            word @ 0.. => word as u64,
            _ => self.site.decide(|| self.is_listed.store(true, SeqCst), || self.epoch()),
        }
    }

    fn epoch(&self) -> u64 {
        self.registry.summary.load(SeqCst)
    }
}

fn model(preemptions: usize, scenario: fn(&Arc<World>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        let registry = Epochs {
            current: Lock::default(),
            summary: AtomicU64::new(0),
            last_epoch: AtomicU64::new(0),
        };
        let world = Arc::new(World {
            registry,
            resets: AtomicU64::new(0),
            site: Decision(AtomicU64::new(NEVER_REACHED)),
            is_listed: AtomicBool::new(false),
        });
        scenario(&world);
        assert_eq!(world.call(), world.epoch());
    });
}

fn spawn(world: &Arc<World>, work: fn(&World)) -> thread::JoinHandle<()> {
    let world = world.clone();
    thread::spawn(move || work(&world))
}

#[test]
fn a_site_that_is_first_reached_while_a_recording_starts_hears_of_it() {
    model(2, |world| {
        let callers = [(); 2].map(|()| spawn(world, |world| _ = world.call()));
        world.start(1);
        assert_eq!(world.call(), world.epoch());
        callers.into_iter().for_each(|it| it.join().unwrap());
    });
}

/// If two resets could leave the same word, a slow call would store an answer from between them.
#[test]
fn a_late_reset_lets_no_old_answer_in() {
    model(3, |world| {
        world.call();
        let late = spawn(world, |world| world.start(1));
        world.start(2);
        let overtaken = || {
            let answer = world.epoch();
            world.start(3);
            answer
        };
        world.site.decide(|| unreachable!("the site has joined"), overtaken);
        late.join().unwrap();
        assert_eq!(world.registry.get().unwrap().len(), 3);
    });
}
