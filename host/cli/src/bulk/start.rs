//! Where a run starts: with empty files, after what an earlier run has done, or with that one's failures.

use super::files::{self, Files};
use super::flags::Flags;
use super::journal::{self, History, Identity, Purpose};
use super::redo::{self, Failures, Redo};
use super::values::Values;
use crate::exit::Failure;
use crate::input::{Record, Records};
use crate::terminal;
use rangemap::RangeSet;
use std::collections::HashSet;
use std::path::Path;
use wexec_front::registry::Module;
use wexec_front::spec::escape_path;
use wexec_sys::FileInfo;

/// The records that are to run, or the reason why no more can be read.
pub(super) type Pending = Box<dyn Iterator<Item = Result<Record, String>> + Send>;

pub(super) struct Start {
    /// They hold what `history` says, and no more.
    pub(super) files: Files,
    pub(super) history: History,
    pub(super) redo: Option<Redo>,
}

/// Changes no file until all is known to be in order. `is_from_pipe` says that some input is not a regular file.
pub(super) fn prepare(
    mut files: Files,
    flags: &Flags,
    identity: &Identity,
    mut records: Records,
    is_from_pipe: bool,
) -> Result<(Start, Pending), Failure> {
    let (name, purpose) = (files.output.name.clone(), if flags.redo_failed { Purpose::Redo } else { Purpose::Resume });
    let refuse = |why: String| {
        let what = if flags.redo_failed { "redo the failures in" } else { "resume" };
        Failure::usage(format_args!("cannot {what} {name}: {why}; start again with `--overwrite`"))
    };
    let mut history = match files.journal.as_ref().filter(|_| flags.continues()) {
        Some(journal) => History::read(&files, journal, identity, purpose, flags.values).map_err(refuse)?,
        None => History::default(),
    };
    let is_redo = flags.redo_failed && history.journal_len > 0;
    let mut failures = Failures::default();
    if is_redo {
        let values = Values::new(false, flags.layout(), history.last.columns.clone());
        failures =
            Failures::find(&files.output, &history, flags.values.then(|| values.header_len())).map_err(refuse)?;
    } else {
        require_same_modules(&history).map_err(refuse)?;
    }
    // Failed records are read a second time where they can be, since there may be any number of them.
    let again = records.again().filter(|_| is_redo);
    let to_hold = if again.is_some() { &RangeSet::new() } else { &failures.records };
    let (held, skipped) = verify(&history, &mut records, to_hold).map_err(refuse)?;
    for folder in history.changed_folders.iter().filter(|_| !is_redo) {
        terminal::warn(format_args!(
            "the contents of `{}` have changed since this run began, so {name} may mix old results with new ones; to run \
             every record again, use `--overwrite`",
            escape_path(folder.as_ref())
        ));
    }
    if let Some(failed) = files.failed.as_ref().filter(|_| flags.continues() && !history.owns_failed) {
        failed.require_empty()?;
    }

    let mut pending: Pending = Box::new(skipped.into_iter().map(Ok).chain(all(records)));
    let mut redo = None;
    if is_redo {
        let drafts = redo::open_drafts(&mut files)?;
        let resumed = resume_drafts(&drafts, identity, &history);
        let (redone, wanted) = (journal::count(&resumed.done), failures.records.clone());
        let failed: Pending = match again {
            Some(records) => Box::new(only(records, wanted)),
            None => Box::new(held.into_iter().map(Ok)),
        };
        pending = Box::new(failed.skip(redone as usize).chain(pending));
        redo = Some(Redo::new(std::mem::replace(&mut files, drafts), &history, failures, redone));
        history = resumed;
    } else {
        redo::discard_drafts(&files);
    }
    // A pipe may be fed from the very file that is to be overwritten. If it cannot be replaced, it is emptied.
    if flags.overwrite && is_from_pipe {
        for target in files.failed.iter_mut().chain([&mut files.output]).filter(|it| it.len > 0) {
            let _ = target.replace();
        }
    }
    cut_to(&mut files, &history, identity)?;
    Ok((Start { files, history, redo }, pending))
}

