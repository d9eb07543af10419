//! What holds for scripts in both languages.

use crate::fixture::*;
use std::time::SystemTime;
use wexec::{HostCall, HostError};

fn probes() -> impl Iterator<Item = String> {
    in_each_language(["py", "js"])
        .map(|(_, extension)| format!("{}/tests/data/scripts/probe.{extension}", root().display()))
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn nothing_passes_from_one_job_to_the_next() {
    let data = folder();
    write(&data, "module.js", "export const state = { isUsed: false }");
    for path in probes() {
        let script = pool(1).plugin(&path).dir(data.path(), "/data").scratch("/tmp").load().unwrap();
        for _ in 0..3 {
            assert_eq!(
                script.call::<_, Value>("leave_traces", &()).unwrap(),
                json!([1, false, false, false, 1]),
                "{path}"
            );
        }
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn random_numbers_the_clock_variables_and_grants_are_the_jobs_own() {
    let (pool, mut numbers) = (pool(1), Vec::new());
    for (path, name) in probes().flat_map(|path| [(path.clone(), "one"), (path, "two")]) {
        let data = folder();
        write(&data, "name", name);
        let script = pool.plugin(&path).dir(data.path(), "/data").env("NAME", name).load().unwrap();
        let surroundings = script.function::<(), Value>("surroundings").unwrap();
        for _ in 0..3 {
            let before = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
            let seen = surroundings.call(&()).unwrap();
            assert_eq!((&seen["env"], &seen["file"]), (&json!({"NAME": name}), &json!(name)));
            assert!(seen["now"].as_f64().unwrap() > before - 0.002 && !numbers.contains(&seen["random"]), "{seen}");
            numbers.push(seen["random"].clone());
        }
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn each_way_of_running_away_gets_its_status() {
    for path in probes() {
        let script =
            pool(1).plugin(&path).limits(Limits::default().memory(32 << 20).max_output(1 << 20)).load().unwrap();
        for (function, limits, status) in [
            ("spin", timeout(300), Status::Timeout),
            ("spin", Limits::default().cpu_time(ms(100)), Status::CpuLimit),
            ("sleep", timeout(100), Status::Timeout),
            ("backtrack", timeout(100), Status::Timeout),
            ("hog", Limits::default(), Status::MemoryLimit),
            ("hog_in_small_pieces", Limits::default(), Status::MemoryLimit),
            ("recurse", Limits::default(), Status::StackOverflow),
            ("flood", Limits::default(), Status::OutputLimit),
            ("leave", Limits::default(), Status::Exit),
        ] {
            let outcome = script.function::<(), ()>(function).unwrap().job(&()).limits(limits).run();
            assert_eq!(outcome.status(), status, "{path}: {function}: {:?}", outcome.result());
            assert!(function != "spin" || outcome.stdout() == b"started\n");
        }
        for kind in ["set", "nan", "function", "cycle"] {
            assert_eq!(
                script.call::<_, Value>("not_json", kind).unwrap_err().status(),
                Status::InvalidOutput,
                "{path}: {kind}"
            );
        }
        assert_eq!(script.call::<_, Value>("echo", &Bytes::from("{")).unwrap_err().status(), Status::InvalidInput);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_program_that_runs_out_of_memory_or_stack_gets_that_status_too() {
    let python = ["a = []\nwhile True: a.append(bytes(1 << 20))", "def f(): f()\nf()"];
    let javascript = ["for (const a = []; ; ) a.push(new Uint8Array(1 << 20))", "const f = () => f() + 1; f()"];
    for (language, sources) in in_each_language([python, javascript]) {
        let run = |source| {
            pool(1)
                .script(language, source)
                .limits(Limits::default().memory(32 << 20))
                .load()
                .unwrap()
                .command()
                .run()
                .status()
        };
        assert_eq!(sources.map(run), [Status::MemoryLimit, Status::StackOverflow]);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_traceback_has_the_scripts_frames_and_none_of_the_engines() {
    for path in probes() {
        let script = pool(1).load(&path).unwrap();
        assert_eq!(script.call::<_, u8>("later", &5).unwrap(), 5);
        let error = script.call::<_, u8>("later", &()).unwrap_err();
        assert_eq!(error.status(), Status::Error);
        assert!(error.to_string().ends_with("Error: there is no value"), "{error}");
        let lines = error.backtrace().unwrap().lines().map(str::trim_start);
        let frames: Vec<_> = lines.filter(|line| line.starts_with("File ") || line.starts_with("at ")).collect();
        assert!(frames.len() == 2 && frames.iter().all(|frame| frame.contains(&path)), "{frames:?}");
        assert_mentions(frames.concat(), &["later", "inner"]);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_script_reaches_host_functions_and_settings() {
    let lookup = |_: &HostCall, key: String| if key == "tea" { Ok(3) } else { Err(HostError::new("sold out")) };
    for path in probes() {
        let builder = pool(1).plugin(&path).config("lang", "en").host_fn("lookup", lookup);
        let script = builder.host_fn("add", |_, (a, b): (u8, u8)| Ok(a + b)).load().unwrap();
        assert_eq!(script.call::<_, Value>("ask", "tea").unwrap(), json!([3, 3, "en", null]));
        assert_eq!(script.call::<_, Value>("ask", "rum").unwrap(), "sold out");
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn without_a_function_a_script_is_a_program() {
    for path in probes() {
        let run = |arguments: &[&str]| wexec(&["run", &path, "--env", "WHO=me", "--"]).args(arguments).feed("in");
        assert_mentions(run(&["a b"]).exits(7).stdout, &["top level\n", "'a b'", " me IN\n"]);
        let failed = run(&[]).exits(1);
        assert_mentions(&failed.stderr, &["there is no value", "inner"]);
        assert!(!failed.stderr.contains("wexec_") && !failed.stderr.contains("<engine>"), "{}", failed.stderr);

        // Loading runs none of it, and each job has its own arguments and variables.
        let loaded = pool(1).plugin(&path).load_outcome();
        assert_eq!(loaded.stdout(), b"");
        let script = loaded.into_result().unwrap();
        for word in ["first", "second"] {
            let outcome = script.command().args([word]).env("WHO", word).stdin(word).run();
            assert_eq!(String::from_utf8_lossy(outcome.stdout()).to_lowercase().matches(word).count(), 3);
        }
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn the_top_level_runs_once_for_a_map_and_its_failure_is_a_load_error() {
    for path in probes() {
        let mapped = wexec(&["map", &path, "-f", "echo", "-v"]).feed("{\"a\": [1.5, null]}\n\"é\"\n").exits(0);
        assert_eq!(
            mapped.lines(),
            [
                json!({"index": 0, "status": "ok", "output": {"a": [1.5, null]}}),
                json!({"index": 1, "status": "ok", "output": "é"})
            ]
        );
        assert_eq!(mapped.stderr.matches("top level").count(), 1, "{}", mapped.stderr);
    }
    let folder = folder();
    let sources = [
        ("s.py", "print('so far')\ndef f(): pass\n1 / 0"),
        ("s.js", "console.log('so far')\nexport function f() {}\nnull.x"),
    ];
    for (_, (name, source)) in in_each_language(sources) {
        let failed = wexec(&["map", &write(&folder, name, source), "-f", "f"]).feed("1\n2\n").exits(126);
        assert_mentions(&failed.stderr, &["so far", "the top level of", name]);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_syntax_error_is_placed_and_told_once() {
    let folder = folder();
    let sources =
        [("bad.py", "x = 1\ndef f(x): x = = 2\n", 15), ("bad.js", "let x;\nexport function f(x) { x = = 2 }\n", 28)];
    for (_, (name, source, column)) in in_each_language(sources) {
        for flags in [&["-f", "f"][..], &[]] {
            let failed = wexec(&["map", &write(&folder, name, source)]).args(flags).feed("1\n2\n3\n").exits(126);
            assert_mentions(&failed.stderr, &[name, "SyntaxError", &format!("at line 2 column {column}\n")]);
            assert_eq!((&*failed.stdout, failed.stderr.lines().count()), ("", 1));
        }
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_source_file_runs_however_it_was_saved() {
    let folder = folder();
    let sources = [
        ("s.py", "text = \"\"\"é\n\"\"\"\nprint(len(text))\n"),
        ("s.MJS", "const text = `é\n`\nconsole.log(text.length)\n"),
    ];
    for (_, (name, source)) in in_each_language(sources) {
        let run = |bytes: &[u8]| wexec(&["run", &write(&folder, name, bytes)]).finish();
        let all = format!("\u{feff}#!/usr/bin/env wexec\n{source}").replace('\n', "\r\n");
        let utf16: Vec<_> = all.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [source.as_bytes(), all.as_bytes(), &utf16] {
            assert_eq!(run(saved).exits(0).stdout, "2\n");
        }
        assert_eq!(run(b"").exits(0).stdout, "");
        assert_mentions(run(b"'caf\xe9'").exits(126).stderr, &["save it as UTF-8"]);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn inspect_lists_functions_and_runs_nothing() {
    let folder = folder();
    let python = "import missing\nwhile True: pass\nasync def f(x: int = 1):\n    'Does it.'\ndef g(): pass\nclass C:\n    def m(self): pass";
    let javascript = "import d, { a } from './missing.js'; for (;;);\nexport async function f(x = 1) {}\nexport function g() {}\nfunction m() {}";
    for (_, (name, source, signature)) in
        in_each_language([("s.py", python, "async def f(x: int=1)"), ("s.js", javascript, "async function f(x = 1)")])
    {
        let info = wexec(&["inspect", &write(&folder, name, source), "--json"]).finish().exits(0).line();
        let [f, g] = &info["functions"].as_array().unwrap()[..] else { panic!("{info}") };
        assert_eq!(
            [&info["kind"], &f["signature"], &f["input"], &g["name"], &g["input"]],
            ["script", signature, "value", "g", "none"]
        );
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_batch_line_may_hold_its_script() {
    let python = ["open('out', 'w').write(open('in').read() + input())", "def f(x): return x + 1"];
    let javascript =
        ["wexec.writeFile('out', wexec.readFile('in') + wexec.readLine())", "export const f = (x) => x + 1"];
    for (language, [program, function]) in in_each_language([python, javascript]) {
        let mut batch = wexec(&["batch"]).start();
        let line = batch.ask(json!({"source": program, "language": language.id(), "stdin": "b\n", "files": {"in": "a"}, "collect": ["out"]}));
        assert_eq!(line["files"], json!({"out": "ab"}), "{line}");
        assert_eq!(
            batch.ask(json!({"source": function, "language": language.id(), "function": "f", "input": 1}))["output"],
            2
        );
        assert_mentions(&batch.ask(json!({"source": function}))["error"], &["both `source` and `language`"]);
        assert_mentions(&batch.ask(json!({"source": "", "language": "cobol"}))["error"], &["python", "javascript"]);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_first_async_call_runs_the_top_level_without_blocking() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let sources =
        ["import wexec\nn = wexec.n()\ndef f(x): return x + n", "const n = wexec.n(); export const f = (x) => x + n"];
    for (language, source) in in_each_language(sources) {
        // The host function needs the one thread that awaits the call.
        let answer = runtime.block_on(async {
            let script = pool(1)
                .script(language, source)
                .host_fn_async("n", async |_, (): ()| Ok(40))
                .load_async()
                .await
                .unwrap();
            let (first, second) =
                tokio::join!(script.call_async::<_, u8>("f", &1), script.call_async::<_, u8>("f", &2));
            [first.unwrap(), second.unwrap()]
        });
        assert_eq!(answer, [41, 42]);
    }
}
