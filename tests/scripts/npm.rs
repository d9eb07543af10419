//! Packages from npm are found within the grants, and do what they do in Node.

use super::cases::{Case, compare, in_wexec};
use super::node::{in_node, script};
use crate::fixture::*;
use std::collections::HashSet;
use std::fs;
use tempfile::TempDir;

const PACKAGES: &[&str] = &[
    "ajv@8.21.0",
    "cheerio@1.2.0",
    "dayjs@1.11.23",
    "handlebars@4.7.10",
    "lodash@4.18.1",
    "luxon@3.7.2",
    "marked@12.0.2",
    "papaparse@5.7.2",
    "zod@4.6.7",
];

fn put(folder: &TempDir, path: &str, text: &str) {
    fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
    write(folder, path, text);
}

#[test]
#[cfg_attr(any(no_clang, no_node, no_npm), ignore = "needs clang and llvm-ar, Node 22, npm")]
fn popular_packages_do_what_their_manuals_show() {
    build_engine(Language::JavaScript);
    let (pool, packages) = (pool(1), from_npm(PACKAGES));
    let run = |case: &Case<'_>| [in_node(case, &packages), in_wexec(script(&pool, case).packages(&packages))];
    assert!(compare("npm.txt", "main.js", run) >= PACKAGES.len());
}

