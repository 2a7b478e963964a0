//! Runs a program, and outlives the signals that end it.

use anyhow::{Context, Result};
use std::process::{Child, Command};

fn spawn(program: &mut Command) -> Result<Child> {
    program.spawn().with_context(|| format!("cannot run {:?}", program.get_program()))
}

/// `finish` gets the exit status as a shell would give it. No signal interrupts it.
#[cfg(unix)]
pub fn run_then<T>(program: &mut Command, finish: impl FnOnce(u8) -> T) -> Result<T> {
    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};
    use std::os::unix::process::ExitStatusExt;

    let mut signals = SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = spawn(program)?;
    // Only now, so that under `nohup` the program still inherits that this one is ignored.
    signals.add_signal(SIGHUP)?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        for caught in signals.wait().filter(|it| it.si_signo != SIGCHLD) {
            // A terminal signals the program too, and a second Ctrl-C often means "stop at once".
            let is_from_terminal =
                matches!(caught.si_signo, SIGINT | SIGQUIT) && !is_from_process(&caught);
            if let (false, Some(signal)) =
                (is_from_terminal, Signal::from_named_raw(caught.si_signo))
            {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    };
    let finished = finish(status.code().or(status.signal().map(|it| 128 + it)).unwrap_or(1) as u8);

    // The handlers cannot be removed, so from here on a thread does what the signals did before.
    signals.pending().for_each(drop);
    std::thread::spawn(move || {
        signals
            .forever()
            .for_each(|it| _ = signal_hook::low_level::emulate_default_handler(it.si_signo))
    });
    Ok(finished)
}

#[cfg(unix)]
fn is_from_process(signal: &libc::siginfo_t) -> bool {
    // Linux numbers the kernel's reasons from 1 up. Other systems put those of processes above them.
    match cfg!(any(target_os = "linux", target_os = "android")) {
        true => signal.si_code <= 0,
        false => signal.si_code > 0x10000,
    }
}

#[cfg(not(unix))]
pub fn run_then<T>(program: &mut Command, finish: impl FnOnce(u8) -> T) -> Result<T> {
    let code = spawn(program)?.wait()?.code();
    Ok(finish(code.and_then(|code| code.try_into().ok()).unwrap_or(1)))
}
