//! Writes outcomes, failed records and the journal, in an order that a kill at any point cannot spoil.

use super::files::Files;
use super::journal::{self, History, Identity, Step};
use super::{Flags, Ticket};
use crate::blocking::Blocking;
use crate::exit::Failure;
use crate::input::{Body, Format, Record, Records};
use crate::{signals, terminal};
use std::collections::{BTreeMap, HashMap};
use std::io::{IsTerminal, Read, Seek, Write};
use std::path::PathBuf;
use wexec::{Outcome, Status};
use wexec_core::registry::Module;
use wexec_core::spec::{Heading, LineOptions, Value, escape_path, json, push_line, push_value};

/// How much is gathered before it is written, if more outcomes are ready.
const BATCH: usize = 256 << 10;

pub(super) struct Results {
    files: Files,
    prints_values: bool,
    /// Whether a record may span lines, which it must not in the file of failed ones.
    is_spread: bool,
    lines: Vec<u8>,
    failed: Vec<u8>,
    failure_lines: Vec<u8>,
    step: Step,
    output_hasher: blake3::Hasher,
    modules: HashMap<PathBuf, blake3::Hash>,
    /// How many records, and failures among them, are from earlier runs.
    pub(super) earlier: (u64, u64),
}

impl Results {
    /// Picks up an earlier run, or clears the files for a new one. It reads `records` past all that have an outcome,
    /// and returns those among them that have none.
    pub(super) fn start(
        mut files: Files,
        flags: &Flags,
        identity: &Identity,
        records: &mut Records,
        input: &str,
    ) -> Result<(Self, Vec<Record>), Failure> {
        let refuse = |why| {
            Failure::usage(format_args!("cannot resume {}: {why}; start again with `--overwrite`", files.output.name))
        };
        let journal = files.journal.as_ref().filter(|_| flags.resume);
        let history = journal
            .map(|journal| History::read(&files, journal, identity, flags.values))
            .transpose()
            .map_err(refuse)?
            .unwrap_or_default();
        let skipped = verify(&history, records, input).map_err(refuse)?;
        for folder in &history.changed_folders {
            terminal::note(format_args!(
                "wexec: warning: the contents of `{}` have changed since this run began, so {} may mix old results with \
                 new ones; to run every record again, use `--overwrite`",
                escape_path(folder.as_ref()),
                files.output.name
            ));
        }

        if let Some(failed) = &files.failed
            && history.journal_len == 0
            && flags.resume
        {
            failed.require_empty()?;
        }
        // A pipe may be fed from the very file that is to be overwritten. If it cannot be replaced, it is emptied.
        if flags.overwrite && !records.is_from_file {
            files
                .failed
                .iter_mut()
                .chain([&mut files.output])
                .filter(|it| it.len > 0)
                .for_each(|it| drop(it.replace()));
        }
        // The output first: it must never be ahead of the journal.
        files.output.truncate(history.last.output_len)?;
        if let Some(failed) = &mut files.failed {
            failed.truncate(history.last.failed_len)?;
        }
        if let Some(journal) = &mut files.journal {
            journal.truncate(history.journal_len)?;
            if history.journal_len == 0 {
                journal.append(&line_of(identity))?;
            }
        }
        let earlier = (history.done.iter().map(|range| range.end - range.start).sum(), history.last.failures);
        let results = Self {
            files,
            prints_values: flags.values,
            is_spread: matches!(records.format, Format::Sequence | Format::Array),
            lines: Vec::new(),
            failed: Vec::new(),
            failure_lines: Vec::new(),
            step: Step { records: Vec::new(), modules: BTreeMap::new(), ..history.last },
            output_hasher: history.output_hasher,
            modules: HashMap::new(),
            earlier,
        };
        Ok((results, skipped))
    }

    pub(super) fn failures(&self) -> u64 {
        self.step.failures
    }

    pub(super) fn is_resumable(&self) -> bool {
        self.files.journal.is_some()
    }

    /// Whether flushing writes to a terminal, where a progress bar may be.
    pub(super) fn is_on_terminal(&self) -> bool {
        self.prints_values || self.files.output.file.is_terminal()
    }

