//! Exit codes, and the failures that end a subcommand.

use crate::{signals, stderr};
use std::fmt::Display;
use std::io;
use std::process::{ExitCode, Termination};
use wexec::{JobError, LoadError, PoolError, Status};
use wexec_front::serving;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exit(pub(crate) u8);

impl Exit {
    pub(crate) const OK: Self = Self(0);
    pub(crate) const FAILED: Self = Self(1);
    pub(crate) const USAGE: Self = Self(2);
    pub(crate) const TOO_MANY_FAILURES: Self = Self(3);
    pub(crate) const INTERNAL: Self = Self(125);
    pub(crate) const NOT_FOUND: Self = Self(127);
    /// As if `SIGPIPE` had ended the process.
    pub(crate) const BROKEN_PIPE: Self = Self(141);

    pub(crate) fn cancelled() -> Self {
        Self(signals::exit_code())
    }

    pub(crate) fn of(error: &JobError) -> Self {
        match error {
            JobError::Exit { code } => return Self((*code).max(1)),
            JobError::Load(LoadError::NotFound { .. } | LoadError::NoSuchFunction { .. }) => return Self::NOT_FOUND,
            JobError::Team { error, .. } => return Self::of(error),
            _ => {}
        }
        match error.status() {
            Status::Error | Status::InvalidInput | Status::InvalidOutput => Self::FAILED,
            Status::Panic | Status::Trap | Status::StackOverflow => Self(134),
            Status::Timeout | Status::CpuLimit | Status::FuelLimit => Self(124),
            Status::MemoryLimit | Status::OutputLimit | Status::DiskLimit | Status::Crashed | Status::StateLost => {
                Self(137)
            }
            Status::Cancelled => Self::cancelled(),
            Status::LoadError => Self(126),
            _ => Self::INTERNAL,
        }
    }
}

impl Termination for Exit {
    fn report(self) -> ExitCode {
        self.0.into()
    }
}

/// Why a subcommand cannot go on.
#[derive(Debug)]
pub(crate) enum Failure {
    Job(JobError),
    Other(Exit, String),
    /// Whoever reads stdout has had enough.
    BrokenPipe,
}

impl Failure {
    pub(crate) fn usage(message: impl Display) -> Self {
        Self::Other(Exit::USAGE, message.to_string())
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::Other(Exit::INTERNAL, message.to_string())
    }

    pub(crate) fn of_serving(error: serving::Error) -> Self {
        match error {
            serving::Error::Usage(message) => Self::Other(Exit::USAGE, message),
            serving::Error::Failed(message) => Self::Other(Exit::INTERNAL, message),
        }
    }

    pub(crate) fn no_thread(error: io::Error) -> Self {
        Self::internal(format_args!("cannot start a thread: {error}; see `ulimit -u`"))
    }

    pub(crate) fn writing(what: impl Display, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::BrokenPipe,
            _ => Self::internal(format_args!("cannot write to {what}: {error}")),
        }
    }

    pub(crate) fn report(&self) -> Exit {
        match self {
            Self::Job(error) => {
                stderr::complain(error.status().as_str(), &error.to_string(), error.backtrace());
                Exit::of(error)
            }
            Self::Other(exit, message) => {
                stderr::complain("error", message, None);
                *exit
            }
            Self::BrokenPipe => Exit::BROKEN_PIPE,
        }
    }
}

impl<E: Into<JobError>> From<E> for Failure {
    fn from(error: E) -> Self {
        match error.into() {
            JobError::Pool(error @ PoolError::InvalidSetting(_)) => Self::usage(error),
            JobError::Load(error @ LoadError::Grant { .. }) => Self::usage(error),
            error => Self::Job(error),
        }
    }
}
