//! Stdin is a file where it can be, and a read of nothing never waits.

use crate::fixture::*;

#[test]
fn a_file_has_its_size_and_position_and_a_pipe_has_neither() {
    build_engine(Language::Python);
    let folder = folder();
    let source = "import os, sys
size = os.fstat(0).st_size
print(size, len(os.read(0, size)), sys.stdin.seekable() and (sys.stdin.buffer.seek(1), sys.stdin.buffer.read(2)))";
    write(&folder, "size.py", source);
    write(&folder, "large", "ab\n".repeat(1_000_000));
    for (line, expected) in [
        ("wexec run size.py --max-input 1KiB < large", "3000000 3000000 (1, b'b\\n')\n"),
        ("{ read -r; wexec run size.py; } < large", "3000000 2999997 (1, b'b\\n')\n"),
        ("wexec run size.py --input-file large", "3000000 3000000 (1, b'b\\n')\n"),
        // Nothing is ever written to this pipe.
        ("wexec run size.py", "0 0 False\n"),
    ] {
        assert_eq!(shell(line, &[]).current_dir(&folder).start().finish().exits(0).stdout, expected, "{line}");
    }
}

#[test]
fn a_read_of_nothing_returns_at_once_under_both_names_of_wasi() {
    let folder = folder();
    for name in ["wasi_snapshot_preview1", "wasi_unstable"] {
        let module = format!(
            r#"(module (import "{name}" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
               (memory (export "memory") 1) (data (i32.const 16) "\ff")
               (func (export "_start") (result i32)
                 (i32.or (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 16)) (i32.load (i32.const 16)))))"#
        );
        let mut run = wexec(&["run", &write(&folder, "read.wat", module), "--timeout", "none"]);
        run.start().finish().exits(0);
        run.feed("waiting").exits(0);
    }
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn a_components_read_of_nothing_returns_at_once() {
    let tool = component("tool");
    assert_eq!(
        wexec(&["run", &tool, "--timeout", "none", "--", "read-nothing"]).start().finish().exits(0).stdout,
        "0\n"
    );
}

#[test]
fn the_old_name_of_wasi_seeks_and_measures_in_its_own_numbers() {
    // It exits with ten times the position after a seek to 2 before the end, plus the size.
    let module = r#"(module (import "wasi_unstable" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
      (import "wasi_unstable" "fd_filestat_get" (func $stat (param i32 i32) (result i32)))
      (memory (export "memory") 1)
      (func (export "_start") (result i32)
        (drop (call $seek (i32.const 0) (i64.const -2) (i32.const 1) (i32.const 0)))
        (drop (call $stat (i32.const 0) (i32.const 8)))
        (i32.add (i32.mul (i32.load (i32.const 0)) (i32.const 10)) (i32.load (i32.const 32)))))"#;
    let outcome = pool(1).plugin_bytes(module).load().unwrap().command().stdin("12345").run();
    assert_eq!(outcome.error_message().unwrap(), "exited with 35");
}
