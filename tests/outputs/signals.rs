//! Signals that finish a recording, or ask for a dump.

use crate::support::{Imported, Scratch, TestSink, program, run, spawn_until_ready, wait_until};
use crate::{forked, has_text, wait_for};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use trackevent::*;

fn send(child: &Child, signal: i32) {
    // SAFETY: the call takes any numbers, and the child has not been waited for.
    unsafe { libc::kill(child.id() as i32, signal) };
}

fn set_handler(signal: i32, handler: usize) -> usize {
    // SAFETY: each handler here only uses atomics.
    unsafe { libc::signal(signal, handler) }
}

/// The handlers of Tokio and signal-hook call the one that they found.
fn call_handler(found: usize, signal: i32) {
    if found > libc::SIG_IGN {
        // SAFETY: it is the library's, which passes its other arguments only to a handler that takes them.
        unsafe {
            std::mem::transmute::<usize, extern "C" fn(i32, usize, usize)>(found)(signal, 0, 0)
        };
    }
}

#[test]
fn the_recording_finishes_unless_asked_not_to_and_the_program_dies_of_the_signal() {
    let program = program(|_| {
        // A shell has its background jobs ignore some of them.
        set_handler(libc::SIGINT, libc::SIG_DFL);
        set_handler(libc::SIGHUP, libc::SIG_DFL);
        let _recording = Recording::from_env().unwrap();
        scope!("main");
        println!("ready");
        loop {
            drop(std::hint::black_box(vec![0_u8; 5_000]));
        }
    });
    let by_default = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].map(|it| (it, "ring=1M"));
    for (signal, output) in by_default.into_iter().chain([(libc::SIGTERM, "ring=1M,no-signals")]) {
        let scratch = Scratch::new();
        let mut child = spawn_until_ready(
            program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output),
        );
        // As `timeout` does.
        send(&child, signal);
        send(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        let outline = scratch.path.exists().then(|| scratch.import().outline());
        assert_eq!(outline, (output == "ring=1M").then(|| vec!["main...".to_owned()]));
    }
}

#[test]
fn the_programs_own_handler_stays_in_charge() {
    static WAS_CALLED: AtomicBool = AtomicBool::new(false);
    static BEFORE: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handler(signal: i32) {
        call_handler(BEFORE.load(SeqCst), signal);
        WAS_CALLED.store(true, SeqCst);
    }
    let program = program(|when| {
        let set_if = |now: &str| {
            (when.as_os_str() == now).then(|| {
                BEFORE.store(set_handler(libc::SIGTERM, handler as *const () as usize), SeqCst)
            })
        };
        set_if("before");
        let _recording = Recording::from_env().unwrap();
        set_if("after");
        println!("ready");
        wait_until(|| WAS_CALLED.load(SeqCst));
        instant!("clean shutdown");
    });
    for (when, output) in
        [("before", "file"), ("after", "file"), ("before", "ring=1M"), ("after", "ring=1M")]
    {
        let (scratch, mut command) = (Scratch::new(), program.with(when));
        command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output);
        let mut child = spawn_until_ready(&mut command);
        send(&child, libc::SIGTERM);
        assert!(child.wait().unwrap().success());
        assert_eq!(scratch.import().outline(), ["clean shutdown"]);
        assert_eq!(scratch.files().len(), 1);
    }
}

/// As with signal-hook's `Signals` and `emulate_default_handler`.
#[test]
fn a_program_that_handles_the_signal_and_then_dies_of_it_leaves_what_came_before() {
    static WAS_CALLED: AtomicBool = AtomicBool::new(false);
    static BEFORE: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handler(signal: i32) {
        call_handler(BEFORE.load(SeqCst), signal);
        WAS_CALLED.store(true, SeqCst);
    }
    let program = program(|when| {
        let set =
            || BEFORE.store(set_handler(libc::SIGTERM, handler as *const () as usize), SeqCst);
        if when != "after" {
            set();
        }
        let _recording = Recording::from_env().unwrap();
        if when != "before" {
            set();
        }
        instant!("up to the signal");
        // SAFETY: the call takes any number.
        unsafe { libc::raise(libc::SIGTERM) };
        assert!(WAS_CALLED.load(SeqCst));
        set_handler(libc::SIGTERM, libc::SIG_DFL);
        // SAFETY: as above.
        unsafe { libc::raise(libc::SIGTERM) };
    });
    for when in ["before", "after", "both"] {
        for output in ["file", "ring=1M"] {
            let (scratch, mut command) = (Scratch::new(), program.with(when));
            command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output);
            assert_eq!(command.output().unwrap().status.signal(), Some(libc::SIGTERM));
            assert_eq!(scratch.import().outline(), ["up to the signal"], "{when}, {output}");
        }
    }
}

