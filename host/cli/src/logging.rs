//! Log lines on stderr.

use crate::stderr;
use std::io::{self, Write};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;
use wexec_front::NOTICE;
use wexec_sys::stdio::Blocking;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    /// For people
    Text,
    /// One object on each line, with a timestamp
    Json,
}

/// The lines of a service have timestamps, and tell of lost workers.
pub(crate) fn start(verbosity: u8, format: LogFormat, is_service: bool) {
    let (own, guest) = match verbosity {
        0 => (LevelFilter::WARN, LevelFilter::OFF),
        1 => (LevelFilter::DEBUG, LevelFilter::DEBUG),
        _ => (LevelFilter::TRACE, LevelFilter::TRACE),
    };
    let lost_workers = if is_service { LevelFilter::INFO } else { own };
    let targets =
        [("wexec", own), ("wexec::guest", guest), ("wexec::lost_worker", lost_workers), (NOTICE, LevelFilter::INFO)];
    let logs_messages = is_service || format == LogFormat::Json;
    stderr::set_logs_messages(logs_messages);
    let writer =
        if logs_messages { BoxMakeWriter::new(|| Impatient) } else { BoxMakeWriter::new(|| Blocking(io::stderr())) };
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text if is_service => lines.boxed(),
        LogFormat::Text => lines.without_time().boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_targets(targets)).init();
}

/// Drops lines while nobody reads them, so that a full stderr stops neither a service nor an exit.
struct Impatient;

impl Write for Impatient {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        stderr::write(line.to_vec(), false);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
