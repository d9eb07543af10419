//! `FILE.resume`: what `--resume` needs to know of `FILE`. `docs/records.md` gives the format.
//!
//! A step is written before the lines that it covers, so the journal may be ahead of the output, but never behind.

use super::files::{Files, Target};
use crate::input::{Body, Format, Record};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

const FORMAT: u32 = 1;
/// What may have been mended before failures run again, besides the module.
const MENDABLE: [&str; 11] = [
    "--function",
    "-- ARGS",
    "--config",
    "--env",
    "--dir",
    "--dir-rw",
    "--scratch",
    "--host-fn",
    "--types",
    "--encoding",
    "--failed",
];

/// The first line.
#[derive(Serialize, Deserialize)]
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
    /// With `--values`, the index of each of its failures, and where in the output the lines of that would be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) gaps: Vec<(u64, u64)>,
    /// Its failed records that are left out of `input`, since another flag may be what mends them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) unchecked: Vec<u64>,
    /// The header of a table, in the step that writes it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) columns: Vec<String>,
    /// In a draft, how much of the old output has been dealt with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) copied: Option<u64>,
}

impl Step {
    /// Leaves only its totals.
    pub(super) fn clear(&mut self) {
        self.records.clear();
        self.modules.clear();
        self.gaps.clear();
        self.unchecked.clear();
        self.columns.clear();
    }
}

/// What a journal is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Resume,
    Redo,
}

pub(super) fn short(hash: blake3::Hash) -> u64 {
    hash.as_bytes().first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// Fingerprints are summed, so the order in which records end makes no difference.
pub(super) fn fingerprint(record: &Record) -> u64 {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&record.index.to_le_bytes());
    let (origin, mut hasher) = (&record.place.origin, blake3::Hasher::new_keyed(&key));
    hasher.update(&origin.header);
    if let Some(path) = origin.file.as_ref().filter(|_| origin.format == Format::File) {
        hasher.update(path.as_bytes());
    }
    match &record.body {
        Body::Held(bytes) | Body::Row { text: bytes, .. } => hasher.update(bytes),
        Body::TooLong { digest, .. } => hasher.update(digest.as_bytes()),
        Body::Missing(_) => &hasher,
    };
    short(hasher.finalize())
}

fn hash_setting(value: &serde_json::Value) -> String {
    blake3::hash(value.to_string().as_bytes()).to_hex()[..16].to_owned()
}

impl Identity {
    pub(super) fn new(
        settings: &[(&str, serde_json::Value)],
        module: Option<blake3::Hash>,
        folders: BTreeMap<String, u64>,
    ) -> Self {
        let hashed = settings.iter().map(|(flag, value)| ((*flag).to_owned(), hash_setting(value)));
        Self {
            wexec_resume: FORMAT,
            module: module.map(|digest| digest.to_string()),
            settings: hashed.collect(),
            folders,
        }
    }

    /// A flag that one of the releases does not have counts as `null`.
    fn differs(&self, earlier: &Self, flag: &str) -> bool {
        let [now, then] = [self, earlier].map(|it| it.settings.get(flag).cloned());
        let unset = || hash_setting(&serde_json::Value::Null);
        now.unwrap_or_else(unset) != then.unwrap_or_else(unset)
    }

    fn compare(&self, earlier: &Self, purpose: Purpose) -> Result<(), String> {
        let flags = earlier.settings.keys().chain(self.settings.keys());
        let mut fixed = flags.filter(|flag| purpose == Purpose::Resume || !MENDABLE.contains(&flag.as_str()));
        if earlier.module.is_some() != self.module.is_some() {
            Err("one of the runs is a `map` and the other a `batch`".to_owned())
        } else if earlier.module != self.module && purpose == Purpose::Resume {
            Err("the module has changed (`--redo-failed` allows that)".to_owned())
        } else {
            fixed
                .find(|flag| self.differs(earlier, flag))
                .map_or(Ok(()), |flag| Err(format!("`{flag}` is not as it was")))
        }
    }
}

/// The part of an earlier run that stands.
#[derive(Default)]
pub(super) struct History {
    /// The last step whose lines are all there, with the lists of all steps.
    pub(super) last: Step,
    /// The indices of the records that have an outcome.
    pub(super) done: RangeSet<u64>,
    pub(super) output_hasher: blake3::Hasher,
    pub(super) journal_len: u64,
    /// The read-only grants whose contents are not what they were when the first run began.
    pub(super) changed_folders: Vec<String>,
    /// Whether the file of `--failed` is the one that the run wrote.
    pub(super) owns_failed: bool,
}

impl History {
    /// The error says why the run cannot be resumed. `has_any_lines` says that a write need not start with an outcome.
    pub(super) fn read(
        files: &Files,
        journal: &Target,
        identity: &Identity,
        purpose: Purpose,
        has_any_lines: bool,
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
        let compared = identity.compare(&earlier, purpose);
        let has_other_folders = purpose == Purpose::Resume && identity.folders != earlier.folders;
        if files.output.len == 0 && (compared.is_err() || has_other_folders) {
            return Ok(history);
        }
        compared?;
        history.owns_failed = !identity.differs(&earlier, "--failed");
        history.journal_len = first.len() as u64;
        let changed = earlier.folders.into_iter().filter(|(path, hash)| identity.folders.get(path) != Some(hash));
        history.changed_folders = changed.map(|(path, _)| path).collect();

        let mut output = BufReader::with_capacity(1 << 20, &files.output.file);
        let unreadable = |error: io::Error| format!("cannot read it: {error}");
        while let Some(line) = next_line()? {
            let mut step: Step = serde_json::from_slice(&line).map_err(damaged)?;
            if step.output_len > files.output.len {
                let is_ours = has_any_lines || files.output.continues_like(history.last.output_len, b"{\"index\":");
                return if is_ours { Ok(history) } else { Err("its lines have been changed".to_owned()) };
            }
            // Only the last write can have been cut short.
            if let Some(failed) =
                files.failed.as_ref().filter(|it| purpose == Purpose::Resume && it.is_own && step.failed_len > it.len)
            {
                let is_torn = step.output_len == history.last.output_len && next_line()?.is_none();
                return if is_torn { Ok(history) } else { Err(format!("{} has lost records", failed.name)) };
            }
            let mut written = (&mut output).take(step.output_len.saturating_sub(history.last.output_len));
            io::copy(&mut written, &mut history.output_hasher).map_err(unreadable)?;
            if short(history.output_hasher.finalize()) != step.output_hash {
                return Err("its lines have been changed".to_owned());
            }
            history.done.extend(step.records.iter().filter(|(start, end)| start < end).map(|&(start, end)| start..end));
            let Step { mut modules, mut gaps, mut unchecked, mut columns, .. } = std::mem::take(&mut history.last);
            modules.append(&mut step.modules);
            gaps.append(&mut step.gaps);
            unchecked.append(&mut step.unchecked);
            if !step.columns.is_empty() {
                columns = step.columns;
            }
            history.last = Step { modules, gaps, unchecked, columns, ..step };
            history.journal_len += line.len() as u64;
        }
        // Part of a line may be cut off, but whole ones that no step covers are somebody's.
        match output.bytes().map_while(Result::ok).any(|byte| byte == b'\n') {
            true => Err("lines have been added to it".to_owned()),
            false => Ok(history),
        }
    }
}

pub(super) fn line_of(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    wexec_front::spec::json::push(&mut line, value);
    line.push(b'\n');
    line
}

/// How many indices there are in `records`.
pub(super) fn count(records: &RangeSet<u64>) -> u64 {
    records.iter().map(|range| range.end - range.start).sum()
}
