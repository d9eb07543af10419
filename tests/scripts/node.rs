//! Programs as people write them give the same stdout and exit code here as in Node, or an error that names the difference.

use super::cases::{Case, Ending, compare, in_wexec, natively};
use crate::fixture::*;
use std::path::Path;
use std::process::Command;
use wexec::{PluginBuilder, Snippet};

/// Node looks for packages in `parent`.
pub fn in_node(case: &Case<'_>, parent: &Path) -> Ending {
    let (folder, mut node) = (case.write_in(parent), Command::new(env!("WEXEC_TEST_NODE")));
    natively(node.args(["--experimental-transform-types", "--no-warnings", case.name]).current_dir(&folder))
}

pub fn script(pool: &Pool, case: &Case<'_>) -> PluginBuilder {
    pool.script(Language::of_path(case.name).unwrap(), case.source).name(case.name)
}

#[test]
#[cfg_attr(any(no_clang, no_node), ignore = "needs clang and llvm-ar, Node 22")]
fn idioms_do_what_they_do_in_node() {
    build_engine(Language::JavaScript);
    let (pool, parent) = (pool(1), folder());
    let count = compare("node", "main.js", |case| {
        let files = case.write_in(parent.path());
        [in_node(case, parent.path()), in_wexec(script(&pool, case).dir_rw(files.path(), "/"))]
    });
    assert!(count >= 60);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn what_is_not_there_imports_and_throws_with_its_name() {
    build_engine(Language::JavaScript);
    let interpreter = pool(1).interpreter(Language::JavaScript).load().unwrap();
    for (code, named) in [
        ("(await import('node:child_process')).execSync('ls')", "`child_process.execSync` is not available"),
        ("new (require('net').Socket)()", "`net.Socket` is not available"),
        ("require('http').STATUS_CODES[404]", "`http.STATUS_CODES` is not available"),
        ("require('fs').watch('.')", "`fs.watch` is not available"),
        ("(await import('crypto')).createCipheriv()", "`crypto.createCipheriv` is not available"),
        ("new WritableStream()", "WritableStream` is not available"),
        ("await import('https://example.com/a.js')", "importing from a URL"),
        ("(1).toLocaleString('th')", "RangeError: The locale \"th\""),
        ("new Intl.DateTimeFormat('en', { calendar: 'hebrew' })", "hebrew"),
    ] {
        assert_mentions(interpreter.call::<_, Value>("eval", &Snippet::new(code)).unwrap_err(), &[named]);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn the_manual_lists_each_built_in_module_as_there_or_not() {
    build_engine(Language::JavaScript);
    let manual = std::fs::read_to_string(root().join("docs/scripts.md")).unwrap();
    let row = manual.lines().find(|line| line.starts_with("| other modules |")).unwrap();
    let code = "const isStub = (value) => { try { value?.anything; return false } catch { return true } };
        require('module').builtinModules.filter((name) => !name.includes('/') && Object.values(require(name)).every(isStub))";
    let interpreter = pool(1).interpreter(Language::JavaScript).load().unwrap();
    let absent: Vec<String> = interpreter.call("eval", &Snippet::new(code)).unwrap();
    let listed: Vec<_> = row.split('`').skip(1).step_by(2).filter(|name| !name.starts_with("node:")).collect();
    assert_eq!(listed, absent);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn each_job_has_the_time_zone_that_it_is_given() {
    build_engine(Language::JavaScript);
    let source = "console.log(new Date(0).getHours(), Intl.DateTimeFormat().resolvedOptions().timeZone)";
    let script = pool(1).script(Language::JavaScript, source).load().unwrap();
    assert_eq!(script.command().env("TZ", "Asia/Tokyo").run().stdout(), b"9 Asia/Tokyo\n");
    assert_eq!(script.command().run().stdout(), b"0 UTC\n");
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn the_functions_of_commonjs_are_its_exports_and_its_declarations() {
    build_engine(Language::JavaScript);
    let source = "
function plain(n) { function inner() {} return n + 1 }
const hidden = () => 0;
module.exports = { twice: n => 2 * n, rate: 3, priced(n) { return n * this.rate }, async none() { return 'none' } };
module.exports['made' + 'Up'] = (text) => text.length;
if (require.main === module || !module.parent) throw new Error('it is not the program');";
    let script = pool(1).script(Language::JavaScript, source).load().unwrap();
    let names = || script.info().functions.iter().map(|function| function.name.clone()).collect::<Vec<_>>();
    assert_eq!(names(), ["none", "plain", "priced", "rate", "twice"]);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(script.call_async::<_, u32>("madeUp", "tea")).unwrap(), 3);
    assert_eq!(names(), ["madeUp", "none", "plain", "priced", "twice"]);
    let called = ["plain", "twice", "priced"].map(|name| script.call::<_, u32>(name, &5).unwrap());
    assert_eq!(called, [6, 10, 15]);
    assert_eq!(script.call::<_, String>("none", &()).unwrap(), "none");
    assert_mentions(script.call::<_, u32>("hidden", &()).unwrap_err(), &["`madeUp`", "exports.hidden ="]);

    let folder = folder();
    let path = write(&folder, "step.cjs", "module.exports = (record) => record.id");
    assert_eq!(wexec(&["map", &path, "-f", "default"]).feed(r#"{"id": 7}"#).exits(0).lines()[0]["output"], 7);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn inspect_runs_nothing_and_follows_export_star() {
    build_engine(Language::JavaScript);
    let folder = folder();
    write(&folder, "main.js", "export * from './a.js'; export function own() {}");
    write(&folder, "a.js", "import x from 'absent'; export * from './b.cjs'; export function a(n) {}; for (;;);");
    write(&folder, "b.cjs", "exports.b = (n) => n; for (;;);");
    write(&folder, "escapes.cjs", "}); for (;;); (function () {");
    let run = |arguments: &[&str]| wexec(arguments).current_dir(&folder).finish();
    let shown = run(&["inspect", "main.js", "--dir", "."]).exits(0).stdout;
    assert_mentions(shown, &["function a(n)", "const b", "function own()"]);
    let shown = run(&["inspect", "main.js"]).exits(0).stdout;
    assert_mentions(shown, &[r#"export * from "./a.js""#, "no granted folder", "function own()"]);
    assert_mentions(run(&["inspect", "escapes.cjs"]).stderr, &["SyntaxError"]);

    write(&folder, "a.js", "export * from './b.cjs'");
    write(&folder, "b.cjs", "exports.b = (n) => n + 1");
    assert_eq!(run(&["run", "main.js", "--dir", ".", "-f", "b", "-i", "1"]).exits(0).stdout, "2\n");
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn what_only_an_es_module_could_mean_still_runs_as_one() {
    build_engine(Language::JavaScript);
    let folder = folder();
    write(&folder, "package.json", r#"{"type": "commonjs"}"#);
    write(&folder, "bundle.js", "typeof exports === 'object' ? exports.tea = 1 : globalThis.tea = 2");
    for source in ["console.log(await (async () => 2)())", "import './bundle.js'; console.log(tea)"] {
        write(&folder, "main.js", source);
        assert_eq!(wexec(&["run", "main.js", "--dir", "."]).current_dir(&folder).finish().exits(0).stdout, "2\n");
    }

    let pool = pool(1);
    let interpreter =
        pool.interpreter(Language::JavaScript).host_fn("process", |_: &wexec::HostCall, n: u32| Ok(n + 1));
    let code = Snippet::new("const Buffer = process(URL); [Buffer, setTimeout(() => {})]").input("URL", &1);
    assert_eq!(interpreter.load().unwrap().call::<_, [u32; 2]>("eval", &code).unwrap(), [2, 1]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_script_imports_what_is_beside_it_however_its_folder_is_granted() {
    build_engine(Language::JavaScript);
    let folder = folder();
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    write(&folder, "beside.js", "console.log('above')");
    write(&folder, "sub/beside.js", "console.log('beside')");
    let absolute = write(&folder, "sub/main.js", "require('./beside')");
    let root = within(&folder, "");
    for (script, granted) in [("main.js", ".."), ("main.js", &root), (&absolute, "."), ("main.js", ".::/app")] {
        let run = wexec(&["run", script, "--dir", granted]).current_dir(folder.path().join("sub")).finish();
        assert_eq!(run.exits(0).stdout, "beside\n", "{script} in {granted}");
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn an_error_names_its_own_place_and_its_cause() {
    build_engine(Language::JavaScript);
    let script = |source| pool(1).script(Language::JavaScript, source).load();
    assert_mentions(script("if (010) return;\nlet a;\nlet a;").unwrap_err(), &["at line 3"]);
    let outcome = script("throw new Error('outer', { cause: new TypeError('inner') })").unwrap().command().run();
    assert_mentions(String::from_utf8_lossy(outcome.stderr()), &["(script.js:1:", "[cause]: TypeError: inner"]);
}
