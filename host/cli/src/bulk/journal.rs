//! `FILE.resume`: what `--resume` needs to know of `FILE`. `docs/cli.md` gives the format.
//!
//! A step is written before the lines that it covers, so the journal may be ahead of the output, but never behind.

use super::files::{Files, Target};
use crate::input::{Body, Record};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

const FORMAT: u32 = 1;

/// The first line.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    wexec_resume: u32,
    module: Option<String>,
    /// Only hashes, since config may be secret.
    settings: BTreeMap<String, String>,
    /// A hash of what is in each read-only grant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    folders: BTreeMap<String, u64>,
}

/// Each later line: one write of outcomes. The totals are those after it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Step {
    /// The indices of its records, as half-open ranges.
    pub(super) records: Vec<(u64, u64)>,
    /// The sum of the fingerprints of all records that have an outcome.
    pub(super) input: u64,
    pub(super) output_len: u64,
    pub(super) output_hash: u64,
    pub(super) failed_len: u64,
    pub(super) failures: u64,
    /// The modules of a batch that it used first, or since they changed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) modules: BTreeMap<PathBuf, String>,
}

pub(super) fn short(hash: blake3::Hash) -> u64 {
    hash.as_bytes().first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// Fingerprints are summed, so the order in which records end makes no difference.
pub(super) fn fingerprint(record: &Record) -> u64 {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&record.index.to_le_bytes());
    short(match &record.body {
        Body::Held(bytes) => blake3::keyed_hash(&key, bytes),
        Body::TooLong { digest, .. } => blake3::keyed_hash(&key, digest.as_bytes()),
        Body::Unclosed => blake3::keyed_hash(&key, &[]),
    })
}

impl Identity {
    pub(super) fn new(
        settings: &[(&str, serde_json::Value)],
        module: Option<blake3::Hash>,
        folders: BTreeMap<String, u64>,
    ) -> Self {
        let hashed = settings.iter().map(|(flag, value)| {
            ((*flag).to_owned(), blake3::hash(value.to_string().as_bytes()).to_hex()[..16].to_owned())
        });
        Self {
            wexec_resume: FORMAT,
            module: module.map(|digest| digest.to_string()),
            settings: hashed.collect(),
            folders,
        }
    }

    fn compare(&self, earlier: &Self) -> Result<(), String> {
        // A flag that the earlier release did not have cannot have shaped its lines.
        let changed = earlier.settings.iter().find(|&(flag, value)| self.settings.get(flag) != Some(value));
        if earlier.module.is_some() != self.module.is_some() {
            Err("one of the runs is a `map` and the other a `batch`".to_owned())
        } else if earlier.module != self.module {
            Err("the module has changed".to_owned())
        } else {
            changed.map_or(Ok(()), |(flag, _)| Err(format!("`{flag}` is not as it was")))
        }
    }
}

/// The part of an earlier run that stands.
#[derive(Default)]
pub(super) struct History {
    /// The last step whose lines are all there, with the modules of all steps.
    pub(super) last: Step,
    /// The indices of the records that have an outcome.
    pub(super) done: RangeSet<u64>,
    pub(super) output_hasher: blake3::Hasher,
    pub(super) journal_len: u64,
    /// The read-only grants whose contents are not what they were when the first run began.
    pub(super) changed_folders: Vec<String>,
}

impl History {
    /// The error says why the run cannot be resumed.
    pub(super) fn read(
        files: &Files,
        journal: &Target,
        identity: &Identity,
        prints_values: bool,
    ) -> Result<Self, String> {
        let mut history = Self::default();
        let mut lines = BufReader::new(&journal.file);
        let mut next_line = || {
            let mut line = Vec::new();
            lines.read_until(b'\n', &mut line).map_err(|error| format!("cannot read {}: {error}", journal.name))?;
            Ok::<_, String>(line.ends_with(b"\n").then_some(line))
        };
        let Some(first) = next_line()? else {
            return if files.output.len == 0 {
                Ok(history)
            } else {
                Err(format!("{} is missing or empty", journal.name))
            };
        };
        let damaged = |_| format!("{} is damaged", journal.name);
        if serde_json::from_slice::<serde_json::Value>(&first).map_err(damaged)?["wexec_resume"].as_u64()
            > Some(FORMAT.into())
        {
            return Err("a newer wexec wrote it".to_owned());
        }
        let earlier: Identity = serde_json::from_slice(&first).map_err(damaged)?;
        // If no outcome was written, there is nothing to disagree with.
        if files.output.len == 0 && *identity != earlier {
            return Ok(history);
        }
        identity.compare(&earlier)?;
        history.journal_len = first.len() as u64;
        let changed = earlier.folders.into_iter().filter(|(path, hash)| identity.folders.get(path) != Some(hash));
        history.changed_folders = changed.map(|(path, _)| path).collect();

        let mut output = BufReader::with_capacity(1 << 20, &files.output.file);
        let unreadable = |error: io::Error| format!("cannot read it: {error}");
        while let Some(line) = next_line()? {
            let mut step: Step = serde_json::from_slice(&line).map_err(damaged)?;
            if step.output_len > files.output.len {
                let is_ours = prints_values || files.output.continues_like(history.last.output_len, b"{\"index\":");
                return if is_ours { Ok(history) } else { Err("its lines have been changed".to_owned()) };
            }
            // Only the last write can have been cut short.
            if let Some(failed) = files.failed.as_ref().filter(|it| it.is_own && step.failed_len > it.len) {
                let is_torn = step.output_len == history.last.output_len && next_line()?.is_none();
                return if is_torn { Ok(history) } else { Err(format!("{} has lost records", failed.name)) };
            }
            let mut written = (&mut output).take(step.output_len.saturating_sub(history.last.output_len));
            io::copy(&mut written, &mut history.output_hasher).map_err(unreadable)?;
            if short(history.output_hasher.finalize()) != step.output_hash {
                return Err("its lines have been changed".to_owned());
            }
            history.done.extend(step.records.iter().filter(|(start, end)| start < end).map(|&(start, end)| start..end));
            history.last.modules.append(&mut step.modules);
            history.last = Step { modules: std::mem::take(&mut history.last.modules), ..step };
            history.journal_len += line.len() as u64;
        }
        // Part of a line may be cut off, but whole ones that no step covers are somebody's.
        match output.bytes().map_while(Result::ok).any(|byte| byte == b'\n') {
            true => Err("lines have been added to it".to_owned()),
            false => Ok(history),
        }
    }
}
