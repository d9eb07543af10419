//! `--redo-failed`: writes drafts of a run's files, with new outcomes in the places of the failures, and then puts the
//! drafts in their place.
//!
//! Until then the files are untouched, and the drafts are a run that can itself be resumed. Renaming the draft of the
//! journal to [`READY`] decides the swap: if that file exists, the next run completes it.

use super::files::{Files, Target};
use super::journal::History;
use crate::exit::Failure;
use rangemap::RangeSet;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use wexec_sys::file::{read_exact_at, replace};

const DRAFT: &str = "wexec-redo";
const READY: &str = "wexec-ready";

pub(super) struct Redo {
    /// The files that the drafts will replace. They stay locked.
    old: Files,
    /// How much of the old output stands.
    len: u64,
    /// Where its failures are that have not run again, in their order.
    holes: VecDeque<Range<u64>>,
    /// The records whose lines are kept.
    pub(super) kept: RangeSet<u64>,
    /// As in the old journal, whose sum the new one takes over.
    pub(super) unchecked: Vec<u64>,
}

/// The failures of a run.
#[derive(Default)]
pub(super) struct Failures {
    pub(super) records: RangeSet<u64>,
    holes: VecDeque<Range<u64>>,
}

impl Failures {
    /// `header_len` is set if the output has bare values, among which a failure takes no room.
    pub(super) fn find(output: &Target, history: &History, header_len: Option<u64>) -> Result<Self, String> {
        #[derive(serde::Deserialize)]
        struct Line<'a> {
            index: u64,
            status: &'a str,
        }
        let mut failures = Self::default();
        let mut add = |index: u64, hole| {
            failures.records.insert(index..index.saturating_add(1));
            failures.holes.push_back(hole);
        };
        if let Some(header_len) = header_len {
            for &(index, offset) in &history.last.gaps {
                add(index, offset.max(header_len)..offset.max(header_len));
            }
        } else {
            let unreadable = |error: io::Error| format!("cannot read it: {error}");
            (&output.file).rewind().map_err(unreadable)?;
            let (mut lines, mut start) = (BufReader::new(&output.file).take(history.last.output_len), 0);
            let mut line = Vec::new();
            while lines.read_until(b'\n', &mut line).map_err(unreadable)? > 0 {
                let Line { index, status } = serde_json::from_slice(&line).map_err(|error| unreadable(error.into()))?;
                let end = start + line.len() as u64;
                if status != "ok" {
                    add(index, start..end);
                }
                start = end;
                line.clear();
            }
        }
        match failures.holes.len() as u64 == history.last.failures {
            true => Ok(failures),
            false => Err("an earlier release wrote it, which did not note the failures among values".to_owned()),
        }
    }
}

fn draft_path(target: &Target, suffix: &str) -> PathBuf {
    target.real_path().with_added_extension(suffix)
}

/// Opens the drafts of `old`. A file of failed records that is not a regular one is taken over as it is.
pub(super) fn open_drafts(old: &mut Files) -> Result<Files, Failure> {
    let open = |old: &Target| old.open_twin(&draft_path(old, DRAFT));
    let failed = match old.failed.take_if(|failed| !failed.is_own) {
        Some(stream) => Some(stream),
        None => old.failed.as_ref().map(open).transpose()?,
    };
    Ok(Files { journal: old.journal.as_ref().map(open).transpose()?, output: open(&old.output)?, failed })
}

/// The drafts of an interrupted run are of no use once the files themselves change.
pub(super) fn discard_drafts(files: &Files) {
    for target in files.own() {
        let _ = std::fs::remove_file(draft_path(target, DRAFT));
    }
}

/// The paths at which a run may have drafts.
pub(super) fn draft_paths(files: &Files) -> impl Iterator<Item = PathBuf> {
    files.own().map(|target| draft_path(target, DRAFT))
}

/// Puts the drafts in place, if that has been decided. Returns whether it has.
pub(super) fn complete_swap(files: &Files) -> Result<bool, Failure> {
    let Some(journal) = files.journal.as_ref().filter(|journal| draft_path(journal, READY).exists()) else {
        return Ok(false);
    };
    for target in [&files.output].into_iter().chain(files.failed.iter().filter(|failed| failed.is_own)) {
        let draft = draft_path(target, DRAFT);
        if draft.exists() {
            rename(&draft, &target.real_path(), target)?;
        }
    }
    rename(&draft_path(journal, READY), &journal.real_path(), journal).map(|()| true)
}

fn rename(from: &Path, to: &Path, target: &Target) -> Result<(), Failure> {
    replace(from, to).map_err(|error| Failure::writing(&target.name, &error))
}

impl Redo {
    /// `redone` is how many of the failures have new outcomes in the drafts already.
    pub(super) fn new(old: Files, history: &History, mut failures: Failures, redone: u64) -> Self {
        let mut kept = history.done.clone();
        failures.records.iter().for_each(|records| kept.remove(records.clone()));
        failures.holes.drain(..failures.holes.len().min(redone as usize));
        Self {
            old,
            len: history.last.output_len,
            holes: failures.holes,
            kept,
            unchecked: history.last.unchecked.clone(),
        }
    }

    /// Appends a piece of the old output from `copied` on, unless the next failure or the end has been reached. Returns
    /// whether it did.
    pub(super) fn copy(&self, copied: &mut u64, out: &mut Vec<u8>, most: usize) -> Result<bool, Failure> {
        let end = self.holes.front().map_or(self.len, |hole| hole.start);
        let (start, len) = (out.len(), end.saturating_sub(*copied).min(most as u64));
        out.resize(start + len as usize, 0);
        let Target { file, name, .. } = &self.old.output;
        let read = read_exact_at(file, &mut out[start..], *copied);
        read.map_err(|error| Failure::internal(format_args!("cannot read {name}: {error}")))?;
        *copied += len;
        Ok(len > 0)
    }

    /// Steps over the next failure, which has a new outcome.
    pub(super) fn skip_hole(&mut self, copied: &mut u64) {
        *copied = self.holes.pop_front().map_or(*copied, |hole| hole.end);
    }

    pub(super) fn is_complete(&self) -> bool {
        self.holes.is_empty()
    }

    /// Puts `drafts`, which are whole, in the place of the old files.
    pub(super) fn swap(self, drafts: &Files) -> Result<(), Failure> {
        // Otherwise a power cut could leave empty files where the old ones were.
        for draft in drafts.own() {
            draft.file.sync_data().map_err(|error| Failure::writing(&draft.name, &error))?;
        }
        if let Some(journal) = &self.old.journal {
            rename(&draft_path(journal, DRAFT), &draft_path(journal, READY), journal)?;
        }
        complete_swap(&self.old).map(drop)
    }
}
