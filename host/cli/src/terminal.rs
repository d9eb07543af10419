//! What the user sees besides results: messages, logs and the spinner.

use crate::exit::{Exit, Failure};
use clap::error::{ContextKind, ErrorKind};
use console::style;
use indicatif::ProgressBar;
use std::error::Error;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::mpsc;
use std::time::Duration;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// How many frames of a backtrace are shown.
const FRAMES: usize = 12;

/// A standard stream without its buffer and its lock, which a blocked write would keep.
pub(crate) fn unbuffered(stream: impl AsFd) -> Result<File, Failure> {
    stream.as_fd().try_clone_to_owned().map(File::from).map_err(Failure::internal)
}

pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    unbuffered(io::stdout())?.write_all(bytes.as_ref()).map_err(|error| Failure::writing("stdout", &error))
}

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic if that is closed.
pub(crate) fn note(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Says why the command failed. It does not wait long for a stderr that a guest has filled and nobody reads.
pub(crate) fn complain(label: &str, message: &str, backtrace: Option<&str>) {
    let mut text = format!("wexec: {}: {message}", style(label).for_stderr().red().bold());
    let frames: Vec<_> = backtrace.unwrap_or_default().lines().collect();
    frames.iter().take(FRAMES).for_each(|frame| text += &format!("\n  {frame}"));
    if frames.len() > FRAMES {
        text += "\n    ...";
    }
    let (done, written) = mpsc::channel::<()>();
    let copy = text.clone();
    match std::thread::Builder::new().spawn(move || (note(copy), drop(done))) {
        Ok(_) => drop(written.recv_timeout(Duration::from_millis(500))),
        Err(_) => note(text),
    }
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

pub(crate) fn start_logging(verbosity: u8) {
    let (own, guest) = match verbosity {
        0 => (LevelFilter::WARN, LevelFilter::OFF),
        1 => (LevelFilter::DEBUG, LevelFilter::DEBUG),
        _ => (LevelFilter::TRACE, LevelFilter::TRACE),
    };
    let format = tracing_subscriber::fmt::layer().with_writer(io::stderr).without_time().log_internal_errors(false);
    tracing_subscriber::registry()
        .with(format)
        .with(Targets::new().with_target("wexec", own).with_target("wexec::guest", guest))
        .init();
}

/// Runs `work`, with a spinner on a terminal if it takes a while.
pub(crate) fn with_spinner<T>(message: String, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            if done.recv_timeout(Duration::from_millis(300)) == Err(mpsc::RecvTimeoutError::Timeout) {
                let spinner = ProgressBar::new_spinner().with_message(message);
                spinner.enable_steady_tick(Duration::from_millis(80));
                let _ = done.recv();
                spinner.finish_and_clear();
            }
        });
        work()
    })
}
