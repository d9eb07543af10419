//! A script starts and ends as it does natively, and nothing that it has written is lost.

use crate::fixture::*;
use wexec::{Outcome, Snippet};

fn snippet(interpreter: &Plugin, code: &str) -> Outcome<Value> {
    interpreter.function("eval").unwrap().job(&Snippet::new(code)).run()
}

fn stderr<T>(outcome: &Outcome<T>) -> String {
    String::from_utf8_lossy(outcome.stderr()).into_owned()
}

#[test]
fn python_programs_end_as_in_cpython() {
    build_engine(Language::Python);
    let (pool, cases) = (pool(1), std::fs::read_to_string(root().join("tests/data/scripts/endings.txt")).unwrap());
    assert!(cases.matches("\n#### ").count() > 20);
    for case in cases.split("\n#### ").skip(1) {
        let (heading, source) = case.split_once('\n').unwrap();
        let expected: String =
            source.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("#> ")?))).collect();
        let script = pool.script(Language::Python, source).scratch("/").load().unwrap();
        let outcome = script.command().stdin("2 3\n4\n").run();
        let code = match outcome.result() {
            Ok(_) => 0,
            Err(wexec::JobError::Exit { code }) => *code,
            Err(error) => panic!("{heading}: {error}"),
        };
        let found = (code.to_string(), String::from_utf8_lossy(outcome.stdout()));
        assert_eq!(
            found,
            (heading.rsplit(": ").next().unwrap().into(), expected.into()),
            "{heading}: {}",
            stderr(&outcome)
        );
    }
}

#[test]
fn files_that_are_left_open_are_whole_whoever_holds_them() {
    build_engine(Language::Python);
    let code = "
import gzip, io, json, sys, zipfile
json.held = open('module', 'w'); json.held.write('kept')
class Log:
    file = open('class', 'wb')
    def __del__(self): self.file.write(b'pt')
log = Log(); log.file.write(b'ke')
packed = gzip.open('packed', 'wt'); packed.write('kept')
archive = zipfile.ZipFile('archive', 'w'); archive.writestr('name', 'kept')
sys.stdout = io.StringIO()";
    let check = "import gzip, zipfile
print(open('module').read(), open('class').read(), gzip.open('packed').read(), zipfile.ZipFile('archive').read('name'))";
    let pool = pool(1);
    let script = |source: &str| pool.script(Language::Python, source).load().unwrap();
    let function = format!("def f():\n    exec({code:?}, globals())");
    let interpreter = pool.interpreter(Language::Python).load().unwrap();
    for job in [
        script(code).command().untyped(),
        script(&format!("{code}\ndef f(): f()\nf()")).command().untyped(),
        script(&function).function::<(), ()>("f").unwrap().job(&()).untyped(),
        interpreter.function::<Snippet, ()>("eval").unwrap().job(&Snippet::new(code)).untyped(),
    ] {
        let outcome = job.collect(".").run();
        let checked = outcome.files().fold(script(check).command(), |job, (path, bytes)| job.file(path, bytes)).run();
        assert_eq!(String::from_utf8_lossy(checked.stdout()), "kept kept b'kept' b'kept'\n", "{}", stderr(&checked));
    }
}

