//! Modules are imported once, and each script starts from there with nothing of another's.

use crate::fixture::nats::{Server, drain};
use crate::fixture::*;
use std::collections::HashSet;
use wexec::Snippet;

/// It notes each time that it is imported.
const COUNTED: &str = "
import os, random
open('/log/imports', 'a').write('x')
seen, own, chosen, lang = [], random.Random(), random.Random(7), os.environ.get('LANG')";

const PROGRAM: &str = "
import sys
print('counted' in sys.modules)
import counted, random, tempfile, uuid
counted.seen.append(1)
print(counted.seen, counted.lang, counted.chosen.random(), sys.argv[1:], sys.path, __name__)
print(random.random(), counted.own.random(), uuid.uuid4(), tempfile.mkdtemp())";

#[test]
fn programs_share_one_import_but_no_state_and_no_random_number() {
    build_engine(Language::Python);
    let (pool, packages, log) = (pool(2), folder(), folder());
    write(&packages, "counted.py", COUNTED);
    let builder = |source: &str| {
        let script = pool.script(Language::Python, source).packages(packages.path()).dir_rw(log.path(), "/log");
        script.scratch("/tmp").env("LANG", "en")
    };
    let run = |script: wexec::PluginBuilder| {
        let outcome = script.load().unwrap().command().args(["tea"]).run();
        assert_eq!(outcome.status(), Status::Ok, "{}", String::from_utf8_lossy(outcome.stderr()));
        str::from_utf8(outcome.stdout()).unwrap().lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let (plain, modules) = (run(builder(PROGRAM)), ["counted", "tempfile", "uuid"]);
    assert_eq!((&*plain[0], read(&log, "imports")), ("False", "x".into()));

    let mut drawn = HashSet::new();
    for number in 0..4 {
        let lines = run(builder(&format!("{PROGRAM}\n# {number}")).preload(modules));
        assert_eq!(lines[..2], ["True", &plain[1]]);
        assert!(lines[2].split(' ').all(|value| drawn.insert(value.to_owned())), "{lines:?}");
    }
    let function =
        builder("import counted\nfirst = counted.own.random()\ndef f(): return [first, counted.own.random()]");
    let function = function.preload(modules).load().unwrap();
    let [one, other] = [(); 2].map(|()| function.call::<_, [f64; 2]>("f", &()).unwrap());
    assert!(one[0] == other[0] && one[1] != other[1], "{one:?} {other:?}");
    assert_eq!(read(&log, "imports"), "xx");

    // What a module can see as it is imported keeps two snapshots apart.
    assert_mentions(&run(builder(PROGRAM).preload(modules).env("LANG", "de"))[1], &["[1] de"]);
    run(builder(PROGRAM).preload(modules).tenant("other"));
    assert_eq!(read(&log, "imports"), "xxxx");
}

#[test]
fn snippets_start_from_it_and_a_module_that_fails_is_named() {
    build_engine(Language::Python);
    let interpreter = |module| pool(1).interpreter(Language::Python).preload([module]).load();
    let code = Snippet::new("import sys; ['statistics' in sys.modules, 'statistics' in globals()]");
    assert_eq!(interpreter("statistics").unwrap().call::<_, Value>("eval", &code).unwrap(), json!([true, false]));
    assert_mentions(interpreter("statistic").unwrap_err(), &["cannot preload `statistic`", "No module named"]);

    let batch = wexec(&["batch", "--preload", "json,statistic"]).finish();
    assert_mentions(batch.stderr, &["cannot preload `statistic`", "No module named 'statistic'"]);
    assert_mentions(wexec(&["batch", "--preload", "a b"]).finish().exits(2).stderr, &["as `import` names them"]);
}

/// A script that says which of two modules it starts with, and a module of another kind.
fn lines() -> String {
    let source = "import sys; print([name for name in ('fractions', 'uuid') if name in sys.modules])";
    format!(
        "{}\n{}\n",
        json!({"source": source, "language": "python"}),
        json!({"module": guest("probe"), "function": "count"})
    )
}

#[test]
fn the_source_lines_of_a_batch_start_from_it() {
    build_engine(Language::Python);
    let batch = wexec(&["batch", "--preload", "uuid"]).feed(lines()).exits(0);
    assert_eq!(batch.lines()[0]["stdout"], "['uuid']\n");
    assert_eq!(batch.statuses(), ["ok", "ok"]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn both_a_serving_machine_and_its_client_can_ask_for_it() {
    build_engine(Language::Python);
    let server = Server::start(&["-js"]);
    let machine = server.serve(&["--preload", "fractions"]);
    let batch = wexec(&["batch", "--preload", "uuid", "--nats", &server.url()]).feed(lines()).exits(0);
    assert_eq!(batch.lines()[0]["stdout"], "['fractions', 'uuid']\n");
    assert_eq!(drain(machine), 2);
}
