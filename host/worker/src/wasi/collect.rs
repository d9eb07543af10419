//! Takes files out of a scratch folder: by their paths, by their folders, or by globs.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use wexec_sys::Folder;
use wexec_wire::message::{Collecting, FILE_COST, Failure, MAX_FOUND_PATHS, MAX_PATH, check_path};
use wexec_wire::text::clip;

#[derive(Default)]
pub(crate) struct Collected {
    pub(crate) files: Vec<(String, u64)>,
    /// Those of the files, one after the other.
    pub(crate) contents: Vec<u8>,
    /// The indices of what gave no file.
    pub(crate) unmatched: Vec<usize>,
}

/// Reads at most `most` bytes. Files that are named come first, and then those that are found, by their paths.
pub(crate) fn collect(
    scratch: &Folder,
    wanted: &[String],
    how: Collecting,
    mut most: u64,
) -> Result<Collected, Failure> {
    let (mut collected, mut patterns, mut named) = (Collected::default(), Vec::new(), HashSet::new());
    for (index, path) in wanted.iter().enumerate() {
        match scratch.open_regular_file(path) {
            Some(file) => {
                named.insert(without_dots(path));
                collected.add(path, file, &mut most)?;
            }
            None if how == Collecting::Exactly => collected.unmatched.push(index),
            None => patterns.push((index, without_dots(path))),
        }
    }
    if patterns.is_empty() {
        return Ok(collected);
    }

    let (mut matcher, mut found, mut paths_len) = (Matcher::new(&patterns)?, BTreeSet::new(), 0);
    let visit = |path: &str| {
        if matcher.is_match(path) && !named.contains(path) {
            paths_len += path.len() + FILE_COST;
            found.insert(path.to_owned());
        }
        if paths_len > MAX_FOUND_PATHS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    scratch
        .regular_files(MAX_PATH, visit)
        .map_err(|error| Failure::Internal(format!("cannot list the scratch folder: {error}")))?;
    if paths_len > MAX_FOUND_PATHS {
        return Err(Failure::InvalidOutput(format!(
            "the paths of the files to collect add up to more than {}",
            wexec_wire::text::size(MAX_FOUND_PATHS as u64)
        )));
    }
    for path in &found {
        // The guest chose this path, so it is output too.
        most = most.checked_sub(path.len() as u64).ok_or(Failure::OutputLimit)?;
        if how == Collecting::Paths {
            collected.files.extend(check_path(path).is_ok().then(|| (path.clone(), 0)));
        } else if let Err(why) = check_path(path) {
            return Err(Failure::InvalidOutput(clip(format!("cannot collect `{path}`: it {why}").as_bytes())));
        } else if let Some(file) = scratch.open_regular_file(path) {
            collected.add(path, file, &mut most)?;
        }
    }
    let unmatched = patterns.iter().filter(|(_, pattern)| !matcher.has_matched[&**pattern]);
    collected.unmatched = unmatched.map(|&(index, _)| index).collect();
    Ok(collected)
}

impl Collected {
    fn add(&mut self, path: &str, file: File, room: &mut u64) -> Result<(), Failure> {
        let cannot = |error| Failure::Internal(format!("cannot collect `{path}`: {error}"));
        if file.metadata().map_err(cannot)?.len() > *room {
            return Err(Failure::OutputLimit);
        }
        let len = file.take(*room).read_to_end(&mut self.contents).map_err(cannot)? as u64;
        *room -= len;
        self.files.push((path.to_owned(), len));
        Ok(())
    }
}

/// Spells a path as a listing does. The scratch folder itself is then empty.
fn without_dots(path: &str) -> String {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

/// A file matches a pattern if it is in a folder of that name, or if a glob matches it or a folder that it is in.
struct Matcher<'a> {
    has_matched: HashMap<&'a str, bool>,
    globs: GlobSet,
    /// The pattern that each of the globs is from.
    sources: Vec<&'a str>,
}

impl<'a> Matcher<'a> {
    fn new(patterns: &'a [(usize, String)]) -> Result<Self, Failure> {
        let has_matched: HashMap<_, _> = patterns.iter().map(|(_, pattern)| (&**pattern, false)).collect();
        let (mut globs, mut sources) = (GlobSetBuilder::new(), Vec::new());
        for &pattern in has_matched.keys().filter(|pattern| pattern.contains(['*', '?', '[', '{'])) {
            // What does not parse as a glob can still be the name of a folder.
            for glob in [pattern, &format!("{pattern}/**")] {
                if let Ok(glob) = GlobBuilder::new(glob).literal_separator(true).build() {
                    globs.add(glob);
                    sources.push(pattern);
                }
            }
        }
        let refuse =
            |error| Failure::InvalidInput(clip(format!("cannot use the globs to collect: {error}").as_bytes()));
        Ok(Self { has_matched, globs: globs.build().map_err(refuse)?, sources })
    }

    fn is_match(&mut self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([""]);
        let mut is_match = false;
        for pattern in folders.chain(self.globs.matches(path).into_iter().map(|index| self.sources[index])) {
            if let Some(has_matched) = self.has_matched.get_mut(pattern) {
                (*has_matched, is_match) = (true, true);
            }
        }
        is_match
    }
}
