//! What a restored session and a twin have, and what they do not.

use super::{start, text};
use crate::fixture::*;
use wexec::{HostCall, JobError, LoadError, Session, Snippet};

fn python(pool: &Pool) -> wexec::PluginBuilder {
    build_engine(Language::Python);
    pool.interpreter(Language::Python)
}

/// One that is restored, one that is restored from a thin state, and a twin.
fn copies(pool: &Pool, session: &Session) -> [Session; 3] {
    let [whole, thin] = [session.save(), session.save_thin()].map(|saved| start(pool.restore(saved.unwrap())));
    [whole, thin, session.fork().unwrap()]
}

#[test]
fn each_copy_has_the_folder_and_its_open_files() {
    let pool = pool(1);
    let session = start(python(&pool));
    let set_up = "import os, sqlite3
os.makedirs('a/empty'); open('a/né', 'w').write('0123456789'); os.utime('a/né', (5, 5)); os.utime('a', (7, 7))
reader = open('a/né', 'rb', buffering=0); reader.read(3); same = os.dup(reader.fileno())
appender = open('log', 'a'); appender.write('buffered ')
db = sqlite3.connect('db'); db.execute('create table t (n)'); db.execute('insert into t values (1)'); db.commit()
os.chdir('a')";
    text(&session, set_up);
    let check = "assert (os.getcwd(), sorted(os.listdir()), os.stat('.').st_mtime) == ('/a', ['empty', 'né'], 7)
os.chdir('/'); appender.write('on'); appender.close()
assert (reader.read(2), os.read(same, 2), open('log').read(), os.stat('a/né').st_mtime) == (b'34', b'56', 'buffered on', 5)
sorted(os.listdir()), db.execute('select n from t').fetchall()";
    for copy in copies(&pool, &session).iter().chain([&session]) {
        assert_eq!(text(copy, check), "(['a', 'db', 'log'], [(1,)])");
    }
}

