//! The guest ABI holds still, and does not need Rust.

use crate::fixture::*;
use std::process::Command;
use wexec::{HostCall, JobError};

pub fn pinned(pool: &Pool) -> Plugin {
    let relay = |_: &HostCall, n: u8| n.checked_add(1).ok_or("too large".into());
    pool.plugin(wat("abi-1")).config("key", "value").host_fn("relay", relay).load().unwrap()
}

#[test]
fn the_pinned_plugin_for_abi_1_runs() {
    let plugin = pinned(&pool(1));
    assert_eq!(plugin.call::<_, Value>("echo", &[1, 2]).unwrap(), json!([1, 2]));
    assert_eq!(plugin.call::<_, Value>("nothing", &()).unwrap(), Value::Null);
    assert_eq!(
        ["initialized", "setting"].map(|name| plugin.call::<_, Bytes>(name, &()).unwrap()),
        ["!".into(), "value".into()]
    );
    assert_eq!(plugin.call::<_, u8>("relay", &1).unwrap(), 2);
    assert_eq!(plugin.call::<_, u8>("relay", &255).unwrap_err().to_string(), "too large");
    let failures =
        [2, 3, 4, 5].map(|kind| plugin.call::<_, ()>("fail", &Bytes::from(vec![0; kind])).unwrap_err().status());
    assert_eq!(failures, [Status::Error, Status::InvalidInput, Status::InvalidOutput, Status::Trap]);
    assert!(
        matches!(plugin.call::<_, ()>("panic", &()), Err(JobError::Panic { message, file, line: 12 }) if message == "oops" && file == "a.c")
    );
    assert_eq!(plugin.info().functions[0].doc, "Echoes.");
}

#[test]
fn another_abi_version_is_refused_with_both_named() {
    let future = r#"(module (import "wexec" "novelty" (func)) (func (export "wexec_abi_2")) (func (export "wexec_fn_f") (param i64)))"#;
    let error = pool(1).plugin_bytes(future).load().unwrap_err();
    assert_eq!(error.status(), Status::LoadError);
    assert_mentions(error, &["ABI version 2", "version 1"]);
}

#[test]
fn an_import_of_the_wrong_type_is_named() {
    let imports = r#"(import "wexec" "log_level" (func (result i32))) (import "wexec" "config" (func)) (import "wexec_host" "f" (func (param i32 i32) (result i64)))"#;
    assert_eq!(pool(1).plugin_bytes(format!("(module {imports})")).inspect().unwrap().unmet_imports, ["wexec::config"]);
}

#[test]
#[cfg_attr(any(no_clang, no_wasi_libc), ignore = "needs clang and llvm-ar, wasi-libc")]
fn a_plugin_in_c_runs() {
    let folder = folder();
    let mut clang = Command::new("clang");
    clang
        .args(["--target=wasm32-wasi", "-mexec-model=reactor", "-O2", "-Wall", "-Werror", "-o"])
        .arg(folder.path().join("shout.wasm"));
    succeed(clang.arg(root().join("plugins/c/shout.c")));
    let shout = |input| wexec(&["run", &within(&folder, "shout.wasm"), "-i", input, "--config", "suffix=!"]).finish();
    assert_eq!(shout("hello").exits(0).stdout, "HELLO!");
    assert_mentions(shout("").exits(1).stderr, &["nothing to shout"]);
}