#[test]
fn a_handler_keeps_its_flags_and_is_given_back() {
    extern "C" fn handler(_: i32) {}
    let program = program(|_| {
        let flags = || action_of(libc::SIGTERM).sa_flags & !libc::SA_SIGINFO;
        let mut action = action_of(libc::SIGTERM);
        (action.sa_sigaction, action.sa_flags) = (handler as *const () as usize, libc::SA_NODEFER);
        // SAFETY: the handler does nothing.
        unsafe { libc::sigaction(libc::SIGTERM, &action, std::ptr::null_mut()) };
        let before = flags();
        let recording = Recording::start(Output::ring(1 << 20)).unwrap();
        assert_eq!(flags(), before);
        recording.finish().unwrap();
        assert_eq!((handler_of(libc::SIGTERM), flags()), (action.sa_sigaction, before));
    });
    run(&mut program.with(""));
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_that_the_program_blocks_reaches_its_signalfd() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        // A forked child has no thread but this one, and ours.
        let child = forked(|| {
            instant!("started");
            // SAFETY: any bytes are a set and a signal's record, and each call gets live ones.
            unsafe {
                let (mut set, mut taken) =
                    std::mem::zeroed::<(libc::sigset_t, libc::signalfd_siginfo)>();
                libc::sigaddset(&mut set, libc::SIGTERM);
                libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
                libc::kill(libc::getpid(), libc::SIGTERM);
                libc::read(
                    libc::signalfd(-1, &set, 0),
                    (&raw mut taken).cast(),
                    size_of_val(&taken),
                );
                assert_eq!(taken.ssi_signo, libc::SIGTERM as u32);
            }
            instant!("still recording");
        });
        assert_eq!(wait_for(child), 0);
    });
    let scratch = Scratch::new();
    run(program.with("").env("TRACKEVENT", &scratch.path));
    assert!(has_text(&scratch.files()[0], "still recording"));
}

#[test]
fn an_operator_can_ask_for_a_dump() {
    let program = program(|_| {
        let recording = Recording::from_env().unwrap();
        instant!("before");
        println!("ready");
        wait_until(|| !recording.dumps().is_empty());
    });
    let scratch = Scratch::new();
    let mut command = program.with("");
    let mut child = spawn_until_ready(
        command
            .env("TRACKEVENT", &scratch.path)
            .env("TRACKEVENT_OUTPUT", "ring=1M, trigger-signal=SIGUSR1"),
    );
    send(&child, libc::SIGUSR1);
    assert!(child.wait().unwrap().success());
    assert_eq!(
        Imported::file(&scratch.files()[0]).outline(),
        ["before", &format!("signal {}", libc::SIGUSR1)]
    );
}

fn handler_of(signal: i32) -> usize {
    action_of(signal).sa_sigaction
}