fn all(mut records: Records) -> impl Iterator<Item = Result<Record, String>> {
    std::iter::from_fn(move || records.next().transpose())
}

fn only(records: Records, wanted: RangeSet<u64>) -> impl Iterator<Item = Result<Record, String>> {
    let count = journal::count(&wanted) as usize;
    let wanted = all(records).filter(move |record| record.as_ref().map_or(true, |it| wanted.contains(&it.index)));
    // The next that is wanted may be far off.
    wanted.take(count).map(|record| Ok(Record { is_followed: false, ..record? }))
}

/// What stands of the drafts that an interrupted run has left. They are of no use if anything has changed since.
fn resume_drafts(drafts: &Files, identity: &Identity, old: &History) -> History {
    let read = |journal| History::read(drafts, journal, identity, Purpose::Resume, true).ok();
    let resumed = drafts.journal.as_ref().and_then(read);
    // One without `copied` is whole, and only lacked its swap.
    let is_usable = |it: &History| it.last.copied.is_some() && require_same_modules(it).is_ok();
    let mut history = resumed.filter(is_usable).unwrap_or_default();
    history.last.input = old.last.input;
    history.last.copied.get_or_insert(0);
    if history.last.columns.is_empty() {
        history.last.columns.clone_from(&old.last.columns);
    }
    history
}

fn cut_to(files: &mut Files, history: &History, identity: &Identity) -> Result<(), Failure> {
    // The output first: it must never be ahead of the journal.
    files.output.truncate(history.last.output_len)?;
    if let Some(failed) = &mut files.failed {
        failed.truncate(history.last.failed_len)?;
    }
    let Some(journal) = &mut files.journal else { return Ok(()) };
    journal.truncate(history.journal_len)?;
    if history.journal_len == 0 { journal.append(&journal::line_of(identity)) } else { Ok(()) }
}

fn require_same_modules(history: &History) -> Result<(), String> {
    let is_same =
        |path: &Path, digest: &str| Module::read(path, u64::MAX).is_ok_and(|it| it.digest.to_string() == digest);
    match history.last.modules.iter().find(|(path, digest)| !is_same(path, digest)) {
        Some((path, _)) => Err(format!("the module `{}` has changed (`--redo-failed` allows that)", escape_path(path))),
        None => Ok(()),
    }
}

/// Reads past all records that have an outcome, and checks that they are as they were. Returns those that are
/// `to_hold`, and those among them that have no outcome.
fn verify(
    history: &History,
    records: &mut Records,
    to_hold: &RangeSet<u64>,
) -> Result<(Vec<Record>, Vec<Record>), String> {
    let (mut sum, mut held, mut skipped) = (0_u64, Vec::new(), Vec::new());
    let unchecked: HashSet<_> = history.last.unchecked.iter().collect();
    for _ in 0..history.done.last().map_or(0, |range| range.end) {
        let record = records.next()?.ok_or("the input has changed: it is shorter than what was already consumed")?;
        if !history.done.contains(&record.index) {
            skipped.push(Record { is_followed: false, ..record });
            continue;
        }
        if !unchecked.contains(&record.index) {
            sum = sum.wrapping_add(journal::fingerprint(&record));
        }
        if to_hold.contains(&record.index) {
            held.push(Record { is_followed: false, ..record });
        }
    }
    if sum == history.last.input {
        Ok((held, skipped))
    } else {
        Err("the input has changed in the part that was already consumed".to_owned())
    }
}

/// Opens the files of a run, after completing a swap that an earlier `--redo-failed` had decided on.
pub(super) fn open_files(flags: &Flags, inputs: &[FileInfo], module: Option<&Path>) -> Result<Files, Failure> {
    let files = files::open(flags, inputs, module)?;
    if !redo::complete_swap(&files)? {
        return Ok(files);
    }
    drop(files);
    files::open(flags, inputs, module)
}
