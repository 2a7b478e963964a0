//! Makes each kind of call the first event of a thread that has the smallest stack.

use std::task::{Context, Waker};
use tracing_subscriber::prelude::*;
use trackevent::*;

#[global_allocator]
static ALLOCATOR: Allocator<std::alloc::System> = Allocator::new(std::alloc::System);

const CALLS: [fn(u64); 10] = [
    |id| instant!("done", id),
    |id| {
        scope!(cat: "x".repeat(3).as_str(), format_args!("name {id}"), list = [[1.5, 2.5]], debug = ?Some(id));
    },
    |id| {
        let track = Track::new(format!("inner {}", id % 9)).child_of(&Track::new("outer"));
        begin!(track: &track, flow: Flow::new(), "begun");
        end!(track: &track, id);
    },
    |id| counter!("level", id),
    |_| slice!("past", now()..now()),
    |id| span!("span", id).end(),
    |id| instant!("large", text = "x".repeat(if id == 0 { 200_000 } else { 1 })),
    |_| _ = Box::pin(async {}.traced("task")).as_mut().poll(&mut Context::from_waker(Waker::noop())),
    |id| drop(tracing::info_span!("tracing", id, text = %id).entered()),
    |id| tracing::info!(id, "event {id}"),
];

/// Measures how much of a large stack is used, since asking for a small one may give more.
fn on_small_stack(call: fn(u64)) {
    const STACK: usize = 16 << 10;
    const PATTERN: u8 = 0xA5;
    extern "C" fn run(call: *mut libc::c_void) -> *mut libc::c_void {
        let call: fn(u64) = unsafe { std::mem::transmute(call) };
        (0..5_000).for_each(call);
        std::ptr::null_mut()
    }
    let mut stack = vec![PATTERN; 1 << 20];
    unsafe {
        let (mut attributes, mut thread) = (std::mem::zeroed(), std::mem::zeroed());
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstack(&mut attributes, stack.as_mut_ptr().cast(), stack.len());
        assert_eq!(libc::pthread_create(&mut thread, &attributes, run, call as *mut _), 0);
        libc::pthread_join(thread, std::ptr::null_mut());
    }
    // This includes what glibc keeps at the top: the thread's record and its thread-locals.
    let used = stack.iter().skip_while(|&&byte| byte == PATTERN).count();
    println!("{used}");
    assert!(used <= STACK, "{used} bytes of stack were used");
}

fn main() {
    tracing_subscriber::registry().with(layer().with_lifetimes()).init();
    let recording = Recording::from_env().unwrap();
    CALLS.into_iter().for_each(on_small_stack);
    let beside = Recording::builder().concurrent().profile(Profile::new().cpu_time().allocations());
    let _beside = beside.start(Output::ring(1 << 16)).unwrap();
    CALLS.into_iter().for_each(on_small_stack);
    assert_eq!(recording.finish().unwrap().dropped_events(), 0);
}
