;; A plugin for guest ABI 1 that uses every import. Every later host has to run it, so never change it.
(module
  (import "wexec" "read_input" (func $read_input (param i32)))
  (import "wexec" "read_reply" (func $read_reply (param i32)))
  (import "wexec" "set_result" (func $set_result (param i32 i32 i32)))
  (import "wexec" "config" (func $config (param i32 i32) (result i64)))
  (import "wexec" "panic" (func $panic (param i32 i32 i32 i32 i32)))
  (import "wexec" "log_level" (func $log_level (result i32)))
  (import "wexec" "write_log" (func $write_log (param i32 i32 i32)))
  (import "wexec" "team_info" (func $team_info (param i32) (result i32)))
  (import "wexec" "team_call" (func $team_call (param i32 i32 i32 i32 i32) (result i64)))
  (import "wexec_host" "relay" (func $relay (param i32 i32) (result i64)))
  (memory (export "memory") 1)
  (data (i32.const 0) "key" "oops" "a.c" "?")
  (@custom "wexec" "{\"name\":\"echo\",\"signature\":\"fn echo(T) -> T\",\"doc\":\"Echoes.\",\"input\":\"value\"}\n")

  (func (export "wexec_abi_1"))
  (func (export "wexec_init") (i32.store8 (i32.const 10) (i32.const 0x21)))

  ;; Returns what an import has answered: a value of `kind`, or an error.
  (func $forward (param $answer i64) (param $kind i32)
    (call $read_reply (i32.const 1024))
    (if (i64.lt_s (local.get $answer) (i64.const 0))
      (then
        (local.set $kind (i32.const 2))
        (local.set $answer (i64.xor (local.get $answer) (i64.const -1)))))
    (call $set_result (local.get $kind) (i32.const 1024) (i32.wrap_i64 (local.get $answer))))

  (func (export "wexec_fn_echo") (param $len i32) (param $codec i32)
    (call $write_log (call $log_level) (i32.const 3) (i32.const 4))
    (call $read_input (i32.const 1024))
    (call $set_result (i32.const 0) (i32.const 1024) (local.get $len)))
  (func (export "wexec_fn_nothing") (param i32 i32))
  (func (export "wexec_fn_initialized") (param i32 i32) (call $set_result (i32.const 1) (i32.const 10) (i32.const 1)))
  (func (export "wexec_fn_setting") (param i32 i32) (call $forward (call $config (i32.const 0) (i32.const 3)) (i32.const 1)))
  (func (export "wexec_fn_relay") (param $len i32) (param i32)
    (call $read_input (i32.const 1024))
    (call $forward (call $relay (i32.const 1024) (local.get $len)) (i32.const 0)))
  ;; Fails with the kind that is the length of its input.
  (func (export "wexec_fn_fail") (param $len i32) (param i32) (call $set_result (local.get $len) (i32.const 3) (i32.const 4)))
  (func (export "wexec_fn_panic") (param i32 i32)
    (call $panic (i32.const 3) (i32.const 4) (i32.const 7) (i32.const 3) (i32.const 12)))
  ;; Gathers, on every worker of the team, one byte from each: its id.
  (func (export "wexec_fn_roll_call") (param i32 i32)
    (i32.store8 (i32.const 1024) (call $team_info (i32.const 0)))
    (call $forward (call $team_call (i32.const 4) (i32.const 0) (i32.const 0) (i32.const 1024) (i32.const 1)) (i32.const 1))))
