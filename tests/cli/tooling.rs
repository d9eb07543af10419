//! From nothing to a running plugin: `new`, `build`, `inspect`, and the SDK's compile errors.

use crate::fixture::*;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs `script` in `folder`, where `wexec` is a copy of the binary.
fn newcomer(folder: &Path, script: &str) -> Command {
    let mut command = shell(&format!("PATH=\"$1/bin:$PATH\"; {script}"), &[folder.to_str().unwrap()]);
    // Only to build the dependencies once.
    command.current_dir(folder).env("CARGO_TARGET_DIR", store("newcomer"));
    command
}

fn installed() -> tempfile::TempDir {
    let folder = folder();
    succeed(Command::new("install").arg("-D").arg(binary()).arg(folder.path().join("bin/wexec")));
    folder
}

#[test]
fn a_newcomer_goes_from_new_to_run() {
    let folder = installed();
    let run = |script: &str| newcomer(folder.path(), script).finish();
    run("wexec new my-greeter").exits(0);
    assert_mentions(run("cd my-greeter && cargo test").exits(0).stdout, &["1 passed"]);
    let built = run("cd my-greeter && wexec build").exits(0).stdout;
    assert!(built.ends_with("my_greeter.wasm\n") && built.lines().count() == 1, "{built}");
    let module = built.trim_end();
    let signature = "fn greet(person: Person) -> anyhow::Result<Greeting>";
    assert_mentions(
        run(&format!("wexec inspect '{module}'")).exits(0).stdout,
        &["ABI version 1", signature, "Greets a person."],
    );
    assert_eq!(
        run(&format!("wexec run '{module}' --input-file my-greeter/sample.json")).exits(0).line(),
        json!({"text": "Hello, Ada!"})
    );
    // Nothing in the crate leads back here.
    run(&format!("grep -r '{}' my-greeter", root().display())).exits(1);

    assert_mentions(run("wexec new my-greeter").exits(2).stderr, &["exists"]);
    assert_mentions(run("wexec new 2fast").exits(2).stderr, &["start with a letter"]);
    assert_mentions(run("wexec run my-greeter").exits(126).stderr, &["folder"]);
    let no_target =
        r"printf '#!/bin/sh\necho /nowhere' > bin/rustc; chmod +x bin/rustc; unset RUSTC; wexec build my-greeter";
    assert_mentions(run(no_target).exits(1).stderr, &["rustup target add wasm32-wasip1"]);
}

#[test]
fn the_first_plugin_of_the_manual_builds_in_a_new_crate_and_a_debug_build_gives_lines() {
    let folder = installed();
    let run = |script: &str| newcomer(folder.path(), script).finish();
    run("wexec new manual").exits(0);
    let manual = fs::read_to_string(root().join("docs/plugins.md")).unwrap();
    let first = manual.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    let source = format!("#[export] fn pick(index: usize) -> u8 {{\n    [1, 2][index]\n}}\n{first}");
    fs::write(folder.path().join("manual/src/lib.rs"), source).unwrap();
    let module = run("wexec build manual --debug").exits(0).stdout;
    let call = |flags: &str| run(&format!("wexec run '{}' {flags}", module.trim_end()));
    assert_eq!(call(r#"-f count -i '{"text": "a b"}'"#).exits(0).stdout, "2\n");
    let frames = call("-f pick -i 2 --json").exits(134).line()["backtrace"].as_str().unwrap().to_owned();
    let innermost = frames.lines().next().unwrap();
    assert!(innermost.starts_with("  0: manual::pick at ") && innermost.ends_with("src/lib.rs:2"), "{frames}");
}

#[test]
fn a_wrong_signature_is_a_compile_error_that_points_at_it() {
    let folder = installed();
    newcomer(folder.path(), "wexec new wrong").finish().exits(0);
    let cases = [
        ("#[export] fn a(x: u8, y: u8) -> u8 { x + y }", "y: u8", "at most one argument"),
        ("#[export] async fn b() {}", "async", "cannot be `async`"),
        ("#[export] fn c<T>(_: T) {}", "<T>", "cannot be generic"),
        ("#[export] fn d(_: std::fs::File) {}", "std::fs::File", "cannot receive `File`"),
        ("#[export] fn e() -> std::time::Instant { std::time::Instant::now() }", "-> std", "cannot send `Instant`"),
        ("#[wexec_guest::init] fn f(_: u8) {}", "_: u8", "takes no argument"),
    ];
    let source: String = cases.iter().map(|(line, ..)| format!("{line}\n")).collect();
    fs::write(folder.path().join("wrong/src/lib.rs"), source + "use wexec_guest::export;\n").unwrap();
    let errors = newcomer(folder.path(), "cd wrong && cargo check --message-format short").finish().exits(101).stderr;
    for (index, (line, culprit, message)) in cases.iter().enumerate() {
        let place = format!("src/lib.rs:{}:{}: error", index + 1, line.find(culprit).unwrap() + 1);
        assert!(
            errors.lines().any(|error| error.starts_with(&place) && error.contains(message)),
            "no `{place}` in:\n{errors}"
        );
    }
}

#[test]
fn inspect_describes_a_module_without_running_it() {
    let inspect = |module: &str| wexec(&["inspect", module, "--json"]).finish().exits(0).line();
    let caller = inspect(&guest("caller"));
    assert_eq!(
        (&caller["kind"], &caller["abi_version"], &caller["host_functions"]),
        (&json!("plugin"), &json!(1), &json!(["lookup", "repeat"]))
    );
    assert_eq!(caller["functions"][0]["signature"], "fn ask(key: String) -> Result<Option<String>, HostError>");
    assert_mentions(&inspect(&guest("tool"))["wasi"], &["filesystem", "arguments"]);
    assert_eq!(inspect(&wat("spin-in-start"))["initial_memory"], 65536);
    assert_eq!(
        inspect(&wat("browser-imports"))["unmet_imports"],
        json!(["__wbindgen_placeholder__::__wbindgen_describe", "env::now"])
    );
}
