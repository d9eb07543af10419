//! `wexec engine`, and the examples that use engines.

use crate::fixture::nats::{Server, drain};
use crate::fixture::*;
use std::fs;

#[test]
fn a_script_without_its_engine_says_what_to_type() {
    let folder = folder();
    for (name, language) in [("a.py", "python"), ("a.mjs", "javascript")] {
        let run = wexec(&["run", &write(&folder, name, "")]).env("WEXEC_ENGINE_DIR", within(&folder, "none")).finish();
        assert_mentions(run.exits(126).stderr, &[&format!("`wexec engine add {language}`")]);
    }
}

#[test]
fn an_engine_that_is_named_has_to_be_there_and_to_fit_the_script() {
    let folder = folder();
    let run = |file: &str, engine: &str| {
        let mut run = wexec(&["run", &write(&folder, file, "(module)"), "--engine", engine]);
        run.env("WEXEC_ENGINE_DIR", within(&folder, "none")).finish()
    };
    assert_mentions(run("a.py", "python-science").exits(126).stderr, &["engine add python-science", "wexec[science]"]);
    assert_mentions(run("a.py", "python-sceince").exits(126).stderr, &["`python-sceince`", "wexec engine list"]);
    assert_mentions(run("a.js", "python-science").exits(126).stderr, &["no engine for JavaScript"]);
    assert_mentions(run("a.wat", "python-science").exits(126).stderr, &["only a script"]);
    assert_mentions(run("a.py", "numpy").exits(2).stderr, &["wexec engine list"]);
    let outside = pool(1).interpreter(Language::Python).engine("python-1/../python").load();
    assert_mentions(outside.unwrap_err(), &["no engine for Python"]);
}

#[test]
fn the_plain_engine_says_where_numpy_is() {
    build_engine(Language::Python);
    let python = pool(1).interpreter(Language::Python).engine("python").load().unwrap();
    let error = python.call::<_, ()>("eval", &wexec::Snippet::new("import numpy.linalg")).unwrap_err();
    assert_mentions(error, &["ModuleNotFoundError: No module named 'numpy'", "wexec engine add python-science"]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn the_engine_of_a_line_or_a_client_reaches_a_serving_machine() {
    build_engine(Language::Python);
    let server = Server::start(&["-js"]);
    let machine = server.serve(&[]);
    let line = |engine: Value| format!("{}\n", json!({"source": "pass", "language": "python", "engine": engine}));
    let lines = [line(json!("python")), line(json!("python-of-line")), line(Value::Null)].concat();
    let lines = wexec(&["batch", "--engine", "python-of-flag", "--nats", &server.url()]).feed(lines).exits(1).lines();
    assert_eq!(lines[0]["status"], "ok");
    assert_mentions(&lines[1]["error"], &["`python-of-line`, which is not there"]);
    assert_mentions(&lines[2]["error"], &["`python-of-flag`, which is not there"]);
    drain(machine);
}

#[test]
fn a_missing_tool_is_named_before_anything_is_built() {
    let folder = folder();
    let add = |fake: &str, answer: &str, language: &str| {
        let script = format!(
            "mkdir -p {fake}; printf '#!/bin/sh\\n{answer}' > {fake}/{fake}; chmod +x {fake}/*; unset RUSTC; PATH=$PWD/{fake}:$PATH wexec engine add {language}"
        );
        shell(&script, &[])
            .current_dir(&folder)
            .env("WEXEC_ENGINE_DIR", within(&folder, "engines"))
            .finish()
            .exits(1)
            .stderr
    };
    assert_mentions(add("rustc", "echo /nowhere", "python"), &["rustup target add wasm32-wasip1"]);
    assert_mentions(add("clang", "exit 127", "python javascript"), &["`clang` is missing", "apt install"]);
    assert_mentions(add("python3.14", "exit 127", "python-science"), &["`python3.14` is missing"]);
    assert!(!folder.path().join("engines").exists());
}

#[test]
fn an_engine_can_be_copied_listed_and_removed_and_no_guest_may_change_it() {
    build_engine(Language::Python);
    let (folder, elsewhere) = (folder(), folder());
    let (engines, script) = (within(&folder, "engines"), write(&elsewhere, "a.py", "print(7)"));
    copy_folder(store("engines"), &engines);
    let run = |arguments: &[&str]| wexec(arguments).env("WEXEC_ENGINE_DIR", &engines).finish();
    assert_eq!(run(&["run", &script]).exits(0).stdout, "7\n");
    assert_mentions(run(&["engine", "list"]).exits(0).stdout, &[&format!("python      ready in {engines}")]);
    assert_mentions(
        fs::read_to_string(format!("{engines}/python-1/licenses/python.txt")).unwrap(),
        &["PYTHON SOFTWARE FOUNDATION"],
    );
    assert_mentions(run(&["run", &script, "--dir-rw", &within(&folder, "")]).exits(2).stderr, &["WEXEC_ENGINE_DIR"]);

    fs::write(format!("{engines}/python-1/code.wasm"), "\0asm").unwrap();
    assert_mentions(run(&["run", &script, "--no-cache"]).exits(126).stderr, &["is damaged", "--force"]);
    assert_mentions(run(&["engine", "remove", "python"]).exits(0).stdout, &["not built"]);
    assert_mentions(run(&["run", &script]).exits(126).stderr, &["wexec engine add python"]);
}

#[test]
fn an_engine_that_another_release_built_is_refused() {
    build_engine(Language::Python);
    let folder = folder();
    let (engines, script) = (within(&folder, "engines"), write(&folder, "a.py", "print(7)"));
    copy_folder(store("engines"), &engines);
    let run = |arguments: &[&str]| wexec(arguments).env("WEXEC_ENGINE_DIR", &engines).finish();
    let pool = builder(1).engine_dir(&engines).build().unwrap();
    let advice = ["built by another release", "`wexec engine add python`"];

    let path = format!("{engines}/python-1/digests");
    let current = fs::read_to_string(&path).unwrap();
    let (parts, _sources) = current.trim_end().rsplit_once('\n').unwrap();
    // The first releases kept no hash of the sources here.
    for stale in [format!("{parts}\n0123456789abcdef\n"), format!("{parts}\n")] {
        fs::write(&path, stale).unwrap();
        assert_mentions(run(&["run", &script]).exits(126).stderr, &advice);
        assert_mentions(run(&["engine", "list"]).exits(0).stdout, &advice);
        let refused = pool.interpreter(Language::Python).load();
        assert!(matches!(refused, Err(wexec::LoadError::StaleEngine { engine, .. }) if engine == "python"));
    }
    fs::write(&path, &current).unwrap();
    pool.interpreter(Language::Python).load().unwrap();
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn the_example_in_each_language_cleans_the_same_orders() {
    let orders = r#"{"id": 1, "email": " Ada@Example.org ", "items": [{"price": "0.10", "count": 3}]}
{"id": 2, "email": "nobody", "items": []}"#;
    for (_, name) in in_each_language(["clean.py", "clean.js"]) {
        let lines = wexec(&["map", name, "-f", "clean"])
            .current_dir(root().join("docs/examples"))
            .feed(orders)
            .exits(1)
            .lines();
        assert_eq!(lines[0]["output"], json!({"id": 1, "email": "ada@example.org", "cents": 30}));
        assert_mentions(&lines[1]["error"], &["`nobody` is not an email address"]);
    }
}
