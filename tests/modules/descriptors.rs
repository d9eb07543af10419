//! After a snapshot or a rollback, what a guest remembers is still true: of its files, its segments and its generators.

use crate::fixture::*;
use std::collections::HashSet;
use wexec::{Function, Snippet};

const RUNAWAY: &str = "\nraise SystemExit(1)";

fn repl(pool: &Pool, folder: &tempfile::TempDir) -> Function<Snippet, Value> {
    build_engine(Language::Python);
    let builder = pool.interpreter(Language::Python).dir_rw(folder.path(), "/").scratch("/tmp");
    let instance = builder.limits(Limits::default().max_disk(1 << 20)).load().unwrap().instance().unwrap();
    instance.rollback(true).function("eval").unwrap()
}

#[track_caller]
fn eval(repl: &Function<Snippet, Value>, code: &str) -> Value {
    repl.call(&Snippet::new(code)).unwrap()
}

#[track_caller]
fn undo(repl: &Function<Snippet, Value>, code: &str) {
    assert_eq!(repl.job(&Snippet::new(format!("{code}{RUNAWAY}"))).run().status(), Status::Exit, "{code}");
}

#[test]
fn an_undone_call_leaves_each_descriptor_with_its_file_and_position() {
    let folder = folder();
    write(&folder, "lines", "123456789\n".repeat(100_000));
    let repl = repl(&pool(1), &folder);
    eval(&repl, "import os; f = open('f', 'w'); f.write('for '); lines = open('lines')");
    eval(&repl, "gone = open('gone', 'w+'); gone.write('still here'); os.remove('gone')");
    undo(&repl, "f.close(); gone.close(); g = open('g', 'w'); lines.read(50000); os.close(1); os.close(3)");
    undo(&repl, "lines.close(); other = open('f')");
    let seen =
        eval(&repl, "print(); f.write('f'); gone.seek(0); [len(lines.readlines()), gone.read(), open('g').read()]");
    assert_eq!((seen, read(&folder, "f")), (json!([100_000, "still here", ""]), "for f".to_owned()));
}

#[test]
fn neither_an_undone_call_nor_a_checkpoint_keeps_a_file_open() {
    let (folder, pool) = (folder(), pool(1));
    let repl = repl(&pool, &folder);
    // A worker can have 1,024.
    let open = "import os; fds = [os.open('file', os.O_CREAT | os.O_RDONLY) for _ in range(600)]";
    for _ in 0..3 {
        undo(&repl, open);
        eval(&repl, open);
        eval(&repl, "for fd in fds: os.close(fd)");
    }
}

#[test]
fn files_that_a_limit_has_closed_fail_and_name_no_other() {
    let folder = folder();
    let repl = repl(&pool(1), &folder);
    eval(&repl, "import os; fd = os.open('old', os.O_CREAT | os.O_WRONLY)");
    let fill = Snippet::new("big = open('/tmp/big', 'wb', 0)\nwhile True: big.write(bytes(1 << 20))");
    assert_eq!(repl.job(&fill).run().status(), Status::DiskLimit);
    let outcome = repl.job(&Snippet::new("new = open('new', 'w'); os.write(fd, b'for old')")).run();
    if read(&folder, "old") != "for old" {
        assert_mentions(outcome.error_message().unwrap(), &["Bad file descriptor"]);
    }
    assert_eq!(read(&folder, "new"), "");
}

#[test]
fn a_call_that_has_too_large_a_scratch_file_open_is_undone_like_any_other() {
    let folder = folder();
    let repl = repl(&pool(1), &folder);
    eval(&repl, "import os; kept = 1");
    let fill = Snippet::new("kept = 2; big = open('/tmp/big', 'wb'); big.truncate(2 << 20)\nwhile True: pass");
    assert_eq!(repl.job(&fill).run().status(), Status::DiskLimit);
    assert_eq!(eval(&repl, "[kept, os.listdir('/tmp')]"), json!([1, []]));
}

#[test]
fn a_job_reads_and_appends_to_the_files_of_its_top_level_and_cannot_write_over_them() {
    build_engine(Language::Python);
    let source = "
import logging
logging.basicConfig(filename='/out/log', level=logging.INFO, format='%(message)s')
table, report = open('/out/table', 'rb', 0), open('/out/report', 'w')
table.read(2); report.write('title')
def work(name):
    with open(f'/out/{name}', 'w') as result:
        logging.info(name)
        result.write(table.read(2).decode())
def overwrite():
    with open('/out/other', 'w'):
        report.write('line')";
    let folder = folder();
    write(&folder, "table", "abcdef");
    let script = pool(1).script(Language::Python, source).dir_rw(folder.path(), "/out").load().unwrap();
    let work = script.function::<str, ()>("work").unwrap();
    work.call("one").unwrap();
    // This one has a scratch folder too, which the top level did not.
    work.job("two").file("input", "").run().into_result().unwrap();
    assert_mentions(script.call::<_, ()>("overwrite", &()).unwrap_err(), &["Bad file descriptor"]);
    let contents = ["one", "two", "log", "report", "other"].map(|name| read(&folder, name));
    assert_eq!(contents, ["cd", "cd", "one\ntwo\n", "title", ""]);

    std::fs::rename(write(&folder, "new", "ABCDEF"), folder.path().join("table")).unwrap();
    assert_mentions(work.call("three").unwrap_err(), &["Bad file descriptor"]);
}

#[test]
fn no_generator_of_the_standard_library_repeats_from_job_to_job() {
    build_engine(Language::Python);
    let source = "
import random, sqlite3, tempfile, uuid
def draw():
    number, = sqlite3.connect(':memory:').execute('select random()').fetchone()
    return [tempfile.mktemp(dir='/'), str(random.random()), str(uuid.uuid4()), str(uuid.uuid7()), str(number)]
draw()";
    let script = pool(1).script(Language::Python, source).scratch("/").load().unwrap();
    let drawn: HashSet<_> = (0..10).flat_map(|_| script.call::<_, Vec<String>>("draw", &()).unwrap()).collect();
    assert_eq!(drawn.len(), 50);
}

/// Each `read_…` traps if its segment has been dropped. The import makes it an Extism plugin, which is snapshotted.
const SEGMENTS: &str = r#"(module (import "extism:host/env" "reset" (func))
  (memory 1) (data $early "a") (data $late "b") (data $active (i32.const 16) "c")
  (func (export "_initialize") (data.drop $early))
  (func (export "read_early") (memory.init $early (i32.const 0) (i32.const 0) (i32.const 1)))
  (func (export "read_late") (memory.init $late (i32.const 0) (i32.const 0) (i32.const 1)))
  (func (export "read_active") (memory.init $active (i32.const 0) (i32.const 0) (i32.const 1)))
  (func (export "read_nothing") (memory.init $early (i32.const 0) (i32.const 0) (i32.const 0)))
  (func (export "drop") (data.drop $late))
  (func (export "drop_and_trap") (data.drop $late) unreachable))"#;

#[test]
fn a_segment_stays_dropped_unless_that_is_undone() {
    let mut instance = pool(1).plugin_bytes(SEGMENTS).load().unwrap().instance().unwrap().rollback(true);
    for (function, succeeds) in [
        ("read_early", false),
        ("read_active", false),
        ("read_nothing", true),
        ("drop_and_trap", false),
        ("read_late", true),
        ("drop", true),
        ("read_late", false),
        ("read_late", false),
    ] {
        let status = instance.call::<Bytes, Bytes>(function, &"".into()).map_or_else(|it| it.status(), |_| Status::Ok);
        assert_eq!(status, if succeeds { Status::Ok } else { Status::Trap }, "{function}");
    }
}