    /// Returns whether it is time to flush.
    pub(super) fn push(
        &mut self,
        Ticket { mut record, id, module }: Ticket,
        outcome: &Outcome<Value>,
        options: LineOptions,
    ) -> Result<bool, Failure> {
        let heading =
            Heading { index: Some(record.index), id: id.as_deref(), line: Some(record.line), worker_id: None };
        match (self.prints_values, outcome.status()) {
            (true, Status::Ok) => push_value(&mut self.lines, outcome),
            (true, _) => push_line(&mut self.failure_lines, outcome, heading, options),
            (false, _) => push_line(&mut self.lines, outcome, heading, options),
        }
        if outcome.status() != Status::Ok {
            self.step.failures += 1;
            self.keep_failed(&mut record.body)?;
        }
        if self.is_resumable() {
            self.step.input = self.step.input.wrapping_add(journal::fingerprint(&record));
            match self.step.records.last_mut().filter(|(_, end)| *end == record.index) {
                Some((_, end)) => *end += 1,
                None => self.step.records.push((record.index, record.index + 1)),
            }
            if let Some((path, digest)) =
                module.as_deref().filter(|(path, digest)| self.modules.get(path) != Some(digest))
            {
                self.modules.insert(path.clone(), *digest);
                self.step.modules.insert(path.clone(), digest.to_string());
            }
        }
        Ok(self.lines.len() + self.failed.len() + self.failure_lines.len() >= BATCH)
    }

    fn keep_failed(&mut self, body: &mut Body) -> Result<(), Failure> {
        let Some(failed) = &mut self.files.failed else { return Ok(()) };
        match body {
            Body::Held(bytes) if self.is_spread => json::push_on_one_line(&mut self.failed, bytes),
            Body::Held(bytes) => self.failed.extend_from_slice(bytes),
            Body::TooLong { spool: Some(spool), .. } => {
                spool.rewind().map_err(Failure::internal)?;
                while spool.take(BATCH as u64).read_to_end(&mut self.failed).map_err(Failure::internal)? > 0 {
                    failed.append(&std::mem::take(&mut self.failed))?;
                }
            }
            Body::TooLong { .. } | Body::Unclosed => return Ok(()),
        }
        self.failed.push(b'\n');
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        let Files { output, failed, journal } = &mut self.files;
        if let Some(journal) = journal.as_mut().filter(|_| !self.step.records.is_empty()) {
            self.step.output_len = output.len + self.lines.len() as u64;
            self.step.output_hash = journal::short(self.output_hasher.update(&self.lines).finalize());
            self.step.failed_len = failed.as_ref().map_or(0, |failed| failed.len + self.failed.len() as u64);
            journal.append(&line_of(&self.step))?;
            self.step.records.clear();
            self.step.modules.clear();
        }
        if let Some(failed) = failed {
            failed.append(&self.failed)?;
        }
        if !self.failure_lines.is_empty() {
            let _ = signals::bounded(|| Blocking(std::io::stderr()).write_all(&self.failure_lines));
        }
        match output.is_own {
            true => output.append(&self.lines),
            false => signals::bounded(|| output.append(&self.lines)),
        }?;
        [&mut self.lines, &mut self.failed, &mut self.failure_lines].into_iter().for_each(Vec::clear);
        Ok(())
    }
}

fn line_of(value: &impl serde::Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    json::push(&mut line, value);
    line.push(b'\n');
    line
}

/// Checks that what the earlier run consumed is as it was.
fn verify(history: &History, records: &mut Records, input: &str) -> Result<Vec<Record>, String> {
    for (path, digest) in &history.last.modules {
        if !Module::read(path, u64::MAX).is_ok_and(|contents| contents.digest.to_string() == *digest) {
            return Err(format!("the module `{}` has changed", escape_path(path)));
        }
    }
    let (mut sum, mut skipped) = (0_u64, Vec::new());
    for _ in 0..history.done.last().map_or(0, |range| range.end) {
        let record = records.next().map_err(|error| format!("cannot read {input}: {error}"))?;
        match record
            .ok_or_else(|| format!("the input has changed: {input} is shorter than what was already consumed"))?
        {
            record if history.done.contains(&record.index) => sum = sum.wrapping_add(journal::fingerprint(&record)),
            record => skipped.push(record),
        }
    }
    if sum == history.last.input {
        Ok(skipped)
    } else {
        Err(format!("the input has changed in the part of {input} that was already consumed"))
    }
}
