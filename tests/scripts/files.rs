//! The files that a Python script expects to find, and what it is told when it has no folder to write in.

use crate::fixture::*;
use wexec::PluginBuilder;

fn python(pool: &Pool, source: &str) -> PluginBuilder {
    build_engine(Language::Python);
    pool.script(Language::Python, source)
}

/// Runs a program, and returns its stdout and then its stderr.
fn output(script: PluginBuilder) -> String {
    let outcome = script.load().unwrap().command().run();
    String::from_utf8_lossy(&[outcome.stdout(), outcome.stderr()].concat()).into_owned()
}

#[test]
fn write_without_a_folder_names_the_option() {
    let (pool, data) = (pool(1), folder());
    for source in [
        "open('out.txt', 'w')",
        "import os; os.makedirs('out/plots')",
        "import tempfile; tempfile.mkdtemp()",
        "import sqlite3; sqlite3.connect('db')",
    ] {
        assert_mentions(output(python(&pool, source)), &["--scratch"]);
        assert_mentions(output(python(&pool, source).dir(data.path(), "/")), &["--scratch"]);
    }
}

#[test]
fn a_script_can_go_back_to_the_folder_that_it_started_in() {
    let source = "import contextlib, os\nfor _ in 1, 2:\n  with contextlib.chdir('/tmp'): print(os.getcwd())\nprint(os.getcwd())";
    assert_eq!(output(python(&pool(1), source).scratch("/tmp")), "/tmp\n/tmp\n/\n");
}

#[test]
fn other_missing_files_are_reported_as_in_cpython() {
    let pool = pool(1);
    assert_mentions(output(python(&pool, "open('in.txt')")), &["No such file or directory: 'in.txt'"]);
    assert_mentions(output(python(&pool, "open('a/b', 'w')").scratch("/")), &["No such file or directory: 'a/b'"]);
}

#[test]
fn temporary_files_go_to_the_scratch_folder_wherever_it_is() {
    let source = "
import sqlite3, tempfile
database = sqlite3.connect('')
database.executescript('pragma cache_size = 1; create table t as select zeroblob(1000000)')
print(tempfile.gettempdir())";
    assert_eq!(output(python(&pool(1), source).scratch("/some/where")), "/some/where\n");
}

#[test]
fn descriptor_of_a_granted_folder_cannot_be_replaced() {
    assert_mentions(output(python(&pool(1), "import os; os.dup2(1, 3)").scratch("/")), &["granted folder"]);
}

#[test]
fn each_job_starts_with_the_descriptors_of_the_top_level() {
    let source = "
import os
null, random, out = os.open(os.devnull, os.O_WRONLY), open('/dev/urandom', 'rb'), os.dup(1)
def f():
    print('a', end='')
    os.dup2(null, 1)
    print('hidden')
    os.write(out, b'b')
    return random.read(16).hex()";
    let pool = pool(1);
    let function = python(&pool, source).load().unwrap().function::<(), String>("f").unwrap();
    let [first, second] = [(); 2].map(|()| function.job(&()).run());
    assert_eq!([first.stdout(), second.stdout()], [b"ab"; 2]);
    assert_ne!(first.result().unwrap(), second.result().unwrap());
}

#[test]
fn database_is_locked_against_other_instances_until_its_last_connection_lets_go() {
    let source = "
import sqlite3
connections = {}
def run(order):
    name, statement = order
    if name not in connections:
        connections[name] = sqlite3.connect('db', timeout=0, autocommit=True)
    try:
        return str(connections[name].execute(statement).fetchall())
    except sqlite3.OperationalError as error:
        return str(error)";
    let (pool, data) = (pool(2), folder());
    let script = python(&pool, source).dir_rw(data.path(), "/").load().unwrap();
    let mut instances = [(); 2].map(|()| script.instance().unwrap());
    for (instance, connection, statement, expected) in [
        (0, "a", "create table t(i)", "[]"),
        (0, "a", "begin", "[]"),
        (0, "a", "select * from t", "[]"),
        (0, "b", "begin immediate", "[]"),
        (0, "a", "commit", "[]"),
        (1, "a", "insert into t values (1)", "database is locked"),
        (0, "b", "insert into t values (2)", "[]"),
        (0, "b", "commit", "[]"),
        (1, "a", "select * from t", "[(2,)]"),
    ] {
        let answer: String = instances[instance].call("run", &(connection, statement)).unwrap();
        assert_eq!(answer, expected, "{statement}");
    }
}
