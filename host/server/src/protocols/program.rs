//! Puts the outcome of a script into the terms of a native process, which are those of SandboxFusion and Dify.

use wexec_core::{JobError, Outcome, Status};
use wexec_front::registry::is_lasting;
use wexec_front::spec::Value;

/// What a shell shows for a process that was killed, as for its memory.
const KILLED: u8 = 137;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Exited(u8),
    OutOfTime,
    /// It never started, since its request is wrong.
    Invalid,
    /// It never started, since it waited too long for a worker.
    NotStarted,
    /// It is not the program's fault.
    ServerFailed,
}

pub(super) struct Program {
    pub(super) ending: Ending,
    pub(super) stdout: String,
    /// It ends with `error`, where the program could not say that itself.
    pub(super) stderr: String,
    /// Empty if it succeeded.
    pub(super) error: String,
}

impl Program {
    /// Each stream is cut after `most` bytes.
    pub(super) fn of(outcome: &Outcome<Value>, most: usize) -> Self {
        let ending = match (outcome.result(), outcome.status()) {
            (Ok(_), _) => Ending::Exited(0),
            (Err(JobError::Exit { code }), _) => Ending::Exited(*code),
            (Err(JobError::Load(error)), _) if is_lasting(error) => Ending::Exited(1),
            (_, Status::Timeout) if outcome.attempts() == 0 => Ending::NotStarted,
            (_, Status::Timeout | Status::CpuLimit | Status::FuelLimit) => Ending::OutOfTime,
            (_, Status::MemoryLimit | Status::OutputLimit | Status::DiskLimit) => Ending::Exited(KILLED),
            (_, Status::Error | Status::Panic | Status::StackOverflow | Status::Trap) => Ending::Exited(1),
            (_, Status::InvalidInput) => Ending::Invalid,
            _ => Ending::ServerFailed,
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(most)]).into_owned();
        let (mut stderr, error) = (text(outcome.stderr()), outcome.error_message().unwrap_or_default());
        if !matches!(outcome.status(), Status::Ok | Status::Exit) {
            let gap = if stderr.is_empty() || stderr.ends_with('\n') { "" } else { "\n" };
            stderr += &format!("{gap}wexec: {}: {error}\n", outcome.status());
        }
        Self { ending, stdout: text(outcome.stdout()), stderr, error }
    }
}