#[test]
fn what_is_left_open_is_closed_before_its_parts() {
    build_engine(Language::Python);
    let (pool, folder) = (pool(1), folder());
    let run = |source| pool.script(Language::Python, source).dir_rw(folder.path(), "/").load().unwrap().command().run();
    let left = run("import shelve, sqlite3, zipfile
shelf = shelve.open('shelf', writeback=True); shelf['a'] = [1]; shelf['a'].append(2)
member = zipfile.ZipFile('archive', 'w').open('name', 'w'); member.write(b'kept')
database = sqlite3.connect('database')
database.executescript('create table t(a); insert into t values (1), (2)')
reading = database.execute('select a from t'); database.execute('insert into t values (3)')");
    assert_eq!((left.status(), stderr(&left)), (Status::Ok, String::new()));
    let found = run("import shelve, sqlite3, zipfile
print(shelve.open('shelf')['a'], zipfile.ZipFile('archive').read('name'))
print(sqlite3.connect('database').execute('select a from t').fetchall())");
    assert_eq!(String::from_utf8_lossy(found.stdout()), "[1, 2] b'kept'\n[(1,), (2,)]\n", "{}", stderr(&found));
}

#[test]
fn an_instance_writes_its_files_after_each_call_and_keeps_them_open() {
    build_engine(Language::Python);
    let folder = folder();
    let interpreter = pool(1).interpreter(Language::Python).dir_rw(folder.path(), "/").load().unwrap();
    let mut repl = interpreter.instance().unwrap();
    for (code, expected) in [("out = open('out', 'w'); out.write('a')", "a"), ("out.write('b')", "ab")] {
        repl.call::<_, u8>("eval", &Snippet::new(code)).unwrap();
        assert_eq!(read(&folder, "out"), expected);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn what_a_script_has_written_survives_a_limit() {
    let python = "import sys\nprint('one')\nsys.stdout.buffer.write(b'two')\nsys.stdout.buffer.write(b'\\n')
print('three', end='')\nsys.stderr.write('!')\nwhile True: pass";
    let javascript = "console.log('one\\ntwo'); wexec.write('three'); console.error('!'); for (;;);";
    for (language, source) in in_each_language([python, javascript]) {
        let script = pool(1).script(language, source).load().unwrap();
        let outcome = script.command().limits(Limits::default().cpu_time(ms(300))).run();
        assert_eq!((outcome.status(), outcome.stdout()), (Status::CpuLimit, &b"one\ntwo\nthree"[..]));
        assert_eq!(outcome.stderr().trim_ascii(), b"!");
    }
}

#[test]
fn a_script_that_damages_its_engine_gets_an_error_and_no_trap() {
    build_engine(Language::Python);
    let interpreter = pool(1).interpreter(Language::Python).load().unwrap();
    for code in [
        "import os; os.close(1); print('x')",
        "import sys, traceback; traceback.TracebackException = None; sys.modules.clear(); 1 / 0",
        "import sys; vars(sys.modules['_wexec_errors']).clear(); 1 / 0",
        "class Odd(Exception):\n def __str__(self): raise SystemExit\n __repr__ = __str__\nraise Odd",
    ] {
        assert_eq!(snippet(&interpreter, code).status(), Status::Error, "{code}");
    }
    let script = pool(1).script(Language::Python, "with open(1, 'w') as out: out.write('42')\nprint('x')");
    let outcome = script.load().unwrap().command().run();
    assert_eq!((outcome.status(), outcome.stdout()), (Status::Exit, &b"42"[..]));
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn an_exit_with_0_is_ok_in_an_instance_and_keeps_its_state() {
    let python = [
        "x = 1",
        "import sys; x += 1; sys.exit(0); x = 9",
        "import asyncio; await asyncio.sleep(0); x += 1; exit()",
        "x = 9; sys.exit(1)",
    ];
    let javascript = [
        "var x = 1",
        "x++; try { wexec.exit(0) } finally { x = 9 }",
        "await new Promise((go) => setTimeout(go)); x++; wexec.exit(); x = 9",
        "x = 9; wexec.exit(1)",
    ];
    for (language, snippets) in in_each_language([python, javascript]) {
        let instance = pool(1).interpreter(language).load().unwrap().instance().unwrap().rollback(true);
        let repl = instance.function::<Snippet, Value>("eval").unwrap();
        let statuses = snippets.map(|code| repl.job(&Snippet::new(code)).run().status());
        assert_eq!(statuses, [Status::Ok, Status::Ok, Status::Ok, Status::Exit], "{language}");
        assert_eq!(repl.call(&Snippet::new("x")).unwrap(), 3, "{language}");
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn an_error_in_a_microtask_or_after_an_await_keeps_its_message_and_status() {
    build_engine(Language::JavaScript);
    let (pool, limits) = (pool(1), Limits::default().memory(32 << 20));
    let interpreter = pool.interpreter(Language::JavaScript).limits(limits).load().unwrap();
    for (code, status, text) in [
        ("queueMicrotask(() => { throw new Error('mine') })", Status::Error, "Error: mine"),
        ("(async () => missing())(); 'saved'", Status::Error, "missing is not defined"),
        ("await 0; null.x", Status::Error, "TypeError"),
        ("await 0; new Uint8Array(1 << 26)", Status::MemoryLimit, "32 MiB"),
        ("await 0; const f = () => f() + 1; f()", Status::StackOverflow, "stack limit"),
    ] {
        let outcome = snippet(&interpreter, code);
        assert_eq!(outcome.status(), status, "{code}");
        assert_mentions(outcome.error_message().unwrap(), &[text]);
    }
    let program = pool.script(Language::JavaScript, "queueMicrotask(() => { throw new Error('boom') })");
    assert_mentions(stderr(&program.load().unwrap().command().run()), &["Uncaught Error: boom"]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn what_fails_in_the_background_never_fails_a_later_job() {
    build_engine(Language::JavaScript);
    let instance = pool(1).interpreter(Language::JavaScript).load().unwrap().instance().unwrap();
    let repl = instance.function::<Snippet, Value>("eval").unwrap();
    for (code, status, notice) in [
        ("Promise.reject(Error('a')); Promise.reject(Error('b')); 0", Status::Error, ""),
        ("Promise.reject(Error('a')); throw Error('b')", Status::Error, ""),
        ("for (const it of 'ab') queueMicrotask(() => { throw Error(it) })", Status::Error, ""),
        ("setTimeout(() => { throw Error('late') })", Status::Ok, "earlier job: Error: late"),
        ("setTimeout(async () => setTimeout(async () => late()))", Status::Ok, "earlier job: ReferenceError"),
    ] {
        assert_eq!(repl.job(&Snippet::new(code)).run().status(), status, "{code}");
        let wait = "await new Promise((go) => setTimeout(() => setTimeout(() => setTimeout(go))))";
        let next = repl.job(&Snippet::new(wait)).run();
        assert_eq!((next.status(), next.stderr().is_empty()), (Status::Ok, notice.is_empty()), "{code}");
        assert_mentions(stderr(&next), &[notice]);
    }
    let own = "await new Promise(() => setTimeout(() => { throw Error('own') }))";
    assert_mentions(repl.call(&Snippet::new(own)).unwrap_err(), &["own"]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_timer_that_is_dropped_gets_a_notice() {
    build_engine(Language::JavaScript);
    let source = "setInterval(() => {}, 1e6)
export function f(count) { for (let n = 0; n < 2; n++) { const id = setTimeout(() => {}); if (n >= count) clearTimeout(id) } }";
    let folder = folder();
    let script = write(&folder, "s.js", source);
    let run = wexec(&["run", &script, "-f", "f", "--input", "0"]).finish().exits(0);
    assert_mentions(&run.stderr, &["dropped a timer that was still set when the top level ended"]);
    let run = wexec(&["map", &script, "-f", "f"]).feed("0\n2\n").exits(0);
    let notice = "wexec: dropped 2 timers that were still set when the call ended\n";
    assert_eq!(run.lines().iter().map(|line| line["stderr"].as_str()).collect::<Vec<_>>(), [None, Some(notice)]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_function_that_is_not_exported_says_so() {
    build_engine(Language::JavaScript);
    let folder = folder();
    let run = |name, source| wexec(&["run", &write(&folder, name, source), "-f", "main", "-i", "1"]).finish();
    assert_eq!(run("s.js", "function main(n) { return n + 1 }").exits(0).stdout, "2\n");
    for (name, source) in [("s.mjs", "function main() {}"), ("s.js", "const main = () => {}")] {
        assert_mentions(run(name, source).exits(127).stderr, &["to export it", "`export function main`"]);
    }
}
