;; A plugin whose `init` prints a clue and then traps.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\40\00\00\00\0b\00\00\00")
  (data (i32.const 64) "bad row 17\n")
  (func (export "wexec_abi_1"))
  (func $read_table (export "wexec_init")
    (drop (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 32)))
    unreachable)
  (func (export "wexec_fn_f") (param i32 i32)))