#[test]
fn each_copy_has_the_links_and_the_open_files_that_were_renamed_or_removed() {
    let pool = pool(1);
    let session = start(python(&pool));
    let set_up = "import os, sqlite3
db = sqlite3.connect('db'); db.execute('create table t (n)'); db.execute('insert into t values (1)')
os.mkdir('a'); open('a/né', 'w').write('0123456789'); os.utime('a/né', (5, 5))
os.symlink('a/né', 'soft'); os.symlink('missing', 'broken'); os.link('a/né', 'hard')
reader = open('hard', 'rb', buffering=0); reader.read(3); os.rename('hard', 'moved')
gone = open('gone', 'w+'); gone.write('kept'); gone.flush(); os.remove('gone')";
    text(&session, set_up);
    let check = "gone.seek(0); db.commit()
assert (reader.read(2), gone.read()) == (b'34', 'kept')
assert (os.readlink('broken'), os.path.samefile('soft', 'moved'), os.stat('moved').st_mtime) == ('missing', True, 5)
sorted(os.listdir()), sqlite3.connect('db').execute('select n from t').fetchall()";
    for copy in copies(&pool, &session).iter().chain([&session]) {
        assert_eq!(text(copy, check), "(['a', 'broken', 'db', 'moved', 'soft'], [(1,)])");
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn copies_draw_other_numbers_unless_a_seed_was_chosen_and_their_clocks_go_on() {
    let scripts = [
        [
            "import os, random, time, uuid; own = random.Random(); random.random(); time.sleep(0.2)",
            "[random.random(), own.random(), os.urandom(8).hex(), str(uuid.uuid4())]",
            "[time.monotonic(), time.process_time(), time.time()]",
        ],
        [
            "Math.random(); performance.now(); await new Promise((done) => setTimeout(done, 200))",
            "[Math.random(), Math.random(), crypto.randomUUID(), require('crypto').randomInt(1e9)]",
            "[performance.now(), process.uptime(), Date.now()]",
        ],
    ];
    for ((language, [set_up, draw, clocks]), seed) in
        in_each_language(scripts).flat_map(|it| [(it, None), (it, Some(7))])
    {
        let pool = pool(1);
        let session = start(seed.into_iter().fold(pool.interpreter(language), wexec::PluginBuilder::seed));
        text(&session, set_up);
        let before: [f64; 3] = session.run_code(clocks).output().unwrap();
        let other_seed = start(pool.restore(session.save().unwrap()).seed(8));
        let all: Vec<_> = copies(&pool, &session).into_iter().chain([session, other_seed]).collect();
        let drawn: Vec<[Value; 4]> = all.iter().map(|it| it.run_code(draw).output().unwrap()).collect();
        for index in 0..4 {
            let distinct: std::collections::HashSet<_> = drawn.iter().map(|it| &it[index]).collect();
            assert_eq!(distinct.len(), if seed.is_some() { 2 } else { 5 }, "{drawn:?}");
        }
        for after in all.iter().map(|it| it.run_code(clocks).output::<[f64; 3]>().unwrap()) {
            assert!(after.iter().zip(before).all(|(&after, before)| after >= before), "{before:?} {after:?}");
        }
    }
    let pool = pool(1);
    let session = start(python(&pool));
    text(&session, "import copy, random; random.seed(1); own = copy.deepcopy(random.Random(1))");
    for copy in copies(&pool, &session) {
        assert_eq!(text(&copy, "random.random(), own.random()"), "(0.13436424411240122, 0.13436424411240122)");
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_restored_session_has_only_the_grants_and_functions_that_it_is_given_again() {
    let scripts = [
        [
            "import os; kept = open('/old/file'); own = open('own', 'w'); os.environ['OWN'] = 'c'; spare = 5",
            "[os.environ.get(it) for it in ['OLD', 'NEW', 'OWN']] + [open('/new/file').read(), os.path.exists('/old'), f(), spare]",
            "kept.read()",
        ],
        [
            "const fs = require('fs'), kept = fs.openSync('/old/file'), own = fs.openSync('own', 'w'); process.env.OWN = 'c'; spare = 5",
            "[...['OLD', 'NEW', 'OWN'].map((it) => process.env[it] ?? null), fs.readFileSync('/new/file', 'utf8'), fs.existsSync('/old'), f(), spare]",
            "fs.readFileSync(kept, 'utf8')",
        ],
    ];
    let (pool, folder) = (pool(1), folder());
    write(&folder, "file", "granted");
    let with_functions = |builder: wexec::PluginBuilder, value: u32| {
        ["f", "spare"].into_iter().fold(builder, |it, name| it.host_fn(name, move |_: &HostCall, (): ()| Ok(value)))
    };
    for (language, [set_up, show, read_kept]) in in_each_language(scripts) {
        let builder = pool.interpreter(language).env("OLD", "a").secret("KEY", "open sesame", ["a.example"]);
        let session = start(with_functions(builder.dir(folder.path(), "/old"), 1));
        session.document_host_fn("f", "() -> int", "Gives a number.");
        text(&session, set_up);
        let saved = pool.restore(session.save().unwrap());

        let refused = saved.clone().host_fn("f", |_: &HostCall, (): ()| Ok(0)).load().unwrap_err();
        assert!(matches!(&refused, LoadError::MissingHostFunctions { names, .. } if names == &["spare"]), "{refused}");
        let other = start(with_functions(saved.clone().env("NEW", "b").dir(folder.path(), "/new"), 2));
        assert_eq!(other.run_code(show).output::<Value>().unwrap(), json!([null, "b", "c", "granted", false, 2, 5]));
        assert_mentions(other.run_code(read_kept).text().to_lowercase(), &["bad file descriptor"]);
        assert_mentions(other.describe(), &["Gives a number.", "no network"]);
        let same = start(with_functions(saved.dir(folder.path(), "/old"), 2));
        assert_mentions(text(&same, read_kept), &["granted"]);
    }
}

#[test]
fn the_limits_of_a_restored_session_are_those_that_it_is_given() {
    let pool = pool(1);
    let session = start(python(&pool));
    text(&session, "table = {n: str(n) for n in range(100)}\nprint(table[7]); table");
    let small = session.save_thin().unwrap();
    assert!(small.len() < 256 << 10, "{}", small.len());
    text(&session, "data = bytes(range(256)) * (160 << 10); open('file', 'wb').write(data[:2 << 20])");
    let saved = pool.restore(session.save().unwrap());
    let status = |limits| saved.clone().limits(limits).load().unwrap().session().unwrap_err().status();
    assert_eq!(status(Limits::default().memory(32 << 20)), Status::MemoryLimit);
    assert_eq!(status(Limits::default().max_disk(1 << 20)), Status::DiskLimit);
    assert_mentions(saved.clone().limits(Limits::default().max_module(1 << 20)).load().unwrap_err(), &["max-module"]);

    let plugin = saved.clone().load().unwrap();
    assert_mentions(plugin.instance().unwrap_err(), &["start it with `session`"]);
    assert_mentions(plugin.call::<_, ()>("eval", &Snippet::new("1")).unwrap_err(), &["only runs as a session"]);
    // The limits of its steps do not bound a state.
    let plugin = saved.limits(timeout(5).max_input(1000).max_output(1000)).load().unwrap();
    let twin = plugin.session().unwrap().fork().unwrap();
    assert_eq!(twin.job(&"len(data)".into()).limits(timeout(60_000)).run().status(), Status::Ok);
}

#[test]
fn twins_share_the_pages_that_they_have_not_written() {
    let session = start(python(&pool(1)));
    text(&session, "import zlib; data = bytes(range(256)) * (256 << 10)");
    let sum = text(&session, "zlib.crc32(data)");
    for twin in [(); 3].map(|()| session.fork().unwrap()) {
        let step = twin.run_code("zlib.crc32(data)");
        assert_eq!(step.text(), sum);
        assert!(kibibytes(step.outcome().worker_pid().unwrap(), "RssAnon") < 32 << 10);
    }
}

#[test]
fn scripts_and_plugins_are_saved_as_instances() {
    build_engine(Language::Python);
    let pool = pool(1);
    let script = "seen = []\ndef add(item):\n    seen.append(item)\n    return seen if item else 1 / 0";
    let mut instance = pool.script(Language::Python, script).load().unwrap().instance().unwrap();
    instance.call::<_, Value>("add", &1).unwrap();
    for saved in [instance.save(), instance.save_thin()] {
        let mut restored = pool.restore(saved.unwrap()).load().unwrap().instance().unwrap();
        assert_eq!(restored.call::<_, Value>("add", &2).unwrap(), json!([1, 2]));
        let error = restored.call::<_, Value>("add", &0).unwrap_err();
        assert!(matches!(&error, JobError::Exception { backtrace, .. } if backtrace.contains("1 / 0")), "{error:?}");
    }

    let mut extism = pool.plugin(guest("for_extism")).load().unwrap().instance().unwrap();
    extism.call::<Bytes, Bytes>("append", &"a".into()).unwrap();
    let restored = pool.restore(extism.save().unwrap()).load().unwrap().instance().unwrap();
    assert_mentions(extism.save_thin().unwrap_err(), &["only a script or session"]);
    for mut copy in [restored, extism.fork().unwrap(), extism] {
        assert_eq!(copy.call::<Bytes, Bytes>("append", &"b".into()).unwrap(), "ab".into());
    }

    let module = r#"(module (table 1 funcref) (func (export "f") (table.set (i32.const 0) (ref.null func))))"#;
    let mut changing = pool.plugin_bytes(module).load().unwrap().instance().unwrap();
    assert_mentions(changing.save().unwrap_err(), &["cannot be saved", "table"]);
    assert_mentions(changing.fork().unwrap_err(), &["cannot be forked", "table"]);
    changing.call::<_, ()>("f", &()).unwrap();
}

#[tokio::test]
async fn a_save_or_a_fork_that_is_dropped_leaves_the_session_whole() {
    let pool = pool(1);
    let session = python(&pool).load_async().await.unwrap().session_async().await.unwrap();
    for round in 0..12 {
        session.run_code_async(&Snippet::new("data = bytes([n]) * (20 << 20)").input("n", &round)).await;
        let patience = ms(round);
        let _ = tokio::time::timeout(patience, session.save_thin_async()).await;
        let _ = tokio::time::timeout(patience, session.fork_async()).await;
        let twin = session.fork_async().await.unwrap();
        assert_eq!(twin.run_code_async(&"data[-1]".into()).await.text(), round.to_string());
    }
}

/// The other process is a server. Its engine has other code and another image, as one that was built from changed sources.
#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_state_opens_in_another_process_whose_engine_has_changed() {
    build_engine(Language::JavaScript);
    let (pool, folder) = (pool(1), folder());
    let session = start(pool.interpreter(Language::JavaScript));
    text(&session, "const numbers = (function* () { yield* [1, 2, 3] })(); numbers.next()");
    let (whole, thin) = (session.save().unwrap(), session.save_thin().unwrap());

    let engine = within(&folder, "javascript-1");
    copy_folder(store("engines").join("javascript-1"), &engine);
    let mut digests = std::fs::read_to_string(format!("{engine}/digests")).unwrap();
    for part in ["code.wasm", "image"] {
        let before = std::fs::read(format!("{engine}/{part}")).unwrap();
        let mut after = before.clone();
        let places = before.windows(12).enumerate().filter(|(_, it)| it == b"not a functi").map(|(at, _)| at);
        places.for_each(|at| after[at..at + 3].copy_from_slice(b"NOT"));
        digests = digests.replace(&*blake3::hash(&before).to_hex(), &blake3::hash(&after).to_hex());
        std::fs::write(format!("{engine}/{part}"), after).unwrap();
    }
    std::fs::write(format!("{engine}/digests"), digests).unwrap();

    let server =
        crate::server::http::Server::of(wexec(&["serve", "--http", "0"]).env("WEXEC_ENGINE_DIR", folder.path()));
    let import =
        |state: &[u8]| server.ask("POST /v1/sessions/import", &["Content-Type: application/octet-stream"], state);
    let run = |started: &Value, code| {
        let path = format!("/v1/sessions/{}/run", started["id"].as_str().unwrap());
        server.post(&path, json!({"code": code})).json()["text"].to_string()
    };
    import(&thin).is_refusal(400, &["thin state needs the same build of the engine `javascript`"]);
    let (new, old) = (server.post("/v1/sessions", json!({"language": "javascript"})).json(), import(&whole).json());
    assert_mentions(run(&new, "(0)()"), &["NOT a function"]);
    assert_mentions(run(&old, "(0)()"), &["not a function"]);

    let export =
        |query| server.ask(&format!("GET /v1/sessions/{}/export{query}", old["id"].as_str().unwrap()), &[], "");
    export("?thin=true").is_refusal(400, &["cannot be saved as thin"]);
    assert_eq!(run(&old, "numbers.next().value"), r#""2""#);
    assert_eq!(text(&start(pool.restore(export("").body)), "numbers.next().value"), "3");
}
