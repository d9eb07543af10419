//! Writes outcomes, failed records and the journal, in an order that a kill at any point cannot spoil.

use super::failed::Failed;
use super::files::{BATCH, Files};
use super::flags::Flags;
use super::guest_messages::may_refuse_a_string;
use super::journal::{self, Step};
use super::redo::Redo;
use super::start::Start;
use super::ticket::Ticket;
use super::values::Values;
use crate::exit::Failure;
use crate::input::{Format, Record};
use crate::signals;
use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use wexec::{JobError, Outcome, Status};
use wexec_front::spec::{self, Heading, LineOptions, Value, push_line};
use wexec_sys::stdio::Blocking;

pub(super) struct Results {
    files: Files,
    options: LineOptions,
    /// Set with `--values`.
    values: Option<Values>,
    lines: Vec<u8>,
    failed: Failed,
    failure_lines: Vec<u8>,
    step: Step,
    output_hasher: blake3::Hasher,
    modules: HashMap<PathBuf, blake3::Hash>,
    /// Set for as long as `files` are drafts.
    redo: Option<Redo>,
    /// How many records, and failures among them, are from earlier runs.
    pub(super) earlier: (u64, u64),
}

impl Results {
    /// `is_command` says that every job is one, and so has no result to give a shape.
    pub(super) fn new(Start { files, history, redo }: Start, flags: &Flags, failed: Failed, is_command: bool) -> Self {
        let kept = redo.as_ref().map_or(0, |redo| journal::count(&redo.kept));
        let (earlier, mut step) = ((journal::count(&history.done) + kept, history.last.failures), history.last);
        let layout = flags.layout().filter(|_| !is_command);
        let mut values = flags.values.then(|| Values::new(flags.flatten, layout, step.columns.clone()));
        step.clear();
        let mut lines = Vec::new();
        if let Some(values) = &mut values {
            values.choose_columns(&mut lines, &flags.columns);
        }
        if !lines.is_empty() {
            step.columns.clone_from(&flags.columns);
        }
        Self {
            files,
            options: LineOptions { usage: flags.usage, attempts: flags.retries > 0 },
            values,
            lines,
            failed,
            failure_lines: Vec::new(),
            step,
            output_hasher: history.output_hasher,
            modules: HashMap::new(),
            redo,
            earlier,
        }
    }

    pub(super) fn failures(&self) -> u64 {
        self.step.failures
    }

    /// Those of `--columns` that no result of this run has had.
    pub(super) fn missing_columns(&self) -> impl Iterator<Item = &String> {
        self.values.iter().flat_map(Values::missing_columns)
    }

    pub(super) fn is_resumable(&self) -> bool {
        self.files.journal.is_some()
    }

    /// Whether failures are still running again, so that the files have not changed yet.
    pub(super) fn is_redoing(&self) -> bool {
        self.redo.is_some()
    }

    /// Whether flushing writes to a terminal, where a progress bar may be.
    pub(super) fn is_on_terminal(&self) -> bool {
        self.values.is_some() || self.files.output.file.is_terminal()
    }

    pub(super) fn is_due(&self) -> bool {
        self.lines.len() + self.failed.bytes.len() + self.failure_lines.len() >= BATCH
    }

    /// Returns the outcome as it was written: a result that does not fit its table is a failure.
    pub(super) fn push(&mut self, ticket: &mut Ticket, mut outcome: Outcome<Value>) -> Result<Outcome<Value>, Failure> {
        let (record, offset) = (&mut ticket.record, self.files.output.len + self.lines.len() as u64);
        if let Some(values) = self.values.as_mut().filter(|_| outcome.status() == Status::Ok) {
            let had_header = !values.columns().is_empty();
            match values.push(&mut self.lines, &outcome) {
                Ok(()) if !had_header => self.step.columns = values.columns().to_vec(),
                Ok(()) => {}
                Err(why) => outcome = spec::fail(outcome, JobError::InvalidOutput(why)),
            }
        }
        let has_failed = outcome.status() != Status::Ok;
        if has_failed {
            outcome = suggest_types(outcome, record);
            self.step.failures += 1;
            if let Some(file) = &mut self.files.failed {
                self.failed.push(record, file)?;
            }
        }
        let origin = &record.place.origin;
        let heading = Heading {
            index: Some(record.index),
            id: ticket.id.as_deref(),
            file: origin.file.as_deref(),
            line: (origin.format != Format::File).then_some(record.place.line),
            worker_id: None,
        };
        match self.values {
            None => push_line(&mut self.lines, &outcome, heading, self.options),
            Some(_) if has_failed => push_line(&mut self.failure_lines, &outcome, heading, self.options),
            Some(_) => {}
        }
        if self.is_resumable() {
            self.note(ticket, has_failed, offset);
        }
        if let Some((redo, copied)) = self.redo.as_mut().zip(self.step.copied.as_mut()) {
            redo.skip_hole(copied);
            self.copy_kept_lines()?;
        }
        Ok(outcome)
    }

