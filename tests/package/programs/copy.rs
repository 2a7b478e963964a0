//! A library that does what its host tells it to. The host loads it under several names, and has this
//! file as a module too.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::task::{Context, Waker};
use trackevent::*;

static RECORDING: Mutex<Option<Recording>> = Mutex::new(None);

/// # Safety
/// Both must be C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn obey(command: *const c_char, text: *const c_char) {
    let [command, text] = [command, text].map(|it| unsafe { CStr::from_ptr(it) }.to_str().unwrap());
    let keep = |recording: Result<Recording>| *RECORDING.lock().unwrap() = Some(recording.unwrap());
    match command {
        "start" => keep(Recording::start(text)),
        "start from the environment" => keep(Recording::from_env()),
        "fail to start a summary" => assert!(Recording::start(Output::summary()).is_err()),
        "filter" => RECORDING.lock().unwrap().as_ref().unwrap().set_filter(text).unwrap(),
        "finish" => _ = RECORDING.lock().unwrap().take().unwrap().finish().unwrap(),
        "begin" => begin!(cat: "copy", text),
        "end" => end!(),
        "instant" => instant!(cat: "copy", text),
        "in another category" => instant!(cat: "another", text),
        "send" => instant!(flow: Flow::from_id(7), text),
        "receive" => instant!(flow_end: Flow::from_id(7), text),
        "trigger" => trigger(text),
        "name the thread" => set_thread_name(text),
        "panic" => _ = std::panic::catch_unwind(|| panic!("{text}")),
        "every kind" => every_kind(),
        "from another thread" => {
            let own = Track::current_thread();
            std::thread::scope(|threads| _ = threads.spawn(|| instant!(track: &own, text)));
        }
        _ => panic!("no such command: {command}"),
    }
}

/// The first event of a site goes another way than the later ones, so each comes three times.
fn every_kind() {
    for round in 0..3 {
        on_the_thread(round);
        on_other_tracks(round);
        Worker.work(round);
        let task = async { instant!("in the task") }.traced("task");
        let _ = std::pin::pin!(task).poll(&mut Context::from_waker(Waker::noop()));
    }
}

fn on_the_thread(round: u64) {
    let job = Flow::new();
    scope!("empty");
    scope!(
        "plain",
        round,
        signed = -1,
        ratio = 0.5,
        is_odd = round == 1,
        text = "é",
        some = (round == 1).then_some(1)
    );
    scope!("formatted", none = (round == 1).then_some(1), list = [1, 2], shown = %round);
    instant!("formatted last", round, shown = ?round, none = (round == 1).then_some(1));
    scope!(flow: job, format_args!("round {round}"));
    instant!(cat: format_args!("category {round}"), "chosen category");
    instant!(
        "many",
        a = 1,
        b = 2,
        c = 3,
        d = 4,
        e = 5,
        f = 6,
        g = 7,
        h = 8,
        i = 9,
        j = 10,
        k = 11,
        l = 12,
        m = 13
    );
    instant!("long", text = "x".repeat(300));
    begin!("first stage");
    next!("second stage");
    next!("third stage", round);
    begin!(cat: "unwanted", "unwanted");
    instant!(flow_end: job, "in the third stage");
    end!(unwanted = true);
    end!(result = round);
    counter!("level", round);
    counter!("ratio", 0.5);
}

fn on_other_tracks(round: u64) {
    let gpu = Track::new("GPU").order_children(ChildOrder::ByRank);
    let queue = Track::new("Queue").child_of(&gpu).id(2).rank(1).description("Draws");
    let started = now();
    {
        scope!(track: &queue, "on a track");
        begin!(track: &queue, "draw");
        end!(track: &queue, pixels = round);
    }
    slice!(track: &gpu, "past", started..now());
    counter!(&Counter::new("memory").unit(Unit::Bytes).multiplier(4).child_of(&gpu), round);
    counter!(track: &gpu, "load", round);
    state!("player", "buffering");
    let (first, second) = (span!("first span"), span!(track: &gpu, "second span", round));
    let overlapping = span!("overlapping span");
    first.end();
    second.with_arg("late", true).end();
    overlapping.end_at(now());
}

struct Worker;

impl Worker {
    #[trace(args(round))]
    fn work(&self, round: u64) {
        function!();
        let _ = round;
    }
}
