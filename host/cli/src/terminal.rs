//! What the user sees besides results: messages and the spinner.

use crate::exit::{Exit, Failure};
use crate::stderr;
use clap::error::{ContextKind, ErrorKind};
use indicatif::ProgressBar;
use std::error::Error;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use wexec_front::NOTICE;
use wexec_sys::FileInfo;
use wexec_sys::stdio::{self, Blocking, Stream};

/// A standard stream without its buffer and its lock, which a blocked write would keep.
pub(crate) fn unbuffered(stream: impl Stream) -> Result<File, Failure> {
    stdio::unbuffered(stream).map_err(Failure::internal)
}

pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    Blocking(unbuffered(io::stdout())?).write_all(bytes.as_ref()).map_err(|error| Failure::writing("stdout", &error))
}

/// Writes a line to stderr.
pub(crate) fn note(line: impl std::fmt::Display) {
    if stderr::logs_messages() {
        return tracing::info!(target: NOTICE, "{}", line.to_string().trim_start_matches("wexec: "));
    }
    let identity = |file: Result<File, _>| FileInfo::of(&file.ok()?).ok().map(|it| it.id);
    // Whoever reads the results has to read this too, however slowly.
    let is_stdout = identity(unbuffered(io::stderr())) == identity(unbuffered(io::stdout()));
    stderr::write(format!("{line}\n").into_bytes(), is_stdout);
}

pub(crate) fn warn(message: impl std::fmt::Display) {
    if stderr::logs_messages() {
        return tracing::warn!(target: NOTICE, "{message}");
    }
    note(format_args!("wexec: warning: {message}"));
}

/// Reports a bad value in one line, and leaves help and all else to clap.
pub(crate) fn report_usage(error: &clap::Error) -> Exit {
    match (error.kind(), error.get(ContextKind::InvalidArg), error.get(ContextKind::InvalidValue), error.source()) {
        (ErrorKind::ValueValidation, Some(flag), Some(value), Some(why)) => {
            Failure::usage(format_args!("invalid value `{value}` for `{flag}`: {why}")).report()
        }
        (ErrorKind::UnknownArgument, Some(word), ..)
            if !word.to_string().starts_with('-') && std::env::args_os().nth(1).is_some_and(|it| it == "run") =>
        {
            let advice = "give a function's input with `-i`, and a command's arguments after `--`";
            Failure::usage(format_args!("unexpected argument `{word}`; {advice}")).report()
        }
        _ => {
            let _ = error.print();
            Exit(error.exit_code() as u8)
        }
    }
}

/// Runs `work`, with a spinner on a terminal if it takes a while.
pub(crate) fn with_spinner<T>(message: String, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        // Without a thread there is no spinner.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            if done.recv_timeout(Duration::from_millis(300)) == Err(RecvTimeoutError::Timeout) {
                let spinner = ProgressBar::new_spinner().with_message(message);
                while done.recv_timeout(Duration::from_millis(80)) == Err(RecvTimeoutError::Timeout) {
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        });
        work()
    })
}