    /// Adds a record to the next step of the journal. `offset` is where its lines start.
    fn note(&mut self, Ticket { record, module, .. }: &Ticket, has_failed: bool, offset: u64) {
        let step = &mut self.step;
        // One that runs again is in the sum already.
        match self.redo {
            Some(_) => {}
            None if has_failed && record.depends_on_flags() => step.unchecked.push(record.index),
            None => step.input = step.input.wrapping_add(journal::fingerprint(record)),
        }
        match step.records.last_mut().filter(|(_, end)| *end == record.index) {
            Some((_, end)) => *end += 1,
            None => step.records.push((record.index, record.index + 1)),
        }
        if has_failed && self.values.is_some() {
            step.gaps.push((record.index, offset));
        }
        if let Some((path, digest)) = module.as_deref().filter(|(path, digest)| self.modules.get(path) != Some(digest))
        {
            self.modules.insert(path.clone(), *digest);
            step.modules.insert(path.clone(), digest.to_string());
        }
    }

    /// While failures run again, copies the old output up to the next of them. After the last, it swaps the files.
    pub(super) fn copy_kept_lines(&mut self) -> Result<(), Failure> {
        while let Some((redo, copied)) = self.redo.as_ref().zip(self.step.copied.as_mut())
            && redo.copy(copied, &mut self.lines, BATCH)?
        {
            if self.is_due() {
                self.flush()?;
            }
        }
        let Some(redo) = self.redo.take_if(|redo| redo.is_complete()) else { return Ok(()) };
        self.step.records.extend(redo.kept.iter().map(|records| (records.start, records.end)));
        self.step.columns = self.values.as_ref().map(|values| values.columns().to_vec()).unwrap_or_default();
        self.step.unchecked.clone_from(&redo.unchecked);
        self.step.copied = None;
        self.flush()?;
        redo.swap(&self.files)
    }

    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        let Files { output, failed, journal } = &mut self.files;
        if let Some(journal) = journal.as_mut().filter(|_| !self.step.records.is_empty() || !self.lines.is_empty()) {
            self.step.output_len = output.len + self.lines.len() as u64;
            self.step.output_hash = journal::short(self.output_hasher.update(&self.lines).finalize());
            self.step.failed_len = failed.as_ref().map_or(0, |failed| failed.len + self.failed.bytes.len() as u64);
            journal.append(&journal::line_of(&self.step))?;
            self.step.clear();
        }
        if let Some(failed) = failed {
            failed.append(&self.failed.bytes)?;
        }
        if !self.failure_lines.is_empty() {
            let _ = signals::bounded(|| Blocking(std::io::stderr()).write_all(&self.failure_lines));
        }
        match output.is_own {
            true => output.append(&self.lines),
            false => signals::bounded(|| output.append(&self.lines)),
        }?;
        [&mut self.lines, &mut self.failed.bytes, &mut self.failure_lines].into_iter().for_each(Vec::clear);
        Ok(())
    }
}

/// Says what to do about a cell that a function has refused for being a string.
fn suggest_types(outcome: Outcome<Value>, record: &Record) -> Outcome<Value> {
    let is_row = record.place.origin.format == Format::Table && outcome.attempts() > 0;
    if !(is_row && outcome.error_message().is_some_and(|message| may_refuse_a_string(outcome.status(), &message))) {
        return outcome;
    }
    spec::advise(
        outcome,
        "the cells of a table are strings, unless `--types COLUMN=number` or `COLUMN=bool` converts them",
    )
}
