//! A program is parsed once, whether it runs once or often, and its verdict does not show which.

use crate::fixture::*;
use std::collections::HashSet;

fn batch_of(source: &str, times: usize) -> String {
    format!("{}\n", json!({"source": source, "language": "python"})).repeat(times)
}

#[test]
fn the_first_job_of_a_program_has_the_outcome_of_the_later_ones() {
    build_engine(Language::Python);
    let nested = format!("x = {}1", "-".repeat(10_000));
    let (long, chain) = ("a=1\n".repeat(15_000), format!("x=a{}", ".b".repeat(30_000)));
    for (source, flags, status, part) in [
        ("print(1)\nx = (", &[][..], "load_error", "SyntaxError: '(' was never closed at line 2 column 5"),
        ("print(1)\nreturn 2", &[], "load_error", "'return' outside function"),
        (&nested, &[], "load_error", "nested too deeply"),
        ("compile('(', 'inner', 'exec')", &[], "exit", "SyntaxError"),
        ("print('\\d')", &[], "ok", "SyntaxWarning"),
        ("print('\\d')\nx = (", &["--max-output", "20"], "load_error", "never closed"),
        ("print({8, 16, 0, 24})", &[], "ok", "{8, 16, 0, 24}"),
        (&long, &["--memory", "20MiB"], "ok", ""),
        (&chain, &["--stack", "1MiB"], "load_error", "nested too deeply"),
    ] {
        let mut lines = wexec(&[&["batch"], flags].concat()).feed(batch_of(source, 3)).lines();
        lines
            .iter_mut()
            .for_each(|line| ["index", "line", "usage"].into_iter().for_each(|key| line[key] = Value::Null));
        assert_eq!(lines[0]["status"], status);
        assert_mentions(&lines[0], &[part]);
        assert_eq!(lines, vec![lines[0].clone(); 3]);
    }
    let with_own_limit = json!({"source": long, "language": "python", "limits": {"memory": "20MiB"}});
    assert_eq!(wexec(&["batch"]).feed(format!("{with_own_limit}\n")).statuses(), ["ok"]);
    let folder = folder();
    let run = wexec(&["run", &write(&folder, "open.py", "print(1)\nx = (")]).finish().exits(126);
    assert_eq!(run.stdout, "");
    assert_mentions(run.stderr, &["load_error", "open.py", "line 2 column 5"]);
}

#[test]
fn only_the_first_job_of_a_program_compiles_it() {
    build_engine(Language::Python);
    let packages = folder();
    let watcher = "import sys\nseen = []\nsys.addaudithook(lambda event, _: event == 'compile' and seen.append(event))";
    write(&packages, "watcher.py", watcher);
    let source = "import watcher; print(len(watcher.seen))";
    let mut batch = wexec(&["batch", "--packages", &within(&packages, ""), "--preload", "watcher"]);
    let lines = batch.feed(batch_of(source, 3)).exits(0).lines();
    assert_eq!(lines.iter().map(|line| &line["stdout"]).collect::<Vec<_>>(), ["1\n", "0\n", "0\n"]);

    let loaded = pool(1).script(Language::Python, source).packages(packages.path()).preload(["watcher"]).load();
    assert_eq!(loaded.unwrap().command().run().stdout(), b"0\n");
}

#[test]
fn with_a_seed_the_first_job_of_a_program_has_the_addresses_of_the_later_ones() {
    build_engine(Language::Python);
    let lines = wexec(&["batch", "--seed", "1"]).feed(batch_of("print(object(), lambda: 0)", 3)).exits(0).lines();
    assert_eq!(lines.iter().map(|line| line["stdout"].as_str().unwrap()).collect::<HashSet<_>>().len(), 1);
}

#[test]
fn functions_are_listed_with_their_signatures_wherever_the_top_level_has_them() {
    build_engine(Language::Python);
    let source = r#"
assert False, 'nothing runs'
class Hidden:
    def method(self): ...
@decorated
async def first[T](items: list[T],
                   *, limit=2) -> T:
    """Takes the first.

    There is more."""
    def inner(): ...
    return items[0]
try:
    def second(): return 2
except ImportError:
    with open('x'):
        if True:
            def third(*rest): 'Does nothing.'"#;
    let script = pool(1).script(Language::Python, source).load().unwrap();
    let listed: Vec<_> = script.info().functions.iter().map(|it| [&*it.signature, &*it.doc]).collect();
    let first = ["async def first(items: list[T], *, limit=2) -> T", "Takes the first.\n\nThere is more."];
    assert_eq!(listed, [first, ["def second()", ""], ["def third(*rest)", "Does nothing."]]);
    assert!(pool(1).script(Language::Python, "").load().unwrap().info().functions.is_empty());
}

#[test]
fn programs_draw_their_own_numbers_however_they_reach_the_generator() {
    let pool = pool(1);
    let through_statistics = "import statistics; print(statistics.random.random())";
    let sources = [["import random; print(random.random())", through_statistics], ["console.log(Math.random())"; 2]];
    for (language, sources) in in_each_language(sources) {
        let scripts = sources.map(|source| pool.script(language, source).load().unwrap());
        let printed = scripts.iter().cycle().take(6).map(|script| script.command().run().stdout().to_vec());
        assert_eq!(printed.collect::<HashSet<_>>().len(), 6);
    }
    let function = pool.script(Language::Python, "import random\ndef draw(): return random.random()").load().unwrap();
    assert_ne!(function.call::<_, f64>("draw", &()).unwrap(), function.call::<_, f64>("draw", &()).unwrap());
}

#[test]
fn a_module_that_the_engine_has_ready_imports_the_scripts_own_version_of_another() {
    build_engine(Language::Python);
    let (pool, packages) = (pool(1), folder());
    write(&packages, "random.py", "MINE = 1");
    for (source, printed) in [
        ("import statistics, random; print(random.MINE, statistics.random.MINE)", "1 1\n"),
        ("import sys; sys.modules['random'] = sys; import statistics; print(statistics.random is sys)", "True\n"),
        ("import sys; sys.modules['numbers'] = None\ntry: import fractions\nexcept ImportError: print('no')", "no\n"),
    ] {
        let script = pool.script(Language::Python, source).packages(packages.path()).load().unwrap();
        assert_eq!(String::from_utf8_lossy(script.command().run().stdout()), printed);
    }
}

#[test]
fn a_javascript_function_does_not_pay_for_what_programs_have_loaded() {
    build_engine(Language::JavaScript);
    let script = pool(1).script(Language::JavaScript, "function one() { return 1 }").load().unwrap();
    let call = script.function::<(), u8>("one").unwrap().job(&()).run();
    assert_eq!(call.result().unwrap(), &1);
    assert!(call.usage().memory < script.command().run().usage().memory);
}