#[test]
#[cfg_attr(any(no_clang, no_npm), ignore = "needs clang and llvm-ar, npm")]
fn a_package_can_be_imported_by_its_path() {
    build_engine(Language::JavaScript);
    let source = "import { marked } from '/node_modules/marked/lib/marked.esm.js'; export const render = (text) => marked.parse(text)";
    let script =
        pool(1).script(Language::JavaScript, source).dir(from_npm(PACKAGES).join("node_modules"), "/node_modules");
    let html: String = script.load().unwrap().call("render", "# Tea\n*hot*").unwrap();
    assert_eq!(html, "<h1>Tea</h1>\n<p><em>hot</em></p>\n");
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn nothing_resolves_outside_a_grant_and_an_error_says_where_it_looked() {
    build_engine(Language::JavaScript);
    let all = folder();
    put(&all, "node_modules/above/index.js", "module.exports = 'leaked'");
    put(&all, "secret.js", "module.exports = 'leaked'");
    put(&all, "granted/node_modules/inside/index.js", "module.exports = 'inside'");
    put(&all, "granted/node_modules/climbs/package.json", r#"{"main": "../../../secret.js"}"#);
    put(&all, "granted/node_modules/broken/package.json", "{");
    let link = |to: &str, from: &str| symlink(to, all.path().join(from));
    link("../../node_modules/above", "granted/node_modules/relative");
    link(&within(&all, "node_modules/above"), "granted/node_modules/absolute");
    link("inside", "granted/node_modules/alias");

    let run = |specifier: &str, flags: &[&str]| {
        put(&all, "granted/main.js", &format!("console.log(require({specifier:?}))"));
        wexec(&["run", "main.js"]).args(flags).current_dir(all.path().join("granted")).finish()
    };
    for flags in [["--packages", "."], ["--packages", "node_modules"], ["--dir", "."], ["--dir", "node_modules"]] {
        assert_eq!(run("alias", &flags).exits(0).stdout, "inside\n");
        let secret = within(&all, "secret.js");
        for specifier in ["above", "climbs", "relative", "absolute", "../secret.js", "inside/../../../secret", &secret]
        {
            assert_mentions(run(specifier, &flags).exits(1).stderr, &[&format!("Cannot find module '{specifier}'")]);
        }
    }
    let packages = ["--packages", "."];
    assert_mentions(run("above", &packages).stderr, &["from /main.js", "looked in /site-packages/node_modules"]);
    assert_mentions(run("above", &[]).stderr, &["npm install --prefix DIR", "--packages DIR"]);
    assert_mentions(run("./other", &[]).stderr, &["looked for /other", "granted folders"]);
    assert_mentions(run("broken", &packages).stderr, &["/site-packages/node_modules/broken/package.json"]);
    assert_eq!(run("../granted/node_modules/inside", &["--dir", "../granted"]).exits(0).stdout, "inside\n");
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn the_entry_for_the_web_is_taken_only_if_that_for_node_needs_an_absent_module() {
    build_engine(Language::JavaScript);
    let packages = folder();
    for (name, needed) in [("fine", "path"), ("serves", "http")] {
        let put = |file, text: &str| put(&packages, &format!("node_modules/{name}/{file}"), text);
        put("package.json", r#"{"exports": {"browser": "./web.js", "default": "./node.js"}}"#);
        put("web.js", "module.exports = 'web'");
        put("node.js", "require('./deeper'); module.exports = 'node'");
        put("deeper.js", &format!("require('node:{needed}')"));
    }
    let script = pool(1).script(Language::JavaScript, "console.log(require('fine'), require('serves'))");
    assert_eq!(script.packages(packages.path()).load().unwrap().command().run().stdout(), b"node web\n");
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn programs_share_one_preload_but_no_state_and_no_random_number() {
    build_engine(Language::JavaScript);
    let (pool, packages, log) = (pool(2), folder(), folder());
    let counted = "require('fs').appendFileSync('/log/imports', 'x');
        Math.random(), process.argv, process.env.JOB, process.stdin, wexec.args;
        exports.seen = [];
        exports.env = process.env;";
    put(&packages, "node_modules/@shop/counted/index.js", counted);
    let program = "seen.push(1);
        let input = '';
        process.stdin.on('data', (chunk) => input += chunk).on('end', () => {
            console.log(seen, env.JOB, process.argv.slice(2), wexec.args, input);
            console.log(Math.random(), crypto.randomUUID());
        })";
    let mut drawn = HashSet::new();
    for (language, import) in [
        (Language::JavaScript, "const { seen, env } = require('@shop/counted')"),
        (Language::JavaScript, "import { seen, env } from '@shop/counted'"),
        (Language::TypeScript, "import { seen, env } from '@shop/counted'"),
    ] {
        let script = pool.script(language, format!("{import}; {program}")).preload(["@shop/counted", "node:fs"]);
        let script = script.packages(packages.path()).dir_rw(log.path(), "/log").load().unwrap();
        for job in ["a", "b"] {
            let outcome = script.command().args([job]).env("JOB", job).stdin(job).run();
            let (first, random) = str::from_utf8(outcome.stdout()).unwrap().split_once('\n').expect("it prints");
            assert_eq!(first, format!("[ 1 ] {job} [ '{job}' ] [ '{job}' ] {job}"));
            assert!(random.split(' ').all(|value| drawn.insert(value.to_owned())), "{random}");
        }
    }
    assert_eq!(read(&log, "imports"), "x");
    let missing = pool.interpreter(Language::JavaScript).preload(["lodash"]).load().unwrap_err();
    assert_mentions(missing, &["cannot preload `lodash`", "Cannot find module 'lodash'"]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn in_a_batch_each_language_preloads_its_own_modules() {
    let packages = folder();
    put(&packages, "node_modules/tea-pot/index.js", "globalThis.isPreloaded = true");
    let sources = ["import sys; print('uuid' in sys.modules)", "console.log(globalThis.isPreloaded)"];
    let line = |(language, source): (Language, _)| json!({"source": source, "language": language.id()}).to_string();
    let lines = in_each_language(sources).map(line).collect::<Vec<_>>().join("\n");
    let batch =
        |modules| wexec(&["batch", "--packages", &within(&packages, ""), "--preload", modules]).feed(lines.clone());
    let printed =
        |modules| batch(modules).exits(0).lines().iter().map(|line| line["stdout"].clone()).collect::<Vec<_>>();
    assert_eq!(printed("uuid,tea-pot"), ["True\n", "true\n"]);
    assert_eq!(printed("tea-pot"), ["False\n", "true\n"]);
    assert_mentions(batch("uuid,kettle").exits(2).stderr, &["No module named 'kettle'", "Cannot find module 'kettle'"]);
}
