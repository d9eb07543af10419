//! Runs small programs both here and in the native interpreter, and compares stdout and the exit code.
//!
//! A file of cases starts with a sentence. Each case starts with a line `#### what it shows: EXIT CODE`. In a case, a line
//! `--- path` starts another file. The first file is the program.

use crate::fixture::*;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;
use wexec::PluginBuilder;

const STDIN: &str = "2 3\n4\n";

/// The files of a program.
pub struct Case<'a> {
    pub name: &'a str,
    pub source: &'a str,
    others: Vec<(&'a str, &'a str)>,
}

impl<'a> Case<'a> {
    /// `text` starts with a line break.
    fn parse(text: &'a str, default_name: &'a str) -> Self {
        let mut parts = text.split("\n--- ");
        let unnamed = parts.next().and_then(|part| part.strip_prefix('\n')).map(|source| (default_name, source));
        let mut files = unnamed.into_iter().chain(parts.map(|part| part.split_once('\n').unwrap()));
        let (name, source) = files.next().unwrap();
        Self { name, source, others: files.collect() }
    }

    /// Writes all its files to a new folder in `parent`.
    pub fn write_in(&self, parent: &Path) -> TempDir {
        let folder = tempfile::tempdir_in(parent).unwrap();
        for (name, text) in self.others.iter().chain([&(self.name, self.source)]) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }
}

#[derive(Debug)]
pub struct Ending {
    /// The exit code, or else what stopped the program.
    code: Result<i32, String>,
    stdout: String,
    stderr: String,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn natively(interpreter: &mut Command) -> Ending {
    let input = folder();
    interpreter.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("TZ", "UTC");
    let output = interpreter.stdin(File::open(write(&input, "stdin", STDIN)).unwrap()).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {interpreter:?}: {error}"));
    let code = output.status.code().ok_or_else(|| output.status.to_string());
    Ending { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

pub fn in_wexec(script: PluginBuilder) -> Ending {
    let outcome = match script.limits(Limits::default().timeout(4 * PATIENCE)).load() {
        Ok(script) => script.command().stdin(STDIN).run(),
        Err(error) => return Ending { code: Err(error.to_string()), stdout: String::new(), stderr: String::new() },
    };
    let code = match outcome.result() {
        Ok(_) => Ok(0),
        Err(wexec::JobError::Exit { code }) => Ok(i32::from(*code)),
        Err(error) => Err(error.to_string()),
    };
    Ending { code, stdout: text(outcome.stdout()), stderr: text(outcome.stderr()) }
}

/// Compares the cases of a file or a folder in `tests/data/scripts`, and returns how many there are.
///
/// `run` gives the native ending, and then the one here.
pub fn compare(path: &str, default_name: &str, run: impl Fn(&Case<'_>) -> [Ending; 2]) -> usize {
    let path = root().join("tests/data/scripts").join(path);
    let files = fs::read_dir(&path).map_or(vec![path], |files| files.map(|file| file.unwrap().path()).collect());
    let (mut count, mut differences) = (0, Vec::new());
    for file in files {
        for case in fs::read_to_string(&file).unwrap().split("\n#### ").skip(1) {
            let (heading, text) = case.split_at(case.find('\n').unwrap());
            let [expected, found] = run(&Case::parse(text, default_name));
            // The code in the heading keeps a case that is broken on both sides from passing.
            let code = heading.rsplit_once(": ").and_then(|(_, code)| code.parse().ok()).unwrap_or(0);
            if (&found.code, &found.stdout) != (&expected.code, &expected.stdout) || expected.code != Ok(code) {
                let Ending { code, stdout, stderr } = found;
                let file = file.display();
                differences
                    .push(format!("{file}: {heading}\nnative: {expected:?}\nwexec: {code:?} {stdout:?}\n{stderr}"));
            }
            count += 1;
        }
    }
    assert!(differences.is_empty(), "{} of {count} differ:\n\n{}", differences.len(), differences.join("\n"));
    count
}
