//! What toolchains emit unasked runs, and what cannot run is refused with its toolchain's remedy.

use crate::fixture::*;

#[test]
fn the_old_name_of_wasi_works_with_its_own_layouts_and_keeps_the_deadline() {
    assert_eq!(wexec(&["run", &wat("old-wasi-name")]).finish().exits(0).stdout, "old name\n");
    let sleeps = |nanos: u64| {
        format!(
            r#"(module (import "wasi_unstable" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
                 (import "wasi_unstable" "proc_exit" (func $exit (param i32))) (memory (export "memory") 1)
                 (func (export "_start") (i32.store (i32.const 24) (i32.const 1)) (i64.store (i32.const 32) (i64.const {nanos}))
                   (call $exit (i32.add (i32.const 200) (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128))))))"#
        )
    };
    let pool = pool(1);
    let run = |nanos, limits| pool.plugin_bytes(sleeps(nanos)).limits(limits).load().unwrap().command().run();
    let short = run(20_000_000, Limits::default());
    assert!(short.error_message().unwrap() == "exited with 200" && short.usage().wall >= ms(20), "{short:?}");
    assert_eq!((run(1 << 50, timeout(50)).status(), pool.stats().restarts), (Status::Timeout, 0));
}

#[test]
fn a_growth_notice_and_a_start_that_returns_its_exit_code_run() {
    wexec(&["run", &wat("growth-notice")]).finish().exits(0);
    let folder = folder();
    for (result, code) in
        [("(result i32) (i32.const 0)", 0), ("(result i32) (i32.const 7)", 7), ("(result i64) (i64.const 9)", 9)]
    {
        wexec(&["run", &write(&folder, "m.wat", format!(r#"(module (func (export "_start") {result}))"#))])
            .finish()
            .exits(code);
    }
}

#[test]
#[cfg_attr(no_npm, ignore = "needs npm")]
fn assemblyscripts_default_imports_work() {
    let tools = from_npm(&["assemblyscript@0.27.37", "@extism/as-pdk@1.0.0"]);
    let module = built_with(&tools, &["aborts.ts"], r#""$1/node_modules/.bin/asc" aborts.ts --outFile out.wasm"#);
    let lines = wexec(&["map", &module]).feed("1000000000\n1000000000\n0\n").exits(1).lines();
    assert!(lines[0]["output"].is_u64() && lines[0]["output"] != lines[1]["output"], "{lines:?}");
    assert_eq!((&lines[2]["status"], &lines[2]["stderr"]), (&json!("panic"), &json!("trace: rolling 0\n")));
    assert_eq!(lines[2]["error"], "panicked at aborts.ts:4: a die has sides");
}

#[test]
fn a_module_that_cannot_run_gets_its_toolchains_remedy() {
    let pool = pool(1);
    for (import, parts) in [
        (r#""env" "memory" (memory 1 1 shared)"#, ["threads", "`-pthread`"]),
        (r#""wasi" "thread-spawn" (func)"#, ["threads", "`wasm32-wasip1-threads`"]),
        (r#""env" "emscripten_resize_heap" (func)"#, ["Emscripten", "-sSTANDALONE_WASM"]),
        (r#""a" "b" (func)"#, ["Emscripten", "-sSTANDALONE_WASM"]),
        (r#""wbg" "__wbg_new_1" (func)"#, ["wasm-bindgen", "wasm32-wasip1"]),
        (r#""gojs" "runtime.wasmExit" (func)"#, ["GOOS=js", "GOOS=wasip1"]),
        (r#""env" "console.log" (func)"#, ["AssemblyScript", "wasi-shim"]),
        (r#""env" "extism_alloc" (func)"#, ["before Extism 1.0", "current"]),
    ] {
        assert_mentions(pool.plugin_bytes(format!("(module (import {import}))")).load().unwrap_err(), &parts);
    }
}
