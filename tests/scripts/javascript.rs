//! The JavaScript engine has modules, promises, timers and the globals that the manual lists.

use crate::fixture::*;

fn run(folder: &tempfile::TempDir, source: &str) -> Finished {
    write(folder, "main.js", source);
    wexec(&["run", "main.js", "--dir", "."]).current_dir(folder).feed("one\r\ntwo\nthree")
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn the_globals_behave_as_on_the_web() {
    build_engine(Language::JavaScript);
    let source = r#"
const bytes = new TextEncoder().encode("é€😀"), decoder = new TextDecoder();
console.log(bytes.length, [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join(""));
try { new TextDecoder("utf-8", { fatal: true }).decode(bytes.subarray(1)) } catch (error) { console.log(error.name) }
console.log(btoa("tea"), atob("dGVh"));
const original = { date: new Date(0), map: new Map([[1, new Set([2n])]]), bytes: Uint8Array.of(7) };
original.self = original;
const copy = structuredClone(original);
console.log(copy, copy.map !== original.map);
try { structuredClone(() => {}) } catch (error) { console.log(error.name) }
console.log(new Set(crypto.getRandomValues(new BigUint64Array(4))).size, crypto.randomUUID()[14]);
console.log("%s has %d%%", "tea", "5", [], "x");
console.log([wexec.readLine(), wexec.readStdin(), wexec.readLine()]);

const order = [];
for (const delay of [300, 0, 200, 100, 0]) setTimeout(() => order.push(delay), delay);
clearTimeout(setTimeout(() => order.push("cleared"), 1));
queueMicrotask(() => order.push("microtask"));
let ticks = 0;
const interval = setInterval(() => ++ticks === 3 && clearInterval(interval), 1);
setTimeout(() => console.log(order.join()), 400);
setTimeout(function check() { ticks < 3 ? setTimeout(check, 1) : console.log(ticks) }, 400);
"#;
    let expected = "9 é€😀
TypeError
dGVh tea
<ref *1> {
  date: 1970-01-01T00:00:00.000Z,
  map: Map(1) { 1 => Set(1) { 2n } },
  bytes: Uint8Array(1) [ 7 ],
  self: [Circular *1]
} true
DataCloneError
4 4
tea has 5% [] x
[ 'one', 'two\\nthree', null ]
microtask,0,0,100,200,300
3
";
    assert_eq!(run(&folder(), source).exits(0).stdout, expected);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_rejection_that_nothing_handles_fails_a_program() {
    build_engine(Language::JavaScript);
    let folder = folder();
    run(&folder, "Promise.reject(new Error('late')).catch(() => {})").exits(0);
    for source in [
        "Promise.reject(new Error('lost'))",
        "setTimeout(() => { throw 'lost' })",
        "await Promise.reject(Error('lost'))",
    ] {
        assert_mentions(run(&folder, source).exits(1).stderr, &["Uncaught", "lost"]);
    }
    assert_mentions(run(&folder, "await new Promise(() => {})").exits(13).stderr, &["nothing is left to settle"]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn modules_come_from_granted_folders_alone() {
    build_engine(Language::JavaScript);
    let folder = folder();
    std::fs::create_dir(folder.path().join("lib")).unwrap();
    write(
        &folder,
        "lib/a.js",
        "\u{feff}console.log('once'); export { default as rates } from '../rates.json' with { type: 'json' }; export const f = () => 9",
    );
    write(&folder, "rates.json", r#"{"tea": 3}"#);
    let source = "import { rates } from './lib/a.js'; import './lib/../lib/a.js'; console.log(rates.tea); export { f } from './lib/a.js'";
    assert_eq!(run(&folder, source).exits(0).stdout, "once\n3\n");
    assert_eq!(
        wexec(&["run", "main.js", "--dir", ".", "-f", "f", "-i", "0"]).current_dir(&folder).finish().exits(0).stdout,
        "9\n"
    );
    assert_mentions(
        wexec(&["run", "main.js"]).current_dir(&folder).finish().exits(1).stderr,
        &["lib/a.js", "granted folders"],
    );
}
