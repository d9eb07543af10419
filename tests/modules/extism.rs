//! Plugins that were built for Extism run unchanged.

use crate::fixture::*;
use std::process::Command;
use wexec::{HostCall, JobError, ModuleKind};

/// A plugin that the crate `extism-pdk` ships.
fn shipped(name: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1", "--filter-platform=wasm32-wasip1"]);
    let metadata: Value = serde_json::from_str(&succeed(cargo.current_dir(root().join("plugins")))).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "extism-pdk").unwrap();
    package["manifest_path"].as_str().unwrap().replace("Cargo.toml", name)
}

fn call(plugin: &Plugin, name: &str, input: &str) -> Result<String, JobError> {
    plugin.call::<Bytes, Bytes>(name, &input.into()).map(|bytes| String::from_utf8(bytes.into()).unwrap())
}

/// A plugin with these `functions`, which may use the imports named here.
fn written(functions: &str) -> String {
    let imports = [
        ("alloc", "(param i64) (result i64)"),
        ("free", "(param i64)"),
        ("length", "(param i64) (result i64)"),
        ("store_u8", "(param i64 i32)"),
        ("store_u64", "(param i64 i64)"),
        ("load_u64", "(param i64) (result i64)"),
        ("output_set", "(param i64 i64)"),
        ("error_set", "(param i64)"),
        ("var_get", "(param i64) (result i64)"),
        ("var_set", "(param i64 i64)"),
    ];
    let imports =
        imports.map(|(name, ty)| format!(r#"(import "extism:host/env" "{name}" (func ${name} {ty}))"#)).concat();
    format!(
        r#"(module {imports} (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32))) {functions}
           (func $letter (param i32) (result i64) (local i64)
             (call $store_u8 (local.tee 1 (call $alloc (i64.const 1))) (local.get 0)) (local.get 1))
           (func $answer (param i32) (call $output_set (call $letter (local.get 0)) (i64.const 1))))"#
    )
}

/// What Extism itself gives for these batch lines.
fn under_extism(extism: &std::path::Path, lines: &str) -> Vec<Value> {
    let mut python = Command::new("python3");
    python.arg(root().join("tests/data/under_extism.py")).env("PYTHONPATH", extism).feed(lines).exits(0).lines()
}

#[test]
#[cfg_attr(no_pip, ignore = "needs python3 with pip")]
fn the_allocator_gives_the_handles_that_extisms_gives() {
    let extism = from_pip(&["extism-sys==1.41.0"]);
    // Each function allocates and frees at random, and answers with a hash of every handle and length that it has seen.
    let mut random = Random(23);
    let mut function = |(index, most): (usize, u64)| {
        let mut step = |_| match (random.below(16), random.below(3)) {
            (slot, 0) => format!("(call $free (local.get {slot})) (call $note (call $length (local.get {slot})))"),
            (slot, _) => format!("(call $note (local.tee {slot} (call $alloc (i64.const {}))))", random.below(most)),
        };
        let steps: String = (0..100).map(&mut step).collect();
        format!(
            r#"(func (export "{index}") (local {}) (loop {steps} (br_if 0 (call $again))) (call $answer_hash))"#,
            "i64 ".repeat(16)
        )
    };
    let sizes = [8, 200, 200, 3000, 3000, 70_000];
    let functions: String = sizes.into_iter().enumerate().map(&mut function).collect();
    let rest = r#"(global $hash (mut i64) (i64.const 0)) (global $turns (mut i32) (i32.const 100))
        (func $note (param i64) (global.set $hash (i64.add (i64.mul (global.get $hash) (i64.const 31)) (local.get 0))))
        (func $again (result i32) (global.set $turns (i32.sub (global.get $turns) (i32.const 1))) (global.get $turns))
        (func $answer_hash (local i64)
          (call $store_u64 (local.tee 0 (call $alloc (i64.const 8))) (i64.and (global.get $hash) (i64.const 0x7f7f7f7f7f7f7f7f)))
          (call $output_set (local.get 0) (i64.const 8)))
        (func (export "6") (local i64)
          (call $var_set (call $letter (i32.const 107)) (call $letter (i32.const 55)))
          (call $output_set (call $var_get (local.tee 0 (call $letter (i32.const 107)))) (i64.const 1))
          (call $free (local.get 0)) (drop (call $letter (i32.const 76))))
        (func (export "7") (local i64)
          (call $error_set (local.tee 0 (call $letter (i32.const 69)))) (call $free (local.get 0)) (call $answer (i32.const 65)))"#;
    let folder = folder();
    let module = write(&folder, "churn.wat", written(&(functions + rest)));
    let line = |index: usize| json!({"module": module, "function": index.to_string(), "input": "in", "config": {}});
    let lines: String = (0..8).map(|index| format!("{}\n", line(index))).collect();
    let outputs =
        |lines: Vec<Value>| lines.iter().map(|line| line["output"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    let ours = outputs(wexec(&["batch"]).feed(&lines).exits(0).lines());
    assert_eq!(ours, outputs(under_extism(&extism, &lines)));
    assert_eq!(ours[6..], ["7", "A"]);
}

#[test]
#[cfg_attr(any(no_npm, no_pip), ignore = "needs npm, python3 with pip")]
fn plugins_from_three_kits_give_what_they_give_under_extism() {
    let (extism, kit) =
        (from_pip(&["extism-sys==1.41.0"]), from_npm(&["assemblyscript@0.27.37", "@extism/as-pdk@1.0.0"]));
    let script =
        r#"ln -s "$1/node_modules" . && node_modules/.bin/asc vowels.ts --outFile out.wasm --use abort=vowels/stop"#;
    let (assemblyscript, rust) = (built_with(&kit, &["vowels.ts"], script), guest("for_extism"));
    let long = "a long text, ".repeat(20_000);
    let calls = [
        (shipped("count_vowels.wasm"), "count_vowels", "this is a test"),
        (shipped("test/code.wasm"), "count_vowels", "this is a test"),
        (assemblyscript.clone(), "count_vowels", "very well"),
        (assemblyscript, "count_vowels", &long),
        (rust.clone(), "reverse", &long),
        (rust.clone(), "reverse", ""),
        (rust.clone(), "greet", "Zoë"),
        (rust.clone(), "append", "one"),
        (rust.clone(), "churn", ""),
        (rust, "fail", "no luck"),
    ];
    let config = json!({"thing": "it", "greeting": "Hi", "vowels": "ae"});
    let lines = calls.map(|(module, function, input)| {
        format!("{}\n", json!({"module": module, "function": function, "input": input, "config": config}))
    });
    let theirs = under_extism(&extism, &lines.concat());
    let ours = wexec(&["batch"]).feed(lines.concat()).exits(1).lines();
    assert_eq!(
        (ours.len(), theirs.len(), &ours[2]["output"], &ours[9]["status"]),
        (10, 10, &json!("2 in very well"), &json!("error"))
    );
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!(
            (&ours["output"], &ours["error"]) == (&theirs["output"], &theirs["error"]),
            "{:.300}\n{:.300}",
            ours.to_string(),
            theirs.to_string()
        );
    }
}

#[test]
fn inspect_map_and_logs_work_as_for_any_plugin() {
    let module = guest("for_extism");
    let info = pool(1).inspect(&module).unwrap();
    assert_eq!((info.kind, info.functions.len(), info.unmet_imports.len()), (ModuleKind::Extism, 6, 0));
    assert_mentions(
        wexec(&["inspect", &module]).finish().exits(0).stdout,
        &["Extism plugin", "fn greet(bytes) -> bytes"],
    );
    let finished = wexec(&["map", &module, "-f", "greet", "--values", "-v"]).feed("Ann\nBo\n").exits(0);
    assert_eq!(finished.stdout, "\"Hello, Ann!\"\n\"Hello, Bo!\"\n");
    assert_mentions(finished.stderr, &["line=2}: wexec::guest: greeting Bo", "INFO"]);
}

#[test]
fn variables_last_as_long_as_the_instance_and_are_capped() {
    let builder = pool(1).plugin(guest("for_extism"));
    let (fresh, reused) = (builder.clone().load().unwrap(), builder.reuse_instances(true).load().unwrap());
    assert_eq!(["a", "b"].map(|text| call(&fresh, "append", text).unwrap()), ["a", "b"]);
    assert_eq!(["a", "b"].map(|text| call(&reused, "append", text).unwrap()), ["a", "ab"]);
    assert_mentions(call(&fresh, "append", &"x".repeat(1 << 20)).unwrap_err(), &["variable store is full", "1 MiB"]);

    let mut instance = fresh.instance().unwrap().rollback(true);
    let results = ["a", "!", "b"]
        .map(|text| instance.call::<Bytes, Bytes>("append", &text.into()).map_err(|error| error.status()));
    assert_eq!(results, [Ok("a".into()), Err(Status::Trap), Ok("ab".into())]);
}

#[test]
fn host_functions_get_handles_as_bytes_and_http_needs_a_grant() {
    let pool = pool(1);
    let builder = pool.plugin(shipped("test/host_function.wasm"));
    assert_mentions(builder.clone().load().unwrap_err(), &["needs the host functions `hello_world`"]);
    let plugin = builder.clone().host_fn("hello_world", |_: &HostCall, value: Value| {
        Ok(json!({"count": value["count"].as_u64().unwrap() * 10}))
    });
    assert_mentions(call(&plugin.load().unwrap(), "count_vowels", "aa").unwrap(), &[r#""count":20"#]);
    let failing =
        builder.host_fn("hello_world", |_: &HostCall, _: Bytes| Err::<(), _>("not today".into())).load().unwrap();
    assert_mentions(call(&failing, "count_vowels", "aa").unwrap_err(), &["`hello_world` failed: not today"]);

    let several = written(
        r#"(import "extism:host/user" "mix" (func $mix (param i64 i32 i64) (result i32)))
           (func (export "f") (call $answer (call $mix (call $letter (i32.const 64)) (i32.const 2) (i64.const 0))))"#,
    );
    let mix = |_: &HostCall, (first, more, empty): (Vec<u8>, u8, Vec<u8>)| Ok(first[0] + more + empty.len() as u8);
    assert_eq!(call(&pool.plugin_bytes(several).host_fn("mix", mix).load().unwrap(), "f", "").unwrap(), "B");

    let (server, http) = (web::WebServer::plain(), pool.plugin(shipped("test/http.wasm")));
    let request = json!({"url": server.url("/")}).to_string();
    let error = call(&http.clone().load().unwrap(), "http_get", &request).unwrap_err();
    assert_mentions(error, &[&format!("HTTP request to {} is not allowed", server.url("/")), "no network"]);
    let body = call(&http.allow_host(&server.host).load().unwrap(), "http_get", &request).unwrap();
    assert_eq!(body, server.last().to_string());
}

#[test]
fn constructors_run_in_extisms_order_and_are_snapshotted_with_their_variables() {
    let pool = pool(1);
    let step = |name, parameters, digit| {
        format!(
            r#"(func (export "{name}") {parameters} (global.set $log (i32.add (i32.mul (global.get $log) (i32.const 4)) (i32.const {digit})))
                     (call $var_set (call $letter (i32.const 1)) (call $letter (global.get $log))))"#
        )
    };
    let [haskell, initialize, constructors] =
        [step("hs_init", "(param i32 i32)", 1), step("_initialize", "", 2), step("__wasm_call_ctors", "", 3)];
    let reader = r#"(global $log (mut i32) (i32.const 0)) (func (export "log") (call $answer (global.get $log)))
        (func (export "variable") (call $output_set (call $var_get (call $letter (i32.const 1))) (i64.const 1)))"#;
    for (exports, expected) in
        [(haskell + &initialize + &constructors, "\x09"), (constructors + &initialize, "\x03"), (initialize, "\x02")]
    {
        let before = pool.stats().outcomes.first().map_or(0, |(_, count)| *count);
        let plugin = pool.plugin_bytes(written(&(exports + reader))).load().unwrap();
        assert_eq!((plugin.info().has_init, &pool.stats().outcomes[..]), (true, &[(Status::Ok, before + 1)][..]));
        assert_eq!(["log", "variable", "log"].map(|name| call(&plugin, name, "").unwrap()), [expected; 3]);
    }
}

#[test]
fn each_way_to_end_has_its_status_and_harms_no_later_job() {
    let cases = [
        ("(call $answer (i32.const 65)) (call $exit (i32.const 0))", Status::Ok, "A"),
        ("(call $exit (i32.const 3))", Status::Exit, "3"),
        ("(return (i32.const 5))", Status::Error, "returned 5"),
        ("(call $error_set (call $letter (i32.const 69)))", Status::Error, "E"),
        ("(call $error_set (call $letter (i32.const 69))) unreachable", Status::Error, "E"),
        ("(call $error_set (call $letter (i32.const 69))) (call $exit (i32.const 0))", Status::Error, "E"),
        ("(drop (call $var_get (i64.const 5000)))", Status::Trap, "invalid handle: 5000"),
        ("(drop (call $var_get (i64.const -1)))", Status::Trap, "invalid handle"),
        ("(call $free (local.tee 0 (call $letter (i32.const 1)))) (drop (call $var_get (local.get 0)))", Status::Trap, "invalid handle"),
        // A forged length, and then what Extism ignores too.
        ("(call $store_u64 (i64.sub (local.tee 0 (call $letter (i32.const 1))) (i64.const 8)) (i64.const -1)) (drop (call $var_get (local.get 0)))", Status::Trap, "outside"),
        ("(call $free (i64.const 7)) (call $store_u64 (i64.const -4) (i64.const 1)) (call $output_set (i64.const 2000) (i64.const -1))
          (call $answer (i32.wrap_i64 (i64.add (i64.add (call $length (i64.const 9999)) (call $load_u64 (i64.const 65535))) (i64.const 48))))", Status::Ok, "0"),
        ("(drop (call $alloc (i64.const -1)))", Status::MemoryLimit, "16 MiB"),
        ("(drop (call $alloc (i64.const 20000000)))", Status::MemoryLimit, "16 MiB"),
        ("(loop (drop (call $alloc (i64.const 100))) (br 0))", Status::MemoryLimit, "16 MiB"),
        ("(call $output_set (call $alloc (i64.const 2000000)) (i64.const 2000000))", Status::OutputLimit, "1 MiB"),
        ("(loop (call $free (call $alloc (i64.const 1000000))) (br 0))", Status::Timeout, "1s"),
    ];
    let functions = cases
        .iter()
        .enumerate()
        .map(|(index, case)| format!(r#"(func (export "{index}") (result i32) (local i64) {} (i32.const 0))"#, case.0));
    let (pool, module) = (pool(1), written(&functions.collect::<String>()));
    for reuse in [false, true] {
        let plugin = pool
            .plugin_bytes(&*module)
            .reuse_instances(reuse)
            .limits(timeout(1000).memory(16 << 20).max_output(1 << 20))
            .load()
            .unwrap();
        for (index, (body, status, text)) in cases.iter().enumerate() {
            let result = call(&plugin, &index.to_string(), "");
            assert_eq!(result.as_ref().map_or_else(JobError::status, |_| Status::Ok), *status, "{body}: {result:?}");
            assert_mentions(result.unwrap_or_else(|error| error.to_string()), &[text]);
        }
        assert_eq!(call(&plugin, "0", &"x".repeat(20 << 20)).unwrap_err().status(), Status::MemoryLimit);
    }
    assert_eq!(pool.stats().restarts, 0);
}

#[test]
fn all_32_imports_link_and_one_of_another_type_is_named() {
    let groups = [
        ("alloc length length_unsafe load_u64 input_load_u64 config_get var_get", "(param i64) (result i64)"),
        ("free error_set log_trace log_debug log_info log_warn log_error", "(param i64)"),
        ("input_length input_offset output_length output_offset error_get memory_bytes http_headers", "(result i64)"),
        ("store_u64 input_set output_set var_set", "(param i64 i64)"),
        ("load_u8 input_load_u8", "(param i64) (result i32)"),
        ("http_status_code get_log_level", "(result i32)"),
        ("store_u8", "(param i64 i32)"),
        ("http_request", "(param i64 i64) (result i64)"),
        ("reset", ""),
    ];
    let import = |name, ty| format!(r#"(import "extism:host/env" "{name}" (func {ty}))"#);
    let imports: Vec<_> =
        groups.iter().flat_map(|(names, ty)| names.split(' ').map(move |name| import(name, *ty))).collect();
    assert_eq!(imports.len(), 32);
    let load = |imports: &str| pool(1).plugin_bytes(format!(r#"(module {imports} (func (export "f")))"#)).load();
    assert_eq!(call(&load(&imports.concat()).unwrap(), "f", "").unwrap(), "");
    let error = load(&[import("alloc", ""), import("var_get", ""), import("teleport", "")].concat()).unwrap_err();
    assert_mentions(error, &["env::alloc`", "env::var_get`", "env::teleport`", "Extism 1"]);
}
