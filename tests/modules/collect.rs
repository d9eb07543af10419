//! Collecting folders and globs.

use crate::fixture::*;

#[test]
fn folders_and_globs_are_collected_and_what_matched_nothing_is_listed() {
    let tool = pool(1).load(guest("tool")).unwrap();
    let collect = |wanted: &[&str]| {
        let files = ["a.csv", "[1].txt", "out/b.csv", "out/deep/c.csv", "outer"];
        let command = files.into_iter().fold(tool.command(), |command, path| command.file(path, path.to_owned()));
        let outcome = wanted.iter().fold(command, |command, &path| command.collect(path)).run();
        assert!(outcome.status() == Status::Ok && outcome.files().all(|(path, bytes)| path.as_bytes() == bytes));
        let paths: Vec<_> = outcome.files().map(|(path, _)| path).collect();
        [paths.join(" "), outcome.unmatched().collect::<Vec<_>>().join(" ")]
    };
    for folder in ["out", "out/", "./out", "out/*", "o?t"] {
        assert_eq!(collect(&[folder]), ["out/b.csv out/deep/c.csv", ""], "{folder}");
    }
    assert_eq!(collect(&["*.csv", "none", "*.png", "[bad"]), ["a.csv", "none *.png [bad"]);
    assert_eq!(collect(&["**/*.csv", "out/b.csv", "out"]), ["out/b.csv a.csv out/deep/c.csv", ""]);
    assert_eq!(collect(&["[1].txt"]), ["[1].txt", ""]);
    assert_eq!(collect(&["."])[0].split(' ').count(), 5);
}

#[test]
fn what_is_found_counts_towards_the_output_limit() {
    let mut batch = wexec(&["batch"]).start();
    let mut collect = |limit| {
        let files = json!({"d/a": "x".repeat(600), "d/b": "y".repeat(600)});
        batch.ask(
            json!({"module": guest("tool"), "files": files, "collect": ["d", "e"], "limits": {"max_output": limit}}),
        )
    };
    assert_eq!(collect(1000)["status"], "output_limit");
    let line = collect(2000);
    assert_eq!((line["files"].as_object().unwrap().len(), &line["unmatched"]), (2, &json!(["e"])));
}
