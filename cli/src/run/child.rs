//! Runs the program so that signals and its exit status pass through the launcher unchanged.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

use libc::{c_int, sigset_t};

use crate::signals::{change_mask, set_of, take_signal};

const FORWARDED: [c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

/// While it lives, the signals that were meant for the program cannot end the launcher.
pub struct HeldSignals {
    original_mask: sigset_t,
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // What ended the program must not end its report.
        while take_signal(&set_of(FORWARDED), Duration::ZERO) {}
        change_mask(libc::SIG_SETMASK, &self.original_mask);
    }
}

/// Waits for the program, and passes on the signals that it would not get otherwise.
pub fn run(command: &mut Command) -> io::Result<(ExitStatus, HeldSignals)> {
    let awaited = set_of(FORWARDED.into_iter().chain([libc::SIGCHLD]));
    let original_mask = change_mask(libc::SIG_BLOCK, &awaited);
    // SAFETY: the closure makes only calls that are safe between `fork` and `exec`.
    unsafe {
        // If SIGCHLD is ignored, the program's status would be thrown away.
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(libc::SIGCHLD, on_child);
            change_mask(libc::SIG_SETMASK, &original_mask);
            // SIGKILL cannot be passed on.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let held = HeldSignals { original_mask };
    let mut child = command.spawn()?;
    loop {
        if let Some(ending) = child.try_wait()? {
            return Ok((ending, held));
        }
        forward_next_signal(&awaited, child.id() as i32);
    }
}

fn forward_next_signal(awaited: &sigset_t, child: i32) {
    let mut details = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: zeros are valid details, and the child has not been reaped, so its pid is its own.
    unsafe {
        let signal = libc::sigwaitinfo(awaited, details.as_mut_ptr());
        let details = details.assume_init();
        // The terminal signals the whole group, and so does a program that signals its workers.
        let is_from_terminal = details.si_code == libc::SI_KERNEL && signal != libc::SIGHUP;
        if FORWARDED.contains(&signal) && !is_from_terminal && details.si_pid() != child {
            libc::kill(child, signal);
        }
    }
}

/// Dies by the program's signal, so that the caller sees the same wait status.
pub fn end_as_child_did(ending: ExitStatus) -> ExitCode {
    let Some(signal) = ending.signal() else {
        return (ending.code().unwrap_or(1) as u8).into();
    };
    change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
    // SAFETY: plain calls. Our own core dump would replace the program's.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    (128 + signal as u8).into()
}