fn action_of(signal: i32) -> libc::sigaction {
    // SAFETY: any bytes are an action, and the pointer is to a live one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

#[test]
fn only_signals_that_would_kill_are_handled_and_only_while_a_recording_runs() {
    let program = program(|_| {
        // As under `nohup`.
        set_handler(libc::SIGHUP, libc::SIG_IGN);
        let handlers = || [libc::SIGTERM, libc::SIGHUP].map(handler_of);
        let before = handlers();
        let start =
            |builder: RecordingBuilder| builder.concurrent().start(Output::ring(1 << 20)).unwrap();
        let _opted_out = start(Recording::builder().without_signals());
        assert_eq!(handlers(), before);
        for _ in 0..2 {
            let (first, second) = (start(Recording::builder()), start(Recording::builder()));
            drop(first);
            assert!(handlers()[0] != libc::SIG_DFL && handlers()[1] == libc::SIG_IGN);
            second.finish().unwrap();
            assert_eq!(handlers(), before);
        }
    });
    run(&mut program.with(""));
}

#[test]
fn a_forked_child_dies_of_the_signal_with_or_without_a_recording() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        for has_event in [false, true] {
            let child = forked(|| {
                if has_event {
                    instant!("in the child");
                }
                // SAFETY: the call takes any number.
                unsafe { libc::raise(libc::SIGTERM) };
            });
            assert_eq!(wait_for(child), libc::SIGTERM);
        }
    });
    let scratch = Scratch::new();
    run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", "ring=1M"));
    assert!(has_text(&scratch.join("test.child.000001.perfetto-trace"), "in the child"));
}

#[test]
fn a_later_signal_cuts_short_an_output_that_would_take_for_ever() {
    struct Crawling(TestSink);
    impl std::io::Write for Crawling {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            std::thread::sleep(std::time::Duration::from_millis(50));
            self.0.write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let program = program(|_| {
        let _recording =
            Recording::start(Output::writer(Crawling(TestSink::trickling(1)))).unwrap();
        instant!("large", text = "x".repeat(100_000));
        println!("ready");
        wait_until(|| false);
    });
    let mut child = spawn_until_ready(&mut program.with(""));
    wait_until(|| {
        send(&child, libc::SIGTERM);
        std::thread::sleep(std::time::Duration::from_millis(100));
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[cfg(target_os = "linux")]
#[test]
fn the_first_process_of_a_container_lives_and_records_on() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        assert_eq!(std::process::id(), 1);
        // SAFETY: the call takes any number.
        unsafe { libc::raise(libc::SIGTERM) };
        instant!("still here");
    });
    let (scratch, inner) = (Scratch::new(), program.with(""));
    let mut unshare = std::process::Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--fork", "--pid"]).arg(inner.get_program());
    unshare.args(inner.get_args()).env("TEST_CHILD_ARGUMENT", "").env("TRACKEVENT", &scratch.path);
    run(&mut unshare);
    assert!(has_text(&scratch.path, "still here"));
}

#[test]
#[ignore = "needs libpython3: run .ci/system"]
fn an_embedded_python_finds_the_signals_as_it_would_without_us() {
    const SCRIPT: &std::ffi::CStr = c"
import signal, time
assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
try:
    signal.raise_signal(signal.SIGINT)
    time.sleep(60)
except KeyboardInterrupt:
    pass";
    let program = program(|library| {
        set_handler(libc::SIGINT, libc::SIG_DFL);
        let library = std::ffi::CString::new(library.to_str().unwrap()).unwrap();
        // SAFETY: the names end in zeros, and these are the types of CPython's functions.
        let (initialize, run_script) = unsafe {
            let python = libc::dlopen(library.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
            assert!(!python.is_null(), "cannot load {library:?}");
            let find = |name: &std::ffi::CStr| libc::dlsym(python, name.as_ptr());
            type RunScript = extern "C" fn(*const libc::c_char) -> i32;
            (
                std::mem::transmute::<*mut libc::c_void, extern "C" fn()>(find(c"Py_Initialize")),
                std::mem::transmute::<*mut libc::c_void, RunScript>(find(c"PyRun_SimpleString")),
            )
        };
        let _recording = Recording::from_env().unwrap();
        initialize();
        assert_eq!(run_script(SCRIPT.as_ptr()), 0);
        instant!("after the interrupt");
        wait_until(|| handler_of(libc::SIGTERM) != libc::SIG_DFL);
        // SAFETY: the call takes any number.
        unsafe { libc::raise(libc::SIGTERM) };
    });
    let ask = "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'), end='')";
    let library = run(std::process::Command::new("/usr/bin/python3").args(["-c", ask])).stdout;
    let (scratch, mut command) =
        (Scratch::new(), program.with(String::from_utf8(library).unwrap()));
    command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", "ring=1M");
    assert_eq!(command.status().unwrap().signal(), Some(libc::SIGTERM));
    assert!(has_text(&scratch.path, "after the interrupt"));
}
